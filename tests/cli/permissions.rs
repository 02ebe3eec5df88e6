//! Setting permissions: one test for each rule.

use crate::column;
use crate::common::Sandbox;
use serde_json::json;

#[test]
fn the_catalogue_has_8_read_11_write_and_4_critical_tools() {
    let tools = Sandbox::new().json("tools");
    let count = |level| column(&tools, "level").iter().filter(|found| *found == level).count();
    assert_eq!((count("read"), count("write"), count("critical")), (8, 11, 4));
    let find = |name: &str| tools.as_array().unwrap().iter().find(|tool| tool["tool"] == name).unwrap().clone();
    assert_eq!(find("stripe/refunds.create")["scopes"], json!(["refunds:edit"]));
    assert_eq!(find("vercel/domain.dns")["scopes"], json!(["domains:edit", "vercel:admin"]));
    assert_eq!(find("github/commit.push")["scopes"], json!(["github:admin"]));
    assert_eq!(tools.as_array().unwrap().iter().filter(|tool| tool["money"] == true).count(), 1);
}

#[test]
fn the_catalogue_is_written_as_a_projects_own_connectors_are() {
    let sandbox = Sandbox::empty();
    let renamed = include_str!("../../src/policy/catalogue.toml")
        .replace("[connectors.", "[connectors.my-")
        .replace("s:edit", "s:mine");
    sandbox.write("permitctl.toml", renamed);
    assert_eq!(sandbox.json("--policy permitctl.toml tools").as_array().unwrap().len(), 2 * 23);
}

#[test]
fn with_nothing_set_read_is_allow_and_the_rest_is_ask() {
    for tool in Sandbox::new().json("tools").as_array().unwrap() {
        assert_eq!(tool["state"], if tool["level"] == "read" { "allow" } else { "ask" });
        assert_eq!(tool["source"], "default");
    }
}

#[test]
fn a_setting_belongs_to_one_project_connector_and_tool() {
    let shop = Sandbox::new();
    shop.run("set domain.verify off").exits(2).says("resend/domain.verify").says("vercel/domain.verify");
    shop.ok("set vercel/domain.verify OFF");
    assert_eq!([shop.state("vercel/domain.verify"), shop.state("resend/domain.verify")], ["off set", "ask default"]);
    shop.ok("project add other");
    assert_eq!(shop.state("vercel/domain.verify --project other"), "ask default");
}

#[test]
fn set_stores_a_setting_that_equals_the_default_and_only_reset_removes_it() {
    let shop = Sandbox::new();
    shop.ok("set repo.read issues.list payments.list allow");
    assert_eq!(shop.state("repo.read"), "allow set");
    shop.ok("reset repo.read");
    assert_eq!([shop.state("repo.read"), shop.state("issues.list")], ["allow default", "allow set"]);
    shop.ok("reset --connector github");
    assert_eq!([shop.state("issues.list"), shop.state("payments.list")], ["allow default", "allow set"]);
}

#[test]
fn each_section_offers_only_its_buttons() {
    let shop = Sandbox::new();
    shop.server("s", &["one"]);
    let offered =
        ["read allow", "read ask", "write ask", "write off", "critical ask", "unclassified ask", "unclassified off"];
    for level in ["read", "write", "critical", "unclassified"] {
        for state in ["off", "ask", "allow"] {
            let connector = if level == "unclassified" { "mcp:s" } else { "github" };
            let run = shop.run(&format!("section {connector} {level} {state}"));
            if offered.contains(&format!("{level} {state}").as_str()) {
                run.exits(0);
                let states = column(&shop.json(&format!("tools {connector} --level {level}")), "state");
                assert!(!states.is_empty() && states.iter().all(|found| found == state));
            } else {
                run.exits(3).says("offers").says("permitctl set ");
            }
        }
    }
}

#[test]
fn a_button_sets_only_the_tools_that_are_in_the_section_now() {
    let shop = Sandbox::new();
    shop.server("s", &["early", "late"]);
    shop.ok("classify mcp:s:early --level write");
    shop.ok("section s write off");
    shop.ok("classify mcp:s:late --level write");
    assert_eq!([shop.state("mcp:s:early"), shop.state("mcp:s:late")], ["off set", "ask default"]);
}

#[test]
fn set_takes_no_wildcards() {
    let shop = Sandbox::new();
    shop.apply("[servers.unlisted]");
    shop.run("set 'github/*' off").exits(2).says("wildcard");
    shop.run("set 'mcp:unlisted:*' off").exits(2).says("wildcard");
}

#[test]
fn a_critical_tool_is_allowed_only_alone() {
    let shop = Sandbox::new();
    shop.run("set commit.push pr.create allow").exits(3).says("permitctl set github/commit.push allow");
    assert_eq!(shop.state("pr.create"), "ask default");
    shop.ok("set commit.push pr.create off");
    shop.ok("set commit.push allow");
}

#[test]
fn allow_on_anything_but_a_read_tool_warns() {
    let shop = Sandbox::new();
    shop.ok("set pr.create allow").says("removes review, whatever the agent's autonomy");
    shop.ok("set repo.read allow").never_says("removes review");
}

#[test]
fn only_an_owner_saves_and_all_members_read() {
    let shop = Sandbox::with_team();
    shop.server("s", &["one"]);
    shop.write("permitctl.toml", "version = 1");
    let before = shop.contents();
    let saves = [
        "set repo.read off",
        "section github write off",
        "reset repo.read",
        "classify mcp:s:one --level read",
        "agent add bot",
        "server remove s",
        "member add zed --role owner",
        "member set vi --role owner",
        "member remove alice",
        "project set link_minutes 5",
        "project set public_url https://example.com",
        "project remove --yes",
        "apply --yes",
        "history prune --before now",
        "backup copy.db",
    ];
    for person in ["ed", "vi"] {
        for save in saves {
            shop.run(&format!("--as {person} {save}")).exits(3).says("only an owner");
        }
        for read in ["tools", "connectors", "matrix", "simulate repo.read", "member list", "history", "export"] {
            shop.ok(&format!("--as {person} {read}"));
        }
    }
    assert_eq!(shop.contents(), before);
}

#[test]
fn a_command_saves_all_of_it_or_none() {
    let shop = Sandbox::new();
    let before = shop.contents();
    shop.run("set repo.read pr.craete off").exits(2).says("did you mean 'github/pr.create'");
    shop.db()
        .execute_batch("CREATE TRIGGER jam BEFORE INSERT ON history BEGIN SELECT RAISE(ABORT, 'jammed'); END")
        .unwrap();
    shop.run("set repo.read off").exits(7).says("nothing was saved");
    assert_eq!(shop.contents(), before);
}

#[test]
fn a_save_prints_only_what_it_changes_and_marks_what_widens() {
    let shop = Sandbox::new();
    shop.ok("set repo.read ask");
    let saved = shop.json("set repo.read issues.list ask");
    assert_eq!(saved["widens"], false);
    assert_eq!(column(&saved["changes"], "key"), ["github/issues.list"]);
    let saved = shop.json("set repo.read allow");
    assert_eq!(
        saved,
        json!({ "widens": true, "changes": [{ "key": "github/repo.read", "before": "ask", "after": "allow", "widens": true }] })
    );
}

#[test]
fn a_dry_run_shows_the_save_and_writes_nothing() {
    let shop = Sandbox::with_team();
    shop.server("s", &["one"]);
    for save in [
        "set pr.create allow",
        "section stripe write off",
        "agent add bot",
        "member remove ed",
        "server remove s",
        "project set link_minutes 5",
    ] {
        let before = shop.contents();
        let planned = shop.json(&format!("{save} --dry-run"));
        assert_eq!(shop.contents(), before);
        assert_eq!(shop.json(save), planned);
    }
    let nowhere = Sandbox::empty();
    nowhere.ok("init shop --dry-run");
    assert!(!nowhere.store().exists());
}

#[test]
fn thirty_saves_a_minute_are_counted_across_processes() {
    let shop = Sandbox::new();
    shop.ok("project add other");
    for round in 0..30 {
        let state = ["off", "ask"][round % 2];
        shop.ok(&format!("--project shop set repo.read {state}"));
        if round % 10 == 0 {
            // Neither of these counts.
            shop.ok(&format!("--project shop set repo.read {state}"));
            shop.run("--project shop section github critical off").exits(3);
        }
    }
    shop.run("--project shop set repo.read off").exits(6).says("seconds");
    shop.ok("--project shop set repo.read ask");
    shop.ok("--project shop agent add bot");
    shop.ok("--project other set repo.read off");
}

#[test]
fn the_database_itself_refuses_a_wrong_state_or_level() {
    let shop = Sandbox::new();
    shop.ok("set repo.read off");
    for sql in
        ["UPDATE tools SET state = 'alow'", "UPDATE tools SET level = 'admin'", "UPDATE members SET role = 'god'"]
    {
        assert!(shop.db().execute(sql, []).unwrap_err().to_string().contains("CHECK constraint"));
    }
}

#[test]
fn a_built_in_level_cannot_be_changed() {
    Sandbox::new().run("classify commit.push --level read").exits(3).says("built in");
}

#[test]
fn each_kind_of_widening_is_marked_and_its_reverse_is_not() {
    let tool = |fields: &str| format!("[connectors.crm.tools]\nsync = {{ {fields} }}");
    let scope = |fields: &str| format!("[scopes.x]\nlabel = 'X'\n{fields}");
    let test = "[[test]]\nname = 't'\ntool = 'pr.create'\nexpect = 'ask'";
    let pairs = [
        (tool("level = 'write', state = 'off'"), tool("level = 'write'")),
        (tool("level = 'write', money = true"), tool("level = 'write'")),
        (tool("level = 'critical'"), tool("level = 'write'")),
        (
            tool("level = 'write', scopes = ['crm:edit', 'domains:edit']"),
            tool("level = 'write', scopes = ['crm:edit']"),
        ),
        (scope("kind = 'edit'"), scope("kind = 'view'")),
        (scope("kind = 'edit'\narea = 'billing'"), scope("kind = 'edit'")),
        (scope("kind = 'edit'\ntier = 'platform'"), scope("kind = 'edit'")),
        (String::new(), "[settings]\neditors_sign_money = true".into()),
        (String::new(), "[settings]\nlink_minutes = 21".into()),
        (String::new(), "[settings]\nsignature_minutes = 1441".into()),
        ("[settings]\nsafe_verbs = ['get']".into(), "[settings]\nsafe_verbs = ['get', 'purge']".into()),
        ("[agents.a]\nforbids = ['app/x']".into(), "[agents.a]".into()),
        ("[agents.a]".into(), "[agents.a]\nautonomy = 'autonomous'".into()),
        ("[servers.a]".into(), "[servers.a]\n[servers.b]".into()),
        (test.into(), String::new()),
    ];
    let shop = Sandbox::empty();
    let widens = |old: &str, new: &str| {
        shop.write("old.toml", format!("version = 1\n{old}"));
        shop.write("new.toml", format!("version = 1\n{new}"));
        let diff = shop.json("diff old.toml new.toml");
        assert_ne!(diff["changes"], json!([]));
        diff["widens"] == true
    };
    for (strict, loose) in &pairs {
        assert!(widens(strict, loose) && !widens(loose, strict), "{strict} => {loose}");
    }
    let either_way = [
        ("command = ['a']", "command = ['b']"),
        ("command = ['a']\nenv = { K = 'one' }", "command = ['a']\nenv = { K = 'two' }"),
        ("url = 'https://a.example'", "url = 'https://b.example'"),
        ("url = 'https://a.example'", "url = 'https://a.example'\nheaders = { K = '${V}' }"),
    ];
    for (one, other) in either_way.map(|(one, other)| (format!("[servers.s]\n{one}"), format!("[servers.s]\n{other}")))
    {
        assert!(widens(&one, &other) && widens(&other, &one), "{one}");
    }
    assert!(widens(test, &test.replace("'ask'", "['ask', 'execute']")));
    let [implied, spelt_out] = ["level = 'write'", "level = 'write', state = 'ask'"].map(tool);
    assert!(!widens(&implied, &spelt_out) && !widens(&spelt_out, &implied));
}

#[test]
fn diff_describes_a_new_tool_and_lists_a_change_that_no_decision_shows() {
    let shop = Sandbox::empty();
    shop.write("old.toml", "version = 1\n[connectors.crm.tools]\nsync = { level = 'write' }");
    shop.write(
        "new.toml",
        "version = 1\n[connectors.crm.tools]\nsync = { level = 'write', accept = { no_effect = 'known' } }
         pay = { level = 'critical', money = true }",
    );
    let changes = &shop.json("diff old.toml new.toml")["changes"];
    assert_eq!(column(changes, "key"), ["crm/pay", "crm/sync.accept"]);
    assert_eq!(changes[0]["detail"], "new critical tool, moves money");
}
