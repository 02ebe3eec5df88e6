//! `simulate --batch`.

use crate::common::Sandbox;
use serde_json::Value;
use std::io::{BufRead, BufReader, Write};

fn answers(output: &str) -> Vec<String> {
    let answer = |line: Value| line["decision"].as_str().or(line["error"]["code"].as_str()).unwrap().to_owned();
    output.lines().map(|line| answer(serde_json::from_str(line).unwrap())).collect()
}

#[test]
fn a_bad_line_gets_an_error_in_its_place_and_exit_2_at_the_end() {
    let shop = Sandbox::new();
    let lines: [&[u8]; 9] = [
        br#"{"tool": "repo.read"}"#,
        br#"{"tool": "repo.raed"}"#,
        br#"{"tool": "app/x", "agnet": "bot"}"#,
        br#"{"tool": "repo.read", "tool": "pr.create"}"#,
        br#"["repo.read", null, null, null]"#,
        b"\xff",
        br#"{"tool": "app/x", "agent": "default", "autonomy": "draft"}"#,
        br#"{"tool": "repo.read", "connection": "nobody"}"#,
        br#"{"tool": "app/x", "autonomy": "Autonomous", "agent": null}"#,
    ];
    let run = shop.feed("simulate --batch -", lines.join(&b'\n')).exits(2).says("line 2: unknown tool").says("7 lines");
    let expected = [
        "execute",
        "unknown_tool",
        "invalid_line",
        "invalid_line",
        "invalid_line",
        "not_utf8",
        "conflicting_input",
        "unknown_connection",
        "execute",
    ];
    assert_eq!(answers(&run.stdout), expected);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_answers() {
    let shop = Sandbox::new();
    let clean = "{\"tool\":\"repo.read\"}\n{\"tool\":\"pr.create\"}\n";
    shop.write("saved.jsonl", format!("\u{feff}{}  \r\n", clean.replace('\n', "\r\n\r\n")));
    assert_eq!(shop.ok("simulate --batch saved.jsonl"), shop.feed("simulate --batch -", clean));
}

#[test]
fn a_line_is_answered_at_once_from_the_permissions_as_they_are_then() {
    let shop = Sandbox::new();
    let code = shop.enroll("alice").code();
    let mut batch = shop.command("simulate --batch -").spawn().unwrap();
    let (mut input, mut output) = (batch.stdin.take().unwrap(), BufReader::new(batch.stdout.take().unwrap()).lines());
    let mut ask = |line: &str| {
        writeln!(input, "{line}").unwrap();
        answers(&output.next().unwrap().unwrap()).remove(0)
    };
    assert_eq!(ask(r#"{"tool":"repo.read"}"#), "execute");
    shop.ok("set repo.read off");
    assert_eq!(ask(r#"{"tool":"repo.read"}"#), "refuse");
    shop.ok(&format!("connection add laptop --mode read-only --code {code}"));
    assert_eq!(ask(r#"{"tool":"issues.list","connection":"laptop"}"#), "execute");
    shop.ok("connection set laptop --remove github:view");
    assert_eq!(ask(r#"{"tool":"issues.list","connection":"laptop"}"#), "permission_required");
    drop(input);
    assert!(batch.wait().unwrap().success());
}
