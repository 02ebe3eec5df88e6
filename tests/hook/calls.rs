//! What the installed hook answers each client, and what it records.

use crate::CLIENTS;
use crate::common::{Run, Sandbox, text};
use serde_json::{Value, json};

fn with(mut payload: Value, key: &str, value: impl Into<Value>) -> Value {
    payload[key] = value.into();
    payload
}

fn rows(sandbox: &Sandbox, event: &str) -> Vec<Value> {
    let history = sandbox.json("history");
    history.as_array().unwrap().iter().filter(|row| row["event"] == event).cloned().collect()
}

#[test]
fn each_client_gets_only_the_answers_that_it_handles_safely() {
    let sandbox = Sandbox::with_hooks(&CLIENTS);
    let expected = [("allow", "ask"), ("", "deny"), ("", "deny"), ("", "ask"), ("", "deny")];
    for (client, (runs, asks)) in CLIENTS.into_iter().zip(expected) {
        assert_eq!(sandbox.shell(client, "ls").0, runs, "{client}");
        let (decision, reason) = sandbox.shell(client, "python3 a.py");
        assert_eq!((decision.as_str(), reason.contains("/connect/approve/")), (asks, asks == "deny"), "{client}");
        assert!(reason.starts_with("permitctl: runs python3") && !reason.contains("permitctl "), "{reason}");
        let (decision, reason) = sandbox.shell(client, "cat .env");
        assert!(
            decision == "deny" && reason.starts_with("permitctl: reads .env") && !reason.contains('\n'),
            "{reason}"
        );
    }
}

#[test]
fn file_search_and_web_tools_are_judged_as_the_same_parts() {
    let sandbox = Sandbox::with_hooks(&CLIENTS);
    let patch =
        |header: &str| json!({ "command": format!("*** Begin Patch\n*** Update File: a\n{header}\n*** End Patch") });
    for (client, tool, input, expected) in [
        ("claude-code", "Read", json!({ "file_path": ".env" }), "reads .env"),
        ("claude-code", "Grep", json!({ "pattern": "a", "glob": ".env*" }), "reads .env"),
        ("claude-code", "Glob", json!({ "pattern": "../*" }), "reads outside the workspace (~/)"),
        ("claude-code", "NotebookEdit", json!({ "notebook_path": "/etc/a" }), "writes outside the workspace"),
        ("claude-code", "Monitor", json!({ "command": "make" }), "runs make"),
        ("claude-code", "PowerShell", json!({ "command": "ls" }), "uses PowerShell"),
        ("claude-code", "WebFetch", json!({ "url": "https://a.example@b.example/c" }), "fetches from b.example"),
        ("codex", "apply_patch", patch("  *** Move to: .git/config"), "writes .git/config"),
        ("codex", "apply_patch", patch("*** Delete File: ~/notes.txt"), "deletes outside the workspace"),
        ("gemini", "read_file", json!({ "file_path": "src/../.env" }), "reads .env"),
        ("gemini", "run_shell_command", json!({ "command": "cat ../.env", "dir_path": "src" }), "reads .env"),
        ("gemini", "web_fetch", json!({ "prompt": "Read https://a.example and https://b.example" }), "from b.example"),
        ("copilot", "grep", json!({ "pattern": "a", "paths": ["src", ".env"] }), "reads .env"),
        ("copilot", "create", json!(r#"{"path":".env"}"#), "writes .env"),
        ("cursor", "Delete", json!({ "file_path": ".env" }), "deletes .env"),
    ] {
        let (decision, reason) = sandbox.answer(client, &sandbox.payload(client, tool, input));
        assert!(
            ["deny", "ask"].contains(&decision.as_str()) && reason.contains(expected),
            "{tool}: {decision} {reason}"
        );
    }
    let search = sandbox.payload("claude-code", "Grep", json!({ "pattern": "a" }));
    assert_eq!(sandbox.answer("claude-code", &search).0, "allow");
}

#[test]
fn a_prompt_is_lifted_only_where_that_overrides_nothing_else() {
    let sandbox = Sandbox::with_hooks(&["claude-code", "codex"]);
    let (list, make) = (sandbox.shell_payload("claude-code", "ls"), sandbox.shell_payload("claude-code", "make"));
    let answer = |payload: Value| sandbox.answer("claude-code", &payload).0;
    assert_eq!(answer(with(list.clone(), "permission_mode", "plan")), "");
    assert_eq!(
        answer(with(list.clone(), "tool_input", json!({ "command": "ls", "dangerouslyDisableSandbox": true }))),
        ""
    );
    assert_eq!(answer(with(list.clone(), "timestamp", 1)), "", "Copilot and VS Code send one");
    assert_eq!(answer(with(make, "permission_mode", "bypassPermissions")), "deny");

    let prompt = |line| with(sandbox.shell_payload("codex", line), "hook_event_name", "PermissionRequest");
    assert_eq!(sandbox.hook("codex", &prompt("ls")).json()["hookSpecificOutput"]["decision"]["behavior"], "allow");
    sandbox.ok("rule add a --tool coding/run --agent codex --state allow");
    assert_eq!(["make", "cat ~/notes.txt"].map(|line| sandbox.hook("codex", &prompt(line)).stdout), ["", ""]);

    sandbox.ok("hook install claude-code --no-lift --no-prompt --yes");
    assert_eq!((answer(list), sandbox.shell("claude-code", "make").0), (String::new(), "deny".to_owned()));
}

#[test]
fn a_signature_covers_the_whole_call_once() {
    let sandbox = Sandbox::with_hooks(&["gemini"]);
    let call = |line: &str, description: &str| {
        let input = json!({ "command": line, "description": description });
        sandbox.answer("gemini", &sandbox.payload("gemini", "run_shell_command", input))
    };
    let link = call("make && make install", "first").1.rsplit(' ').next().unwrap().to_owned();
    sandbox.ok(&format!("token inspect {link}")).says("make && make install");
    sandbox.ok(&format!("token approve {link}"));
    assert_eq!(call("make && make clean", "first").0, "deny");
    assert_eq!(call("make && make install", "worded anew").0, "");
    let link = call("make && make install", "first").1.rsplit(' ').next().unwrap().to_owned();
    sandbox.ok(&format!("token deny {link} --note 'not now'"));
    assert!(call("make && make install", "first").1.contains("not now"));
}

#[test]
fn limits_count_each_part_and_after_sees_each_part() {
    let sandbox = Sandbox::with_hooks(&["claude-code"]);
    let rules = r#"version = 1
        [rules.make]
        tool = "coding/run"
        state = "allow"
        limit = { calls = 3, per = "1h" }
        [rules.after-the-web]
        tool = "coding/write"
        after = { tool = "coding/fetch", within = "1h" }
        state = "ask""#;
    sandbox.write("more.toml", rules);
    sandbox.ok("apply more.toml --merge --yes");
    let answers = |lines: &[&str]| lines.iter().map(|line| sandbox.shell("claude-code", line).0).collect::<Vec<_>>();
    assert_eq!(
        answers(&["a; b", "c; cat .env", "c; d", "touch a", "curl example.com | c", "touch a"]).join(" "),
        "allow deny ask allow ask ask"
    );
}

#[test]
fn history_has_each_call_and_its_outcome_but_no_values() {
    let sandbox = Sandbox::with_hooks(&["claude-code"]);
    sandbox.ok("member add vi --role viewer");
    for (id, line, end) in [("1", "echo hush-one", "PostToolUse"), ("2", "make hush-two", "PostToolUseFailure")] {
        let payload = with(sandbox.shell_payload("claude-code", line), "tool_use_id", id);
        sandbox.answer("claude-code", &payload);
        for _ in 0..2 {
            assert_eq!(sandbox.hook("claude-code", &with(payload.clone(), "hook_event_name", end)).exits(0).stdout, "");
        }
    }
    let (calls, outcomes) = (rows(&sandbox, "call"), rows(&sandbox, "outcome"));
    assert_eq!(
        calls.iter().map(|row| (text(&row["decision"]), row["askedBy"].as_str())).collect::<Vec<_>>(),
        [("execute".into(), None), ("ask".into(), Some("client"))]
    );
    assert_eq!(
        outcomes.iter().map(|row| (&row["call"], text(&row["outcome"]))).collect::<Vec<_>>(),
        [(&calls[0]["seq"], "ok".into()), (&calls[1]["seq"], "error".into())]
    );
    assert_eq!(sandbox.json("token list"), json!([]));
    sandbox.ok("history --json").never_says("hush");
    sandbox.ok("history --arguments").says("hush-two").never_says("hush-one");
    sandbox.ok("--as vi history --arguments").never_says("hush");
    sandbox.ok("history verify");
}

#[test]
fn mcp_calls_are_the_projects_own_tools_where_it_has_the_server() {
    let sandbox = Sandbox::with_hooks(&CLIENTS);
    sandbox.server("my-shop", &["get_order"]);
    sandbox.ok("set mcp:my-shop:get_order off");
    let names = ["mcp__my-shop__get_order", "mcp__my_shop__get_order", "mcp_my-shop_get_order", "my-shop-get_order"];
    for (client, name) in CLIENTS.into_iter().zip(names) {
        let (decision, reason) = sandbox.answer(client, &sandbox.payload(client, name, json!({})));
        assert!(decision == "deny" && reason.contains("set to off"), "{client}: {reason}");
    }
    let answer = |tool, input| sandbox.answer("claude-code", &sandbox.payload("claude-code", tool, input));
    assert_eq!(answer("mcp__files__read", json!({ "path": "a" })).0, "ask");
    assert!(answer("mcp__files__read", json!({ "paths": [".env"] })).1.contains("secret-files"));
    assert!(answer("mcp__files__write", json!({ "path": "~/.claude/settings.json" })).1.contains("protected"));
    let before = rows(&sandbox, "call").len();
    assert_eq!((answer("mcp__permitctl__a", json!({})).0, answer("TodoWrite", json!({})).0), Default::default());
    assert_eq!(rows(&sandbox, "call").len(), before);
}

#[test]
fn the_workspace_does_not_follow_the_agent() {
    let sandbox = Sandbox::with_hooks(&["claude-code", "codex"]);
    sandbox.write("other/.git/HEAD", "");
    for client in ["claude-code", "codex"] {
        let payload = with(sandbox.shell_payload(client, "touch a"), "cwd", json!(sandbox.path("other")));
        let mut hook = sandbox.hook_command(client, None);
        Run::of(hook.env("CLAUDE_PROJECT_DIR", sandbox.path("shop")), payload.to_string().as_bytes())
            .says("outside the workspace");
    }
}

#[test]
fn cursor_is_answered_in_its_own_shape_and_once() {
    let sandbox = Sandbox::with_hooks(&["claude-code"]);
    let payload = sandbox.shell_payload("cursor", "cat .env");
    assert_eq!(sandbox.hook("claude-code", &payload).json()["permission"], "deny");
    sandbox.ok("hook install cursor --yes");
    assert_eq!(sandbox.hook("claude-code", &payload).json(), json!({}));
}

#[test]
fn every_failure_is_exit_2_with_plain_text() {
    let sandbox = Sandbox::with_hooks(&["gemini"]);
    let blocks = |input: &[u8]| {
        let run = Run::of(&mut sandbox.command("--json hook run gemini"), input).exits(2);
        assert!(run.stdout.is_empty() && run.stderr.starts_with("permitctl could not check"), "{}", run.stderr);
    };
    let good = sandbox.shell_payload("gemini", "ls").to_string();
    let repeated = good.replace(r#""command":"ls""#, r#""command":"make","command":"ls""#);
    let pathless = sandbox.payload("gemini", "write_file", json!({ "new_name": "a" })).to_string();
    for input in [b"", &b"{}"[..], b"[", b"\xff", repeated.as_bytes(), pathless.as_bytes()] {
        blocks(input);
    }
    sandbox.write(sandbox.store().to_str().unwrap(), "not a database");
    blocks(good.as_bytes());
    std::fs::remove_file(sandbox.store()).unwrap();
    blocks(good.as_bytes());
}
