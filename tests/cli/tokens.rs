//! Signatures and grants, from request to use.

use crate::common::{Run, Sandbox};
use crate::connections::connected;
use serde_json::json;

const REFUND: &str = r#"guard refunds.create --args '{"order":7,"amount":5}'"#;

fn all_at_once(shop: &Sandbox, lines: &[String]) -> Vec<Run> {
    let children: Vec<_> = lines.iter().map(|line| shop.command(line).spawn().unwrap()).collect();
    children.into_iter().map(|child| child.wait_with_output().unwrap().into()).collect()
}

#[test]
fn a_signature_runs_its_call_once() {
    let shop = Sandbox::new();
    let token = shop.token_for(REFUND, 4);
    assert_eq!(shop.token_for(REFUND, 4), token);
    shop.ok(&format!("token inspect {token}")).says("waiting for a decision").says("moves money").says("order: 7");
    shop.ok(&format!("token approve http://127.0.0.1:7464/connect/approve/{token}"));
    shop.ok(&format!("token show {}", &token[..6])).says("Repeat the very same call");
    shop.run(&format!("token approve {token}")).exits(3);
    assert_eq!(shop.json(REFUND)["step"], "signed");
    assert_eq!(shop.status(&token), "used");
    for command in ["approve", "deny"] {
        shop.run(&format!("token {command} {token}")).exits(3).says("already used");
    }
    let next = shop.token_for(REFUND, 4);
    assert_ne!(next, token);
    shop.ok(&format!("token inspect {next}")).says("An identical call ran");
    assert_eq!(crate::column(&shop.json("token list --all"), "status"), ["used", "pending"]);
}

#[test]
fn a_signature_is_bound_to_the_exact_arguments_but_not_their_order_or_spacing() {
    let shop = Sandbox::new();
    let call = |args: &str| shop.run(&format!("guard pr.create --args '{args}'"));
    let token = shop.token_for(r#"guard pr.create --args '{"id":9007199254740993,"n":{"a":"é","b":[1,2]}}'"#, 4);
    shop.ok(&format!("token inspect {token}")).says("9007199254740993");
    shop.ok(&format!("token inspect {token} --json")).says("9007199254740993");
    shop.ok(&format!("token approve {token}"));
    call(r#"{"id":9007199254740992,"n":{"a":"é","b":[1,2]}}"#).exits(4);
    call(r#"{"id":"9007199254740993","n":{"a":"é","b":[1,2]}}"#).exits(4);
    call(r#"{"id":9007199254740993,"n":{"a":"é","b":[2,1]}}"#).exits(4);
    call(r#"{"id":9007199254740993,"n":{"a":"é","b":[12]}}"#).exits(4);
    call(r#" { "n": {"b": [1, 2], "\u0061": "\u00e9"}, "id": 9007199254740993 }"#).exits(0);
}

#[test]
fn arguments_that_are_cut_off_not_an_object_or_repeat_a_key_are_refused_even_on_allow() {
    let shop = Sandbox::new();
    for args in [r#"{"a":"#, "[1]", "null", "", r#"{"a":1,"a":2}"#, r#"{"x":[{"a":1,"\u0061":1}]}"#, "{} {}"] {
        assert_eq!(shop.run(&format!("guard repo.read --args '{args}'")).exits(2).stdout, "", "{args}");
    }
    shop.write("args.json", "\u{feff}{\r\n}\r\n");
    shop.ok("guard repo.read --args @args.json");
}

#[test]
fn a_signature_is_bound_to_its_project_caller_tool_and_definition() {
    let shop = Sandbox::with_team();
    shop.ok("agent add bot");
    shop.server("s", &["one", "two"]);
    shop.ok("--as ed project add lab");
    shop.ok(&format!("token approve {}", shop.token_for("--as ed --project shop guard mcp:s:one", 4)));
    for other in [
        "--as vi guard mcp:s:one",
        "--as ed --project shop guard mcp:s:one --agent bot",
        "--as ed --project shop guard mcp:s:two",
        "--as ed --project lab guard mcp:s:one",
    ] {
        shop.run(other).exits(4);
    }
    shop.write("next.json", r#"{"tools": [{"name": "one", "description": "now it deletes"}]}"#);
    shop.ok("server set s --tool-list next.json --accept");
    shop.run("--as ed --project shop guard mcp:s:one").exits(4);
    shop.ok("server set s --tool-list s.json --accept");
    shop.ok("--as ed --project shop guard mcp:s:one");
}

#[test]
fn thirty_two_processes_race_for_one_signature_and_one_runs() {
    let shop = Sandbox::new();
    shop.ok(&format!("token approve {}", shop.token_for(REFUND, 4)));
    let mut exits: Vec<_> = all_at_once(&shop, &vec![REFUND.to_owned(); 32]).iter().map(|run| run.exit).collect();
    exits.sort();
    assert_eq!(exits, [vec![0], vec![4; 31]].concat());
    assert_eq!(shop.json("token list").as_array().unwrap().len(), 1);
}

#[test]
fn approve_races_deny_and_one_wins() {
    let (shop, ed) = connected("read-only");
    for scope in ["github:edit", "slack:edit", "stripe:edit", "resend:edit", "vercel:edit"] {
        let token = shop.token_for(&format!("--as ed token mint grant --connection laptop --scope {scope}"), 0);
        let runs = all_at_once(
            &shop,
            &[format!("--as ed token approve {token} --code {}", ed.code()), format!("--as ed token deny {token}")],
        );
        let granted = shop.ok("connection show laptop").stdout.contains(scope);
        assert_eq!((runs[0].exit, runs[1].exit), if granted { (0, 3) } else { (3, 0) });
    }
}

#[test]
fn each_decision_touches_only_its_own_request_and_several_are_all_or_none() {
    let shop = Sandbox::new();
    let [first, second, third] =
        ["pr.create", "branch.create", "env.set"].map(|tool| shop.token_for(&format!("guard {tool}"), 4));
    shop.ok(&format!("token approve {second}"));
    shop.ok(&format!("token deny {first}"));
    shop.run(&format!("token approve {third} {first}")).exits(3);
    shop.ok(&format!("token approve {third} --dry-run"));
    assert_eq!([&first, &second, &third].map(|token| shop.status(token)), ["declined", "approved", "pending"]);
}

#[test]
fn a_decline_refuses_identical_calls_with_the_note_unless_a_signer_mints_anew() {
    let shop = Sandbox::with_team();
    let token = shop.token_for("--as vi guard pr.create", 4);
    shop.ok(&format!("token deny {token} --note 'not today'"));
    shop.ok(&format!("token inspect {token}")).says("was declined").says("not today");
    shop.run("--as vi guard pr.create").exits(3).says("alice declined this very call: not today");
    shop.run("--as vi token mint signature pr.create").exits(3);
    shop.ok(&format!("token deny {}", shop.token_for("guard pr.create", 4)));
    let minted = shop.token_for("token mint signature pr.create", 0);
    assert_eq!(shop.token_for("guard pr.create", 4), minted);
}

#[test]
fn deny_withdraws_a_signature() {
    let shop = Sandbox::new();
    let token = shop.token_for(REFUND, 4);
    shop.ok(&format!("token approve {token}"));
    shop.ok(&format!("token deny {token}"));
    shop.run(REFUND).exits(3);
}

#[test]
fn minting_prints_the_command_that_approves_and_mints_only_what_is_needed() {
    let shop = Sandbox::new();
    shop.ok("token mint signature pr.create --dry-run");
    assert_eq!(shop.json("token list"), json!([]));
    let shown = shop.ok("token mint signature pr.create").stdout;
    shop.ok(shown.split_once("permitctl ").unwrap().1.lines().next().unwrap());
    assert_eq!(shop.json("token mint signature pr.create")["status"], "approved");
    shop.ok("guard pr.create");
    shop.ok("token mint signature repo.read").says("No signature is needed");
    shop.ok("set commit.push off");
    shop.run("token mint signature commit.push").exits(3);
    assert_eq!(shop.json("token list"), json!([]));
}

#[test]
fn money_needs_the_owner_unless_editors_were_given_that_right() {
    let shop = Sandbox::with_team();
    let (money, plain) = (shop.token_for(REFUND, 4), shop.token_for("guard pr.create", 4));
    shop.run(&format!("--as vi token approve {plain}")).exits(3);
    shop.run(&format!("--as vi token deny {plain}")).exits(3);
    shop.ok(&format!("--as ed token approve {plain}"));
    shop.run(&format!("--as ed token approve {money}")).exits(3).says("only an owner");
    shop.ok("project set editors_sign_money true");
    shop.ok(&format!("--as ed token approve {money}"));
    shop.ok("project set editors_sign_money false");
    shop.run(REFUND).exits(4);
}

#[test]
fn arguments_are_shown_only_to_the_caller_and_to_signers() {
    let shop = Sandbox::with_team();
    let token = shop.token_for(r#"--as vi guard refunds.create --args '{"card":"fake-123"}'"#, 4);
    for format in ["", "--json"] {
        shop.ok(&format!("--as vi token inspect {token} {format}")).says("fake-123");
        shop.ok(&format!("token inspect {token} {format}")).says("fake-123");
        shop.ok(&format!("--as ed token inspect {token} {format}")).never_says("fake-123");
    }
}

#[test]
fn a_signers_lost_right_stops_the_call_for_good() {
    for change in ["member set ed --role viewer", "member remove ed"] {
        let shop = Sandbox::with_team();
        let token = shop.token_for("guard pr.create", 4);
        shop.ok(&format!("--as ed token approve {token}"));
        shop.ok(change);
        assert_ne!(shop.token_for("guard pr.create", 4), token);
        shop.ok(&format!("token inspect {token}")).says("no longer has the right");
    }
}

#[test]
fn a_demotion_an_off_or_a_disconnection_between_request_and_use_stops_the_call() {
    let changes = [
        ("member set ed --role viewer", 5),
        ("set pr.create off", 3),
        ("agent set default --forbid pr.create", 3),
        ("connection remove laptop", 2),
        ("member remove ed", 2),
    ];
    for (change, exit) in changes {
        let (shop, _) = connected("changes");
        shop.ok(&format!("token approve {}", shop.token_for("guard pr.create --connection laptop", 4)));
        shop.ok(change);
        shop.run("guard pr.create --connection laptop").exits(exit);
    }
}

#[test]
fn removing_a_connection_or_rotating_its_key_closes_its_open_tokens() {
    for change in ["remove", "rotate"] {
        let (shop, _) = connected("changes");
        let unrelated = shop.token_for("guard pr.create", 4);
        let signature = shop.token_for("guard pr.create --connection laptop", 4);
        let grant = shop.token_for("guard commit.push --connection laptop", 5);
        shop.ok(&format!("token approve {signature}"));
        shop.ok(&format!("--as ed connection {change} laptop"));
        for token in [&signature, &grant] {
            assert_eq!(shop.json(&format!("--as ed token inspect {token}"))["status"], "disconnected");
            shop.run(&format!("--as ed token approve {token}")).exits(3).says("Connect it again");
        }
        assert_eq!(shop.status(&unrelated), "pending");
    }
}

#[test]
fn a_grant_takes_a_code_adds_just_its_scopes_and_gets_one_decision() {
    let (shop, ed) = connected("read-only");
    let token = shop.token_for("--as ed token mint grant --connection laptop --tool pr.create", 0);
    shop.ok(&format!("--as ed token inspect {token}"))
        .says("was trying to use github/pr.create in shop")
        .says("can make changes");
    shop.run(&format!("--as ed token approve {token}")).exits(3).says("--code");
    assert_eq!(shop.json(&format!("--as ed token approve {token} --code {}", ed.code()))["status"], "used");
    assert_eq!(shop.decides("pr.create --connection laptop"), "ask permission");
    assert_eq!(shop.decides("message.send --connection laptop"), "permission_required wall");
    shop.run(&format!("--as ed token deny {token}")).exits(3).says("already used");
    shop.ok("--as ed token mint grant --connection laptop --tool pr.create").says("No grant is needed");
    let declined = shop.token_for("guard message.send --connection laptop", 5);
    shop.ok(&format!("--as ed token deny {declined}"));
    shop.run(&format!("--as ed token approve {declined}")).exits(3).says("nothing was added");
}

#[test]
fn a_grant_for_a_scope_that_the_person_lacks_adds_nothing_and_stays_pending() {
    let (shop, ed) = connected("read-only");
    let token = shop.token_for("--as ed token mint grant --connection laptop --scope github:edit github:admin", 0);
    let approve = format!("--as ed token approve {token} --code {}", ed.code());
    shop.ok(&format!("--as ed token inspect {token}")).says("You do not hold github:admin");
    shop.run(&approve).exits(3).says("ask an admin");
    shop.ok("connection show laptop").never_says("github:edit");
    shop.ok("member set ed --add github:admin");
    shop.ok(&approve);
}

#[test]
fn to_anyone_else_a_grant_is_a_token_that_never_existed() {
    let (shop, _) = connected("read-only");
    let token = shop.token_for("--as ed guard pr.create --connection laptop", 5);
    for person in ["alice", "vi"] {
        for command in ["inspect", "inspect --json", "approve", "deny"] {
            let run = |token: &str| shop.run(&format!("--as {person} token {command} {token}")).exits(3);
            assert_eq!(run(&token), run(&"0".repeat(40)));
            assert_eq!(run(&token[..1]), run("x"));
        }
        assert_eq!(shop.json(&format!("--as {person} token list --all")), json!([]));
    }
    shop.run("token mint grant --connection laptop --scope github:edit").exits(3);
}

#[test]
fn arguments_full_of_escapes_are_shown_harmlessly_and_whole() {
    let shop = Sandbox::new();
    let long = "x".repeat(200_000);
    let args = json!({ "a\u{1b}[2J": "\u{1b}]0;t\u{7}\r\u{9b}\u{202e}\u{2066}\u{200b}\u{e0041}", "body": format!("{long}\nStatus   approved\nthe end"), "ok": "naïve 日本語 हिन्दी" });
    shop.write("args.json", args.to_string());
    let token = shop.token_for("guard email.send --args @args.json", 4);
    let shown = shop
        .ok(&format!("token inspect {token}"))
        .says(&long)
        .says("    | the end")
        .says("naïve 日本語 हिन्दी")
        .never_says("\nStatus   approved");
    assert!(shown.stdout.contains(r"\u{1b}]0;t\u{7}\r\u{9b}\u{202e}\u{2066}\u{200b}\u{e0041}"));
    let as_json = shop.ok(&format!("token inspect {token} --json"));
    assert_eq!(as_json.json()["arguments"], args);
    for output in [shown.stdout, as_json.stdout] {
        assert!(!output.contains(['\u{1b}', '\r', '\u{9b}', '\u{202e}', '\u{2066}', '\u{200b}', '\u{e0041}']));
    }
}

#[test]
fn guard_waits_for_the_decision() {
    use std::io::{BufRead, BufReader};
    let shop = Sandbox::new();
    for (tool, decision, exit) in [("pr.create", "approve", 0), ("env.set", "deny", 3)] {
        let mut waiting = shop.command(&format!("guard {tool} --wait 60")).spawn().unwrap();
        let line = BufReader::new(waiting.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        shop.ok(&format!("token {decision} {}", line.rsplit(' ').next().unwrap()));
        assert_eq!(waiting.wait().unwrap().code(), Some(exit));
    }
    shop.run("guard email.send --wait 1").exits(4).says("permitctl token approve");
}
