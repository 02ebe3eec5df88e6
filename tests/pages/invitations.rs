use crate::client::{Browser, Page, Site, path_of};
use crate::common::PASSWORD;

const NEW_PASSWORD: &str = "quite different words";

fn invite(site: &Site, line: &str) -> String {
    path_of(&site.sandbox.json(line)["inviteUrl"])
}

/// Chooses a password, and gives the code that the authenticator then shows.
fn begin(browser: &mut Browser, link: &str) -> String {
    browser.get(link).is(200);
    let page = browser.submit(link, &[("password", NEW_PASSWORD), ("again", NEW_PASSWORD)]).says("<svg");
    let url = format!("otpauth:{}", page.between("href=\"otpauth:", "\"")[0].replace("&#38;", "&"));
    totp_rs::Totp::from_url(url).unwrap().generate_current().to_string()
}

fn confirm(browser: &mut Browser, link: &str, code: &str) -> Page {
    browser.post(&format!("{link}/confirm"), &[("code", code)])
}

#[test]
fn an_invitation_replaces_a_lost_login_once() {
    let site = Site::new("changes");
    let old = site.sandbox.enroll("ed");
    let mut lost_phone = site.sign_in("ed", &old.code(), "/");
    let link = invite(&site, "member invite ed");
    assert!(!lost_phone.is_signed_in());
    let mut thief = site.sign_in("ed", &old.code(), "/");
    let mut browser = site.server.browser();
    browser.get(&link).says("replaces your present login");
    browser.post(&link, &[("password", NEW_PASSWORD), ("again", "a slip")]).is(400).says("differ");
    browser.post(&link, &[("password", "password1"), ("again", "password1")]).is(400).says("would guess");

    let code = begin(&mut browser, &link);
    confirm(&mut browser, &link, "not a code").is(403).says("That code is wrong").says("<svg");
    assert!(thief.is_signed_in());
    let done = confirm(&mut browser, &link, &code).is(200);
    let recovery = done.between("<li><code>", "<");
    assert_eq!(recovery.len(), 8);
    assert!(browser.is_signed_in() && !thief.is_signed_in());

    browser.get(&link).is(404).says("This invitation is closed");
    site.server.browser().sign_in("ed", PASSWORD, &old.code(), "/").is(403);
    site.server.browser().sign_in("ed", NEW_PASSWORD, recovery[0], "/").is(303);
    site.sandbox.ok("history").says("invited by alice").never_says(&link["/enroll/".len()..]);
}

#[test]
fn only_the_browser_that_chose_the_password_sees_the_key_and_can_finish() {
    let site = Site::new("changes");
    let link = invite(&site, "member invite ed");
    let code = begin(&mut site.server.browser(), &link);
    let mut other = site.server.browser();
    other.get(&link).says("Choose a password").never_says("otpauth");
    confirm(&mut other, &link, &code).is(400).never_says("otpauth");
    assert_eq!(site.sandbox.json("member show ed")["enrolled"], false);
}

#[test]
fn only_an_owner_invites_and_only_the_latest_link_works() {
    let site = Site::new("changes");
    site.sandbox.run("--as ed member invite vi").exits(3).says("only an owner");
    site.sandbox.run("member invite nobody").exits(2);
    let [first, second] = [(); 2].map(|()| invite(&site, "member invite ed"));
    assert!(site.sandbox.json("member invite ed --dry-run")["inviteUrl"].is_null());
    let mut browser = site.server.browser();
    assert_eq!(browser.get(&first).is(404).body, browser.get("/enroll/made-up").body);
    browser.get(&second).is(200);

    site.sandbox.ok("project set public_url https://permits.example");
    site.sandbox.ok("member invite vi").says("https://permits.example/enroll/");
}

#[test]
fn an_invitation_ends_when_its_member_enrols_or_leaves_or_its_owner_steps_down() {
    let site = Site::new("changes");
    site.sandbox.ok("member add olga --role owner");
    let links =
        ["member invite ed", "member invite vi", "--as olga member invite alice"].map(|line| invite(&site, line));
    site.sandbox.enroll("ed");
    site.sandbox.ok("member remove vi");
    site.sandbox.ok("member add vi --role viewer");
    site.sandbox.ok("member set olga --role editor");
    for link in links {
        site.server.browser().get(&link).is(404);
    }
}

#[test]
fn an_owner_cannot_take_over_a_standing_in_a_project_that_is_not_theirs() {
    let site = Site::new("changes");
    site.sandbox.ok("--as ed project add side");
    site.sandbox.ok("--as ed --project side member add alice --role viewer").says("already has a login");
    site.sandbox.run("--as ed --project side member invite alice").exits(3).says("a project that ed does not own");
    site.sandbox.ok("--project shop member invite alice");

    // The same holds where the second standing comes after the link.
    site.sandbox.ok("--as ed --project side member add carol --role viewer");
    let link = invite(&site, "--as ed --project side member invite carol");
    let mut browser = site.server.browser();
    let code = begin(&mut browser, &link);
    site.sandbox.ok("--project shop member add carol --role owner");
    confirm(&mut browser, &link, &code).is(404);
    assert_eq!(site.sandbox.json("--project shop member show carol")["enrolled"], false);
}
