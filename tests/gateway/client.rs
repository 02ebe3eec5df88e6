//! Raw MCP clients, on stdio and on HTTP.

use crate::common::{Run, text};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

pub const PATIENCE: Duration = Duration::from_secs(30);
pub const MODERN: &str = "2026-07-28";
pub const OWN_TOOLS: [&str; 4] = ["search_tools", "describe_tool", "request_permissions", "run_approved"];

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": method, "params": params })
}

pub fn modern(mut params: Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = MODERN.into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    params
}

pub fn hello() -> Value {
    json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } })
}

pub fn cancellation(id: impl Into<Value>) -> Value {
    json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id.into() } })
}

/// The text of a tool's result.
#[track_caller]
pub fn words(result: &Value) -> String {
    text(&result["content"][0]["text"])
}

/// The fields of one of the gateway's own refusals.
#[track_caller]
pub fn refusal<'a>(result: &'a Value, code: &str) -> &'a Value {
    let fields = &result["_meta"]["dev.permitctl/decision"];
    assert_eq!((&result["isError"], fields["error"].as_str()), (&json!(true), Some(code)), "{result}");
    fields
}

/// The result of a call that reached the fixture.
#[track_caller]
pub fn ran(result: Value) -> Value {
    assert!(result["isError"].is_null() && result["content"].is_array(), "{result}");
    result
}

pub struct Client {
    pub process: Child,
    lines: Receiver<String>,
    /// Read while waiting for something else.
    passed: Vec<(Value, String)>,
    pub is_modern: bool,
    last_id: u64,
}

impl Client {
    pub fn start(mut command: Command) -> Self {
        let (mut process, (sender, lines)) = (command.spawn().unwrap(), channel());
        let stdout = BufReader::new(process.stdout.take().unwrap());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { process, lines, passed: Vec::new(), is_modern: false, last_id: 0 }
    }

    pub fn write(&mut self, bytes: &[u8]) {
        self.process.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn send(&mut self, message: impl std::fmt::Display) {
        self.write(format!("{message}\n").as_bytes());
    }

    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(request(self.last_id, method, if self.is_modern { modern(params) } else { params }));
        self.last_id
    }

    pub fn begin_call(&mut self, name: &str, arguments: Value) -> u64 {
        self.begin("tools/call", json!({ "name": name, "arguments": arguments }))
    }

    /// The first message that fits, and its line. Every line must be a JSON-RPC message.
    #[track_caller]
    pub fn find(&mut self, fits: impl Fn(&Value) -> bool) -> (Value, String) {
        loop {
            if let Some(at) = self.passed.iter().position(|(message, _)| fits(message)) {
                return self.passed.remove(at);
            }
            let line = self.lines.recv_timeout(PATIENCE).expect("a message arrives");
            let message: Value = serde_json::from_str(&line).unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            self.passed.push((message, line));
        }
    }

    /// Skips lines up to one with this text, where an id may be JSON that `Value` cannot hold.
    pub fn find_raw(&mut self, part: &str) {
        loop {
            let line = self.lines.recv_timeout(PATIENCE).expect("a message arrives");
            serde_json::from_str::<serde::de::IgnoredAny>(&line).unwrap();
            if line.contains(part) {
                return;
            }
        }
    }

    /// With null, an error that has no id.
    #[track_caller]
    pub fn reply(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        self.find(|message| {
            message.get("method").is_none() && message.get("id") == Some(&id).filter(|id| !id.is_null())
        })
        .0
    }

    #[track_caller]
    pub fn result(&mut self, id: u64) -> Value {
        let mut reply = self.reply(id);
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].take()
    }

    #[track_caller]
    pub fn notice(&mut self, method: &str) -> Value {
        self.find(|message| message["method"] == format!("notifications/{method}")).0["params"].take()
    }

    /// All that has arrived by the time of one more round trip, and was not asked for.
    pub fn unclaimed(&mut self) -> Vec<Value> {
        self.ask("tools/list", json!({}));
        self.passed.drain(..).map(|(message, _)| message).collect()
    }

    #[track_caller]
    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        self.reply(id)
    }

    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        let id = self.begin_call(name, arguments);
        self.result(id)
    }

    /// The names on every page, less the gateway's own.
    #[track_caller]
    pub fn names(&mut self) -> Vec<String> {
        let (mut names, mut params) = (Vec::new(), json!({}));
        loop {
            let page = self.ask("tools/list", params)["result"].take();
            names.extend(page["tools"].as_array().unwrap().iter().map(|tool| text(&tool["name"])));
            match page.get("nextCursor") {
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => break,
            }
        }
        assert_eq!(names[..4], OWN_TOOLS);
        names.split_off(4)
    }

    /// Closes its input, and waits for the gateway to end.
    pub fn finish(&mut self) -> Run {
        drop(self.process.stdin.take());
        let mut stderr = String::new();
        self.process.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        Run { exit: self.process.wait().unwrap().code().unwrap_or(-1), stdout: self.lines.iter().collect(), stderr }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

/// A response whose body is still to be read.
pub struct Response {
    pub status: u16,
    head: String,
    body: BufReader<TcpStream>,
}

/// Sends HTTP/1.0, so that a body simply ends where the connection does. A later header replaces an earlier one.
pub fn send_http(address: &str, line: &str, headers: &[(&str, &str)], body: &str) -> TcpStream {
    let length = body.len().to_string();
    let defaults = [("host", address), ("content-type", "application/json"), ("content-length", &length)];
    let headers: std::collections::BTreeMap<_, _> = defaults.iter().chain(headers).copied().collect();
    let headers = headers.iter().filter(|(_, value)| !value.is_empty());
    let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(format!("{line} HTTP/1.0\r\n{headers}\r\n{body}").as_bytes()).unwrap();
    stream
}

impl Response {
    pub fn read(stream: TcpStream) -> Self {
        let (mut body, mut head) = (BufReader::new(stream), String::new());
        while body.read_line(&mut head).unwrap() > 2 {}
        Self { status: head[9..12].parse().unwrap(), head, body }
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.head.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(": ")?.to_owned()))
    }

    pub fn json(self) -> Value {
        serde_json::from_reader(self.body).unwrap()
    }

    /// `None` at the end of the stream.
    pub fn event(&mut self) -> Option<Value> {
        let mut lines = (&mut self.body).lines().map(Result::unwrap);
        lines.find_map(|line| Some(serde_json::from_str(line.strip_prefix("data: ")?).unwrap()))
    }
}
