//! One simple command of a line, and the spellings by which rules know it.

use std::fmt;

use super::state::Folder;
use super::usage::Usage;
use super::variables;
use super::word::Word;

/// A program in one of these is the one that its bare name means. `./git` could be anything.
const SYSTEM_FOLDERS: [&str; 6] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirect {
    pub path: Word,
    pub writes: bool,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: String,
    pub value: Word,
}

#[derive(Clone, Debug, Default)]
pub struct Command {
    pub(super) assignments: Vec<Assignment>,
    pub(super) words: Vec<Word>,
    pub(super) redirects: Vec<Redirect>,
    pub(super) folder: Folder,
    pub(super) usage: Usage,
    /// It does nothing but start the commands that are listed after it.
    pub(super) only_wraps: bool,
    /// It is started by a command such as `sudo`, which is the one that has to be allowed.
    pub(super) is_covered: bool,
}

impl Command {
    pub(super) fn new(assignments: Vec<Assignment>, words: Vec<Word>, folder: Folder) -> Self {
        let mut command = Self { assignments, words, folder, ..Self::default() };
        if let Some(program) = command.program() {
            // On macOS, `GIT` finds git.
            command.usage = Usage::of(&program.to_ascii_lowercase(), &command.words[1..]);
        }
        command
    }

    /// The program's name without its folder.
    pub fn program(&self) -> Option<&str> {
        self.words.first()?.known()?.rsplit('/').next()
    }

    /// The words after the program.
    pub fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The files that its redirects open.
    pub fn redirects(&self) -> &[Redirect] {
        &self.redirects
    }

    /// False for a harmless wrapper or assignment, and for a command that `sudo` or the like starts.
    pub fn needs_allowance(&self) -> bool {
        let is_idle = self.words.is_empty() && self.has_harmless_assignments();
        let writes = self.redirects.iter().any(|redirect| redirect.writes);
        !self.is_covered && (writes || !(self.only_wraps || is_idle))
    }

    /// Every way to read the command. A restriction matches if it matches any of them.
    pub fn spellings_for_restrictions(&self) -> Vec<Vec<Word>> {
        self.spellings(true, true, true)
    }

    /// The command as written, and without whatever is known to be harmless. An allowance may match any of them.
    pub fn spellings_for_allowances(&self) -> Vec<Vec<Word>> {
        self.spellings(self.has_harmless_assignments(), self.has_usual_program(), !self.usage.short_form_hides)
    }

    /// Whether the table's description of the program holds for this command.
    pub(super) fn is_as_described(&self) -> bool {
        self.has_harmless_assignments()
            && (self.words.is_empty() || self.has_usual_program() && self.usage.is_understood)
    }

    fn spellings(&self, drops_assignments: bool, drops_folder: bool, drops_options: bool) -> Vec<Vec<Word>> {
        let assignments = self.assignments.iter().map(|Assignment { name, value }| match value {
            Word::Known(text) => Word::Known(format!("{name}={text}")),
            unknown => unknown.clone(),
        });
        // An unknown value would read as an unknown program, and so make every restriction ask.
        let is_legible =
            !drops_assignments || self.assignments.iter().all(|assignment| assignment.value.known().is_some());
        let mut spellings: Vec<Vec<Word>> = Vec::new();
        spellings.extend(is_legible.then(|| assignments.chain(self.words.iter().cloned()).collect()));
        if drops_assignments {
            spellings.push(self.words.clone());
            if let Some(program) = self.program().filter(|_| drops_folder) {
                let program = [Word::Known(program.to_ascii_lowercase())];
                spellings.push([&program, self.arguments()].concat());
                spellings.extend(drops_options.then(|| [&program, self.usage.short_form.as_slice()].concat()));
            }
        }
        spellings.dedup();
        spellings
    }

    fn has_usual_program(&self) -> bool {
        self.words.first().and_then(Word::known).is_some_and(|path| {
            let is_in_place = path.rsplit_once('/').is_none_or(|(folder, _)| SYSTEM_FOLDERS.contains(&folder));
            is_in_place && !path.contains(|c: char| c.is_ascii_uppercase())
        })
    }

    fn has_harmless_assignments(&self) -> bool {
        self.assignments.iter().all(|Assignment { name, value }| {
            variables::is_harmless_to_export(name, value.known())
                || self.words.is_empty() && variables::is_ordinary(name)
        })
    }
}

/// The command in shell syntax, without its redirects.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let assignments = self.assignments.iter().map(|Assignment { name, value }| format!("{name}={value}"));
        f.write_str(&assignments.chain(self.words.iter().map(Word::to_string)).collect::<Vec<_>>().join(" "))
    }
}
