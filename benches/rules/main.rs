//! What rules cost: one decision with and without them, a batch beside OPA, and `diff`.

#[path = "../support/mod.rs"]
mod support;
mod workload;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::fs;
use std::path::Path;
use std::time::Duration;
use support::{Job, PERMITCTL, figure, install_opa, race};
use workload::{RULES, TOOLS};

const CALLS: usize = 100_000;

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    for (name, rules, slack) in [("none", 0, 0), ("rules", RULES, 0), ("looser", RULES, 1)] {
        fs::write(folder.join(format!("{name}.toml")), workload::policy(rules, slack))?;
    }
    for name in ["none", "rules"] {
        Job::new(folder, PERMITCTL, &format!("--store {name}.db init bench")).output()?;
        Job::new(folder, PERMITCTL, &format!("--store {name}.db apply {name}.toml --yes")).output()?;
    }
    println!("{RULES} rules, {TOOLS} tools\n\n| Job | permitctl | Against | Ratio |\n|---|--:|---|--:|");
    one_decision(folder)?;
    batch(folder)?;
    diff(folder)
}

fn times<const N: usize>(jobs: [&Job; N]) -> Result<Vec<f64>> {
    race(N, 3, Duration::from_secs(4), |index| jobs[index].milliseconds())
}

fn one_decision(folder: &Path) -> Result<()> {
    let call = &workload::calls(1)[0];
    let tools =
        [("no rule reaches the tool", json!(workload::tool_name(1))), ("four rules reach it", call["tool"].clone())];
    for (case, tool) in tools {
        let [with, without] = ["rules", "none"].map(|store| {
            Job::new(folder, PERMITCTL, &format!("--store {store}.db simulate {tool} --args '{}' --json", call["args"]))
        });
        let times = times([&with, &without])?;
        let (ours, bare) = (figure(times[0]), figure(times[1]));
        println!(
            "| One decision, {case} | {ours} ms | {bare} ms with no rules | {:.2}x as long |",
            times[0] / times[1]
        );
    }
    Ok(())
}

fn batch(folder: &Path) -> Result<()> {
    let calls = workload::calls(CALLS);
    fs::write(folder.join("calls.jsonl"), calls.iter().map(|call| format!("{call}\n")).collect::<String>())?;
    fs::write(folder.join("calls.json"), json!(calls).to_string())?;
    fs::create_dir(folder.join("bundle"))?;
    fs::write(folder.join("bundle/policy.rego"), include_str!("policy.rego"))?;
    fs::write(folder.join("bundle/data.json"), workload::opa_data().to_string())?;
    let ours = Job::new(folder, PERMITCTL, "--store rules.db simulate --batch calls.jsonl");
    let opa = Job::new(folder, install_opa()?, "eval -b bundle -i calls.json -f raw data.permit.many");

    let answer = |line: &str| {
        let report: Value = serde_json::from_str(line)?;
        anyhow::Ok(["decision", "step"].map(|field| report[field].as_str().unwrap_or_default()).join(" "))
    };
    let answers: Vec<String> = ours.output()?.lines().map(answer).collect::<Result<_>>()?;
    ensure!(
        answers.len() == CALLS && answers == serde_json::from_str::<Vec<String>>(&opa.output()?)?,
        "OPA's answers differ"
    );
    let times = times([&ours, &opa])?;
    println!(
        "| {CALLS} distinct calls | {} ms | OPA {} ms | {:.1}x as fast |",
        figure(times[0]),
        figure(times[1]),
        times[1] / times[0]
    );
    Ok(())
}

fn diff(folder: &Path) -> Result<()> {
    let job = Job::new(folder, PERMITCTL, "diff rules.toml looser.toml --json");
    let review: Value = serde_json::from_str(&job.output()?)?;
    let [changes, examples] = ["changes", "examples"].map(|list| review[list].as_array().map_or(0, Vec::len));
    ensure!(changes == RULES && examples == RULES, "{changes} changes have {examples} examples");
    println!("| `diff`, every rule widened, with {examples} examples | {} ms | | |", figure(times([&job])?[0]));
    Ok(())
}
