//! The one error type. Each front maps its kind once: to an exit code, an HTTP status or an MCP error.

mod code;

pub use code::Code;

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// Bad usage or input.
    Input,
    /// Understood, but not allowed.
    Refused,
    /// A rate or a count is exceeded; the same request works later.
    TooMany,
    /// The store or a server failed.
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    /// Stable, for scripts.
    pub code: Code,
    /// The cause.
    pub message: String,
    /// The fix.
    pub hint: Option<String>,
}

impl Error {
    fn new(kind: ErrorKind, code: Code, message: String) -> Self {
        Self { kind, code, message, hint: None }
    }

    pub fn input(code: Code, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, code, message.into())
    }

    pub fn refused(code: Code, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, code, message.into())
    }

    pub fn too_many(code: Code, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::TooMany, code, message.into())
    }

    pub fn failed(code: Code, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, code, message.into())
    }

    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Without a hint that a model must not read.
    #[must_use]
    pub fn for_model(self) -> Self {
        let hint = |hint: String| if suggests_loosening(&hint) { "ask your person".to_owned() } else { hint };
        Self { hint: self.hint.map(hint), ..self }
    }

    /// Names the place that the error is about, such as a file.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }
}

/// Whether a hint or a note shows how to approve or loosen something. A model must not be handed those.
pub fn suggests_loosening(text: &str) -> bool {
    const HARMLESS: [&str; 6] = ["init", "tools", "check", "member list", "token list", "connection config"];
    let mut commands = text.split("permitctl ").skip(1);
    text.contains("--force") || commands.any(|command| !HARMLESS.iter().any(|start| command.starts_with(start)))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hint {
            Some(hint) => write!(f, "{}; {hint}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}
