//! This machine's files, as the shell and search programs see them.

use crate::shell::{Files, Kind, Search};
use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use ignore::types::TypesBuilder;
use std::path::{Path, PathBuf};

pub struct LocalFiles;

impl Files for LocalFiles {
    fn kind(&self, path: &Path) -> Kind {
        match path.metadata().or_else(|_| path.symlink_metadata()) {
            Ok(found) if found.is_dir() => Kind::Folder,
            Ok(_) => Kind::File,
            Err(_) => Kind::Missing,
        }
    }

    fn names(&self, folder: &Path) -> Option<Vec<String>> {
        folder.read_dir().into_iter().flatten().map(|entry| entry.ok()?.file_name().into_string().ok()).collect()
    }

    fn search(&self, folder: &Path, search: &Search, limit: usize) -> Option<Vec<PathBuf>> {
        let mut walk = WalkBuilder::new(folder);
        walk.standard_filters(false).hidden(search.skips_hidden).follow_links(search.follows_links);
        let skips = search.skips_git_ignored;
        walk.parents(skips).git_ignore(skips).git_exclude(skips);
        if skips {
            walk.filter_entry(|entry| entry.file_name() != ".git");
        }
        // ripgrep takes a glob with a slash from its own folder, which is not known here. Without globs it finds more.
        if search.globs.iter().any(|glob| glob.trim_end_matches('/').trim_start_matches("**/").contains('/')) {
            let brings_back = search.globs.iter().any(|glob| !glob.starts_with('!'));
            walk.hidden(search.skips_hidden && !brings_back);
        } else {
            let mut globs = OverrideBuilder::new(folder);
            search.globs.iter().try_for_each(|glob| globs.add(glob).map(drop)).ok()?;
            walk.overrides(globs.build().ok()?);
        }
        if !search.types.is_empty() {
            let mut types = TypesBuilder::new();
            types.add_defaults();
            for name in &search.types {
                types.select(name);
            }
            walk.types(types.build().ok()?);
        }
        // What cannot be listed here cannot be listed by the program either.
        let entries: Vec<_> = walk.build().flatten().take(limit + 1).collect();
        let is_within_limit = entries.len() <= limit;
        let is_opened = |kind: std::fs::FileType| !kind.is_dir() && (search.opens_links || !kind.is_symlink());
        let files = entries.into_iter().filter(|entry| entry.file_type().is_some_and(is_opened));
        is_within_limit.then(|| files.map(ignore::DirEntry::into_path).collect())
    }
}
