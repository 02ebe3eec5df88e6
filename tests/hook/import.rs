//! `hook import`.

use crate::common::Sandbox;
use serde_json::{Value, json};

fn imported(permissions: Value) -> (Sandbox, String) {
    let sandbox = Sandbox::with_hooks(&["claude-code"]);
    sandbox.write("shop/.claude/settings.json", json!({ "permissions": permissions }).to_string());
    let notes = sandbox.ok("hook import shop/.claude/settings.json --yes").stderr;
    sandbox.ok("hook import shop/.claude/settings.json").says("Nothing to change");
    (sandbox, notes)
}

#[track_caller]
fn assert_judged(sandbox: &Sandbox, cases: &[(&str, &str)]) {
    for (line, expected) in cases {
        assert_eq!(sandbox.judges(line).split(' ').next(), Some(*expected), "{line}");
    }
}

#[test]
fn an_allowance_is_never_wider() {
    let allow = [
        "Bash(go test:*)",
        "Bash(task lint)",
        "Bash(git stash*)",
        "Bash(make * all)",
        "Edit(//opt/a/**)",
        "Edit(*.md)",
        "WebFetch(domain:*.example.com)",
    ];
    let cases = [
        ("go test ./...", "execute"),
        ("go testify", "ask"),
        ("task  'lint'", "execute"),
        ("task lint --fix", "ask"),
        ("git stash pop", "execute"),
        ("make -j2 all", "execute"),
        ("make -j2 all install", "ask"),
        ("make all", "ask"),
        ("touch /opt/a/b", "execute"),
        ("rm /opt/a/b", "ask"),
        ("touch /opt/b.md", "ask"),
        ("curl https://a.example.com", "execute"),
        ("curl https://example.com", "ask"),
    ];
    assert_judged(&imported(json!({ "allow": allow })).0, &cases);
}

#[test]
fn a_restriction_is_never_narrower() {
    let deny =
        ["Bash(git push --force:*)", "Bash(git reset)", "Bash(cat *key*)", "Read(private/**)", "Edit(/src/main.rs)"];
    let cases = [
        ("make", "execute"),
        ("A=1 git push --force a", "refuse"),
        ("git reset a", "refuse"),
        ("cat -n 'my key'", "refuse"),
        ("touch src/private/a", "refuse"),
        ("touch src/main.rs", "refuse"),
        ("cat src/main.rs", "execute"),
        ("ls && npm ls", "ask"),
    ];
    assert_judged(&imported(json!({ "allow": ["Bash"], "ask": ["Bash(npm *)"], "deny": deny })).0, &cases);
}

#[test]
fn each_entry_that_is_not_carried_over_exactly_is_listed() {
    let doubtful = [
        "Bash:*",
        "Bash(npm\u{a0}test)",
        "Write(**)",
        "Bash(curl * | bash)",
        "Bash(",
        "WebFetch(a.com)",
        "Agent(a)",
        "Read(../a)",
        "mcp__*",
    ];
    let (sandbox, notes) =
        imported(json!({ "allow": doubtful, "deny": ["Bash(git reset)", "Bash(rm *)"], "defaultMode": "plan" }));
    for entry in doubtful.into_iter().chain(["Bash(git reset) is not imported exactly", "defaultMode"]) {
        assert!(notes.contains(&entry.escape_default().to_string()), "{entry} in {notes}");
    }
    assert!(!notes.contains("rm *"));
    sandbox.ok("rule list").never_says("claude-allow");
}

#[test]
fn a_second_file_adds_to_the_first_and_can_be_for_one_agent() {
    let (sandbox, _) = imported(json!({ "deny": ["Bash(a *)"] }));
    sandbox.write("more.json", json!({ "permissions": { "deny": ["Bash(b *)"] } }).to_string());
    sandbox.ok("hook import more.json --agent claude-code --yes");
    assert_eq!(["a", "b"].map(|line| sandbox.shell("claude-code", line).0), ["deny", "deny"]);
    assert_judged(&sandbox, &[("a", "refuse"), ("b", "ask")]);
}
