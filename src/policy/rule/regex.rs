//! A regular expression that must match the whole text.

use super::pattern_list::{Side, TextPattern, invalid};
use crate::error::Result;
use crate::model::text::quoted;
use regex_automata::meta;
use regex_syntax::hir::{Hir, Look};
use std::sync::OnceLock;

/// It is compiled on first use: most commands are short processes that never need it.
#[derive(Debug, Clone)]
pub struct Regex {
    text: String,
    /// One for each side.
    compiled: [OnceLock<Option<meta::Regex>>; 2],
}

impl Regex {
    /// Against the agent, `.` also matches a line break, so that a second line cannot hide a match.
    pub fn syntax(&self, side: Side) -> Result<Hir> {
        let mut parser = regex_syntax::ParserBuilder::new().dot_matches_new_line(side == Side::Against).build();
        parser.parse(&self.text).map_err(|error| {
            let cause = match &error {
                regex_syntax::Error::Parse(error) => error.kind().to_string(),
                regex_syntax::Error::Translate(error) => error.kind().to_string(),
                other => other.to_string(),
            };
            invalid(format!("{} is not a valid pattern: {cause}", quoted(&self.text)))
                .hint("see docs.rs/regex for the syntax; in TOML, 'single quotes' keep backslashes as they are")
        })
    }

    fn compile(&self, side: Side) -> Result<meta::Regex> {
        let whole = Hir::concat(vec![Hir::look(Look::Start), self.syntax(side)?, Hir::look(Look::End)]);
        meta::Regex::builder().build_from_hir(&whole).map_err(|_| {
            invalid(format!("the pattern {} is too large once its repetitions are spelled out", quoted(&self.text)))
                .hint("use smaller counts, or + in place of a count")
        })
    }

    /// Finds the errors that only compiling shows.
    pub fn verify(&self) -> Result<()> {
        self.compile(Side::Against).map(drop)
    }

    /// A pattern that does not compile, which only a damaged store can hold, counts against the agent.
    pub fn matches(&self, text: &str, side: Side) -> bool {
        let compiled = self.compiled[side as usize].get_or_init(|| self.compile(side).ok());
        compiled.as_ref().map_or(side == Side::Against, |regex| regex.is_match(text))
    }
}

impl TextPattern for Regex {
    fn parse(text: &str) -> Result<Self> {
        Ok(Self { text: text.to_owned(), compiled: Default::default() })
    }

    fn as_str(&self) -> &str {
        &self.text
    }

    fn includes(&self, other: &Self) -> bool {
        self.text == other.text
    }
}
