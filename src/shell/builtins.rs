//! The shell's own commands that change its variables or its folder.

use std::path::Path;

use super::command::{Assignment, Command};
use super::state::State;
use super::syntax::tree::{RawWord, is_name};
use super::table::Role;
use super::variables;
use super::word::Word;

/// These can set any variable, or change how a later assignment works.
const SET_ANYTHING: [&str; 15] = [
    ".",
    "source",
    "declare",
    "typeset",
    "local",
    "readonly",
    "unset",
    "let",
    "getopts",
    "mapfile",
    "readarray",
    "trap",
    "export",
    "read",
    "printf",
];

/// Splits an expanded `NAME=value`. After `NAME+=value` the whole value is unknown.
pub fn assignment(raw: &RawWord, expanded: Word) -> Assignment {
    let name = raw.assigned_name().unwrap_or_default();
    let value = match &expanded {
        Word::Known(text) => {
            text[name.len()..].strip_prefix('=').map_or_else(|| Word::anything(&raw.source), Word::from)
        }
        Word::Unknown(_) => expanded,
    };
    Assignment { name: name.to_owned(), value }
}

/// Applies `export`, `read` and the like. The command becomes a run if it sets a variable that others act on.
pub fn set_variables(command: &mut Command, state: &mut State) {
    let exports = command.program() == Some("export");
    let mut is_harmless = true;
    for word in command.usage.words(Role::Variable) {
        let text = word.known().unwrap_or_default();
        let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        is_harmless &= is_name(name)
            && if exports { variables::is_harmless_to_export(name, value) } else { variables::is_ordinary(name) };
        state.set(name, value.filter(|_| exports));
    }
    if command.program() == Some("read") {
        state.set("REPLY", None);
    }
    // With no names, `export` prints every variable.
    command.usage.is_understood &= is_harmless && !(exports && command.arguments().is_empty());
    let may_set_anything = command.program().is_none_or(|program| SET_ANYTHING.contains(&program));
    if may_set_anything && !command.is_as_described() && !command.words.is_empty() {
        state.forget_values();
    }
}

/// Where the command takes the shell: `None` if nowhere, and `Some(None)` if that is not known.
pub fn cd_target<'a>(command: &'a Command, home: Option<&'a Path>) -> Option<Option<&'a str>> {
    let program = command.words.first()?.known().filter(|word| ["cd", "pushd", "popd"].contains(word))?;
    Some(match command.usage.words(Role::Read).next() {
        _ if !command.is_as_described() => None,
        None => home.filter(|_| program == "cd").and_then(Path::to_str),
        Some(target) => target.known().filter(|target| !target.starts_with(['-', '+'])),
    })
}

/// Whether reading or writing the path only uses a stream that is already open, or a device that holds nothing.
///
/// Linux opens `/dev/stdin` anew, so writing to it would write the file that the input comes from.
pub fn is_stream(path: &str, writes: bool) -> bool {
    let Some(device) = path.strip_prefix("/dev/") else { return false };
    ["null", "stdout", "stderr", "fd/1", "fd/2", "fd/63"].contains(&device)
        || !writes && ["zero", "random", "urandom", "stdin", "fd/0"].contains(&device)
}
