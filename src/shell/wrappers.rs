//! The commands that a command starts in turn, as `timeout`, `xargs`, `bash -c` and `find -exec` do.

use super::command::{Assignment, Command};
use super::find;
use super::state::{Folder, locate};
use super::syntax::tree::is_name;
use super::table::{Role, Switch};
use super::word::Word;

/// What is known about a command's standard input.
#[derive(Clone, Default)]
pub enum Input {
    #[default]
    Unknown,
    Text(String),
    /// The paths that `find` prints.
    Paths(Word),
}

pub enum Inner {
    Command(Vec<Assignment>, Vec<Word>),
    Script(String),
}

fn unknown_command(source: &str) -> Inner {
    Inner::Command(Vec::new(), vec![Word::anything(source)])
}

pub fn inner(command: &Command, input: &Input) -> Vec<Inner> {
    let usage = &command.usage;
    let supply = supply(command, input);
    let mut inner: Vec<Inner> =
        usage.inner.iter().map(|words| inner_command(command, words, supply.as_ref())).collect();
    let script: Vec<&Word> = usage.words(Role::Script).collect();
    if usage.has(Switch::ScriptOnStdin) && !usage.has(Switch::ScriptInOperand) {
        // Without `-c`, a shell's first operand is a file, and with no operand it reads its input.
        match (script.first().and_then(|file| file.known()), input) {
            (Some(file), _) if file != "-" && !file.starts_with("/dev/") => {}
            (None, Input::Text(text)) if script.is_empty() => inner.push(Inner::Script(text.clone())),
            _ => inner.push(unknown_command("the commands that a shell reads")),
        }
    } else if !script.is_empty() {
        let texts: Option<Vec<&str>> = script.into_iter().map(Word::known).collect();
        inner.push(texts.map_or_else(|| unknown_command("a script"), |texts| Inner::Script(texts.join(" "))));
    }
    if usage.is_lost && !inner.is_empty() {
        inner.push(unknown_command("the command after an option that permitctl does not know"));
    }
    inner
}

fn inner_command(command: &Command, mut words: &[Word], supply: Option<&Supply>) -> Inner {
    let usage = &command.usage;
    let mut assignments = Vec::new();
    while usage.has(Switch::TakesAssignments)
        && let Some((name, value)) = words.first().and_then(Word::known).and_then(|word| word.split_once('='))
        && is_name(name)
    {
        assignments.push(Assignment { name: name.to_owned(), value: value.into() });
        words = &words[1..];
    }
    let (placeholder, supplied) = match supply {
        None => return Inner::Command(assignments, words.to_vec()),
        Some(Supply { placeholder: None, words: supplied }) => {
            return Inner::Command(assignments, words.iter().chain([supplied]).cloned().collect());
        }
        Some(Supply { placeholder: Some(placeholder), words }) => (*placeholder, words),
    };
    let filled = words.iter().map(|word| match word.known() {
        Some(text) if text == placeholder => supplied.clone(),
        Some(text) if text.contains(placeholder) => Word::anything(text),
        _ => word.clone(),
    });
    Inner::Command(assignments, filled.collect())
}

/// The words that `find` or `xargs` gives to the inner command: in place of some text, or else at the end.
struct Supply<'a> {
    placeholder: Option<&'a str>,
    words: Word,
}

fn supply<'a>(command: &'a Command, input: &Input) -> Option<Supply<'a>> {
    // Every word holds the empty text, so with an unknown placeholder they all become unknown.
    let placeholder = command.usage.words(Role::Placeholder).last().map(|word| word.known().unwrap_or(""));
    let (placeholder, words) = match input {
        _ if command.usage.inner.is_empty() => return None,
        _ if command.program() == Some("find") => (Some("{}"), find::found_by(command)),
        _ if !command.usage.has(Switch::AppendsInput) => return None,
        Input::Paths(paths) if command.program() == Some("xargs") => (placeholder, Some(paths.clone())),
        _ => (placeholder, None),
    };
    Some(Supply { placeholder, words: words.unwrap_or_else(|| Word::anything("the words that it is given")) })
}

/// The folder in which the program works, after options such as `git -C`.
pub fn working_folder(command: &Command) -> Folder {
    let start = command.folder.clone().filter(|_| !command.usage.has(Switch::Elsewhere));
    command.usage.words(Role::Folder).fold(start, |folder, word| locate(&folder, word.known()?).map(Into::into))
}

/// False for a wrapper that was given no command: `env` alone prints every variable, and `bash FILE` runs the file.
pub fn starts_what_it_shows(command: &Command, inner: &[Inner]) -> bool {
    let is_wrapper = command.usage.has(Switch::ScriptOnStdin) || command.usage.has(Switch::TakesAssignments);
    let is_empty = |inner: &Inner| matches!(inner, Inner::Command(_, words) if words.is_empty());
    !(is_wrapper && inner.iter().all(is_empty))
}
