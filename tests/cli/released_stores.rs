//! What a release stored opens whole in every later one.
//!
//! Each folder of `tests/fixtures` has a store as that release wrote it, and the JSON that some commands printed then.

use crate::common::Sandbox;
use serde_json::Value;
use std::path::Path;

/// A later release may add fields, but changes none.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn each_released_store_opens_whole_and_goes_on_working() {
    let folders: Vec<_> =
        std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")).unwrap().collect();
    assert!(!folders.is_empty());
    for folder in folders.into_iter().map(|folder| folder.unwrap().path()) {
        let sandbox = Sandbox::empty();
        sandbox.write("store.db", std::fs::read(folder.join("store.db")).unwrap());
        let noted: Value = serde_json::from_slice(&std::fs::read(folder.join("noted.json")).unwrap()).unwrap();
        let json = |line: &str| sandbox.json(&format!("--store store.db --as alice {line}"));
        for (line, then) in noted["printed"].as_object().unwrap() {
            assert!(holds(&json(line), then), "{}: {line}", folder.display());
        }
        let mut service = permitctl::service::Service::open(&sandbox.path("store.db")).unwrap();
        let key = permitctl::model::Digest::of(noted["key"].as_str().unwrap().as_bytes());
        assert!(service.connection_with_key(&"shop".parse().unwrap(), key).unwrap().is_some());

        // The policy file of that release, whose secret is still the stored one.
        assert_eq!(
            json(&format!("diff '{}'", folder.join("permitctl.toml").display()))["changes"],
            serde_json::json!([])
        );
        json(&format!("connection add another --mode changes --code {}", noted["recoveryCode"]));
        json("guard repo.read --connection laptop");
        assert_eq!(json(&format!("history verify --head {}", noted["printed"]["history verify"]["head"]))["ok"], true);
    }
}

fn schema_6() -> Sandbox {
    let sandbox = Sandbox::empty();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/schema-6/store.db");
    sandbox.write(sandbox.store().to_str().unwrap(), std::fs::read(fixture).unwrap());
    sandbox
}

#[test]
fn names_that_were_stored_before_normalisation_keep_their_settings() {
    let store = schema_6();
    let members = store.json("--as olga member list");
    assert_eq!(crate::column(&members, "name"), ["jos\u{e9}", "jose\u{301} (2)", "olga", "zoe"]);
    assert_eq!(crate::column(&members, "role"), ["viewer", "editor", "owner", "viewer"]);
    for (call, decision) in [
        ("app/l\u{f6}schen --agent b\u{e4}r", "refuse forbidden"),
        ("mcp:b\u{fc}ro:pr\u{fc}fen", "refuse permission"),
        ("mcp:b\u{fc}ro:gr\u{f6}\u{df}e", "refuse permission"),
    ] {
        assert_eq!(store.decides(&format!("--as olga {call}")), decision);
    }
    store.write("p.toml", store.ok("--as olga export").stdout);
    store.ok("--as olga apply p.toml --yes").says("Nothing to change");
}

#[test]
fn a_secret_that_an_older_release_stored_in_clear_no_longer_shows() {
    let store = schema_6();
    for line in ["export", "server list", "history --json"] {
        store.ok(&format!("--as olga {line}")).never_says("Zk3vQ8pLr2XwT9mYb6NcH4sJd7GfA1eUo5KiV0xB");
    }
    store.ok("--as olga history verify");
}

#[test]
fn a_state_that_an_older_release_set_by_hand_still_stops_apply() {
    let store = schema_6();
    store.write("p.toml", store.ok("--as alice export").stdout.replace("\"messages.list\" = \"off\"", ""));
    store.run("--as alice apply p.toml --yes").exits(3).says("slack/messages.list");
}
