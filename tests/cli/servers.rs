//! Servers known by a saved tool list.

use crate::column;
use crate::common::{Sandbox, tool_list};
use serde_json::json;

#[test]
fn a_list_is_read_bare_or_in_its_reply_with_a_bom_and_crlf() {
    let shop = Sandbox::new();
    let bare = tool_list(&["a", "shop/find", "x:y"]);
    let forms = [
        bare.clone(),
        format!(r#"{{"jsonrpc":"2.0","id":1,"result":{bare}}}"#),
        format!("\u{feff}\r\n{}\r\n", bare.replace(',', ",\r\n")),
    ];
    for (index, form) in forms.iter().enumerate() {
        shop.write("list.json", form);
        shop.ok(&format!("server add s{index} --tool-list list.json"));
        assert_eq!(
            column(&shop.json(&format!("tools mcp:s{index}")), "tool"),
            ["a", "shop/find", "x:y"].map(|tool| format!("mcp:s{index}:{tool}"))
        );
        shop.ok(&format!("set mcp:s{index}:shop/find mcp:s{index}:x:y off"));
    }
}

#[test]
fn a_bad_list_names_the_file_the_cause_and_leaves_the_store_alone() {
    let shop = Sandbox::new();
    let before = shop.contents();
    let cases: [(&[u8], &str); 9] = [
        (b"", "not a JSON object"),
        (b"{\"tools\": [", "line 1"),
        (b"{\"error\": {}}", "no \"tools\""),
        (br#"{"tools": [{"name": "a"}, {"title": "b"}]}"#, "tool 2"),
        (br#"{"tools": [{"name": "a"}, {"name": "A"}]}"#, "the same name"),
        (br#"{"tools": [{"name": "a", "name": "b"}]}"#, "twice"),
        (br#"{"tools": [{"name": "a\u001b[2J"}]}"#, "control character"),
        (br#"{"tools": [], "nextCursor": ""}"#, "one page"),
        (b"\xff\xfe{\0", "not UTF-8"),
    ];
    for (content, cause) in cases {
        shop.write("bad.json", content);
        shop.run("server add s --tool-list bad.json").exits(2).says("bad.json").says(cause).never_says("\u{1b}");
    }
    assert_eq!(shop.contents(), before);
}

#[test]
fn two_servers_keep_separate_states_for_one_name() {
    let shop = Sandbox::new();
    shop.server("wiki", &["search"]);
    shop.server("crm", &["search"]);
    shop.ok("set mcp:wiki:search allow");
    shop.ok("set mcp:crm:search off");
    assert_eq!([shop.state("mcp:wiki:search"), shop.state("mcp:crm:search")], ["allow set", "off set"]);
}

#[test]
fn settings_outlive_a_tools_disappearance() {
    let shop = Sandbox::new();
    shop.server("s", &["kept", "leaves"]);
    shop.ok("set mcp:s:leaves off");
    shop.write("short.json", tool_list(&["kept"]));
    shop.ok("server set s --tool-list short.json --accept");
    assert_eq!(column(&shop.json("tools s"), "tool"), ["mcp:s:kept"]);
    assert_eq!(shop.json("server show s")["gone"], json!(["leaves"]));
    shop.ok("server set s --tool-list s.json");
    assert_eq!(shop.state("mcp:s:leaves"), "off set");
}

#[test]
fn hints_are_proposals_that_a_person_confirms_and_names_are_never_guessed_from() {
    let shop = Sandbox::new();
    let tools = json!({ "tools": [
        { "name": "a", "annotations": { "readOnlyHint": true } },
        { "name": "b", "annotations": { "destructiveHint": false } },
        { "name": "c", "annotations": { "readOnlyHint": false } },
        { "name": "d", "annotations": { "readOnlyHint": true, "destructiveHint": true } },
        { "name": "e", "annotations": { "readOnlyHint": true } },
        { "name": "read_file" },
    ] });
    shop.write("s.json", tools.to_string());
    shop.ok("server add s --tool-list s.json");
    shop.ok("classify mcp:s:e --level critical");
    shop.run("classify s --from-hints").exits(2).says("--yes").says("mcp:s:a.level");
    assert_eq!(shop.state("mcp:s:a"), "none none");
    shop.ok("classify s --from-hints --yes");
    assert_eq!(
        column(&shop.json("tools s"), "level"),
        ["read", "write", "critical", "critical", "critical", "unclassified"]
    );
}

#[test]
fn only_like_links_a_connector_and_an_unlinked_rule_says_that_it_governs_nothing() {
    let shop = Sandbox::new();
    shop.ok("set pr.create off").never_says("governs nothing");
    shop.server("gh", &["push_files"]);
    let linked = || shop.json("connectors")[0]["linked"] == true;
    shop.ok("set commit.push off").says("governs nothing in the gateway");
    assert!(!linked());
    shop.ok("classify mcp:gh:push_files --like github/commit.push");
    assert!(linked());
    shop.ok("set commit.push ask").never_says("governs nothing");
    shop.run("classify pr.create --like commit.push").exits(2);
    shop.run("classify mcp:gh:push_files --like mcp:gh:push_files").exits(2);
}

#[test]
fn a_server_that_an_agent_names_a_tool_of_is_not_removed_from_under_it() {
    let shop = Sandbox::new();
    shop.server("s", &["drop"]);
    shop.ok("agent add a --forbid mcp:s:drop");
    shop.run("server remove s").exits(3).says("--unforbid");
    shop.ok("agent set a --unforbid mcp:s:drop");
    shop.ok("server remove s");
    let left: i64 = shop
        .db()
        .query_row("SELECT (SELECT count(*) FROM tools) + (SELECT count(*) FROM definitions)", [], |row| row.get(0))
        .unwrap();
    assert_eq!(left, 0);
}

#[test]
fn changes_made_to_one_server_at_the_same_moment_are_all_kept() {
    let shop = Sandbox::new();
    shop.ok("server add s --no-sync -- program");
    let racers: Vec<_> =
        (0..12).map(|number| shop.command(&format!("server set s --env V{number}=x")).spawn().unwrap()).collect();
    for racer in racers {
        assert!(racer.wait_with_output().unwrap().status.success());
    }
    assert_eq!(shop.json("server show s")["env"].as_object().unwrap().len(), 12);
}

#[test]
fn a_tool_typed_as_a_client_shows_it_gets_a_suggestion_and_a_command_without_dashes_the_usage() {
    let shop = Sandbox::new();
    shop.server("files", &["write_file"]);
    shop.run("set mcp__permitctl__files__write_file off").exits(2).says("did you mean 'mcp:files:write_file'?");
    shop.run("server add git uvx mcp-server-git").exits(2).says("|-- <COMMAND>...");
}

#[test]
fn only_owners_are_shown_how_a_server_is_reached() {
    let shop = Sandbox::with_team();
    shop.ok("server add s --no-sync --env LEVEL=high -- private-program").says("in clear: private-program");
    shop.ok("server set s -- private-program --token fake-1").says("in clear: private-program --token '${TOKEN}'");
    for line in ["server list", "server show s"] {
        shop.ok(line).says("private-program");
        shop.ok(&format!("--as ed {line}")).says("shown only to owners").never_says("private-program");
        shop.ok(&format!("--as vi {line} --json")).says(r#""hidden":true"#).never_says("private-program");
    }
    shop.run("--as ed server set s --env LEVEL=low").exits(3).says("only an owner");
}
