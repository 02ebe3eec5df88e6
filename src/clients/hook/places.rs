//! Where this machine's clients keep their settings.

use super::client::CodingClient;
use super::settings::{HookCommand, installed_command, parse_settings};
use crate::error::{Code, Error, Result};
use crate::guard::{Machine, Protected};
use crate::model::limits;
use crate::os;
use std::path::{Path, PathBuf};

/// The value of an environment variable that names a folder.
pub fn folder_in(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).and_then(|value| std::path::absolute(value).ok())
}

pub fn home() -> Result<PathBuf> {
    let missing = || Error::input(Code::InvalidClientConfig, "this account has no home folder").hint("set HOME");
    std::env::home_dir().filter(|home| home.is_absolute()).ok_or_else(missing)
}

/// The file that holds a client's hook, as it is now.
pub struct SettingsFile {
    pub path: PathBuf,
    /// Empty if there is no such file.
    pub text: String,
    pub hook: Option<HookCommand>,
}

impl SettingsFile {
    pub fn path(client: CodingClient) -> Result<PathBuf> {
        Ok(client.folder(&home()?, folder_in).join(client.hook_file()))
    }

    pub fn text_at(path: &Path) -> Result<String> {
        let is_missing = path.try_exists().is_ok_and(|exists| !exists);
        if is_missing { Ok(String::new()) } else { os::read_regular(path, limits::FILE_BYTES) }
    }

    pub fn read(client: CodingClient) -> Result<Self> {
        let path = Self::path(client)?;
        let text = Self::text_at(&path)?;
        let settings = parse_settings(client, &text).map_err(|error| error.at(path.display()))?;
        Ok(Self { hook: installed_command(client, &settings), path, text })
    }
}

/// What an agent on this machine may never touch. Every client's settings count, since one can start another.
pub fn protected(store: Option<&Path>, machine: &dyn Machine) -> Result<Protected> {
    let (home, binary) = (home()?, std::env::current_exe().map_err(os::unreadable)?);
    let files = |client: &CodingClient| {
        let folder = client.folder(&home, folder_in);
        client.controlling_files().iter().map(move |file| folder.join(file))
    };
    let settings: Vec<PathBuf> = CodingClient::ALL.iter().flat_map(files).collect();
    let anywhere = CodingClient::ALL.iter().flat_map(|client| client.controlling_paths()).copied().collect();
    let store = store.map(std::path::absolute).transpose().map_err(os::unreadable)?;
    Ok(Protected::new(store.as_deref(), &binary, &settings, anywhere, machine))
}
