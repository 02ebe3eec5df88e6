//! A running `serve`, with a browser and an MCP client for it.

use crate::stores::Filled;
use crate::support::{Job, PERMITCTL, megabytes_of};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

const MODERN: &str = "2026-07-28";
pub const LEGACY: &str = "2025-11-25";

pub struct Served {
    process: Child,
    address: String,
    key: String,
}

pub struct Reply {
    /// From connecting to the last byte.
    pub milliseconds: f64,
    pub text: String,
}

/// One cookie, with the form token and, once signed in, the page key that go with it.
#[derive(Default)]
pub struct Browser {
    cookie: String,
    form_token: String,
    page_key: String,
}

/// All of a request but its `Host` and its length.
pub struct Request {
    start: String,
    headers: String,
    body: String,
}

impl Browser {
    pub fn get(&self, path: &str) -> Request {
        Request { start: format!("GET {path}"), headers: format!("Cookie: {}\r\n", self.cookie), body: String::new() }
    }

    pub fn post(&self, path: &str, form: &str) -> Request {
        Request {
            start: format!("POST {path}"),
            headers: format!("Cookie: {}\r\nContent-Type: application/x-www-form-urlencoded\r\n", self.cookie),
            body: format!("csrf={}&key={}&{form}", self.form_token, self.page_key),
        }
    }

    /// Takes the cookie that `reply` sets, and opens a page that has a form.
    pub fn after(reply: &Reply, served: &Served, path: &str) -> Result<Self> {
        let page_key = reply.between("?key=", "\r\n").unwrap_or_default().into();
        let browser = Self { cookie: reply.between("set-cookie: ", ";")?.into(), page_key, ..Self::default() };
        let page = served.send(&browser.get(path))?;
        Ok(Self { form_token: page.between("name=\"csrf\" value=\"", "\"")?.into(), ..browser })
    }

    /// One that has not signed in.
    pub fn stranger(served: &Served) -> Result<Self> {
        Self::after(&served.send(&Self::default().get("/sign-in"))?, served, "/sign-in")
    }
}

impl Served {
    pub fn start(store: &mut Filled) -> Result<Self> {
        store.close();
        let serve = Job::new(store.folder.path(), PERMITCTL, "--store store.db serve --listen 127.0.0.1:0 --json");
        let mut process = serve.command().stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let output = process.stdout.take();
        let mut served = Self { process, address: String::new(), key: store.keys[0].expose().to_owned() };
        let line = BufReader::new(output.context("no output")?).lines().next().context("serve did not start")??;
        served.address = between(&line, "http://", "\"")?.into();
        Ok(served)
    }

    /// As the connection `k0`.
    pub fn modern(&self, method: &str, params: Value) -> Request {
        modern(&self.key, method, params)
    }

    /// The same, in a legacy session if one is given.
    pub fn legacy(&self, verb: &str, session: Option<&str>, body: Option<Value>) -> Request {
        let headers = session.map(|id| format!("MCP-Protocol-Version: {LEGACY}\r\nMcp-Session-Id: {id}\r\n"));
        mcp(verb, &self.key, &headers.unwrap_or_default(), body.map(|body| body.to_string()).unwrap_or_default())
    }

    pub fn send(&self, request: &Request) -> Result<Reply> {
        let started = Instant::now();
        let text = std::io::read_to_string(self.open(request)?)?;
        let milliseconds = started.elapsed().as_secs_f64() * 1e3;
        let went_through = ["HTTP/1.1 20", "HTTP/1.1 303"].iter().any(|status| text.starts_with(status));
        ensure!(went_through, "{} {:.200}: {text:.2000}", request.start, request.body);
        Ok(Reply { milliseconds, text })
    }

    /// For a reply that stays open: it is read up to the line that holds `sign`, and the rest is left to the caller.
    pub fn stream(&self, request: &Request, sign: &str) -> Result<(Reply, impl Iterator<Item = String> + use<>)> {
        let started = Instant::now();
        let mut lines = BufReader::new(self.open(request)?).lines().map_while(Result::ok);
        let text = lines.find(|line| line.contains(sign)).with_context(|| format!("the stream had no {sign}"))?;
        Ok((Reply { milliseconds: started.elapsed().as_secs_f64() * 1e3, text }, lines))
    }

    pub fn idle_milliseconds(&self) -> Result<f64> {
        const SECONDS: u32 = 4;
        let file = format!("/proc/{}/schedstat", self.process.id());
        let used = || -> Result<f64> { Ok(between(&std::fs::read_to_string(&file)?, "", " ")?.parse::<f64>()? / 1e6) };
        let before = used()?;
        std::thread::sleep(Duration::from_secs(SECONDS.into()));
        Ok((used()? - before) / f64::from(SECONDS))
    }

    pub fn megabytes(&self) -> Result<f64> {
        megabytes_of(&self.process, "VmRSS")
    }

    fn open(&self, Request { start, headers, body }: &Request) -> Result<TcpStream> {
        let mut stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        let (host, length) = (&self.address, body.len());
        let head = format!("{start} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {length}\r\n");
        stream.write_all([&head, headers, "\r\n", body].concat().as_bytes())?;
        Ok(stream)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Reply {
    pub fn between(&self, before: &str, after: &str) -> Result<&str> {
        between(&self.text, before, after)
    }
}

pub fn modern(key: &str, method: &str, mut params: Value) -> Request {
    let name = params["name"].as_str().map(|name| format!("Mcp-Name: {name}\r\n")).unwrap_or_default();
    params["_meta"] =
        json!({ "io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {} });
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
    mcp("POST", key, &format!("MCP-Protocol-Version: {MODERN}\r\nMcp-Method: {method}\r\n{name}"), body)
}

fn mcp(verb: &str, key: &str, more: &str, body: String) -> Request {
    let headers = format!(
        "Authorization: Bearer {key}\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream\r\n{more}"
    );
    Request { start: format!("{verb} /mcp/shop"), headers, body }
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Result<&'a str> {
    let found = text.split_once(before).and_then(|(_, rest)| rest.split_once(after));
    Ok(found.with_context(|| format!("no {before:?} in {text:.2000}"))?.0)
}
