//! `include`, `check --baseline`, and `diff` on files.

use crate::common::{Run, Sandbox, text};
use serde_json::json;

const COMPANY: &str = "[rules.cap]\ntool = 'repo.read'\nstate = 'off'\nwhen.n = { min = 10 }\n\n\
                       [[test]]\nname = 'capped'\ntool = 'repo.read'\nargs = { n = 99 }\nexpect = 'refuse'\n";

/// Each finding as "file:line code".
fn findings(run: &Run) -> Vec<String> {
    let findings = run.json()["findings"].as_array().unwrap().clone();
    findings.iter().map(|it| format!("{}:{} {}", text(&it["file"]), it["line"], text(&it["code"]))).collect()
}

fn with_includes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("app/permitctl.toml", "version = 1\ninclude = ['../shared/team.toml', '../shared/base/company.toml']\n");
    sandbox.write("shared/team.toml", "\u{feff}version = 1\r\ninclude = ['./base/company.toml']\r\n");
    sandbox.write("shared/base/company.toml", COMPANY);
    sandbox
}

fn git(sandbox: &Sandbox, folder: &str, line: &str) {
    let mut command = sandbox.program("git");
    command.args(["-c", "user.name=a", "-c", "user.email=a@example.com", "-C", folder]).args(line.split(' '));
    Run::of(&mut command, b"").exits(0);
}

#[test]
fn an_include_is_found_from_the_file_that_names_it_and_read_once() {
    let sandbox = with_includes();
    sandbox.ok("check app/permitctl.toml --strict").says("1 test passed");
    sandbox.ok("apply app/permitctl.toml --yes");
    sandbox.run(r#"guard repo.read --args '{"n": 10}'"#).exits(3);
    sandbox.write("flat.toml", sandbox.ok("export").stdout);
    sandbox.ok("diff app/permitctl.toml flat.toml --fail-on change");
}

#[test]
fn a_fault_in_an_included_file_has_its_own_place() {
    let check = |company: &str| {
        let sandbox = with_includes();
        sandbox.write("shared/base/company.toml", company);
        sandbox.run("apply app/permitctl.toml --yes").exits(2);
        findings(&sandbox.run("--json check app/permitctl.toml").exits(1))
    };
    assert_eq!(check("\ninclude = ['../team.toml']"), ["shared/base/company.toml:2 include_cycle"]);
    assert_eq!(check("include = ['../../app/permitctl.toml']"), ["shared/base/company.toml:1 include_cycle"]);
    assert_eq!(check("include = ['gone.toml']"), ["shared/base/company.toml:1 unreadable_file"]);
    assert_eq!(check("\n\n[agents.free]\nautonomy = 'autonomous'"), ["shared/base/company.toml:3 unknown_key"]);
    assert_eq!(check("[rules.a]\nstate = 'off'\ntool = 'repo.reed'"), ["shared/base/company.toml:3 unknown_tool"]);
    assert_eq!(check(&COMPANY.replace("99", "9")), ["shared/base/company.toml:10 test_failed"]);
    assert_eq!(check(""), ["shared/base/company.toml:1 empty_list"]);
    assert_eq!(check("\nx = ")[0], "shared/base/company.toml:2 syntax");
}

#[test]
fn an_included_rule_cannot_be_replaced() {
    let sandbox = Sandbox::empty();
    sandbox.write("company.toml", COMPANY);
    sandbox.write(
        "permitctl.toml",
        "version = 1\ninclude = ['company.toml']\n[rules.CAP]\ntool = 'repo.read'\nstate = 'allow'",
    );
    assert_eq!(findings(&sandbox.run("--json check").exits(1)), ["permitctl.toml:3 duplicate"]);
}

#[test]
fn a_baseline_must_be_held_unchanged() {
    let sandbox = Sandbox::empty();
    sandbox.write("company.toml", COMPANY);
    let check = |policy: &str| {
        sandbox.write("permitctl.toml", format!("version = 1\n{policy}"));
        let run = sandbox.run("--json check --baseline company.toml");
        assert_eq!(run.exit, i32::from(!findings(&run).is_empty()));
        findings(&run)
    };
    assert_eq!(check("include = ['company.toml']"), [""; 0]);
    assert_eq!(check(&COMPANY.replace("10", "10.0")), [""; 0]);
    assert_eq!(check(&COMPANY.replace("10", "11")), ["company.toml:1 baseline"]);
    assert_eq!(check(&COMPANY.replace("99", "98")), ["company.toml:8 baseline"]);
    assert_eq!(check(""), ["company.toml:1 baseline", "company.toml:8 baseline"]);
    sandbox.write("company.toml", "");
    assert_eq!(check(""), ["company.toml:1 empty_list"]);
    sandbox.run("check --baseline gone.toml").exits(2);
}

#[test]
fn diff_reads_included_files_as_the_revision_has_them() {
    for in_submodule in [false, true] {
        let sandbox = with_includes();
        for folder in ["shared", "."].into_iter().skip(usize::from(!in_submodule)) {
            ["init -q", "add .", "commit -qm first"].into_iter().for_each(|line| git(&sandbox, folder, line));
        }
        sandbox.ok("diff app/permitctl.toml --base HEAD --fail-on change");
        sandbox.write("shared/base/company.toml", COMPANY.replace("10", "20"));
        let diff = sandbox.run("--json diff app/permitctl.toml --base HEAD --fail-on widening").exits(1).json();
        let example = json!({
            "change": "rules.cap", "tool": "github/repo.read", "agent": "default", "args": { "n": 10 }, "before": "refuse", "after": "execute",
        });
        assert_eq!(diff["examples"], json!([example]));
    }
}

#[test]
fn an_acknowledgement_covers_just_the_widening_that_it_names() {
    let sandbox = Sandbox::empty();
    let write = |name: &str, min: &str, more: &str| {
        sandbox.write(name, format!("version = 1\n{more}\n{}", COMPANY.replace("10", min)))
    };
    let diff = |flags: &str| sandbox.run(&format!("diff old.toml new.toml --fail-on widening {flags}"));
    write("old.toml", "10", "");
    write("new.toml", "20", "");
    let id = text(&diff("--json").exits(1).json()["wideningId"]);
    diff("-o markdown").exits(1).says(&id).says(r#"{"n":10}"#);
    diff("--acknowledge ''").exits(1);
    let acknowledged = format!("--acknowledge '- Needed for the launch: {id}.'");
    diff(&acknowledged).exits(0).says("acknowledged");
    write("new.toml", "20", "connectors.github.tools.'pr.create' = 'off'");
    diff(&acknowledged).exits(0);
    write("new.toml", "21", "");
    diff(&acknowledged).exits(1);
}

#[test]
fn diff_says_when_it_found_no_example() {
    let sandbox = Sandbox::empty();
    for (name, regex) in [("old.toml", "a+"), ("new.toml", "aa*")] {
        sandbox.write(
            name,
            format!("version = 1\n[rules.r]\ntool = 'pr.create'\nstate = 'allow'\nwhen.v = {{ regex = '{regex}' }}"),
        );
    }
    sandbox.run("diff old.toml new.toml --fail-on widening").exits(1).says("no call was found");
}
