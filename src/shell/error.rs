//! Why a line could not be read, and the limits that keep reading it quick.

use std::fmt;

/// The longest line, here-documents included.
pub const MAX_BYTES: usize = 1 << 20;
/// How deep groups, loops, substitutions and wrappers may nest, all counted together.
pub const MAX_DEPTH: usize = 32;
/// The most words that a line may have once braces, globs and loops are expanded.
pub const MAX_WORDS: usize = 100_000;

/// Nothing is known about a line that gives one of these, so no caller may treat it as harmless.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParseError {
    /// A quote, bracket or substitution is opened and never closed.
    Unclosed(&'static str),
    /// The shell would refuse the line, or shells disagree on what it means.
    Syntax,
    TooLong,
    TooDeep,
    TooManyWords,
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unclosed(opening) => write!(f, "the shell line never closes a {opening}"),
            Self::Syntax => write!(f, "the shell line does not parse"),
            Self::TooLong => write!(f, "the shell line is longer than {} MiB", MAX_BYTES >> 20),
            Self::TooDeep => write!(f, "the shell line is nested too deeply"),
            Self::TooManyWords => write!(f, "the shell line expands to more than {MAX_WORDS} words"),
        }
    }
}

impl std::error::Error for ParseError {}

pub type Result<T> = std::result::Result<T, ParseError>;

/// The depth one level further in, if that is within the limit.
pub fn deeper(depth: usize) -> Result<usize> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(ParseError::TooDeep) }
}
