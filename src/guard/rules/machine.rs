//! What path conditions need to know about files. A front supplies it, so that the guard itself does no I/O.

/// All paths are absolute. `None` means that it is not known.
pub trait Machine {
    /// The caller's current folder.
    fn folder(&self) -> Option<&str>;
    /// The caller's repository, else its folder.
    fn workspace(&self) -> Option<&str>;
    fn home(&self) -> Option<&str>;
    /// What is at this path. A link at its end is not followed.
    fn look_up(&self, path: &str) -> Lookup;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Lookup {
    Link(String),
    Present,
    Absent,
    Unreadable,
}

/// A machine with no files. Policy tests and `diff` use it, so that they give the same results everywhere.
pub struct ImaginaryMachine;

impl Machine for ImaginaryMachine {
    fn folder(&self) -> Option<&str> {
        self.workspace()
    }

    fn workspace(&self) -> Option<&str> {
        Some("/workspace")
    }

    fn home(&self) -> Option<&str> {
        Some("/home/user")
    }

    fn look_up(&self, _: &str) -> Lookup {
        Lookup::Absent
    }
}

/// Where a call runs.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub machine: &'a dyn Machine,
    /// The `cwd` of the tool's server, from which that server takes relative paths.
    pub server_folder: Option<&'a str>,
}

impl<'a> Site<'a> {
    pub fn new(machine: &'a dyn Machine) -> Self {
        Self { machine, server_folder: None }
    }

    /// The folder that a relative path starts from.
    pub(super) fn folder(&self) -> Option<String> {
        match self.server_folder {
            // A reference is filled in only when the server starts.
            Some(folder) if folder.contains("${") => None,
            Some(folder) if is_absolute(folder) => Some(folder.to_owned()),
            Some(folder) => Some(format!("{}/{folder}", self.machine.folder()?)),
            None => self.machine.folder().map(str::to_owned),
        }
    }
}

pub(super) fn is_absolute(path: &str) -> bool {
    path.starts_with('/') || std::path::Path::new(path).is_absolute()
}
