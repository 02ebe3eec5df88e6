//! The pages and the gateway's methods, on a running `serve`.

use crate::stores::{Filled, PASSWORD};
use crate::support::{Job, PERMITCTL};
use anyhow::{Context, Result, ensure};
use permitctl::service::Answer;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

/// A page's address with any form, or an MCP method with a tool and its arguments; and text that the answer must hold.
///
/// TOKEN is a new pending signature, SIGNED one that is approved, and 1KB and 10MB are text of that size.
pub const REQUESTS: &[(&str, &str)] = &[
    ("/style.css", "color"),
    ("/connect/approve/TOKEN", "Approve"),
    ("/connect/approve/TOKEN answer=approve", "decided=now"),
    ("/connect/approve/TOKEN answer=deny", "decided=now"),
    ("/", "Waiting"),
    ("/connections", "k0"),
    ("/connection?name=k0", "Disconnect"),
    ("/connection?name=k0&project=shop had=slack:edit", "saved=shop"),
    ("/connection/history?name=k0&project=shop", "History of"),
    ("server/discover", "supportedVersions"),
    ("tools/list", "s0__tool_0"),
    (r#"tools/call e__tool_0 {"text":"1KB"}"#, "xxxx"),
    (r#"tools/call e__tool_0 {"text":"10MB"}"#, "xxxx"),
    (r#"tools/call e__tool_1 {"text":"FRESH"}"#, "signature_required"),
    (r#"tools/call run_approved {"token":"SIGNED"}"#, "xxxx"),
    ("tools/call s0__tool_2 {}", "permission_required"),
    (r#"tools/call search_tools {"query":"tool_2"}"#, "tool_2"),
    (r#"tools/call search_tools {"query":"unheard"}"#, "Found 0 tools"),
    (r#"tools/call describe_tool {"name":"s0__tool_2"}"#, "inputSchema"),
    (r#"tools/call request_permissions {"tool":"s0__tool_2"}"#, "/connect/approve/"),
];
const REVISION: &str = "2026-07-28";

pub struct Served {
    process: Child,
    address: String,
    cookie: String,
    key: String,
    form_token: String,
}

impl Served {
    pub fn start(store: &mut Filled) -> Result<Self> {
        store.close();
        let serve = Job::new(store.folder.path(), PERMITCTL, "--store store.db serve --listen 127.0.0.1:0 --json");
        let mut process = serve.command().stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let output = process.stdout.take();
        let mut served = Self {
            process,
            address: String::new(),
            cookie: String::new(),
            key: store.keys[0].expose().to_owned(),
            form_token: String::new(),
        };
        let line = BufReader::new(output.context("no output")?).lines().next().context("serve did not start")??;
        served.address = between(&line, "http://", "\"")?.into();

        let form = served.exchange("GET /sign-in", "", "")?;
        let headers = format!(
            "Cookie: {}\r\nContent-Type: application/x-www-form-urlencoded\r\n",
            between(&form, "set-cookie: ", ";")?
        );
        let csrf = between(&form, "name=\"csrf\" value=\"", "\"")?;
        let fields =
            format!("csrf={csrf}&name=alice&password={}&recovery={}", PASSWORD.replace(' ', "+"), store.recovery_code);
        served.cookie = between(&served.exchange("POST /sign-in", &headers, &fields)?, "set-cookie: ", ";")?.into();
        let page = served.exchange("GET /", &format!("Cookie: {}\r\n", served.cookie), "")?;
        served.form_token = between(&page, "name=\"csrf\" value=\"", "\"")?.into();
        Ok(served)
    }

    pub fn milliseconds(&self, (request, expected): (&str, &str), store: &mut Filled) -> Result<f64> {
        let mut request = request.replace("1KB", &"x".repeat(1_000));
        if request.contains("10MB") {
            request = request.replace("10MB", &"x".repeat(10_000_000));
        } else if ["TOKEN", "FRESH", "SIGNED"].iter().any(|word| request.contains(word)) {
            store.deny_all()?;
            store.runs += 1;
            let fresh = format!("xxxx{}", store.runs);
            request = request.replace("FRESH", &fresh).replace("TOKEN", store.request()?.as_str());
            if request.contains("SIGNED") {
                let (_, asked) = self.send(&format!(r#"tools/call e__tool_1 {{"text":"{fresh}"}}"#))?;
                let token = between(&asked, r#""token":""#, "\"")?;
                store.answer(&[token.parse()?], &Answer::Approve)?;
                request = request.replace("SIGNED", token);
            }
        }
        let (taken, answer) = self.send(&request)?;
        let went_through = ["HTTP/1.1 200", "HTTP/1.1 303"].iter().any(|status| answer.starts_with(status));
        ensure!(went_through && answer.contains(expected), "{request:.200}: {answer:.2000}");
        Ok(taken.as_secs_f64() * 1e3)
    }

    /// From the start of a save in another process until so many connections have each heard that their list changed.
    pub fn announcement_milliseconds(&self, store: &mut Filled, listeners: usize) -> Result<f64> {
        let (start, headers, body) =
            self.mcp("subscriptions/listen", "", json!({ "notifications": { "toolsListChanged": true } }));
        let mut streams = Vec::new();
        for key in store.keys.iter().take(listeners) {
            let stream = self.open(&start, &headers.replace(&self.key, key.expose()), &body)?;
            let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
            ensure!(lines.any(|line| line.contains("acknowledged")), "it does not let a client listen");
            streams.push(lines);
        }
        // So that the save falls anywhere between two of the gateway's looks.
        std::thread::sleep(Duration::from_millis(fastrand::u64(..250)));
        let started = Instant::now();
        store.toggle_tool()?;
        for mut lines in streams {
            ensure!(lines.any(|line| line.contains("list_changed")), "the change was not announced");
        }
        Ok(started.elapsed().as_secs_f64() * 1e3)
    }

    pub fn idle_milliseconds(&self) -> Result<f64> {
        const SECONDS: u32 = 4;
        let used = || -> Result<f64> {
            let line = std::fs::read_to_string(format!("/proc/{}/schedstat", self.process.id()))?;
            Ok(between(&line, "", " ")?.parse::<f64>()? / 1e6)
        };
        let before = used()?;
        std::thread::sleep(Duration::from_secs(SECONDS.into()));
        Ok((used()? - before) / f64::from(SECONDS))
    }

    /// The answer, with the time from connecting to its last byte.
    fn send(&self, request: &str) -> Result<(Duration, String)> {
        let cookie = format!("Cookie: {}\r\n", self.cookie);
        let (start, headers, body) = match request.splitn(3, ' ').collect::<Vec<_>>()[..] {
            [path] if path.starts_with('/') => (format!("GET {path}"), cookie, String::new()),
            [path, form] => (
                format!("POST {path}"),
                cookie + "Content-Type: application/x-www-form-urlencoded\r\n",
                format!("csrf={}&{form}", self.form_token),
            ),
            [method, name, arguments] => self.mcp(
                method,
                &format!("Mcp-Name: {name}\r\n"),
                json!({ "name": name, "arguments": arguments.parse::<Value>()? }),
            ),
            _ => self.mcp(request, "", json!({})),
        };
        let started = Instant::now();
        let answer = self.exchange(&start, &headers, &body)?;
        Ok((started.elapsed(), answer))
    }

    fn mcp(&self, method: &str, headers: &str, mut params: Value) -> (String, String, String) {
        params["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": REVISION, "io.modelcontextprotocol/clientCapabilities": {} });
        let headers = format!(
            "Authorization: Bearer {}\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n\
             MCP-Protocol-Version: {REVISION}\r\nMcp-Method: {method}\r\n{headers}",
            self.key
        );
        (
            "POST /mcp/shop".into(),
            headers,
            json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string(),
        )
    }

    fn open(&self, start: &str, headers: &str, body: &str) -> Result<TcpStream> {
        let mut stream = TcpStream::connect(&self.address)?;
        let (host, length) = (&self.address, body.len());
        let head = format!("{start} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {length}\r\n");
        stream.write_all([&head, headers, "\r\n", body].concat().as_bytes())?;
        Ok(stream)
    }

    fn exchange(&self, start: &str, headers: &str, body: &str) -> Result<String> {
        Ok(std::io::read_to_string(self.open(start, headers, body)?)?)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Result<&'a str> {
    let found = text.split_once(before).and_then(|(_, rest)| rest.split_once(after));
    Ok(found.with_context(|| format!("no {before:?} in {text:.2000}"))?.0)
}
