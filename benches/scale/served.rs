//! The pages and the gateway's own methods, on a running `serve`. Relayed calls are in the `gateway` benchmark.

use crate::stores::{Filled, PASSWORD};
use crate::support::{Job, PERMITCTL};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Instant;

/// A page's address, or an MCP method with a tool and its arguments; and text that the answer must hold.
pub const REQUESTS: &[(&str, &str)] = &[
    ("/connect/approve/TOKEN", "Approve"),
    ("/", "c0/job_1"),
    ("/connections", "k0"),
    ("/connection?name=k0", "Disconnect"),
    ("server/discover", "supportedVersions"),
    ("tools/list", "s0__tool_0"),
    (r#"tools/call search_tools {"query":"tool_2"}"#, "tool_2"),
    (r#"tools/call describe_tool {"name":"s0__tool_2"}"#, "inputSchema"),
    (r#"tools/call request_permissions {"tool":"s0__tool_2"}"#, "/connect/approve/"),
    ("tools/call s0__tool_2 {}", "permission_required"),
];
const REVISION: &str = "2026-07-28";

pub struct Served {
    process: Child,
    address: String,
    cookie: String,
    key: String,
    token: String,
}

impl Served {
    pub fn start(store: &mut Filled) -> Result<Self> {
        let token = store.request()?.to_string();
        store.close();
        let serve = Job::new(store.folder.path(), PERMITCTL, "--store store.db serve --listen 127.0.0.1:0 --json");
        let mut process = serve.command().stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let output = process.stdout.take();
        let mut served = Self { process, address: String::new(), cookie: String::new(), key: store.key.clone(), token };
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
        Ok(served)
    }

    /// From connecting to the last byte.
    pub fn milliseconds(&self, (request, expected): (&str, &str)) -> Result<f64> {
        let (start, headers, body) = match request.splitn(3, ' ').collect::<Vec<_>>()[..] {
            [path] if path.starts_with('/') => (
                format!("GET {}", path.replace("TOKEN", &self.token)),
                format!("Cookie: {}\r\n", self.cookie),
                String::new(),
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
        let taken = started.elapsed();
        ensure!(answer.starts_with("HTTP/1.1 200") && answer.contains(expected), "{request}: {answer:.2000}");
        Ok(taken.as_secs_f64() * 1e3)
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

    fn exchange(&self, start: &str, headers: &str, body: &str) -> Result<String> {
        let mut stream = TcpStream::connect(&self.address)?;
        let (host, length) = (&self.address, body.len());
        stream.write_all(format!("{start} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n{body}").as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        Ok(answer)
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
