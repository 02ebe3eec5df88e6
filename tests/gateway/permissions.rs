//! Off, Allow, the wall, the list, and the names on it.

use crate::client::{Response, ran, refusal, send_http, words};
use crate::common::text;
use crate::rig::{Rig, eventually, is_running, tools};
use serde_json::json;

#[test]
fn an_off_tool_called_by_name_is_refused_and_its_server_is_not_even_started() {
    let rig = Rig::ready();
    rig.ok("set mcp:s:edit off");
    let mut client = rig.client();
    for name in ["s__edit", "S__EDIT", " s__edit "] {
        let result = client.call(name, json!({}));
        assert_eq!(refusal(&result, "refused")["state"], "off");
        assert!(words(&result).contains("Do not retry"));
    }
    assert_eq!((rig.calls("s"), rig.pids("s").len()), (0, 1));
    assert_eq!(rig.events("call").len(), 3);
}

#[test]
fn the_list_the_command_line_and_the_call_agree() {
    let rig = Rig::new();
    rig.add("s", &tools(&["a", "b", "c", "d"]), "");
    rig.trust();
    rig.ok("set mcp:s:a mcp:s:b off");
    rig.ok("agent set free --forbid mcp:s:d");
    let mut client = rig.client();
    assert_eq!(client.names(), ["s__c"]);
    assert_eq!(rig.pids("s").len(), 1, "the list comes from the store");
    for tool in ["a", "b", "c", "d"] {
        let simulated = rig.json(&format!("simulate mcp:s:{tool} --connection laptop"));
        let result = client.call(&format!("s__{tool}"), json!({}));
        assert_eq!(result["isError"] == true, simulated["decision"] == "refuse", "{tool}");
    }
    assert_eq!(rig.calls("s"), 1);
}

#[test]
fn a_change_holds_from_the_next_call_and_only_a_changed_list_is_announced() {
    let rig = Rig::ready();
    let mut client = rig.client();
    assert_eq!(client.names(), ["s__edit", "s__look"]);
    ran(client.call("s__look", json!({})));
    rig.ok("set github/commit.push off");
    std::thread::sleep(std::time::Duration::from_millis(600));
    assert!(client.unclaimed().is_empty());
    rig.ok("set mcp:s:look off");
    refusal(&client.call("s__look", json!({})), "refused");
    client.notice("tools/list_changed");
    assert_eq!(client.names(), ["s__edit"]);
}

#[test]
fn a_modern_client_hears_of_changes_on_its_subscription() {
    let rig = Rig::ready();
    let mut client = rig.modern_client();
    assert_eq!(client.ask("server/discover", json!({}))["result"]["supportedVersions"][0], "2026-07-28");
    let list = client.ask("tools/list", json!({}))["result"].take();
    assert_eq!(
        [&list["resultType"], &list["ttlMs"], &list["cacheScope"]],
        [&json!("complete"), &json!(0), &json!("private")]
    );
    let id = client.begin(
        "subscriptions/listen",
        json!({ "notifications": { "toolsListChanged": true, "promptsListChanged": true } }),
    );
    assert_eq!(client.notice("subscriptions/acknowledged")["notifications"], json!({ "toolsListChanged": true }));
    rig.ok("set mcp:s:edit off");
    assert_eq!(client.notice("tools/list_changed")["_meta"]["io.modelcontextprotocol/subscriptionId"], id);
    client.finish().exits(0).says(r#""resultType":"complete""#);
}

#[test]
fn the_wall_gives_a_link_that_opens_and_a_grant_needs_no_reconnect() {
    let rig = Rig::with_server();
    rig.connect("laptop", "read-only");
    let mut client = rig.client();
    assert_eq!(client.names(), ["s__look"]);
    let result = client.call("s__edit", json!({}));
    let wall = refusal(&result, "permission_required");
    let mut structured = result["structuredContent"].clone();
    let instructions = text(&structured.as_object_mut().unwrap().shift_remove("instructions").unwrap());
    assert!(structured == *wall && instructions.contains("Tell the user") && words(&result).starts_with(&instructions));
    assert_eq!(
        [&wall["project"], &wall["attempting"], &wall["missingScopes"][0]["scope"]],
        ["shop", "mcp:s:edit", "mcp:s:edit"]
    );
    let link = text(&wall["approvalUrl"]);
    assert!(words(&result).contains(&link) && words(&result).contains("missingScopes"));
    assert!(!words(&result).contains("permitctl "), "no command is named");

    let (address, path) = link.strip_prefix("http://").unwrap().split_once('/').unwrap();
    assert!(Response::read(send_http(address, &format!("GET /{path}"), &[], "")).status < 400);
    for wanted in
        [json!({ "tool": "s__edit" }), json!({ "permissions": ["mcp:s:edit"] }), json!({ "tool": "mcp:s:edit" })]
    {
        assert_eq!(client.call("request_permissions", wanted)["structuredContent"]["approvalUrl"], link);
    }
    refusal(&client.call("run_approved", json!({ "token": wall["token"] })), "not_a_signature");

    rig.approve(&wall["token"]);
    client.notice("tools/list_changed");
    assert_eq!(client.names(), ["s__edit", "s__look"]);
    assert_eq!(client.call("request_permissions", json!({ "tool": "s__edit" }))["structuredContent"]["needed"], false);
    refusal(&client.call("s__edit", json!({})), "signature_required");
    assert_eq!(rig.calls("s"), 0);
}

#[test]
fn a_tool_with_an_output_schema_gets_its_refusal_without_structured_content() {
    let rig = Rig::new();
    let mut script = tools(&["typed"]);
    script["tools"][0]["outputSchema"] = json!({ "type": "object", "required": ["n"] });
    rig.add("s", &script, "");
    rig.connect("laptop", "read-only");
    let result = rig.client().call("s__typed", json!({}));
    refusal(&result, "permission_required");
    assert!(result.get("structuredContent").is_none());
}

#[test]
fn any_name_is_listed_legally_and_reaches_its_server_unchanged() {
    let long = "x".repeat(200);
    let names = ["list-open-orders", "db__dump", "shop/find", "shop_find", "shop.find", "größe", "run_approved", &long];
    let rig = Rig::new();
    rig.add("s", &tools(&names), "--prefix ''");
    rig.trust();
    let mut client = rig.client();
    let listed = client.names();
    let is_legal =
        |name: &String| name.len() <= 48 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    assert!(listed.iter().all(is_legal), "{listed:?}");
    let mut reached: Vec<_> = listed.iter().map(|name| words(&ran(client.call(name, json!({}))))).collect();
    let mut wanted = names.to_vec();
    reached.sort();
    wanted.sort_unstable();
    assert_eq!(reached, wanted);
    assert_eq!(words(&client.call("shop_find", json!({}))), "shop_find");
    rig.ok("set mcp:s:db__dump off");
    refusal(&client.call("db__dump", json!({})), "refused");
}

#[test]
fn namesakes_keep_their_own_states_and_a_wire_name_is_never_reassigned() {
    let rig = Rig::new();
    rig.add("wiki", &tools(&["search"]), "--prefix ''");
    rig.add("crm", &tools(&["search"]), "--prefix ''");
    rig.trust();
    let mut client = rig.client();
    let crm = client.names().remove(0);
    rig.ok("set mcp:crm:search off");
    refusal(&client.call(&crm, json!({})), "refused");
    ran(client.call("search", json!({})));
    assert_eq!((rig.calls("wiki"), rig.calls("crm")), (1, 0));

    rig.ok("server remove wiki");
    rig.ok("reset mcp:crm:search");
    assert_eq!(client.ask("tools/call", json!({ "name": "search" }))["error"]["code"], -32602);
    assert_eq!(client.names(), [crm]);
    eventually("the removed server stops", || !is_running(rig.pid("wiki")));
    rig.ok("server set crm --prefix c_");
    assert_eq!(client.names(), ["c_search"]);
}

#[test]
fn a_long_list_comes_in_pages() {
    let rig = Rig::new();
    let tool = |number| json!({ "name": format!("t{number:04}"), "description": "d".repeat(1_000) });
    rig.write("big.json", json!({ "tools": (0..1_200).map(tool).collect::<Vec<_>>() }).to_string());
    rig.ok("server add big --tool-list big.json");
    rig.server("small", &["last"]);
    rig.connect("laptop", "changes");
    let mut client = rig.client();
    let first = client.ask("tools/list", json!({}))["result"].take();
    assert!(first["nextCursor"].is_string());
    assert_eq!(first["tools"][4]["inputSchema"], json!({ "type": "object" }), "clients reject a list without this");
    let wanted = (0..1_200).map(|number| format!("big__t{number:04}")).chain(["small__last".to_owned()]);
    assert_eq!(client.names(), wanted.collect::<Vec<_>>());
    assert_eq!(client.ask("tools/list", json!({ "cursor": "nonsense" }))["error"]["code"], -32602);
    assert!(words(&client.call("small__last", json!({}))).contains("known only by a saved tool list"));
}

#[test]
fn a_disconnected_assistant_can_call_nothing_and_loses_its_servers() {
    let rig = Rig::ready();
    let mut client = rig.client();
    ran(client.call("s__look", json!({})));
    rig.ok("connection remove laptop");
    refusal(&client.call("s__look", json!({})), "disconnected");
    eventually("its server stops", || !is_running(rig.pid("s")));
    rig.run("mcp --connection laptop").exits(2).says("unknown connection");
}
