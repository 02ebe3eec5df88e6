//! Enrolling, and codes on the command line. What depends on the clock is in the `service` tests.

use crate::common::{PASSWORD, Sandbox, text};

#[test]
fn a_login_counts_only_once_it_is_confirmed() {
    let shop = Sandbox::new();
    shop.run("enroll").exits(2).says("--password-stdin");
    shop.run("enroll --code 123456").exits(2).says("no enrolment awaits");
    shop.feed("enroll --password-stdin", "short\n").exits(2);
    let shown = shop.feed("enroll --password-stdin --json", format!("{PASSWORD}\r\n")).exits(0).json();
    assert_eq!(shown["recoveryCodes"].as_array().unwrap().len(), 8);
    shop.run(&format!("connection add laptop --mode changes --code {}", text(&shown["recoveryCodes"][0])))
        .exits(3)
        .says("not enrolled");
    shop.run("enroll --code 000000x").exits(3);
    let totp = totp_rs::Totp::from_url(text(&shown["otpauthUrl"])).unwrap();
    shop.ok(&format!("enroll --code {}", totp.generate_current()));
    assert_eq!(shop.json("member show")["enrolled"], true);
    let hash: String = shop.db().query_row("SELECT password_hash FROM logins", [], |row| row.get(0)).unwrap();
    assert!(hash.starts_with("$argon2id$"));
}

#[test]
fn signing_takes_a_code_once_enrolled_and_a_code_works_once() {
    let shop = Sandbox::new();
    let alice = shop.enroll("alice");
    let [a, b, c, d] =
        ["pr.create", "env.set", "email.send", "message.send"].map(|tool| shop.token_for(&format!("guard {tool}"), 4));
    shop.run(&format!("token approve {a}")).exits(3).says("--code");
    let code = alice.totp.generate_current();
    shop.ok(&format!("token approve {a} {b} --code {code}"));
    shop.run(&format!("token approve {c} --code {code}")).exits(3).says("already used");
    let recovery = alice.code();
    shop.ok(&format!("token approve {c} --code ' {}'", recovery.to_uppercase()));
    shop.run(&format!("token approve {d} --code {recovery}")).exits(3);
    assert_eq!(shop.status(&d), "pending");
    shop.ok("history --json").never_says(&recovery).never_says(PASSWORD).says("a wrong code");
}

#[test]
fn five_wrong_codes_start_a_delay_that_holds_back_even_a_right_one() {
    let shop = Sandbox::new();
    let alice = shop.enroll("alice");
    let approve = format!("token approve {} --code", shop.token_for("guard pr.create", 4));
    let tries: Vec<_> = (0..12).map(|_| shop.command(&format!("{approve} wrong")).spawn().unwrap()).collect();
    let checked =
        tries.into_iter().filter_map(|child| child.wait_with_output().unwrap().status.code()).filter(|exit| *exit == 3);
    assert_eq!(checked.count(), 5);
    shop.run(&format!("{approve} {}", alice.code())).exits(6).says("seconds");
}

#[test]
fn enrolling_again_takes_a_code_and_ends_the_old_login() {
    let shop = Sandbox::new();
    let old = shop.enroll("alice");
    shop.feed("enroll --password-stdin", PASSWORD).exits(3).says("--code");
    let new = shop.feed(&format!("enroll --password-stdin --json --code {}", old.code()), PASSWORD).exits(0).json();
    shop.ok(&format!("connection add one --mode changes --code {}", old.code()));
    shop.ok(&format!(
        "enroll --code {}",
        totp_rs::Totp::from_url(text(&new["otpauthUrl"])).unwrap().generate_current()
    ));
    shop.run(&format!("connection add two --mode changes --code {}", old.code())).exits(3);
}
