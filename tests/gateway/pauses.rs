//! Stopping calls at once, and what a plain copy of the store then holds.

use crate::client::{ran, refusal, words};
use crate::rig::{Rig, eventually};
use serde_json::json;

#[test]
fn a_pause_cancels_the_calls_in_its_reach_and_keeps_the_tools_listed() {
    let rig = Rig::ready();
    rig.connect("other", "changes");
    let (mut client, mut other) = (rig.client(), rig.client_with("--connection other"));
    let token = refusal(&client.call("s__edit", json!({})), "signature_required")["token"].clone();
    let held = client.begin_call("run_approved", json!({ "token": token }));
    let in_flight = client.begin_call("s__look", json!({ "do": "hang" }));
    let elsewhere = other.begin_call("s__look", json!({ "do": "sleep", "ms": 1_500 }));
    eventually("both are sent", || rig.calls("s") == 2);
    rig.ok("pause --connection laptop --reason 'odd mail'");

    let cancelled = client.result(in_flight);
    assert_eq!(refusal(&cancelled, "paused")["outcome"], "unknown");
    assert!(words(&cancelled).contains("odd mail") && !words(&cancelled).contains("resume"));
    assert_eq!(refusal(&client.result(held), "refused")["step"], "paused");
    assert!(words(&client.call("s__look", json!({}))).contains("calls are paused"));
    assert_eq!(client.names(), ["s__edit", "s__look"]);
    ran(other.result(elsewhere));
    eventually("the server is told", || rig.received("s", "notifications/cancelled").len() == 1);
    rig.outcomes(2);
    assert!(rig.events("outcome").iter().any(|row| row["outcome"] == "unknown" && row["reason"] == "paused"));

    rig.ok("resume --connection laptop");
    ran(client.call("s__look", json!({})));
}

#[test]
fn while_serve_runs_a_save_reaches_the_stores_own_file_and_a_removed_secret_leaves_the_log() {
    let rig = Rig::with_server();
    let served = rig.serve(&rig.connect("laptop", "changes"));
    rig.ok("server set s --env OLD_KEY=fake-gone-soon");
    ran(served.call("s__look", json!({})));

    // A reader keeps the saves from emptying the log themselves, so it falls to the gateway.
    let reader = rig.db();
    reader.execute_batch("BEGIN; SELECT count(*) FROM tools").unwrap();
    rig.ok("set mcp:s:look off");
    rig.ok("server set s --env OLD_KEY=");
    reader.execute_batch("COMMIT").unwrap();

    let log = rig.store().with_extension("db-wal");
    eventually("the log is emptied", || std::fs::metadata(&log).unwrap().len() == 0);
    let copy = std::fs::read(rig.store()).unwrap();
    assert!(!String::from_utf8_lossy(&copy).contains("fake-gone-soon"));
    rig.write("copy.db", copy);
    assert_eq!(rig.json("--store copy.db simulate mcp:s:look")["state"], "off");
}
