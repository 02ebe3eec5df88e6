//! What passes through, and how it is recorded.

use crate::client::{Client, cancellation, hello, ran, refusal, request, words};
use crate::rig::{Rig, eventually, tools, with};
use serde_json::{Value, json};

#[test]
fn arguments_and_results_pass_through_to_the_byte() {
    let rig = Rig::ready();
    let mut client = rig.client();
    let arguments = r#"{"z": 1.10, "big":123456789012345678901234567890,"a":"\u00e9\/", "e":1E+2}"#;
    let params = format!(r#"{{"name":"s__look","arguments":{arguments},"extra":[1.0],"_meta":{{"trace":"t-1"}}}}"#);
    client.send(format!(r#"{{"jsonrpc":"2.0","id":"1","method":"tools/call","params":{params}}}"#));
    assert!(client.find(|reply| reply["id"] == "1").1.contains(arguments));
    assert!([arguments, r#""extra":[1.0]"#, r#""trace":"t-1""#].iter().all(|part| rig.log("s").contains(part)));

    let result = r#"{"content":[{"type":"hologram","n":1.50}],"novel":{"a": 9007199254740993},"isError":true}"#;
    let id = client.begin_call("s__look", json!({ "do": "result", "json": result }));
    assert!(client.find(|reply| reply["id"] == id).1.contains(result));
    let rejected = client.ask("tools/call", json!({ "name": "s__look", "arguments": { "do": "reject" } }));
    assert_eq!(rejected["error"], json!({ "code": -31000, "message": "no", "data": [1] }));
    client.ask("tools/call", json!({ "name": "s__look" }));
    assert_eq!(rig.received("s", "tools/call")[3]["params"], json!({ "name": "look" }));
    assert_eq!(rig.outcomes(4), ["ok", "error", "error", "ok"]);
}

#[test]
fn either_style_of_client_works_with_every_kind_of_server() {
    let rig = Rig::new();
    let styles = ["legacy", "modern", "silent", "touchy"];
    rig.write("list.json", tools(&["t"]).to_string());
    for style in styles {
        rig.add(style, &with(tools(&["t"]), "style", style), "--tool-list list.json");
    }
    rig.add("slow", &with(with(tools(&["t"]), "style", "modern"), "startMs", 2_300), "--tool-list list.json");
    rig.trust();
    let mut begun = [rig.client(), rig.modern_client()].map(|mut client| {
        let ids = styles.iter().chain(&["slow"]).map(|style| client.begin_call(&format!("{style}__t"), json!({})));
        (ids.collect::<Vec<_>>(), client)
    });
    for (ids, client) in &mut begun {
        for id in ids {
            assert_eq!(ran(client.result(*id))["resultType"] == "complete", client.is_modern);
        }
    }
    assert!(rig.received("modern", "initialize").is_empty());
    assert!(rig.received("legacy", "tools/call").iter().all(|call| call["params"]["_meta"].is_null()));
}

#[test]
fn what_only_the_modern_style_allows_is_kept_from_a_legacy_client() {
    let rig = Rig::new();
    let mut script = with(tools(&["t"]), "style", "modern");
    script["tools"][0]["outputSchema"] = json!({ "type": "array" });
    script["tools"][0]["x-novel"] = true.into();
    rig.add("s", &script, "");
    rig.trust();
    for mut client in [rig.client(), rig.modern_client()] {
        let tool = client.ask("tools/list", json!({}))["result"]["tools"][4].take();
        let result =
            client.call("s__t", json!({ "do": "result", "json": r#"{"content":[],"structuredContent":[1]}"# }));
        assert_eq!(
            [tool.get("outputSchema").is_some(), result.get("structuredContent").is_some()],
            [client.is_modern; 2]
        );
        assert_eq!(tool["x-novel"], true);
    }
}

#[test]
fn a_server_may_continue_a_call_but_a_client_cannot_bring_its_own_state() {
    let rig = Rig::new();
    rig.add("s", &with(tools(&["t"]), "style", "modern"), "");
    rig.trust();
    let mut client = rig.modern_client();
    let params = json!({ "name": "s__t", "arguments": { "do": "resume" }, "requestState": "forged" });
    ran(client.ask("tools/call", params)["result"].take());
    let states: Vec<_> =
        rig.received("s", "tools/call").iter().map(|call| call["params"]["requestState"].clone()).collect();
    assert_eq!(states, [Value::Null, json!("half")]);
    let wants_input = r#"{"resultType":"input_required","inputRequests":{"a":{"method":"roots/list"}}}"#;
    assert!(words(&client.call("s__t", json!({ "do": "result", "json": wants_input }))).contains("not relayed"));
}

#[test]
fn progress_comes_back_under_the_clients_own_token() {
    let rig = Rig::ready();
    let mut client = rig.client();
    let params = json!({ "name": "s__look", "arguments": { "do": "progress" }, "_meta": { "progressToken": "mine" } });
    client.ask("tools/call", params);
    for step in 1..=3 {
        assert_eq!(client.notice("progress"), json!({ "progressToken": "mine", "progress": step, "total": 3 }));
    }
    client.call("s__look", json!({ "do": "progress" }));
    assert!(client.unclaimed().is_empty());
}

#[test]
fn a_cancelled_call_is_cancelled_at_its_server_and_holds_up_no_other() {
    let rig = Rig::ready();
    let mut client = rig.client();
    let slow = client.begin_call("s__look", json!({ "do": "hang" }));
    eventually("it is sent", || rig.calls("s") == 1);
    client.send(request(slow, "ping", json!({})));
    assert_eq!(client.reply(slow)["error"]["code"], -32600);
    client.send(cancellation(slow.to_string()));
    ran(client.call("s__look", json!({})));
    assert!(rig.received("s", "notifications/cancelled").is_empty(), "an id in quotes is another id");
    client.send(cancellation(slow));
    eventually("the server is told", || !rig.received("s", "notifications/cancelled").is_empty());
    assert_eq!(
        rig.received("s", "notifications/cancelled")[0]["params"]["requestId"],
        rig.received("s", "tools/call")[0]["id"]
    );
    assert_eq!(rig.outcomes(2), ["ok", "unknown"]);
    assert!(client.unclaimed().is_empty());
}

#[test]
fn only_tools_pass_in_either_direction() {
    let rig = Rig::ready();
    let mut client = rig.client();
    ran(client.call("s__look", json!({ "do": "ask" })));
    eventually("the server has its answers", || rig.log("s").contains(r#""id":"s","error":{"code":-32601"#));
    assert!(rig.log("s").contains(r#""id":"p","result":{}"#));
    for method in ["resources/read", "prompts/list", "logging/setLevel"] {
        assert_eq!(client.ask(method, json!({}))["error"]["code"], -32601);
        assert!(rig.received("s", method).is_empty());
    }
    assert!(client.unclaimed().is_empty());
}

#[test]
fn calls_that_are_piped_in_are_answered_before_the_gateway_ends() {
    let rig = Rig::ready();
    let input =
        format!("{}\r\n{}", request(1, "initialize", hello()), request(2, "tools/call", json!({ "name": "s__look" })));
    rig.write("input.jsonl", input);
    let mut command = rig.command("mcp --connection laptop");
    command.stdin(std::fs::File::open(rig.path("input.jsonl")).unwrap());
    Client::start(command).finish().exits(0).says(r#""text":"look""#);
    assert_eq!(rig.events("outcome").len(), 1);
}

#[test]
fn a_server_gets_its_own_variables_only_and_no_value_reaches_a_log() {
    let rig = Rig::new();
    rig.add(
        "s",
        &tools(&["t", "off"]),
        "--env API_KEY=fake-456 --env 'MODE=${UNSET:-plain}' --env 'PASSED=${OUTER:-none}'",
    );
    rig.ok("set mcp:s:off off");
    rig.trust();
    let mut command = rig.command("mcp --connection laptop");
    command.env("OUTER", "passed on").env("UNRELATED_TOKEN", "private");
    let mut client = Client::start(command);
    client.is_modern = true;
    let env: Value = serde_json::from_str(&words(&client.call("s__t", json!({ "do": "env" })))).unwrap();
    assert_eq!([&env["API_KEY"], &env["MODE"], &env["PASSED"]], ["fake-456", "plain", "passed on"]);
    assert!(env["UNRELATED_TOKEN"].is_null() && env["OUTER"].is_null() && env["PATH"].is_string());
    ran(client.call("s__t", json!({ "do": "noise", "token": "fake-123" })));
    refusal(&client.call("s__off", json!({ "token": "fake-123" })), "refused");
    client.finish().exits(0).says("bytes of output that is not MCP").never_says("fake-");
    for line in ["history --json", "server list --json", "server show s"] {
        rig.ok(line).never_says("fake-");
    }
    let leaky = "server add leaky --env API_KEY=fake-456 -- sh -c 'echo \"bad key $API_KEY\" >&2; echo $API_KEY'";
    rig.run(leaky).exits(7).says("bad key [secret]").says("nothing was saved").never_says("fake-");
}
