use crate::client::{Server, Site};
use crate::common::{PASSWORD, Sandbox};

#[test]
fn every_failure_gets_the_same_answer() {
    let site = Site::new("changes");
    let mut browser = site.server.browser();
    let code = site.alice.code();
    let tries = [
        ("alice", "not her password", code.as_str()),
        ("alice", PASSWORD, "not a code"),
        ("nobody", PASSWORD, &code),
        ("ed", PASSWORD, &code),
    ];
    let pages = tries.map(|(name, password, code)| {
        browser.sign_in(name, password, code, "/").is(403).body.replace(&format!("value=\"{name}\""), "")
    });
    assert!(pages.iter().all(|page| *page == pages[0] && page.contains("permitctl enroll")), "{pages:#?}");
    assert!(!browser.is_signed_in());

    // A wrong password did not spend the code, but a sign-in does.
    browser.sign_in(" ALICE ", PASSWORD, &code, "/").is(303);
    site.server.browser().sign_in("alice", PASSWORD, &code, "/").is(403);
    let history = site.sandbox.ok("history --json").says("a wrong password").says("signed in");
    history.never_says(PASSWORD).never_says("not her password").never_says(&code).never_says("nobody");
}

#[test]
fn five_wrong_tries_start_a_delay_for_any_name_and_leave_the_command_line_alone() {
    let site = Site::new("changes");
    for name in ["alice", "nobody"] {
        let try_once = || site.server.browser().sign_in(name, "a wrong password", "", "/").status;
        let mut statuses =
            std::thread::scope(|scope| [(); 7].map(|()| scope.spawn(try_once)).map(|it| it.join().unwrap()));
        statuses.sort_unstable();
        assert_eq!(statuses, [403, 403, 403, 403, 403, 429, 429], "{name}");
    }
    let code = site.alice.code();
    let restarted = Server::start(&site.sandbox, "");
    restarted.browser().sign_in("alice", PASSWORD, &code, "/").is(429).says("Try again in");
    site.sandbox.ok(&format!("token approve {} --code {code}", site.ask("email.send")));
}

#[test]
fn one_address_cannot_try_name_after_name() {
    let site = Site::new("changes");
    let from = |forwarded: String| {
        let mut browser = site.server.browser();
        browser.headers.insert("x-forwarded-for", forwarded);
        browser
    };
    std::thread::scope(|scope| {
        for number in 0..20 {
            let mut browser = from(format!("192.0.2.{number}, 2001:db8::{number}"));
            scope.spawn(move || browser.sign_in(&format!("name{number}"), PASSWORD, "", "/").is(403));
        }
    });
    let code = site.alice.code();
    from("2001:db8::ffff".into()).sign_in("alice", PASSWORD, &code, "/").is(429).says("from your address");
    from("192.0.2.1".into()).sign_in("alice", PASSWORD, &code, "/").is(303);
}

#[test]
fn a_sign_in_leads_only_to_our_own_pages() {
    let site = Site::new("changes");
    let mut alice = site.as_alice();
    let mut after = |next: &str| {
        let query: String = url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
        alice.get(&format!("/sign-in?next={query}")).is(303).header("location").to_owned()
    };
    for next in [
        "https://other.example/",
        "//other.example",
        "/\\other.example",
        "/\t/other.example",
        "/?a\r\nb: c",
        "/sign-in",
        "",
    ] {
        assert_eq!(after(next), "/", "{next:?}");
    }
    assert_eq!(after("/connection?name=laptop"), "/connection?name=laptop");
    let reply = site.server.browser().sign_in("alice", PASSWORD, &site.alice.code(), "//other.example");
    assert!(reply.header("location").starts_with("/?key="), "{reply:?}");
}

#[test]
fn a_session_works_in_each_process_until_it_is_signed_out() {
    let site = Site::new("changes");
    let (mut alice, link) = (site.as_alice(), site.ask("email.send"));
    let second = Server::start(&site.sandbox, "");
    let mut copy = second.browser();
    copy.cookies = alice.cookies.clone();
    assert!(copy.is_signed_in());

    assert!(alice.post("/sign-out", &[]).is(303).header("set-cookie").contains("Max-Age=0"));
    copy.post(&link, &[("answer", "approve")]).is(403).says("no longer signed in").says(&link);
    assert_eq!(site.status(&link), "pending");
}

#[test]
fn a_session_ends_with_the_login_and_with_the_membership() {
    let site = Site::new("changes");
    let (mut alice, mut editor) = (site.as_alice(), site.as_member("ed"));

    let again = format!("enroll --password-stdin --json --code {}", site.alice.code());
    let shown = site.sandbox.feed(&again, "some other long words").exits(0).json();
    assert!(alice.is_signed_in(), "the new login is not confirmed yet");
    site.sandbox.ok(&format!("enroll --code {}", shown["recoveryCodes"][0]));
    assert!(!alice.is_signed_in() && editor.is_signed_in());

    // A second project keeps the person, and their login, in the store.
    site.sandbox.ok("--as ed project add side");
    site.sandbox.ok("member remove ed");
    assert!(!editor.is_signed_in());
}

#[test]
fn the_store_holds_no_session_or_invitation_and_a_backup_honours_neither() {
    let site = Site::new("changes");
    let mut alice = site.as_alice();
    let invitation = crate::client::path_of(&site.sandbox.json("member invite ed")["inviteUrl"]);
    let files = ["db", "db-wal"].map(|ending| std::fs::read(site.sandbox.store().with_extension(ending)).unwrap());
    let stored = String::from_utf8_lossy(&files.concat()).into_owned();
    assert!(!stored.contains(&alice.cookies["permitctl-session"]) && !stored.contains(&invitation["/enroll/".len()..]));

    site.sandbox.ok("backup copy.db");
    let restored = Server::start(&site.sandbox, "--store copy.db");
    let mut there = restored.browser();
    there.cookies = alice.cookies.clone();
    assert!(!there.is_signed_in() && alice.is_signed_in());
    there.get(&invitation).is(404);
    alice.get(&invitation).is(200);
}

#[test]
fn short_and_very_common_passwords_are_refused() {
    let sandbox = Sandbox::new();
    for password in ["short", "Password123!", "12345678", "87654321", "qwertyuiop", "abababababab"] {
        sandbox.feed("enroll --password-stdin --json", password).exits(2).says("weak_password");
    }
    sandbox.feed("enroll --password-stdin", "my password has five words").exits(0);
}
