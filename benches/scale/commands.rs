//! Every command on each store.

use crate::screen::first_screen;
use crate::stores::Filled;
use crate::support::{Job, PERMITCTL, race};
use crate::{SIZES, cells, growth};
use anyhow::{Result, ensure};
use permitctl::service::Answer;
use std::time::Duration;

/// A command and its exit code.
///
/// Before each run, TOKEN becomes a new pending signature, FRESH new arguments, SIGNED arguments with a signature,
/// STATE the other of ask and off, NEWCOMER a member with no login, and CODE the one that confirms their first.
/// TAB completes the line, as a shell would.
type Line = (&'static str, i32);

const LINES: &[Line] = &[
    ("simulate c0/job_1 --agent a0", 0),
    ("simulate mcp:s0:tool_1 --connection k0", 0),
    ("guard c0/job_0 --connection k0 --args @1k.json", 0),
    ("guard c0/job_1 --args FRESH", 4),
    ("guard c0/job_1 --args SIGNED", 0),
    ("token mint signature c0/job_1 --args FRESH", 0),
    ("token mint grant --connection k0 --scope c0:admin", 0),
    ("token list", 0),
    ("token inspect TOKEN", 0),
    ("token approve TOKEN --as signer", 0),
    ("token deny TOKEN", 0),
    ("history", 0),
    ("history --connection k0", 0),
    ("history --tool c0/job_3 --since 1d", 0),
    ("guard c0/job_0 --args @10m.json", 0),
    ("token list --all", 0),
    ("history verify", 0),
    ("history prune --before now --dry-run", 0),
    ("simulate --batch calls.jsonl", 0),
    ("simulate c0/jbo_1", 2),
    ("simulate jbo_1", 2),
    ("connectors", 0),
    ("tools", 0),
    ("tools --json", 0),
    ("tools mcp:s0", 0),
    ("tools c0", 0),
    ("scopes", 0),
    ("matrix slack -o csv", 0),
    ("agent list", 0),
    ("server list", 0),
    ("server show s0", 0),
    ("connection list", 0),
    ("connection show k0", 0),
    ("member list", 0),
    ("project list", 0),
    ("set c0/job_4 STATE", 0),
    ("reset c0/job_4 --dry-run", 0),
    ("section mcp:s0 write off --dry-run", 0),
    ("section c0 write off --dry-run", 0),
    ("classify mcp:s0:tool_1 --like c0/job_2 --dry-run", 0),
    ("classify s0 --from-hints --dry-run", 0),
    ("agent set a0 --forbid c0/job_1 --dry-run", 0),
    ("agent set a0 --forbid mcp:s0:*_1 --dry-run", 0),
    ("agent set a0 --forbid *.unheard_of --dry-run", 0),
    ("member set alice --role editor --dry-run", 0),
    ("connection set k0 --mode read-only --dry-run", 0),
    ("connection remove k0 --dry-run", 0),
    ("server set s0 --tool-list list0.json --dry-run", 0),
    ("server add z --no-sync --dry-run -- true", 0),
    ("server import mcp.json --dry-run", 0),
    ("server sync e --dry-run", 0),
    ("server remove e --dry-run", 0),
    ("pause --agent a0 --dry-run", 0),
    ("resume --dry-run", 0),
    ("agent show a0", 0),
    ("agent add z --dry-run", 0),
    ("agent remove a0 --dry-run", 0),
    ("rule list", 0),
    ("rule show r0", 0),
    ("rule add z --tool repo.read --state off --when n=1 --dry-run", 0),
    ("rule set r0 --state off --dry-run", 0),
    ("rule remove r0 --dry-run", 0),
    ("member show", 0),
    ("member add bob --role viewer --dry-run", 0),
    ("member invite signer --dry-run", 0),
    ("member remove signer --dry-run", 0),
    ("member remove alice --as signer --dry-run", 0),
    ("enroll --password-stdin --as NEWCOMER", 0),
    ("enroll --code CODE --as newcomer", 0),
    ("connection add z --mode read-only --dry-run", 0),
    ("connection rotate k0 --dry-run", 0),
    ("connection config k0 --client cursor", 0),
    ("init z --dry-run", 0),
    ("project add z --dry-run", 0),
    ("project show", 0),
    ("project set link_minutes 10 --dry-run", 0),
    ("project remove --dry-run", 0),
    ("project remove --yes", 0),
    ("hook install codex --dry-run", 0),
    ("hook uninstall codex --dry-run", 0),
    ("doctor", 0),
    ("schema", 0),
    ("completions zsh", 0),
    ("TAB set mcp:s0:tool_1", 0),
    ("TAB set mcp:", 0),
    ("TAB connection show k", 0),
    ("--help", 0),
    ("check", 0),
    ("diff changed.toml", 0),
    ("apply changed.toml --force --dry-run", 0),
    ("export", 0),
    ("backup FRESH", 0),
];

/// A command that goes on running, what is typed into it, and the text that shows it to be ready.
const SCREENS: &[(&str, &str, &str)] = &[
    ("edit", "", "c0"),
    ("edit mcp:s0", "", "tool_0"),
    ("token review", "", "Stop"),
    ("history --follow --limit 1", "", "\n"),
    ("serve --listen 127.0.0.1:0", "", "Listening"),
    ("mcp --connection k0", "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n", "result"),
];
const BUDGET: Duration = Duration::from_millis(1_200);

/// So that a new command cannot go untimed.
pub fn check_coverage(command: &clap::Command, path: &str) -> Result<()> {
    // These need the starter rules, which no store here has. The `hook` benchmark times the first.
    if ["hook run ", "hook import "].contains(&path) {
        return Ok(());
    }
    let mut timed = LINES.iter().map(|(line, ..)| line).chain(SCREENS.iter().map(|(line, ..)| line));
    ensure!(timed.any(|line| format!("{line} ").starts_with(path)), "`{path}` has no line in this benchmark");
    let mut inner = command.get_subcommands().filter(|inner| inner.get_name() != "help");
    inner.try_for_each(|inner| check_coverage(inner, &format!("{path}{} ", inner.get_name())))
}

pub fn time(stores: &mut [Filled], only: &str) -> Result<()> {
    println!(
        "| Command (ms) | {} | Large, MB | Growth of time, memory, output |\n|---|--:|--:|--:|--:|---|",
        SIZES.map(|size| size.name).join(" | ")
    );
    for &(line, exit) in LINES.iter().filter(|(line, ..)| line.contains(only)) {
        // The limit on saves allows no more rounds.
        let budget = if line.contains("STATE") { Duration::ZERO } else { BUDGET };
        let times =
            race(SIZES.len(), 3, budget, |index| prepare(&mut stores[index], line)?.exiting(exit).milliseconds())?;
        let mut weigh = |index: usize| {
            let (megabytes, bytes) = prepare(&mut stores[index], line)?.exiting(exit).weight()?;
            anyhow::Ok([times[index], megabytes, bytes as f64])
        };
        print_row(&format!("`{line}`"), &times, [weigh(1)?, weigh(2)?]);
    }
    for &(line, typed, expected) in SCREENS.iter().filter(|(line, ..)| line.contains(only)) {
        let mut last = [[0.0; 3]; SIZES.len()];
        let times = race(SIZES.len(), 3, BUDGET, |index| {
            stores[index].deny_all().and_then(|()| stores[index].request())?;
            last[index] = first_screen(&prepare(&mut stores[index], line)?, typed, expected)?;
            Ok(last[index][0])
        })?;
        let readings = [1, 2].map(|index| [times[index], last[index][1], last[index][2]]);
        print_row(&format!("`{line}`, until ready"), &times, readings);
    }
    Ok(())
}

/// Each reading is of time, memory and output.
fn print_row(name: &str, times: &[f64], [tenth, large]: [[f64; 3]; 2]) {
    println!("| {name} | {} | {:.0} | {} |", cells(times), large[1], growth(&tenth, &large));
}

fn prepare(store: &mut Filled, line: &str) -> Result<Job> {
    store.runs += 1;
    let mut line = line.replace("STATE", ["ask", "off"][store.runs % 2]);
    if ["TOKEN", "FRESH", "SIGNED"].iter().any(|word| line.contains(word)) {
        store.deny_all()?;
        let arguments = store.fresh_arguments();
        line = line.replace("FRESH", &format!("'{arguments}'"));
        if line.contains("SIGNED") || line.contains("TOKEN") {
            let token = store.request_with(&arguments)?;
            if line.contains("SIGNED") {
                store.answer(std::slice::from_ref(&token), &Answer::Approve)?;
            }
            line = line.replace("TOKEN", token.as_str()).replace("SIGNED", &format!("'{arguments}'"));
        }
    }
    if line.contains("NEWCOMER") {
        line = line.replace("NEWCOMER", store.newcomer()?.as_str());
    } else if line.contains("CODE") {
        line = line.replace("CODE", &store.newcomers_code()?);
    }
    store.close();
    let folder = store.folder.path();
    let file = if line.starts_with("project remove --yes") { "copy.db" } else { "store.db" };
    if file != "store.db" {
        std::fs::copy(folder.join("store.db"), folder.join(file))?;
        std::fs::File::open(folder.join(file))?.sync_all()?;
    }
    let job =
        |start: &str, line: &str| Job::new(folder, PERMITCTL, &format!("{start} --store {file} --project shop {line}"));
    Ok(match line.strip_prefix("TAB ") {
        Some(typed) => job("-- permitctl", typed).with_variable("PERMITCTL_COMPLETE", "fish"),
        None if line.contains("--password-stdin") => job("", &line).reading("password.txt"),
        None => job("", &line),
    })
}
