//! What only happens on a terminal.
#![cfg(unix)]

use crate::common::{PASSWORD, Sandbox};
use rexpect::session::PtySession;

const DOWN: &str = "\u{1b}[B";

struct Terminal(PtySession);

impl Terminal {
    fn open(sandbox: &Sandbox, script: &str) -> Self {
        let mut shell = sandbox.program("sh");
        shell.args(["-c", &format!("stty rows 24 cols 80; {script}; echo \"exit $?.\"")]).env("TERM", "xterm");
        shell
            .stdin(std::process::Stdio::inherit())
            .stdout(std::process::Stdio::inherit())
            .stderr(std::process::Stdio::inherit());
        Self(rexpect::session::spawn_command(shell, Some(30_000)).unwrap())
    }

    /// Waits for `text`, and gives what came before it.
    fn until(&mut self, text: &str) -> String {
        self.0.exp_string(text).unwrap()
    }

    fn answer(&mut self, prompt: &str, keys: &str) {
        self.until(prompt);
        // A prompt is drawn before the terminal's mode is set, and setting it drops what was typed.
        std::thread::sleep(std::time::Duration::from_millis(300));
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
    }
}

#[test]
fn the_menu_shows_that_a_tool_has_rules() {
    let shop = Sandbox::new();
    shop.ok("rule add small --tool refunds.create --state allow --when 'amount = { max = 50 }'");
    let mut terminal = Terminal::open(&shop, "permitctl edit stripe");
    terminal.until("refunds.create");
    terminal.answer("default, and 1 rule", "\u{1b}");
    terminal.until("exit 0.");
}

#[test]
fn colour_appears_on_a_terminal_but_not_under_no_color_and_tables_fit() {
    let shop = Sandbox::new();
    shop.server("s", &[&"long_".repeat(30)]);
    assert!(Terminal::open(&shop, "permitctl tools").until("exit 0.").contains('\u{1b}'));
    let plain = Terminal::open(&shop, "export NO_COLOR=1; permitctl tools; permitctl scopes; permitctl history")
        .until("exit 0.");
    assert!(!plain.contains('\u{1b}') && plain.lines().all(|line| line.trim_end().chars().count() <= 80), "{plain}");
    shop.server("t", &["a", &"b".repeat(30)]);
    let saved =
        Terminal::open(&shop, "NO_COLOR=1 permitctl classify mcp:t:a mcp:t:$(printf b%.0s $(seq 30)) --level read")
            .until("exit 0.");
    assert!(saved.lines().any(|line| line.starts_with("mcp:t:a.level ") && line.trim_end().len() == 80), "{saved}");
}

#[test]
fn edit_offers_only_the_sections_buttons_saves_at_once_and_says_when_it_cannot() {
    let shop = Sandbox::with_team();
    let mut menu = Terminal::open(&shop, "permitctl edit github");
    menu.answer("Critical actions: All 1", "Write and\r");
    menu.until("github, Write and edit");
    assert!(!menu.until("All ask").contains("allow"));
    menu.answer("All off", &format!("{DOWN}{DOWN}\r"));
    menu.until("Saved 2 changes");
    assert_eq!(shop.state("pr.create"), "off set");
    menu.answer("off    set", "\u{1b}");
    menu.until("exit 0.");

    let mut menu = Terminal::open(&shop, "permitctl --as vi edit github");
    menu.answer("commit.push", "commit\r");
    menu.answer("github/commit.push (ask)", &format!("{DOWN}\r"));
    menu.until("Nothing was saved");
    menu.answer("ask    default", "\u{1b}");
    menu.until("exit 0.");
    shop.run("edit github").exits(2).says("no terminal");
}

#[test]
fn a_command_that_needs_a_code_offers_to_enrol_on_the_spot() {
    let shop = Sandbox::new();
    let mut terminal = Terminal::open(&shop, "permitctl connection add laptop --mode read-only");
    terminal.answer("Enrol now?", "y");
    terminal.answer("New password", &format!("{PASSWORD}\r"));
    terminal.answer("The same again", &format!("{PASSWORD}\r"));
    assert!(terminal.until("type in the key:").lines().count() > 15);
    let key = terminal.0.exp_regex("[A-Z2-7]{32}").unwrap().1;
    let totp = totp_rs::Totp::from_url(format!("otpauth://totp/x?secret={key}")).unwrap();
    terminal.answer("Code from", &format!("{}\r", totp.generate_current()));
    terminal.until("recovery codes");
    terminal.until("exit 0.");
    assert_eq!(shop.json("connection show laptop")["mode"], "read-only");
}

#[test]
fn review_goes_through_the_waiting_requests_on_one_code() {
    let shop = Sandbox::new();
    let code = shop.enroll("alice").code();
    let tokens =
        ["pr.create", "env.set", "email.send", "message.send"].map(|tool| shop.token_for(&format!("guard {tool}"), 4));
    let mut review = Terminal::open(&shop, "permitctl token review");
    review.answer("Stop", &format!("{DOWN}\r"));
    review.answer("Code from", &format!("{code}\r"));
    review.answer("2 of 4", &format!("{DOWN}\r"));
    review.answer("3 of 4", &format!("{DOWN}{DOWN}\r"));
    review.answer("Note", "wrong list\r");
    review.answer("4 of 4", "\r");
    review.until("exit 0.");
    assert_eq!(tokens.map(|token| shop.status(&token)), ["approved", "approved", "declined", "pending"]);
}

#[test]
fn apply_shows_its_plan_asks_and_refuses_a_plan_that_has_changed() {
    let shop = Sandbox::new();
    shop.write("permitctl.toml", "version = 1\n[connectors.github.tools]\n'pr.create' = 'off'");
    for (meanwhile, key, end) in
        [("tools", "n", "exit 3."), ("agent add bot", "y", "exit 3."), ("tools", "y", "exit 0.")]
    {
        assert_eq!(shop.state("pr.create"), "ask default");
        let mut terminal = Terminal::open(&shop, "permitctl apply");
        terminal.until("ask -> off");
        shop.ok(meanwhile);
        terminal.answer("Save this?", key);
        terminal.until(end);
    }
    assert_eq!(shop.state("pr.create"), "off set");
}
