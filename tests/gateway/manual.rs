//! The manual's `sh` blocks, run in order. The fixture stands in for each server that they name.

use crate::common::Run;
use crate::fixture::{self, Remote};
use crate::rig::{Rig, tools};
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;

/// Runs the page's own commands, and says how many there were.
fn follow(page: &str) -> usize {
    let rig = Rig::new();
    let mut script = tools(&["read_file"]);
    script["tools"][0]["annotations"] = json!({ "readOnlyHint": true });
    let path = rig.script("s", &script);
    for program in ["bin/npx", "bin/uvx", "bin/sudo"] {
        rig.write(
            program,
            format!("#!/bin/sh\n{}='{}' exec {}", fixture::SCRIPT, path.display(), Rig::fixture_command()),
        );
        std::fs::set_permissions(rig.path(program), PermissionsExt::from_mode(0o700)).unwrap();
    }
    rig.write(".mcp.json", json!({ "mcpServers": { "imported": { "command": "npx" } } }).to_string());
    let remote = Remote::start(path);

    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let lines: Vec<_> = blocks
        .flat_map(str::lines)
        .filter(|line| line.starts_with("permitctl ") || line.starts_with("admin "))
        .collect();
    for line in &lines {
        // What a person would answer at a prompt goes in a flag, and nothing listens or calls beyond this machine.
        let typed = match line.split(' ').skip(1).collect::<Vec<_>>()[..] {
            _ if line.starts_with("admin") => line.replace("admin", "permitctl --store service.db"),
            ["init", ..] => format!("{line} --store first.db"),
            ["classify" | "hook", ..] => format!("{line} --yes"),
            ["connection", "add", ..] => format!("{line} --code {}", rig.code()),
            ["serve", ..] => "exec permitctl serve --listen 127.0.0.1:0".to_owned(),
            _ => line.replace("https://wiki.example.com/mcp", &remote.url),
        };
        let mut shell = rig.program("sh");
        shell.args(["-c", &format!("PATH=$PWD/bin:$PATH; {typed}")]).env("WIKI_TOKEN", "fake-456");
        if typed.starts_with("exec") {
            let mut serving = shell.spawn().unwrap();
            let first = BufReader::new(serving.stderr.take().unwrap()).lines().next().unwrap().unwrap();
            let _ = (serving.kill(), serving.wait());
            assert!(first.starts_with("Listening on"), "{line}: {first}");
        } else {
            Run::of(&mut shell, b"").exits(0);
        }
    }
    lines.len()
}

#[test]
fn each_command_that_sets_up_a_gateway_works() {
    assert_eq!(follow(include_str!("../../README.md")), 5);
    assert!(follow(include_str!("../../docs/gateway.md")) > 15);
    assert!(follow(include_str!("../../docs/pages.md")) > 4);
    assert_eq!(follow(include_str!("../../docs/threat-model.md")), 1);
}
