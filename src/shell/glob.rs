//! The shell's file name patterns, in which a backslash quotes the next character.

use std::path::Path;

use super::files::{Files, Kind};

/// No file system has a longer name, and the limit keeps matching quick.
const MAX_PATTERN: usize = 1024;

pub fn escape(text: &str) -> String {
    text.chars().flat_map(|c| "*?[]\\!^-".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

pub fn unescape(pattern: &str) -> String {
    let mut chars = pattern.chars();
    std::iter::from_fn(|| chars.next().map(|c| if c == '\\' { chars.next().unwrap_or(c) } else { c })).collect()
}

pub fn is_pattern(pattern: &str) -> bool {
    let (mut chars, mut in_brackets) = (pattern.chars(), false);
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '*' | '?' => return true,
            ']' if in_brackets => return true,
            _ => in_brackets |= c == '[',
        }
    }
    false
}

/// Whether `matches` gives the shell's answer. It does not know classes such as `[[:alpha:]]`.
pub fn is_supported(pattern: &str) -> bool {
    pattern.len() <= MAX_PATTERN && !["[:", "[=", "[."].iter().any(|class| pattern.contains(class))
}

/// Whether one name matches. Only the last `*` is ever retried, so no pattern takes exponential time.
pub fn matches(mut pattern: &str, mut name: &str) -> bool {
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            pattern = rest;
            retry = Some((rest, name));
            continue;
        }
        let Some(c) = name.chars().next() else { return pattern.is_empty() };
        (pattern, name) = match (match_one(pattern, c), retry) {
            (Some(rest), _) => (rest, &name[c.len_utf8()..]),
            (None, Some((after_star, from))) => {
                let from = &from[from.chars().next().map_or(0, char::len_utf8)..];
                *retry.insert((after_star, from))
            }
            (None, None) => return false,
        };
    }
}

/// The rest of the pattern, if its first element matches the character.
fn match_one(pattern: &str, c: char) -> Option<&str> {
    let mut chars = pattern.chars();
    let is_match = match chars.next()? {
        '?' => true,
        '\\' => chars.next() == Some(c),
        '[' => match match_set(chars.as_str(), c) {
            Some((is_match, rest)) => return is_match.then_some(rest),
            None => c == '[',
        },
        other => other == c,
    };
    is_match.then_some(chars.as_str())
}

/// Matches what follows a `[`, and returns `None` if no `]` closes it.
fn match_set(set: &str, c: char) -> Option<(bool, &str)> {
    let members = set.strip_prefix(['!', '^']);
    let mut chars = members.unwrap_or(set).chars();
    let member =
        |chars: &mut std::str::Chars| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) });
    let mut found = false;
    loop {
        let low = member(&mut chars)?;
        let is_range = chars.as_str().starts_with('-') && !chars.as_str().starts_with("-]");
        let high = if is_range { chars.next().and_then(|_| member(&mut chars))? } else { low };
        found |= (low..=high).contains(&c);
        if let Some(rest) = chars.as_str().strip_prefix(']') {
            return Some((found != members.is_some(), rest));
        }
    }
}

/// The paths that a pattern names, sorted, or `None` if that takes more than `budget` names to find out.
/// `**/` spans folders, as in zsh, which covers all that it matches in bash.
pub fn expand(pattern: &str, folder: &Path, files: &dyn Files, budget: &mut usize) -> Option<Vec<String>> {
    let components: Vec<&str> = pattern.split('/').collect();
    let (mut found, mut pending) = (Vec::new(), vec![(String::new(), 0)]);
    while let Some((prefix, index)) = pending.pop() {
        *budget = budget.checked_sub(1)?;
        let Some(&component) = components.get(index) else {
            found.push(prefix);
            continue;
        };
        let separator = if index + 1 < components.len() { "/" } else { "" };
        if !is_pattern(component) {
            let path = format!("{prefix}{}{separator}", unescape(component));
            if files.kind(&folder.join(&path)) != Kind::Missing {
                pending.push((path, index + 1));
            }
            continue;
        }
        let names = files.names(&folder.join(&prefix))?;
        *budget = budget.checked_sub(names.len())?;
        let spans_folders = component == "**" && !separator.is_empty();
        let visible = names.iter().filter(|name| !name.starts_with('.') || component.starts_with('.'));
        for name in visible.filter(|name| matches(component, name)) {
            pending.push((format!("{prefix}{name}{separator}"), if spans_folders { index } else { index + 1 }));
        }
        if spans_folders {
            pending.push((prefix, index + 1));
        }
    }
    found.sort();
    Some(found)
}
