//! Follows a line's control flow, and lists each command with the folder in which it would run.

use super::command::{Assignment, Command, Redirect};
use super::error::{Result, deeper};
use super::expand::Expander;
use super::files::{Kind, Surroundings};
use super::state::{Folder, Outcome, State, change_folder};
use super::syntax::tree::{Node, Piece, RawRedirect, RawWord, RedirectKind, RunsAfter, Simple};
use super::table::{Role, Switch};
use super::word::Word;
use super::wrappers::{self, Inner, Input};
use super::{builtins, find, syntax};

/// A longer `for` loop is judged once, with its variable unknown.
const MAX_UNROLLED: usize = 256;

/// Every simple command of the line, at every depth. Variables and globs stay unknown.
pub fn commands(line: &str) -> Result<Vec<Command>> {
    commands_in(line, None)
}

pub fn commands_in(line: &str, surroundings: Option<Surroundings>) -> Result<Vec<Command>> {
    let mut walker = Walker { expander: Expander::new(surroundings), commands: Vec::new() };
    let state = State::new(surroundings.map(|surroundings| surroundings.folder.into()));
    walker.node(&syntax::parse(line, 0)?, state, Place::default())?;
    Ok(walker.commands)
}

/// Where in the line a command stands.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    depth: usize,
    is_covered: bool,
    /// The files that the stage before it in a pipeline lists.
    piped_paths: Option<&'a Word>,
}

impl Place<'_> {
    fn inside(self) -> Result<Place<'static>> {
        Ok(Place { depth: deeper(self.depth)?, is_covered: self.is_covered, piped_paths: None })
    }
}

struct Walker<'a> {
    expander: Expander<'a>,
    commands: Vec<Command>,
}

impl Walker<'_> {
    fn node(&mut self, node: &Node, mut state: State, place: Place) -> Result<Outcome> {
        self.expander.spend(0)?;
        match node {
            Node::Simple(simple) => return self.simple(simple, &state, place),
            Node::AndOr(first, others) => return self.chain(first, others, state, place),
            Node::Not(inner) => {
                let Outcome { succeeded, failed, .. } = self.node(inner, state, place)?;
                return Ok(Outcome { succeeded: failed, failed: succeeded, may_fail: true });
            }
            Node::Sequence(nodes) => {
                return nodes
                    .iter()
                    .try_fold(state.into(), |before: Outcome, node| self.node(node, before.either(), place));
            }
            Node::Redirected(inner, redirects) => {
                self.simple(&Simple { words: Vec::new(), redirects: redirects.clone() }, &state, place)?;
                return self.node(inner, state, place);
            }
            Node::Test(words) => {
                words.iter().try_for_each(|word| self.substitutions(&word.pieces, &mut state, place))?
            }
            Node::Subshell(inner) => drop(self.node(inner, state.clone(), place.inside()?)?),
            Node::Pipeline(stages) => state = self.pipeline(stages, state, place)?,
            Node::Branches(branches) => {
                for branch in branches {
                    state = self.node(branch, state.clone(), place.inside()?)?.either().or(&state);
                }
            }
            Node::Loop(body) => state = self.repeat(body, state, place)?,
            Node::For { name, values, body } => state = self.for_loop(name, values, body, state, place)?,
            Node::Function { name, body } => {
                self.list_run(vec!["function".into(), name.as_str().into()], place);
                // It can be called anywhere, and under any program's name.
                self.node(body, State::new(None), place.inside()?)?;
                state = State::new(None);
            }
        }
        Ok(state.into())
    }

    fn chain(&mut self, first: &Node, others: &[(RunsAfter, Node)], state: State, place: Place) -> Result<Outcome> {
        let mut so_far = self.node(first, state, place)?;
        for (runs_after, node) in others {
            let Outcome { succeeded, failed, may_fail } = so_far;
            so_far = if *runs_after == RunsAfter::Success {
                let next = self.node(node, succeeded, place)?;
                if may_fail { Outcome { failed: next.failed.or(&failed), may_fail, ..next } } else { next }
            } else {
                let next = self.node(node, failed, place)?;
                let succeeded = if may_fail { succeeded.or(&next.succeeded) } else { succeeded };
                Outcome { succeeded, failed: next.failed, may_fail: may_fail && next.may_fail }
            };
        }
        Ok(so_far)
    }

    fn pipeline(&mut self, stages: &[Node], state: State, place: Place) -> Result<State> {
        let (mut paths, mut after) = (None, state.clone());
        for stage in stages {
            let (is_simple, listed) = (matches!(stage, Node::Simple(_)), self.commands.len());
            let piped_paths = paths.as_ref().filter(|_| is_simple);
            after = self.node(stage, state.clone(), Place { piped_paths, ..place })?.either();
            paths = match &self.commands[listed..] {
                [only] if is_simple => find::printed_by(only),
                _ => None,
            };
        }
        // zsh runs the last stage in the shell itself, and bash in a copy.
        Ok(state.or(&after))
    }

    /// Goes through a loop's body again and again, forgetting what it changes, until that is nothing new.
    fn repeat(&mut self, body: &Node, mut state: State, place: Place) -> Result<State> {
        loop {
            let listed = self.commands.len();
            let after = state.clone().or(&self.node(body, state.clone(), place)?.either());
            if after == state {
                return Ok(state);
            }
            if self.expander.surroundings.is_none() {
                self.commands.truncate(listed);
            }
            state = after;
        }
    }

    fn for_loop(
        &mut self,
        name: &str,
        values: &[RawWord],
        body: &Node,
        mut state: State,
        place: Place,
    ) -> Result<State> {
        let mut words = Vec::new();
        for value in values {
            self.substitutions(&value.pieces, &mut state, place)?;
            for folder in &state.folders {
                words.extend(self.expander.words(value, &state, folder)?);
            }
        }
        let assignment = Assignment { name: name.to_owned(), value: Word::anything(name) };
        let header = Command { is_covered: place.is_covered, ..Command::new(vec![assignment], Vec::new(), None) };
        self.commands.extend(Some(header).filter(Command::needs_allowance));
        let is_short = self.expander.surroundings.is_some() && (1..=MAX_UNROLLED).contains(&words.len());
        if !is_short {
            words = vec![Word::anything(name)];
        }
        for word in &words {
            state.set(name, word.known());
            state = self.repeat(body, state, place.inside()?)?;
        }
        // `break` can leave it with any of the values.
        state.set(name, None);
        Ok(state)
    }

    /// Lists the commands that run while a word is expanded.
    fn substitutions(&mut self, pieces: &[Piece], state: &mut State, place: Place) -> Result<()> {
        for piece in pieces {
            match piece {
                Piece::Output { script, .. } | Piece::Pipe(script) => {
                    drop(self.node(script, state.clone(), place.inside()?)?)
                }
                Piece::Opaque { inside, .. } => self.substitutions(inside, state, place)?,
                Piece::Arithmetic(inside) => {
                    self.substitutions(inside, state, place)?;
                    if !self.expander.is_plain_arithmetic(inside, state) {
                        self.list_run(vec!["let".into(), Word::anything("arithmetic on a variable")], place);
                        state.forget_values();
                    }
                }
                Piece::Bare(text) | Piece::Quoted(text) | Piece::Variable { name: text, .. } => {
                    self.expander.spend(text.len())?
                }
            }
        }
        Ok(())
    }

    fn list_run(&mut self, words: Vec<Word>, place: Place) {
        self.commands.push(Command { is_covered: place.is_covered, ..Command::new(Vec::new(), words, None) });
    }

    fn simple(&mut self, simple: &Simple, state: &State, place: Place) -> Result<Outcome> {
        let mut outcome: Option<Outcome> = None;
        for folder in &state.folders {
            let next = self.simple_in(simple, state.in_folder(folder.clone()), folder, place)?;
            outcome = Some(if let Some(outcome) = outcome { outcome.or(next) } else { next });
        }
        Ok(outcome.unwrap_or_else(|| state.clone().into()))
    }

    fn simple_in(&mut self, simple: &Simple, mut state: State, folder: &Folder, place: Place) -> Result<Outcome> {
        let count = simple.words.iter().take_while(|word| word.assigned_name().is_some()).count();
        let (assigning, others) = simple.words.split_at(count);
        let (mut assignments, mut words) = (Vec::new(), Vec::new());
        for raw in others {
            self.substitutions(&raw.pieces, &mut state, place)?;
            words.extend(self.expander.words(raw, &state, folder)?);
        }
        // Each assignment sees those before it, but the command's own words do not.
        let mut assigned = state.clone();
        for raw in assigning {
            self.substitutions(&raw.pieces, &mut assigned, place)?;
            let assignment = builtins::assignment(raw, self.expander.value(raw, &assigned, folder)?);
            assigned.set(&assignment.name, assignment.value.known());
            assignments.push(assignment);
        }
        state = if words.is_empty() { assigned } else { state.or(&assigned) };
        let mut command = Command::new(assignments, words, folder.clone());
        let mut input = place.piped_paths.cloned().map_or(Input::Unknown, Input::Paths);
        for redirect in &simple.redirects {
            self.substitutions(&redirect.word.pieces, &mut state, place)?;
            let text = self.redirect(redirect, &state, &mut command)?;
            if redirect.is_stdin {
                input = text.map_or(Input::Unknown, Input::Text);
            }
        }
        self.command(command, &input, state, place)
    }

    /// Adds the redirect's files to the command, or returns its text if it is a here-document.
    fn redirect(&mut self, redirect: &RawRedirect, state: &State, command: &mut Command) -> Result<Option<String>> {
        if redirect.kind == RedirectKind::Text {
            return Ok(self.expander.value(&redirect.word, state, &command.folder)?.known().map(str::to_owned));
        }
        for path in self.expander.words(&redirect.word, state, &command.folder)? {
            // A file that is open on another descriptor than the input can be opened again, for writing.
            let writes = redirect.kind != RedirectKind::Read || !redirect.is_stdin;
            let is_descriptor = |text: &str| {
                !text.starts_with('0') && text.trim_end_matches('-').bytes().all(|byte| byte.is_ascii_digit())
            };
            let is_no_file =
                |text| builtins::is_stream(text, writes) || redirect.kind == RedirectKind::Copy && is_descriptor(text);
            if !path.known().is_some_and(is_no_file) {
                let copies_input =
                    redirect.kind == RedirectKind::Copy && path.known().is_some_and(|text| text.starts_with('0'));
                let path = if copies_input { "/dev/stdin".into() } else { path };
                if writes && matches!(redirect.kind, RedirectKind::Read | RedirectKind::ReadWrite) {
                    command.redirects.push(Redirect { path: path.clone(), writes: false });
                }
                command.redirects.push(Redirect { path, writes });
            }
        }
        Ok(None)
    }

    /// Lists a command and those that it starts, and returns its effect on the shell.
    fn command(&mut self, mut command: Command, input: &Input, mut state: State, place: Place) -> Result<Outcome> {
        builtins::set_variables(&mut command, &mut state);
        let inner = wrappers::inner(&command, input);
        command.usage.is_understood &= wrappers::starts_what_it_shows(&command, &inner);
        command.only_wraps =
            command.is_as_described() && !inner.is_empty() && command.usage.words(Role::Input).count() == 0;
        command.is_covered = place.is_covered;
        let is_covered = place.is_covered || !command.is_as_described();
        let (folder, in_same_shell) = (wrappers::working_folder(&command), command.usage.has(Switch::SameShell));
        let mut outcome = self.change_folder(&command, &state).unwrap_or_else(|| state.clone().into());
        if !(command.words.is_empty() && command.assignments.is_empty() && command.redirects.is_empty()) {
            self.commands.push(command);
        }
        for inner in inner {
            let place = Place { is_covered, ..place.inside()? };
            let start = if in_same_shell { state.clone() } else { State::new(folder.clone()) };
            let after = match inner {
                Inner::Script(text) => {
                    self.expander.spend(text.len())?;
                    self.node(&syntax::parse(&text, place.depth)?, start, place)?
                }
                Inner::Command(assignments, words) => {
                    words.iter().try_for_each(|word| self.expander.spend(word.known().map_or(0, str::len)))?;
                    self.command(Command::new(assignments, words, folder.clone()), input, start, place)?
                }
            };
            if in_same_shell {
                outcome = after;
            }
        }
        Ok(outcome)
    }

    fn change_folder(&self, command: &Command, state: &State) -> Option<Outcome> {
        let surroundings = self.expander.surroundings?;
        let target = builtins::cd_target(command, surroundings.home)?;
        let folder = target.and_then(|target| change_folder(&command.folder, target));
        let exists = folder.as_deref().is_some_and(|folder| surroundings.files.kind(folder) == Kind::Folder);
        Some(Outcome { succeeded: state.in_folder(folder), failed: state.clone(), may_fail: !exists })
    }
}
