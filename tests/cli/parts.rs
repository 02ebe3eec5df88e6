//! Commands whose answer depends on tools that they do not name.

use crate::common::Sandbox;
use serde_json::json;

#[test]
fn a_server_can_go_while_another_has_the_tool_that_an_agent_forbids() {
    let shop = Sandbox::new();
    shop.server("one", &["wipe"]);
    shop.server("two", &["wipe"]);
    shop.ok("agent add careful --forbid wipe");
    shop.ok("server remove one");
    shop.run("server remove two").exits(3).says("--unforbid wipe");
}

#[test]
fn a_change_reaches_a_tool_that_is_like_it_under_another_name() {
    let shop = Sandbox::new();
    shop.server("gh", &["open_pull"]);
    shop.ok("classify mcp:gh:open_pull --like github/pr.create");
    for line in ["set github/pr.create off", "section github write off"] {
        shop.ok(&format!("{line} --dry-run")).says("mcp:gh:open_pull");
    }
}

#[test]
fn a_slip_gets_each_of_the_nearest_names_and_its_own_connectors_first() {
    let shop = Sandbox::new();
    shop.server("one", &["send_mails", "sand_mail"]);
    shop.server("two", &["send_mail", "send_maid", "send_maids"]);
    shop.run("simulate send_mai").exits(2).says("did you mean 'mcp:two:send_maid' or 'mcp:two:send_mail'?");
    shop.run("simulate mcp:one:send_mai").exits(2).says("did you mean 'mcp:one:sand_mail' or 'mcp:one:send_mails'?");
    shop.run("history --tool x__sand_mail").exits(2).says("did you mean 'mcp:one:sand_mail'?");
}

#[test]
fn a_setting_for_a_name_that_the_server_never_listed_is_counted_as_gone() {
    let shop = Sandbox::new();
    shop.ok("server add s --no-sync -- true");
    shop.ok("set mcp:s:early mcp:s:look off");
    assert_eq!(shop.json("server list")[0]["tools"], 2);
    shop.write("s.json", json!({ "tools": [{ "name": "look" }] }).to_string());
    shop.ok("server set s --tool-list s.json");
    let row = shop.json("server list")[0].take();
    assert_eq!((&row["tools"], &row["gone"]), (&json!(1), &json!(["early"])));
}
