//! Every page and MCP method on each store.

use crate::served::{Browser, LEGACY, Reply, Request, Served, modern};
use crate::stores::{Filled, PASSWORD};
use crate::support::race;
use crate::{SIZES, cells, growth};
use anyhow::{Result, ensure};
use permitctl::service::Answer;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// A page's address with any form, or an MCP method with a tool and its arguments; and text that the reply must hold.
///
/// TOKEN is a new pending signature, SIGNED one that is approved, and 1KB and 10MB are text of that size.
/// INVITATION is a new one, BEGUN one with a password chosen, and SPARE a new connection.
const REQUESTS: &[(&str, &str)] = &[
    ("/style.css", "color"),
    ("/icon.svg", "<svg"),
    ("/sign-in", "Password"),
    ("/sign-in CREDENTIALS", "permitctl-session"),
    ("/sign-out form", "location: /sign-in"),
    ("/enroll/INVITATION", "Step 1"),
    ("/enroll/INVITATION PASSWORDS", "location: /enroll/"),
    ("/enroll/BEGUN", "Step 2"),
    ("/enroll/BEGUN/confirm CODE", "Step 3"),
    ("/connect/approve/TOKEN", "Approve"),
    ("/connect/approve/TOKEN answer=approve", "decided=now"),
    ("/connect/approve/TOKEN answer=deny", "decided=now"),
    ("/", "Waiting"),
    ("/connections", "k0"),
    ("/connection?name=k0", "Disconnect"),
    ("/connection?name=k0&project=shop had=slack:edit", "saved=shop"),
    ("/connection/history?name=k0&project=shop", "History of"),
    ("/connection/disconnect?name=SPARE form", "disconnected=now"),
    ("server/discover", "supportedVersions"),
    ("subscriptions/listen", "acknowledged"),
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
    ("legacy initialize", "serverInfo"),
    ("legacy notifications/initialized", "202 Accepted"),
    ("legacy notifications/cancelled", "202 Accepted"),
    ("legacy ping", "result"),
    ("legacy tools/list", "s0__tool_0"),
    ("legacy GET", "text/event-stream"),
    ("legacy DELETE", "200 OK"),
];

/// A store that is served, with a browser in which its owner is signed in.
struct Site<'s> {
    store: &'s mut Filled,
    served: Served,
    owner: Browser,
}

pub fn time(stores: &mut [Filled], only: &str) -> Result<()> {
    let mut sites = stores.iter_mut().map(Site::start).collect::<Result<Vec<_>>>()?;
    let sizes = SIZES.map(|size| size.name).join(" | ");
    println!("\n| Page or MCP request (ms) | {sizes} | Growth of time, output |\n|---|--:|--:|--:|---|");
    for (request, expected) in REQUESTS.iter().filter(|(request, _)| request.contains(only)) {
        let mut bytes = [0.0; SIZES.len()];
        let times = race(sites.len(), 5, Duration::from_millis(800), |index| {
            let Reply { milliseconds, text } = sites[index].send(request)?;
            ensure!(text.contains(expected), "{request}: {text:.2000}");
            bytes[index] = text.len() as f64;
            Ok(milliseconds)
        })?;
        println!("| `{request}` | {} | {} |", cells(&times), growth(&[times[1], bytes[1]], &[times[2], bytes[2]]));
    }
    // Anew, so that nothing has been read yet.
    drop(sites);
    let mut sites = stores.iter_mut().map(Site::start).collect::<Result<Vec<_>>>()?;
    let mut print_row = |name: &str, measure: &dyn Fn(&mut Site) -> Result<f64>| {
        let figures = sites.iter_mut().map(measure).collect::<Result<Vec<_>>>()?;
        println!("| {name} | {} | {} |", cells(&figures), growth(&figures[1..], &figures[2..]));
        anyhow::Ok(())
    };
    print_row("A process's first `subscriptions/listen`", &|site| Ok(site.send("subscriptions/listen")?.milliseconds))?;
    print_row("Its memory then, in MB", &|site| site.served.megabytes())?;
    for (who, listeners) in [("one connection", 1), ("every connection", usize::MAX)] {
        print_row(&format!("From a save until {who} has `list_changed`, slowest of 10"), &|site| {
            site.announce(listeners)
        })?;
    }
    print_row("Processor time in a second of idling", &|site| site.served.idle_milliseconds())
}

fn listen(key: &str) -> Request {
    modern(key, "subscriptions/listen", json!({ "notifications": { "toolsListChanged": true } }))
}

impl<'s> Site<'s> {
    fn start(store: &'s mut Filled) -> Result<Self> {
        let mut site = Self { served: Served::start(store)?, store, owner: Browser::default() };
        site.sign_in().map(|_| site)
    }

    fn sign_in(&mut self) -> Result<Reply> {
        let form = format!("name=alice&password={PASSWORD}&recovery={}", self.store.recovery_code()?);
        let reply = self.served.send(&Browser::stranger(&self.served)?.post("/sign-in", &form))?;
        self.owner = Browser::after(&reply, &self.served, "/")?;
        Ok(reply)
    }

    fn send(&mut self, request: &str) -> Result<Reply> {
        let request = self.with_tokens(request)?;
        match request.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["/sign-in"] => self.served.send(&Browser::default().get("/sign-in")),
            ["/sign-in", _] => self.sign_in(),
            ["/sign-out", form] => {
                let reply = self.served.send(&self.owner.post("/sign-out", form))?;
                self.sign_in().and(Ok(reply))
            }
            [path, ..] if path.starts_with("/enroll/") => self.enrol(&request),
            [path] if path.starts_with('/') => self.served.send(&self.owner.get(path)),
            ["legacy", method] => self.in_session(method),
            [path, form] => self.served.send(&self.owner.post(path, form)),
            ["subscriptions/listen"] => Ok(self.served.stream(&listen(self.store.keys[0].expose()), "acknowledged")?.0),
            [method, name, arguments] => self
                .served
                .send(&self.served.modern(method, json!({ "name": name, "arguments": arguments.parse::<Value>()? }))),
            _ => self.served.send(&self.served.modern(&request, json!({}))),
        }
    }

    fn with_tokens(&mut self, request: &str) -> Result<String> {
        let mut request = request.replace("1KB", &"x".repeat(1_000));
        if request.contains("10MB") {
            request = request.replace("10MB", &"x".repeat(10_000_000));
        } else if request.contains("SPARE") {
            self.store.connect("SPARE")?;
        } else if ["TOKEN", "FRESH", "SIGNED"].iter().any(|word| request.contains(word)) {
            self.store.deny_all()?;
            self.store.runs += 1;
            let fresh = format!("xxxx{}", self.store.runs);
            request = request.replace("FRESH", &fresh).replace("TOKEN", self.store.request()?.as_str());
            if request.contains("SIGNED") {
                let asked = self.send(&format!(r#"tools/call e__tool_1 {{"text":"{fresh}"}}"#))?;
                let token = asked.between(r#""token":""#, "\"")?;
                self.store.answer(&[token.parse()?], &Answer::Approve)?;
                request = request.replace("SIGNED", token);
            }
        }
        Ok(request)
    }

    /// Takes a new invitation through each step up to this one.
    fn enrol(&mut self, step: &str) -> Result<Reply> {
        let (link, browser, served) = (self.store.invitation()?, Browser::stranger(&self.served)?, &self.served);
        if step.ends_with("INVITATION") {
            return served.send(&browser.get(&link));
        }
        let chosen = served.send(&browser.post(&link, &format!("password={PASSWORD}&again={PASSWORD}")))?;
        if step.ends_with("PASSWORDS") {
            return Ok(chosen);
        }
        let shown = served.send(&browser.get(&link))?;
        if step.ends_with("BEGUN") {
            return Ok(shown);
        }
        let app = totp_rs::Totp::from_url(format!("otpauth://totp/x?secret={}", shown.between("id=\"key\">", "<")?))?;
        served.send(&browser.post(&format!("{link}/confirm"), &format!("code={}", app.generate_current())))
    }

    /// In a new legacy session.
    fn in_session(&self, method: &str) -> Result<Reply> {
        let message = |method: &str, params| {
            let mut message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
            if !method.starts_with("notifications/") {
                message["id"] = 1.into();
            }
            Some(message)
        };
        let client =
            json!({ "protocolVersion": LEGACY, "capabilities": {}, "clientInfo": { "name": "b", "version": "1" } });
        let served = &self.served;
        let opened = served.send(&served.legacy("POST", None, message("initialize", client)))?;
        let session = Some(opened.between("mcp-session-id: ", "\r")?);
        match method {
            "initialize" => Ok(opened),
            "GET" => Ok(served.stream(&served.legacy(method, session, None), "content-type")?.0),
            "DELETE" => served.send(&served.legacy(method, session, None)),
            _ => served.send(&served.legacy("POST", session, message(method, json!({ "requestId": 2 })))),
        }
    }

    /// From the start of a save in another process until so many connections have each heard that their list changed.
    fn announce(&mut self, listeners: usize) -> Result<f64> {
        let streams =
            self.store.keys.iter().take(listeners).map(|key| self.served.stream(&listen(key.expose()), "acknowledged"));
        let (mut streams, mut slowest) = (streams.collect::<Result<Vec<_>>>()?, Duration::ZERO);
        for _ in 0..10 {
            // So that the save falls anywhere between two of the gateway's looks.
            std::thread::sleep(Duration::from_millis(fastrand::u64(..250)));
            let started = Instant::now();
            self.store.toggle_tool()?;
            for (_, lines) in &mut streams {
                ensure!(lines.any(|line| line.contains("list_changed")), "the change was not announced");
            }
            slowest = slowest.max(started.elapsed());
        }
        Ok(slowest.as_secs_f64() * 1e3)
    }
}
