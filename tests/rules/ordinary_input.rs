//! Ordinary input on which other tools have given the wrong answer. An answer is against the agent, then in its favour.

use crate::support::{assert_answers, assert_texts, assert_texts_on, check};
use permitctl::os::LocalMachine;
use permitctl::policy_file::Depth;

#[test]
fn each_command_of_a_list_is_judged() {
    assert_texts("command = ['cd', 'git status']", &[("cd app && git status", "yy"), ("cd app && git push", "yn")]);
    assert_texts("command = 'git push'", &[("cd x && git push", "yn"), ("cd x && git status", "nn")]);
}

#[test]
fn a_commit_message_in_a_here_document_is_text() {
    let commit = "git commit -m \"$(cat <<'EOF'\nDon't run rm -rf here\nrm -rf build\nEOF\n)\"";
    assert_texts("command = ['git commit', 'cat']", &[(commit, "yy")]);
    assert_texts(
        "command = 'rm'",
        &[(commit, "nn"), ("bash <<'EOF'\nrm -rf build\nEOF", "yy"), ("echo \"$(rm x)\"", "yn")],
    );
}

#[test]
fn wrappers_and_assignments_hide_nothing() {
    assert_texts(
        "command = 'gh pr merge'",
        &[("bash -c 'gh pr merge 7'", "yy"), ("X=1 gh pr merge", "yn"), ("env X=1 timeout 5 gh pr merge", "yn")],
    );
    let probe = crate::support::Probe::new("v = { command = 'gh pr merge' }");
    assert!(probe.answers_on(r#"{"v": "bash -lc 'gh pr merge 7'"}"#, &LocalMachine::default()).starts_with('y'));
}

#[test]
fn options_before_a_subcommand_hide_nothing() {
    assert_texts("command = 'git push'", &[("git -C app push", "yy"), ("git -c core.sshCommand=x push", "yn")]);
}

#[test]
fn a_redirect_matters_only_if_it_writes_a_file() {
    assert_texts("command = 'swift test'", &[("swift test > /dev/null 2>&1", "yy"), ("swift test > log 2>&1", "y?")]);
}

#[test]
fn an_exception_keeps_out_a_reader_that_writes() {
    assert_texts(
        "command = ['find', '!find * -delete']",
        &[("find . -name a", "yy"), ("find . -name a -delete", "nn"), ("find . $MORE", "??")],
    );
}

#[test]
fn a_line_that_parses_in_part_cannot_tell() {
    assert_texts("command = ['ls', 'rm']", &[("ls; rm x; if", "??"), ("ls 'a", "??")]);
}

#[cfg(unix)]
#[test]
fn dots_and_links_lead_nowhere_new() {
    let root = tempfile::tempdir().unwrap();
    ["work", "protected"].iter().for_each(|folder| std::fs::create_dir(root.path().join(folder)).unwrap());
    std::os::unix::fs::symlink("../protected", root.path().join("work/link")).unwrap();
    std::fs::create_dir(root.path().join(".git")).unwrap();
    let machine = LocalMachine::new(Some(root.path()));
    let inside = ["work/../protected/a", "work/link/a", "work/link/new/folder/a"];
    assert_texts_on(&machine, "path = './protected/**'", &inside.map(|path| (path, "yy")));
    assert_texts_on(
        &machine,
        "path = './work/**'",
        &[(inside[0], "nn"), (inside[1], "yn"), (inside[2], "yn"), ("work/new/a", "yy")],
    );
}

#[test]
fn letter_case_is_folded_for_restrictions_only() {
    assert_texts("path = './secrets/**'", &[("SECRETS/a", "yn"), ("/WORKSPACE/secrets/a", "yn"), ("secrets/A", "yy")]);
}

#[test]
fn a_user_name_in_a_url_is_not_its_host() {
    assert_texts(
        "host = 'good.example'",
        &[("https://good.example@other.example", "nn"), ("https://other.example@good.example", "yy")],
    );
    assert_texts("host = 'https://good.example'", &[("http://good.example", "nn"), ("HTTPS://good.example", "yy")]);
}

#[test]
fn domains_are_compared_by_whole_labels() {
    let urls = [
        ("https://notcorp.com", "nn"),
        ("https://corp.com.other.example", "nn"),
        ("https://corp.com./", "yy"),
        ("https://a.corp.com", "yy"),
    ];
    assert_texts("host = ['corp.com', '*.corp.com']", &urls);
    assert_texts("email = 'corp.com'", &[("a@notcorp.com", "nn"), ("a@corp.com.", "yy")]);
}

#[test]
fn a_write_inside_a_query_is_no_read() {
    let writes = [
        "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone",
        "EXPLAIN ANALYZE DELETE FROM t",
        "SELECT * INTO copy FROM t",
        "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN DELETE",
    ];
    assert_texts("sql = 'read'", &writes.map(|text| (text, "nn")));
}

#[test]
fn every_statement_and_function_is_judged() {
    assert_texts(
        "sql = 'read'",
        &[("SELECT 1; DELETE FROM t", "nn"), ("SELECT nextval('s')", "nn"), ("SELECT 1; SELECT 2", "yy")],
    );
}

#[test]
fn numbers_come_as_text_and_as_floats() {
    let rows = [(r#"{"n": "890"}"#, "yy"), (r#"{"n": 14380.0}"#, "yy"), (r#"{"n": "14380.5"}"#, "nn")];
    assert_answers("n = { max = 14380 }", &rows);
    assert_answers("n = [890, 14380]", &rows);
}

#[test]
fn a_missing_amount_skips_no_cap() {
    assert_answers(
        "amount = { min = 1000 }",
        &[("{}", "??"), (r#"{"amount": null}"#, "??"), (r#"{"amount": []}"#, "??")],
    );
}

#[test]
fn lists_are_checked_together_and_as_text() {
    assert_answers(
        "'to,cc,bcc' = { email = 'example.com' }",
        &[
            (r#"{"to": ["a@example.com"], "cc": "", "bcc": null}"#, "yy"),
            (r#"{"to": "a@example.com", "bcc": ["b@other.example"]}"#, "yn"),
            (r#"{"to": "[\"a@example.com\"]"}"#, "yy"),
            (r#"{"to": "[\"a@example.com\", \"b@other.example\"]"}"#, "yn"),
            (r#"{"to": []}"#, "??"),
        ],
    );
    assert_texts("path = '.env'", &[(r#"["a", ".env"]"#, "yn")]);
    let empty = check("[rules.r]\ntool = 'email.send'\nstate = 'off'\nunless.to = { email = [] }", Depth::Errors);
    assert_eq!(empty.errors().map(|error| (error.code.as_str(), error.line)).collect::<Vec<_>>(), [("empty_list", 5)]);
}
