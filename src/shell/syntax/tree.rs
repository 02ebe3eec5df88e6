//! A shell line as a tree, reduced to what decides which commands can run.

/// A stretch of a word.
#[derive(Clone, Debug)]
pub enum Piece {
    /// Unquoted text, in which braces, `~` and globs are special.
    Bare(String),
    Quoted(String),
    Variable {
        name: String,
        quoted: bool,
    },
    /// `$(...)` or backquotes.
    Output {
        script: Box<Node>,
        quoted: bool,
    },
    /// `<(...)` or `>(...)`, which stands for the name of a pipe.
    Pipe(Box<Node>),
    /// Text that the shell evaluates as an expression.
    Arithmetic(Vec<Piece>),
    /// An expansion whose value is not followed, such as `${name%.c}`, with the expansions inside it.
    Opaque {
        inside: Vec<Piece>,
        one_word: bool,
    },
}

/// A word before expansion.
#[derive(Clone, Debug, Default)]
pub struct RawWord {
    pub source: String,
    pub pieces: Vec<Piece>,
}

impl RawWord {
    /// The text, if the word has no quotes or expansions. Only such a word can be a keyword.
    pub fn bare(&self) -> Option<&str> {
        match self.pieces.as_slice() {
            [Piece::Bare(text)] => Some(text),
            _ => None,
        }
    }

    /// The variable's name, if the word has the form `NAME=...` or `NAME+=...`.
    pub fn assigned_name(&self) -> Option<&str> {
        let Some(Piece::Bare(text)) = self.pieces.first() else { return None };
        let (name, _) = text.split_once('=')?;
        Some(name.strip_suffix('+').unwrap_or(name)).filter(|name| is_name(name))
    }
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_name_char)
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RedirectKind {
    Read,
    Write,
    ReadWrite,
    /// `>&` or `<&`, whose word is a descriptor or else a file to write.
    Copy,
    /// A here-document or here-string, whose word is the text itself.
    Text,
}

#[derive(Clone, Debug)]
pub struct RawRedirect {
    pub kind: RedirectKind,
    pub is_stdin: bool,
    pub word: RawWord,
}

#[derive(Clone, Debug, Default)]
pub struct Simple {
    pub words: Vec<RawWord>,
    pub redirects: Vec<RawRedirect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunsAfter {
    Success,
    Failure,
}

#[derive(Clone, Debug)]
pub enum Node {
    Simple(Simple),
    /// Words that are expanded and not run: `[[ ... ]]`, `(( ... ))`, or the word and patterns of a `case`.
    Test(Vec<RawWord>),
    Sequence(Vec<Node>),
    /// Commands joined by `&&` and `||`.
    AndOr(Box<Node>, Vec<(RunsAfter, Node)>),
    Not(Box<Node>),
    Pipeline(Vec<Node>),
    /// Runs in a copy of the shell, so its `cd` and assignments end with it.
    Subshell(Box<Node>),
    /// Each of these may or may not run, in this order: the branches of an `if` or a `case`.
    Branches(Vec<Node>),
    /// Runs any number of times.
    Loop(Box<Node>),
    For {
        name: String,
        values: Vec<RawWord>,
        body: Box<Node>,
    },
    Function {
        name: String,
        body: Box<Node>,
    },
    Redirected(Box<Node>, Vec<RawRedirect>),
}
