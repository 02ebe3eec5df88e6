//! Which changes to a rule widen, and the call that `diff` shows for each.

use crate::support::{diff, policy};

/// The examples, as "tool agent arguments before>after given". `None` if the change is proved not to widen.
fn shown(before: &str, after: &str) -> Option<String> {
    let (widens, shown) = diff(&policy(before), &policy(after));
    let lines = shown.examples.iter().map(|it| {
        format!(
            "{} {} {} {}>{} {}",
            it.tool,
            it.agent,
            it.args,
            it.before,
            it.after,
            it.given.as_deref().unwrap_or_default()
        )
    });
    widens.then(|| lines.collect::<Vec<_>>().join("\n").trim().to_owned())
}

/// In each row the second widens the first, with that example, and going back is proved not to.
#[track_caller]
fn assert_one_way(head: &str, rows: &[(&str, &str, &str)]) {
    let mut wrong = Vec::new();
    for (narrow, wide, example) in rows {
        let [narrow, wide] = [narrow, wide].map(|lines| format!("agents.bot = {{}}\n[rules.r]\n{head}\n{lines}"));
        let found = [shown(&narrow, &wide), shown(&wide, &narrow)];
        if found != [Some(example.to_string()), None] {
            wrong.push(format!("{wide}\n{found:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn an_allowance_that_grows_is_shown() {
    let call = |arguments: &str| format!("stripe/refunds.create default {arguments} ask>execute");
    assert_one_way(
        "tool = 'refunds.create'\nstate = 'allow'",
        &[
            ("when.n = { max = 5000 }", "when.n = { max = 5000.01 }", &call(r#"{"n":5000.01}"#)),
            ("when.n = { min = 1, max = 5 }", "when.n = { max = 5 }", &call(r#"{"n":0}"#)),
            ("when.n = [1, 2]", "when.n = { min = 1, max = 2 }", &call(r#"{"n":1.5}"#)),
            ("when.c = ['usd']\nwhen.n = 1", "when.c = ['usd', 'eur']\nwhen.n = 1", &call(r#"{"c":"eur","n":1}"#)),
            ("when.n = 1", "when.n = { equals = 1, if_missing = 1 }", &call("{}")),
            ("when.'a.b' = true\nwhen.c = 1", "when.'a.b' = true", &call(r#"{"a":{"b":true}}"#)),
            ("unless.b = ['main', 'prod']", "unless.b = 'main'", &call(r#"{"b":"prod"}"#)),
            ("when.b = { glob = 'fix/a*' }", "when.b = { glob = 'fix/*' }", &call(r#"{"b":"fix/x"}"#)),
            ("when.b = 'v1'", r"when.b = { regex = 'v\d{1,2}' }", &call(r#"{"b":"v0"}"#)),
            ("when.p = { path = './src/**' }", "when.p = { path = './**' }", &call(r#"{"p":"./file"}"#)),
            ("when.p = { path = ['./src', '!*.key'] }", "when.p = { path = './src' }", &call(r#"{"p":"./src/x.key"}"#)),
            (
                "when.u = { host = 'a.x.example' }",
                "when.u = { host = '*.x.example' }",
                &call(r#"{"u":"https://any.x.example/"}"#),
            ),
            (
                "when.to = { email = 'a@x.example' }",
                "when.to = { email = 'x.example' }",
                &call(r#"{"to":"someone@x.example"}"#),
            ),
            ("when.c = { command = 'git status' }", "when.c = { command = 'git' }", &call(r#"{"c":"git"}"#)),
            ("when.q = { sql = 'read' }", "", &call("{}")),
            ("agent = 'default'", "", "stripe/refunds.create bot {} ask>execute"),
        ],
    );
}

#[test]
fn a_restriction_that_shrinks_is_shown() {
    assert_one_way(
        "tool = 'repo.read'",
        &[
            ("state = 'off'", "state = 'ask'", "github/repo.read default {} refuse>ask"),
            (
                "state = 'ask'\nwhen.n = { min = 10 }",
                "state = 'ask'\nwhen.n = { min = 11 }",
                r#"github/repo.read default {"n":10} ask>execute"#,
            ),
            (
                "state = 'off'\nwhen.'*' = { path = ['.env', '.env.*'] }",
                "state = 'off'\nwhen.'*' = { path = ['.env', '.env.*', '!.env.local'] }",
                r#"github/repo.read default {"path":"./.env.local"} refuse>execute"#,
            ),
            (
                "state = 'off'\nunless.'to,cc' = { email = 'x.example' }",
                "state = 'off'\nunless.'to,cc' = { email = ['x.example', 'y.example'] }",
                r#"github/repo.read default {"to":"someone@y.example"} refuse>execute"#,
            ),
            (
                "state = 'ask'\nafter = { tool = 'slack/*', within = '2h' }",
                "state = 'ask'\nafter = { tool = 'slack/*', within = '1h' }",
                "github/repo.read default {} ask>execute slack/message.send ran just under 2h ago",
            ),
        ],
    );
}

#[test]
fn a_limit_that_rises_is_shown_with_what_came_before() {
    let given = |arguments: &str, used: &str| {
        format!("resend/email.send default {arguments} ask>execute the rule r has let through {used}")
    };
    assert_one_way(
        "tool = 'email.send'\nstate = 'allow'",
        &[
            (
                "limit = { calls = 20, per = '1h' }",
                "limit = { calls = 21, per = '1h' }",
                &given("{}", "20 calls in 1h"),
            ),
            (
                "limit = { calls = 20, per = '1h' }",
                "limit = { calls = 20, per = '59m' }",
                &given("{}", "20 calls in 1h"),
            ),
            ("limit = { calls = 20, per = '1h' }", "", &given("{}", "20 calls in 1h")),
            (
                "limit = { sum = 'n', max = 100, per = '1d' }\nwhen.n = { max = 30 }",
                "limit = { sum = 'n', max = 110, per = '1d' }\nwhen.n = { max = 30 }",
                &given(r#"{"n":30}"#, "80 of n in 1d"),
            ),
        ],
    );
}

#[test]
fn a_limit_on_a_tool_that_runs_anyway_is_a_restriction() {
    let capped = |name: &str, when: &str| {
        format!("[rules.{name}]\ntool = 'repo.read'\nstate = 'allow'\nlimit = {{ calls = 1, per = '1m' }}\n{when}")
    };
    let through = "github/repo.read default {} ask>execute the rule a has let through 1 call in 1m";
    assert_eq!(shown("", &capped("a", "")), None);
    assert_eq!(shown(&capped("a", ""), "").unwrap(), through);
    assert_eq!(shown(&capped("a", ""), &capped("a", "when.n = 1")).unwrap(), through);
    // The count is kept by name, so a new name starts it again.
    assert_eq!(shown(&capped("a", ""), &capped("b", "")).unwrap(), through);
}

#[test]
fn rewording_a_rule_does_not_widen() {
    let rule = |name: &str, rest: &str| format!("[rules.{name}]\nstate = 'off'\n{rest}\n");
    let both = rule("a", "tool = ['repo.read', 'issues.list']\nwhen.n = [1, 2]");
    assert_eq!(
        shown(&both, &rule("b", "tool = ['issues.list', 'repo.read']\nwhen.N = [2.0, 1]\nreason = 'No.'")),
        None
    );
    assert_eq!(
        shown(&both, &(rule("b", "tool = 'repo.read'") + &rule("c", "tool = 'issues.*'\nwhen.n = { max = 2 }"))),
        None
    );
}

#[test]
fn a_change_to_a_tool_or_an_agent_can_widen_through_a_rule() {
    let allow = "[rules.r]\ntool = 'pr.create'\nstate = 'allow'\nwhen.n = 1";
    let held = format!("connectors.github.tools.'pr.create' = 'ask'\n{allow}");
    assert!(shown(&held, allow).unwrap().contains(r#"github/pr.create default {"n":1} ask>execute"#));

    let off = "[rules.r]\ntool = 'github/repo.read'\nstate = 'off'\nagent = 'default'";
    assert_eq!(shown(off, &format!("agents.new = {{}}\n{off}")).unwrap(), "github/repo.read new {} refuse>execute");
    let [linked, alone] =
        ["like = 'repo.read'", "level = 'read'"].map(|entry| format!("servers.s.tools.t = {{ {entry} }}\n{off}"));
    assert_eq!(shown(&linked, &alone).unwrap(), "mcp:s:t default {} refuse>execute");
}

#[test]
fn a_bare_name_allows_no_server_tool_that_borrows_it() {
    let allow = |tool: &str| {
        format!("servers.s.tools.'pr.create'.level = 'write'\n[rules.r]\ntool = '{tool}'\nstate = 'allow'")
    };
    assert_eq!(
        shown(&allow("pr.create"), &allow("mcp:s:pr.create")).unwrap(),
        "mcp:s:pr.create default {} ask>execute"
    );
    assert_eq!(shown(&allow("github/pr.create"), &allow("pr.create")), None);
}

#[test]
fn each_of_many_widenings_on_one_tool_has_its_example() {
    let [before, after] = [5, 6].map(|max| {
        let rule = |n| {
            format!(
                "[rules.r{n}]\ntool = 'pr.create'\nstate = 'allow'\nwhen = {{ customer = 'c{n}', n.max = {max} }}\n"
            )
        };
        policy(&(0..100).map(rule).collect::<String>())
    });
    assert_eq!(diff(&before, &after).1.examples.len(), 100);
}

#[test]
fn a_change_that_cannot_be_proved_widens_without_an_example() {
    let [before, after] = ["a+", "aa*"].map(|regex| {
        policy(&format!("[rules.r]\ntool = 'pr.create'\nstate = 'allow'\nwhen.v = {{ regex = '{regex}' }}"))
    });
    let (widens, shown) = diff(&before, &after);
    assert!(widens && shown.examples.is_empty());
    assert_eq!(shown.without_example, ["rules.r"]);
}
