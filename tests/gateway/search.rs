//! `search_tools` and `describe_tool`.

use crate::client::{refusal, words};
use crate::common::text;
use crate::rig::{Rig, tools};
use serde_json::{Value, json};

/// The names that a search finds, and whether it says that there are more.
fn search(rig: &Rig, query: &str) -> (Vec<String>, Value) {
    let mut found = rig.client().call("search_tools", json!({ "query": query }))["structuredContent"].take();
    (found["tools"].as_array().unwrap().iter().map(|tool| text(&tool["name"])).collect(), found["more"].take())
}

#[test]
fn search_and_describe_show_what_is_not_granted_and_hide_what_is_off() {
    let rig = Rig::new();
    rig.add("s", &tools(&["read_file", "write_file", "wipe_file", "other"]), "");
    rig.ok("classify mcp:s:read_file --level read");
    rig.ok("set mcp:s:wipe_file off");
    rig.connect("laptop", "read-only");
    let mut client = rig.client();
    let result = client.call("search_tools", json!({ "query": "Write a FILE" }));
    let found = result["structuredContent"]["tools"].as_array().unwrap();
    assert_eq!((&found[0]["name"], &found[0]["granted"]), (&json!("s__write_file"), &json!(false)));
    assert_eq!((&found[1]["name"], &found[1]["granted"]), (&json!("s__read_file"), &json!(true)));
    assert!(words(&result).contains("request_permissions") && !words(&result).contains("wipe"));

    let described = client.call("describe_tool", json!({ "name": "s__write_file" }))["structuredContent"].take();
    assert_eq!(
        [&described["description"], &described["missingScopes"][0]["scope"]],
        ["About write_file", "mcp:s:edit"]
    );
    refusal(&client.call("describe_tool", json!({ "name": "s__wipe_file" })), "refused");
    refusal(&client.call("request_permissions", json!({ "tool": "s__wipe_file" })), "refused");
    refusal(&client.call("describe_tool", json!({ "name": "mcp:s:nothing" })), "unknown_tool");
    for (tool, arguments) in
        [("search_tools", json!({})), ("describe_tool", json!({ "name": 1 })), ("request_permissions", json!({}))]
    {
        refusal(&client.call(tool, arguments), "invalid_arguments");
    }
}

#[test]
fn a_search_for_a_tools_name_finds_it_first() {
    let rig = Rig::new();
    let long = "get_issue_with_a_name_that_is_too_long_for_any_client";
    rig.add("s", &tools(&["get_issue", "add_get_issue_note", long, &format!("a_{long}")]), "");
    rig.trust();
    assert_eq!(search(&rig, "Get_Issue").0[0], "s__get_issue");
    for wire in rig.client().names() {
        assert_eq!(search(&rig, &wire).0[0], wire);
    }
}

#[test]
fn refused_tools_take_no_place_in_a_search_and_do_not_count_as_more() {
    let rig = Rig::new();
    let names = Vec::from_iter((10..80).map(|number| format!("tool_{number}")));
    rig.add("s", &tools(&Vec::from_iter(names.iter().map(String::as_str))), "");
    rig.trust();
    let wires = |from: usize| Vec::from_iter(names[from..from + 20].iter().map(|name| format!("s__{name}")));
    assert_eq!(search(&rig, "about"), (wires(0), json!(true)));
    rig.ok(&format!("set mcp:s:{} off", names[..50].join(" mcp:s:")));
    assert_eq!(search(&rig, "about"), (wires(50), json!(false)));
    assert_eq!(search(&rig, ""), (wires(50), json!(false)));
}

#[test]
fn a_search_reads_the_definition_on_offer_and_not_the_one_before_it() {
    let rig = Rig::ready();
    let mut script = tools(&["look"]);
    script["tools"][0]["description"] = "Peers \"into\" things".into();
    rig.script("s", &script);
    rig.ok("server sync s");
    assert_eq!(["look", "into", "about", "edit"].map(|query| search(&rig, query).0.len()), [1, 1, 0, 0]);
}

#[test]
fn tools_that_have_no_wire_name_yet_are_found_and_listed() {
    let rig = Rig::ready();
    rig.add("t", &tools(&["more"]), "");
    rig.ok(&format!("connection set laptop --mode changes --code {}", rig.code()));
    rig.ok("server set t --prefix new_");
    let mut client = rig.modern_client();
    let found = client.call("search_tools", json!({ "query": "more" }));
    assert_eq!(found["structuredContent"]["tools"][0]["name"], "new_more");
    rig.ok("server set t --prefix newer_");
    assert_eq!(client.names(), ["s__edit", "s__look", "newer_more"]);
}
