//! Every simple command of a line is found, however it is nested or spelt.

use permitctl::shell::{Command, MAX_BYTES, ParseError, Word, commands};

fn parsed(line: &str) -> Vec<Command> {
    commands(line).unwrap_or_else(|error| panic!("{line}: {error}"))
}

fn shown(spellings: Vec<Vec<Word>>) -> Vec<String> {
    let show = |words: &Vec<Word>| words.iter().map(|word| word.known().unwrap_or("?")).collect::<Vec<_>>().join(" ");
    spellings.iter().map(show).collect()
}

fn restricted(line: &str) -> Vec<String> {
    shown(parsed(line).iter().flat_map(Command::spellings_for_restrictions).collect())
}

/// The shortest spelling of each command that has to be allowed.
fn to_allow(line: &str) -> Vec<String> {
    let commands = parsed(line).into_iter().filter(Command::needs_allowance);
    shown(commands.filter_map(|command| command.spellings_for_allowances().pop()).collect())
}

#[test]
fn a_command_is_found_wherever_it_stands() {
    for line in [
        "a; git push",
        "a && git push || b &",
        "a |& git push",
        "! time -p git push",
        "( (git push) )",
        "{ git push; } > log",
        "if a; then b; elif c; then d; else git push; fi",
        "until a; do git push; done",
        "for x in a do; do git push; done",
        "for ((i = 0; i < 2; i++)); do git push; done",
        "case a in (b|done) c;; *) git push;; esac",
        "echo $(case a in a) git push;; esac)",
        "f() { git push; }",
        "function f { git push; }",
        "echo \"$(git push)\"",
        "echo `echo \\`git push\\``",
        "echo ${a:-$(git push)}",
        "echo \"${a/b/\"$(git push)\"}\"",
        "echo $((1 + $(git push)))",
        "a=$(git push)",
        "a=(b $(git push))",
        "a > $(git push)",
        "diff <(a) b<(git push)",
        "a > >(git push)",
        "[[ -n $(git push) && ( a < b ) ]]",
        "cat <<EOF\n$(git push)\nEOF",
        "cat <<A <<-B; a\n1\nA\n\t`git push`\n\tB\n",
        "cat <<EOF\nEO\\\nF\ngit push",
        "cat <<EOF $(git push)\nEOF",
        "cat <<< $(git push)",
        "echo a#b; git push # c",
        "bash <<'EOF'\ngit push\nEOF",
        "sh <<< 'git push'",
        "bash -euo pipefail -lc 'cd a && git push'",
        "eval git push",
        "trap 'git push' EXIT",
        "env -i A=1 nice -n 5 nohup timeout -k 1 5 command git push",
        "env -S 'git push'",
        "sudo -u root A=1 git push",
        "su -c 'git push'",
        "A=$B git push",
        "/usr/bin/git push",
        "./GIT push",
        "\\git \"pu\"'sh'",
        "$'git' pu\\\nsh",
        "{git,push}",
        "git -C app -c a=b --no-pager --git-dir=x push",
        "99999999999>log git push",
    ] {
        assert!(restricted(line).contains(&"git push".to_owned()), "{line}: {:?}", restricted(line));
    }
}

#[test]
fn text_is_not_taken_for_a_command() {
    for line in [
        "echo 'a; git push'",
        "echo \"\\$(git push)\"",
        "echo a # ; git push",
        "cat <<'EOF'\n$(git push)\nEOF",
        "python3 - <<EOF\ngit push\nEOF",
        "command -v git push",
    ] {
        assert_eq!(parsed(line).len(), 1, "{line}");
    }
}

#[test]
fn a_commit_message_in_a_here_document_is_known_text() {
    let line = "git commit -m \"$(cat <<'EOF'\n1) Don't \"git push\n`a`\nEOF\n)\"";
    assert_eq!(to_allow(line), ["cat", "git commit -m 1) Don't \"git push\n`a`"]);
}

#[test]
fn what_cannot_be_read_is_an_unknown_word() {
    for (line, expected) in [
        ("$X push", "? push"),
        ("git $'\\x70ush'", "git ?"),
        ("git pu*", "git ?"),
        ("git --new-option value push", "git ?"),
        ("a | xargs git", "git ?"),
        ("a | xargs -I% git %", "git ?"),
        ("a | sh", "?"),
        ("bash -c \"$X\"", "?"),
        ("sudo --new-option a b", "?"),
        ("echo $((x))", "let ?"),
        ("echo ${!x} ", "let ?"),
        ("[[ $x -eq 1 ]]", "let ?"),
    ] {
        assert!(
            restricted(line).iter().any(|spelling| spelling.starts_with(expected)),
            "{line}: {:?}",
            restricted(line)
        );
    }
}

#[test]
fn an_allowance_looks_past_only_what_is_harmless() {
    for (line, expected) in [
        ("CI=1 timeout 5 /usr/bin/git -C app push", &["git push"][..]),
        ("x=1; bash -c 'a | b'", &["a", "b"]),
        ("LD_PRELOAD=x git push", &["LD_PRELOAD=x git push"]),
        ("env LD_PRELOAD=x git push", &["LD_PRELOAD=x git push"]),
        ("BASH_ENV=x bash -c a", &["BASH_ENV=x bash -c a"]),
        ("./git push", &["./git push"]),
        ("./timeout 5 a", &["./timeout 5 a"]),
        ("git -c core.pager=x log", &["git -c core.pager=x log"]),
        ("sudo a", &["sudo a"]),
        ("a() { b; }", &["function a", "b"]),
    ] {
        assert_eq!(to_allow(line), expected, "{line}");
    }
    assert_eq!(to_allow("PATH=.; a").len(), 2);
    assert_eq!(to_allow("for PATH in .; do a; done").len(), 2);
}

#[test]
fn redirects_name_only_files() {
    let command = &parsed("a < in > out 2>&1 2> /dev/null >& both <<< text")[0];
    let redirects: Vec<_> =
        command.redirects().iter().map(|redirect| (redirect.path.known(), redirect.writes)).collect();
    assert_eq!(redirects, [(Some("in"), false), (Some("out"), true), (Some("both"), true)]);
}

#[test]
fn a_line_that_does_not_parse_is_an_error() {
    for line in
        ["a 'b", "a \"b", "a $(b", "a `b", "a ${b", "a; )", "if a; then b", "a && ", "a >", "echo ${ a; }", "a\0"]
    {
        assert!(commands(line).is_err(), "{line}");
    }
    assert!(commands("<()git push").is_err() && commands("a[ << ]\ngit push").is_err());
    assert!(commands("echo $(cat <<E\nE)\ngit push\nE\n)").is_err());
}

#[test]
fn a_line_past_a_limit_is_refused() {
    assert_eq!(commands(&"a".repeat(MAX_BYTES + 1)).unwrap_err(), ParseError::TooLong);
    assert_eq!(commands(&"a;".repeat(200_000)).unwrap_err(), ParseError::TooManyWords);
    for opening in
        ["( ", "$(", "\"$(", "${a:-", "$((", "{ ", "if ", "<(", "a=(", "case a in a) ", "f() { ", "env ", "eval "]
    {
        assert_eq!(commands(&(opening.repeat(500) + "a")).unwrap_err(), ParseError::TooDeep, "{opening}");
    }
}
