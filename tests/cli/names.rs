//! No spelling of a name gets round a setting.

use crate::column;
use crate::common::Sandbox;

#[test]
fn each_encoding_of_a_name_is_that_name() {
    let shop = Sandbox::new();
    shop.ok("agent set default --forbid app/l\u{f6}schen --forbid 'app/\u{fb01}le*'");
    for name in ["lo\u{308}schen", "LO\u{308}SCHEN", "\u{ff4c}\u{f6}schen", "file.drop"] {
        assert_eq!(shop.decides(&format!("app/{name}")), "refuse forbidden", "{name}");
    }
    shop.ok("member add jos\u{e9} --role viewer");
    shop.run("member add jose\u{301} --role owner").exits(2).says("already a member");
    shop.write("p.toml", "version = 1\nagents.'jos\u{e9}' = {}\nagents.'jose\u{301}' = {}");
    shop.run("check p.toml").exits(1).says("twice");
}

#[test]
fn a_name_with_an_invisible_character_is_refused() {
    let shop = Sandbox::new();
    for hidden in ['\u{200b}', '\u{200d}', '\u{ad}', '\u{202e}', '\u{feff}', '\u{fe0f}', '\u{3164}', '\u{e0041}'] {
        for line in ["guard app/a{}b", "member add a{}b --role viewer", "agent set default --forbid a{}*"] {
            shop.run(&line.replace("{}", &hidden.to_string())).exits(2).says("invisible character");
        }
    }
    shop.ok("member add 'Zo\u{eb} \u{674e}' --role viewer");
}

#[test]
fn an_app_action_inherits_off_and_ask_from_a_tool_of_its_name() {
    let shop = Sandbox::new();
    shop.ok("agent add bot --autonomy autonomous");
    shop.ok("set email.send off");
    shop.ok("set issues.list ask");
    shop.ok("set pr.create allow");
    shop.run("guard app/email.send --agent bot").exits(3).says("inherits off from resend/email.send");
    assert_eq!(shop.decides("app/issues.list --agent bot"), "ask permission");
    assert_eq!(shop.decides("app/pr.create"), "ask signature");
}

#[test]
fn each_money_word_takes_an_owners_signature() {
    let shop = Sandbox::new();
    for name in ["createPayment", "purchases.add", "reimburse", "disburse_funds", "REMIT", "\u{ff50}ay"] {
        let report = shop.json(&format!("simulate app/{name} --autonomy autonomous"));
        assert_eq!((&report["decision"], &report["signer"]), (&"ask".into(), &"owner".into()), "{name}");
    }
    let money = shop.json("tools").as_array().unwrap().iter().filter(|tool| tool["money"] == true).cloned().collect();
    assert_eq!(column(&money, "tool"), ["stripe/refunds.create"]);
}

#[test]
fn a_forbid_that_looks_like_a_file_says_that_forbids_are_about_tools() {
    Sandbox::new().ok("agent set default --forbid '*.env*'").says("match the names of tools").says("rule");
}

/// Only root can run a command as another user.
#[cfg(target_os = "linux")]
#[test]
fn two_user_ids_without_names_are_two_accounts() {
    use std::os::unix::{fs::PermissionsExt, process::CommandExt};
    if !rustix::process::geteuid().is_root() {
        return;
    }
    let shop = Sandbox::empty();
    let share = |name: &str| std::fs::set_permissions(shop.path(name), PermissionsExt::from_mode(0o777)).unwrap();
    // The build folder may be closed to other users.
    crate::common::Run::of(shop.program("cp").args([crate::common::BINARY, "copy"]), b"").exits(0);
    share(".");
    let run = |uid, line: &str| {
        let mut command = shop.program("./copy");
        crate::common::Run::of(command.args(["--store", "s.db"]).args(line.split(' ')).uid(uid), b"")
    };
    run(54_321, "init shop --owner alice").exits(0);
    share("s.db");
    run(54_322, "set pr.create allow").exits(2).says("uid-54322");
}
