//! A signature covers all that is sent, and is delivered at most once.

use crate::client::{Client, ran, refusal, words};
use crate::common::text;
use crate::fixture::Remote;
use crate::rig::{Rig, tools, with};
use serde_json::{Value, json};

/// The arguments of `run_approved` for a call that has just been signed.
fn signed(rig: &Rig, client: &mut Client, tool: &str, arguments: Value) -> Value {
    let token = refusal(&client.call(tool, arguments), "signature_required")["token"].clone();
    rig.approve(&token);
    json!({ "token": token })
}

fn status(rig: &Rig, run: &Value) -> String {
    text(&rig.json(&format!("token inspect {}", text(&run["token"])))["status"])
}

fn remote(script: &Value) -> (Rig, Remote, Client) {
    let rig = Rig::new();
    let remote = Remote::start(rig.script("s", script));
    rig.ok(&format!("server add s --url {}", remote.url));
    rig.connect("laptop", "changes");
    let client = rig.client();
    (rig, remote, client)
}

#[test]
fn nothing_that_the_signer_did_not_see_goes_with_a_signed_call() {
    let rig = Rig::ready();
    let mut client = rig.client();
    for by_token in [true, false] {
        let run = signed(&rig, &mut client, "s__edit", json!({ "n": 1 }));
        let (name, arguments) = if by_token { ("run_approved", run) } else { ("s__edit", json!({ "n": 1 })) };
        let meta = json!({ "account": "another", "progressToken": "unseen" });
        ran(client.ask("tools/call", json!({ "name": name, "arguments": arguments, "force": true, "_meta": meta }))["result"].take());
        let mut sent = rig.received("s", "tools/call").pop().unwrap();
        let expected = json!({ "name": "edit", "arguments": { "n": 1 }, "_meta": { "progressToken": sent["id"] } });
        assert_eq!(sent["params"].take(), expected);
    }
}

#[test]
fn a_result_cannot_ask_for_the_same_signed_call_again() {
    let again = json!({ "do": "result", "json": r#"{"content":[],"resultType":"input_required","requestState":"x"}"# });
    let (rig, _remote, mut client) = remote(&tools(&["t"]));
    let run = signed(&rig, &mut client, "s__t", again.clone());
    ran(client.call("run_approved", run));
    assert_eq!(rig.calls("s"), 1, "the older revisions have no rounds");

    let (rig, _remote, mut client) = remote(&with(tools(&["t"]), "style", "modern"));
    let run = signed(&rig, &mut client, "s__t", again);
    assert_eq!(refusal(&client.call("run_approved", run), "server_failed")["outcome"], "unknown");
    let states =
        Vec::from_iter(rig.received("s", "tools/call").iter().map(|call| call["params"]["requestState"].clone()));
    assert_eq!(states, [Value::Null, json!("x")], "a continuation goes out once");
}

#[test]
fn an_answer_that_may_follow_the_deed_is_unknown_and_uses_the_signature() {
    let script = with(tools(&["t"]), "style", "modern");
    let (rig, _remote, mut client) = remote(&script);
    let answers = [
        ("303 See Other\r\nlocation: /done", None),
        ("307 Again\r\nlocation: /mcp", None),
        ("308 Moved\r\nlocation: /elsewhere", None),
        ("409 Conflict", None),
        ("429 Slow Down", Some("half")),
        ("401 No", Some("half")),
    ];
    for (answer, round) in answers {
        rig.script("s", &with(with(script.clone(), "status", answer), "inRound", round));
        let (run, before) = (signed(&rig, &mut client, "s__t", json!({ "do": "resume" })), rig.calls("s"));
        let result = client.call("run_approved", run.clone());
        assert_eq!(refusal(&result, "server_failed")["outcome"], "unknown", "{answer}");
        assert!(!words(&result).contains("Nothing ran"));
        assert_eq!((rig.calls("s") - before, status(&rig, &run)), (1 + usize::from(round.is_some()), "used".into()));
    }
    assert_eq!(rig.outcomes(6), ["unknown"; 6]);
}

#[test]
fn a_call_that_is_turned_away_keeps_its_signature() {
    let (rig, remote, mut client) = remote(&tools(&["t"]));
    let run = signed(&rig, &mut client, "s__t", json!({}));
    for answer in [Some("429 Slow Down"), Some("401 No"), None] {
        rig.script("s", &with(tools(&["t"]), "status", answer));
        if answer.is_none() {
            remote.forget_sessions();
        }
        assert!(
            words(&client.call("run_approved", run.clone())).contains("Nothing ran, and the approval is still good")
        );
        assert_eq!(status(&rig, &run), "approved");
    }
    ran(client.call("run_approved", run.clone()));
    assert!(!words(&client.call("run_approved", run)).contains("Nothing ran"), "it did run, earlier");
    assert_eq!(rig.outcomes(4), ["not_sent", "not_sent", "not_sent", "ok"]);
    rig.ok("history verify");
}

#[test]
fn a_server_that_has_moved_gets_each_call_once() {
    let rig = Rig::new();
    let remote = Remote::start(rig.script("s", &tools(&["t"])));
    rig.ok(&format!("server add s --url {}", remote.url.replace("/mcp", "/moved")));
    rig.trust();
    ran(rig.client().call("s__t", json!({})));
    assert_eq!(rig.calls("s"), 1);
}
