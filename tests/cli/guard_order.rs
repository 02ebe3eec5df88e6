//! The guard: one test for each row and each rule.

use crate::common::{Sandbox, tool_list};
use serde_json::json;

fn with_bot() -> Sandbox {
    let shop = Sandbox::new();
    shop.ok("agent add bot --autonomy autonomous");
    shop
}

#[test]
fn a_decision_has_the_documented_fields() {
    let mut report = Sandbox::new().json("simulate refunds.create");
    assert!(report.as_object_mut().unwrap().remove("reason").unwrap().is_string());
    let expected = json!({
        "decision": "ask", "step": "permission", "tool": "stripe/refunds.create",
        "state": "ask", "source": "default", "money": true, "signer": "owner", "rule": null,
    });
    assert_eq!(report, expected);
}

#[test]
fn forbidden_comes_first_and_makes_no_request() {
    let shop = with_bot();
    shop.ok("agent set bot --forbid repo.read --forbid pr.create");
    shop.ok("set repo.read off");
    assert_eq!(shop.decides("repo.read --agent bot"), "refuse forbidden");
    shop.run("guard pr.create --agent bot").exits(3);
    assert_eq!(shop.json("token list"), json!([]));
}

#[test]
fn off_comes_before_the_wall_and_the_wall_before_allow() {
    let shop = Sandbox::new();
    shop.ok(&format!("connection add laptop --mode read-only --code {}", shop.enroll("alice").code()));
    shop.ok("set pr.create off");
    shop.ok("set branch.create allow");
    assert_eq!(shop.decides("pr.create --connection laptop"), "refuse permission");
    assert_eq!(shop.decides("branch.create --connection laptop"), "permission_required wall");
    assert_eq!(shop.decides("branch.create"), "execute permission");
}

#[test]
fn a_decline_comes_before_allow() {
    let shop = Sandbox::new();
    shop.ok(&format!("token deny {}", shop.token_for("guard pr.create", 4)));
    shop.ok("set pr.create allow");
    assert_eq!(shop.run("guard pr.create --json").exits(3).json()["step"], "declined");
    assert_eq!(shop.decides("pr.create"), "execute permission");
}

#[test]
fn ask_and_allow_hold_whatever_the_autonomy() {
    let shop = Sandbox::new();
    shop.ok("set refunds.create allow");
    for autonomy in ["draft", "signature", "autonomous"] {
        assert_eq!(shop.decides(&format!("pr.create --autonomy {autonomy}")), "ask permission");
        assert_eq!(shop.decides(&format!("refunds.create --autonomy {autonomy}")), "execute permission");
    }
}

#[test]
fn a_safe_verb_is_the_last_dotted_part_of_an_app_action_only() {
    let shop = Sandbox::new();
    shop.server("s", &["orders.list"]);
    for safe in ["app/orders.list", "app/get", "APP/Orders.Search", "app/refunds.describe"] {
        assert_eq!(shop.decides(safe), "execute safe_verb");
    }
    for unsafe_name in ["app/list.delete", "app/orders_list", "app/orders.listing", "mcp:s:orders.list"] {
        assert_eq!(shop.decides(unsafe_name), "ask signature");
    }
    shop.ok("project set safe_verbs peek");
    assert_eq!([shop.decides("app/x.peek"), shop.decides("app/x.list")], ["execute safe_verb", "ask signature"]);
}

#[test]
fn an_autonomous_agent_runs_what_has_no_state_unless_it_moves_money() {
    let shop = with_bot();
    assert_eq!(shop.decides("app/orders.cancel --agent bot"), "execute autonomous");
    assert_eq!(shop.decides("app/orders.refund --agent bot"), "ask signature");
}

#[test]
fn draft_and_signature_agents_ask_alike() {
    let shop = Sandbox::new();
    for flag in ["--autonomy draft", "--autonomy signature", ""] {
        assert_eq!(shop.decides(&format!("app/orders.cancel {flag}")), "ask signature");
    }
}

#[test]
fn a_caller_with_no_agent_is_the_agent_default() {
    let shop = Sandbox::new();
    shop.ok("agent set default --forbid 'slack/*'");
    assert_eq!(shop.decides("messages.list"), "refuse forbidden");
    shop.run("agent remove default").exits(3);
}

#[test]
fn a_file_that_pins_a_servers_tools_takes_one_without_a_pin_as_gone() {
    let shop = Sandbox::empty();
    let tools = "listed = { level = 'read', pin = 'unreviewed' }\nmentioned = { level = 'read' }";
    shop.write("p.toml", format!("version = 1\n[servers.s.tools]\n{tools}"));
    shop.run("simulate mcp:s:listed --policy p.toml").exits(0).never_says("no longer lists");
    shop.run("simulate mcp:s:mentioned --policy p.toml").exits(0).says("no longer lists");
}

#[test]
fn a_tool_that_is_like_another_takes_its_traits_and_the_stricter_state() {
    let shop = Sandbox::new();
    shop.server("pay", &["give_back", "peek"]);
    shop.ok("classify mcp:pay:give_back --like refunds.create");
    shop.ok("classify mcp:pay:peek --like payments.list");
    let tool = &shop.json("tools pay --level critical")[0];
    assert_eq!((&tool["money"], &tool["scopes"]), (&json!(true), &json!(["refunds:edit"])));
    assert_eq!(shop.state("mcp:pay:peek"), "allow inherited");
    shop.ok("set mcp:pay:peek ask");
    assert_eq!(shop.state("mcp:pay:peek"), "ask set");
    shop.ok("set payments.list off").says("mcp:pay:peek");
    assert_eq!(shop.state("mcp:pay:peek"), "off inherited");
    shop.ok("tools pay").says("inherited from stripe/payments.list");
    shop.ok("set mcp:pay:peek off");
    assert_eq!(shop.state("mcp:pay:peek"), "off set");
    shop.ok("set mcp:pay:give_back allow").says("stays ask");
    shop.ok("simulate mcp:pay:give_back").says("permitctl set stripe/refunds.create allow");
}

#[test]
fn a_server_tool_inherits_off_or_ask_from_a_namesake_but_never_allow() {
    let shop = with_bot();
    shop.server("s", &["domain.verify", "pr.create", "repo.read"]);
    shop.ok("set vercel/domain.verify ask");
    assert_eq!(shop.state("mcp:s:domain.verify"), "ask inherited");
    shop.ok("set resend/domain.verify off");
    assert_eq!(shop.state("mcp:s:domain.verify"), "off inherited");
    shop.ok("set pr.create allow");
    assert_eq!([shop.state("mcp:s:pr.create"), shop.state("mcp:s:repo.read")], ["none none", "none none"]);
    assert_eq!(shop.decides("mcp:s:pr.create"), "ask signature");
    shop.ok("set mcp:s:repo.read off");
    assert_eq!(shop.state("repo.read"), "allow default");
}

#[test]
fn a_new_or_redefined_tool_is_at_most_ask_until_accepted() {
    let shop = with_bot();
    shop.server("s", &["changed", "same", "stopped"]);
    shop.ok("set mcp:s:changed mcp:s:same allow");
    shop.ok("set mcp:s:stopped off");
    let list = tool_list(&["changed", "same", "stopped", "new"]);
    shop.write(
        "next.json",
        list.replace(r#""changed""#, r#""changed","title":"x""#).replace(r#""stopped""#, r#""stopped","title":"x""#),
    );
    shop.ok("server set s --tool-list next.json");
    let states = || ["changed", "same", "stopped", "new"].map(|tool| shop.state(&format!("mcp:s:{tool}")));
    assert_eq!(states(), ["ask unreviewed", "allow set", "off set", "ask unreviewed"]);
    assert_eq!(shop.decides("mcp:s:new --agent bot"), "ask permission");
    assert_eq!(shop.json("server set s --accept")["widens"], true);
    assert_eq!(states(), ["allow set", "allow set", "off set", "none none"]);
}

#[test]
fn an_empty_first_list_does_not_make_the_next_one_accepted() {
    let shop = with_bot();
    shop.server("s", &[]);
    shop.write("next.json", tool_list(&["new"]));
    shop.ok("server set s --tool-list next.json");
    assert_eq!(shop.state("mcp:s:new"), "ask unreviewed");
}

#[test]
fn forbids_covers_bare_names_everywhere_servers_by_name_and_tools_that_are_alike() {
    let shop = Sandbox::new();
    shop.server("stripe", &["pay"]);
    shop.server("gh", &["push_files", "domain.verify", "delete_repo", "other"]);
    shop.ok("classify mcp:gh:push_files --like commit.push");
    shop.ok("agent add a --forbid domain.verify --forbid 'Stripe/*' --forbid github/commit.push --forbid 'del*_*po'");
    for tool in [
        "vercel/domain.verify",
        "mcp:gh:domain.verify",
        "payments.list",
        "mcp:stripe:pay",
        "mcp:gh:push_files",
        "mcp:gh:delete_repo",
    ] {
        assert_eq!(shop.decides(&format!("{tool} --agent a")), "refuse forbidden", "{tool}");
    }
    assert_eq!(shop.decides("mcp:gh:other --agent a"), "ask signature");
}

#[test]
fn a_forbids_name_must_be_known_and_an_idle_wildcard_is_a_warning() {
    let shop = Sandbox::new();
    shop.run("agent add a --forbid refunds.craete").exits(2).says("stripe/refunds.create");
    shop.run("agent add a --forbid mcp:nowhere:x").exits(2);
    shop.ok("agent add a --forbid 'nothing*'").says("matches no known tool yet");
    shop.ok("agent add b --forbid app/orders.purge").never_says("note");
    assert_eq!(shop.decides("app/Orders.Purge --agent b"), "refuse forbidden");
}

#[test]
fn no_spelling_gets_round_a_setting() {
    let shop = with_bot();
    shop.server("s", &["dropTable"]);
    shop.ok("set mcp:s:dropTable commit.push off");
    for spelling in ["' MCP:S:DROPTABLE '", "'mcp: s :droptable'", "GitHub/Commit.Push", "' commit.push'"] {
        assert_eq!(shop.decides(&format!("{spelling} --agent ' BOT'")), "refuse permission");
    }
    assert_eq!(shop.json("simulate mcp:S:droptable")["tool"], "mcp:s:dropTable");
}

#[test]
fn an_unknown_name_is_an_error_with_candidates_and_never_a_decision() {
    let shop = with_bot();
    shop.server("files", &["drop_table"]);
    let slips = [
        ("comit.push", "github/commit.push"),
        ("githb/commit.push", "github/commit.push"),
        ("mcp:files:drop_tabel", "mcp:files:drop_table"),
        ("mcp:flies:drop_table", "mcp:files:drop_table"),
        ("drop_table", "mcp:files:drop_table"),
        ("mcp:files", "mcp:SERVER:TOOL"),
    ];
    for command in ["simulate", "guard"] {
        for (slip, candidate) in slips {
            assert_eq!(shop.run(&format!("{command} {slip} --agent bot")).exits(2).says(candidate).stdout, "");
        }
        shop.run(&format!("{command} repo.read --agent bto")).exits(2).says("did you mean 'bot'");
        shop.run(&format!("{command} repo.read --connection laptop")).exits(2).says("unknown connection");
    }
}

#[test]
fn a_server_with_no_known_tools_is_decided_as_unclassified_with_a_note() {
    let shop = with_bot();
    shop.ok("simulate mcp:any:thing").says("no known tools");
    shop.apply("[servers.any.tools]\nother = 'off'\n[connectors.github.tools]\npr.create = 'off'");
    assert_eq!(shop.decides("mcp:any:thing --autonomy autonomous"), "execute autonomous");
    assert_eq!([shop.state("mcp:any:other"), shop.state("mcp:any:pr.create")], ["off set", "off inherited"]);
}

#[test]
fn money_needs_an_owner_unless_editors_sign_money() {
    let shop = Sandbox::new();
    let signer = |tool: &str| shop.json(&format!("simulate {tool}"))["signer"].clone();
    assert_eq!(
        [signer("refunds.create"), signer("commit.push"), signer("repo.read")],
        [json!("owner"), json!("editor"), json!(null)]
    );
    shop.ok("project set editors_sign_money on");
    assert_eq!(signer("refunds.create"), "editor");
}

#[test]
fn money_is_read_from_the_flag_or_a_word_of_the_name_and_never_from_arguments() {
    let shop = Sandbox::new();
    shop.apply("[connectors.c.tools]\nlist_charges = { level = 'read' }\ntransfer_file = { level = 'write', money = false }\nsettle = { level = 'write', money = true }");
    let money = |tool: &str| shop.json(&format!("simulate {tool}"))["money"] == true;
    let moving = [
        "settle",
        "app/issueRefund",
        "app/PAYOUTS_SEND",
        "app/wire-transfers",
        "app/ACHCharge",
        "app/pay",
        "app/withdraw2",
        "app/ReFund",
        "app/sendREFUND",
        "app/PAYOUTNow",
    ];
    for tool in moving {
        assert!(money(tool), "{tool}");
    }
    for tool in [
        "list_charges",
        "transfer_file",
        "payment_links.create",
        "app/payload.send",
        "app/discharge",
        "app/refunds.list",
        "app/PAYLOAD",
    ] {
        assert!(!money(tool), "{tool}");
    }
    let asked = shop.run(r#"guard pr.create --json --args '{"refund": 5}'"#).exits(4).json();
    assert_eq!(asked["signer"], "editor");
}

#[test]
fn simulate_shows_each_row_tried_the_one_that_decided_and_a_command_that_works() {
    let shop = with_bot();
    let expected = "\
ask  app/orders.refund

  forbidden   no   agent bot does not forbid it
  permission  no   it is not off
  wall        no   no connection is calling
  permission  no   it has no state
  safe_verb   no   its name does not end in a safe verb
  autonomous  no   it moves money
> signature   yes  it has no state; it moves money, so an owner must sign
";
    assert_eq!(shop.ok("simulate app/orders.refund --agent bot").stdout, expected);
    shop.server("s", &["it's odd"]);
    shop.ok("agent set bot --forbid 'slack/*'");
    for call in
        ["pr.create", "repo.read", "\"mcp:s:it's odd\"", "messages.list --agent bot", "app/x.list", "app/x.cancel"]
    {
        let before = shop.decides(call);
        let shown = shop.ok(&format!("simulate {call}")).stdout;
        shop.ok(shown.split_once("To change it: permitctl ").unwrap().1);
        assert_ne!(shop.decides(call), before, "{shown}");
    }
}

#[test]
fn simulate_writes_nothing_and_exits_0_unless_an_expectation_fails() {
    let shop = Sandbox::new();
    let before = std::fs::read(shop.store()).unwrap();
    shop.ok("simulate refunds.create --expect ask");
    shop.run("simulate refunds.create --expect execute").exits(1);
    assert_eq!(std::fs::read(shop.store()).unwrap(), before);
}

#[test]
fn the_matrix_has_each_tool_for_each_agent() {
    let shop = with_bot();
    shop.ok("agent set bot --forbid message.send");
    let expected = "Tool,bot,default\nslack/messages.list,execute,execute\nslack/message.send,refuse,ask\n";
    assert_eq!(shop.ok("matrix slack -o csv").stdout, expected);
}
