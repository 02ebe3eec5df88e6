//! The files that a patch in Codex's format changes.

use crate::shell::Change;

/// Each file as the patch names it. The tool trims lines before it reads them, so this does too.
pub fn changed_files(patch: &str) -> Vec<(&str, Change)> {
    let mut files = Vec::new();
    for header in patch.lines().filter_map(|line| line.trim().strip_prefix("*** ")?.split_once(':')) {
        match header {
            ("Add File" | "Update File", path) => files.push((path.trim(), Change::Edit)),
            ("Delete File", path) => files.push((path.trim(), Change::Delete)),
            ("Move to", path) => {
                files.extend(files.last().map(|&(moved, _)| (moved, Change::Delete)));
                files.push((path.trim(), Change::Edit));
            }
            _ => {}
        }
    }
    files
}
