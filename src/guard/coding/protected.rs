//! What no rule can open to an agent: the store, the hook's settings, permitctl's binary and its own loosening commands.

use crate::guard::rules::{Machine, spellings_of_path};
use crate::shell::{self, Action, Basis, Change, Command, Part, Word};
use std::path::{Path, PathBuf};

/// These only read, ask or narrow. Any other command is protected, so a new one is until it is listed here.
const HARMLESS_COMMANDS: &str =
    "check completions connectors diff doctor export guard help matrix pause schema scopes simulate tools";
/// Each of these has `list` and `show`.
const NOUNS: [&str; 7] = ["agent", "connection", "member", "project", "rule", "server", "token"];
const OPTIONS_WITH_VALUES: [&str; 7] = ["--store", "--project", "--as", "--code", "--policy", "--output", "-o"];

/// Paths are held in lower case, as written and as their links lead.
#[derive(Debug, Default)]
pub struct Protected {
    unreadable: Vec<PathBuf>,
    unwritable: Vec<PathBuf>,
    /// Runs of names that are protected in any folder, such as `.claude/settings.json`.
    anywhere: Vec<&'static str>,
    program: String,
}

fn spellings(path: &Path, machine: &dyn Machine) -> impl Iterator<Item = PathBuf> + use<> {
    spellings_of_path(&path.to_string_lossy(), machine).into_iter().map(|path| path.to_lowercase().into())
}

impl Protected {
    pub fn new(
        store: Option<&Path>,
        binary: &Path,
        settings: &[PathBuf],
        anywhere: Vec<&'static str>,
        machine: &dyn Machine,
    ) -> Self {
        let with_side_files = |store: PathBuf| {
            ["", "-wal", "-shm", "-journal"].map(|suffix| format!("{}{suffix}", store.display()).into())
        };
        let unreadable: Vec<PathBuf> =
            store.iter().flat_map(|store| spellings(store, machine)).flat_map(with_side_files).collect();
        let others = settings.iter().map(PathBuf::as_path).chain([binary]).flat_map(|path| spellings(path, machine));
        let program = binary.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        Self { unwritable: others.chain(unreadable.clone()).collect(), unreadable, anywhere, program }
    }

    pub fn covers(&self, part: &Part, machine: &dyn Machine) -> bool {
        match &part.action {
            Action::Read(path) => spellings(path, machine).any(|path| self.unreadable.contains(&path)),
            Action::Write(path, change) => spellings(path, machine).any(|path| {
                // Deleting or moving a folder takes all that is in it. A run could do that to a client's own folder.
                let is_settings_folder =
                    || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
                let holds = |file: &PathBuf| match (change, part.basis) {
                    (Change::Edit, Basis::Mentioned) => file.parent() == Some(&path) && is_settings_folder(),
                    (Change::Edit, _) => false,
                    (Change::Delete | Change::DeleteTree, _) => file.starts_with(&path),
                };
                self.unwritable.iter().any(|file| path.starts_with(file) || holds(file)) || self.is_settings(&path)
            }),
            Action::Run { command, .. }
                if command.to_lowercase().contains("permitctl") || command.contains(&self.program) =>
            {
                shell::commands(command).is_ok_and(|commands| commands.iter().any(|command| self.loosens(command)))
            }
            Action::Run { .. } | Action::Fetch(_) | Action::UnknownFiles { .. } => false,
        }
    }

    fn is_settings(&self, path: &Path) -> bool {
        self.anywhere.iter().any(|names| path.ancestors().any(|above| above.ends_with(names)))
    }

    fn loosens(&self, command: &Command) -> bool {
        let program = command.program().unwrap_or_default().to_lowercase();
        if program != "permitctl" && program != self.program {
            return false;
        }
        let mut words = command.arguments().iter().map(Word::known);
        let mut operands = Vec::new();
        while let Some(word) = words.next() {
            match word {
                // An unknown word could be any subcommand, or several.
                None if matches!(operands.as_slice(), [] | [_] | ["set" | "history", ..]) => return true,
                None => {}
                Some(option) if OPTIONS_WITH_VALUES.contains(&option) => drop(words.next()),
                Some(option) if option.starts_with('-') => {}
                Some(operand) => operands.push(operand),
            }
        }
        match operands.as_slice() {
            [] => false,
            ["set", .., state] => !state.eq_ignore_ascii_case("off"),
            ["history", rest @ ..] => rest.contains(&"prune"),
            [noun, "list" | "show" | "inspect", ..] if NOUNS.contains(noun) => false,
            [command, ..] => !HARMLESS_COMMANDS.split(' ').any(|harmless| harmless == *command),
        }
    }
}
