//! Large or endless input costs no more than its size, or is refused.

use crate::common::{Run, Sandbox};
use serde_json::json;

impl Sandbox {
    /// With so many MiB of address space.
    fn run_within(&self, mebibytes: u32, line: &str) -> Run {
        Run::of(self.program("sh").args(["-c", &format!("ulimit -v {}; exec permitctl {line}", mebibytes << 10)]), b"")
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_policy_that_is_one_long_array_is_refused_in_little_memory() {
    let shop = Sandbox::empty();
    shop.write("permitctl.toml", format!("version = 1\ntest = [{}]", "1,".repeat(8 << 20)));
    shop.run_within(256, "check").exits(1).says("limit of 6000000 TOML tokens");
}

#[cfg(target_os = "linux")]
#[test]
fn servers_that_name_one_tool_list_share_it() {
    let shop = Sandbox::empty();
    shop.write("list.json", json!({ "tools": [{ "name": "t", "description": "x".repeat(8 << 20) }] }).to_string());
    let servers: String = (0..50).map(|number| format!("servers.s{number}.tool_list = 'list.json'\n")).collect();
    shop.write("permitctl.toml", format!("version = 1\n{servers}"));
    shop.run_within(256, "check").exits(0);
}

#[test]
fn a_test_over_every_agent_counts_each_one_that_fails() {
    let shop = Sandbox::empty();
    let agent =
        |number| format!("agents.a{number:02}.forbids = ['{}']\n", if number % 3 == 0 { "slack/*" } else { "*.send" });
    let test = "test = [{ tool = 'slack/*', agent = '*', expect = 'refuse' }]";
    shop.write("permitctl.toml", format!("version = 1\n{}{test}", (0..30).map(agent).collect::<String>()));
    // Twenty agents may list messages, and `default` may do both.
    shop.run("check").exits(1).says("(21 more like it)");
}

#[test]
fn deeply_nested_arguments_are_shown_in_proportion() {
    let shop = Sandbox::new();
    let arguments = format!(r#"{{"a":{}{}0{}}}"#, "[".repeat(120), "0,".repeat(50_000), "]".repeat(120));
    shop.write("args.json", &arguments);
    let shown = shop.ok(&format!("token inspect {}", shop.token_for("guard email.send --args @args.json", 4)));
    assert!(shown.stdout.contains(&arguments) && shown.stdout.len() < 2 * arguments.len());
}

#[cfg(unix)]
#[test]
fn input_that_never_ends_is_refused() {
    let shop = Sandbox::empty();
    shop.run("simulate --batch /dev/zero").exits(2).says("does not end");
    Run::of(shop.program("mkfifo").arg("pipe"), b"").exits(0);
    shop.write("permitctl.toml", "version = 1\nservers.s.tool_list = 'pipe'");
    shop.run("check").exits(1).says("not an ordinary file");
}
