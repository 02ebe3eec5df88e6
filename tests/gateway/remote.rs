//! Servers behind Streamable HTTP.

use crate::client::{cancellation, ran, refusal, words};
use crate::common::text;
use crate::fixture::Remote;
use crate::rig::{Rig, eventually, tools, with};
use serde_json::{Value, json};

fn remote(script: &Value) -> (Rig, Remote) {
    let rig = Rig::new();
    let remote = Remote::start(rig.script("s", script));
    rig.ok(&format!("server add s --url {} --header 'Authorization=Bearer fake-456'", remote.url));
    rig.trust();
    (rig, remote)
}

#[test]
fn both_styles_relay_calls_announcements_and_cancellations() {
    for (style, events, cancelled) in [
        ("legacy", false, "notifications/cancelled"),
        ("legacy", true, "notifications/cancelled"),
        ("modern", true, "stream closed"),
    ] {
        let script = |names| with(with(tools(names), "style", style), "events", events);
        let (rig, remote) = remote(&script(&["t"]));
        let mut client = rig.client();
        assert_eq!(client.names(), ["s__t"]);
        assert_eq!(ran(client.call("s__t", json!({ "n": 1 })))["structuredContent"]["n"], 1);
        if events {
            client.ask(
                "tools/call",
                json!({ "name": "s__t", "arguments": { "do": "progress" }, "_meta": { "progressToken": 9 } }),
            );
            assert_eq!(client.notice("progress")["progressToken"], 9);
        }
        let (before, slow) = (rig.calls("s"), client.begin_call("s__t", json!({ "do": "hang" })));
        eventually("it is sent", || rig.calls("s") > before);
        client.send(cancellation(slow));
        eventually(&format!("the {style} server is told"), || rig.received("s", cancelled).len() == 1);

        rig.script("s", &script(&["t", "u"]));
        eventually("the new tool is listed", || remote.announce() && client.names().len() == 2);
        client.finish().exits(0).never_says("fake-456");
        assert_eq!(rig.log("s").contains("delete /mcp"), style == "legacy");
    }
}

#[test]
fn a_modern_server_gets_headers_for_its_own_name_of_the_tool_and_its_own_key() {
    let mut script = with(tools(&["größe"]), "style", "modern");
    script["tools"][0]["inputSchema"]["properties"] =
        json!({ "region": { "type": "string", "x-mcp-header": "Region" } });
    let (rig, _remote) = remote(&script);
    let served = rig.serve(&text(&rig.json("connection rotate laptop")["key"]));
    let params = json!({ "name": "s__gr__e", "arguments": { "region": "eu" } });
    ran(crate::client::Response::read(served.send_modern("tools/call", params, &[("mcp-param-region", "eu")])).json()
        ["result"]
        .take());
    let head = text(&rig.received("s", "tools/call")[0]["head"]);
    for line in [
        "mcp-name: =?base64?z3ldtsofzq==?=",
        "mcp-param-region: eu",
        "mcp-method: tools/call",
        "authorization: bearer fake-456",
    ] {
        assert!(head.contains(line), "{line} in {head}");
    }
    assert!(!rig.log("s").contains("pck_"));
}

#[test]
fn no_failure_makes_a_call_go_out_twice() {
    let (rig, remote) = remote(&tools(&["t"]));
    let mut client = rig.client();
    assert_eq!(refusal(&client.call("s__t", json!({ "do": "crash" })), "server_failed")["outcome"], "unknown");
    remote.forget_sessions();
    assert!(words(&client.call("s__t", json!({}))).contains("no longer accepts its session"));
    ran(client.call("s__t", json!({})));
    rig.script("s", &with(tools(&["t"]), "key", "bearer another"));
    assert!(words(&client.call("s__t", json!({}))).contains("HTTP 401"));
    assert_eq!(rig.calls("s"), 4);
    assert_eq!(rig.outcomes(4), ["unknown", "not_sent", "ok", "not_sent"]);
}

#[test]
fn a_url_may_hold_a_login_or_be_moved_and_errors_never_show_it() {
    let rig = Rig::new();
    let remote = Remote::start(rig.script("s", &with(tools(&["t"]), "key", "basic bwu6zmfrzs00nty=")));
    rig.run(&format!("server add s --url {}?key=fake-456", remote.url))
        .exits(7)
        .says("HTTP 401")
        .says("--header")
        .never_says("fake-456");
    let moved = remote.url.replace("/mcp", "/moved").replace("//", "//me:fake-456@");
    rig.ok(&format!("server add s --url {moved}")).never_says("fake-456");
    assert_eq!(rig.json("server show s")["tools"], 1);
}

#[test]
fn a_stream_that_breaks_off_is_resumed_after_its_last_whole_event() {
    let (rig, _remote) = remote(&with(tools(&["t"]), "events", true));
    assert_eq!(ran(rig.client().call("s__t", json!({ "do": "break off", "n": 5 })))["structuredContent"]["n"], 5);
    assert_eq!(rig.calls("s"), 1);
}

#[test]
fn a_reply_over_the_limit_fails_only_its_call() {
    for events in [false, true] {
        let (rig, _remote) = remote(&with(tools(&["t"]), "events", events));
        let mut client = rig.client();
        assert!(words(&client.call("s__t", json!({ "do": "size", "bytes": 65 << 20 }))).contains("limit of 64 MiB"));
        ran(client.call("s__t", json!({})));
    }
}

#[test]
fn a_tool_with_an_illegal_header_mark_is_left_out() {
    let marked = |kind: &str, mark: &str| json!({ "type": kind, "x-mcp-header": mark });
    let schemas = [
        (
            "legal",
            json!({ "a": { "properties": { "b": marked("integer", "B") } }, "x-mcp-header": { "default": marked("", "") } }),
        ),
        ("number", json!({ "a": marked("number", "A") })),
        ("empty", json!({ "a": marked("string", "") })),
        ("spaced", json!({ "a": marked("string", "A B") })),
        ("twice", json!({ "a": marked("string", "A"), "b": marked("string", "a") })),
        ("listed", json!({ "a": { "items": marked("string", "A") } })),
    ];
    let tool =
        |(name, properties)| json!({ "name": name, "inputSchema": { "type": "object", "properties": properties } });
    let (rig, _remote) = remote(&json!({ "style": "modern", "tools": schemas.map(tool) }));
    rig.ok("server sync s").says("twice has an illegal x-mcp-header");
    let mut client = rig.client();
    assert_eq!(client.names(), ["s__legal"]);
    ran(client.call("s__legal", json!({ "a": { "b": 42.0 } })));
    assert!(text(&rig.received("s", "tools/call")[0]["head"]).contains("mcp-param-b: 42\r"));
}
