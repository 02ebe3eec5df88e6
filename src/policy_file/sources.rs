//! The files that a policy includes, kept so that a finding can quote its line.

use std::path::{Component, Path, PathBuf};

pub struct Included {
    /// From the folder of the main file.
    pub path: PathBuf,
    pub text: String,
    /// Where it starts if all the files stand one after another. Adding this to a place tells its file as well.
    pub shift: usize,
}

/// The path without `.`, and without `..` where a folder before it can be dropped.
pub(super) fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => _ = tidied.pop(),
            other => tidied.push(other),
        }
    }
    tidied
}
