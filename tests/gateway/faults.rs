//! Servers and stores that fail, and processes that will not stop.

use crate::client::{ran, refusal, words};
use crate::common::text;
use crate::fixture;
use crate::rig::{Rig, eventually, is_running, signal, tools};
use serde_json::json;

#[test]
fn a_server_that_never_answers_times_out_and_the_call_is_not_sent_again() {
    let rig = Rig::new();
    rig.add("s", &tools(&["t"]), "--timeout 1");
    rig.trust();
    let mut client = rig.client();
    let result = client.call("s__t", json!({ "do": "hang" }));
    assert_eq!(refusal(&result, "server_timeout")["outcome"], "unknown");
    assert!(words(&result).contains("outcome is unknown"));
    ran(client.call("s__t", json!({})));
    assert_eq!((rig.calls("s"), rig.received("s", "notifications/cancelled").len()), (2, 1));
    assert_eq!(rig.outcomes(2), ["unknown", "ok"]);
}

#[test]
fn a_server_that_dies_or_breaks_the_protocol_fails_only_its_own_calls() {
    let rig = Rig::new();
    rig.add("bad", &tools(&["t"]), "");
    rig.add("good", &tools(&["t"]), "");
    rig.trust();
    let mut client = rig.client();
    ran(client.call("good__t", json!({})));
    for (fault, reason) in [("die", "exit status: 3"), ("broken", "sent a broken message"), ("flood", "floods")] {
        let failing = client.begin_call("bad__t", json!({ "do": fault }));
        ran(client.call("good__t", json!({})));
        let result = client.result(failing);
        assert_eq!(refusal(&result, "server_failed")["outcome"], "unknown");
        assert!(words(&result).contains(reason), "{result}");
        ran(client.call("bad__t", json!({})));
    }
    assert_eq!((rig.calls("bad"), rig.pids("good").len()), (6, 2));
}

#[test]
fn a_server_that_cannot_start_is_named_with_the_reason() {
    let rig = Rig::with_server();
    rig.write("list.json", tools(&["t"]).to_string());
    rig.ok("server add missing --tool-list list.json -- no-such-program");
    rig.ok("server add crashing --tool-list list.json -- sh -c 'echo Error: no database >&2; echo bye >&2; exit 9'");
    rig.ok("server add keyless --tool-list list.json --env 'KEY=${NOT_SET}' -- true");
    rig.ok("server add unlisted --no-sync -- no-such-program");
    rig.trust();
    let mut client = rig.client();
    for (name, reason) in [("missing", "cannot be run"), ("crashing", "Error: no database"), ("keyless", "NOT_SET")] {
        let said = words(&client.call(&format!("{name}__t"), json!({})));
        assert!(
            said.contains(&format!("the server {name}")) && said.contains(reason) && said.contains("Nothing ran"),
            "{said}"
        );
        assert!(!said.contains("no-such-program"), "only owners see the command: {said}");
    }
    assert!(
        client.ask("tools/call", json!({ "name": "unlisted__t" }))["error"]
            .to_string()
            .contains("unlisted cannot start")
    );
    ran(client.call("s__look", json!({})));
    client.finish().exits(0).says("the server missing cannot start").says("cannot run no-such-program");
}

#[test]
fn a_wrapper_that_ignores_a_polite_stop_ends_with_all_its_descendants() {
    let rig = Rig::new();
    let wrapper = format!(
        "trap '' TERM HUP; sleep 60 & echo $! >> kin.pids; echo $$ >> kin.pids; {}; sleep 60",
        Rig::fixture_command()
    );
    rig.write("wrapper.sh", wrapper);
    let script = rig.script("s", &tools(&["t"]));
    rig.ok(&format!(
        "server add s --tool-list s.json --env '{}={}' -- sh wrapper.sh",
        fixture::SCRIPT,
        script.display()
    ));
    rig.trust();
    let mut clients = [(); 4].map(|()| rig.client());
    for (client, how) in clients.iter_mut().zip(["", "TERM", "INT", "KILL"]) {
        ran(client.call("s__t", json!({})));
        if how.is_empty() { drop(client.process.stdin.take()) } else { signal(client.process.id(), how) }
    }
    assert_eq!(clients.map(|mut client| client.process.wait().unwrap().code()), [Some(0), Some(0), Some(0), None]);
    assert_eq!(rig.pids("kin").len(), 8);
    eventually("no process is left", || !rig.pids("kin").into_iter().chain(rig.pids("s")).any(is_running));
}

#[test]
fn a_call_under_way_when_the_gateway_is_stopped_is_recorded_as_unknown() {
    let rig = Rig::ready();
    let mut client = rig.client();
    client.begin_call("s__look", json!({ "do": "hang" }));
    eventually("it is sent", || rig.calls("s") == 1);
    signal(client.process.id(), "TERM");
    assert!(client.process.wait().unwrap().success());
    assert_eq!(rig.events("outcome")[0]["outcome"], "unknown");
}

#[test]
fn a_gateway_that_is_killed_has_recorded_each_call_that_it_sent() {
    let rig = Rig::ready();
    let mut client = rig.client();
    for sent in 1..=2 {
        client.begin_call("s__look", json!({ "do": "hang" }));
        eventually("it is sent", || rig.calls("s") == sent);
    }
    drop(client);
    let rows = rig.json("history --tool mcp:s:look --connection laptop");
    assert_eq!([&rows[0]["decision"], &rows[1]["decision"]], ["execute", "execute"]);
    let head = rig.json("history verify")["head"].take();
    assert!(text(&head).starts_with(&format!("{}:", rows[1]["seq"])));
    rig.ok("set mcp:s:look ask");
    assert_eq!(rig.json("history --tool mcp:s:look --connection laptop"), rows);
    rig.ok("history verify");
}

#[test]
fn an_idle_server_is_stopped_and_a_busy_one_is_not() {
    let rig = Rig::ready();
    let mut client = rig.client_with("--connection laptop --idle 1");
    ran(client.call("s__look", json!({ "do": "sleep", "ms": 1_500 })));
    ran(client.call("s__look", json!({})));
    assert_eq!(rig.pids("s").len(), 2);
    eventually("it stops", || !is_running(rig.pid("s")));
    ran(client.call("s__look", json!({})));
}

#[test]
fn a_locked_store_delays_calls_then_refuses_them_and_freezes_nothing_else() {
    let rig = Rig::ready();
    let (mut client, db) = (rig.client(), rig.db());
    ran(client.call("s__look", json!({})));
    db.execute_batch("BEGIN IMMEDIATE").unwrap();
    let [allowed, asking, cancelled] = ["s__look", "s__edit", "s__look"].map(|name| client.begin_call(name, json!({})));
    assert_eq!(client.names().len(), 2);
    client.send(crate::client::cancellation(cancelled));
    assert!(client.unclaimed().is_empty());
    for id in [allowed, asking] {
        let result = client.result(id);
        assert_eq!(refusal(&result, "refused")["step"], "not_recorded");
        assert!(words(&result).contains("locked") && !words(&result).contains("http"));
    }
    let patient = client.begin_call("s__look", json!({}));
    client.names();
    db.execute_batch("COMMIT").unwrap();
    ran(client.result(patient));
    assert_eq!((rig.calls("s"), rig.outcomes(2).len()), (2, 2));
}

#[test]
fn a_call_that_cannot_be_looked_up_or_recorded_does_not_run() {
    let rig = Rig::ready();
    let mut client = rig.client();
    ran(client.call("s__look", json!({})));
    let damages = [
        ("CREATE TRIGGER full BEFORE INSERT ON history BEGIN SELECT RAISE(FAIL, 'full'); END", "DROP TRIGGER full"),
        ("ALTER TABLE grants RENAME TO lost", "ALTER TABLE lost RENAME TO grants"),
    ];
    for (damage, repair) in damages {
        rig.db().execute_batch(damage).unwrap();
        for name in ["s__look", "s__edit"] {
            let result = client.call(name, json!({}));
            assert!(refusal(&result, "refused")["step"] == "not_recorded" && !words(&result).contains("http"));
        }
        rig.db().execute_batch(repair).unwrap();
    }
    assert_eq!((rig.calls("s"), rig.json("token list")), (1, json!([])));
    ran(client.call("s__look", json!({})));
}

#[test]
fn a_gateway_whose_store_is_replaced_stops() {
    let rig = Rig::ready();
    rig.ok("backup copy.db");
    let mut client = rig.client();
    std::fs::rename(rig.path("copy.db"), rig.store()).unwrap();
    eventually("it stops", || client.process.try_wait().unwrap().is_some());
    client.finish().exits(7).says("removed or replaced");
}
