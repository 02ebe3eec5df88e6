//! Rules, as an assistant meets them.

use crate::client::{ran, refusal, words};
use crate::rig::{Rig, tools};
use serde_json::json;

#[test]
fn a_refusal_gives_the_model_the_reason_and_a_signer_sees_the_rule() {
    let rig = Rig::ready();
    rig.ok(r#"rule add no-env --tool '*' --state off --when '"*" = { path = ".env" }' --reason 'Ask for the value.'"#);
    rig.ok(
        "rule add large --tool mcp:s:look --state ask --when 'n = { min = 10, if_missing = 0 }' --reason 'It is slow.'",
    );
    let mut client = rig.client();
    ran(client.call("s__look", json!({ "path": "a", "n": 9 })));
    let refused = client.call("s__look", json!({ "paths": ["a", "b/.env"] }));
    assert_eq!(refusal(&refused, "refused")["rule"], "no-env");
    assert!(words(&refused).contains("Ask for the value."));

    let token = refusal(&client.call("s__look", json!({ "n": 10 })), "signature_required")["token"].clone();
    rig.ok(&format!("token inspect {token}")).says("the rule large asks for this call (It is slow.)");
    rig.approve(&token);
    ran(client.call("run_approved", json!({ "token": token })));
    assert_eq!(rig.calls("s"), 2);
    assert_eq!(rig.events("call").iter().filter(|row| row["rule"] == "no-env").count(), 1);
}

#[test]
fn a_tool_is_listed_if_some_call_of_it_could_run() {
    let rig = Rig::ready();
    rig.ok("rule add some --tool 'mcp:s:*' --state off --unless 'n = 1'");
    let mut client = rig.client();
    assert_eq!(client.names(), ["s__edit", "s__look"]);
    rig.ok("rule add all --tool mcp:s:edit --agent default --state off");
    client.notice("tools/list_changed");
    assert_eq!(client.names(), ["s__look"]);
    refusal(&client.call("s__edit", json!({ "n": 1 })), "refused");
    refusal(&client.call("request_permissions", json!({ "tool": "s__edit" })), "refused");
    rig.ok("agent add other");
    rig.ok("rule set all --agent other");
    client.notice("tools/list_changed");
    assert_eq!(client.names(), ["s__edit", "s__look"]);
}

#[test]
fn calls_that_share_a_commit_are_each_counted() {
    let rig = Rig::ready();
    rig.ok(r#"rule add five --tool mcp:s:look --state allow --limit 'calls = 5, per = "1h"'"#);
    rig.ok(r#"rule add then --tool mcp:s:edit --state off --after 'tool = "mcp:s:look", within = "1h"'"#);
    rig.ok("set mcp:s:edit allow");
    let mut clients = [rig.client(), rig.client()];
    ran(clients[0].call("s__edit", json!({})));
    let calls: Vec<_> = (0..16).map(|n| clients[n % 2].begin_call("s__look", json!({ "n": n }))).collect();
    let results = calls.into_iter().enumerate().map(|(n, id)| clients[n % 2].result(id));
    assert_eq!(results.filter(|result| result["isError"] != true).count(), 5);
    assert_eq!(refusal(&clients[1].call("s__edit", json!({})), "refused")["rule"], "then");
    assert_eq!(rig.calls("s"), 6);
}

#[test]
fn a_relative_path_starts_from_the_servers_own_folder() {
    let rig = Rig::new();
    rig.write("data/private/a", "");
    rig.add("s", &tools(&["read"]), "--cwd data");
    rig.trust();
    rig.ok(r#"rule add private --tool mcp:s:read --state off --when 'path = { path = "~/data/private" }'"#);
    let mut client = rig.client();
    refusal(&client.call("s__read", json!({ "path": "private/a" })), "refused");
    ran(client.call("s__read", json!({ "path": "data/private/a" })));
    rig.ok(r#"simulate mcp:s:read --args '{"path": "private/a"}' --expect refuse"#);
}
