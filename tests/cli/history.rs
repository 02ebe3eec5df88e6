//! History.

use crate::column;
use crate::common::{Sandbox, text};
use crate::connections::connected;
use std::io::{BufRead, BufReader};

fn busy() -> Sandbox {
    let shop = Sandbox::new();
    shop.ok("section vercel write off");
    shop.ok("guard repo.read");
    shop
}

#[test]
fn it_holds_each_change_request_decision_and_call_with_who_did_it() {
    let shop = Sandbox::new();
    shop.ok("set pr.create ask");
    shop.ok("simulate pr.create");
    shop.ok(&format!("token approve {}", shop.token_for("guard pr.create", 4)));
    shop.ok("guard pr.create");
    let rows = shop.json("history --tool PR.create");
    assert_eq!(column(&rows, "event"), ["change", "request", "call", "approved", "call"]);
    assert_eq!(column(&rows, "decision"), ["none", "none", "ask", "none", "execute"]);
    assert_eq!([&rows[0]["person"], &rows[0]["before"], &rows[0]["after"]], ["alice", "ask", "ask"]);
    assert_eq!(text(&rows[0]["account"]), permitctl::os::account());
}

#[test]
fn it_holds_a_keyed_digest_of_arguments_and_no_value_or_whole_token() {
    let digests = [(); 2].map(|()| {
        let shop = Sandbox::new();
        shop.ok("set env.set off");
        let call = |tool: &str| format!(r#"guard {tool} --args '{{"token":"fake-123"}}'"#);
        shop.ok(&call("repo.read")).never_says("fake-123");
        shop.run(&call("env.set")).exits(3).never_says("fake-123");
        assert!(!String::from_utf8_lossy(&std::fs::read(shop.store()).unwrap()).contains("fake-123"));
        let token = shop.token_for(&call("pr.create"), 4);
        shop.ok("history --json").never_says("fake-123").never_says(&token);
        assert_eq!(column(&shop.json("history --tool pr.create"), "token"), [&token[..8]; 2]);
        text(&shop.json("history --tool repo.read")[0]["argumentsDigest"])
    });
    assert_ne!(digests[0], digests[1]);
}

#[test]
fn filters_and_pages_narrow_it() {
    let (shop, _) = connected("read-only");
    shop.ok("guard repo.read --connection laptop");
    shop.ok("guard issues.list");
    shop.ok("connection remove laptop");
    assert_eq!(column(&shop.json("history --connection LAPTOP"), "event"), ["change", "change", "call", "change"]);
    assert_eq!(shop.json("history --connection laptop --tool issues.list").as_array().unwrap().len(), 0);
    assert_eq!(shop.json("history --since 1h"), shop.json("history --since 2020-01-01 --limit 0"));
    assert_eq!(shop.json("history --since 2999-01-01T00:00:00Z").as_array().unwrap().len(), 0);
    assert_eq!(shop.json("history --limit 1 --before-row 3")[0]["seq"], 2);
    for bad in ["--since soon", "--connection nobody", "--tool repo.raed"] {
        shop.run(&format!("history {bad}")).exits(2);
    }
}

#[test]
fn follow_prints_new_rows_as_they_come() {
    let shop = Sandbox::new();
    shop.ok("guard repo.read");
    let mut follower = shop.command("history --follow --json --tool repo.read").spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let first = lines.next().unwrap().unwrap();
    shop.ok("set issues.list repo.read off");
    let second = lines.next().unwrap().unwrap();
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert!(
        first.contains(r#""decision":"execute""#) && second.contains(r#""key":"github/repo.read""#),
        "{first}\n{second}"
    );
}

#[test]
fn verify_finds_an_edited_or_removed_row() {
    let row = |seq: i64| format!("id = (1 << 40) + {seq}");
    let harms = [
        (format!("UPDATE history SET person = 'ed' WHERE {}", row(3)), "row 3 was edited"),
        (format!("UPDATE history SET at = at - 1 WHERE {}", row(6)), "row 6 was edited"),
        (format!("UPDATE history SET event = 'x' WHERE {}", row(2)), "row 2 was edited"),
        (format!("UPDATE history SET detail = '{{}}' WHERE {}", row(4)), "row 4 was edited"),
        (format!("DELETE FROM history WHERE {}", row(1)), "row 1 is missing"),
        (format!("DELETE FROM history WHERE {}", row(4)), "row 4 is missing"),
        (format!("DELETE FROM history WHERE {}", row(6)), "after 5 were removed"),
        (
            format!(
                "UPDATE projects SET base_seq = 1, base_hash = (SELECT hash FROM history WHERE {0}); DELETE FROM history WHERE {0}",
                row(1)
            ),
            "not by pruning",
        ),
    ];
    for (harm, problem) in harms {
        let shop = busy();
        shop.db().execute_batch(&harm).unwrap();
        shop.run("history verify").exits(1).says(problem);
    }
}

#[test]
fn a_head_kept_elsewhere_finds_a_rewritten_chain() {
    let shop = busy();
    shop.ok("backup earlier.db");
    shop.ok("guard issues.list");
    let head = text(&shop.json("history verify")["head"]);
    shop.ok("guard repo.read");
    shop.ok(&format!("history verify --head {head}"));
    shop.ok("--store earlier.db guard payments.list");
    shop.ok("--store earlier.db history verify");
    shop.run(&format!("--store earlier.db history verify --head {head}")).exits(1);
}

#[test]
fn prune_leaves_the_rest_verifiable_and_changes_no_decision() {
    let shop = busy();
    let names: Vec<String> = (0..4_500).map(|number| format!("t{number}")).collect();
    shop.server("s", &names.iter().map(String::as_str).collect::<Vec<_>>());
    shop.ok(&format!("token approve {}", shop.token_for("guard pr.create", 4)));
    assert_eq!(shop.json("history prune --before 1d")["removed"], 0);
    assert_eq!(shop.json("history prune --before 2999-01-01 --dry-run")["removed"], 4_510);
    assert_eq!(shop.json("history prune --before 2999-01-01")["removed"], 4_510);
    assert_eq!(column(&shop.json("history"), "event"), ["pruned"]);
    shop.ok("guard pr.create");
    assert_eq!(shop.json("history verify")["rows"], 2);
}

#[test]
fn a_removed_project_leaves_no_history_even_if_that_was_cut_off() {
    let shop = Sandbox::new();
    let others = || -> i64 {
        shop.db().query_row("SELECT count(*) FROM history WHERE id >> 40 != 1", [], |row| row.get(0)).unwrap()
    };
    shop.ok("project add blog");
    let copies = "WITH RECURSIVE n(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
        INSERT INTO history SELECT (2 << 40) + i, 0, 'call', '', '', NULL, NULL, NULL, NULL, 0, '{}', x'' FROM n";
    shop.db().execute(copies, []).unwrap();
    let before = others();
    shop.ok("project remove blog --dry-run");
    assert_eq!(others(), before);
    shop.ok("project remove blog --yes");
    assert_eq!(others(), 0);

    shop.db().execute(copies, []).unwrap();
    shop.ok("history prune --before 1d");
    assert_eq!((others(), shop.json("history verify")["rows"].take()), (0, 2.into()));
}

#[test]
fn a_project_whose_erasing_was_cut_off_is_gone_all_the_same() {
    let shop = Sandbox::new();
    let count = |rows: &str| -> i64 {
        shop.db().query_row(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0)).unwrap()
    };
    let kept = shop.run("guard commit.push --json").json()["token"].take();
    shop.ok("project add blog");
    shop.ok("--project blog server add s --no-sync --env API_KEY=hush-hush -- true");
    let lost = shop.run("--project blog guard commit.push --json").json()["token"].take();
    let copies = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
        INSERT INTO tokens (token, project, person, caller, binding, asking, request, status, created_at, expires_at)
        SELECT 'copy' || i, 2, 1, '', x'', '', '', 'expired', 0, 0 FROM n;
        CREATE TRIGGER cut BEFORE DELETE ON tokens WHEN old.token = 'copy4000' BEGIN SELECT raise(ABORT, 'cut off'); END";
    shop.db().execute_batch(copies).unwrap();
    shop.ok("project remove blog --yes").says("history prune");
    assert_eq!((count("tokens"), count("parts")), (1_003, 0));
    assert_eq!(shop.json("project list").as_array().unwrap().len(), 1);
    shop.run("--project blog tools").exits(2).says("use shop");
    shop.run(&format!("token inspect {lost}")).exits(3);
    shop.ok("project add blog");

    shop.db().execute_batch("DROP TRIGGER cut").unwrap();
    shop.ok("--project blog history prune --before 1d");
    assert_eq!(["tokens", "token_arguments", "projects", "history WHERE id >> 40 = 2"].map(count), [1, 1, 2, 0]);
    assert_eq!(shop.json(&format!("--project shop token inspect {kept}"))["status"], "pending");
}
