//! Turns each command of a line into reads, writes, fetches and runs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::arguments::{is_plain, with_scheme};
use super::builtins::is_stream;
use super::command::Command;
use super::error::Result;
use super::files::{Files, Kind, MAX_FILES, Search, Surroundings};
use super::part::{Action, Basis, Change, Part};
use super::selection::Selection;
use super::state::{Folder, MAX_TEXT, locate, without_parents};
use super::table::{Role, Switch};
use super::usage::Usage;
use super::word::{Unknown, Word};
use super::{walk, wrappers};

/// All that the line would do, in order and without repeats.
pub fn parts(line: &str, surroundings: Surroundings) -> Result<Vec<Part>> {
    let mut list = List::new(surroundings.files);
    for command in walk::commands_in(line, Some(surroundings))? {
        list.command(&command);
    }
    list.new_files_in_copies();
    Ok(list.parts)
}

/// As [`parts`], but a line that cannot be read is one run, on files that are not known.
pub fn parts_or_run(line: &str, surroundings: Surroundings) -> Vec<Part> {
    parts(line, surroundings).unwrap_or_else(|error| {
        let run = Action::Run { command: line.to_owned(), name: format!("a line that cannot be checked ({error})") };
        let files = Action::UnknownFiles { what: "that line".to_owned(), writes: true };
        vec![Part::direct(run), Part { action: files, basis: Basis::Mentioned }]
    })
}

/// What a client's own search tool reads.
pub fn search_parts(path: &Path, search: Search, files: &dyn Files) -> Vec<Part> {
    let mut list = List::new(files);
    list.read_tree(path, &Selection::from(search));
    list.parts
}

struct List<'a> {
    files: &'a dyn Files,
    files_left: usize,
    /// The basis of what the current command does itself.
    basis: Basis,
    parts: Vec<Part>,
    seen: HashSet<Part>,
    /// The sources that are copied or moved with all that is in them.
    copied_trees: HashSet<PathBuf>,
}

impl<'a> List<'a> {
    fn new(files: &'a dyn Files) -> Self {
        let (seen, copied_trees) = Default::default();
        Self { files, files_left: MAX_FILES, basis: Basis::Direct, parts: Vec::new(), seen, copied_trees }
    }

    fn push(&mut self, action: Action, basis: Basis) {
        let part = Part { action, basis };
        if self.seen.insert(part.clone()) {
            self.parts.push(part);
        }
    }

    fn add(&mut self, action: Action) {
        self.push(action, self.basis);
    }

    fn command(&mut self, command: &Command) {
        self.basis = if command.is_covered { Basis::Implied } else { Basis::Direct };
        let folder = wrappers::working_folder(command);
        // Even for a run, restrictions see what the table could make of it.
        let basis = self.basis;
        let is_described = command.is_as_described() && command.usage.arguments.iter().all(is_plain);
        if !is_described {
            self.add(run(command));
            self.basis = Basis::Implied;
        } else if !command.words.is_empty() {
            self.push(run(command), Basis::Implied);
        }
        if !command.usage.is_lost {
            self.arguments(&command.usage, &folder);
        }
        if !is_described {
            command.arguments().iter().for_each(|word| self.mention(word, &folder));
        }
        self.basis = basis;
        for redirect in &command.redirects {
            let network =
                redirect.path.known().filter(|path| path.starts_with("/dev/tcp/") || path.starts_with("/dev/udp/"));
            if let Some(path) = network {
                self.add(Action::Run { command: format!("exec {}", redirect.path), name: path.to_owned() });
            } else if let Some(path) = self.path(&redirect.path, &command.folder, redirect.writes) {
                self.add(if redirect.writes { Action::Write(path, Change::Edit) } else { Action::Read(path) });
            }
        }
    }

    /// Lists a word of a run as a path, and also what follows the `=`, `@` or `:` in `--file=x`, `@x` or `HEAD:x`.
    fn mention(&mut self, word: &Word, folder: &Folder) {
        let Some(text) = word.known() else {
            return self.push(Action::UnknownFiles { what: describe(word), writes: true }, Basis::Mentioned);
        };
        if text.len() > MAX_TEXT || text.contains('\n') {
            return;
        }
        let tails = ['=', '@', ':'].into_iter().filter_map(|mark| Some(text.split_once(mark)?.1));
        let attached = text.strip_prefix('-').filter(|rest| !rest.starts_with('-')).and_then(|rest| rest.get(1..));
        let head = text.split_once(':').map(|(head, _)| head);
        for name in [text].into_iter().chain(tails).chain(attached).chain(head) {
            match locate(folder, name) {
                _ if name.is_empty() || name.starts_with('-') || is_stream(name, false) => {}
                Some(path) => {
                    self.push(Action::Read(path.clone()), Basis::Mentioned);
                    self.push(Action::Write(path, Change::Edit), Basis::Mentioned);
                }
                None => {
                    self.push(Action::UnknownFiles { what: in_unknown_folder(name), writes: true }, Basis::Mentioned)
                }
            }
        }
    }

    /// The file that a word names. If that is not known, it lists this fact instead.
    fn path(&mut self, word: &Word, folder: &Folder, writes: bool) -> Option<PathBuf> {
        let path = match word.known() {
            Some(text) => locate(folder, text).ok_or_else(|| in_unknown_folder(text)),
            None => Err(describe(word)),
        };
        path.map_err(|what| self.add(Action::UnknownFiles { what, writes })).ok()
    }

    fn arguments(&mut self, usage: &Usage, folder: &Folder) {
        let (recursive, selection) = (usage.has(Switch::Recursive), Selection::of(usage));
        if let Some(folder) = folder.as_deref().filter(|_| usage.words(Role::Folder).next().is_some()) {
            self.add(Action::Read(folder.to_owned()));
        }
        // `git grep` searches the folder, whether its operands are revisions or paths.
        if usage.has(Switch::SearchesFolder)
            && let Some(root) = self.path(&".".into(), folder, false)
        {
            self.read_tree(&root, &selection);
        }
        for (role, word) in &usage.arguments {
            let role = if *role == Role::Input && usage.has(Switch::Deletes) { Role::Delete } else { *role };
            let edits = role == Role::Input && usage.has(Switch::InPlace);
            match (role, word) {
                (Role::Fetch, Word::Known(address)) => self.add(Action::Fetch(with_scheme(address))),
                (Role::Revision, Word::Known(revision)) => self.revision(revision, folder),
                (Role::Read | Role::Input, Word::Known(text)) if (text == "-" || is_stream(text, false)) && !edits => {}
                (Role::Write, Word::Known(text)) if text == "-" || is_stream(text, true) => {}
                (Role::Read | Role::Input, Word::Unknown(Unknown { found: Some(found), .. })) if !edits => {
                    for root in &found.roots {
                        let Some(root) = self.path(&root.as_str().into(), folder, false) else { continue };
                        self.read_tree(&root, &Selection::of_found(found, recursive));
                    }
                }
                (Role::Read | Role::Input | Role::Write | Role::Delete | Role::Source, _) => {
                    let writes = edits || matches!(role, Role::Write | Role::Delete);
                    let Some(path) = self.path(word, folder, writes) else { continue };
                    match role {
                        Role::Source => self.copy(&path, word, usage, folder),
                        Role::Delete => self.delete(path, recursive || usage.has(Switch::Deletes)),
                        Role::Write => self.add(Action::Write(path, Change::Edit)),
                        Role::Input if recursive => self.read_tree(&path, &selection),
                        _ => {
                            self.add(Action::Read(path.clone()));
                            edits.then(|| self.add(Action::Write(path, Change::Edit)));
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn delete(&mut self, path: PathBuf, recursive: bool) {
        // What is missing now may be a folder by the time that the command runs.
        let is_tree = recursive && self.files.kind(&path) != Kind::File;
        self.add(Action::Write(path, if is_tree { Change::DeleteTree } else { Change::Delete }));
    }

    /// Git takes `HEAD:.env` as well as `.env`. A word that is only a revision names a file that no rule is about.
    fn revision(&mut self, revision: &str, folder: &Folder) {
        let name = revision.rsplit(':').next().unwrap_or(revision);
        let basis = if name.starts_with('/') || name.starts_with("../") { self.basis } else { Basis::Implied };
        match locate(folder, name) {
            Some(path) => self.push(Action::Read(path), basis),
            None => self.add(Action::UnknownFiles { what: in_unknown_folder(name), writes: false }),
        }
    }

    fn read_tree(&mut self, root: &Path, selection: &Selection) {
        self.add(Action::Read(root.to_owned()));
        for file in self.files_under(root, selection) {
            self.push(Action::Read(file), Basis::Implied);
        }
    }

    fn files_under(&mut self, root: &Path, selection: &Selection) -> Vec<PathBuf> {
        if self.files.kind(root) != Kind::Folder {
            return Vec::new();
        }
        let Some(mut files) = self.files.search(root, &selection.search, self.files_left) else {
            self.files_left = 0;
            let what = format!("too many files to check under {}", root.display());
            self.push(Action::UnknownFiles { what, writes: false }, Basis::Implied);
            return Vec::new();
        };
        self.files_left = self.files_left.saturating_sub(files.len());
        files.retain(|file| selection.has(file));
        files
    }

    /// One source of `cp` or `mv`, with each file in it and the place where that lands.
    fn copy(&mut self, source: &Path, written: &Word, usage: &Usage, folder: &Folder) {
        let moves = usage.has(Switch::Moves);
        self.add(Action::Read(source.to_owned()));
        moves.then(|| self.add(Action::Write(source.to_owned(), Change::Delete)));
        let last = usage.arguments.last().filter(|(role, _)| *role == Role::Destination);
        let destination = last.and_then(|(_, word)| self.path(word, folder, true));
        let mut targets = Vec::new();
        if let Some(destination) = destination {
            // `dir/.` means what is in the folder, and so does `dir/` to BSD cp.
            let spills = written.known().is_some_and(|text| text.ends_with('.') || text.ends_with('/'));
            let inside = destination.join(source.file_name().unwrap_or_default());
            targets = match self.files.kind(&destination) {
                Kind::Folder if !spills => vec![inside],
                Kind::File => vec![destination],
                // An earlier command may make the folder.
                Kind::Folder | Kind::Missing => vec![destination, inside],
            };
        }
        for (index, target) in targets.iter().enumerate() {
            self.push(
                Action::Write(target.clone(), Change::Edit),
                if index == 0 { self.basis } else { Basis::Implied },
            );
        }
        let files = if moves || usage.has(Switch::Recursive) {
            self.copied_trees.insert(comparable(source));
            self.files_under(source, &Selection::of(usage))
        } else {
            Vec::new()
        };
        for file in files {
            for target in &targets {
                let landing = target.join(file.strip_prefix(source).unwrap_or(&file));
                self.push(Action::Write(landing, Change::Edit), Basis::Implied);
            }
            moves.then(|| self.push(Action::Write(file.clone(), Change::Delete), Basis::Implied));
            self.push(Action::Read(file), Basis::Implied);
        }
    }

    /// A copy's files are listed from the disk, so it misses those that the same line creates in its source.
    /// Otherwise a line could fill a new folder, and then move it to a protected place.
    fn new_files_in_copies(&mut self) {
        if self.copied_trees.is_empty() {
            return;
        }
        let source = self.parts.iter().filter(|part| part.basis != Basis::Mentioned).find_map(|part| {
            let Action::Write(path, Change::Edit) = &part.action else { return None };
            let source = comparable(path).ancestors().skip(1).find_map(|folder| self.copied_trees.get(folder))?;
            (self.files.kind(path) != Kind::File).then_some(source)
        });
        if let Some(source) = source {
            let what = format!("a copy of what this line puts in {}", source.display());
            self.push(Action::UnknownFiles { what, writes: true }, Basis::Direct);
        }
    }
}

/// Without `..` and letter case, so that two spellings of one path are equal.
fn comparable(path: &Path) -> PathBuf {
    without_parents(path).into_os_string().to_ascii_lowercase().into()
}

fn run(command: &Command) -> Action {
    let name = match (command.words.first(), command.assignments.first()) {
        (Some(Word::Known(path)), _) if path.contains('/') => path.clone(),
        (Some(Word::Known(_)), _) => command.usage.name.clone(),
        (Some(unknown), _) => describe(unknown),
        (None, assignment) => format!("{}=...", assignment.map_or("", |assignment| &assignment.name)),
    };
    Action::Run { command: command.to_string(), name }
}

fn describe(word: &Word) -> String {
    match word {
        Word::Known(text) => text.clone(),
        Word::Unknown(unknown) => unknown.source().chars().take(80).collect(),
    }
}

fn in_unknown_folder(name: &str) -> String {
    format!("{name} in a folder that is not known")
}
