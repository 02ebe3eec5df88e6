//! What judging a line needs to know about the machine. The caller looks it up.

use std::path::Path;
use std::path::PathBuf;

/// The most files that are looked at for one line. What a larger search or glob would reach is unknown.
pub const MAX_FILES: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
    Missing,
}

/// Which files under a folder a program opens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    pub skips_hidden: bool,
    /// It leaves out what `.gitignore` names.
    pub skips_git_ignored: bool,
    pub follows_links: bool,
    /// It opens a link to a file even if it follows no others. A search such as `grep -r` passes over them.
    pub opens_links: bool,
    /// Patterns as ripgrep's `--glob` takes them.
    pub globs: Vec<String>,
    /// File types as ripgrep's `--type` takes them.
    pub types: Vec<String>,
}

pub trait Files {
    /// What is at this path, after following links.
    fn kind(&self, path: &Path) -> Kind;
    /// The names in a folder: none if it cannot be listed, and `None` if one of them is not text.
    fn names(&self, folder: &Path) -> Option<Vec<String>>;
    /// The files under a folder, or `None` if there are more than `limit` or the search is not valid.
    fn search(&self, folder: &Path, search: &Search, limit: usize) -> Option<Vec<PathBuf>>;
}

#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    /// The absolute folder in which the line starts.
    pub folder: &'a Path,
    pub home: Option<&'a Path>,
    pub files: &'a dyn Files,
}
