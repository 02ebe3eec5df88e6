//! Timing whole processes.

// Each benchmark uses its own part of this.
#![allow(dead_code)]

use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub const PERMITCTL: &str = env!("CARGO_BIN_EXE_permitctl");

#[derive(Clone)]
pub struct Job {
    program: PathBuf,
    args: Vec<String>,
    folder: PathBuf,
    exit: i32,
    variables: Vec<(&'static str, &'static str)>,
    input: Option<PathBuf>,
}

impl Job {
    pub fn new(folder: &Path, program: impl Into<PathBuf>, line: &str) -> Self {
        let args = shlex::split(line).unwrap_or_default();
        Self { program: program.into(), args, folder: folder.into(), exit: 0, variables: Vec::new(), input: None }
    }

    pub fn with_variable(mut self, name: &'static str, value: &'static str) -> Self {
        self.variables.push((name, value));
        self
    }

    pub fn reading(self, file: &str) -> Self {
        Self { input: Some(self.folder.join(file)), ..self }
    }

    /// Any other exit code fails the benchmark, so no error is ever timed as an answer.
    pub fn exiting(self, exit: i32) -> Self {
        Self { exit, ..self }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.folder).env_clear().env("HOME", &self.folder);
        let input = self.input.as_ref().and_then(|path| std::fs::File::open(path).ok());
        command.envs(self.variables.iter().copied()).stdin(input.map_or_else(Stdio::null, Stdio::from));
        command
    }

    /// The exit code and what it printed.
    pub fn attempt(&self) -> Result<(Option<i32>, String)> {
        let ended = self.command().output().with_context(|| format!("cannot run {}", self.program.display()))?;
        Ok((ended.status.code(), String::from_utf8([ended.stdout, ended.stderr].concat())?))
    }

    pub fn output(&self) -> Result<String> {
        let (exit, text) = self.attempt()?;
        ensure!(exit == Some(self.exit), "{:?} ended with {exit:?}: {text:.2000}", self.args);
        Ok(text)
    }

    pub fn milliseconds(&self) -> Result<f64> {
        let mut command = self.command();
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let started = Instant::now();
        let exit = command.status()?.code();
        let taken = started.elapsed();
        ensure!(exit == Some(self.exit), "{:?} ended with {exit:?}: {:.2000}", self.args, self.attempt()?.1);
        Ok(taken.as_secs_f64() * 1e3)
    }

    /// Its peak memory in megabytes, and the bytes that it printed. By GNU time, since a child of this process would
    /// start with this process's peak.
    pub fn weight(&self) -> Result<(f64, usize)> {
        let mut time = Self { program: "/usr/bin/time".into(), args: Vec::new(), ..self.clone() }.command();
        time.args(["-q", "-f", "%M", "-o", "peak"]);
        let ended = time.arg(&self.program).args(&self.args).output().context("install GNU time")?;
        ensure!(ended.status.code() == Some(self.exit), "{:?} ended with {}", self.args, ended.status);
        let kibibytes: f64 = std::fs::read_to_string(self.folder.join("peak"))?.trim().parse()?;
        Ok((megabytes(kibibytes), ended.stdout.len() + ended.stderr.len()))
    }
}

/// A peer's program, which `line` installs into the folder that is added to it, unless it is there already.
pub fn install_peer(name: &str, line: &[&str]) -> Result<PathBuf> {
    let home = std::path::absolute(std::env::var_os("PERMITCTL_PEERS").unwrap_or("target/peers".into()))?.join(name);
    let program = home.join("bin").join(name);
    if !program.exists() {
        let status = Command::new(line[0]).args(&line[1..]).arg(home).stdout(std::io::stderr()).status();
        ensure!(
            status.with_context(|| format!("{} is needed to install {name}", line[0]))?.success(),
            "cannot install {name}"
        );
    }
    Ok(program)
}

pub fn install_opa() -> Result<PathBuf> {
    install_peer("opa", &["micromamba", "create", "-y", "-c", "conda-forge", "opa", "-p"])
}

/// `VmRSS` or `VmHWM` of a running process.
pub fn megabytes_of(process: &Child, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", process.id()))?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"));
    Ok(megabytes(value.context("the process has ended")?.trim().parse()?))
}

fn megabytes(kibibytes: f64) -> f64 {
    kibibytes * 1024.0 / 1e6
}

/// Each contender's median, from rounds in which they take turns: at least `least`, and more while `budget` lasts.
pub fn race(
    contenders: usize,
    least: usize,
    budget: Duration,
    mut run: impl FnMut(usize) -> Result<f64>,
) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); contenders];
    let (mut order, mut random) = (Vec::from_iter(0..contenders), fastrand::Rng::with_seed(1));
    let started = Instant::now();
    while samples[0].len() < least || (started.elapsed() < budget && samples[0].len() < 300) {
        // So that none always runs on the caches that a heavy one has just emptied.
        random.shuffle(&mut order);
        for contender in order.iter().copied() {
            samples[contender].push(run(contender)?);
        }
    }
    let median = |mut samples: Vec<f64>| {
        samples.sort_by(f64::total_cmp);
        samples[samples.len() / 2]
    };
    Ok(samples.into_iter().map(median).collect())
}

/// Three significant figures, or the whole number.
pub fn figure(value: f64) -> String {
    format!("{value:.0$}", if value < 10.0 { 2 } else { usize::from(value < 100.0) })
}
