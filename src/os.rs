//! What permitctl asks of the operating system. Code for Unix alone lives here and nowhere else.

mod local_files;
mod machine;
pub mod process;

pub use local_files::LocalFiles;
pub use machine::LocalMachine;

use crate::error::{Code, Error, Result};
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// Creates a file that only this account can read, with any folders that it needs. Fails if it exists.
pub fn create_private(path: &Path) -> io::Result<File> {
    let mut folders = DirBuilder::new();
    let mut file = OpenOptions::new();
    #[cfg(unix)]
    {
        folders.mode(0o700);
        file.mode(0o600);
    }
    if let Some(parent) = path.parent() {
        folders.recursive(true).create(parent)?;
    }
    file.write(true).create_new(true).open(path)
}

/// Takes a file away from every other account.
pub fn make_private(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    Ok(())
}

/// Tells a file from another that later takes its name. `None` if there is no such file.
pub fn file_identity(path: &Path) -> Option<u64> {
    let found = std::fs::metadata(path).ok();
    #[cfg(unix)]
    return found.as_ref().map(std::os::unix::fs::MetadataExt::ino);
    #[cfg(not(unix))]
    found.map(|_| 0)
}

/// The account that runs this process, as the system knows it: `$USER` is not asked.
pub fn account() -> String {
    // Looked up once: it can take a read of the system's user database.
    static ACCOUNT: LazyLock<String> = LazyLock::new(|| whoami::username().unwrap_or_else(|_| nameless_account()));
    ACCOUNT.clone()
}

/// Containers often run under a user id that has no name. Each such id is still an account of its own.
fn nameless_account() -> String {
    #[cfg(unix)]
    return format!("uid-{}", rustix::process::geteuid().as_raw());
    #[cfg(not(unix))]
    "unknown".to_owned()
}

/// The variables that coding agents set in the shells that they run. The first is set on permitctl's own stdio servers.
const AGENT_MARKS: &[&str] = &[
    "PERMITCTL_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CODEX_THREAD_ID",
    "GEMINI_CLI",
    "COPILOT_CLI",
    "COPILOT_AGENT",
    "COPILOT_AGENT_SESSION_ID",
    "CURSOR_AGENT",
    "AI_AGENT",
];

/// The variable that shows that an AI agent started this process. Its value does not matter.
pub fn agent_mark() -> Option<&'static str> {
    AGENT_MARKS.iter().copied().find(|name| std::env::var_os(name).is_some())
}

/// Locks `shared`, even if a thread panicked while it held the lock.
pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes)
        .map_err(|cause| Error::failed(Code::NoRandomness, format!("the system gave no random bytes: {cause}")))?;
    Ok(bytes)
}

/// Reads a UTF-8 file of at most `limit` bytes, without its byte order mark.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    File::open(path)
        .map_err(unreadable)
        .and_then(|file| read_text_from(file, limit))
        .map_err(|error| error.at(path.display()))
}

/// As [`read_text`], for a path that another file names. A pipe or a device there could block for ever.
pub fn read_regular(path: &Path, limit: usize) -> Result<String> {
    if std::fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        let error = Error::input(Code::UnreadableFile, "it is not an ordinary file");
        return Err(error.at(path.display()).hint("name a saved file, not a folder, a pipe or a device"));
    }
    read_text(path, limit)
}

pub fn read_text_from(source: impl Read, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > limit {
        let message = format!("it is larger than the limit of {} MiB", limit >> 20);
        return Err(Error::input(Code::TooLarge, message));
    }
    let mut text = String::from_utf8(bytes).map_err(|cause| not_utf8(cause.utf8_error()))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

pub fn not_utf8(cause: std::str::Utf8Error) -> Error {
    Error::input(Code::NotUtf8, format!("it is not UTF-8 text (from byte {})", cause.valid_up_to()))
        .hint("save it as UTF-8")
}

pub fn unreadable(cause: io::Error) -> Error {
    Error::input(Code::UnreadableFile, format!("cannot read it: {cause}")).hint("check the path and its permissions")
}

/// Replaces a file in one step, so that no reader sees part of it. A link to it and its mode are kept.
pub fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let temporary = path.with_added_extension(format!("{}.new", std::process::id()));
    let mut file = create_private(&temporary)?;
    let replaced = (|| {
        if let Ok(old) = path.metadata() {
            file.set_permissions(old.permissions())?;
        }
        io::Write::write_all(&mut file, text.as_bytes())?;
        file.sync_all()?;
        std::fs::rename(&temporary, &path)
    })();
    replaced.inspect_err(|_| drop(std::fs::remove_file(&temporary)))
}

/// Opens nothing, since closing a file would drop this process's SQLite locks on it.
pub fn is_writable(path: &Path) -> bool {
    #[cfg(unix)]
    return rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok();
    #[cfg(not(unix))]
    path.metadata().is_ok_and(|found| !found.permissions().readonly())
}
