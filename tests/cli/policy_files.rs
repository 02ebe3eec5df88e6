//! `--policy`, `diff`, `apply` and `export`.

use crate::column;
use crate::common::{Run, Sandbox, tool_list};
use serde_json::json;

const OFF: &str = "version = 1\n[connectors.github.tools]\n'pr.create' = 'off'\n";

#[test]
fn reading_commands_take_a_file_need_no_store_and_run_no_command() {
    let sandbox = Sandbox::empty();
    sandbox.write("p.toml", format!("{OFF}[servers.s]\ncommand = ['touch', 'ran']"));
    for read in [
        "tools",
        "connectors",
        "scopes",
        "matrix",
        "agent list",
        "agent show",
        "server list",
        "server show s",
        "export",
        "check",
    ] {
        sandbox.ok(&format!("--policy p.toml {read}")).never_says("defaults");
    }
    assert_eq!(sandbox.decides("pr.create --policy p.toml"), "refuse permission");
    sandbox.feed("--policy p.toml simulate --batch -", r#"{"tool":"pr.create"}"#).exits(0).says("refuse");
    assert!(!sandbox.path("ran").exists() && !sandbox.store().exists());
    sandbox.ok("init shop");
    for needs_store in ["set repo.read off", "guard repo.read"] {
        sandbox.run(&format!("--policy p.toml {needs_store}")).exits(2);
    }
}

#[test]
fn a_file_as_people_save_it_means_the_same() {
    let sandbox = Sandbox::empty();
    let names = ["message.pin", "posts.like", "invite.accept", "order.state", "a.b.c"];
    sandbox.write("t.json", format!("\u{feff}{}\r\n", tool_list(&names)));
    let clean = format!(
        "{OFF}[servers.s]\ntool_list = 't.json'\n[servers.s.tools]\n{}",
        names.map(|name| format!("'{name}' = 'off'\n")).concat()
    );
    let mut typed = clean
        .replace("'pr.create' = 'off'", "PR.Create.State = ' Off '")
        .replace("connectors.github", "Connectors.GitHub");
    for name in names {
        typed = typed.replace(&format!("'{name}'"), name);
    }
    sandbox.write("clean.toml", clean);
    sandbox.write("typed.toml", format!("\u{feff}{}", typed.replace('\n', "\r\n\r\n")));
    assert_eq!(sandbox.ok("--policy typed.toml export"), sandbox.ok("--policy clean.toml export"));
    assert_eq!(sandbox.json("diff clean.toml typed.toml --fail-on change")["changes"], json!([]));
}

#[test]
fn a_tools_own_line_wins_over_its_section() {
    let shop = Sandbox::new();
    shop.apply("[connectors.github]\nsections = { write = 'off' }\ntools.'pr.create' = 'allow'");
    assert_eq!([shop.state("pr.create"), shop.state("branch.create")], ["allow set", "off set"]);
}

#[test]
fn a_section_reaches_the_tools_that_only_the_store_knows() {
    let shop = Sandbox::new();
    shop.server("s", &["one"]);
    shop.apply("[servers.s]\nsections = { unclassified = 'off' }");
    assert_eq!(shop.state("mcp:s:one"), "off set");
}

#[test]
fn a_file_with_an_error_is_never_skipped_half_applied_or_replaced_by_defaults() {
    let shop = Sandbox::new();
    let before = shop.contents();
    for fault in ["'repo.read' = 'alow'", "'PR.create' = 'allow'", "[broken"] {
        shop.write("permitctl.toml", format!("{OFF}{fault}"));
        for line in ["apply --yes", "apply --yes --json", "diff", "--policy permitctl.toml simulate repo.read"] {
            assert_eq!(shop.run(line).exits(2).says("permitctl.toml:4:").stdout, "");
        }
    }
    shop.write("permitctl.toml", format!("{OFF}[[test]]\ntool = 'pr.create'\nexpect = 'ask'"));
    shop.run("apply --yes").exits(2).says("test_failed");
    assert_eq!(shop.contents(), before);
}

#[test]
fn diff_says_which_decisions_change_for_which_agents() {
    let sandbox = Sandbox::empty();
    let agents = "[agents.bot]\nforbids = ['github/*']\n[agents.other]";
    sandbox.write("old.toml", format!("{OFF}{agents}"));
    sandbox.write(
        "new.toml",
        format!("version = 1\nsettings.editors_sign_money = true\n{agents}\nautonomy = 'autonomous'"),
    );
    let diff = sandbox.run("diff old.toml new.toml --json --fail-on widening").exits(1).json();
    let rows = diff["decisions"].as_array().unwrap().iter();
    let rows: Vec<_> =
        rows.map(|row| json!([row["tool"], row["agents"], row["before"], row["after"], row["widens"]])).collect();
    let expected = [
        json!(["github/pr.create", ["default", "other"], "refuse", "ask", true]),
        json!(["stripe/refunds.create", ["*"], "ask", "ask", true]),
        json!(["app/*", ["other"], "ask", "execute", true]),
    ];
    assert_eq!(rows, expected);
    sandbox.ok("diff old.toml new.toml").says("3 changes, 3 widening; 3 decisions changed.").says("ask an owner");
    sandbox
        .ok("diff old.toml new.toml -o markdown")
        .says("| `github/pr.create` | default, other | refuse | ask | widens |");
    sandbox.ok("diff new.toml old.toml --fail-on widening");
    sandbox.run("diff new.toml old.toml --fail-on change").exits(1);
}

#[test]
fn diff_against_the_store_detects_drift() {
    let shop = Sandbox::new();
    shop.write("permitctl.toml", OFF);
    shop.ok("apply --yes");
    shop.ok("diff --fail-on change").says("No changes");
    shop.ok("set repo.read off");
    shop.run("diff --fail-on change").exits(1).says("github/repo.read");
}

#[test]
fn diff_reads_the_old_policy_and_its_tool_lists_from_git() {
    let repo = Sandbox::empty();
    let git = |line: &str| {
        let identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
        Run::of(repo.program("git").args(identity).args(line.split(' ')), b"").exits(0)
    };
    git("init -q");
    git("commit -q --allow-empty -m empty");
    repo.write("lists/t.json", tool_list(&["one"]));
    repo.write("policy/p.toml", "version = 1\n[servers.s]\ntool_list = '../lists/t.json'");
    git("add .");
    git("commit -q -m policy");
    repo.ok("diff policy/p.toml --base HEAD --fail-on change");
    repo.write("lists/t.json", tool_list(&["one", "two"]));
    assert_eq!(column(&repo.json("diff policy/p.toml --base HEAD")["changes"], "key"), ["mcp:s:two"]);
    repo.run("diff policy/p.toml --base HEAD~1 --fail-on widening").exits(1).says("no such file");
    repo.run("diff policy/p.toml --base nowhere").exits(2).says("cannot find the revision");
    repo.run("diff policy/p.toml --base=--output=x").exits(2);
}

#[test]
fn apply_asks_and_removes_what_the_file_leaves_out_unless_it_merges() {
    let shop = Sandbox::new();
    shop.apply("settings.link_minutes = 5\n[connectors.slack.tools]\n'message.send' = 'off'\n[agents.bot]\nforbids = ['app/a']");
    shop.write("permitctl.toml", format!("{OFF}[agents.bot]\nforbids = ['app/b']"));
    shop.run("apply").exits(2).says("--yes").says("github/pr.create");
    assert_eq!(shop.json("apply --yes --merge")["widens"], false);
    assert_eq!([shop.state("pr.create"), shop.state("message.send")], ["off set", "off set"]);
    assert_eq!(shop.json("agent show bot")["forbids"], json!(["app/a", "app/b"]));
    assert_eq!(shop.json("project show")["settings"]["link_minutes"], 5);
    shop.ok("apply --yes");
    assert_eq!(shop.state("message.send"), "ask default");
    assert_eq!(shop.json("project show")["settings"]["link_minutes"], 20);
}

#[test]
fn apply_does_not_loosen_an_emergency_off_without_force() {
    let shop = Sandbox::new();
    shop.ok("set repo.read off");
    for policy in ["", "[connectors.github.tools]\n'repo.read' = 'ask'"] {
        shop.write("permitctl.toml", format!("version = 1\n{policy}"));
        shop.run("apply --yes").exits(3).says("github/repo.read").says("--force");
    }
    assert_eq!(shop.state("repo.read"), "off set");
    shop.ok("apply --yes --force");
    shop.write("permitctl.toml", "version = 1");
    shop.ok("apply --yes");
}

#[test]
fn a_confirmed_save_fails_if_its_plan_has_changed() {
    use permitctl::analysis::Edit;
    use permitctl::service::{Commit, Service, Who};
    let shop = Sandbox::new();
    let mut service = Service::open(&shop.store()).unwrap();
    let who = Who::on_account(permitctl::os::account());
    let edit = Edit::Set(vec!["pr.create".parse().unwrap()], "allow".parse().unwrap());
    let plan = service.edit(&who, &edit, Commit::DryRun).unwrap();
    shop.ok("set pr.create off");
    assert_eq!(service.edit(&who, &edit, Commit::IfStill(&plan.changes)).unwrap_err().code.as_str(), "plan_changed");
    assert_eq!(shop.state("pr.create"), "off set");
}

#[test]
fn secrets_in_a_file_go_into_the_store_and_never_come_out() {
    let shop = Sandbox::new();
    let servers = "[servers.a]\ncommand = ['x', '--api-key', 'fake-1', '--token=fake-2', 'postgres://u:fake-3@db/x']\nenv = { PLAIN = 'fake-4' }\n\
                   [servers.b]\nurl = 'https://u:fake-5@a.example/mcp?key=fake-6'\nheaders = { Authorization = 'Bearer fake-7' }";
    shop.write("permitctl.toml", format!("version = 1\n{servers}"));
    for line in [
        "check",
        "diff",
        "diff --json",
        "apply --yes",
        "export",
        "server list",
        "server show a",
        "server show b --json",
        "history --json",
        "--policy permitctl.toml export",
    ] {
        shop.ok(line).never_says("fake-");
    }
    shop.write("exported.toml", shop.ok("export").stdout);
    assert_eq!(shop.json("apply exported.toml --yes")["changes"], json!([]));
    shop.ok("diff --fail-on change");
}

#[test]
fn an_export_keeps_what_awaits_review() {
    let shop = Sandbox::new();
    shop.server("s", &["one"]);
    shop.ok("set mcp:s:one allow");
    shop.write("next.json", r#"{"tools": [{"name": "one"}, {"name": "two"}]}"#);
    shop.ok("server set s --tool-list next.json");
    shop.write("permitctl.toml", shop.ok("export").stdout);
    shop.ok("diff --fail-on change");
    shop.ok("project add copy");
    shop.ok("--project copy apply --yes");
    assert_eq!([shop.state("mcp:s:one --project copy"), shop.state("mcp:s:two --project copy")], ["ask unreviewed"; 2]);
    shop.run("--project copy simulate mcp:s:three").exits(2);
    assert_eq!(column(&shop.json("--project copy tools s"), "tool"), ["mcp:s:one", "mcp:s:two"]);
}

#[test]
fn a_diff_names_a_few_of_many_agents_for_people_and_all_in_json() {
    let shop = Sandbox::new();
    let agents: String = (10..30).map(|number| format!("[agents.a{number}]\n")).collect();
    let old = format!("version = 1\n{agents}[agents.careful]\nforbids = ['commit.push']\n");
    shop.write("new.toml", format!("{old}[connectors.github.tools]\n'commit.push' = 'off'\n"));
    shop.write("old.toml", old);
    shop.ok("diff old.toml new.toml").says("a16, a17 and 13 more  ask");
    assert_eq!(shop.json("diff old.toml new.toml")["decisions"][0]["agents"].as_array().unwrap().len(), 21);
}
