//! The habits of a good command line.

use crate::column;
use crate::common::{Run, Sandbox};
use serde_json::Value;

#[test]
fn with_no_store_reading_uses_the_defaults_and_saving_names_init() {
    let nowhere = Sandbox::empty();
    for read in ["simulate refunds.create", "tools", "connectors", "matrix", "scopes", "agent list", "export"] {
        nowhere.ok(read).says("built-in defaults");
    }
    for line in ["set repo.read off", "guard repo.read", "--project shop simulate repo.read"] {
        nowhere.run(line).exits(2).says("permitctl init");
    }
    assert!(!nowhere.store().exists());
}

#[test]
fn a_store_that_was_named_and_is_missing_is_an_error() {
    let nowhere = Sandbox::empty();
    nowhere.run("--store gone.db simulate repo.read").exits(7).says("no store at gone.db");
    Run::of(nowhere.command("tools").env("PERMITCTL_STORE", "gone.db"), b"").exits(7);
    assert!(!nowhere.path("gone.db").exists());
}

#[test]
fn any_file_name_is_a_file() {
    let sandbox = Sandbox::empty();
    for name in [":memory:", "file:x?mode=memory"] {
        sandbox.ok(&format!("--store '{name}' init shop"));
        assert_eq!(column(&sandbox.json(&format!("--store '{name}' project list")), "name"), ["shop"]);
    }
}

#[cfg(unix)]
#[test]
fn the_store_and_its_side_files_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let shop = Sandbox::new();
    let db = shop.db();
    assert_eq!(db.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0)).unwrap(), "wal");
    db.query_row("SELECT 1 FROM store", [], |_| Ok(())).unwrap();
    for suffix in ["db", "db-wal", "db-shm"] {
        assert_eq!(shop.store().with_extension(suffix).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn every_command_has_examples_that_parse() {
    fn visit(command: &clap::Command) {
        let help =
            command.get_after_help().unwrap_or_else(|| panic!("{} has no examples", command.get_name())).to_string();
        let examples: Vec<_> = help
            .lines()
            .filter_map(|line| line.strip_prefix("  "))
            .filter(|line| line.starts_with("permitctl "))
            .collect();
        assert!(!examples.is_empty(), "{}", command.get_name());
        for example in examples {
            let words = shlex::split(example)
                .unwrap()
                .into_iter()
                .take_while(|word| !["<", ">", ">>", "&&", "|"].contains(&word.as_str()));
            permitctl::cli::command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
        assert!(command.get_arguments().all(|arg| arg.get_help().is_some()), "{}", command.get_name());
        command.get_subcommands().filter(|command| command.get_name() != "help").for_each(visit);
    }
    let mut command = permitctl::cli::command();
    command.build();
    visit(&command);
}

#[test]
fn slips_get_suggestions() {
    let shop = Sandbox::new();
    shop.run("simulat repo.read").exits(2).says("'simulate'");
    shop.run("set repo.read alow").exits(2).says("did you mean 'allow'");
    shop.server("near", &["tag_ticket"]);
    shop.server("far", &["tag_tickets"]);
    shop.run("set mcp:far:tag_ticke off").exits(2).says("did you mean 'mcp:far:tag_tickets'");
    shop.run("tools strpie").exits(2).says("did you mean 'stripe'");
    shop.run("project set link_minuts 5").exits(2).says("did you mean 'link_minutes'");
    shop.run("--as alcie tools").exits(2).says("did you mean 'alice'");
    shop.run("--project shpo tools").exits(2).says("did you mean 'shop'");
}

#[test]
fn errors_in_json_have_a_code_and_leave_stdout_empty() {
    let shop = Sandbox::new();
    for (line, exit, code) in [
        ("set nope off", 2, "unknown_tool"),
        ("set repo.read alow", 2, "usage"),
        ("section github critical off", 3, "button_rule"),
        ("token", 2, "usage"),
    ] {
        let run = shop.run(&format!("--json {line}")).exits(exit);
        let error: Value = serde_json::from_str(&run.stderr).unwrap();
        assert_eq!((error["error"]["code"].as_str(), run.stdout.as_str()), (Some(code), ""));
        assert!(error["error"]["message"].is_string());
    }
}

#[test]
fn every_listing_has_every_format_and_no_colour_in_a_pipe() {
    let shop = Sandbox::new();
    shop.server("s", &["one"]);
    shop.ok(&format!("connection add laptop --mode changes --code {}", shop.enroll("alice").code()));
    shop.run("guard pr.create").exits(4);
    let named = [
        "connectors",
        "tools",
        "scopes",
        "project list",
        "member list",
        "agent list",
        "server list",
        "connection list",
    ];
    for listing in named.into_iter().chain(["matrix", "token list", "history"]) {
        let rows = shop.json(listing);
        let count = rows.as_array().unwrap().len();
        assert!(count > 0 && (rows[0]["name"].is_string() || !named.contains(&listing)), "{listing}");
        assert_eq!(shop.ok(&format!("{listing} -o csv")).stdout.lines().count(), count + 1);
        assert_eq!(shop.ok(&format!("{listing} -o markdown")).stdout.lines().count(), count + 2);
        shop.ok(listing).never_says("\u{1b}");
        shop.run(&format!("{listing} -o sarif")).exits(2);
    }
}

#[test]
fn names_stay_text_in_terminals_spreadsheets_markdown_and_json() {
    let shop = Sandbox::new();
    // A name cannot hold a direction override, but a label and a reason can.
    shop.apply("scopes.x = { label = 'a\u{202e}b', kind = 'view' }");
    shop.ok("pause --reason 'a\u{202e}b'");
    shop.ok("agent add '=HYPERLINK(1)'");
    shop.ok("agent add '<b>@all|[x](y)`'");
    shop.ok("agent list -o csv").says("\n'=HYPERLINK(1),");
    shop.ok("agent list -o markdown").says("| `` <b>@all\\|[x](y)` `` |");
    for line in
        ["scopes", "scopes -o csv", "scopes -o markdown", "scopes --json", "history", "export", "simulate repo.read"]
    {
        shop.ok(line).never_says("\u{202e}");
    }
    assert_eq!(shop.json("project show")["pauses"][0]["reason"], "a\u{202e}b");
    shop.run("set repo.read '\u{1b}]0;x\u{7}'").exits(2).never_says("\u{1b}");
}

#[test]
fn a_closed_pipe_is_quiet_and_never_turns_a_refusal_into_success() {
    let shop = Sandbox::new();
    shop.ok("set commit.push off");
    for (line, exit) in [("tools", 0), ("--help", 0), ("guard commit.push", 3), ("history --follow", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(Run::from(shop.command(line).stdout(writer).output().unwrap()).exits(exit).stderr, "");
    }
}

#[test]
fn completion_offers_the_stores_own_names() {
    let shop = Sandbox::new();
    shop.ok("--store other.db init other");
    shop.ok("--store other.db agent add elsewhere");
    shop.server("files", &["read_file", "$(reboot)"]);
    shop.ok("agent add release-bot");
    shop.ok(&format!("connection add laptop --mode changes --code {}", shop.enroll("alice").code()));
    let offers = |typed: &str| {
        let run =
            Run::of(shop.command(&format!("-- permitctl {typed}")).env("PERMITCTL_COMPLETE", "fish"), b"").exits(0);
        run.stdout.lines().map(|line| line.split('\t').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(offers("sim"), ["simulate"]);
    assert_eq!(offers("simulate mcp:"), ["mcp:files:read_file"]);
    assert_eq!(offers("simulate mcp:files:r"), ["mcp:files:read_file"]);
    assert_eq!(offers("reset github/pr.c"), ["github/pr.create"]);
    assert!(offers("simulate ''").starts_with(&offers("simulate d")) && offers("simulate ''").len() > 20);
    assert_eq!(offers("set repo.read of"), ["off"]);
    assert_eq!(offers("tools mcp"), ["mcp:files"]);
    assert_eq!(offers("simulate x --agent rel"), ["release-bot"]);
    assert_eq!(offers("connection show l"), ["laptop"]);
    assert_eq!(offers("--store other.db agent show e"), ["elsewhere"]);
}
