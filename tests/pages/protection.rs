use crate::client::{Page, Site};
use crate::common::PASSWORD;

#[test]
fn every_response_forbids_foreign_scripts_frames_referrers_and_caches() {
    let site = Site::new("changes");
    let mut alice = site.as_alice();
    let replies: [Page; 6] = [
        site.server.browser().get("/"),
        alice.get(&site.ask("email.send")),
        alice.get("/style.css").says(":root"),
        alice.get("/nowhere").is(404),
        alice.get("/sign-in").is(303),
        alice.send("DELETE", "/", "").is(404),
    ];
    for reply in replies {
        let policy = reply.header("content-security-policy");
        assert!(policy.contains("default-src 'none'") && policy.contains("frame-ancestors 'none'"), "{policy}");
        assert!(policy.contains("script-src 'self';") && !policy.contains("unsafe"), "{policy}");
        let others = ["referrer-policy", "cache-control", "x-content-type-options"].map(|name| reply.header(name));
        assert_eq!(others, ["no-referrer", "no-store", "nosniff"]);
    }
}

#[test]
fn a_form_needs_its_own_sessions_token_and_our_origin() {
    let site = Site::new("changes");
    let link = site.ask("email.send");
    let (alice, editor) = (site.as_alice(), site.as_member("ed"));
    let forms =
        [link.as_str(), "/connection?name=laptop&project=shop", "/connection/disconnect?name=laptop", "/sign-out"];
    let fields = [("answer", "approve"), ("mode", "read-only")];

    for path in forms {
        for csrf in ["", &editor.csrf] {
            let mut forged = alice.clone();
            forged.csrf = csrf.to_owned();
            forged.post(path, &fields).is(403).says("nothing was changed");
        }
        for (name, value) in
            [("origin", "https://other.example"), ("origin", "http://127.0.0.1:1"), ("sec-fetch-site", "same-site")]
        {
            let mut forged = alice.clone();
            forged.headers.insert(name, value.to_owned());
            forged.post(path, &fields).is(403).says("nothing was changed");
        }
    }
    assert_eq!(site.status(&link), "pending");
    assert_eq!(site.sandbox.json("connection show laptop")["mode"], "changes");
    alice.clone().submit(&link, &fields);
}

#[test]
fn another_site_cannot_sign_a_browser_in() {
    let site = Site::new("changes");
    let (mut other_site, mut victim) = (site.server.browser(), site.server.browser());
    other_site.get("/sign-in");
    let fields = [("name", "alice"), ("password", PASSWORD), ("code", &site.alice.code())];
    for _with_and_without_a_cookie in 0..2 {
        victim.csrf = other_site.csrf.clone();
        victim.post("/sign-in", &fields).is(403);
        assert!(!victim.is_signed_in());
    }
    other_site.post("/sign-in", &fields).is(303);
}

#[test]
fn the_public_url_is_read_live_and_makes_cookies_secure() {
    let site = Site::new("changes");
    let plain = site.server.browser().get("/").header("set-cookie").to_owned();
    assert!(plain.contains("HttpOnly") && plain.contains("SameSite=Strict") && !plain.contains("Secure"), "{plain}");

    let mut proxied = site.server.browser();
    proxied.headers.extend([("host", "permits.example".into()), ("origin", "https://permits.example".into())]);
    proxied.get("/").is(421).never_says("<form");
    site.sandbox.ok("project set public_url https://permits.example");
    let reply = proxied.sign_in("alice", PASSWORD, &site.alice.code(), "/").is(303);
    let cookie = reply.header("set-cookie");
    assert!(
        cookie.starts_with("__Host-") && ["Secure", "HttpOnly", "SameSite=Strict"].iter().all(|it| cookie.contains(it))
    );
    assert!(proxied.is_signed_in());

    for host in
        ["permits.example.other.example", "permits.example:8443", "other.example@permits.example", "localhost:1", ""]
    {
        proxied.headers.insert("host", host.into());
        proxied.get("/").is(421);
    }
}

#[test]
fn odd_input_gets_a_plain_refusal() {
    let site = Site::new("changes");
    let mut alice = site.as_alice();
    alice.send("POST", "/sign-in", &"x".repeat((256 << 10) + 1)).is(413);
    alice.send("POST", "/sign-out", "%ff=%&&==\0").is(403);
    for path in
        ["/connect/approve/", "/connect/approve/%ff%00", "/connection", "/connection?name=%00", "/enroll/", "//"]
    {
        alice.get(path).is(404);
    }
    alice.post("/connection?name=laptop&project=shop", &[("mode", "everything")]).is(400);
    alice.post("/connection?name=laptop&project=shop", &[("scope", "no:such")]).is(400);
    alice.get("/connection/history?name=laptop&project=shop&before=-9223372036854775808").says("Nothing is recorded");
}

#[test]
fn a_store_that_fails_approves_nothing_and_shows_no_detail() {
    let site = Site::new("changes");
    let (mut alice, link) = (site.as_alice(), site.ask("email.send"));
    let db = site.sandbox.db();
    db.execute_batch("CREATE TRIGGER broken BEFORE INSERT ON history BEGIN SELECT raise(ABORT, 'a detail'); END")
        .unwrap();
    alice.post(&link, &[("answer", "approve")]).is(503).never_says("a detail");
    assert_eq!(site.status(&link), "pending");
    db.execute_batch("DROP TRIGGER broken").unwrap();
    alice.submit(&link, &[("answer", "approve")]).says("Approved");
}

#[test]
fn a_cookie_that_another_program_replays_changes_nothing() {
    let site = Site::new("changes");
    let link = site.ask("email.send");
    // The code of this sign-in covers the request, which must not help the thief either.
    let alice = site.sign_in("alice", &site.alice.code(), &link);
    let mut thief = site.server.browser();
    thief.cookies = alice.cookies.clone();
    let forms = [
        (link.as_str(), ("answer", "approve")),
        (link.as_str(), ("answer", "deny")),
        ("/connection?name=laptop&project=shop", ("mode", "read-only")),
        ("/connection/disconnect?name=laptop", ("", "")),
    ];
    for public_url in [None, Some("https://permits.example")] {
        if let Some(url) = public_url {
            site.sandbox.ok(&format!("project set public_url {url}"));
            thief.headers.insert("host", "permits.example".into());
            thief.cookies.insert("__Host-permitctl-session".into(), alice.cookies["permitctl-session"].clone());
        }
        for page in ["/", &link, "/connection?name=laptop", "/sign-in", "/?key=guess"] {
            assert!(!format!("{:?}", thief.get(page)).contains(&alice.key));
        }
        for (path, field) in forms {
            thief.post(path, &[field]).is(403).says("Confirm with a code").never_says(&alice.key);
        }
        thief.post(&link, &[("answer", "approve"), ("code", "000000")]).is(403).never_says(&alice.key);
    }
    assert_eq!(
        (site.status(&link), site.sandbox.json("connection show laptop")["mode"].take()),
        ("pending".into(), "changes".into())
    );
}

#[test]
fn without_the_page_key_one_code_decides_and_the_key_dies_with_its_listener() {
    let site = Site::new("changes");
    let (alice, other) = (site.as_alice(), crate::client::Server::start(&site.sandbox, ""));
    let mut there = other.browser();
    (there.cookies, there.csrf, there.key) = (alice.cookies.clone(), alice.csrf.clone(), alice.key.clone());
    let refund = site.ask("refunds.create");
    there.post(&refund, &[("answer", "approve")]).is(403).says(r#"name="answer" value="approve""#);
    there.submit(&refund, &[("answer", "approve"), ("recovery", &site.alice.code())]).says("Approved");
    there.submit(&site.ask("email.send"), &[("answer", "approve")]).says("Approved");
}

#[test]
fn on_an_https_host_the_key_is_a_cookie_and_is_in_no_address() {
    let site = Site::new("changes");
    site.sandbox.ok("project set public_url https://permits.example");
    let on_loopback = site.as_alice();
    assert!(on_loopback.cookies.keys().all(|name| !name.ends_with("key")), "other ports would get it");

    let mut alice = site.server.browser();
    alice.headers.insert("host", "permits.example".into());
    assert_eq!(alice.sign_in("alice", PASSWORD, &site.alice.code(), "/").header("location"), "/");
    let link = site.ask("email.send");
    alice.get(&link);
    alice.submit(&link, &[("answer", "approve")]).says("Approved");
    assert_eq!(alice.key, "");
}

#[test]
fn each_page_shows_a_pause() {
    let site = Site::new("changes");
    let (mut alice, link) = (site.as_alice(), site.ask("email.send"));
    site.sandbox.ok("pause --connection laptop --reason '<b>odd mail</b>'");
    for path in ["/", &link, "/connections", "/connection?name=laptop"] {
        alice.get(path).says("alice paused connection laptop").says("odd mail").never_says("<b>odd");
    }
    site.sandbox.ok("resume --connection laptop");
    alice.get("/connections").never_says("aused");
}
