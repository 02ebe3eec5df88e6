use crate::client::Site;
use crate::common::text;

const IN_SHOP: &str = "/connection?name=laptop&project=shop";

fn mode(site: &Site, project: &str) -> String {
    text(&site.sandbox.json(&format!("--project {project} connection show laptop"))["mode"])
}

#[test]
fn each_project_has_its_own_mode_and_only_widening_takes_a_code() {
    let site = Site::new("read-only");
    site.sandbox.ok("project add blog");
    site.sandbox.ok(&format!("--project blog connection add laptop --mode read-only --code {}", site.alice.code()));
    let mut alice = site.as_alice();
    alice.get("/connection?name=LAPTOP").says("In <bdi>blog").says("In <bdi>shop");

    alice.post(IN_SHOP, &[("mode", "changes")]).is(403).says("This takes a code").says(r#"value="changes" checked"#);
    alice.submit(IN_SHOP, &[("mode", "changes"), ("code", &site.alice.code())]).says("Saved");
    assert_eq!([mode(&site, "shop"), mode(&site, "blog")], ["changes", "read-only"]);
    alice.submit(IN_SHOP, &[("mode", "read-only")]);
    assert_eq!(mode(&site, "shop"), "read-only");

    alice.submit("/connection/disconnect?name=laptop&project=shop", &[]).says("was disconnected").says("blog");
    alice.submit("/connection/disconnect?name=laptop", &[]).says("No assistant is connected");
}

#[test]
fn an_old_page_saves_only_what_was_changed_on_it() {
    let site = Site::new("changes");
    let mut alice = site.as_alice();
    let page = alice.get("/connection?name=laptop");
    site.sandbox.ok("connection set laptop --remove github:edit");

    let mut fields = vec![("mode", "changes"), ("had_mode", "changes")];
    for scope in page.between(r#"name="had" value=""#, "\"") {
        fields.push(("had", scope));
        fields.extend((scope != "slack:edit").then_some(("scope", scope)));
    }
    alice.submit(IN_SHOP, &fields);
    site.sandbox.ok("connection show laptop").says("vercel:edit").never_says("github:edit").never_says("slack:edit");
}

#[test]
fn an_owner_narrows_and_disconnects_what_is_not_theirs_and_others_do_not_see_it() {
    let site = Site::new("changes");
    site.sandbox.ok("member add olga --role owner");
    let (mut olga, mut editor) = (site.as_member("olga"), site.as_member("ed"));

    let nothing = editor.get("/connection?name=made-up").is(404).body;
    for path in [
        "/connection?name=laptop",
        "/connection/history?name=laptop&project=shop",
        "/connection/history?name=a&project=shap",
    ] {
        assert_eq!(editor.get(path).is(404).body, nothing);
    }
    editor.post(IN_SHOP, &[("mode", "read-only")]).is(404);
    editor.post("/connection/disconnect?name=laptop", &[]).is(404);
    editor.get("/connections").never_says("laptop");
    assert_eq!(mode(&site, "shop"), "changes");

    olga.submit(IN_SHOP, &[("mode", "read-only")]);
    olga.post(IN_SHOP, &[("mode", "changes")]).is(403).says("Only alice, who connected laptop");
    let link = site.ask("pr.create --connection laptop");
    olga.submit("/connection/disconnect?name=laptop&project=shop", &[]);
    assert_eq!(site.status(&link), "disconnected");
}

#[test]
fn history_leads_from_the_latest_row_to_the_first_with_none_missed() {
    let site = Site::new("changes");
    for number in 0..60 {
        site.sandbox.ok(&format!("guard app/{number}.list --connection laptop"));
    }
    let mut alice = site.as_alice();
    let (mut seen, mut next) = (Vec::new(), Some("/connection?name=laptop".to_owned()));
    while let Some(path) = next {
        let page = alice.get(&path).is(200);
        seen.extend(page.between("execute app/", ".").iter().map(|number| number.parse::<u32>().unwrap()));
        next = page
            .between("href=\"/connection/history", "\"")
            .first()
            .map(|rest| format!("/connection/history{}", rest.replace("&#38;", "&")));
    }
    assert_eq!(seen, (0..60).rev().collect::<Vec<_>>());
}

#[test]
fn any_name_has_a_page() {
    let site = Site::new("changes");
    for name in ["..", "a/b?c=d&e#f%20", "<i>é"] {
        site.sandbox.ok(&format!("connection add '{name}' --mode custom --code {}", site.alice.code()));
    }
    let mut alice = site.as_alice();
    let list = alice.get("/connections").never_says("<i>é");
    let queries = list.between("href=\"/connection?", "\"");
    assert_eq!(queries.len(), 4);
    for query in queries {
        alice.submit(&format!("/connection?{query}&project=shop"), &[]).says("Saved").never_says("<i>é");
    }
}

#[test]
fn many_connections_come_a_page_at_a_time() {
    let site = Site::new("read-only");
    site.sandbox
        .db()
        .execute_batch(
            "WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 54)
               INSERT INTO connections (key, name, person, key_digest) SELECT 'k' || i, 'k' || i, 1, randomblob(32) FROM n;
             INSERT OR IGNORE INTO links SELECT 1, id, NULL FROM connections",
        )
        .unwrap();
    let mut alice = site.as_alice();
    let first = alice.get("/connections").says("<bdi>k49<").never_says("<bdi>k50<");
    let next = format!("/connections?from={}", first.between("/connections?from=", "\"")[0]);
    alice.get(&next).never_says("<bdi>k49<").says("<bdi>k50<").says("laptop").never_says("More connections");
    assert_eq!(alice.get("/connections?from=46").header("location"), "/connections");
}
