//! Projects, members and the scopes that they hold.

use crate::column;
use crate::common::{Run, Sandbox};
use serde_json::json;

#[test]
fn the_project_is_the_only_one_that_fits_or_must_be_named() {
    let shop = Sandbox::with_team();
    shop.ok("project add lab");
    shop.run("tools").exits(2).says("--project");
    assert_eq!(shop.json("--as ed project show")["name"], "shop");
    shop.run("--as ed --project lab tools").exits(3).says("not a member");
    assert_eq!(Run::of(shop.command("project show --json").env("PERMITCTL_PROJECT", "LAB"), b"").json()["name"], "lab");
    Run::of(shop.command("set repo.read off").env("PERMITCTL_AS", "vi"), b"").exits(3);
    shop.run("init shop").exits(2).says("already exists");
}

#[test]
fn a_project_always_keeps_an_owner() {
    let shop = Sandbox::with_team();
    shop.run("member set alice --role editor").exits(3).says("no owner");
    shop.run("member remove alice").exits(3).says("no owner");
    shop.ok("member set ed --role owner");
    shop.ok("member remove alice");
    assert_eq!(column(&shop.json("--as ed member list"), "name"), ["ed", "vi"]);
}

#[test]
fn removing_a_project_is_confirmed_and_leaves_the_others_whole() {
    let shop = Sandbox::new();
    shop.ok("project add lab");
    shop.ok("--project lab set repo.read off");
    shop.run("project remove lab").exits(2).says("--yes");
    shop.ok("project remove lab --yes");
    shop.ok("history verify");
    shop.ok("project add lab");
    assert_eq!(shop.state("repo.read --project lab"), "allow default");
}

#[test]
fn each_role_holds_its_scopes_within_the_project_tier() {
    let shop = Sandbox::with_team();
    shop.apply("[scopes.deploy]\nlabel = 'Deploy'\nkind = 'view'\ntier = 'builder'");
    let holds = |person: &str| {
        let held = shop.json(&format!("member show {person}"))["scopes"].clone();
        ["github:view", "github:edit", "refunds:edit", "github:admin", "deploy"]
            .map(|scope| u8::from(held.as_array().unwrap().contains(&json!(scope))))
    };
    assert_eq!([holds("vi"), holds("ed"), holds("alice")], [[1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [1, 1, 1, 1, 0]]);
    assert_eq!(shop.json("member set ed --add deploy --add refunds:edit --remove github:view")["widens"], true);
    assert_eq!(holds("ed"), [0, 1, 1, 0, 1]);
    shop.ok("member set ed --add github:edit --add github:view");
    shop.ok("member set ed --role viewer");
    assert_eq!(holds("ed"), [1, 0, 1, 0, 1]);
}

#[test]
fn settings_are_held_to_their_ranges() {
    let shop = Sandbox::new();
    for good in [
        "link_minutes 5",
        "link_minutes 60",
        "signature_minutes 10080",
        "hold_seconds 0",
        "public_url https://permit.example.com/",
    ] {
        shop.ok(&format!("project set {good}"));
    }
    let bad = [
        "link_minutes 4",
        "link_minutes 61",
        "link_minutes -1",
        "link_minutes 5.5",
        "signature_minutes 10081",
        "editors_sign_money maybe",
        "public_url https://a.example/x",
        "public_url ftp://a.example",
    ];
    for bad in bad {
        shop.run(&format!("project set {bad}")).exits(2);
    }
    shop.run("guard pr.create").says("https://permit.example.com/connect/approve/");
}

#[test]
fn a_newcomer_with_a_removed_members_name_gets_none_of_their_login() {
    let shop = Sandbox::with_team();
    shop.enroll("ed");
    shop.ok("member remove ed");
    shop.ok("member add ed --role editor");
    assert_eq!(shop.json("member show ed")["enrolled"], false);
}
