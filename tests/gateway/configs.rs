//! Clients' configs: `connection config` and `server import`.

use crate::client::{Client, ran};
use crate::common::text;
use crate::fixture;
use crate::rig::{Rig, tools};
use serde_json::{Value, json};

fn import(rig: &Rig, file: &str, content: &str) -> Value {
    rig.write(file, content);
    rig.json(&format!("server import {file} --no-sync"))
}

#[test]
fn each_clients_config_starts_a_working_gateway_from_anywhere() {
    let rig = Rig::ready();
    let keys = [
        ("claude-code", "mcpServers"),
        ("claude-desktop", "mcpServers"),
        ("cursor", "mcpServers"),
        ("vscode", "servers"),
        ("codex", "mcp_servers"),
    ];
    for (name, key) in keys {
        let printed = rig.ok(&format!("connection config laptop --client {name}")).says("Add this to");
        let config: Value = if name == "codex" { toml::from_str(&printed.stdout).unwrap() } else { printed.json() };
        let entry = &config[key]["permitctl"];
        let mut command = rig.program(&text(&entry["command"]));
        command.args(entry["args"].as_array().unwrap().iter().map(text)).env_clear().current_dir("/");
        let mut client = Client::start(command);
        client.is_modern = true;
        ran(client.call("s__look", json!({})));

        let imported = import(&rig, "config", &printed.stdout);
        assert_eq!(
            (&imported["skipped"][0]["reason"], &imported["removeFromClient"]),
            (&json!("it is permitctl itself"), &json!([]))
        );
    }
}

#[test]
fn a_config_for_http_names_the_key_by_its_variable() {
    let rig = Rig::ready();
    let entry = |client: &str, key: &str| {
        rig.json(&format!("connection config laptop --client {client} --http"))[key]["permitctl"].take()
    };
    let url = "http://127.0.0.1:7464/mcp/shop";
    assert_eq!(
        entry("claude-code", "mcpServers"),
        json!({ "type": "http", "url": url, "headers": { "Authorization": "Bearer ${PERMITCTL_KEY}" } })
    );
    assert_eq!(entry("vscode", "servers")["headers"]["Authorization"], "Bearer ${env:PERMITCTL_KEY}");
    assert_eq!(entry("codex", "mcp_servers"), json!({ "url": url, "bearer_token_env_var": "PERMITCTL_KEY" }));
    rig.run("connection config laptop --client claude-desktop --http").exits(2).says("only stdio");
    rig.run("connection config lapotp --client cursor").exits(2).says("laptop");
}

#[test]
fn import_syncs_each_server_and_names_the_entries_to_take_out() {
    let rig = Rig::new();
    let (program, script) = (std::env::current_exe().unwrap(), rig.script("s", &tools(&["t"])));
    let servers = json!({
        "good": { "command": program, "args": fixture::ARGUMENTS, "env": { fixture::SCRIPT: script, "API_KEY": "fake-456" } },
        "broken": { "command": "no-such-program" },
        "old": { "type": "sse", "url": "http://127.0.0.1:1/sse" },
        "unused": { "command": "x", "disabled": true },
    });
    let original = json!({ "mcpServers": servers, "theme": "dark" }).to_string();
    rig.write("desktop.json", &original);
    rig.ok("server import desktop.json --dry-run");
    assert_eq!((rig.json("server list"), rig.pids("s")), (json!([]), Vec::new()));
    let shown = rig.ok("server import desktop.json").says("Take broken, good and old out of desktop.json");
    shown.says("server sync broken").says("sse transport is not supported").never_says("fake-456");
    assert_eq!(rig.json("server show good")["tools"], 1);
    assert_eq!(rig.json("server import desktop.json")["imported"], json!([]));
    assert_eq!(std::fs::read_to_string(rig.path("desktop.json")).unwrap(), original);
    rig.ok("history --json").never_says("fake-456");
}

#[test]
fn the_variables_of_vs_code_cursor_and_claude_code_are_translated() {
    let rig = Rig::new();
    let home = rig.dir.path().canonicalize().unwrap();
    rig.write("app/.env", "# comment\r\nexport FROM_FILE=\"fake-1\"\r\n");
    let vs_code = r#"// comments and trailing commas are fine
        { "inputs": [{ "id": "api-key" }], "servers": { "io.example/tool": {
            "type": "stdio", "command": "${workspaceFolder}/run", "args": ["${env:LEVEL}",], "envFile": ".env",
            "env": { "PORT": 80, "NONE": null, "KEY": "${input:api-key}" }, /* here too */ }, }, }"#;
    import(&rig, "app/.vscode/mcp.json", &format!("\u{feff}{}", vs_code.replace('\n', "\r\n")));
    let server = rig.json("server show io.example-tool");
    assert_eq!(server["command"], json!([home.join("app/run"), "${LEVEL}"]));
    assert_eq!(server["env"], json!({ "FROM_FILE": "${FROM_FILE}", "KEY": "${API_KEY}", "PORT": "${PORT}" }));

    let remote = json!({ "url": "${BASE:-https://wiki.example}/mcp", "headers": { "Authorization": "Bearer ${TOKEN:-fake-2}" } });
    let projects = json!({ home.to_str().unwrap(): { "mcpServers": { "wiki": remote } }, "/elsewhere": { "mcpServers": { "far": { "command": "x" } } } });
    let claude = json!({ "mcpServers": { "wiki": { "command": "overridden" } }, "projects": projects });
    assert_eq!(import(&rig, ".claude.json", &claude.to_string())["imported"], json!(["wiki"]));
    rig.ok("server list --json").says("${BASE:-https://wiki.example}/mcp").says("Bearer ${TOKEN}").never_says("fake-");
}

#[test]
fn a_codex_config_keeps_its_time_out_and_its_disabled_tools() {
    let rig = Rig::new();
    let (program, script) = (std::env::current_exe().unwrap(), rig.script("s", &tools(&["kept", "hidden"])));
    let local = json!({ "command": program, "args": fixture::ARGUMENTS, "env": { fixture::SCRIPT: script }, "disabled_tools": ["hidden"], "tool_timeout_sec": 7.5 });
    rig.write("config.toml", toml::to_string(&json!({ "mcp_servers": { "s": local } })).unwrap());
    assert_eq!(rig.json("server import config.toml --no-sync")["imported"], json!([]), "its tools would all be on");
    rig.ok("server import config.toml");
    assert_eq!(
        (rig.json("server show s")["timeout"].take(), rig.json("simulate mcp:s:hidden")["state"].take()),
        (json!(8), json!("off"))
    );
    let remote = "[mcp_servers.r] # remote\nurl = 'https://r.example'\nbearer_token_env_var = 'T'\nenv_http_headers = { X-Org = 'ORG' }";
    import(&rig, "config.toml", remote);
    assert_eq!(rig.json("server show r")["headers"], json!({ "Authorization": "Bearer ${T}", "X-Org": "${ORG}" }));
}

#[test]
fn a_bad_config_is_refused_with_its_place_and_none_of_its_text() {
    let rig = Rig::new();
    let cases = [
        ("a.json", "{\n \"mcpServers\": {\"k\": fake-456 x}".to_owned(), "line 2"),
        ("b.toml", "[mcp_servers.a]\nkey = fake-456".to_owned(), "line 2"),
        ("c.json", r#"{"other": 1}"#.to_owned(), "no mcpServers"),
        ("d.json", String::new(), "no mcpServers"),
        ("e.json", "[".repeat(100_000), "not valid JSON"),
    ];
    for (file, content, problem) in cases {
        rig.write(file, content);
        rig.run(&format!("server import {file}")).exits(2).says(file).says(problem).never_says("fake-456");
    }
    let odd = import(&rig, "f.json", r#"{"mcpServers": {"a": {"command": "x", "args": "fake-456"}, "b": {}}}"#);
    assert_eq!(odd["skipped"][0]["reason"], "its args is not a list of texts");
}

#[test]
fn what_a_client_confines_or_has_turned_off_is_not_imported() {
    let rig = Rig::new();
    let here = rig.dir.path().canonicalize().unwrap();
    let servers = json!({
        "boxed": { "command": "x", "sandboxEnabled": true },
        "far": { "command": "x", "experimental_environment": "remote" },
        "helped": { "url": "https://h.example", "headersHelper": "x" },
        "off": { "command": "x" },
        "plain": { "command": "x", "sandboxEnabled": false, "timeout": 600_000, "env_vars": ["A", { "name": "B" }] },
    });
    let config =
        json!({ "mcpServers": servers, "projects": { here.to_str().unwrap(): { "disabledMcpServers": ["off"] } } });
    let answer = import(&rig, "c.json", &config.to_string());
    assert_eq!(answer["imported"], json!(["plain"]));
    assert!(text(&answer["skipped"][0]["reason"]).contains("sandbox"));
    let plain = rig.json("server show plain");
    assert_eq!((&plain["timeout"], &plain["env"]), (&json!(600), &json!({ "A": "${A:-}", "B": "${B:-}" })));
}

#[test]
fn a_config_past_a_limit_and_a_pipe_as_env_file_are_refused_at_once() {
    let rig = Rig::new();
    let many: serde_json::Map<_, _> = (0..201).map(|n| (format!("s{n}"), json!({ "command": "x" }))).collect();
    for (file, content) in [
        ("values.json", format!(r#"{{"mcpServers": {{}}, "pad": [{}0]}}"#, "0,".repeat(500_000))),
        ("long.toml", format!("pad = [{}]", "0,".repeat(600_000))),
        ("servers.json", json!({ "mcpServers": many }).to_string()),
    ] {
        rig.write(file, content);
        rig.run(&format!("server import {file} --no-sync")).exits(2).says("limit of");
    }
    assert!(rig.program("mkfifo").arg("pipe").status().unwrap().success());
    let answer = import(&rig, "c.json", r#"{"servers": {"s": {"command": "x", "envFile": "pipe"}}}"#);
    assert!(text(&answer["skipped"][0]["reason"]).contains("not an ordinary file"));
}
