//! A name that keeps its spelling and compares without letter case.

use super::{limits, text::quoted};
use crate::error::{Error, Result};
use std::{cmp::Ordering, fmt, hash, str::FromStr, sync::Arc};

#[derive(Debug, Clone)]
pub struct Name {
    spelling: Arc<str>,
    key: Arc<str>,
}

impl Name {
    /// For names that the program itself spells.
    pub(crate) fn fixed(text: &str) -> Self {
        let spelling: Arc<str> = text.into();
        let folded = text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
        let key = if folded { spelling.clone() } else { fold(text).into() };
        Self { spelling, key }
    }

    pub fn as_str(&self) -> &str {
        &self.spelling
    }

    /// The form that is compared and indexed.
    pub fn key(&self) -> &str {
        &self.key
    }
}

/// Letter by letter, so that a name folds the same alone and inside a pattern.
pub(super) fn fold(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.chars().flat_map(char::to_lowercase).collect() }
}

/// Trims a name and holds it to the rules that every kind of name shares.
pub(super) fn checked(text: &str, limit: usize) -> Result<&str> {
    let text = text.trim();
    let problem = if text.is_empty() {
        "a name cannot be empty".to_owned()
    } else if text.len() > limit {
        format!("the name {} is longer than the limit of {} bytes", quoted(text), limits::NAME_BYTES)
    } else if !text.bytes().all(|byte| byte.is_ascii_graphic()) && text.chars().any(char::is_control) {
        format!("the name {} holds a control character", quoted(text))
    } else {
        return Ok(text);
    };
    Err(Error::input("invalid_name", problem))
}

impl FromStr for Name {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        checked(text, limits::NAME_BYTES).map(Self::fixed)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.spelling)
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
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
        self.key.cmp(&other.key)
    }
}

impl hash::Hash for Name {
    fn hash<H: hash::Hasher>(&self, state: &mut H) {
        self.key.hash(state);
    }
}

text_form!(Name);
