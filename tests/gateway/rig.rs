//! A project with fixture servers and a connection.

use crate::client::{Client, MODERN, PATIENCE, Response, hello, modern, request, send_http};
use crate::common::{Enrolled, Sandbox, text};
use crate::fixture;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::process::Child;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub struct Rig {
    sandbox: Sandbox,
    enrolled: OnceLock<Enrolled>,
}

impl std::ops::Deref for Rig {
    type Target = Sandbox;
    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// A script that lists tools of these names.
pub fn tools(names: &[&str]) -> Value {
    let tool =
        |name| json!({ "name": name, "description": format!("About {name}"), "inputSchema": { "type": "object" } });
    json!({ "tools": names.iter().map(tool).collect::<Vec<_>>() })
}

pub fn with(mut script: Value, key: &str, value: impl Into<Value>) -> Value {
    script[key] = value.into();
    script
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(pid: u32, name: &str) {
    let script = format!("kill -s {name} {pid} 2>/dev/null");
    std::process::Command::new("sh").args(["-c", &script]).status().unwrap();
}

/// A process that has ended but is not yet reaped does not count.
pub fn is_running(pid: u32) -> bool {
    let state = match std::fs::read_to_string(format!("/proc/{pid}/stat")) {
        Ok(stat) => stat.rsplit_once(") ").unwrap().1.to_owned(),
        Err(_) if cfg!(target_os = "linux") => return false,
        Err(_) => {
            let listed = std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output();
            String::from_utf8(listed.unwrap().stdout).unwrap()
        }
    };
    !state.is_empty() && !state.starts_with('Z')
}

impl Rig {
    pub fn new() -> Self {
        Self { sandbox: Sandbox::new(), enrolled: OnceLock::new() }
    }

    /// The server `s` with the tools `look` (read, so allow) and `edit` (write, so ask).
    pub fn with_server() -> Self {
        let rig = Self::new();
        rig.add("s", &tools(&["look", "edit"]), "");
        rig.ok("classify mcp:s:look --level read");
        rig.ok("classify mcp:s:edit --level write");
        rig
    }

    /// That, and the connection `laptop`, which can make changes.
    pub fn ready() -> Self {
        let rig = Self::with_server();
        rig.connect("laptop", "changes");
        rig
    }

    pub fn code(&self) -> String {
        self.enrolled.get_or_init(|| self.enroll("alice")).code()
    }

    /// Gives the key.
    pub fn connect(&self, name: &str, mode: &str) -> String {
        text(&self.json(&format!("connection add {name} --mode {mode} --code {}", self.code()))["key"])
    }

    /// The connection `laptop`, tied to an autonomous agent, so that unclassified tools run.
    pub fn trust(&self) -> String {
        self.ok("agent add free --autonomy autonomous");
        self.connect("laptop", "changes --agent free")
    }

    pub fn approve(&self, token: &Value) {
        self.ok(&format!("token approve {} --code {}", text(token), self.code()));
    }

    /// Put in place whole, since a running fixture may read it at any moment.
    pub fn script(&self, server: &str, script: &Value) -> std::path::PathBuf {
        self.write("script.new", script.to_string());
        std::fs::rename(self.path("script.new"), self.path(&format!("{server}.json"))).unwrap();
        self.path(&format!("{server}.json"))
    }

    pub fn fixture_command() -> String {
        let program = std::env::current_exe().unwrap();
        shlex::try_join([program.to_str().unwrap()].into_iter().chain(fixture::ARGUMENTS)).unwrap()
    }

    pub fn add_line(&self, server: &str, script: &Value, flags: &str) -> String {
        let path = self.script(server, script);
        format!(
            "server add {server} {flags} --env '{}={}' -- {}",
            fixture::SCRIPT,
            path.display(),
            Self::fixture_command()
        )
    }

    #[track_caller]
    pub fn add(&self, server: &str, script: &Value, flags: &str) {
        self.ok(&self.add_line(server, script, flags));
    }

    /// A command that leaves its three streams to the terminal on which it is started.
    pub fn terminal_command(&self, line: &str) -> std::process::Command {
        let (mut command, inherit) = (self.program("sh"), std::process::Stdio::inherit);
        command.args(["-c", &format!("stty rows 24 cols 200; permitctl {line}; echo ended")]).env("TERM", "xterm");
        command.stdin(inherit()).stdout(inherit()).stderr(inherit());
        command
    }

    pub fn log(&self, server: &str) -> String {
        std::fs::read_to_string(self.path(&format!("{server}.log"))).unwrap_or_default()
    }

    /// The messages of one method that the server has received.
    pub fn received(&self, server: &str, method: &str) -> Vec<Value> {
        let log = self.log(server);
        let messages = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages.filter(|message| message["method"] == method).collect()
    }

    pub fn calls(&self, server: &str) -> usize {
        self.received(server, "tools/call").len()
    }

    /// One for each time that the server was started.
    pub fn pids(&self, server: &str) -> Vec<u32> {
        let pids = std::fs::read_to_string(self.path(&format!("{server}.pids"))).unwrap_or_default();
        pids.lines().map(|pid| pid.parse().unwrap()).collect()
    }

    pub fn pid(&self, server: &str) -> u32 {
        self.pids(server).pop().unwrap()
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        let mut rows: Vec<Value> = serde_json::from_value(self.json("history --limit 100000")).unwrap();
        rows.retain(|row| row["event"] == kind);
        rows
    }

    /// Waits for so many, since they are written a moment after the reply.
    pub fn outcomes(&self, count: usize) -> Vec<String> {
        eventually("the outcomes are recorded", || self.events("outcome").len() >= count);
        self.events("outcome").iter().map(|row| text(&row["outcome"])).collect()
    }

    pub fn client_with(&self, flags: &str) -> Client {
        let mut client = Client::start(self.command(&format!("mcp {flags}")));
        assert_eq!(client.ask("initialize", hello())["result"]["protocolVersion"], "2025-11-25");
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    pub fn client(&self) -> Client {
        self.client_with("--connection laptop")
    }

    pub fn modern_client(&self) -> Client {
        let mut client = Client::start(self.command("mcp --connection laptop"));
        client.is_modern = true;
        client
    }

    pub fn serve(&self, key: &str) -> Served {
        let mut process = self.command("serve --listen 127.0.0.1:0").spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        let address = line.trim().strip_prefix("Listening on http://").unwrap().to_owned();
        Served { process, address, bearer: format!("Bearer {key}") }
    }
}

pub struct Served {
    pub process: Child,
    pub address: String,
    bearer: String,
}

impl Served {
    pub fn send(&self, verb: &str, headers: &[(&str, &str)], body: impl ToString) -> TcpStream {
        let headers = [&[("authorization", &*self.bearer)], headers].concat();
        send_http(&self.address, &format!("{verb} /mcp/shop"), &headers, &body.to_string())
    }

    pub fn post(&self, headers: &[(&str, &str)], body: impl ToString) -> Response {
        Response::read(self.send("POST", headers, body))
    }

    pub fn session(&self) -> String {
        self.post(&[], request(0, "initialize", hello())).header("mcp-session-id").unwrap()
    }

    pub fn send_modern(&self, method: &str, params: Value, headers: &[(&str, &str)]) -> TcpStream {
        let name = params["name"].as_str().unwrap_or_default().to_owned();
        let headers =
            [&[("mcp-protocol-version", MODERN), ("mcp-method", method), ("mcp-name", &name)], headers].concat();
        self.send("POST", &headers, request(1, method, modern(params)))
    }

    pub fn call(&self, name: &str, arguments: Value) -> Value {
        let sent = self.send_modern("tools/call", json!({ "name": name, "arguments": arguments }), &[]);
        Response::read(sent).json()["result"].take()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}
