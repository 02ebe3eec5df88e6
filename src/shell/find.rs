//! Which files `find` passes on to `-exec` or, through a pipe, to `xargs`.

use std::sync::Arc;

use super::command::Command;
use super::table::{Role, Switch};
use super::word::{Found, Unknown, Word};

/// A word that stands for the files that this command finds, if it is a `find` whose folders are known.
pub fn found_by(command: &Command) -> Option<Word> {
    if command.program() != Some("find") || !command.is_as_described() {
        return None;
    }
    let roots = command.usage.words(Role::Input).map(|root| root.known().map(str::to_owned)).collect::<Option<_>>()?;
    let words: Vec<&str> = command.arguments().iter().map(Word::known).collect::<Option<_>>()?;
    let (names, follows_links) = (names(&words).unwrap_or_default(), command.usage.has(Switch::Links));
    Some(word_for(Found { roots, names, follows_links, skips_git_ignored: false }))
}

/// A word that stands for the command's output, if that is nothing but paths under folders that are known.
pub fn printed_by(command: &Command) -> Option<Word> {
    let words: Vec<&str> = command.arguments().iter().map(Word::known).collect::<Option<_>>()?;
    if command.usage.name == "git ls-files" && command.is_as_described() {
        let stays_inside = |word: &&str| *word == "-z" || !word.starts_with(['-', '/', ':']) && !word.contains("..");
        let tracked =
            Found { roots: vec![".".to_owned()], names: Vec::new(), follows_links: false, skips_git_ignored: true };
        return words.iter().all(stays_inside).then(|| word_for(tracked));
    }
    let prints_more = !command.usage.inner.is_empty() || words.iter().any(|word| matches!(*word, "-printf" | "-ls"));
    found_by(command).filter(|_| !prints_more)
}

fn word_for(found: Found) -> Word {
    let source = "the files that it is given".into();
    Word::Unknown(Unknown { source, one_word: false, may_be_option: false, found: Some(Arc::new(found)) })
}

/// Patterns of which every file must match one: those of the first `-name A -o -name B ...` that comes before any
/// action. There are none if the expression has another way to be true.
fn names(mut words: &[&str]) -> Option<Vec<String>> {
    let (mut names, mut has_acted) = (Vec::new(), false);
    loop {
        words = match words {
            [] => return Some(names),
            ["-o" | "-or" | ",", ..] | ["!" | "-not", "(" | "!" | "-not", ..] => return None,
            ["!" | "-not", _, rest @ ..] => rest,
            ["-name" | "-iname", ..] => {
                let mut alternatives = Vec::new();
                while let ["-name" | "-iname", pattern, rest @ ..] = words {
                    alternatives.push((*pattern).to_owned());
                    words = rest;
                    let ["-o" | "-or", next @ ..] = rest else { break };
                    words = next.first().filter(|test| ["-name", "-iname"].contains(test)).map(|_| next)?;
                }
                // A later `-o` would let files past the names that came before it.
                match (names.is_empty() && !has_acted, alternatives.len()) {
                    (true, _) => names = alternatives,
                    (false, 1) => {}
                    (false, _) => return None,
                }
                words
            }
            [word, rest @ ..] => {
                has_acted |= word.starts_with("-print") || word.starts_with("-exec") || word.starts_with("-ok");
                rest
            }
        };
    }
}
