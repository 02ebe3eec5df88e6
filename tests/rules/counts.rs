//! Limits and `after`, which are counted in the transaction that decides.

use crate::common::{Sandbox, text};

/// The exit codes of many calls that start together, each in a process of its own.
fn race(sandbox: &Sandbox, lines: impl Iterator<Item = String>) -> Vec<i32> {
    let children: Vec<_> = lines.map(|line| sandbox.command(&line).spawn().unwrap()).collect();
    children.into_iter().map(|child| child.wait_with_output().unwrap().status.code().unwrap()).collect()
}

/// Moves all that has been counted into the past.
fn let_minutes_pass(sandbox: &Sandbox, minutes: i64) {
    for table in ["limit_counts", "recent_runs"] {
        sandbox.db().execute(&format!("UPDATE {table} SET at = at - ?1"), [minutes * 60_000]).unwrap();
    }
}

#[test]
fn a_limit_on_calls_is_exact_under_a_race() {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"rule add mails --tool email.send --state allow --limit 'calls = 7, per = "1h"'"#);
    let exits = race(&sandbox, (0..20).map(|n| format!(r#"guard email.send --args '{{"n": {n}}}'"#)));
    assert_eq!([0, 4].map(|exit| exits.iter().filter(|it| **it == exit).count()), [7, 13]);
}

#[test]
fn a_budget_is_exact_under_a_race() {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"rule add budget --tool refunds.create --state allow --limit '{ sum = "items.amount", max = 1.5, per = "1d" }'"#);
    let call = r#"guard refunds.create --args '{"items": [{"amount": 0.1}, {"amount": "0.2"}]}'"#;
    let exits = race(&sandbox, (0..12).map(|_| call.to_owned()));
    assert_eq!(exits.iter().filter(|exit| **exit == 0).count(), 5);
    sandbox.ok(r#"guard refunds.create --args '{"items": {"amount": 0}}'"#);
    sandbox.run(r#"guard refunds.create --args '{"items": {"amount": -5}}'"#).exits(4).says("is negative");
    sandbox.run("guard refunds.create").exits(4).says("is missing");
    assert_eq!(sandbox.json("rule show budget")["used"], 1.5);
}

#[test]
fn the_window_slides_and_only_what_the_rule_runs_counts() {
    let sandbox = Sandbox::new();
    sandbox.ok(r#"rule add two --tool repo.read --state allow --limit 'calls = 2, per = "1h"'"#);
    sandbox.ok("rule add odd --tool repo.read --state off --when 'odd = { equals = true, if_missing = false }'");
    sandbox.ok("simulate repo.read --expect execute");
    sandbox.run(r#"guard repo.read --args '{"odd": true}'"#).exits(3);
    sandbox.run("token mint signature repo.read");
    sandbox.ok("guard repo.read");
    let_minutes_pass(&sandbox, 40);
    sandbox.ok("guard repo.read");

    let asked = sandbox.run("--json guard repo.read").exits(4).json();
    assert_eq!((&asked["step"], &asked["rule"]), (&"limit".into(), &"two".into()));
    sandbox.ok(&format!("token approve {}", text(&asked["token"])));
    sandbox.ok("guard repo.read").says("approved");
    sandbox.ok("history prune --before now");
    sandbox.ok("rule set two --reason 'A new text.'");
    sandbox.ok("simulate repo.read --expect ask");

    let_minutes_pass(&sandbox, 21);
    sandbox.ok("guard repo.read");
    sandbox.run("guard repo.read").exits(4);
    let_minutes_pass(&sandbox, 61);
    sandbox.ok("guard repo.read");
    sandbox.ok("guard repo.read");
    let rows: i64 = sandbox.db().query_row("SELECT count(*) FROM limit_counts", [], |row| row.get(0)).unwrap();
    assert_eq!(rows, 2);
}

#[test]
fn after_follows_one_persons_one_agent() {
    let sandbox = Sandbox::with_team();
    sandbox.server("web", &["get", "post"]);
    sandbox.ok("classify mcp:web:get --like slack/messages.list");
    sandbox.ok("agent add bot");
    sandbox.ok(
        r#"rule add tainted --tool repo.read --state ask --after 'tool = ["slack/*", "mcp:web:post"], within = "1h"'"#,
    );
    sandbox.ok("simulate mcp:web:get --agent bot");
    sandbox.run("guard mcp:web:post --agent bot").exits(4);
    sandbox.ok("guard repo.read --agent bot");

    sandbox.ok("guard mcp:web:get --agent bot");
    sandbox.ok("history prune --before now");
    sandbox.run("guard repo.read --agent bot").exits(4).says("the rule tainted");
    sandbox.ok("guard repo.read");
    sandbox.ok("--as ed guard repo.read --agent bot");
    let_minutes_pass(&sandbox, 59);
    sandbox.ok("simulate repo.read --agent bot --expect ask");
    let_minutes_pass(&sandbox, 2);
    sandbox.ok("guard repo.read --agent bot");

    // A call that a person signed has run too.
    let token = text(&sandbox.run("--json guard mcp:web:post").exits(4).json()["token"]);
    sandbox.ok(&format!("token approve {token}"));
    sandbox.ok("guard mcp:web:post");
    sandbox.run("guard repo.read").exits(4);
}

#[test]
fn a_rule_that_cannot_be_read_refuses_the_calls_that_it_may_reach() {
    let sandbox = Sandbox::new();
    sandbox.ok("rule add r --tool 'github/*' --state off --when 'n = 1'");
    sandbox.db().execute("UPDATE rules SET body = '{}'", []).unwrap();
    assert_eq!(sandbox.run("--json guard repo.read").exits(7).json()["step"], "not_recorded");
    sandbox.ok("guard payments.list");
}
