use crate::client::Site;

const APPROVE: (&str, &str) = ("answer", "approve");
const CODE_FIELD: &str = "one-time-code";

#[test]
fn the_code_of_a_sign_in_covers_that_one_request_and_no_other() {
    let site = Site::new("read-only");
    let (link, other) = (site.ask("pr.create --connection laptop"), site.ask("message.send --connection laptop"));
    let mut alice = site.sign_in("alice", &site.alice.code(), &link);

    alice.get(&other).says(CODE_FIELD);
    alice.post(&other, &[APPROVE]).is(403).says("This takes a code");
    alice.get(&link).never_says(CODE_FIELD).says("Make changes in github").says("Can make changes");
    alice.submit(&link, &[APPROVE]).says("The permissions were added");

    let scopes = site.sandbox.json("connection show laptop")["scopes"].to_string();
    assert!(scopes.contains("github:edit") && !scopes.contains("slack:edit"), "{scopes}");
    alice.get(&link).says("This link was already used");
    alice.post(&link, &[APPROVE]).is(403).says("Your answer was not saved");
}

#[test]
fn once_signed_in_only_a_signature_that_moves_money_takes_a_code() {
    let site = Site::new("changes");
    let [mail, refund, second] =
        ["email.send", "refunds.create", r#"refunds.create --args '{"order":2}'"#].map(|call| site.ask(call));
    let mut alice = site.as_alice();

    alice.get(&mail).never_says(CODE_FIELD);
    alice.submit(&mail, &[APPROVE]);
    site.sandbox.ok("guard email.send");

    alice.post(&refund, &[APPROVE]).is(403).says("This call moves money").says(CODE_FIELD);
    alice.post(&refund, &[APPROVE, ("code", "not a code")]).is(403).says("That code is wrong");
    let code = site.alice.totp.generate_current().to_string();
    alice.submit(&refund, &[APPROVE, ("code", &code)]);
    alice.post(&second, &[APPROVE, ("code", &code)]).is(403).says("already used");
    assert_eq!([site.status(&refund), site.status(&second)], ["approved", "pending"]);
    alice.submit(&second, &[APPROVE, ("code", ""), ("recovery", &site.alice.code())]).says("Approved");
}

#[test]
fn a_denial_takes_no_code_and_its_note_reaches_the_caller() {
    let site = Site::new("changes");
    let link = site.ask("refunds.create");
    let mut alice = site.as_alice();
    alice
        .post(&link, &[("answer", "deny"), ("note", &"é".repeat(1500))])
        .is(400)
        .says("Shorten it")
        .says("éé</textarea>");
    alice.post(&link, &[("answer", "maybe")]).is(400);
    alice.submit(&link, &[("answer", "deny"), ("note", "wrong order")]).says("Declined");
    site.sandbox.run("guard refunds.create").exits(3).says("wrong order");
}

#[test]
fn a_signature_that_has_not_run_can_be_withdrawn() {
    let site = Site::new("changes");
    let link = site.ask("email.send");
    let mut alice = site.as_alice();
    alice.submit(&link, &[APPROVE]).says("Withdraw");
    alice.submit(&link, &[("answer", "deny")]);
    site.sandbox.run("guard email.send").exits(3);
}

#[test]
fn opening_a_link_changes_nothing() {
    let site = Site::new("read-only");
    let link = site.ask("pr.create --connection laptop");
    let mut alice = site.sign_in("alice", &site.alice.code(), &link);
    let before = site.sandbox.json("history verify");
    for browser in [&mut site.server.browser(), &mut alice] {
        browser.get(&format!("{link}?answer=approve&csrf={}", browser.csrf)).is(200);
        assert_eq!(browser.send("HEAD", &link, "").is(200).body, "");
    }
    assert_eq!((site.status(&link), site.sandbox.json("history verify")), ("pending".to_owned(), before));
}

#[test]
fn a_real_link_looks_like_a_made_up_one_to_anyone_with_no_right_to_it() {
    let site = Site::new("read-only");
    site.sandbox.ok("member add olga --role owner");
    let (grant, signature) = (site.ask("pr.create --connection laptop"), site.ask("email.send"));
    site.sandbox.ok("init other --owner stranger");
    let made_up = format!("/connect/approve/{}", "7".repeat(40));

    let mut signed_out = site.server.browser();
    assert_eq!(signed_out.get(&grant).is(200).body.replace(&grant, &made_up), signed_out.get(&made_up).body);

    for (name, link) in [("olga", &grant), ("stranger", &signature)] {
        let mut browser = site.sign_in(name, &site.sandbox.enroll(name).code(), link);
        let nothing = browser.get(&made_up).is(404).body;
        assert_eq!(browser.get(link).is(404).body, nothing);
        assert_eq!(browser.post(link, &[APPROVE]).is(404).body, nothing);
        browser.get("/").never_says(link);
    }
    site.as_alice().get(&grant[..grant.len() - 1]).is(404);
}

#[test]
fn each_role_sees_and_decides_only_what_it_may() {
    let site = Site::new("changes");
    let (mail, refund) = (site.ask(r#"email.send --args '{"to":"dana"}'"#), site.ask("refunds.create"));
    let (mut editor, mut viewer) = (site.as_member("ed"), site.as_member("vi"));

    viewer.get(&mail).never_says("dana").never_says("value=\"approve\"").says("Only an owner or editor can decide");
    viewer.post(&mail, &[APPROVE]).is(403).never_says("dana");
    viewer.get("/").says("Nothing is waiting for you");
    editor.post(&refund, &[APPROVE]).is(403).says("only an owner can decide it");
    editor.get(&mail).says("dana");
    let list = editor.get("/").body;
    let (own, others) = list.split_once("Waiting for someone else").unwrap();
    assert!(own.contains(&mail) && others.contains(&refund), "{list}");

    site.sandbox.ok("member set ed --role viewer");
    editor.post(&mail, &[APPROVE]).is(403);
    assert_eq!([site.status(&mail), site.status(&refund)], ["pending", "pending"]);
}

#[test]
fn a_scope_that_the_person_lacks_says_to_ask_an_admin() {
    let site = Site::new("changes");
    site.sandbox.ok("member set alice --remove refunds:edit");
    let link = site.ask("refunds.create --connection laptop");
    let mut alice = site.sign_in("alice", &site.alice.code(), &link);
    alice.get(&link).says("Ask an admin").says("That tool moves money").never_says("value=\"approve\"");
    alice.post(&link, &[APPROVE]).is(403).says("Nothing was added");
    site.sandbox.ok("member set alice --add refunds:edit");
    alice.submit(&link, &[APPROVE]).says("The permissions were added");
}

#[test]
fn arguments_are_complete_exact_and_inert() {
    let site = Site::new("changes");
    let mut alice = site.as_alice();
    let mut page_for = |arguments: String| {
        site.sandbox.write("arguments.json", arguments);
        alice.get(&site.ask("email.send --args @arguments.json"))
    };

    let long = "word ".repeat(200_000);
    let page = page_for(format!(
        r#"{{"id":9007199254740993,"n":"5","a":[{{"b":[]}}],"<b>":"1\n\u202e2\u001b","z":"{long}"}}"#
    ))
    .says(r#"class="literal"><bdi>9007199254740993<"#)
    .says(r#"class="text"><bdi>5<"#)
    .says("&#60;b&#62;")
    .says("1\n\\u{202e}2\\u{1b}")
    .says(&long);
    assert_eq!(page.body.matches("<dl").count(), page.body.matches("</dl>").count());

    let many = format!("{:?}", (0..10_000).collect::<Vec<_>>());
    page_for(format!(r#"{{"ids":{many}}}"#)).says(&many);
    let deep = format!("{}7{}", "[".repeat(100), "]".repeat(100));
    page_for(format!(r#"{{"<b>":{deep}}}"#)).says(&deep).says("&#60;b&#62;");
}

#[test]
fn a_repeat_of_a_call_that_ran_says_so() {
    let site = Site::new("changes");
    let mut alice = site.as_alice();
    alice.submit(&site.ask("email.send"), &[APPROVE]).never_says("An identical call ran");
    site.sandbox.ok("guard email.send");
    alice.get(&site.ask("email.send")).says("An identical call ran");
}
