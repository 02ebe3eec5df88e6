//! An agent cannot free itself with permitctl's own commands.

use crate::common::{Enrolled, PASSWORD, Run, Sandbox};

impl Sandbox {
    fn as_agent(&self, line: &str) -> Run {
        Run::of(self.command(line).env("CLAUDECODE", "1"), PASSWORD.as_bytes())
    }
}

/// Alice is enrolled and has an assistant. The editor `ed` and the owner `bo` are not enrolled.
fn shop() -> (Sandbox, Enrolled) {
    let shop = Sandbox::with_team();
    let alice = shop.enroll("alice");
    shop.ok("member add bo --role owner");
    shop.ok(&format!("connection add laptop --mode changes --code {}", alice.code()));
    (shop, alice)
}

#[test]
fn nothing_that_widens_signs_invites_enrols_or_copies_secrets_works_without_a_code() {
    let (shop, _) = shop();
    shop.server("s", &["t"]);
    shop.ok("set pr.create off");
    shop.ok("agent add careful --forbid repo.read");
    shop.ok("connection set laptop --agent careful");
    shop.ok("pause --agent careful");
    shop.ok("rule add large --tool repo.read --state off --when 'n = { min = 10 }'");
    let pending = shop.token_for("guard refunds.create", 4);
    shop.ok(&format!("token deny {}", shop.token_for("guard email.send", 4)));
    shop.write("wide.toml", "version = 1\n[connectors.github.tools]\n'commit.push' = 'allow'");
    let before = shop.contents();
    let approve = format!("token approve {pending}");
    for line in [
        "member add x --role owner",
        "member set ed --role owner",
        "member set vi --add refunds:edit",
        "member invite ed",
        "set refunds.create allow",
        "reset pr.create",
        "rule add free --tool branch.create --state allow",
        "rule set large --when 'n = { min = 11 }'",
        "rule remove large",
        "section github write ask",
        "classify mcp:s:t --level read",
        "agent add free --autonomy autonomous",
        "agent set careful --unforbid repo.read",
        "connection set laptop --no-agent",
        "connection set laptop --agent default",
        "apply wide.toml --yes --merge",
        "server add other --tool-list s.json",
        "project set editors_sign_money true",
        "project set public_url https://example.com",
        "project set notify https://example.com",
        "project remove --yes",
        "history prune --before now",
        "resume --agent careful",
        "enroll --password-stdin",
        "backup copy.db",
        &approve,
    ] {
        for person in ["alice", "bo"] {
            shop.as_agent(&format!("--as {person} {line}")).exits(3).says("ask your person").never_says("permitctl ");
        }
    }
    for line in ["connection rotate laptop", "token mint signature email.send"] {
        shop.as_agent(line).exits(3).says("ask your person");
    }
    assert_eq!((shop.contents(), shop.status(&pending)), (before, "pending".to_owned()));
    assert!(!shop.path("copy.db").exists());
}

#[test]
fn each_clients_mark_counts_whatever_its_value() {
    let (shop, _) = shop();
    for mark in ["CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "COPILOT_CLI", "CURSOR_AGENT", "PERMITCTL_AGENT"] {
        for value in ["1", "0", ""] {
            Run::of(shop.command("set pr.create allow").env(mark, value), b"").exits(3).says(mark);
        }
    }
    shop.ok("set pr.create allow");
}

#[test]
fn reading_narrowing_and_dry_runs_work_and_a_code_covers_the_rest() {
    let (shop, alice) = shop();
    for line in ["tools", "export", "set pr.create off", "agent set default --forbid repo.read", "pause"] {
        shop.as_agent(line).exits(0);
    }
    shop.as_agent("set refunds.create allow --dry-run").exits(0).says("widens");
    shop.as_agent("resume --code 000000").exits(3);
    shop.as_agent(&format!("--as bo resume --code {}", alice.code())).exits(3);
    shop.as_agent(&format!("resume --code {}", alice.code())).exits(0);
    shop.as_agent(&format!("set refunds.create allow --code {}", alice.code())).exits(0);
    assert_eq!(shop.state("refunds.create"), "allow set");
}

#[test]
fn removing_the_last_connection_or_making_another_project_frees_nothing() {
    let (shop, alice) = shop();
    shop.as_agent("connection remove laptop").exits(0);
    shop.as_agent("set refunds.create allow").exits(3);
    shop.as_agent("init mine --owner x").exits(0);
    for line in
        ["enroll --password-stdin", "member invite x", "backup copy.db", "project set public_url https://x.test"]
    {
        shop.as_agent(&format!("--as x {line}")).exits(3).says("ask your person");
    }
    // A person's own removal does end it.
    shop.ok(&format!("--as alice connection add again --mode read-only --code {}", alice.code()));
    shop.ok("--as alice connection remove again");
    shop.as_agent("--as alice set refunds.create allow").exits(0);
}

#[test]
fn an_agent_may_set_up_a_project_that_has_no_assistant() {
    let shop = Sandbox::empty();
    for line in ["init shop", "member add bob --role editor", "set pr.create allow"] {
        shop.as_agent(line).exits(0);
    }
}

#[test]
fn a_model_is_never_shown_a_command_that_approves_or_loosens() {
    let (shop, _) = shop();
    shop.ok("set repo.read off");
    shop.write("empty.toml", "version = 1");
    shop.as_agent("guard refunds.create").exits(4).says("/connect/approve/").never_says("permitctl ");
    for line in [
        "guard refunds.create -o csv",
        "guard refunds.create --connection laptop",
        "token mint signature email.send",
        "simulate repo.read",
        "simulate refunds.create --connection laptop",
        "section stripe critical allow",
        "--json set refunds.create pr.create allow",
        "apply empty.toml --yes",
    ] {
        shop.as_agent(line).never_says("permitctl ").never_says("--force");
    }
    shop.run("guard refunds.create").says("permitctl token approve");
}
