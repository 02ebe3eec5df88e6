//! A pattern with `*`, `?`, `[a-z]` and `{a,b}` that must match the whole text.

use super::pattern_list::{Side, TextPattern, invalid};
use super::regex::Regex;
use crate::error::Result;
use crate::model::{matches_stars, text::quoted};

#[derive(Debug, Clone)]
pub struct Glob {
    text: String,
    /// `None` where only `*` is used. Most globs are like that, and they need no compiling.
    regex: Option<Box<Regex>>,
}

impl Glob {
    pub fn matches(&self, text: &str) -> bool {
        match &self.regex {
            Some(regex) => regex.matches(text, Side::Against),
            None => matches_stars(&self.text, text),
        }
    }

    pub fn is_literal(&self) -> bool {
        self.regex.is_none() && !self.text.contains('*')
    }

    pub fn verify(&self) -> Result<()> {
        let is_valid = self.regex.as_ref().is_none_or(|regex| regex.syntax(Side::Against).is_ok());
        if is_valid { Ok(()) } else { Err(malformed(&self.text)) }
    }

    pub fn to_regex(&self) -> Option<Regex> {
        Regex::parse(&translate(&self.text)?).ok()
    }
}

fn malformed(text: &str) -> crate::error::Error {
    invalid(format!("the pattern {} has a bracket, brace or backslash that is not complete", quoted(text)))
        .hint("write sets like [a-z] and choices like {js,ts}, or put \\ before the character")
}

/// The same pattern as a regular expression. `None` if something in it is left open.
fn translate(glob: &str) -> Option<String> {
    let literal = |c: char| regex_syntax::escape(c.encode_utf8(&mut [0; 4]));
    let (mut regex, mut open_braces) = (String::new(), 0_usize);
    let mut chars = glob.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '*' => regex += ".*",
            '?' => regex += ".",
            '\\' => regex += &literal(chars.next()?),
            '{' => {
                open_braces += 1;
                regex += "(?:";
            }
            ',' if open_braces > 0 => regex += "|",
            '}' if open_braces > 0 => {
                open_braces -= 1;
                regex += ")";
            }
            '[' => {
                regex += if chars.next_if(|c| matches!(c, '!' | '^')).is_some() { "[^" } else { "[" };
                regex += &literal(chars.next()?);
                loop {
                    match chars.next()? {
                        ']' => break,
                        '-' if chars.peek() != Some(&']') => regex += "-",
                        member => regex += &literal(member),
                    }
                }
                regex += "]";
            }
            _ => regex += &literal(c),
        }
    }
    (open_braces == 0).then_some(regex)
}

impl TextPattern for Glob {
    fn parse(text: &str) -> Result<Self> {
        let regex = match text.contains(['?', '[', '{', '\\']) {
            true => Some(Box::new(Regex::parse(&translate(text).ok_or_else(|| malformed(text))?)?)),
            false => None,
        };
        Ok(Self { text: text.to_owned(), regex })
    }

    fn as_str(&self) -> &str {
        &self.text
    }

    fn includes(&self, other: &Self) -> bool {
        // Read as text, a star of `other` can only be matched by a star of this pattern.
        let can_read_as_text = other.is_literal() || (self.regex.is_none() && other.regex.is_none());
        self.text == "*" || self.text == other.text || (can_read_as_text && self.matches(&other.text))
    }
}
