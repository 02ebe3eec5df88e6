//! The three results of a condition.

use std::{fmt, ops};

/// Ordered so that `min` is "and", and `max` is "or".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    No,
    CannotTell(Doubt),
    Yes,
}

/// Why a condition cannot tell. It never holds a value of the call, which may be secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Missing,
    /// The value is some other kind of thing than this, such as "a number".
    IsNot(&'static str),
    /// The value may be of the right kind, but its meaning is not certain. The text completes "the value ...".
    Unclear(&'static str),
}

impl Answer {
    pub fn is_not(kind: &'static str) -> Self {
        Self::CannotTell(Doubt::IsNot(kind))
    }

    pub fn unclear(why: &'static str) -> Self {
        Self::CannotTell(Doubt::Unclear(why))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::No => "no",
            Self::CannotTell(_) => "cannot tell",
            Self::Yes => "yes",
        }
    }
}

impl From<bool> for Answer {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

impl ops::Not for Answer {
    type Output = Self;
    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Yes => Self::No,
            doubt => doubt,
        }
    }
}

/// Follows the name of a field.
impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("is missing"),
            Self::IsNot(kind) => write!(f, "is not {kind}"),
            Self::Unclear(why) => f.write_str(why),
        }
    }
}
