//! Each matcher's three results. An answer is two letters: against the agent, then in its favour.

use crate::support::{Call, assert_answers, assert_texts, assert_texts_on, policy};
use permitctl::os::LocalMachine;

#[test]
fn selectors_cross_lists_and_ignore_letter_case() {
    assert_answers(
        "'items.price' = { max = 10 }",
        &[
            (r#"{"items": [{"price": 1}, {"price": 10}]}"#, "yy"),
            (r#"{"items": [{"price": 1}, {"price": 11}]}"#, "yn"),
            (r#"{"items": [[{"price": [1, 2]}]]}"#, "yy"),
            (r#"{"items": {"price": 11}}"#, "nn"),
            (r#"{"items": [{"price": 1}, {}]}"#, "y?"),
            (r#"{"items": [{"price": 11}, {"price": null}]}"#, "?n"),
            (r#"{"ITEMS": [{"Price": 1}], "items": [{"price": 11}]}"#, "yn"),
            (r#"{"itemſ": [{"price": 11}], "items": [{"price": 1}]}"#, "yn"),
            (r#"{"it\u0065ms": {"price": 1}}"#, "yy"),
            (r#"{"items.price": 1}"#, "yy"),
            (r#"{"items": []}"#, "??"),
            (r#"{"items": "[{\"price\": 1}]"}"#, "??"),
            (r#"{"item": {"price": 1}}"#, "??"),
        ],
    );
}

#[test]
fn a_star_selects_every_string_and_is_never_missing() {
    let rows = [
        ("{}", "nn"),
        (r#"{"a": 5, "b": null}"#, "nn"),
        (r#"{"a": [{"b": "https://evil.example/"}], "c": "hello there"}"#, "yn"),
        (r#"{"a": "https://evil.example/"}"#, "yy"),
        (r#"{"a": "hello there", "b": "notes.txt"}"#, "nn"),
        (r#"{"a": "evil.example/page"}"#, "??"),
        (r#"{"a": "\ud800"}"#, "??"),
    ];
    assert_answers("'*' = { host = 'evil.example' }", &rows);
}

#[test]
fn the_content_of_a_file_is_not_taken_for_a_path() {
    let rows = [
        (r#"{"content": "load(\"./.env.local\")\nrun()\n"}"#, "nn"),
        (r#"{"content": ".env\n.env.local\n"}"#, "nn"),
        (r#"{"path": "a\nb/../.env"}"#, "yy"),
        (r#"{"path": "secrets/a\nb"}"#, "yy"),
        (r#"{"paths": "[\n\".env\"\n]"}"#, "yn"),
    ];
    assert_answers("'*' = { path = ['.env', '.env.*', 'secrets'] }", &rows);
    assert_texts("path = '.env.*'", &[(".env.a\nb", "yy")]);
}

#[test]
fn if_missing_stands_in_for_a_missing_value() {
    let rows =
        [("{}", "yy"), (r#"{"branch": null}"#, "yy"), (r#"{"branch": "dev"}"#, "nn"), (r#"{"branch": 5}"#, "??")];
    assert_answers("branch = { equals = 'main', if_missing = 'main' }", &rows);
    assert_answers("'a.n' = { max = 5, if_missing = 9 }", &[("{}", "nn"), (r#"{"a": [{"n": 1}, {}]}"#, "yn")]);
}

#[test]
fn values_are_compared_within_their_type() {
    assert_answers(
        "v = ['usd', 'eur']",
        &[(r#"{"v": "eur"}"#, "yy"), (r#"{"v": "USD"}"#, "nn"), (r#"{"v": 1}"#, "??"), (r#"{"v": {}}"#, "??")],
    );
    assert_answers(
        "v = true",
        &[(r#"{"v": true}"#, "yy"), (r#"{"v": false}"#, "nn"), (r#"{"v": "true"}"#, "??"), (r#"{"v": 1}"#, "??")],
    );
    assert_answers(
        "v = [7, 'all']",
        &[(r#"{"v": 7.0}"#, "yy"), (r#"{"v": "7"}"#, "yy"), (r#"{"v": "all"}"#, "yy"), (r#"{"v": "x"}"#, "nn")],
    );
}

#[test]
fn numbers_are_exact() {
    assert_answers(
        "v = { min = 0.1, max = 9_007_199_254_740_992 }",
        &[
            (r#"{"v": 0.1}"#, "yy"),
            (r#"{"v": 0.09999999999999999999999999999999999999}"#, "nn"),
            (r#"{"v": 9007199254740992}"#, "yy"),
            (r#"{"v": 9007199254740993}"#, "nn"),
            (r#"{"v": 1E+2}"#, "yy"),
            (r#"{"v": 1e400}"#, "nn"),
            (r#"{"v": -0}"#, "nn"),
            (r#"{"v": 1e999999999999}"#, "??"),
            (r#"{"v": true}"#, "??"),
        ],
    );
    let unclear =
        ["", " 5", "5 ", "+5", "010", "0x10", "1,000", "1_000", ".5", "5.", "NaN", "Infinity", "５", "1e", "--1"];
    assert_texts("min = 1", &unclear.map(|text| (text, "??")));
}

#[test]
fn globs_and_regexes_match_the_whole_text() {
    assert_texts(
        "glob = ['release/*', '!*-rc']",
        &[("release/1/2", "yy"), ("x/release/1", "nn"), ("release/1-rc", "nn"), ("Release/1", "nn")],
    );
    assert_texts("glob = 'v[0-9].?{,-beta}'", &[("v1.2", "yy"), ("v1.é-beta", "yy"), ("vx.2", "nn"), ("v1x2", "nn")]);
    assert_texts(r"glob = 'a\*[!x]'", &[("a*b", "yy"), ("aab", "nn"), ("a*x", "nn")]);
    assert_texts("regex = 'a|b'", &[("a", "yy"), ("ab", "nn"), ("a\n", "nn")]);
    assert_texts("regex = '(?i).*drop.*'", &[("x DROP y", "yy"), ("x\nDROP y", "yn"), ("keep", "nn")]);
}

#[test]
fn paths_follow_gitignore() {
    assert_texts(
        "path = ['.env', '.env.*', '!.env.example']",
        &[
            (".env", "yy"),
            ("/srv/app/.env.local", "yy"),
            (".env/", "yy"),
            ("a/.env.example", "nn"),
            ("a/.ENV.EXAMPLE", "yn"),
            (".env.example/../.env", "yy"),
            (".environment", "nn"),
            ("see .env for more", "nn"),
            ("file:///srv/%2Eenv", "yy"),
            (".env\0.txt", "??"),
        ],
    );
    assert_texts(
        "path = ['./src/**', '!*.key']",
        &[
            ("src/a/b.rs", "yy"),
            ("/workspace//./src/a", "yy"),
            ("src", "yn"),
            ("src2/a", "nn"),
            ("lib/src/a", "nn"),
            ("src/a.key", "nn"),
            ("src/a.KEY", "yn"),
            ("../workspace/src/a", "yy"),
        ],
    );
    assert_texts(
        "path = './'",
        &[
            (".", "yy"),
            ("a", "yy"),
            ("..", "nn"),
            ("~/a", "nn"),
            ("$HOME/a", "y?"),
            ("~root/a", "y?"),
            ("s3://b/a", "y?"),
            ("file:///etc/passwd", "nn"),
        ],
    );
    assert_texts(
        "path = '~/.ssh'",
        &[("~/.ssh/id", "yy"), ("/home/user/.ssh", "yy"), (".ssh", "nn"), ("$HOME/.ssh", "??")],
    );
    assert_texts(
        "path = 'docs/**/*.md'",
        &[("docs/a.md", "yy"), ("docs/a/b/c.md", "yy"), ("x/docs/a.md", "nn"), ("docs/a.txt", "nn")],
    );
    assert_texts("path = '/etc/*.conf'", &[("/etc/a.conf", "yy"), ("/etc/a/b.conf", "nn"), ("/../etc/a.conf", "yy")]);
    // The folders above the workspace do not count in the agent's favour.
    assert_texts("path = 'workspace'", &[("a", "yn"), ("a/workspace/b", "yy")]);
    assert_texts("path = 'café'", &[("cafe\u{301}", "yn")]);
}

#[cfg(unix)]
#[test]
fn paths_are_resolved_on_the_real_machine() {
    let root = tempfile::tempdir().unwrap();
    let at = |path: &str| root.path().join(path);
    for folder in ["repo/.git", "repo/src/deep", "outside/vault"] {
        std::fs::create_dir_all(at(folder)).unwrap();
    }
    let links = [
        ("repo/src/loop", "loop"),
        ("repo/src/dangling", "../../outside/new"),
        ("repo/vault", "../outside/vault"),
        ("alias", "repo"),
        ("repo/up", "src/deep"),
    ];
    links.into_iter().for_each(|(link, target)| std::os::unix::fs::symlink(target, at(link)).unwrap());
    // The workspace is the repository, and a relative path starts from the caller's folder within it.
    let machine = LocalMachine::new(Some(&at("alias/src")));
    let real = at("repo/src/a").display().to_string();
    let rows = [
        ("a", "yy"),
        (&real, "yy"),
        ("../a", "nn"),
        ("loop", "y?"),
        ("dangling", "yn"),
        ("../up/a", "yy"),
        ("../up/../a", "yn"),
        ("new/../dangling", "yn"),
    ];
    assert_texts_on(&machine, "path = './src/**'", &rows);
    assert_texts_on(
        &machine,
        "path = './vault/**'",
        &[("../vault/key", "yn"), ("../../outside/vault/key", "yn"), ("../../outside/key", "nn")],
    );
}

#[test]
fn hosts_are_parsed() {
    assert_texts(
        "host = ['*.corp.example', 'bücher.example', '127.0.0.1', 'postgres://db.example', '!admin.corp.example']",
        &[
            ("https://a.b.CORP.example:8443/x", "yy"),
            ("https://corp.example/", "nn"),
            ("https://admin.corp.example./", "nn"),
            ("https://xn--bcher-kva.example/", "yy"),
            ("http://0x7f.1/", "yy"),
            ("http://[::ffff:127.0.0.1]/", "yy"),
            ("postgres://user:pw@DB.example/app", "yy"),
            ("https://db.example/", "nn"),
            ("file://a.corp.example/etc/passwd", "yn"),
            ("https://a.corp.example\\@other.example/", "y?"),
            ("https://other.example\\@a.corp.example/", "?n"),
            ("a.corp.example/page", "??"),
            ("not a url", "??"),
        ],
    );
}

#[test]
fn mail_addresses_are_parsed() {
    assert_texts(
        "email = ['example.com', '!ceo@example.com']",
        &[
            ("Ana@EXAMPLE.com", "yy"),
            ("\"Lee, Ana\" <ana@example.com>; Bo <bo@example.com>", "yy"),
            ("a@example.com, b@other.example", "yn"),
            ("a@example.com b@other.example", "yn"),
            ("\"a@example.com\" <b@other.example>", "nn"),
            ("b@other.example <a@example.com>", "?n"),
            ("a@example.com\r\nBcc: b@other.example", "yn"),
            ("a@mail.example.com", "nn"),
            ("ceo@example.com", "nn"),
            ("ceo+x@example.com", "yn"),
            ("b%other.example@example.com", "??"),
            ("\"b@other.example\"@example.com", "??"),
            ("b@other.example@example.com", "??"),
            ("ana", "??"),
            ("", "??"),
        ],
    );
}

#[test]
fn commands_are_matched_by_their_leading_words() {
    assert_texts(
        "command = ['git push * main', 'npm run test*']",
        &[
            ("git push origin main", "yy"),
            ("git push main --force", "yy"),
            ("git 'push' -f origin \"main\"", "yy"),
            ("git push origin maintenance", "nn"),
            ("echo git push main", "nn"),
            ("npm run test:unit", "yy"),
            ("npm run test && rm x", "yn"),
            ("git push origin $BRANCH", "??"),
            ("ls $WHAT", "nn"),
            ("git $WHAT", "??"),
            ("git push \"$REMOTE\" main", "yy"),
            ("", "??"),
        ],
    );
    assert_texts(
        "command = ['sudo', 'git', '!git push']",
        &[("git log", "yy"), ("sudo git push", "yn"), ("git -C a push", "nn")],
    );
}

#[test]
fn sql_must_be_known_to_read() {
    let reads = [
        "select 1;",
        "WITH a AS (SELECT * FROM t) SELECT count(*), lower(name) FROM a JOIN b USING (id) GROUP BY 2 UNION SELECT 1, 'x'",
        "SELECT 'it''s; DELETE FROM t' -- DROP TABLE t",
        "SELECT `name`, date(created) FROM `order` LIMIT 1, 2",
        "SELECT TOP 5 [name] FROM [t]",
        "SELECT data #>> '{a}', count(*) FROM t WHERE id = $1 AND x::text LIKE 'a\\_b'",
        "SELECT \"update\", deleted_at FROM pragma_table_info('t')",
        "EXPLAIN SELECT 1",
        "SHOW TABLES",
        "VALUES (1)",
    ];
    assert_texts("sql = 'read'", &reads.map(|text| (text, "yy")));
    let writes = [
        "DROP TABLE t",
        "SELECT * FROM t FOR UPDATE",
        "SELECT 1 DELETE FROM t",
        "SELECT * FROM dblink('a', 'b')",
        "SELECT 1 ORDER BY (SELECT pg_terminate_backend(1))",
        "SELECT mine.lower('a')",
        "SELECT load_extension('a')",
        "SELECT s.nextval FROM dual",
        "ATTACH DATABASE 'a' AS b",
        "SET ROLE admin",
        "CALL p()",
        "SELECT 1 END; VACUUM",
    ];
    assert_texts("sql = 'read'", &writes.map(|text| (text, "nn")));
    let unclear = [
        "",
        "SELECT FROM WHERE (",
        "SELECT 1 /*! ; DROP TABLE t */",
        "SELECT 'a\\'' ; DROP TABLE t; -- '",
        "SELECT 1 /* /* */ ; VACUUM; -- */",
        "SELECT $$; VACUUM; --$$",
        "SELECT a['] ; VACUUM; --'] FROM t",
        "SELECT 1 --sleep(9)",
    ];
    assert_texts("sql = 'read'", &unclear.map(|text| (text, "??")));
}

#[test]
fn a_reason_names_the_rule_and_the_field_but_no_value() {
    let policy =
        policy("[rules.cap]\ntool = 'repo.read'\nstate = 'off'\nwhen.amount = { min = 5 }\nreason = 'Ask Ana.'");
    let reason = |arguments| Call::new("repo.read", arguments).report(&policy).reason;
    assert_eq!(reason(r#"{"amount": 7}"#), "the rule cap refuses this call (Ask Ana.)");
    assert_eq!(
        reason(r#"{"amount": "hunter2"}"#),
        "the rule cap cannot tell whether it applies, since amount is not a plain number (Ask Ana.); an owner or editor must sign"
    );
}
