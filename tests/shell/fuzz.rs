//! Random lines never cause a panic, and a command is never lost however it is wrapped.

use permitctl::os::LocalFiles;
use permitctl::shell::{Surroundings, commands, parts};

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    " ", " ", " ", "\n", "\t", ";", ";;", "&", "&&", "|", "||", "(", ")", "((", "))", "{ ", " }", "{", "}", "[", "]", "[[ ", " ]]",
    "<", ">", ">>", "<<", "<<-", "<<<", ">&", "<(", "$", "$(", "$((", "${", "$'", "`", "'", "\"", "\\", "#", "!", "~", "*", "?",
    "=", "+=", ",", "..", ":", "-", "--", "a", "E", "é", "1", "99999999999999999999", "\nE\n", "if ", "then ", "fi", "for ", " in ",
    "do ", "done", "case ", "esac", "while ", "function ", "time ", "cd ", "env ", "eval ", "bash -c ", "xargs ", "find ", "-exec ",
    "-name ", "-o ", "sed ", "s/", "awk ", "print", "jq ", "cp ", "tar ", "git ", "grep ", "curl ", "export ", "read ", "-r ", "-i", "{}",
];

/// Each keeps `%` a command that runs.
const WRAPPINGS: &[&str] = &[
    "a; %",
    "% && a",
    "a | %",
    "( % )",
    "{ %\n}",
    "if a; then %\nfi",
    "while %\ndo a; done",
    "for a in b; do %\ndone",
    "echo $( %\n)",
    "echo \"$( %\n)\"",
    "a=$( %\n)",
    "a <( %\n)",
    "echo ${a:-$( %\n)}",
    "f() { %\n}",
    "# '\n%",
    "a <<'E'\n)'\nE\n%",
];

#[test]
fn no_line_causes_a_panic() {
    let folder = tempfile::tempdir().unwrap();
    let surroundings = Surroundings { folder: folder.path(), home: Some(folder.path()), files: &LocalFiles };
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(17), 0);
    for _ in 0..20_000 {
        let line: String = (0..random.usize(1..12)).map(|_| FRAGMENTS[random.usize(..FRAGMENTS.len())]).collect();
        accepted += usize::from(commands(&line).is_ok() && parts(&line, surroundings).is_ok());
    }
    assert!(accepted > 2_000, "only {accepted} lines got past the parser");
}

#[test]
fn no_wrapping_hides_a_command() {
    let mut random = fastrand::Rng::with_seed(17);
    for _ in 0..2_000 {
        let mut line = "marker".to_owned();
        for _ in 0..random.usize(1..6) {
            line = match random.usize(..WRAPPINGS.len() + 2).checked_sub(2) {
                Some(index) => WRAPPINGS[index].replace('%', &format!("{{ {line}\n}}")),
                None => format!("timeout 1 sh -c {}", shlex::try_quote(&line).unwrap()),
            };
        }
        let found = commands(&line).unwrap_or_else(|error| panic!("{line}: {error}"));
        assert!(found.iter().any(|command| command.program() == Some("marker")), "{line}");
    }
}
