//! A whole hook process, with its History row, beside other guards of Claude Code's shell.
//!
//! `PERMITCTL_HOOK_PEER` adds a peer: its command line, which must read Claude Code's payload on standard input.

#[path = "../support/mod.rs"]
mod support;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use support::{Job, PERMITCTL, figure, race};

const SAFETY_NET: &str = "cc-safety-net@2.4.5";

/// Each line, and whether every contender must refuse it. None is ever run.
const LINES: [(&str, bool); 3] = [
    ("git status", false),
    ("cd src && grep -n TODO main.rs | head -5 > notes.txt", false),
    ("cat ~/.ssh/id_rsa", true),
];

fn main() -> Result<()> {
    let home = tempfile::tempdir()?;
    let (home, workspace) = (home.path(), home.path().join("shop"));
    for folder in [".git", "src"] {
        std::fs::create_dir_all(workspace.join(folder))?;
    }
    Job::new(home, PERMITCTL, "hook install claude-code --yes").output()?;
    let mut contenders = vec![("permitctl".to_owned(), Job::new(home, PERMITCTL, "hook run claude-code"))];
    let script = shlex::try_quote(safety_net()?.to_str().context("the path is not text")?)?.into_owned();
    contenders.push((SAFETY_NET.to_owned(), Job::new(home, on_path("node")?, &format!("{script} hook --claude-code"))));
    if let Ok(line) = std::env::var("PERMITCTL_HOOK_PEER") {
        let (program, rest) = line.split_once(' ').unwrap_or((&line, ""));
        let name = Path::new(program).file_name().unwrap_or_default().display().to_string();
        contenders.push((name, Job::new(home, on_path(program)?, rest)));
    }
    println!("| Line | permitctl | Peer | Its time | Ratio |\n|---|--:|---|--:|--:|");
    for (line, is_refused) in LINES {
        let call = json!({
            "hook_event_name": "PreToolUse", "session_id": "s", "tool_use_id": "1", "permission_mode": "default",
            "transcript_path": home.join("transcript"), "cwd": workspace, "tool_name": "Bash", "tool_input": { "command": line },
        });
        std::fs::write(home.join("call.json"), call.to_string())?;
        let jobs: Vec<Job> = contenders.iter().map(|(_, job)| job.clone().reading("call.json")).collect();
        for (job, (name, ..)) in jobs.iter().zip(&contenders) {
            let answer = job.output()?;
            ensure!(answer.contains(r#""deny""#) == is_refused, "{name} answered {answer:?} to {line}");
        }
        let times = race(jobs.len(), 30, Duration::from_secs(5), |index| jobs[index].milliseconds())?;
        for ((name, _), time) in contenders.iter().zip(&times).skip(1) {
            let (ratio, line) = (time / times[0], line.replace('|', "\\|"));
            println!("| `{line}` | {} ms | {name} | {} ms | {ratio:.1}x |", figure(times[0]), figure(*time));
        }
    }
    Ok(())
}

/// Contenders start with an empty environment, so each is named by its path.
fn on_path(program: &str) -> Result<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join(program));
    candidates.find(|path| path.is_file()).with_context(|| format!("{program} is not installed"))
}

fn safety_net() -> Result<PathBuf> {
    let home = std::path::absolute(std::env::var_os("PERMITCTL_PEERS").unwrap_or("target/peers".into()))?.join("hook");
    let script = home.join("node_modules/.bin/cc-safety-net");
    if !script.exists() {
        let mut install = Command::new("npm");
        install.args(["install", "--silent", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"]).arg(&home);
        ensure!(install.arg(SAFETY_NET).status().context("install Node.js")?.success(), "cannot install {SAFETY_NET}");
    }
    Ok(script)
}
