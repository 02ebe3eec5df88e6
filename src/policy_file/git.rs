//! Reading a policy, its tool lists and its included files, as a git revision has them.

use super::sources::tidy;
use super::{Checked, Depth, check};
use crate::error::{Code, Error, Result};
use crate::model::limits;
use crate::model::text::quoted;
use crate::os;
use std::path::Path;
use std::process::{Command, Stdio};

/// `None` if the revision exists and has no such file.
pub fn read_at_revision(path: &Path, revision: &str) -> Result<Option<Checked>> {
    let folder = Path::new(".").join(path).with_file_name("");
    let name = Path::new(path.file_name().unwrap_or_default());
    let commit = git(&folder, &["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
        .map_err(|error| {
            error
                .at(format_args!("cannot find the revision {}", quoted(revision)))
                .hint("check its name; in CI, fetch it first")
        })?;
    let commit = commit.trim();
    if git(&folder, &["--literal-pathspecs", "ls-tree", commit, "--", &name.to_string_lossy()])?.is_empty() {
        return Ok(None);
    }
    let top = git(&folder, &["rev-parse", "--show-toplevel"])?;
    let top = Path::new(top.trim_end_matches(['\r', '\n']));
    let here = top.join(git(&folder, &["rev-parse", "--show-prefix"])?.trim_end_matches(['\r', '\n']));
    let read = |file: &Path| {
        let file = tidy(&here.join(file));
        // A file outside the repository has no revisions.
        file.strip_prefix(top)
            .map_or_else(|_| os::read_regular(&file, limits::FILE_BYTES), |file| blob(top, commit, file))
    };
    Ok(Some(check(format!("{revision}:{}", path.display()), &read(name)?, &read, Depth::Errors)))
}

/// A file of a commit. One in a submodule is read from the commit of the submodule that this commit names.
fn blob(top: &Path, commit: &str, file: &Path) -> Result<String> {
    let in_commit =
        |path: &Path| format!("{commit}:{}", path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"));
    git(top, &["cat-file", "blob", &in_commit(file)]).or_else(|error| {
        let is_submodule = |folder: &&Path| folder.file_name().is_some() && top.join(folder).join(".git").exists();
        let Some(submodule) = file.ancestors().filter(is_submodule).last() else { return Err(error) };
        let pinned = git(top, &["rev-parse", "--verify", &in_commit(submodule)])?;
        blob(&top.join(submodule), pinned.trim(), file.strip_prefix(submodule).unwrap_or(file))
    })
}

fn git(folder: &Path, args: &[&str]) -> Result<String> {
    let failed = |cause: &str| Error::input(Code::GitFailed, format!("git: {}", cause.trim()));
    let mut command = Command::new("git");
    command.current_dir(folder).args(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|cause| failed(&cause.to_string()))?;
    // The pipe closes once the limit is passed, which ends git.
    let text = child.stdout.take().map(|stdout| os::read_text_from(stdout, limits::FILE_BYTES)).transpose();
    let ended = child.wait_with_output().map_err(|cause| failed(&cause.to_string()))?;
    let text = text?.unwrap_or_default();
    if ended.status.success() { Ok(text) } else { Err(failed(&String::from_utf8_lossy(&ended.stderr))) }
}
