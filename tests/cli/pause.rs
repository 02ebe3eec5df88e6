//! The stop switch.

use crate::column;
use crate::common::Sandbox;
use serde_json::json;

fn shop() -> (Sandbox, crate::common::Enrolled) {
    let shop = Sandbox::with_team();
    let alice = shop.enroll("alice");
    shop.ok("agent add bot");
    shop.ok(&format!("connection add laptop --mode changes --code {}", alice.code()));
    shop.ok(&format!("connection add tied --mode changes --agent bot --code {}", alice.code()));
    (shop, alice)
}

#[test]
fn a_pause_refuses_every_call_and_keeps_a_signature_for_afterwards() {
    let (shop, alice) = shop();
    let signed = shop.token_for("guard email.send", 4);
    shop.ok(&format!("token approve {signed} --code {}", alice.code()));
    shop.ok("--as ed pause --reason 'odd refunds'");
    shop.ok("agent add later --forbid repo.read");
    for call in ["repo.read --agent later", "email.send", "app/orders.list", "refunds.create --connection laptop"] {
        assert_eq!(shop.decides(call), "refuse paused");
        shop.run(&format!("guard {call}")).exits(3).says("ed paused the project: odd refunds");
    }
    assert_eq!(shop.decides("app/x --autonomy autonomous"), "refuse paused");
    shop.feed("simulate --batch -", r#"{"tool": "repo.read"}"#).exits(0).says(r#""step":"paused""#);
    shop.run("token mint signature pr.create").exits(3);
    shop.ok("resume").says("widens");
    shop.ok("guard email.send");
    shop.ok("history").says("pause: running -> paused").says("pause: paused -> running");
}

#[test]
fn a_pause_reaches_just_its_agent_or_connection() {
    let (shop, _) = shop();
    let callers = ["", "--agent bot", "--connection laptop", "--connection tied"];
    let paused = || callers.map(|caller| shop.decides(&format!("repo.read {caller}")) == "refuse paused");
    shop.ok("pause --agent BOT");
    assert_eq!(paused(), [false, true, false, true]);
    shop.ok("pause --connection laptop");
    shop.ok("resume").says("agent bot is still paused").says("connection laptop is still paused");
    assert_eq!(paused(), [false, true, true, true]);
    shop.ok("resume --agent bot");
    assert_eq!(paused(), [false, false, true, false]);
    shop.run("pause --agent bott").exits(2).says("did you mean 'bot'");
    shop.run("resume --connection lapdog").exits(2);
}

#[test]
fn owners_and_editors_pause_without_limit_and_only_owners_resume() {
    let (shop, _) = shop();
    shop.run("--as vi pause").exits(3);
    for _ in 0..15 {
        shop.ok("set pr.create off");
        shop.ok("set pr.create ask");
    }
    shop.run("set pr.create off").exits(6);
    shop.ok("--as ed pause");
    shop.run("--as ed resume").exits(3).says("only an owner");
    assert_eq!(shop.decides("repo.read"), "refuse paused");
}

#[test]
fn a_pause_is_not_policy_and_listings_show_it() {
    let (shop, _) = shop();
    let exported = shop.ok("export").stdout;
    shop.ok("pause --agent bot --reason looping");
    assert_eq!(shop.ok("export").stdout, exported);
    shop.write("p.toml", exported);
    shop.ok("apply p.toml --yes --force");
    assert_eq!(shop.decides("repo.read --agent bot"), "refuse paused");
    for listing in ["tools", "connectors", "matrix", "agent list", "connection list", "token list", "project show"] {
        shop.ok(listing).says("alice paused agent bot: looping");
    }
    assert_eq!(shop.json("matrix slack")[0]["decisions"], json!({ "bot": "refuse", "default": "execute" }));
    assert_eq!(shop.json("agent show bot")["paused"], true);
    assert_eq!(shop.json("connection show tied")["paused"], true);
    assert_eq!(shop.json("connection show laptop")["paused"], false);
    assert_eq!(column(&shop.json("project show")["pauses"], "name"), ["bot"]);
}

#[test]
fn a_call_that_waits_for_a_signature_ends_at_a_pause() {
    let shop = Sandbox::new();
    let waiting = shop.command("guard email.send --wait 600").spawn().unwrap();
    while shop.json("token list") == json!([]) {}
    shop.ok("pause");
    crate::common::Run::from(waiting.wait_with_output().unwrap()).exits(3).says("paused");
}
