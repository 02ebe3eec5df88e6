//! Rules through the commands, on a real store.

use crate::common::{Sandbox, text};
use serde_json::{Value, json};

const REFUNDS: &str =
    "rule add small --tool stripe/refunds.create --state allow --when 'amount = { min = 1, max = 5000 }'";

fn outcome(report: &Value) -> String {
    ["decision", "step", "rule"].map(|field| report[field].as_str().unwrap_or("-")).join(" ")
}

fn simulate(sandbox: &Sandbox, rest: &str) -> String {
    outcome(&sandbox.json(&format!("simulate {rest}")))
}

#[test]
fn a_rule_is_added_changed_and_removed() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{REFUNDS} --dry-run")).says("Nothing was saved");
    assert_eq!(sandbox.json("rule list"), json!([]));
    assert_eq!(sandbox.json(REFUNDS)["widens"], true);
    sandbox.run(REFUNDS).exits(2).says("already a rule");
    assert_eq!(simulate(&sandbox, r#"refunds.create --args '{"amount": 5000}'"#), "execute rule small");
    assert_eq!(simulate(&sandbox, r#"refunds.create --args '{"amount": 5001}'"#), "ask permission -");

    let narrowed =
        sandbox.json(r#"rule set SMALL --when 'currency = "usd"' --limit 'calls = 2, per = "60m"' --reason Cheap."#);
    assert_eq!(narrowed["widens"], false);
    let shown = json!({
        "name": "small", "tool": "stripe/refunds.create", "when": { "amount": { "min": 1, "max": 5000 }, "currency": "usd" },
        "state": "allow", "limit": { "calls": 2, "per": "1h" }, "reason": "Cheap.",
    });
    assert_eq!(sandbox.json("rule list"), json!([shown]));
    sandbox.ok("rule set small --when 'Amount = { min = 1, max = 9000 }'").says("widens").says("9000");
    sandbox.run("rule set small --unset when.colour").exits(2).says("has no 'when.colour'");
    assert_eq!(sandbox.json("rule set small --unset when.currency --unset limit")["widens"], true);
    assert_eq!(simulate(&sandbox, r#"refunds.create --args '{"amount": 9000}'"#), "execute rule small");

    assert_eq!(sandbox.json("rule remove small")["widens"], false);
    sandbox.run("rule show small").exits(2).says("unknown rule");
    sandbox.ok("history").says("rules.small");
}

#[test]
fn a_bad_rule_saves_nothing_and_only_an_owner_saves() {
    let sandbox = Sandbox::with_team();
    let rows = [
        ("--tool refund.create", "did you mean 'stripe/refunds.create'?"),
        ("--tool '*' --agent nobody", "unknown agent"),
        ("--tool '*' --when 'amount > 5'", "is not TOML"),
        ("--tool '*' --when 'amount = { mx = 5 }'", "when.amount.mx"),
        ("--tool '*' --when 'a = 1' --when 'a = 2'", "twice"),
        ("--tool '*' --when ''", "no condition"),
        (r#"--tool '*' --unless 'a = { regex = "(" }'"#, "unclosed group"),
    ];
    for (flags, words) in rows {
        sandbox.run(&format!("rule add r --state off {flags}")).exits(2).says(words);
    }
    sandbox.run(&format!("--as ed {REFUNDS}")).exits(3);
    assert_eq!(sandbox.json("--as vi rule list"), json!([]));
}

#[test]
fn what_a_rule_names_cannot_be_removed() {
    let sandbox = Sandbox::new();
    sandbox.server("files", &["write_file"]);
    sandbox.ok("agent add bot");
    sandbox.ok("rule add r --tool mcp:files:write_file --agent bot --state off");
    sandbox.run("agent remove bot").exits(3).says("the rule r");
    sandbox.run("server remove files").exits(3).says("the rule r");
}

#[test]
fn a_save_and_show_hold_a_rule_to_the_schema() {
    let sandbox = Sandbox::new();
    let properties =
        json!({ "path": { "type": "string" }, "content": { "type": "string" }, "mode": { "type": "integer" } });
    sandbox.write(
        "t.json",
        json!({ "tools": [{ "name": "write", "inputSchema": { "properties": properties } }] }).to_string(),
    );
    sandbox.ok("server add files --tool-list t.json");
    sandbox.ok(r#"rule add slip --tool mcp:files:write --state allow --when 'pth = "a"'"#).says("did you mean 'path'?");
    sandbox.ok(r#"rule add src --tool mcp:files:write --state allow --when 'path = { path = "./src" }'"#);
    assert_eq!(sandbox.json("rule show src")["freeFields"], json!({ "mcp:files:write": ["content", "mode"] }));
    sandbox.ok("rule show src").says("[rules.src]").says("content and mode");
}

#[test]
fn the_guard_puts_rules_in_their_place() {
    let sandbox = Sandbox::new();
    let alice = sandbox.enroll("alice");
    sandbox.ok(&format!("connection add c --mode read-only --code {}", alice.code()));
    sandbox.ok("rule add go --tool pr.create --state allow");
    sandbox
        .ok("rule add check --tool pr.create --state ask --when 'n = { min = 5 }' --reason 'Large ones need a look.'");
    sandbox.ok("rule add stop --tool pr.create --state off --when 'n = { min = 9 }'");
    let decide = |n: u8, rest: &str| simulate(&sandbox, &format!(r#"pr.create --args '{{"n": {n}}}' {rest}"#));
    assert_eq!([1, 5, 9].map(|n| decide(n, "")), ["execute rule go", "ask rule check", "refuse rule stop"]);
    assert_eq!([5, 9].map(|n| decide(n, "--connection c")), ["permission_required wall -", "refuse rule stop"]);

    let asked = sandbox.run(r#"--json guard pr.create --args '{"n": 5}'"#).exits(4).json();
    let token = text(&asked["token"]);
    sandbox.ok(&format!("token inspect {token}")).says("the rule check").says("Large ones need a look.");
    assert_eq!(sandbox.json(&format!("token inspect {token}"))["rule"], "check");
    sandbox.ok(&format!("token approve {token} --code {}", alice.code()));
    sandbox.ok("rule set stop --when 'n = { min = 5 }'");
    assert_eq!(
        outcome(&sandbox.run(r#"--json guard pr.create --args '{"n": 5}'"#).exits(3).json()),
        "refuse rule stop"
    );
    sandbox.run(r#"token mint signature pr.create --args '{"n": 5}'"#).exits(3);
    sandbox.ok("rule remove stop");
    assert_eq!(outcome(&sandbox.json(r#"guard pr.create --args '{"n": 5}'"#)), "execute signed -");

    sandbox.ok("set pr.create ask");
    assert_eq!(decide(1, ""), "ask permission -");
    assert_eq!(sandbox.json("reset pr.create")["widens"], true);
}

#[test]
fn only_a_restriction_follows_like_and_only_its_own_rule_allows_money() {
    let sandbox = Sandbox::new();
    sandbox.server("gh", &["open_pr", "refunds.create"]);
    sandbox.ok("classify mcp:gh:open_pr --like github/pr.create");
    sandbox.ok("rule add all --tool 'github/*' --tool 'stripe/*' --state allow");
    assert_eq!(simulate(&sandbox, "pr.create"), "execute rule all");
    for tool in ["mcp:gh:open_pr", "commit.push", "refunds.create"] {
        assert_eq!(simulate(&sandbox, tool), "ask permission -", "{tool}");
    }
    sandbox.ok("rule add bare --tool refunds.create --state allow").says("governs nothing in the gateway");
    assert_eq!(simulate(&sandbox, "refunds.create"), "execute rule bare");
    assert_eq!(simulate(&sandbox, "mcp:gh:refunds.create"), "ask signature -");
    sandbox.ok("rule add no --tool github/pr.create --state off").never_says("governs nothing");
    assert_eq!(simulate(&sandbox, "mcp:gh:open_pr"), "refuse rule no");
}

#[test]
fn listings_show_the_range_of_outcomes() {
    let sandbox = Sandbox::new();
    sandbox.ok("agent add bot");
    sandbox.ok(REFUNDS);
    sandbox.ok("rule add no-bot --tool 'stripe/*' --agent bot --state off");
    let find = |rows: Value| {
        rows.as_array().unwrap().iter().find(|row| row["tool"] == "stripe/refunds.create").unwrap().clone()
    };
    let row = find(sandbox.json("matrix stripe"));
    assert_eq!(row["decisions"], json!({ "bot": "refuse", "default": "execute" }));
    assert_eq!(row["outcomes"], json!({ "bot": ["refuse"], "default": ["ask", "execute"] }));
    sandbox.ok("matrix stripe").says("ask or execute");
    assert_eq!(find(sandbox.json("tools stripe"))["rules"], json!(["no-bot", "small"]));
    sandbox.ok("tools stripe").says("no-bot");
    assert_eq!(sandbox.json("simulate refunds.create")["outcomes"], json!(["ask", "execute"]));
}

#[test]
fn simulate_shows_each_condition_with_its_value() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!(r#"{REFUNDS} --when 'currency = "usd"'"#));
    let run = sandbox.ok(r#"simulate refunds.create --args '{"amount": 9000}'"#);
    run.says("when.amount = { min = 1, max = 5000 }").says("9000").says("currency is missing");
}

#[test]
fn a_batch_line_takes_args_and_cwd() {
    let sandbox = Sandbox::new();
    sandbox.write("repo/.git/HEAD", "");
    sandbox.ok(r#"rule add src --tool pr.create --state allow --when 'p = { path = "./src/**" }' --limit 'calls = 1, per = "1h"'"#);
    let lines = [
        r#"{"tool": "pr.create", "args": {"p": "a"}, "cwd": "repo/src"}"#,
        r#"{"tool": "pr.create", "args": {"p": "a"}, "cwd": "repo"}"#,
        r#"{"tool": "pr.create", "args": {"p": "src/a"}}"#,
        r#"{"tool": "pr.create", "args": {"p": "src/a", "p": "b"}}"#,
        r#"{"tool": "pr.create", "args": []}"#,
    ];
    let answers = || {
        let run = sandbox.feed("simulate --batch -", lines.join("\n")).exits(2);
        let answers = run.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        answers.map(|it| text(it.get("step").unwrap_or(&it["error"]["code"]))).collect::<Vec<_>>()
    };
    assert_eq!(answers(), ["rule", "permission", "rule", "repeated_key", "invalid_arguments"]);
    sandbox.ok(r#"guard pr.create --args '{"p": "a"}' --cwd repo/src"#);
    assert_eq!(answers()[..3], ["limit", "permission", "limit"]);
}

#[test]
fn apply_keeps_a_restriction_that_was_added_by_hand() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{REFUNDS} --when 'n = 0.1000000000000000000000000001'"));
    let exported = sandbox.ok("export").says("when.n = 0.1000000000000000000000000001").stdout;
    sandbox.write("permitctl.toml", exported);
    sandbox.ok("apply --yes").says("Nothing to change");
    sandbox.ok("rule add stop --tool '*' --state off");
    sandbox.run("apply --yes").exits(3).says("rules.stop");
    sandbox.ok("apply --yes --merge");
    sandbox.ok("rule show stop");
    sandbox.ok("apply --yes --force");
    sandbox.ok("rule remove small");
    sandbox.run("apply --yes").exits(3).says("rules.small");
}
