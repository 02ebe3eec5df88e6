//! A position in the text being read.

use super::tree::Node;
use crate::shell::error::{Result, deeper};

/// Where a script ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    End,
    ClosingParenthesis,
}

/// Words hold scripts and scripts hold words, so the code for words is handed the function that reads a script.
pub type ReadScript = fn(&mut Scanner<'_>, Until) -> Result<Node>;

pub struct Scanner<'a> {
    pub rest: &'a str,
    pub depth: usize,
    read_script: ReadScript,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, depth: usize, read_script: ReadScript) -> Self {
        Self { rest: text, depth, read_script }
    }

    /// A scanner for text that had to be unescaped or joined before it could be read.
    pub fn over<'b>(&self, text: &'b str) -> Scanner<'b> {
        Scanner::new(text, self.depth, self.read_script)
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub fn take(&mut self) -> Option<char> {
        let c = self.peek()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    /// The text that has been read since `rest` was `start`.
    pub fn since(&self, start: &'a str) -> &'a str {
        &start[..start.len() - self.rest.len()]
    }

    /// Skips spaces, continued lines and a comment.
    pub fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.peek() == Some('#') {
            self.take_while(|c| c != '\n');
        }
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.depth;
        self.depth = deeper(outer)?;
        let result = read(self);
        self.depth = outer;
        result
    }

    pub fn script(&mut self, until: Until) -> Result<Box<Node>> {
        self.nested(|scanner| (scanner.read_script)(scanner, until)).map(Box::new)
    }
}
