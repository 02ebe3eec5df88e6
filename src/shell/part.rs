//! One thing that a call does.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub action: Action,
    pub basis: Basis,
}

/// Paths are absolute, and keep their `..` and links for the rules to resolve.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Read(PathBuf),
    Write(PathBuf, Change),
    Fetch(String),
    /// One simple command without its redirects, and the words that name it for a person, such as `git push`.
    Run {
        command: String,
        name: String,
    },
    /// Reads, or also writes, files that cannot be named before it runs. The text says which, for a person.
    UnknownFiles {
        what: String,
        writes: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    Edit,
    Delete,
    DeleteTree,
}

/// Why a part is listed. Only a `Direct` one must be allowed; the others only have to meet no restriction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Basis {
    Direct,
    /// Another part stands for it: it is a file in a folder that is searched, a command whose reads and writes are
    /// listed, or what a wrapper such as `sudo` goes on to do.
    Implied,
    /// It is a word of a run, which may or may not be meant as a path.
    Mentioned,
}

impl Part {
    pub fn direct(action: Action) -> Self {
        Self { action, basis: Basis::Direct }
    }
}
