//! permitctl beside OPA and the Cedar CLI, on the same work. Their answers must agree before anything is timed.

#[path = "../support/mod.rs"]
mod support;
mod workload;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::time::Duration;
use support::{Job, PERMITCTL, figure, install_opa, install_peer, race};
use workload::Workload;

const CALLS: usize = 100_000;
const TESTS: usize = 1_000;

struct Peers {
    opa: PathBuf,
    cedar: PathBuf,
}

struct Contest {
    name: &'static str,
    ours: Job,
    theirs: Vec<(&'static str, Job)>,
}

fn main() -> Result<()> {
    let peers = Peers::install()?;
    for (program, flag) in [(&peers.opa, "version"), (&peers.cedar, "--version")] {
        println!(
            "{}: {}",
            program.file_name().unwrap_or_default().display(),
            Job::new(Path::new("."), program, flag).output()?.lines().next().unwrap_or_default()
        );
    }
    println!("\n| Job | Tools | permitctl | Peers | Ratio |\n|---|--:|--:|---|--:|");
    for size in [23, 10_000] {
        let folder = tempfile::tempdir()?;
        for Contest { name, ours, theirs } in contests(&peers, folder.path(), size)? {
            let jobs: Vec<&Job> = [&ours].into_iter().chain(theirs.iter().map(|(_, job)| job)).collect();
            let times = race(jobs.len(), 5, Duration::from_secs(3), |index| jobs[index].milliseconds())?;
            let cost =
                |index: usize| anyhow::Ok(format!("{} ms, {:.0} MB", figure(times[index]), jobs[index].weight()?.0));
            let others = theirs
                .iter()
                .zip(1..)
                .map(|((peer, _), index)| Ok(format!("{peer} {}", cost(index)?)))
                .collect::<Result<Vec<_>>>()?;
            let ratio = times[1..].iter().copied().fold(f64::MAX, f64::min) / times[0];
            println!("| {name} | {size} | {} | {} | {ratio:.1}x |", cost(0)?, others.join("; "));
        }
    }
    Ok(())
}

impl Peers {
    fn install() -> Result<Self> {
        let cedar = install_peer("cedar", &["cargo", "install", "cedar-policy-cli", "--locked", "--root"])?;
        Ok(Self { opa: install_opa()?, cedar })
    }
}

fn contests(peers: &Peers, folder: &Path, size: usize) -> Result<Vec<Contest>> {
    let workload = Workload::new(size, CALLS);
    workload.write(folder)?;
    let ours = |line: &str| Job::new(folder, PERMITCTL, line);
    let opa = |line: &str| Job::new(folder, &peers.opa, line);
    let cedar = |line: &str| Job::new(folder, &peers.cedar, line);
    ours("init bench").output()?;
    ours("apply policy.toml --yes").output()?;

    let (batch, opa_batch) =
        (ours("simulate --batch calls.jsonl"), opa("eval -b bundle -i calls.json -f raw data.permit.many"));
    let answers: Vec<String> = batch.output()?.lines().map(decision_and_step).collect::<Result<_>>()?;
    ensure!(
        answers.len() == CALLS && answers == serde_json::from_str::<Vec<String>>(&opa_batch.output()?)?,
        "OPA's answers differ"
    );

    // Cedar is given only the rules for listed tools, which is less work than the others have.
    let authorize = |call: &Value| {
        cedar(&format!(
            "authorize -v -p policy.cedar --entities entities.json -l 'Agent::{}' -a 'Action::\"call\"' -r 'Tool::{}'",
            call["agent"], call["tool"]
        ))
    };
    let listed = || {
        workload
            .calls
            .iter()
            .zip(&answers)
            .filter(|(call, _)| call["tool"].as_str().is_some_and(|tool| !tool.starts_with("app/")))
    };
    for (call, answer) in listed().take(if size < 100 { 100 } else { 5 }) {
        ensure!(cedar_answer(&authorize(call).attempt()?.1) == answer, "Cedar's answer differs for {call}");
    }
    let (call, answer) = listed().find(|(_, answer)| answer.starts_with("execute")).context("no call is allowed")?;
    std::fs::write(folder.join("call.json"), call.to_string())?;
    let simulate = format!("simulate {} --agent {} --json", call["tool"], call["agent"]);
    let (stored, filed) = (ours(&simulate), ours(&format!("{simulate} --policy policy.toml")));
    let single = vec![("OPA", opa("eval -b bundle -i call.json -f raw data.permit.one")), ("Cedar", authorize(call))];
    for given in [decision_and_step(&stored.output()?)?, decision_and_step(&filed.output()?)?, single[0].1.output()?] {
        ensure!(given.trim() == answer, "the single answers differ");
    }

    let checks = vec![
        ("OPA", opa("eval -b bundle -f raw data.permit.problems")),
        ("Cedar", cedar("check-parse -s schema.cedarschema --entities entities.json")),
    ];
    ensure!(checks[0].1.output()?.trim() == "[]", "OPA finds a problem");
    workload.write_tests(folder, &answers[..TESTS])?;
    let (tests, opa_tests) = (ours("check tested.toml"), opa("test -b tested"));
    ensure!(
        tests.output()?.contains("1000 tests passed") && opa_tests.output()?.contains("PASS: 1000/1000"),
        "not every test ran"
    );
    Ok(vec![
        Contest { name: "One decision from the store", ours: stored, theirs: single.clone() },
        Contest { name: "One decision from a file", ours: filed, theirs: single },
        Contest { name: "100,000 decisions", ours: batch, theirs: vec![("OPA", opa_batch)] },
        Contest { name: "`check`", ours: ours("check --strict policy.toml"), theirs: checks },
        Contest { name: "1,000 policy tests", ours: tests, theirs: vec![("OPA", opa_tests)] },
    ])
}

fn decision_and_step(line: &str) -> Result<String> {
    let report: Value = serde_json::from_str(line)?;
    Ok(["decision", "step"].map(|field| report[field].as_str().unwrap_or_default()).join(" "))
}

/// Cedar says only ALLOW or DENY; the policies that it names tell the rest.
fn cedar_answer(output: &str) -> &'static str {
    let says = |word| output.lines().any(|line| line.trim() == word);
    match () {
        () if output.contains("error") => "an error",
        () if says("ALLOW") => "execute permission",
        () if says("forbidden") => "refuse forbidden",
        () if says("off") => "refuse permission",
        () => "ask permission",
    }
}
