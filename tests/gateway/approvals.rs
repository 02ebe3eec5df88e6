//! Ask: signatures, holds, and the webhook.

use crate::client::{cancellation, ran, refusal, words};
use crate::common::text;
use crate::fixture::read_request;
use crate::rig::{Rig, eventually, tools};
use serde_json::{Value, json};
use std::io::Write;
use std::net::TcpListener;
use std::sync::mpsc;

fn token(result: &Value) -> Value {
    refusal(result, "signature_required")["token"].clone()
}

#[test]
fn a_signed_call_runs_once_from_its_stored_arguments() {
    let rig = Rig::ready();
    rig.connect("other", "changes");
    let mut client = rig.client();
    let asked = client.call("s__edit", json!({ "order": 7 }));
    let token = token(&asked);
    assert!(words(&asked).contains("run_approved") && !words(&asked).contains("permitctl "));
    rig.approve(&token);
    assert_eq!(rig.calls("s"), 0);

    let run = json!({ "token": token });
    refusal(&rig.client_with("--connection other").call("run_approved", run.clone()), "unknown_token");
    refusal(&client.call("run_approved", json!({ "token": text(&token)[..8] })), "unknown_token");
    assert_eq!(ran(client.call("run_approved", run.clone()))["structuredContent"], json!({ "order": 7 }));
    rig.ok("set mcp:s:edit allow");
    assert!(words(&client.call("run_approved", run)).contains("already used"));
    assert_eq!((rig.calls("s"), rig.outcomes(1)), (1, vec!["ok".to_owned()]));
    assert_eq!(rig.json(&format!("token inspect {}", text(&token)))["lastRun"]["outcome"], "ok");
}

#[test]
fn a_signature_covers_those_values_in_any_key_order_and_no_others() {
    let rig = Rig::ready();
    let mut client = rig.client();
    let signed = token(&client.call("s__edit", json!({ "order": 7, "id": 9_007_199_254_740_993_u64 })));
    rig.approve(&signed);
    assert_ne!(token(&client.call("s__edit", json!({ "order": 7, "id": 9_007_199_254_740_992_u64 }))), signed);
    ran(client.call("s__edit", json!({ "id": 9_007_199_254_740_993_u64, "order": 7 })));
    assert_eq!(rig.calls("s"), 1);
    assert!(rig.log("s").contains("9007199254740993"));
}

#[test]
fn held_calls_each_end_with_their_own_decision() {
    let rig = Rig::ready();
    let mut client = rig.client();
    let [earlier, later] = [1, 2].map(|n| token(&client.call("s__edit", json!({ "n": n }))));
    let retry = client.begin_call("s__edit", json!({ "n": 1 }));
    let run = client.begin_call("run_approved", json!({ "token": later }));
    ran(client.call("s__look", json!({})));
    rig.approve(&later);
    assert_eq!(ran(client.result(run))["structuredContent"]["n"], 2);
    rig.ok(&format!("token deny {} --note 'wrong order'", text(&earlier)));
    let declined = client.result(retry);
    assert_eq!(refusal(&declined, "refused")["step"], "declined");
    assert!(words(&declined).contains("wrong order"));
    assert!(words(&client.call("run_approved", json!({ "token": earlier }))).contains("wrong order"));
    assert_eq!(rig.calls("s"), 2);
}

#[test]
fn a_hold_that_runs_out_gives_the_same_link_and_expiry_is_no_denial() {
    let rig = Rig::ready();
    rig.ok("project set hold_seconds 1");
    let mut client = rig.client();
    let first = token(&client.call("s__edit", json!({})));
    assert_eq!(token(&client.call("run_approved", json!({ "token": first }))), first);
    rig.db().execute("UPDATE tokens SET expires_at = 1", []).unwrap();
    assert!(words(&client.call("run_approved", json!({ "token": first }))).contains("expired"));
    assert_ne!(token(&client.call("s__edit", json!({}))), first);
    assert!(rig.events("declined").is_empty());
}

#[test]
fn a_held_call_that_is_cancelled_or_left_never_runs() {
    let rig = Rig::ready();
    let (mut client, mut leaver) = (rig.client(), rig.client());
    let token = token(&client.call("s__edit", json!({})));
    let held = client.begin_call("s__edit", json!({}));
    leaver.begin_call("run_approved", json!({ "token": token }));
    eventually("both are held", || rig.events("call").len() == 3);
    client.send(cancellation(held));
    leaver.finish().exits(0);
    assert!(client.unclaimed().is_empty());
    rig.approve(&token);
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!((rig.calls("s"), client.unclaimed()), (0, Vec::new()));
    ran(client.call("run_approved", json!({ "token": token })));
}

#[test]
fn of_twenty_retries_through_two_gateways_exactly_one_runs() {
    let rig = Rig::ready();
    rig.ok("project set hold_seconds 0");
    let mut clients = [rig.client(), rig.client()];
    ran(clients[1].call("s__look", json!({})));
    let signed = token(&clients[0].call("s__edit", json!({})));
    rig.approve(&signed);
    let begun: Vec<_> = (0..20).map(|n| (n % 2, clients[n % 2].begin_call("s__edit", json!({})))).collect();
    let results: Vec<_> = begun.into_iter().map(|(which, id)| clients[which].result(id)).collect();
    let waiting: Vec<_> = results.iter().filter(|result| result["isError"] == true).map(token).collect();
    assert_eq!((waiting.len(), rig.calls("s")), (19, 2));
    assert!(!waiting.contains(&signed));
    rig.ok("history verify");
}

#[test]
fn a_signature_gets_past_neither_off_nor_a_new_definition_and_outlives_a_failed_start() {
    let rig = Rig::ready();
    let run = json!({ "token": token(&rig.client().call("s__edit", json!({}))) });
    rig.approve(&run["token"]);
    rig.ok("set mcp:s:edit off");
    refusal(&rig.client().call("run_approved", run.clone()), "refused");
    rig.ok("reset mcp:s:edit");

    let mut redefined = tools(&["look", "edit"]);
    redefined["tools"][1]["description"] = "Something else".into();
    rig.script("s", &redefined);
    refusal(&rig.client().call("run_approved", run.clone()), "definition_changed");
    rig.write("s.json", "the fixture cannot start with this");
    refusal(&rig.client().call("run_approved", run.clone()), "server_failed");
    assert_eq!(rig.calls("s"), 0);
    rig.script("s", &tools(&["look", "edit"]));
    ran(rig.client().call("run_approved", run));
}

/// Answers each request with `status`, and hands over its body.
fn webhook(status: &'static str) -> (String, mpsc::Receiver<Value>) {
    let (listener, (sender, bodies)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}/hooks/fake-789", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _ = sender.send(serde_json::from_str(&read_request(&stream).unwrap().1).unwrap());
            let _ = write!(stream, "HTTP/1.1 {status}\r\ncontent-length: 0\r\n\r\n");
        }
    });
    (url, bodies)
}

#[test]
fn the_webhook_hears_once_of_each_new_signature_request_and_never_of_its_arguments() {
    let (rig, (url, bodies)) = (Rig::new(), webhook("200 OK"));
    rig.add("s", &tools(&["<!channel>`"]), "");
    rig.connect("laptop", "changes");
    rig.ok(&format!("project set notify {url}"));
    rig.ok("project set hold_seconds 0");
    let mut client = rig.client();
    let name = client.names().remove(0);
    let asked = client.call(&name, json!({ "token": "fake-123" }));
    client.call(&name, json!({ "token": "fake-123" }));
    client.call("request_permissions", json!({ "permissions": ["mcp:s:admin"] }));
    client.finish().exits(0);
    let link = text(&refusal(&asked, "signature_required")["approvalUrl"]);
    let summary = "alice's assistant \"laptop\" asks to run mcp:s:&lt;!channel&gt;' once in shop.";
    assert_eq!(
        bodies.try_iter().collect::<Vec<_>>(),
        [json!({ "text": format!("A signature is needed: `{summary}`\n{link}") })]
    );

    rig.ok("token mint signature pr.create --dry-run");
    rig.run("guard email.send").exits(4);
    rig.run("guard email.send").exits(4);
    rig.ok("token mint signature pr.create");
    let told: Vec<_> = bodies.try_iter().map(|body| text(&body["text"])).collect();
    assert!(told.len() == 2 && told[0].contains("email.send") && told[1].contains("pr.create"), "{told:?}");
}

#[test]
fn a_failing_webhook_changes_no_decision_and_its_url_is_never_shown() {
    let (rig, (url, _bodies)) = (Rig::ready(), webhook("500 No"));
    rig.ok(&format!("project set notify {url}"));
    rig.run("guard email.send").exits(4).says("webhook failed").never_says("fake-789");
    let mut client = rig.client();
    token(&client.call("s__edit", json!({})));
    client.finish().exits(0).says("HTTP 500").never_says("fake-789");
}
