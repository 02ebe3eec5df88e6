//! Each stated limit: just under it works, and past it comes a refusal that names it.
#![cfg(target_os = "linux")]

use crate::common::{Run, Sandbox, tool_list};

const MIB: usize = 1 << 20;

/// Runs each command with 1 GiB of memory and a minute of processor time.
struct Capped(Sandbox);

impl std::ops::Deref for Capped {
    type Target = Sandbox;
    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Capped {
    fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Run {
        let script = format!("ulimit -v 1048576 && ulimit -t 60 && exec permitctl {line}");
        Run::of(self.program("sh").args(["-c", &script]), input.as_ref())
    }

    fn run(&self, line: &str) -> Run {
        self.feed(line, "")
    }

    #[track_caller]
    fn ok(&self, line: &str) -> Run {
        self.run(line).exits(0)
    }
}

fn padded(start: &str, end: &str, bytes: usize) -> String {
    [start, &" ".repeat(bytes - start.len() - end.len()), end].concat()
}

#[test]
fn a_name_has_at_most_256_bytes_and_no_control_characters() {
    let shop = Capped(Sandbox::new());
    let longest = "é".repeat(128);
    shop.write("list.json", tool_list(&[&longest]));
    shop.ok(&format!("server add {longest} --tool-list list.json"));
    shop.ok(&format!("set mcp:{longest}:{longest} off"));
    shop.ok(&format!("member set alice --remove mcp:{longest}:admin"));
    shop.run(&format!("agent add {longest}x")).exits(2).says("256 bytes");
    shop.run("simulate 'app/a\tb'").exits(2).says("control character");
}

#[test]
fn a_policy_file_or_tool_list_has_at_most_64_mib() {
    let shop = Capped(Sandbox::new());
    shop.write("permitctl.toml", padded("version = 1", "\n", 64 * MIB));
    shop.ok("check");
    shop.write("list.json", padded(&tool_list(&["a"]), "\n", 64 * MIB));
    shop.ok("server add s --tool-list list.json");
    for size in [64 * MIB as u64 + 1, 64 << 30] {
        std::fs::File::create(shop.path("huge")).unwrap().set_len(size).unwrap();
        shop.run("check huge").exits(2).says("64 MiB");
        shop.run("server add t --tool-list huge").exits(2).says("64 MiB");
    }
}

#[test]
fn a_project_has_at_most_100000_tools() {
    let shop = Capped(Sandbox::new());
    let tools: String = (0..100_000).map(|number| format!("t{number} = 'off'\n")).collect();
    shop.write("permitctl.toml", format!("version = 1\n[servers.s.tools]\n{tools}"));
    shop.ok("apply --yes");
    shop.run("set mcp:s:one_more off").exits(2).says("limit of 100000");
    shop.ok("set mcp:s:t7 repo.read ask");
    // Searching every tool for a suggestion on each line would pass the cap on time.
    let slips = shop.feed("simulate --batch -", "{\"tool\":\"t1234x\"}\n".repeat(5_000)).exits(2).says("did you mean");
    assert_eq!(slips.stdout.lines().count(), 5_000);
    shop.write("permitctl.toml", format!("version = 1\n[servers.s.tools]\n{tools}one_more = 'off'"));
    shop.run("check").exits(1).says("limit of 100000");
}

#[test]
fn the_arguments_of_a_signature_have_at_most_4_mib() {
    let shop = Capped(Sandbox::new());
    shop.write("fits.json", padded("{\"a\":\"", "\"}", 4 * MIB));
    shop.write("over.json", padded("{\"a\":\"", "\"}", 4 * MIB + 1));
    shop.run("guard pr.create --args @fits.json").exits(4);
    shop.run("guard pr.create --args @over.json").exits(2).says("4 MiB");
    shop.ok("guard repo.read --args @over.json");
}

#[test]
fn nesting_goes_128_deep() {
    let shop = Capped(Sandbox::new());
    let nested = |depth: usize| format!("{{\"a\":{}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let token = shop.token_for(&format!("guard pr.create --args '{}'", nested(128)), 4);
    shop.ok(&format!("token inspect {token}")).says("[1]: []");
    for depth in [129, 1_000_000] {
        shop.feed("guard pr.create --args @-", nested(depth)).exits(2).says("limit of 128");
        shop.write("list.json", format!("{{\"tools\":[{}]}}", nested(depth)));
        shop.run("server add s --tool-list list.json").exits(2).says("limit of 128");
        for policy in
            [format!("a = {}", "[".repeat(depth)), format!("[servers.s.tools]\n{}b = 'off'", "a.".repeat(depth))]
        {
            shop.write("permitctl.toml", format!("version = 1\n{policy}"));
            shop.run("check").exits(1);
        }
    }
}

#[test]
fn a_batch_line_has_at_most_64_kib() {
    let line = |bytes| padded("{\"tool\":\"repo.read\"", "}", bytes) + "\r\n";
    let run = Capped(Sandbox::new())
        .feed("simulate --batch -", [line(64 << 10), line((64 << 10) + 1), line(20 * MIB), line(30)].concat())
        .exits(2);
    let refused: Vec<_> = run.stdout.lines().map(|line| line.contains("64 KiB")).collect();
    assert_eq!(refused, [false, true, true, false]);
}

#[test]
fn a_caller_has_at_most_100_pending_requests() {
    let shop = Capped(Sandbox::new());
    shop.ok("agent add bot");
    let tokens: Vec<_> = (0..100).map(|number| shop.token_for(&format!("guard app/job{number}"), 4)).collect();
    shop.run("guard app/one_more").exits(6).says("100 requests");
    assert_eq!(shop.json("history --tool app/one_more")[0]["error"], "too_many_pending");
    shop.run("guard app/job0").exits(4);
    shop.run("guard app/one_more --agent bot").exits(4);
    shop.ok(&format!("token deny {}", tokens[0]));
    shop.run("guard app/one_more").exits(4);
}
