//! A sandbox in which tests drive the real binary on a real store.

// Each test crate uses its own part of this.
#![allow(dead_code)]

use serde_json::Value;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;

pub const BINARY: &str = env!("CARGO_BIN_EXE_permitctl");
pub const PASSWORD: &str = "a few unrelated words";

pub struct Sandbox {
    pub dir: tempfile::TempDir,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

/// A person's second factor.
pub struct Enrolled {
    pub totp: totp_rs::Totp,
    recovery: Mutex<Vec<String>>,
}

impl Sandbox {
    /// No store yet.
    pub fn empty() -> Self {
        Self { dir: tempfile::tempdir().unwrap() }
    }

    /// The project `shop`, owned by `alice`.
    pub fn new() -> Self {
        let sandbox = Self::empty();
        sandbox.ok("init shop --owner alice");
        sandbox
    }

    /// Also the editor `ed` and the viewer `vi`.
    pub fn with_team() -> Self {
        let sandbox = Self::new();
        sandbox.ok("member add ed --role editor");
        sandbox.ok("member add vi --role viewer");
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn store(&self) -> PathBuf {
        let data = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
        self.path(data).join("permitctl/permitctl.db")
    }

    pub fn db(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.store()).unwrap()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Any program, with the sandbox as its home and the binary first on its path.
    pub fn program(&self, program: &str) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders =
            [PathBuf::from(BINARY).parent().unwrap().to_owned()].into_iter().chain(std::env::split_paths(&inherited));
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.dir.path()).env("PATH", std::env::join_paths(folders).unwrap());
        command.current_dir(self.dir.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// `line` is split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        self.feed(line, "")
    }

    pub fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Run {
        Run::of(&mut self.command(line), input.as_ref())
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Run {
        self.run(line).exits(0)
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.ok(&format!("--json {line}")).json()
    }

    /// Adds a server known by a list of tools with these names.
    pub fn server(&self, name: &str, tools: &[&str]) {
        self.write(&format!("{name}.json"), tool_list(tools));
        self.ok(&format!("server add {name} --tool-list {name}.json"));
    }

    pub fn enroll(&self, person: &str) -> Enrolled {
        let shown = self.feed(&format!("--as {person} enroll --password-stdin --json"), PASSWORD).exits(0).json();
        let enrolled = Enrolled {
            totp: totp_rs::Totp::from_url(text(&shown["otpauthUrl"])).unwrap(),
            recovery: Mutex::new(serde_json::from_value(shown["recoveryCodes"].clone()).unwrap()),
        };
        self.ok(&format!("--as {person} enroll --code {}", enrolled.code()));
        enrolled
    }
}

impl Enrolled {
    /// An unspent recovery code, so that a test need not wait for the authenticator. There are seven.
    pub fn code(&self) -> String {
        self.recovery.lock().unwrap().pop().expect("a recovery code is left")
    }
}

impl Run {
    pub fn of(command: &mut Command, input: &[u8]) -> Self {
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // A command may end without reading its input.
            scope.spawn(move || drop(stdin.write_all(input)));
            child.wait_with_output().unwrap().into()
        })
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.exit, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert!(
            self.stdout.contains(part) || self.stderr.contains(part),
            "no {part:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, part: &str) -> Self {
        assert!(
            !self.stdout.contains(part) && !self.stderr.contains(part),
            "{part:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|cause| panic!("{cause} in: {}\n{}", self.stdout, self.stderr))
    }
}

impl From<std::process::Output> for Run {
    fn from(output: std::process::Output) -> Self {
        let (stdout, stderr) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
        Self { exit: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

pub fn tool_list(names: &[&str]) -> String {
    let tools: Vec<_> =
        names.iter().map(|name| serde_json::json!({ "name": name, "inputSchema": { "type": "object" } })).collect();
    serde_json::json!({ "tools": tools }).to_string()
}
