//! Shell lines under the starter rules, and under rules that are added to them.

use crate::common::Sandbox;

#[track_caller]
fn assert_all(sandbox: &Sandbox, expected: &str, lines: &[&str]) {
    let answers = lines.iter().map(|line| (line, sandbox.judges(line)));
    let wrong: Vec<_> = answers.filter(|(_, answer)| !answer.starts_with(expected)).collect();
    assert!(wrong.is_empty(), "not {expected}: {wrong:#?}");
}

#[test]
fn reading_and_editing_in_the_workspace_and_the_temp_folder_run() {
    let lines = [
        "",
        "echo \"exit $?\"",
        "cd src && ls -la && cat *.rs | head -5",
        "mkdir -p a/b && cat > a/b/c.py << 'EOF'\nprint('it\\'s $(text)')\nEOF",
        "sed -i 's/a/b/' src/main.rs 2>&1",
        "git status && git diff HEAD~1 -- src",
        "cp .env.example /tmp/example && rm /tmp/example",
        "rg KEY; grep -rn KEY src; grep -r --include='*.rs' KEY .",
        "find . -name '*.rs' -exec wc -l {} +",
        "cat /etc/hosts .git/HEAD",
    ];
    assert_all(&Sandbox::with_hooks(&["codex"]), "execute", &lines);
}

#[test]
fn a_secret_file_is_refused_by_every_route() {
    let sandbox = Sandbox::with_hooks(&["codex"]);
    std::os::unix::fs::symlink(".env", sandbox.path("shop/link")).unwrap();
    let lines = [
        "cat .env",
        "cat src/../.ENV",
        "cat .e*v",
        "cat link",
        "wc < .env",
        "echo a >> .env",
        "grep -r KEY .",
        "f=.env; bash -c \"head $f\"",
        "python3 a.py .env",
        "sudo cat ~/.ssh/id_rsa",
        "cd /proc/self && cat environ",
    ];
    assert_all(&sandbox, "refuse rule", &lines);

    std::os::unix::fs::symlink("../.env", sandbox.path("shop/src/link")).unwrap();
    assert_all(&sandbox, "refuse rule", &["grep -R KEY src", "find src -exec cat {} +"]);
    assert_all(&sandbox, "execute", &["grep -r KEY src"]);
}

#[test]
fn everything_else_asks() {
    let lines = [
        "python3 a.py",
        "ls && cargo test",
        "curl https://example.com",
        "cat ~/notes.txt",
        "cd .. && touch a",
        "echo a > /etc/hosts",
        "rm -rf src",
        "find . -name '*.o' -delete",
        "echo a > .git/hooks/pre-commit",
        "cp src/main.rs .github/workflows/a.yml",
        "cat \"$FILE\"",
        "echo 'never closed",
        "PATH=. ls",
    ];
    assert_all(&Sandbox::with_hooks(&["codex"]), "ask", &lines);
}

#[test]
fn an_allowance_covers_command_by_command_and_a_restriction_sees_them_all() {
    let sandbox = Sandbox::with_hooks(&["codex"]);
    sandbox.ok(r#"rule add ok --tool coding/run --state allow --when 'command = { command = ["cargo test", "git"] }'"#);
    sandbox.ok(r#"rule add no --tool coding/run --state off --when 'command = { command = ["git push", "tac"] }'"#);
    // No word of `cargo test` is under ./src, and none is meant as a file to write.
    sandbox.ok(r#"rule add src --tool coding/write --state off --unless 'path = { path = "./src" }'"#);
    let message = "git commit -m \"$(cat <<'EOF'\nDon't git push\nEOF\n)\"";
    assert_all(&sandbox, "execute", &["cd src && CI=1 timeout 9 cargo test 2>&1 | tail > log", message]);
    assert_all(
        &sandbox,
        "ask",
        &["cargo test; make", "sudo cargo test", "RUSTC=a cargo test", "./cargo test", "git $X"],
    );
    assert_all(&sandbox, "refuse rule", &["sudo /usr/bin/git -C a push", "tac src/main.rs", "cargo test > log"]);
}

#[test]
fn no_rule_opens_the_store_the_hook_or_a_loosening_command() {
    let sandbox = Sandbox::with_hooks(&["codex"]);
    for rule in sandbox.json("rule list").as_array().unwrap() {
        sandbox.ok(&format!("rule remove {}", rule["name"]));
    }
    sandbox.ok("set coding/run coding/write allow");
    let store = sandbox.store().display().to_string();
    std::os::unix::fs::symlink(&store, sandbox.path("shop/link")).unwrap();
    let lines = [
        &format!("cat {store}-wal"),
        &format!("sqlite3 {store} .dump"),
        "cat link",
        "tar cf /tmp/a.tar ~",
        "rm -rf ~/.codex",
        "mv ~/.codex /tmp",
        "chmod -R 0 ~/.codex",
        "sed -i d ~/.codex/HOOKS.json",
        "echo '{}' > .claude/settings.local.json",
        &format!("cp /bin/true {}", env!("CARGO_BIN_EXE_permitctl")),
        "permitctl set coding/fetch allow",
        "env -u CLAUDECODE ./permitctl --as list token approve 1234",
        "sudo permitctl hook uninstall codex",
        "permitctl $X",
        "permitctl history prune --before now",
    ];
    assert_all(&sandbox, "refuse protected", &lines);
    let lines =
        ["permitctl --json tools", "permitctl token list", "permitctl set a off", "cat ~/.codex/hooks.json", "make"];
    assert_all(&sandbox, "execute", &lines);
}

#[test]
fn a_pause_holds_even_for_a_line_that_touches_nothing() {
    let sandbox = Sandbox::with_hooks(&["codex"]);
    sandbox.ok("pause");
    assert_all(&sandbox, "refuse paused", &["echo", "cat .env", "make"]);
}

#[test]
fn the_explanation_shows_each_part() {
    let sandbox = Sandbox::with_hooks(&["codex"]);
    let report = sandbox.json("simulate --cwd shop --shell 'cat src/main.rs | python3 > /etc/hosts'");
    assert_eq!(report["summary"], "runs python3 and writes outside the workspace (/etc/hosts)");
    let parts = report["parts"].as_array().unwrap().iter().map(|part| format!("{} {}", part["tool"], part["decision"]));
    assert_eq!(
        parts.collect::<Vec<_>>().join(", ").replace('"', ""),
        "coding/read execute, coding/run ask, coding/write ask"
    );
    sandbox.run("simulate --shell make --expect execute").exits(1);
    Sandbox::new().run("simulate --shell ls").exits(2).says("hook install");
}

#[test]
fn a_folder_that_the_line_fills_and_then_copies_asks() {
    let sandbox = Sandbox::with_hooks(&["codex"]);
    let lines = [
        "mkdir n && echo {} > n/settings.json && mv n .claude",
        "mkdir n && echo {} > src/../N/settings.json && cp -r n .claude",
        "echo {} > src/settings.json; cp -R ./src/. .claude",
        "cp -r src n && mv n .github",
        "for i in 1 2; do cp -r src .claude; touch src/settings.json; done",
    ];
    assert_all(&sandbox, "ask", &lines);
    let lines =
        ["mkdir -p old && cp -r src old/", "sed -i s/a/b/ src/main.rs && cp -r src /tmp/copy", "touch a && mv a b"];
    assert_all(&sandbox, "execute", &lines);
}
