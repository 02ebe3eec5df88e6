//! The `path` matcher: from a value to the file that it names, and whether a pattern covers that file.

use super::answer::Answer;
use super::machine::{Lookup, Machine, Site, is_absolute};
use crate::policy::{Anchor, PathPattern, PatternList, Side, fold_case};
use std::path::is_separator;

/// As in Linux. A longer chain is a loop.
const MOST_LINKS: usize = 40;
/// No common file system has longer names.
const LONGEST_NAME: usize = 255;

const UNKNOWN_FOLDER: &str = "depends on a folder that is not known here";
const UNRESOLVED: &str = "has links that cannot be followed";

/// Where a value was found. Under `*` it may well be the content of a file, and not a path at all.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    NamedField,
    AnyString,
}

pub(super) fn test(list: &PatternList<PathPattern>, text: &str, side: Side, site: Site, source: Source) -> Answer {
    if text.contains('\0') {
        return Answer::unclear("holds a NUL character");
    }
    let Some(path) = absolute(text, site) else { return Answer::unclear(UNKNOWN_FOLDER) };
    let answer = test_absolute(list, &path, side, site.machine, source);
    // A server may expand or fetch these, in place of opening a file of that name.
    let is_url = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains('/') && file_url(text).is_none());
    let may_expand = text.starts_with('$') || (text.starts_with('~') && after_home(text).is_none());
    match side {
        Side::Favours if may_expand => Answer::is_not("a plain path"),
        Side::Favours if is_url => answer.min(Answer::is_not("a plain path")),
        Side::Against if may_expand => answer.max(Answer::is_not("a plain path")),
        _ => answer,
    }
}

/// An absolute path by its text alone, then each file that it can lead to. The last is the one that the system opens.
pub fn spellings_of_path(path: &str, machine: &dyn Machine) -> Vec<String> {
    let written = tidy(path);
    let resolved_as_written = if written == path { None } else { resolve(&written, machine) };
    let mut spellings: Vec<_> =
        [Some(written), resolved_as_written, resolve(path, machine)].into_iter().flatten().collect();
    spellings.dedup();
    spellings
}

fn after_home(text: &str) -> Option<&str> {
    text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(is_separator))
}

fn file_url(text: &str) -> Option<String> {
    text.get(..6).filter(|start| start.eq_ignore_ascii_case("file:/"))?;
    Some(url::Url::parse(text).ok()?.to_file_path().ok()?.to_string_lossy().into_owned())
}

fn absolute(text: &str, site: Site) -> Option<String> {
    match after_home(text) {
        Some(rest) => Some([site.machine.home()?, rest].concat()),
        None if is_absolute(text) => Some(text.to_owned()),
        None => file_url(text).or_else(|| Some([&site.folder()?, "/", text].concat())),
    }
}

fn test_absolute(
    list: &PatternList<PathPattern>,
    path: &str,
    side: Side,
    machine: &dyn Machine,
    source: Source,
) -> Answer {
    let written = tidy(path);
    // The system follows a link before it goes up by `..`. Many programs drop `..` first, so both are tried.
    let mut resolved = vec![resolve(path, machine)];
    if names(path).any(|name| name == "..") {
        resolved.push(resolve(&written, machine));
    }
    let any = |patterns: &[PathPattern], path: &str, side| {
        // Several lines that happen to start with `.env.` are not the name of a file that `.env.*` is about.
        let is_prose = |name: &str| source == Source::AnyString && name.contains('\n');
        let names: Vec<&str> = names(path).map(|name| if is_prose(name) { "\n" } else { name }).collect();
        patterns.iter().map(|pattern| covers(pattern, &names, side, machine)).max().unwrap_or(Answer::No)
    };
    let excepted = |path: &str| any(&list.exceptions, path, side.opposite());
    let matches = |path: &str| match any(&list.patterns, path, side) {
        Answer::No => Answer::No,
        found => found.min(!excepted(path)),
    };
    let answers = resolved.iter().map(|path| path.as_deref().map_or(Answer::unclear(UNRESOLVED), matches));
    let differs = resolved.iter().all(|path| path.as_ref() != Some(&written));
    match side {
        Side::Against => answers.fold(if differs { matches(&written) } else { Answer::No }, Answer::max),
        Side::Favours => answers.fold(if differs { !excepted(&written) } else { Answer::Yes }, Answer::min),
    }
}

fn covers(pattern: &PathPattern, path: &[&str], side: Side, machine: &dyn Machine) -> Answer {
    let anchor = match pattern.anchor {
        Anchor::Anywhere if side == Side::Against => return pattern.matches(0, path, side).into(),
        Anchor::Root => Some(""),
        Anchor::Home => machine.home(),
        Anchor::Workspace | Anchor::Anywhere => machine.workspace(),
    };
    let Some(anchor) = anchor else { return Answer::unclear(UNKNOWN_FOLDER) };
    let Some(resolved) = resolve(anchor, machine) else { return Answer::unclear(UNRESOLVED) };
    if pattern.anchor == Anchor::Anywhere {
        // Allowing `src` must not allow a whole workspace that happens to lie in `~/src`.
        let shared = names(&resolved).zip(path).take_while(|(above, name)| above == *name).count();
        return pattern.matches(0, &path[shared.min(path.len().saturating_sub(1))..], side).into();
    }
    let below = |base: &str, skip| strip_base(path, base, side).is_some_and(|rest| pattern.matches(skip, rest, side));
    // If `~/.ssh` is a link, a restriction on it also covers where it leads. An allowance does not follow the link.
    let through_link = || {
        let fixed: Vec<&str> = pattern.fixed_names().collect();
        resolve(&format!("{resolved}/{}", fixed.join("/")), machine).is_some_and(|base| below(&base, fixed.len()))
    };
    (below(&resolved, 0) || (side == Side::Against && (below(anchor, 0) || through_link()))).into()
}

fn strip_base<'p>(path: &'p [&'p str], base: &str, side: Side) -> Option<&'p [&'p str]> {
    names(base).try_fold(path, |path, expected| {
        let (name, rest) = path.split_first()?;
        (*name == expected || (side == Side::Against && fold_case(name) == fold_case(expected))).then_some(rest)
    })
}

fn names(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split(is_separator).filter(|name| !matches!(*name, "" | "."))
}

fn go_up(path: &mut String) {
    path.truncate(path.rfind('/').unwrap_or(0));
}

/// The path without `.` and `..`, by its text alone.
fn tidy(path: &str) -> String {
    let mut tidied = String::with_capacity(path.len());
    for name in names(path) {
        if name == ".." { go_up(&mut tidied) } else { tidied.extend(["/", name]) }
    }
    tidied
}

/// The path with every link followed. What does not exist yet is kept as it is written.
fn resolve(path: &str, machine: &dyn Machine) -> Option<String> {
    let mut resolved = String::with_capacity(path.len());
    let mut links_left = MOST_LINKS;
    walk(path, &mut resolved, &mut links_left, machine)?;
    Some(resolved)
}

fn walk(path: &str, resolved: &mut String, links_left: &mut usize, machine: &dyn Machine) -> Option<()> {
    // How many of the last names do not exist. Nothing under them needs to be looked up.
    let mut absent = 0_usize;
    for name in names(path) {
        if name == ".." {
            go_up(resolved);
            absent = absent.saturating_sub(1);
            continue;
        }
        resolved.extend(["/", name]);
        let may_exist = absent == 0 && name.chars().nth(LONGEST_NAME).is_none();
        let found = if may_exist { machine.look_up(resolved) } else { Lookup::Absent };
        match found {
            Lookup::Present => {}
            Lookup::Absent => absent += 1,
            Lookup::Unreadable => return None,
            Lookup::Link(target) => {
                *links_left = links_left.checked_sub(1)?;
                if is_absolute(&target) {
                    resolved.clear()
                } else {
                    go_up(resolved)
                }
                walk(&target, resolved, links_left, machine)?;
            }
        }
    }
    Some(())
}
