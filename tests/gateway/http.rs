//! `serve`: keys, origins, sessions and streams.

use crate::client::{MODERN, Response, cancellation, hello, ran, refusal, request, send_http};
use crate::common::text;
use crate::rig::{Rig, Served, eventually, is_running, signal, tools};
use serde_json::{Value, json};

fn served() -> (Rig, Served) {
    let rig = Rig::with_server();
    let served = rig.serve(&rig.connect("laptop", "changes"));
    (rig, served)
}

fn look(arguments: Value) -> Value {
    json!({ "name": "s__look", "arguments": arguments })
}

#[test]
fn only_a_live_key_of_that_project_gets_in() {
    let (rig, served) = served();
    let hello = request(1, "initialize", hello()).to_string();
    for header in ["", "Bearer wrong", "Basic abc"] {
        let response = served.post(&[("authorization", header)], &hello);
        assert_eq!((response.status, response.header("www-authenticate")), (401, Some("Bearer".to_owned())));
    }
    let session = served.session();
    let mut legacy = Response::read(served.send("GET", &[("mcp-session-id", &session)], ""));
    let mut modern = Response::read(served.send_modern("subscriptions/listen", json!({ "notifications": {} }), &[]));
    let key = format!("Bearer {}", text(&rig.json("connection rotate laptop")["key"]));
    assert_eq!(served.post(&[("mcp-session-id", &session)], request(2, "ping", json!({}))).status, 401);
    assert_eq!((legacy.event(), std::iter::from_fn(|| modern.event()).count()), (None, 2));

    rig.ok("project add other");
    for (project, status) in [("shop", 200), ("SHOP/", 200), ("other", 401), ("nowhere", 401)] {
        let sent = send_http(&served.address, &format!("POST /mcp/{project}"), &[("authorization", &key)], &hello);
        assert_eq!(Response::read(sent).status, status, "{project}");
    }
}

#[test]
fn a_key_that_has_just_been_withdrawn_gets_401_whatever_it_sends() {
    let rig = Rig::with_server();
    let served = rig.serve(&rig.connect("laptop", "changes"));
    let mut key = text(&rig.json("connection rotate laptop")["key"]);
    let call = |params| request(1, "tools/call", params).to_string();
    let bodies = [
        call(look(json!({}))),
        call(json!({ "name": "search_tools", "arguments": { "query": "look" } })),
        call(json!({ "name": "s__unheard_of" })),
        request(1, "tools/list", json!({})).to_string(),
        cancellation(1).to_string(),
        "not JSON".to_owned(),
    ];
    for body in &bodies {
        let bearer = format!("Bearer {key}");
        let opened = served.post(&[("authorization", &bearer)], request(0, "initialize", hello()));
        let headers = [("authorization", &*bearer), ("mcp-session-id", &opened.header("mcp-session-id").unwrap())];
        ran(served.post(&headers, &bodies[0]).json()["result"].take());
        key = text(&rig.json("connection rotate laptop")["key"]);
        assert_eq!(served.post(&headers, body).status, 401, "{body}");
    }
    assert_eq!(rig.calls("s"), bodies.len());
}

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let (rig, served) = served();
    let status = |header, value| served.post(&[(header, value)], request(1, "initialize", hello())).status;
    for (header, value) in [
        ("host", "evil.example"),
        ("host", "localhost.evil.example"),
        ("host", ""),
        ("origin", "https://evil.example"),
        ("origin", "null"),
    ] {
        assert_eq!(status(header, value), 403, "{value}");
    }
    rig.run("serve --listen 0.0.0.0:0").exits(2).says("public_url");
    rig.run(&format!("serve --listen {}", served.address)).exits(7).says("cannot listen");
    rig.ok("project set public_url https://gate.example");
    for (header, value) in [
        ("host", "gate.example"),
        ("host", "[::1]:7464"),
        ("origin", "https://gate.example"),
        ("origin", "http://localhost:6274"),
    ] {
        assert_eq!(status(header, value), 200, "{value}");
    }
    assert_eq!(status("origin", "http://gate.example"), 403);
    assert!(
        text(&refusal(&served.call("s__edit", json!({})), "signature_required")["approvalUrl"])
            .starts_with("https://gate.example/")
    );
}

#[test]
fn a_legacy_session_calls_listens_and_ends() {
    let (rig, served) = served();
    let (id, call) = (served.session(), request(1, "tools/call", look(json!({}))));
    let session = [("mcp-session-id", &*id)];
    assert_eq!(served.post(&session, json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).status, 202);
    ran(served.post(&session, &call).json()["result"].take());
    assert_eq!(served.post(&[], &call).status, 400);
    assert_eq!(served.post(&[session[0], ("mcp-protocol-version", "1999-01-01")], &call).status, 400);
    let other = format!("Bearer {}", rig.connect("other", "changes"));
    assert_eq!(served.post(&[session[0], ("authorization", &other)], &call).status, 404);

    served.post(&session, request(2, "tools/list", json!({}))).json();
    rig.ok("set mcp:s:edit off");
    let mut stream = Response::read(served.send("GET", &session, ""));
    assert_eq!(stream.event().unwrap()["method"], "notifications/tools/list_changed");
    assert_eq!(Response::read(served.send("DELETE", &session, "")).status, 200);
    assert_eq!((stream.event(), served.post(&session, &call).status), (None, 404));
    assert_eq!(rig.calls("s"), 1);
}

#[test]
fn of_several_connections_just_those_whose_list_changed_hear_of_it() {
    let (rig, served) = served();
    rig.ok("agent add blind --forbid mcp:s:edit");
    rig.ok("set mcp:s:edit off");
    let kinds = [
        ("twin", "changes", true),
        ("reader", "read-only", false),
        ("tied", "changes --agent blind", false),
        ("other", "changes", true),
    ];
    let listen = |(name, mode, hears)| {
        let key = format!("Bearer {}", rig.connect(name, mode));
        let wish = json!({ "notifications": { "toolsListChanged": true } });
        let mut stream = Response::read(served.send_modern("subscriptions/listen", wish, &[("authorization", &key)]));
        assert_eq!(stream.event().unwrap()["method"], "notifications/subscriptions/acknowledged");
        (name, stream, hears)
    };
    let mut listeners = kinds.map(listen);
    rig.ok("reset mcp:s:edit");
    for (_, stream, _) in listeners.iter_mut().filter(|(.., hears)| *hears) {
        assert_eq!(stream.event().unwrap()["method"], "notifications/tools/list_changed");
    }
    for (name, mut stream, _) in listeners {
        rig.ok(&format!("connection rotate {name}"));
        assert_eq!(stream.event().unwrap()["result"]["resultType"], "complete", "{name} hears no more");
    }
}

#[test]
fn each_list_is_that_of_its_connection_its_style_and_its_moment() {
    let (rig, served) = served();
    let [writer, reader] = [("writer", "changes"), ("reader", "read-only")]
        .map(|(name, mode)| format!("Bearer {}", rig.connect(name, mode)));
    let names = |key: &str| {
        let list = Response::read(served.send_modern("tools/list", json!({}), &[("authorization", key)])).json();
        Vec::from_iter(list["result"]["tools"].as_array().unwrap()[4..].iter().map(|tool| text(&tool["name"])))
    };
    for _ in 0..2 {
        assert_eq!(names(&writer), ["s__edit", "s__look"]);
        assert_eq!(names(&reader), ["s__look"]);
        let modern = Response::read(served.send_modern("tools/list", json!({}), &[])).json();
        let legacy = served.post(&[("mcp-session-id", &served.session())], request(1, "tools/list", json!({}))).json();
        assert_eq!([modern, legacy].map(|list| list["result"].get("ttlMs").is_some()), [true, false]);
    }
    rig.ok("set mcp:s:look off");
    assert_eq!(names(&writer), ["s__edit"]);
    rig.ok("connection set writer --mode read-only");
    assert_eq!(names(&writer), [""; 0]);
}

#[test]
fn bad_requests_get_their_status_and_nothing_runs() {
    let (rig, served) = served();
    let call = request(1, "tools/call", look(json!({})));
    assert_eq!(served.post(&[], "{").status, 400);
    assert_eq!(served.post(&[], json!([call])).json()["error"]["code"], -32600);
    assert_eq!(served.post(&[("content-type", "text/plain")], &call).status, 415);
    assert_eq!(served.post(&[("content-length", "67108865")], "").status, 413);
    assert_eq!(served.post(&[("mcp-protocol-version", MODERN)], &call).json()["error"]["code"], -32602);
    assert_eq!(Response::read(served.send("GET", &[], "")).status, 405);
    assert_eq!(Response::read(served.send_modern("prompts/list", json!({}), &[])).status, 404);
    for header in
        [("mcp-name", "s__edit"), ("mcp-name", ""), ("mcp-method", "tools/list"), ("mcp-protocol-version", "")]
    {
        let response = Response::read(served.send_modern("tools/call", look(json!({})), &[header]));
        assert_eq!((response.status, response.json()["error"]["code"].take()), (400, json!(-32020)));
    }
    assert_eq!(rig.calls("s"), 0);
    assert_eq!(
        Response::read(served.send_modern("tools/call", look(json!({})), &[("mcp-name", "=?base64?c19fbG9vaw==?=")]))
            .status,
        200
    );
}

#[test]
fn a_header_that_mirrors_an_argument_must_agree_with_it() {
    let rig = Rig::new();
    let mut script = tools(&["look"]);
    script["tools"][0]["inputSchema"]["properties"] = json!({ "region": { "type": "string", "x-mcp-header": "Region" }, "n": { "type": "integer", "x-mcp-header": "N" } });
    rig.add("s", &script, "");
    let served = rig.serve(&rig.trust());
    for (given, status) in [("", 400), ("us", 400), ("eu", 200)] {
        let sent = served.send_modern("tools/call", look(json!({ "region": "eu" })), &[("mcp-param-region", given)]);
        assert_eq!(Response::read(sent).status, status);
    }
    for (given, status) in [("42", 200), ("42.0", 200), ("43", 400)] {
        let sent = served.send_modern("tools/call", look(json!({ "n": 42.0 })), &[("mcp-param-n", given)]);
        assert_eq!(Response::read(sent).status, status);
    }
    assert_eq!(rig.calls("s"), 3);
}

#[test]
fn past_1024_sessions_the_one_used_longest_ago_ends() {
    let (_rig, served) = served();
    let ping = |session: &str| served.post(&[("mcp-session-id", session)], request(1, "ping", json!({}))).status;
    let sessions: Vec<_> = (0..1_024).map(|_| served.session()).collect();
    assert_eq!(ping(&sessions[0]), 200);
    served.session();
    assert_eq!([0, 1, 2].map(|index| ping(&sessions[index])), [200, 404, 200]);
}

#[test]
fn progress_comes_as_a_stream_that_ends_with_the_reply() {
    let (_rig, served) = served();
    let mut params = look(json!({ "do": "progress" }));
    params["_meta"]["progressToken"] = 5.into();
    let mut stream = Response::read(served.send_modern("tools/call", params, &[]));
    let events: Vec<_> = std::iter::from_fn(|| stream.event()).collect();
    assert_eq!((events.len(), &events[0]["params"]["progressToken"], &events[3]["id"]), (4, &json!(5), &json!(1)));
}

#[test]
fn hanging_up_cancels_a_modern_call_but_a_legacy_one_takes_a_notification() {
    let (rig, served) = served();
    let id = served.session();
    let (session, cancelled) = ([("mcp-session-id", &*id)], || rig.received("s", "notifications/cancelled").len());
    let legacy = served.send("POST", &session, request(1, "tools/call", look(json!({ "do": "hang" }))));
    let modern = served.send_modern("tools/call", look(json!({ "do": "hang" })), &[]);
    eventually("both are sent", || rig.calls("s") == 2);
    drop((legacy, modern));
    eventually("one is cancelled", || cancelled() > 0);
    ran(served.call("s__look", json!({})));
    assert_eq!(cancelled(), 1);
    assert_eq!(served.post(&session, cancellation(1)).status, 202);
    eventually("the other is too", || cancelled() == 2);
}

#[test]
fn a_held_call_whose_client_hangs_up_never_runs() {
    let (rig, served) = served();
    let asked = served.call("s__edit", json!({}));
    let ticket = refusal(&asked, "signature_required");
    assert!(text(&ticket["approvalUrl"]).contains(&served.address));
    let held = served.send(
        "POST",
        &[("mcp-session-id", &served.session())],
        request(1, "tools/call", json!({ "name": "s__edit" })),
    );
    eventually("it is held", || rig.events("call").len() == 2);
    drop(held);
    rig.approve(&ticket["token"]);
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(rig.calls("s"), 0);
}

#[test]
fn each_connection_has_its_own_server_process_and_all_end_with_the_gateway() {
    let (rig, mut served) = served();
    let other = format!("Bearer {}", rig.connect("other", "changes"));
    for _ in 0..2 {
        ran(served.call("s__look", json!({})));
        Response::read(served.send_modern("tools/call", look(json!({})), &[("authorization", &other)])).json();
    }
    assert_eq!((rig.calls("s"), rig.pids("s").len()), (4, 3));
    signal(served.process.id(), "TERM");
    assert!(served.process.wait().unwrap().success());
    assert!(!rig.pids("s").into_iter().any(is_running));
    assert_eq!(rig.events("outcome").len(), 4);
}
