//! A pattern for a simple command: its leading words.

use super::pattern_list::{TextPattern, invalid};
use crate::error::Result;
use crate::model::{matches_stars, text::quoted};

#[derive(Debug, Clone)]
pub struct CommandPattern {
    text: String,
    /// A lone `*` stands for any run of words, and within a word for any text. Never ends in a lone `*`.
    words: Vec<String>,
}

impl CommandPattern {
    pub fn words(&self) -> &[String] {
        &self.words
    }
}

impl TextPattern for CommandPattern {
    fn parse(text: &str) -> Result<Self> {
        let wrong = |problem: &str| {
            invalid(format!("the command pattern {} {problem}", quoted(text)))
                .hint(r#"write the first words of one command, like "git push" or "find * -delete""#)
        };
        let mut words = shlex::split(text).ok_or_else(|| wrong("has a quote that is not closed"))?;
        if words.is_empty() {
            return Err(wrong("is empty"));
        }
        if words.iter().any(|word| matches!(word.as_str(), "|" | "||" | "&&" | ";" | "&" | ">" | ">>" | "<")) {
            return Err(wrong("has a shell operator, but each command of a line is matched by itself"));
        }
        if text.ends_with(":*") && !text.contains(' ') {
            return Err(wrong("ends in :*, which is not needed, since any words may follow"));
        }
        while words.pop_if(|word| word == "*").is_some() {}
        Ok(Self { text: text.to_owned(), words })
    }

    fn as_str(&self) -> &str {
        &self.text
    }

    fn includes(&self, other: &Self) -> bool {
        let fits =
            |(wide, narrow): (&String, &String)| wide == narrow || (narrow != "*" && matches_stars(wide, narrow));
        self.words.len() <= other.words.len() && self.words.iter().zip(&other.words).all(fits)
    }
}
