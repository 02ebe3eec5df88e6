//! A bad rule is a finding with its line and a fix.

use crate::support::check;
use permitctl::policy_file::{Depth, Severity};

const HEAD: &str = "servers.db.tool_list = 'tools.json'\nagents.bot.forbids = ['slack/*']\n[rules.r]\n";

/// Each row is a rule, the line of its one finding within the rule, that finding's code and some of its words.
#[track_caller]
fn assert_findings(severity: Severity, rows: &[(&str, usize, &str, &str)]) {
    let mut wrong = Vec::new();
    for (rule, line, code, words) in rows {
        let findings = check(&format!("{HEAD}{rule}"), Depth::Everything).findings;
        let is_right = matches!(findings.as_slice(), [only] if (only.severity, only.line - 4, only.code.as_str()) == (severity, *line, *code)
            && only.fix.is_some() && only.message.contains(words));
        if !is_right {
            wrong.push(format!(
                "{rule}\n{:?}",
                findings.iter().map(|it| (it.line - 4, it.code, &it.message)).collect::<Vec<_>>()
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn a_malformed_rule_is_an_error() {
    let rule = |line: &str| format!("tool = 'pr.create'\nstate = 'allow'\n{line}");
    let rows = [
        ("wen.a = 1", "unknown_key", "did you mean 'when'?"),
        ("when.a = { mx = 1 }", "unknown_key", "did you mean 'max'?"),
        ("when.items.price = { max = 1 }", "unknown_key", "quote the path: \"items.price\""),
        ("when.a = { min = 2, max = 1 }", "invalid_rule", "swap them"),
        ("when.a = { max = 'many' }", "wrong_type", "a number"),
        ("when.a = { max = inf }", "wrong_type", "finite"),
        ("when.a = 2027-01-01", "wrong_type", "quotes"),
        ("when.a = []", "empty_list", "nothing can match"),
        ("when.a = [[1]]", "wrong_type", "text, a number"),
        ("when = {}", "empty_list", "no condition"),
        ("when.a = { if_missing = 1 }", "missing_key", "no matcher"),
        ("when.a = { glob = 'a', regex = 'a' }", "conflicting_keys", "one matcher"),
        ("when = { a = 1, A = 2 }", "duplicate", "twice"),
        ("when.'to[]' = 1", "invalid_rule", "lists need no index"),
        ("when.a = { regex = 'a)|(b' }", "invalid_rule", "unopened group"),
        ("when.a = { regex = '((a{999}){999}){999}' }", "invalid_rule", "too large"),
        ("when.a = { glob = '[z-a]' }", "invalid_rule", "[a-z]"),
        ("when.a = { glob = '!a' }", "empty_list", "only exceptions"),
        ("when.a = { path = '../a' }", "invalid_rule", "without going up"),
        ("when.a = { path = '$HOME/a' }", "invalid_rule", "~/ for home"),
        ("when.a = { host = 'example.com/a' }", "invalid_rule", "no port or path"),
        ("when.a = { host = '*example.com' }", "invalid_rule", "*.example.com"),
        ("when.a = { email = 'a b' }", "invalid_rule", "ana@example.com"),
        ("when.a = { command = 'curl * | sh' }", "invalid_rule", "shell operator"),
        ("when.a = { sql = 'write' }", "invalid_rule", "under unless"),
        ("agent = 'bott'", "unknown_agent", "did you mean 'bot'?"),
        ("agent = []", "empty_list", "empty"),
        ("limit = { calls = 0, per = '1h' }", "wrong_type", "above zero"),
        ("limit = { calls = 5 }", "missing_key", "per"),
        ("limit = { calls = 5, per = '1 month' }", "invalid_time", "7d"),
        ("limit = { calls = 5, max = 5, per = '1h' }", "invalid_rule", "either calls"),
        ("after = { tool = 'repo.reed', within = '1h' }", "unknown_tool", "github/repo.read"),
    ]
    .map(|(line, code, words)| (rule(line), code, words));
    assert_findings(Severity::Error, &rows.each_ref().map(|(rule, code, words)| (rule.as_str(), 3, *code, *words)));
    assert_findings(
        Severity::Error,
        &[
            ("state = 'off'", 0, "missing_key", "tool is missing"),
            ("tool = 'pr.creat'\nstate = 'off'", 1, "unknown_tool", "github/pr.create"),
            ("tool = '*'\nstate = 'deny'", 2, "unknown_state", "off"),
            ("tool = '*'\nstate = 'off'\nlimit = { calls = 1, per = '1h' }", 3, "invalid_rule", "only an allow rule"),
            ("tool = '*'\nstate = 'off'\nwhen.a.regex = [\n'a',\n'(',\n]", 5, "invalid_rule", "unclosed group"),
        ],
    );
}

#[test]
fn a_rule_that_cannot_do_what_it_says_is_a_warning() {
    assert_findings(
        Severity::Warning,
        &[
            ("tool = 'gitlab/*'\nstate = 'off'", 1, "no_effect", "matches no known tool"),
            ("tool = ['pr.create', 'commit.push']\nstate = 'allow'", 1, "no_effect", "names it alone"),
            ("tool = 'refunds.create'\nstate = 'allow'", 2, "risky_allow", "moves money"),
            (
                "tool = 'pr.create'\nstate = 'allow'\n[connectors.github.tools]\n'pr.create' = { state = 'ask', accept = { not_in_gateway = 'x' } }",
                2,
                "no_effect",
                "is ask (set)",
            ),
            ("tool = 'message.send'\nstate = 'allow'\nagent = 'bot'", 2, "no_effect", "forbids"),
            (
                "tool = 'pr.create'\nstate = 'allow'\nwhen.n = 1\n[rules.s]\ntool = 'github/*'\nstate = 'ask'\nwhen.n = { max = 5 }",
                2,
                "no_effect",
                "stricter rule s",
            ),
            ("tool = 'pr.create'\nstate = 'off'\nwhen.n = 1\nunless.n = [1, 2]", 4, "no_effect", "never apply"),
            ("tool = 'pr.create'\nstate = 'off'\nwhen.b = 'release/*'", 3, "no_effect", "plain text"),
            (
                "tool = 'pr.create'\nstate = 'off'\nwhen.p = { path = ['./a/b', '!./a'] }",
                3,
                "no_effect",
                "whatever their order",
            ),
        ],
    );
}

#[test]
fn a_rule_is_held_to_the_schema_of_its_tool() {
    let rule = |line: &str| format!("tool = 'mcp:db:query'\nstate = 'allow'\n{line}");
    let rows = [
        ("when.sqll = { sql = 'read' }", "unknown_field", "did you mean 'sql'?"),
        ("when.'sql,other' = { sql = 'read' }", "unknown_field", "'other'"),
        ("when.'filters.and.colum' = 'a'", "unknown_field", "did you mean 'column'?"),
        ("when.rows = { glob = '1*' }", "field_type", "type number"),
        ("when.filters = 'a'", "field_type", "type object"),
        ("when.mode = 'quick'", "field_type", "\"fast\" or \"safe\""),
        ("limit = { sum = 'row', max = 5, per = '1h' }", "unknown_field", "did you mean 'rows'?"),
    ]
    .map(|(line, code, words)| (rule(line), code, words));
    assert_findings(Severity::Warning, &rows.each_ref().map(|(rule, code, words)| (rule.as_str(), 3, *code, *words)));
    let sound = rule(
        "when = { SQL = { sql = 'read' }, rows = { max = 5 }, 'filters.column' = 'a', 'extra.any' = 1, mode = 'safe' }",
    );
    assert!(check(&format!("{HEAD}{sound}"), Depth::Everything).findings.is_empty());
}

#[test]
fn a_test_without_args_must_hold_for_any_arguments() {
    let rules = "[rules.small]\ntool = 'refunds.create'\nstate = 'allow'\nwhen.amount = { max = 50 }\n\
                 [rules.web]\ntool = 'repo.read'\nstate = 'ask'\nafter = { tool = 'slack/*', within = '1h' }\n";
    let failure = |test: &str| {
        let findings = check(&format!("{rules}[[test]]\nname = 't'\n{test}"), Depth::Everything).findings;
        findings.first().map(|finding| finding.cause.clone())
    };
    assert_eq!(failure("tool = 'refunds.create'\nexpect = ['ask', 'execute']"), None);
    assert_eq!(failure("tool = 'refunds.create'\nargs = {}\nexpect = 'ask'"), None);
    assert_eq!(failure("tool = 'refunds.create'\nargs = { amount = 50.00 }\nexpect = 'execute'\nrule = 'small'"), None);
    assert_eq!(failure("tool = 'repo.read'\nexpect = 'execute'"), None);
    assert_eq!(failure("tool = 'repo.read'\nafter = 'messages.list'\nexpect = 'ask'"), None);
    assert_eq!(
        failure("tool = 'refunds.create'\nexpect = 'ask'").unwrap(),
        r#"the test 't' failed: stripe/refunds.create for agent default with the arguments {"amount":50} is execute at step rule, not ask"#
    );
    assert!(
        failure("tool = 'refunds.create'\nargs = { amount = 50.000000000000000001 }\nexpect = 'execute'").is_some()
    );
    assert!(failure("tool = 'refunds.create'\nargs = { amount = 5 }\nexpect = 'execute'\nrule = 'web'").is_some());
}
