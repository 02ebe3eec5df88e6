//! Bad input from a client, the limits, and seeded fuzzing of what the gateway parses itself.

use crate::client::{Client, modern, ran, refusal, request, words};
use crate::rig::Rig;
use permitctl::protocol::{Events, Line, Lines, Message};
use serde_json::{Value, json};

const LIMIT: usize = 64 << 20;

/// `PERMITCTL_SEED` and `PERMITCTL_ROUNDS` make a longer or another run.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(format!("PERMITCTL_{name}")).map_or(default, |value| value.parse().unwrap())
}

fn call_with(params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{params}}}"#)
}

#[test]
fn bad_messages_get_their_error_and_nothing_runs() {
    let rig = Rig::ready();
    let mut client = rig.client();
    let good = call_with(r#"{"name":"s__look"}"#);
    let nested = |depth| {
        call_with(&format!(r#"{{"name":"s__look","arguments":{{"a":{}{}}}}}"#, "[".repeat(depth), "]".repeat(depth)))
    };
    let cases = [
        (good[..good.len() - 3].to_owned(), -32700),
        (format!("{good}{good}"), -32700),
        (format!("[{good}]"), -32600),
        ("7".to_owned(), -32600),
        (good.replace("2.0", "1.0"), -32600),
        (good.replace(r#""x""#, "null"), -32600),
        (good.replace(r#""x""#, "1.5"), -32600),
        (good.replace(r#""id""#, r#""method":"ping","id""#), -32600),
        (call_with("[]"), -32602),
        (call_with("{}"), -32602),
        (call_with(r#"{"name":"nothing"}"#), -32602),
        (call_with(r#"{"name":"s__look","arguments":[1]}"#), -32602),
        (call_with(r#"{"name":"s__look","arguments":"{\"a\":"}"#), -32602),
        (call_with(r#"{"name":"s__look","arguments":{"a":1,"\u0061":2}}"#), -32602),
        (call_with(r#"{"name":"s__look","name":"s__edit"}"#), -32602),
        (call_with(r#"{"name":"s__look","Name":"edit"}"#), -32602),
        (call_with(r#"{"name":"s__look","argumentſ":{}}"#), -32602),
        (nested(128), -32602),
        (nested(200_000), -32602),
    ];
    for (line, code) in cases {
        client.send(&line);
        assert_eq!(client.find(|_| true).0["error"]["code"], code, "{line:.200}");
    }
    client.write(b"\xff\xfe\n");
    assert_eq!(client.reply(Value::Null)["error"]["code"], -32700);
    client.send(good.replace(r#""id":"x","#, ""));
    assert!(client.unclaimed().is_empty());
    assert_eq!(rig.calls("s"), 0);
    client.send(format!("\n\u{feff}{}\r", nested(100)));
    ran(client.reply("x")["result"].take());
}

#[test]
fn a_client_must_say_which_revision_it_speaks() {
    let rig = Rig::ready();
    let mut client = Client::start(rig.command("mcp --connection laptop"));
    assert_eq!(client.ask("tools/call", json!({ "name": "s__look" }))["error"]["code"], -32602);
    let mut params = modern(json!({}));
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = "2099-01-01".into();
    let error = client.ask("tools/list", params)["error"].take();
    assert_eq!((&error["code"], &error["data"]["supported"][0]), (&json!(-32022), &json!("2026-07-28")));
    for (asked, given) in [("2024-11-05", "2024-11-05"), ("1999-01-01", "2025-11-25")] {
        assert_eq!(client.ask("initialize", json!({ "protocolVersion": asked }))["result"]["protocolVersion"], given);
    }
}

#[test]
fn a_clients_message_passes_at_the_limit_and_is_refused_beyond_it() {
    let rig = Rig::ready();
    let mut client = rig.client();
    let call = call_with(r#"{"name":"s__look"}"#);
    client.send(call.clone() + &" ".repeat(LIMIT - call.len()));
    ran(client.reply("x")["result"].take());
    client.write(call.as_bytes());
    let filler = vec![b' '; LIMIT];
    client.write(&filler);
    assert!(client.reply(Value::Null)["error"].to_string().contains("64 MiB"), "it is refused before it ends");
    (0..3).for_each(|_| client.write(&filler));
    client.send(call);
    let large = json!({ "do": "measure", "pad": "x".repeat(5 << 20) });
    assert!(words(&client.call("s__look", large.clone())).parse::<usize>().unwrap() > 5 << 20);
    refusal(&client.call("s__edit", large), "too_large");
    assert_eq!(rig.log("s").matches("tools/call").count(), 2);
}

#[test]
fn a_servers_message_beyond_the_limit_fails_that_server() {
    let rig = Rig::ready();
    let mut client = rig.client();
    let result = client.call("s__look", json!({ "do": "size", "bytes": LIMIT }));
    assert!(words(&result).contains("64 MiB") && refusal(&result, "server_failed")["outcome"] == "unknown");
    assert_eq!(
        client.call("s__look", json!({ "do": "size", "bytes": 5 << 20 }))["pad"].as_str().unwrap().len(),
        5 << 20
    );
}

fn mutated(random: &mut fastrand::Rng, seed: &str) -> Vec<u8> {
    const PIECES: [&str; 14] = [
        "\"",
        "\\",
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "null",
        "-",
        "\\ud800",
        "\u{0}",
        r#""name":"s__edit","#,
        r#""id":1,"#,
    ];
    let mut bytes = seed.as_bytes().to_vec();
    for _ in 0..random.usize(1..3) {
        let at = random.usize(..bytes.len());
        match random.u8(..4) {
            0 => bytes[at] = random.u8(..),
            1 => drop(bytes.drain(at..bytes.len().min(at + random.usize(1..12)))),
            _ => drop(bytes.splice(at..at, PIECES[random.usize(..PIECES.len())].bytes())),
        }
    }
    bytes
}

#[test]
fn no_mangled_message_stops_the_gateway_or_reaches_an_off_tool() {
    let rig = Rig::ready();
    rig.ok("set mcp:s:edit off");
    let (mut client, mut random) = (rig.client(), fastrand::Rng::with_seed(setting("SEED", 1)));
    let seeds = [
        request(
            7,
            "tools/call",
            json!({ "name": "s__edit", "arguments": { "a": [1, "é"] }, "_meta": { "progressToken": 1 } }),
        ),
        request("i", "tools/call", modern(json!({ "name": "s__look", "arguments": { "name": "edit" } }))),
        request(8, "tools/call", json!({ "name": "run_approved", "arguments": { "token": "abc" } })),
        request(9, "tools/list", json!({ "cursor": "mcp:s:edit" })),
        crate::client::cancellation(7),
    ];
    for round in 0..setting("ROUNDS", 3_000) {
        let seed = seeds[random.usize(..seeds.len())].to_string();
        client.write(&[mutated(&mut random, &seed), vec![b'\n']].concat());
        if round % 50 == 0 {
            client.send(request("alive", "ping", json!({})));
            client.find_raw(r#""id":"alive""#);
        }
    }
    client.finish().exits(0).never_says("panicked");
    let calls = rig.received("s", "tools/call");
    assert!(!calls.is_empty() && calls.iter().all(|call| call["params"]["name"] == "look"));
}

#[test]
fn whatever_is_taken_for_a_message_is_one_to_another_parser_too() {
    let mut random = fastrand::Rng::with_seed(setting("SEED", 2));
    let seeds = [
        r#"{"jsonrpc":"2.0","id":12,"result":{"content":[]}}"#,
        r#"{"jsonrpc":"2.0","id":"a","method":"m","params":{"b":1}}"#,
    ];
    let mut accepted = 0;
    for round in 0..setting("ROUNDS", 3_000) * 10 {
        let bytes = mutated(&mut random, seeds[round as usize % 2]);
        let (Ok(message), Ok(other)) = (Message::parse(&bytes), serde_json::from_slice::<Value>(&bytes)) else {
            continue;
        };
        accepted += 1;
        match message {
            Message::Request { method, .. } | Message::Notification { method, .. } => {
                assert_eq!(other["method"], method)
            }
            Message::Reply { answer, .. } => {
                assert_eq!(serde_json::from_str::<Value>(&answer.unwrap()).unwrap(), other["result"])
            }
        }
    }
    assert!(accepted > 100);
}

#[tokio::test]
async fn lines_and_events_read_the_same_however_the_bytes_are_cut() {
    let mut random = fastrand::Rng::with_seed(setting("SEED", 3));
    for _ in 0..setting("ROUNDS", 3_000) {
        let texts: Vec<_> = (0..5).map(|_| "x".repeat(random.usize(1..20))).collect();
        let (input, limit) = (texts.join("\n"), random.usize(1..20));
        let mut lines = Lines::new(input.as_bytes(), limit);
        for text in &texts {
            let wanted = if text.len() > limit { Line::TooLong } else { Line::Whole(text.clone().into()) };
            assert_eq!(lines.next().await.unwrap(), Some(wanted));
        }
        assert_eq!(lines.next().await.unwrap(), None);

        let end = ["\n", "\r\n", "\r"][random.usize(..3)];
        let stream: String = texts
            .iter()
            .map(|text| format!(": hi{end}data:{end}{end}id: 4{end}data: {text}{end}data:.{end}{end}"))
            .collect();
        let (mut events, size) = (Events::default(), random.usize(1..9));
        let read: Vec<_> = stream.as_bytes().chunks(size).flat_map(|piece| events.feed(piece, 100).unwrap()).collect();
        assert_eq!(read, texts.iter().map(|text| format!("{text}\n.").into_bytes()).collect::<Vec<_>>());
        assert_eq!(events.feed(&[b'x'; 200], 100), None);
    }
}

#[test]
fn past_1024_open_requests_the_next_is_refused() {
    let rig = Rig::ready();
    let mut client = rig.modern_client();
    let open: Vec<_> = (0..1_024).map(|_| client.begin("subscriptions/listen", json!({}))).collect();
    assert!(client.ask("server/discover", json!({}))["error"].to_string().contains("1024 requests are open"));
    client.send(crate::client::cancellation(open[0]));
    ran(client.call("s__look", json!({})));
}
