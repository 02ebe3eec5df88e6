//! A name that keeps its spelling and compares without letter case, after Unicode normalisation.

use super::limits;
use super::text::{is_invisible, normalised, quoted};
use crate::error::{Code, Error, Result};
use std::{cmp::Ordering, fmt, hash, str::FromStr, sync::Arc};

#[derive(Clone)]
pub struct Name {
    /// The spelling, followed by the key if that differs. Most names are their own key, and are stored once.
    text: Arc<str>,
    /// Where the key starts.
    key_at: usize,
}

impl Name {
    /// For names that the program itself spells.
    pub(crate) fn fixed(spelling: &str) -> Self {
        match fold(spelling) {
            key if key == spelling => Self { text: key.into(), key_at: 0 },
            key => Self { text: [spelling, &key].concat().into(), key_at: spelling.len() },
        }
    }

    pub fn as_str(&self) -> &str {
        if self.key_at == 0 { &self.text } else { &self.text[..self.key_at] }
    }

    /// The form that is compared and indexed.
    pub fn key(&self) -> &str {
        &self.text[self.key_at..]
    }
}

/// The form in which names are compared: NFKC, in lower case.
///
/// Case is folded letter by letter, so that a name folds the same alone and inside a pattern.
pub(super) fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let lower: String = normalised(text).chars().flat_map(char::to_lowercase).collect();
    normalised(&lower).trim().to_owned()
}

/// Trims a name and holds it to the rules that every kind of name shares.
pub(super) fn checked(text: &str, limit: usize) -> Result<&str> {
    let text = text.trim();
    let problem = if text.is_empty() {
        "a name cannot be empty".to_owned()
    } else if text.len() > limit || normalised(text).len() > limit {
        format!("the name {} is longer than the limit of {} bytes", quoted(text), limits::NAME_BYTES)
    } else if text.chars().any(char::is_control) {
        format!("the name {} holds a control character", quoted(text))
    } else if let Some(hidden) = text.chars().find(|c| is_invisible(*c)) {
        let message = format!("the name {} holds the invisible character U+{:04X}", quoted(text), u32::from(hidden));
        return Err(Error::input(Code::InvalidName, message).hint("type the name again without it"));
    } else {
        return Ok(text);
    };
    Err(Error::input(Code::InvalidName, problem))
}

impl FromStr for Name {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        checked(text, limits::NAME_BYTES).map(Self::fixed)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Name {}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(other.key())
    }
}

impl hash::Hash for Name {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

text_form!(Name);
