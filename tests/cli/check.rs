//! `check`: each finding, and each way to print them.

use crate::column;
use crate::common::{Sandbox, text, tool_list};
use serde_json::json;

fn with(policy: &str) -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.write("tools.json", tool_list(&["refund", "look", "order.state"]));
    sandbox.write("permitctl.toml", format!("version = 1\n{policy}"));
    sandbox
}

/// A policy, then the code of its one finding, the text that it points at, and part of its message.
type Case = (&'static str, &'static str, &'static str, &'static str);

const ERRORS: &[Case] = &[
    ("[connectors.github.tools]\n'repo.read' = off", "syntax", "off", "quoted"),
    ("[setings]", "unknown_key", "setings", "'settings'"),
    ("[settings]\nlink_minuts = 5", "unknown_key", "link_minuts", "'link_minutes'"),
    ("[settings]\nlink_minutes = 61", "invalid_setting", "61", "5 to 60"),
    ("[connectors.githb.tools]\n'repo.read' = 'off'", "unknown_connector", "githb", "'github'"),
    ("[connectors.github.tools]\n'repo.raed' = 'off'", "unknown_tool", "'repo.raed'", "'github/repo.read'"),
    ("[servers.s]\ntool_list = 'tools.json'\ntools.refnud = 'off'", "unknown_tool", "refnud", "'mcp:s:refund'"),
    ("[servers.s.tools]\n'del*' = 'off'", "unknown_tool", "'del*'", "wildcard"),
    ("[connectors.github.tools]\n'repo.read' = 'alow'", "unknown_state", "'alow'", "'allow'"),
    ("[connectors.github.tools]\n'repo.read' = false", "wrong_type", "false", "text"),
    ("[connectors.c.tools]\nx = { level = 'wirte' }", "unknown_level", "'wirte'", "'write'"),
    ("[connectors.c.tools]\nx = { level = 'read' }\ny = 'off'", "missing_level", "y =", "level"),
    ("[connectors.c.tools]\nx = { level = 'read', stat = 'off' }", "unknown_key", "stat", "'state'"),
    ("[connectors.c.tools]\nx = { level = 'read', scopes = ['c:veiw'] }", "unknown_scope", "'c:veiw'", "'c:view'"),
    ("[connectors.github.tools]\n'repo.read' = 'off'\nREPO.read = 'allow'", "duplicate", "read = 'allow'", "twice"),
    (
        "[connectors.github.tools]\n'repo.read' = 'off'\n'repo.read' = 'allow'",
        "duplicate",
        "'repo.read' = 'allow'",
        "twice",
    ),
    ("[agents.a]\n[agents.A]", "duplicate", "A]", "twice"),
    ("[connectors.github]\nsections = { write = 'allow' }", "button_rule", "write =", "ask and off"),
    ("[connectors.github.tools]\n'commit.push' = { level = 'read' }", "built_in", "'read'", "cannot be changed"),
    ("[scopes.'github:admin']\nlabel = 'x'\nkind = 'view'", "built_in", "'github:admin'", "cannot be declared"),
    ("[scopes.x]\nlabel = ' '\nkind = 'view'", "missing_key", "' '", "empty"),
    ("[scopes.x]\nlabel = 'x'", "missing_key", "x]", "kind"),
    (
        "[servers.s]\ntool_list = 'tools.json'\ntools.look = { like = 'app/x' }",
        "invalid_like",
        "'app/x'",
        "connector's tool",
    ),
    (
        "[servers.s]\ntool_list = 'tools.json'\ntools.look = { like = 'repo.read', level = 'write' }",
        "conflicting_keys",
        "'write'",
        "takes its level",
    ),
    ("[servers.s]\ntool_list = 'gone.json'", "invalid_tool_list", "'gone.json'", "cannot read"),
    ("[servers.s]\nurl = 'example.com'", "invalid_server", "s]", "http"),
    ("[agents.a]\nforbids = ['refunds.craete']", "unknown_tool", "'refunds.craete'", "'stripe/refunds.create'"),
    ("[[test]]\ntool = 'repo.read'\nagent = 'defualt'\nexpect = 'execute'", "unknown_agent", "'defualt'", "'default'"),
    ("[[test]]\ntool = 'nothing*'\nexpect = 'refuse'", "test_matches_nothing", "'nothing*'", "no known tool"),
    (
        "[[test]]\ntool = 'repo.read'\nexpect = 'ask'",
        "test_failed",
        "'ask'",
        "github/repo.read for agent default is execute at step permission",
    ),
    ("[[test]]\ntool = 'repo.read'\nexpect = []", "test_failed", "[]", "repo.read"),
    ("[[test]]\ntool = 'pr.create'\nexpect = 'ask'\nstep = 'signature'", "test_failed", "'ask'", "at step signature"),
    ("[[test]]\ntool = 'pr.create'\nexpect = 'ask'\nsigner = 'owner'", "test_failed", "'ask'", "signer owner"),
];

const WARNINGS: &[Case] = &[
    ("[connectors.github.tools]\n'commit.push' = 'allow'", "risky_allow", "'commit.push'", "critical"),
    ("[connectors.c.tools]\npayout = { level = 'write', state = 'allow' }", "risky_allow", "payout", "money"),
    (
        "[servers.s]\ntool_list = 'tools.json'\n[agents.bot]\nautonomy = 'autonomous'",
        "autonomous_unclassified",
        "bot",
        "mcp:s:look",
    ),
    (
        "[servers.s]\ntool_list = 'tools.json'\ntools.look = { like = 'pr.create', state = 'allow' }",
        "no_effect",
        "look",
        "inherits ask",
    ),
    ("[connectors.slack]\nsections.critical = 'ask'", "no_effect", "critical", "sets nothing"),
    ("[agents.a]\nforbids = ['zz*']", "no_effect", "'zz*'", "matches no"),
    ("[servers.s]\n[connectors.github.tools]\n'pr.create' = 'off'", "not_in_gateway", "'pr.create'", "governs nothing"),
    ("[servers.s]\ncommand = ['x']\nenv = { API_KEY = 'fake-456' }", "secret_in_file", "'fake-456'", "API_KEY"),
    ("[servers.s]\nurl = 'https://a.example/?token=fake-456'", "secret_in_file", "'https", "written out"),
    ("[servers.s.tools]\nany = 'off'", "unverified_tool", "any", "tool_list"),
];

fn assert_finds(&(policy, code, at, part): &Case, severity: &str, exit: i32) {
    let sandbox = with(policy);
    let findings = sandbox.run("check --json").exits(exit).json()["findings"].clone();
    assert_eq!(column(&findings, "code"), [code], "{policy}\n{findings}");
    let [line, column] = ["line", "column"].map(|field| findings[0][field].as_u64().unwrap() as usize);
    assert!(policy.lines().nth(line - 2).unwrap()[column - 1..].starts_with(at), "{policy}\n{findings}");
    assert!(text(&findings[0]["message"]).contains(part), "{findings}");
    assert_eq!([&findings[0]["severity"], &findings[0]["file"]], [severity, "permitctl.toml"]);
    sandbox
        .run("check --strict")
        .exits(1)
        .says("^")
        .says(&format!("permitctl.toml:{line}:{column}"))
        .never_says("fake-456");
    assert!(include_str!("../../docs/findings.md").contains(&format!("`{code}`")), "{code} is not in the manual");
}

#[test]
fn each_error_has_its_code_place_and_fix() {
    ERRORS.iter().for_each(|case| assert_finds(case, "error", 1));
}

#[test]
fn each_warning_has_its_code_place_and_fix_and_fails_only_under_strict() {
    WARNINGS.iter().for_each(|case| assert_finds(case, "warning", 0));
}

#[test]
fn one_run_reports_every_problem_in_every_file() {
    let sandbox =
        with("a = \n[settings]\nlink_minutes = 1\n[connectors.github.tools]\nnope = 'off'\n'pr.create' = 'of'");
    sandbox.write("other.toml", "version = 2");
    let findings = sandbox.run("check permitctl.toml other.toml --json").exits(1).json()["findings"].clone();
    assert_eq!(
        column(&findings, "code"),
        ["syntax", "invalid_setting", "unknown_tool", "unknown_state", "unknown_version"]
    );
}

#[test]
fn no_file_or_an_empty_one_never_passes() {
    let sandbox = Sandbox::empty();
    sandbox.run("check").exits(2).says("permitctl.toml");
    for empty in ["", "\u{feff}\r\n", "# nothing\n"] {
        sandbox.write("permitctl.toml", empty);
        sandbox.run("check").exits(1).says("missing_version");
    }
    sandbox.write("permitctl.toml", b"\xff\xfev\0");
    sandbox.run("check").exits(2).says("not UTF-8");
}

#[test]
fn a_warning_is_accepted_for_one_tool_with_a_reason() {
    let policy = |reason: &str| {
        format!(
            "[connectors.github.tools]\n'commit.push' = {{ state = 'allow', accept = {{ risky_allow = '{reason}' }} }}"
        )
    };
    with(&policy("protected branches")).ok("check --strict");
    with(&policy(" ")).run("check").exits(1).says("needs a reason");
    with(&(policy("fine") + "\n[connectors.stripe.tools]\n'refunds.create' = 'allow'"))
        .run("check --strict")
        .exits(1)
        .never_says("commit.push");
}

#[test]
fn a_wildcard_test_proves_a_claim_over_every_tool_and_agent() {
    let claim = "[agents.bot]\nautonomy = 'autonomous'\n[[test]]\ntool = '*'\nmoney = true\nagent = '*'\nexpect = ['ask', 'refuse']\n[servers.s]\ntool_list = 'tools.json'\n";
    assert_eq!(with(claim).json("check")["tests"], json!({ "passed": 1, "failed": 0 }));
    let broken = with(&format!("{claim}tools.refund = 'allow'"));
    broken
        .run("check")
        .exits(1)
        .says("mcp:s:refund for agent bot is execute at step permission")
        .says("1 more")
        .says("0 tests passed, 1 failed");
}

#[test]
fn tests_take_a_what_if_autonomy_or_connection_and_keep_a_names_capitals() {
    let tests = [
        "tool = 'app/issueRefund'\nautonomy = 'autonomous'\nexpect = 'ask'\nsigner = 'owner'",
        "tool = 'github/*'\nlevel = 'write'\nscopes = ['github:view']\nexpect = 'permission_required'\nstep = 'wall'",
        "tool = 'repo.read'\nscopes = []\nexpect = 'permission_required'",
        "tool = 'repo.read'\nscopes = ['github:view']\nexpect = 'execute'",
    ];
    assert_eq!(with(&tests.map(|test| format!("[[test]]\n{test}\n")).concat()).json("check")["tests"]["passed"], 4);
}

#[test]
fn findings_come_as_sarif_junit_and_github_annotations() {
    let sandbox = Sandbox::empty();
    sandbox.write("a, b.toml", "version = 1\n[[test]]\nname = '<100% & more>'\ntool = 'repo.read'\nexpect = 'ask'\n[[test]]\ntool = 'repo.read'\nexpect = 'execute'");
    let output = |format: &str| sandbox.run(&format!("check 'a, b.toml' -o {format}")).exits(1);
    let result = &output("sarif").json()["runs"][0]["results"][0];
    assert_eq!([&result["ruleId"], &result["level"]], ["test_failed", "error"]);
    let place =
        json!({ "artifactLocation": { "uri": "a%2C%20b.toml" }, "region": { "startLine": 5, "startColumn": 10 } });
    assert_eq!(result["locations"][0]["physicalLocation"], place);
    output("junit").says(r#"tests="2" failures="1""#).says("&lt;100% &amp; more&gt;");
    output("github")
        .says("::error file=a%2C b.toml,line=5,col=10,title=test_failed::the test '<100%25 & more>' failed");
}

#[test]
fn the_example_passes_strictly() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/permitctl.toml");
    assert_eq!(
        Sandbox::empty().json(&format!("check --strict '{example}'")),
        json!({ "findings": [], "tests": { "passed": 3, "failed": 0 } })
    );
}
