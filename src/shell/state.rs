//! What is known about the shell at one point in a line.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use super::variables;

// The state is copied at every branch, so it is kept small. What does not fit becomes unknown.
const MAX_FOLDERS: usize = 4;
const MAX_VARIABLES: usize = 32;
pub const MAX_TEXT: usize = 4096;

/// A working folder, or `None` if it is not known.
pub type Folder = Option<Rc<Path>>;

#[derive(Clone, PartialEq)]
pub struct State {
    /// Each folder that the shell may be in, since a `cd` can fail or be skipped.
    pub folders: Vec<Folder>,
    values: Rc<BTreeMap<String, Rc<str>>>,
}

impl State {
    pub fn new(folder: Folder) -> Self {
        Self { folders: vec![folder], values: Rc::default() }
    }

    pub fn in_folder(&self, folder: Folder) -> Self {
        Self { folders: vec![folder], values: self.values.clone() }
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(|value| &**value)
    }

    pub fn set(&mut self, name: &str, value: Option<&str>) {
        let values = Rc::make_mut(&mut self.values);
        values.remove(name);
        if !variables::is_ordinary(name) {
            // `IFS`, for one, changes how every other variable expands.
            values.clear();
        } else if let Some(value) = value.filter(|value| value.len() <= MAX_TEXT && values.len() < MAX_VARIABLES) {
            values.insert(name.to_owned(), value.into());
        }
    }

    pub fn forget_values(&mut self) {
        self.values = Rc::default();
    }

    /// What holds whichever of the two ways the shell took.
    pub fn or(mut self, other: &Self) -> Self {
        for folder in &other.folders {
            if !self.folders.contains(folder) {
                self.folders.push(folder.clone());
            }
        }
        if self.folders.len() > MAX_FOLDERS || self.folders.contains(&None) {
            self.folders = vec![None];
        }
        if !Rc::ptr_eq(&self.values, &other.values) {
            Rc::make_mut(&mut self.values).retain(|name, value| other.values.get(name) == Some(value));
        }
        self
    }
}

/// The state after a command, by its exit status.
pub struct Outcome {
    pub succeeded: State,
    pub failed: State,
    /// False for a `cd` to a folder that exists, so that what follows it is judged in that folder alone.
    pub may_fail: bool,
}

impl Outcome {
    pub fn either(self) -> State {
        if self.may_fail { self.succeeded.or(&self.failed) } else { self.succeeded }
    }

    pub fn or(self, other: Self) -> Self {
        let may_fail = self.may_fail || other.may_fail;
        Self { succeeded: self.succeeded.or(&other.succeeded), failed: self.failed.or(&other.failed), may_fail }
    }
}

impl From<State> for Outcome {
    fn from(state: State) -> Self {
        Self { succeeded: state.clone(), failed: state, may_fail: true }
    }
}

/// The absolute form of a path, unless it is relative to an unknown folder.
pub fn locate(folder: &Folder, path: &str) -> Option<PathBuf> {
    let base = if path.starts_with('/') { Path::new("/") } else { folder.as_deref()? };
    let path: PathBuf = base.join(path).components().collect();
    // `/proc/self/cwd` leads to one place for the command and to another for permitctl.
    let is_per_process = path.iter().any(|name| name == "proc") && path.iter().any(|name| name == "cwd");
    (path.as_os_str().len() <= MAX_TEXT && !is_per_process).then_some(path)
}

/// Where `cd` goes. Unlike other programs, it takes `..` off the path as written, without following links.
pub fn change_folder(folder: &Folder, path: &str) -> Folder {
    Some(without_parents(&locate(folder, path)?).into())
}

/// Takes each `..` off an absolute path as it is written.
pub fn without_parents(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(result.pop()),
            other => result.push(other),
        }
    }
    result
}
