//! Every command on each store, and the quick ones beside a bare process.

use crate::screen::first_screen;
use crate::stores::Filled;
use crate::support::{Job, PERMITCTL, figure, race};
use crate::{SIZES, cells, growth};
use anyhow::{Result, ensure};
use permitctl::service::Answer;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A command, its exit code, and the bare process that it is held against, with the goal.
///
/// Before each run, TOKEN becomes a new pending signature, FRESH new arguments, SIGNED arguments with a signature,
/// STATE the other of ask and off, NEWCOMER a member with no login, and CODE the one that confirms their first.
/// TAB completes the line, as a shell would.
type Line = (&'static str, i32, Option<(&'static str, f64)>);

const READ: Option<(&str, f64)> = Some(("read", 1.5));
const COMMIT: Option<(&str, f64)> = Some(("commit", 2.0));
const LINES: &[Line] = &[
    ("simulate c0/job_1 --agent a0", 0, READ),
    ("simulate mcp:s0:tool_1 --connection k0", 0, READ),
    ("guard c0/job_0 --connection k0 --args @1k.json", 0, COMMIT),
    ("guard c0/job_1 --args FRESH", 4, COMMIT),
    ("guard c0/job_1 --args SIGNED", 0, COMMIT),
    ("token mint signature c0/job_1 --args FRESH", 0, COMMIT),
    ("token mint grant --connection k0 --scope c0:admin", 0, COMMIT),
    ("token list", 0, COMMIT),
    ("token inspect TOKEN", 0, COMMIT),
    ("token approve TOKEN --as signer", 0, COMMIT),
    ("token deny TOKEN", 0, COMMIT),
    ("history", 0, COMMIT),
    ("history --connection k0", 0, COMMIT),
    ("history --tool c0/job_3 --since 1d", 0, COMMIT),
    ("guard c0/job_0 --args @10m.json", 0, None),
    ("token list --all", 0, None),
    ("history verify", 0, None),
    ("history prune --before now --dry-run", 0, None),
    ("simulate --batch calls.jsonl", 0, None),
    ("simulate c0/jbo_1", 2, None),
    ("simulate jbo_1", 2, None),
    ("connectors", 0, None),
    ("tools", 0, None),
    ("tools --json", 0, None),
    ("tools mcp:s0", 0, None),
    ("tools c0", 0, None),
    ("scopes", 0, None),
    ("matrix slack -o csv", 0, None),
    ("agent list", 0, None),
    ("server list", 0, None),
    ("server show s0", 0, None),
    ("connection list", 0, None),
    ("connection show k0", 0, None),
    ("member list", 0, None),
    ("project list", 0, None),
    ("set c0/job_4 STATE", 0, None),
    ("reset c0/job_4 --dry-run", 0, None),
    ("section mcp:s0 write off --dry-run", 0, None),
    ("section c0 write off --dry-run", 0, None),
    ("classify mcp:s0:tool_1 --like c0/job_2 --dry-run", 0, None),
    ("classify s0 --from-hints --dry-run", 0, None),
    ("agent set a0 --forbid c0/job_1 --dry-run", 0, None),
    ("agent set a0 --forbid mcp:s0:*_1 --dry-run", 0, None),
    ("agent set a0 --forbid *.unheard_of --dry-run", 0, None),
    ("member set alice --role editor --dry-run", 0, None),
    ("connection set k0 --mode read-only --dry-run", 0, None),
    ("connection remove k0 --dry-run", 0, None),
    ("server set s0 --tool-list list0.json --dry-run", 0, None),
    ("server add z --no-sync --dry-run -- true", 0, None),
    ("server import mcp.json --dry-run", 0, None),
    ("server sync e --dry-run", 0, None),
    ("server remove e --dry-run", 0, None),
    ("agent show a0", 0, None),
    ("agent add z --dry-run", 0, None),
    ("agent remove a0 --dry-run", 0, None),
    ("member show", 0, None),
    ("member add bob --role viewer --dry-run", 0, None),
    ("member invite signer --dry-run", 0, None),
    ("member remove signer --dry-run", 0, None),
    ("member remove alice --as signer --dry-run", 0, None),
    ("enroll --password-stdin --as NEWCOMER", 0, None),
    ("enroll --code CODE --as newcomer", 0, None),
    ("connection add z --mode read-only --dry-run", 0, None),
    ("connection rotate k0 --dry-run", 0, None),
    ("connection config k0 --client cursor", 0, None),
    ("init z --dry-run", 0, None),
    ("project add z --dry-run", 0, None),
    ("project show", 0, None),
    ("project set link_minutes 10 --dry-run", 0, None),
    ("project remove --dry-run", 0, None),
    ("project remove --yes", 0, None),
    ("schema", 0, None),
    ("completions zsh", 0, None),
    ("TAB set mcp:s0:tool_1", 0, None),
    ("TAB set mcp:", 0, None),
    ("TAB connection show k", 0, None),
    ("--help", 0, None),
    ("check", 0, None),
    ("diff changed.toml", 0, None),
    ("apply changed.toml --force --dry-run", 0, None),
    ("export", 0, None),
    ("backup FRESH", 0, None),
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
    let mut timed = LINES.iter().map(|(line, ..)| line).chain(SCREENS.iter().map(|(line, ..)| line));
    ensure!(timed.any(|line| format!("{line} ").starts_with(path)), "`{path}` has no line in this benchmark");
    let mut inner = command.get_subcommands().filter(|inner| inner.get_name() != "help");
    inner.try_for_each(|inner| check_coverage(inner, &format!("{path}{} ", inner.get_name())))
}

pub fn time(stores: &mut [Filled], only: &str) -> Result<()> {
    let (floors, folder) = (build_floors()?, tempfile::tempdir()?);
    let bare = |floor: usize, verb: &str| Job::new(folder.path(), &floors[floor], &format!("{verb} bare.db"));
    bare(0, "make").output()?;
    println!(
        "| Command (ms) | {} | Large, MB | Growth of time, memory, output | Large over bare | Over trimmed |\n|---|--:|--:|--:|--:|---|---|--:|",
        SIZES.map(|size| size.name).join(" | ")
    );
    for &(line, exit, against) in LINES.iter().filter(|(line, ..)| line.contains(only)) {
        // The limit on saves allows no more rounds.
        let budget = if line.contains("STATE") { Duration::ZERO } else { BUDGET };
        let times = race(SIZES.len() + against.map_or(0, |_| floors.len()), 3, budget, |index| {
            match (stores.get_mut(index), against) {
                (Some(store), _) => prepare(store, line)?.exiting(exit).milliseconds(),
                (None, verb) => bare(index - SIZES.len(), verb.unwrap_or_default().0).milliseconds(),
            }
        })?;
        let ratio = against.map(|(verb, goal)| {
            let ratio = times[2] / times[3];
            let missed = if ratio > goal { " (missed)" } else { "" };
            format!("{ratio:.2}x a {verb} of {} ms{missed} | {:.2}x", figure(times[3]), times[2] / times[4])
        });
        let mut weigh = |index: usize| {
            let (megabytes, bytes) = prepare(&mut stores[index], line)?.exiting(exit).weight()?;
            anyhow::Ok([times[index], megabytes, bytes as f64])
        };
        print_row(&format!("`{line}`"), &times, [weigh(1)?, weigh(2)?], ratio);
    }
    for &(line, typed, expected) in SCREENS.iter().filter(|(line, ..)| line.contains(only)) {
        let mut last = [[0.0; 3]; SIZES.len()];
        let times = race(SIZES.len(), 3, BUDGET, |index| {
            stores[index].deny_all().and_then(|()| stores[index].request())?;
            last[index] = first_screen(&prepare(&mut stores[index], line)?, typed, expected)?;
            Ok(last[index][0])
        })?;
        let readings = [1, 2].map(|index| [times[index], last[index][1], last[index][2]]);
        print_row(&format!("`{line}`, until ready"), &times, readings, None);
    }
    Ok(())
}

/// Each reading is of time, memory and output.
fn print_row(name: &str, times: &[f64], [tenth, large]: [[f64; 3]; 2], ratio: Option<String>) {
    let (growth, ratio) = (growth(&tenth, &large), ratio.unwrap_or("|".into()));
    println!("| {name} | {} | {:.0} | {growth} | {ratio} |", cells(times), large[1]);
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

/// Builds the bare process twice: on rusqlite as it comes, and with the SQLite options that permitctl is built with.
fn build_floors() -> Result<[PathBuf; 2]> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let own: toml::Table = std::fs::read_to_string(root.join("Cargo.toml"))?.parse()?;
    let manifest = serde_json::json!({
        "package": { "name": "floor", "edition": "2024" },
        "bin": [{ "name": "floor", "path": root.join("benches/support/floor.rs") }],
        "dependencies": { "rusqlite": own["dependencies"]["rusqlite"] },
        "profile": { "release": own["profile"]["release"] },
        "workspace": {},
    });
    let build = |name: &str, options: &str| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        std::fs::create_dir_all(&folder)?;
        std::fs::write(folder.join("Cargo.toml"), toml::to_string(&manifest)?)?;
        std::fs::copy(root.join("Cargo.lock"), folder.join("Cargo.lock"))?;
        let mut cargo = std::process::Command::new(env!("CARGO"));
        cargo.args(["build", "--quiet", "--release", "--target-dir", "."]).env("LIBSQLITE3_FLAGS", options);
        ensure!(cargo.current_dir(&folder).status()?.success(), "cannot build the bare process");
        Ok(folder.join("release/floor"))
    };
    Ok([build("stock", "")?, build("trimmed", option_env!("LIBSQLITE3_FLAGS").unwrap_or_default())?])
}
