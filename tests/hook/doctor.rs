//! `doctor`.

use crate::common::{Sandbox, text};

/// "client check status" for each finding.
fn findings(sandbox: &Sandbox, exit: i32) -> Vec<String> {
    let found = sandbox.run("doctor --json").exits(exit).json();
    let line = |row: &serde_json::Value| {
        assert!(row["status"] == "ok" || row["fix"].is_string() || row["client"].is_null(), "{row}");
        format!("{} {} {}", row["client"].as_str().unwrap_or("all"), text(&row["check"]), text(&row["status"]))
    };
    found.as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn assert_has(findings: &[String], expected: &[&str]) {
    assert!(expected.iter().all(|line| findings.iter().any(|found| found == line)), "{findings:?}");
}

#[test]
fn it_tells_a_hook_that_is_installed_from_one_that_fires() {
    let sandbox = Sandbox::with_hooks(&["claude-code", "codex"]);
    let head = sandbox.ok("history verify").stdout;
    let expected = ["claude-code hook ok", "claude-code fires warning", "codex fires problem", "all store warning"];
    assert_has(&findings(&sandbox, 1), &expected);
    assert_eq!(sandbox.ok("history verify").stdout, head);

    sandbox.shell("claude-code", "ls");
    assert_has(&findings(&sandbox, 1), &["claude-code fires ok"]);
    sandbox.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    assert_has(&findings(&sandbox, 1), &["claude-code fires problem"]);
    sandbox.write(sandbox.store().to_str().unwrap(), "not a database");
    assert_has(&findings(&sandbox, 1), &["claude-code hook problem"]);
}

#[test]
fn it_names_a_client_with_no_hook_and_the_servers_that_go_round_the_gateway() {
    let sandbox = Sandbox::empty();
    let servers =
        r#"{"mcpServers": {"files": {"command": "a"}, "permitctl": {"command": "permitctl", "args": ["mcp"]}}}"#;
    sandbox.write(".cursor/mcp.json", servers);
    assert_has(&findings(&sandbox, 1), &["cursor hook problem", "cursor servers problem"]);
    sandbox.run("doctor --json").says("it reaches files without").says("permitctl hook install cursor");
    sandbox.ok("hook install cursor --yes");
    sandbox.run("doctor --json").says("only the hook guards").never_says("permitctl hook install cursor");
}
