//! One seeded set of tools, rules and calls with arguments, written out for permitctl and for OPA.

use serde_json::{Map, Value, json};
use std::fmt::Write;

pub const TOOLS: usize = 10_000;
pub const RULES: usize = 1_000;
/// Each tool that has rules has one of each kind.
const KINDS: usize = 4;

/// The tools with rules are spread over all the connectors.
fn ruled_tool(rule: usize) -> usize {
    rule / KINDS * (TOOLS * KINDS / RULES)
}

pub fn tool_name(tool: usize) -> String {
    format!("service{}/records{tool}.update", tool / 100)
}

/// A rule's state and condition, for permitctl and for OPA. `slack` loosens it.
fn rule(number: usize, slack: usize) -> (&'static str, String, Value) {
    let max = 1_000 + number + slack;
    let team = format!("team{}", number % 3 + slack);
    match number % KINDS {
        0 => (
            "allow",
            format!("when.amount = {{ min = 1, max = {max} }}\nwhen.currency = ['usd', 'eur']"),
            json!({ "kind": "amount", "min": 1, "max": max, "currencies": ["usd", "eur"] }),
        ),
        1 => (
            "ask",
            format!("when.branch = {{ glob = '{team}/*' }}"),
            json!({ "kind": "branch", "glob": format!("{team}/*") }),
        ),
        2 => (
            "allow",
            format!("when.path = {{ path = './{team}/**' }}"),
            json!({ "kind": "path", "folder": format!("{team}/") }),
        ),
        _ => (
            "off",
            format!("unless.to = {{ email = ['example.com'{}] }}", ", 'example.net'".repeat(slack)),
            json!({ "kind": "mail", "domain": "@example.com" }),
        ),
    }
}

pub fn policy(rules: usize, slack: usize) -> String {
    let mut file = "version = 1\n".to_owned();
    for tool in 0..TOOLS {
        if tool % 100 == 0 {
            let _ = writeln!(file, "[connectors.service{}.tools]", tool / 100);
        }
        let _ = writeln!(file, "'records{tool}.update' = {{ level = 'write' }}");
    }
    for number in 0..rules {
        let (state, condition, _) = rule(number, slack);
        let _ = writeln!(
            file,
            "[rules.r{number}]\ntool = '{}'\nstate = '{state}'\n{condition}",
            tool_name(ruled_tool(number))
        );
    }
    file
}

pub fn opa_data() -> Value {
    let mut rules = json!({});
    for first in (0..RULES).step_by(KINDS) {
        let for_opa = |number| {
            let (state, _, mut rule) = rule(number, 0);
            rule["state"] = state.into();
            rule
        };
        rules[tool_name(ruled_tool(first))] = (first..first + KINDS).map(for_opa).collect();
    }
    let levels: Map<_, _> = (0..TOOLS).map(|tool| (tool_name(tool), json!("write"))).collect();
    json!({ "rules": rules, "levels": levels })
}

/// No two are the same, and rules reach every one.
pub fn calls(count: usize) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(1);
    let call = |number| {
        let domain = if random.u8(..8) == 0 { "example.net" } else { "example.com" };
        let args = json!({
            "amount": random.u32(..4_000),
            "currency": random.choice(["usd", "eur", "gbp"]),
            "branch": format!("team{}/fix-{number}", random.u8(..8)),
            "path": format!("team{}/src/file{number}.rs", random.u8(..4)),
            "to": [format!("person{number}@example.com"), format!("lead@{domain}")],
        });
        json!({ "tool": tool_name(ruled_tool(random.usize(..RULES))), "args": args })
    };
    (0..count).map(call).collect()
}
