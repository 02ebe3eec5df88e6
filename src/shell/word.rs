//! A word of a command after expansion.

use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    Known(String),
    Unknown(Unknown),
}

/// A word that depends on a variable, a command's output or files that were not looked at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    pub(super) source: Arc<str>,
    pub(super) one_word: bool,
    pub(super) may_be_option: bool,
    pub(super) found: Option<Arc<Found>>,
}

/// The files that `find` or `git ls-files` hands to another command.
#[derive(Debug, PartialEq, Eq)]
pub struct Found {
    pub roots: Vec<String>,
    /// Each file's name matches one of these. With none, it can be any.
    pub names: Vec<String>,
    pub follows_links: bool,
    pub skips_git_ignored: bool,
}

impl Word {
    pub fn known(&self) -> Option<&str> {
        match self {
            Self::Known(text) => Some(text),
            Self::Unknown(_) => None,
        }
    }

    /// Any number of words, about which nothing is known.
    pub(super) fn anything(source: &str) -> Self {
        Self::Unknown(Unknown { source: source.into(), one_word: false, may_be_option: true, found: None })
    }

    pub(super) fn is_one_word(&self) -> bool {
        !matches!(self, Self::Unknown(Unknown { one_word: false, .. }))
    }
}

impl From<&str> for Word {
    fn from(text: &str) -> Self {
        Self::Known(text.to_owned())
    }
}

impl Unknown {
    /// The word as it was written.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// `"$X"` is exactly one word, but `$X` and `*.rs` can be any number.
    pub fn is_one_word(&self) -> bool {
        self.one_word
    }
}

/// Shell syntax that parses back to the same text, or to an unknown word that runs nothing.
impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(text) => f.write_str(&shlex::try_quote(text).unwrap_or("\"$unknown\"".into())),
            Self::Unknown(unknown) => {
                let name = unknown.source.trim_matches('"').strip_prefix('$');
                let is_name =
                    |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
                let quote = if unknown.one_word { "\"" } else { "" };
                write!(f, "{quote}${}{quote}", name.filter(is_name).unwrap_or("unknown"))
            }
        }
    }
}
