//! Which files under a folder a recursive command opens. In doubt it takes more of them, never fewer.

use std::path::Path;

use super::files::Search;
use super::glob;
use super::table::{Role, Switch};
use super::usage::Usage;
use super::word::{Found, Word};

#[derive(Default)]
pub struct Selection {
    pub search: Search,
    /// If there are any, a file's name must match one of these.
    included: Vec<String>,
    excluded: Vec<String>,
}

impl From<Search> for Selection {
    fn from(search: Search) -> Self {
        Self { search, ..Self::default() }
    }
}

impl Selection {
    pub fn of(usage: &Usage) -> Self {
        let patterns = |role| -> Option<Vec<String>> {
            usage.words(role).map(|word| Word::known(word).map(str::to_owned)).collect()
        };
        let (globs, types) = (patterns(Role::Glob), patterns(Role::Type));
        // A glob or a type brings back files that ripgrep would skip, so an unknown one could bring back any.
        let skips = |skips, undone| usage.has(skips) && !usage.has(undone) && globs.is_some() && types.is_some();
        let mut search = Search {
            skips_hidden: skips(Switch::SkipsHidden, Switch::Hidden),
            skips_git_ignored: skips(Switch::SkipsIgnored, Switch::Ignored),
            follows_links: usage.has(Switch::Links),
            opens_links: usage.words(Role::Source).next().is_some(),
            ..Search::default()
        };
        if let (Some(globs), Some(types)) = (globs, types) {
            (search.globs, search.types) = (globs, types);
        }
        let folders = patterns(Role::ExcludeFolder).unwrap_or_default();
        let is_name = |name: &&String| !name.contains(['/', '{', '\\']) && glob::is_supported(name);
        search.globs.extend(folders.iter().filter(is_name).map(|name| format!("!{name}/")));
        // To grep, an `--include` after an `--exclude` undoes it, and leaves all other files included.
        let filters =
            usage.arguments.iter().map(|(role, _)| role).filter(|role| matches!(role, Role::Include | Role::Exclude));
        if !filters.is_sorted() {
            return search.into();
        }
        let (included, excluded) = (patterns(Role::Include), patterns(Role::Exclude));
        Self { search, included: included.unwrap_or_default(), excluded: excluded.unwrap_or_default() }
    }

    /// A command that is itself recursive opens all that is in a folder that `find` hands it, whatever its name.
    pub fn of_found(found: &Found, recursive: bool) -> Self {
        let Found { follows_links, skips_git_ignored, .. } = *found;
        let search = Search { follows_links, opens_links: true, skips_git_ignored, ..Search::default() };
        Self { included: if recursive { Vec::new() } else { found.names.clone() }, ..search.into() }
    }

    pub fn has(&self, file: &Path) -> bool {
        let Some(name) = file.file_name().and_then(|name| name.to_str()) else { return true };
        let may_match = |pattern: &String| {
            !glob::is_supported(pattern)
                || pattern.contains('/')
                || glob::matches(pattern, name)
                || glob::matches(&pattern.to_lowercase(), &name.to_lowercase())
        };
        let must_match = |pattern: &String| glob::is_supported(pattern) && glob::matches(pattern, name);
        (self.included.is_empty() || self.included.iter().any(may_match)) && !self.excluded.iter().any(must_match)
    }
}
