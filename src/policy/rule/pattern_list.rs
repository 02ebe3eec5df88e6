//! What all kinds of pattern share: lists with exceptions, and the two ways of matching.

use crate::error::{Code, Error, Result};

/// Whether a match would help the agent or hold it back. Doubt is always settled against the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    /// An allow rule's `when`, or a restriction's `unless`: every value must match, and exactly.
    Favours,
    /// A restriction's `when`, or an allow rule's `unless`: any value, in any spelling, is enough.
    Against,
}

impl Side {
    #[must_use]
    pub fn opposite(self) -> Self {
        match self {
            Self::Favours => Self::Against,
            Self::Against => Self::Favours,
        }
    }
}

pub trait TextPattern: Sized {
    fn parse(text: &str) -> Result<Self>;

    /// The pattern as it was written.
    fn as_str(&self) -> &str;

    /// True only if it matches all that `other` does. False may also mean that this could not be shown.
    fn includes(&self, other: &Self) -> bool;
}

pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::input(Code::InvalidRule, message)
}

/// Matches what one of its patterns matches and none of its exceptions does. Order does not matter.
#[derive(Debug, Clone)]
pub struct PatternList<P> {
    pub patterns: Vec<P>,
    pub exceptions: Vec<P>,
}

impl<P: TextPattern> PatternList<P> {
    /// An exception works for the other side than its list does, so `fits` is told the side.
    pub fn matches(&self, side: Side, fits: impl Fn(&P, Side) -> bool) -> bool {
        self.patterns.iter().any(|pattern| fits(pattern, side))
            && !self.exceptions.iter().any(|exception| fits(exception, side.opposite()))
    }

    /// True only if it matches all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        let within = |narrow: &[P], wide: &[P]| {
            let texts: foldhash::HashSet<_> = wide.iter().map(P::as_str).collect();
            narrow.iter().all(|pattern| texts.contains(pattern.as_str()) || wide.iter().any(|it| it.includes(pattern)))
        };
        within(&other.patterns, &self.patterns) && within(&self.exceptions, &other.exceptions)
    }

    pub fn all(&self) -> impl Iterator<Item = &P> {
        self.patterns.iter().chain(&self.exceptions)
    }

    /// The patterns as they are written, exceptions last.
    pub fn texts(&self) -> impl Iterator<Item = String> {
        let exceptions = self.exceptions.iter().map(|exception| format!("!{}", exception.as_str()));
        self.patterns.iter().map(|pattern| pattern.as_str().to_owned()).chain(exceptions)
    }

    /// A pattern that has no effect, with the exception that cancels it.
    pub fn cancelled(&self) -> Option<(&str, &str)> {
        self.patterns.iter().find_map(|pattern| {
            let exception = self.exceptions.iter().find(|exception| exception.includes(pattern))?;
            Some((pattern.as_str(), exception.as_str()))
        })
    }
}

impl<P: TextPattern> PartialEq for PatternList<P> {
    fn eq(&self, other: &Self) -> bool {
        self.texts().eq(other.texts())
    }
}

impl<P: TextPattern> Eq for PatternList<P> {}
