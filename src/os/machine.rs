//! This machine's files, as path conditions see them.

use crate::guard::{Lookup, Machine};
use std::cell::{OnceCell, RefCell};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Each value of a call is looked up under the same few folders, so answers are kept, up to this many.
const MOST_KEPT: usize = 10_000;

/// It reads nothing until a path condition asks. Make a new one for each call, since files change.
#[derive(Default)]
pub struct LocalMachine {
    /// The caller's folder, where it is not this process's own.
    cwd: Option<PathBuf>,
    folder: OnceCell<Option<String>>,
    workspace: OnceCell<Option<String>>,
    home: OnceCell<Option<String>>,
    seen: RefCell<foldhash::HashMap<String, Lookup>>,
}

impl LocalMachine {
    pub fn new(cwd: Option<&Path>) -> Self {
        Self { cwd: cwd.map(Path::to_owned), ..Self::default() }
    }
}

fn text(path: &Path) -> Option<String> {
    path.to_str().map(str::to_owned)
}

impl Machine for LocalMachine {
    fn folder(&self) -> Option<&str> {
        let find = || text(&std::path::absolute(self.cwd.as_deref().unwrap_or(Path::new("."))).ok()?);
        self.folder.get_or_init(find).as_deref()
    }

    fn workspace(&self) -> Option<&str> {
        let find = || {
            let folder = Path::new(self.folder()?);
            let real = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
            let repository = real.ancestors().find(|above| above.join(".git").exists()).unwrap_or(&real);
            // The caller's own spelling is kept where it leads there, so that restrictions match that spelling too.
            let spelled = folder.ancestors().find(|above| above.canonicalize().is_ok_and(|above| above == repository));
            text(spelled.unwrap_or(repository))
        };
        self.workspace.get_or_init(find).as_deref()
    }

    fn home(&self) -> Option<&str> {
        self.home.get_or_init(|| text(&std::env::home_dir().filter(|home| home.is_absolute())?)).as_deref()
    }

    fn look_up(&self, path: &str) -> Lookup {
        let mut seen = self.seen.borrow_mut();
        if let Some(known) = seen.get(path) {
            return known.clone();
        }
        // The guard writes a Windows path as `/C:/folder`.
        let native = Path::new(if cfg!(windows) { path.trim_start_matches('/') } else { path });
        let found = match native.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                native.read_link().ok().and_then(|target| text(&target)).map_or(Lookup::Unreadable, Lookup::Link)
            }
            Ok(_) => Lookup::Present,
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Lookup::Absent,
            // A name that is too long cannot exist. A whole path that is too long may, by way of links.
            Err(cause) if cause.kind() == ErrorKind::InvalidFilename && path.len() < 1_024 => Lookup::Absent,
            Err(_) => Lookup::Unreadable,
        };
        if seen.len() < MOST_KEPT {
            seen.insert(path.to_owned(), found.clone());
        }
        found
    }
}
