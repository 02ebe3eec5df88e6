//! Connections, modes and the wall.

use crate::common::{Enrolled, Sandbox, text};
use serde_json::json;

/// The editor `ed`, with the connection `laptop`.
pub fn connected(mode: &str) -> (Sandbox, Enrolled) {
    let shop = Sandbox::with_team();
    let ed = shop.enroll("ed");
    shop.ok(&format!("--as ed connection add laptop --mode {mode} --code {}", ed.code()));
    (shop, ed)
}

fn mode(shop: &Sandbox) -> String {
    text(&shop.json("connection show laptop")["mode"])
}

#[test]
fn connecting_takes_a_code_and_shows_the_key_once() {
    let shop = Sandbox::new();
    shop.run("connection add laptop --mode read-only").exits(3).says("permitctl enroll");
    let alice = shop.enroll("alice");
    shop.run("connection add laptop --mode custom").exits(3).says("--code");
    assert_eq!(shop.json("connection list"), json!([]));
    let made = shop.json(&format!("connection add laptop --mode read-only --code {}", alice.code()));
    assert_eq!(
        [&made["name"], &made["person"], &made["project"], &made["mode"]],
        ["laptop", "alice", "shop", "read-only"]
    );
    let key = text(&made["key"]);
    shop.ok("connection show laptop --json").never_says(&key);
    assert!(!String::from_utf8_lossy(&std::fs::read(shop.store()).unwrap()).contains(&key));
    assert_ne!(text(&shop.json("connection rotate laptop")["key"]), key);
}

#[test]
fn connections_with_the_same_scopes_are_each_judged_by_their_own_person() {
    let (shop, ed) = connected("changes");
    shop.ok(&format!("--as ed connection add phone --mode read-only --code {}", ed.code()));
    shop.ok(&format!("connection add desk --mode changes --code {}", shop.enroll("alice").code()));
    let modes =
        || Vec::from_iter(shop.json("connection list").as_array().unwrap().iter().map(|row| text(&row["mode"])));
    assert_eq!(modes(), ["changes", "changes", "read-only"]);
    shop.ok("member set ed --role viewer").says("laptop").never_says("desk").never_says("phone");
    assert_eq!(modes(), ["changes", "read-only", "read-only"]);
}

#[test]
fn a_mode_is_read_off_the_scopes() {
    let (shop, ed) = connected("changes");
    assert_eq!(mode(&shop), "changes");
    assert_eq!(shop.decides("pr.create --connection laptop"), "ask permission");
    for walled in ["commit.push", "vercel/domain.verify", "refunds.create"] {
        assert_eq!(shop.decides(&format!("{walled} --connection laptop")), "permission_required wall");
    }
    shop.ok("connection set laptop --remove slack:edit");
    assert_eq!(mode(&shop), "custom");
    shop.ok(&format!("--as ed connection set laptop --add slack:edit --code {}", ed.code()));
    assert_eq!(mode(&shop), "changes");
}

#[test]
fn read_only_wins_a_tie() {
    let shop = Sandbox::with_team();
    shop.ok(&format!("--as vi connection add laptop --mode changes --code {}", shop.enroll("vi").code()));
    assert_eq!(mode(&shop), "read-only");
}

#[test]
fn widening_takes_its_own_person_and_a_code_and_narrowing_neither() {
    let (shop, ed) = connected("read-only");
    shop.run(&format!("connection set laptop --mode changes --code {}", shop.enroll("alice").code()))
        .exits(3)
        .says("only ed");
    shop.run("--as ed connection set laptop --mode changes").exits(3).says("--code");
    shop.run("--as ed connection set laptop --add github:admin").exits(3).says("ask an admin");
    assert_eq!(
        shop.json(&format!("--as ed connection set laptop --mode changes --code {}", ed.code()))["widens"],
        true
    );
    for line in
        ["connection set laptop --mode read-only", "connection remove laptop", "guard repo.read --connection laptop"]
    {
        shop.run(&format!("--as vi {line}")).exits(3);
    }
    shop.run("connection rotate laptop").exits(3);
    assert_eq!(shop.json("connection set laptop --mode read-only")["widens"], false);
    shop.ok("connection remove laptop");
}

#[test]
fn a_lost_scope_leaves_for_good() {
    let (shop, _) = connected("changes");
    shop.ok("member set ed --role viewer").says("-github:edit");
    shop.ok("member set ed --role owner");
    assert_eq!(mode(&shop), "read-only");
}

#[test]
fn a_new_server_names_the_connections_that_lack_it_and_its_scopes_go_with_it() {
    let (shop, ed) = connected("read-only");
    shop.write("s.json", crate::common::tool_list(&["one"]));
    shop.ok("server add s --tool-list s.json").says("permitctl connection set laptop --mode read-only");
    assert_eq!(mode(&shop), "custom");
    shop.ok(&format!("--as ed connection set laptop --mode read-only --code {}", ed.code()));
    shop.ok("server remove s");
    shop.ok("server add s --tool-list s.json");
    shop.ok("connection show laptop").never_says("mcp:s:view");
}

#[test]
fn only_an_owner_ties_an_agent_the_tie_wins_and_the_agent_stays() {
    let (shop, _) = connected("read-only");
    shop.ok("agent add strict --forbid repo.read");
    shop.run("--as ed connection set laptop --agent strict").exits(3);
    shop.ok("connection set laptop --agent strict");
    for flag in ["--agent default", "--autonomy autonomous"] {
        assert_eq!(shop.decides(&format!("repo.read --connection laptop {flag}")), "refuse forbidden");
    }
    shop.run("guard repo.read --connection laptop --agent default").exits(3);
    shop.run("agent remove strict").exits(3).says("in use");
    shop.write("permitctl.toml", "version = 1");
    shop.run("apply --yes").exits(3).says("in use");
    assert_eq!(shop.json("connection set laptop --no-agent")["widens"], true);
    shop.ok("agent remove strict");
}

#[test]
fn a_connection_has_its_own_scopes_in_each_project() {
    let shop = Sandbox::new();
    let alice = shop.enroll("alice");
    shop.ok(&format!("connection add laptop --mode changes --code {}", alice.code()));
    shop.ok("project add lab");
    shop.run("--project lab guard repo.read --connection laptop").exits(2);
    assert!(
        shop.json(&format!("--project lab connection add laptop --mode read-only --code {}", alice.code()))
            .get("key")
            .is_none()
    );
    assert_eq!(shop.decides("pr.create --connection laptop --project lab"), "permission_required wall");
    assert_eq!(shop.decides("pr.create --connection laptop --project shop"), "ask permission");
    assert_eq!(shop.json("connection remove laptop")["changes"].as_array().unwrap().len(), 2);
}

#[test]
fn the_wall_says_what_was_attempted_where_and_what_is_missing_with_one_link() {
    let (shop, _) = connected("read-only");
    let wall = shop.run("guard domain.dns --connection laptop --json").exits(5).json();
    assert_eq!(
        [&wall["decision"], &wall["project"], &wall["attempting"]],
        ["permission_required", "shop", "vercel/domain.dns"]
    );
    let missing = json!([
        { "scope": "domains:edit", "label": "Change domains and DNS", "canMakeChanges": true },
        { "scope": "vercel:admin", "label": "Take critical actions in vercel", "canMakeChanges": true },
    ]);
    assert_eq!(wall["missingScopes"], missing);
    assert_eq!(text(&wall["approvalUrl"]), format!("http://127.0.0.1:7464/connect/approve/{}", text(&wall["token"])));
    assert_eq!(
        shop.token_for("--as ed token mint grant --connection laptop --scope vercel:admin domains:edit", 0),
        text(&wall["token"])
    );
}

#[test]
fn only_a_view_scope_is_listed_as_making_no_changes() {
    let scopes = Sandbox::new().json("scopes");
    let marks = scopes.as_array().unwrap().iter().map(|scope| format!("{} {}", scope["kind"], scope["canMakeChanges"]));
    let marks: std::collections::BTreeSet<_> = marks.collect();
    assert_eq!(Vec::from_iter(marks), [r#""admin" true"#, r#""edit" true"#, r#""view" false"#]);
}

#[test]
fn setting_the_custom_mode_keeps_just_the_scopes_that_are_named() {
    let shop = Sandbox::new();
    shop.ok(&format!("connection add laptop --mode changes --code {}", shop.enroll("alice").code()));
    shop.run("connection set laptop --mode custom").exits(2).says("--add");
    shop.run("connection set laptop --mode custom --remove slack:edit").exits(2);
    assert_eq!(shop.json("connection show laptop")["mode"], "changes");
    shop.ok("connection set laptop --mode custom --add github:view");
    assert_eq!(shop.json("connection show laptop")["scopes"], serde_json::json!(["github:view"]));
}
