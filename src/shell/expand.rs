//! Expands a word as the shell would: braces, `~`, variables, then globs.

use std::sync::Arc;

use super::error::{MAX_WORDS, ParseError, Result};
use super::files::{MAX_FILES, Surroundings};
use super::glob;
use super::state::{Folder, MAX_TEXT, State};
use super::syntax::tree::{Node, Piece, RawWord, RedirectKind, is_name_char};
use super::word::{Unknown, Word};

/// A long word counts as one word for each stretch of this many bytes, so the limit on words bounds memory too.
const BYTES_PER_WORD: usize = 128;
const MAX_BRACE_WORDS: usize = 1024;

/// A character, or an expansion whose value is not known.
#[derive(Clone, Copy, PartialEq)]
enum Atom {
    Bare(char),
    Quoted(char),
    /// Quotes, which make a word even with nothing in them.
    Quotes,
    Unknown {
        one_word: bool,
    },
}

pub struct Expander<'a> {
    /// Without these, variables and globs stay unknown.
    pub surroundings: Option<Surroundings<'a>>,
    words_left: usize,
    files_left: usize,
}

impl<'a> Expander<'a> {
    pub fn new(surroundings: Option<Surroundings<'a>>) -> Self {
        Self { surroundings, words_left: MAX_WORDS, files_left: MAX_FILES }
    }

    /// Counts text against the line's limit.
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.words_left = self.words_left.checked_sub(1 + bytes / BYTES_PER_WORD).ok_or(ParseError::TooManyWords)?;
        Ok(())
    }

    /// The words that one written word becomes.
    pub fn words(&mut self, raw: &RawWord, state: &State, folder: &Folder) -> Result<Vec<Word>> {
        let atoms = self.atoms(&raw.pieces, state, folder, true)?;
        let Some(alternatives) = expand_braces(atoms) else { return Ok(vec![Word::anything(&raw.source)]) };
        let (source, mut words) = (Arc::from(raw.source.as_str()), Vec::new());
        for atoms in alternatives.into_iter().filter(|atoms| !atoms.is_empty()) {
            self.spend(atoms.len())?;
            let atoms = self.expand_tilde(atoms);
            match (text(&atoms), pattern(&atoms)) {
                (Some(text), None) => words.push(Word::Known(text)),
                (Some(text), Some(pattern)) => match self.glob(&pattern, folder) {
                    Some(paths) if paths.is_empty() => words.push(Word::Known(text)),
                    Some(paths) => words.extend(paths.into_iter().map(Word::Known)),
                    None => words.push(unknown(&source, &atoms, false)),
                },
                (None, pattern) => words.push(unknown(&source, &atoms, pattern.is_none())),
            }
        }
        Ok(words)
    }

    /// The value of an assignment or here-document, which is one word whatever is in it.
    pub fn value(&mut self, raw: &RawWord, state: &State, folder: &Folder) -> Result<Word> {
        let atoms = self.atoms(&raw.pieces, state, folder, false)?;
        let atoms = self.expand_tilde(atoms);
        Ok(text(&atoms).map_or_else(|| unknown(&raw.source.as_str().into(), &[], true), Word::Known))
    }

    /// Whether an expression has only numbers in it. The shell runs a command that is hidden in any other value.
    pub fn is_plain_arithmetic(&mut self, pieces: &[Piece], state: &State) -> bool {
        let is_number = |text: &str| text.chars().all(|c| c.is_ascii_digit());
        let holds_number = |name: &str| self.variable(name, state, &None).is_some_and(|value| is_number(&value));
        pieces.iter().all(|piece| match piece {
            Piece::Bare(text) | Piece::Quoted(text) => {
                let assigns = text.contains("++") || text.contains("--") || text.contains('=');
                text.split(|c| !is_name_char(c)).all(|term| is_number(term) || !assigns && holds_number(term))
            }
            Piece::Variable { name, .. } => holds_number(name),
            Piece::Arithmetic(_) => true,
            _ => false,
        })
    }

    fn atoms(&mut self, pieces: &[Piece], state: &State, folder: &Folder, splits: bool) -> Result<Vec<Atom>> {
        let mut atoms = Vec::new();
        for piece in pieces {
            let before = atoms.len();
            let (value, quoted) = match piece {
                Piece::Bare(text) => {
                    atoms.extend(text.chars().map(Atom::Bare));
                    continue;
                }
                Piece::Quoted(text) => (Some(text.clone()), true),
                Piece::Variable { name, quoted } => (self.variable(name, state, folder), *quoted),
                Piece::Output { script, quoted } => (self.output(script, folder), *quoted),
                Piece::Pipe(_) => (Some("/dev/fd/63".to_owned()), true),
                Piece::Arithmetic(_) => (None, true),
                Piece::Opaque { one_word, .. } => (None, *one_word),
            };
            // Shells differ on whether an unquoted value is split and globbed, so such a value stays unknown.
            let is_whole =
                |value: &String| quoted || !splits || !value.contains([' ', '\t', '\n', '*', '?', '[', '\\']);
            match value.filter(is_whole) {
                Some(value) => {
                    atoms.extend(quoted.then_some(Atom::Quotes).into_iter().chain(value.chars().map(Atom::Quoted)))
                }
                None => atoms.push(Atom::Unknown { one_word: quoted }),
            }
            self.spend(atoms.len() - before)?;
        }
        Ok(atoms)
    }

    fn variable(&self, name: &str, state: &State, folder: &Folder) -> Option<String> {
        let surroundings = self.surroundings?;
        let value = match name {
            "HOME" => surroundings.home?.to_str(),
            "PWD" => folder.as_deref()?.to_str(),
            _ => state.value(name),
        };
        value.map(str::to_owned)
    }

    /// The output of `pwd`, or of `cat` with a here-document, which is how agents pass a commit message.
    fn output(&self, script: &Node, folder: &Folder) -> Option<String> {
        let Node::Simple(simple) = script else { return None };
        let [program] = simple.words.as_slice() else { return None };
        match (program.bare()?, simple.redirects.as_slice()) {
            ("pwd", []) => folder.as_deref()?.to_str().map(str::to_owned),
            ("cat", [input]) if input.kind == RedirectKind::Text && input.is_stdin => {
                match input.word.pieces.as_slice() {
                    [Piece::Quoted(text)] => Some(text.trim_end_matches('\n').to_owned()),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Expands a `~` at the start of the word, or after the `=` of a word that looks like an assignment.
    fn expand_tilde(&self, mut atoms: Vec<Atom>) -> Vec<Atom> {
        let name = atoms.iter().take_while(|atom| matches!(atom, Atom::Bare(c) if is_name_char(*c))).count();
        let at = if name > 0 && atoms.get(name) == Some(&Atom::Bare('=')) { name + 1 } else { 0 };
        if atoms.get(at) == Some(&Atom::Bare('~')) {
            let is_own = matches!(atoms.get(at + 1), None | Some(Atom::Bare('/')));
            let home = match self.surroundings {
                Some(surroundings) => surroundings.home.and_then(|home| home.to_str()),
                // A pattern for commands is written with `~` too.
                None => Some("~"),
            };
            match home.filter(|_| is_own) {
                Some(home) => drop(atoms.splice(at..=at, home.chars().map(Atom::Quoted))),
                None => atoms[at] = Atom::Unknown { one_word: true },
            }
        }
        atoms
    }

    fn glob(&mut self, pattern: &str, folder: &Folder) -> Option<Vec<String>> {
        let files = self.surroundings.filter(|_| glob::is_supported(pattern))?.files;
        let folder = if pattern.starts_with('/') { "/".as_ref() } else { folder.as_deref()? };
        glob::expand(pattern, folder, files, &mut self.files_left)
    }
}

fn text(atoms: &[Atom]) -> Option<String> {
    let chars = atoms.iter().filter(|atom| **atom != Atom::Quotes).map(|atom| match atom {
        Atom::Bare(c) | Atom::Quoted(c) => Some(*c),
        _ => None,
    });
    chars.collect()
}

/// The word as a glob, if it is one.
fn pattern(atoms: &[Atom]) -> Option<String> {
    atoms.iter().find(|atom| matches!(atom, Atom::Bare('*' | '?' | '[')))?;
    let parts = atoms.iter().map(|atom| match atom {
        Atom::Bare(c) => c.to_string(),
        Atom::Quoted(c) => glob::escape(&c.to_string()),
        _ => String::new(),
    });
    Some(parts.collect::<String>()).filter(|pattern| glob::is_pattern(pattern))
}

fn unknown(source: &Arc<str>, atoms: &[Atom], is_not_glob: bool) -> Word {
    let one_word = is_not_glob && !atoms.contains(&Atom::Unknown { one_word: false });
    let first = atoms.iter().find(|atom| **atom != Atom::Quotes);
    let starts_with_text = matches!(first, Some(Atom::Bare(c) | Atom::Quoted(c)) if *c != '-');
    Word::Unknown(Unknown {
        source: source.clone(),
        one_word,
        may_be_option: !(one_word && starts_with_text),
        found: None,
    })
}

/// Expands `{a,b}` and `{1..3}`. Gives `None` for too many words, or a range of another form.
fn expand_braces(atoms: Vec<Atom>) -> Option<Vec<Vec<Atom>>> {
    let (mut done, mut pending) = (Vec::new(), vec![atoms]);
    while let Some(atoms) = pending.pop() {
        let Some(cuts) = first_braces(&atoms) else {
            done.push(atoms);
            continue;
        };
        let (open, close) = (*cuts.first()?, *cuts.last()?);
        let mut middles: Vec<Vec<Atom>> = cuts.windows(2).map(|pair| atoms[pair[0] + 1..pair[1]].to_vec()).collect();
        if let [only] = middles.as_slice() {
            middles = range(&text(only)?)?;
        }
        if atoms.len() > MAX_TEXT || done.len() + pending.len() + middles.len() > MAX_BRACE_WORDS {
            return None;
        }
        pending.extend(middles.iter().rev().map(|middle| [&atoms[..open], middle, &atoms[close + 1..]].concat()));
    }
    Some(done)
}

/// Where the braces and commas are in the leftmost pair of braces that holds a list or a range.
fn first_braces(atoms: &[Atom]) -> Option<Vec<usize>> {
    let mut open: Vec<(Vec<usize>, bool)> = Vec::new();
    let mut first: Option<Vec<usize>> = None;
    for (index, atom) in atoms.iter().enumerate() {
        match (atom, open.last_mut()) {
            (Atom::Bare('{'), _) => open.push((vec![index], false)),
            (Atom::Bare(','), Some((cuts, _))) => cuts.push(index),
            (Atom::Bare('.'), Some((_, is_range))) => *is_range |= atoms[index - 1] == *atom,
            (Atom::Bare('}'), Some(_)) => {
                let (mut cuts, is_range) = open.pop()?;
                cuts.push(index);
                if (is_range || cuts.len() > 2) && first.as_ref().is_none_or(|first| cuts[0] < first[0]) {
                    first = Some(cuts);
                }
            }
            _ => {}
        }
    }
    first
}

fn range(text: &str) -> Option<Vec<Vec<Atom>>> {
    let number = |digits: &str| digits.parse::<usize>().ok().filter(|number| number.to_string() == digits);
    let (low, high) = text.split_once("..")?;
    let (low, high) = (number(low)?, number(high)?);
    (high.checked_sub(low)? < MAX_BRACE_WORDS)
        .then(|| (low..=high).map(|number| number.to_string().chars().map(Atom::Quoted).collect()).collect())
}
