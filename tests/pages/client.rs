//! A running `serve`, and as much of a browser as the pages need.

use crate::common::{Enrolled, PASSWORD, Sandbox, text};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

pub struct Server {
    child: Child,
    pub address: String,
}

/// The project `shop` with its team, served. The owner `alice` is enrolled, and has the assistant `laptop`.
pub struct Site {
    pub server: Server,
    pub sandbox: Sandbox,
    pub alice: Enrolled,
}

#[derive(Clone)]
pub struct Browser {
    address: String,
    pub cookies: BTreeMap<String, String>,
    pub headers: BTreeMap<&'static str, String>,
    /// From the last page that had a form.
    pub csrf: String,
    /// The page key, as the pages' script keeps it.
    pub key: String,
}

#[derive(Debug)]
pub struct Page {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Server {
    pub fn start(sandbox: &Sandbox, options: &str) -> Self {
        let mut child = sandbox.command(&format!("{options} serve --json --listen 127.0.0.1:0")).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let url = text(&serde_json::from_str::<serde_json::Value>(&line).unwrap()["url"]);
        Self { child, address: url.replace("http://", "") }
    }

    pub fn browser(&self) -> Browser {
        let headers = [("host", self.address.clone())].into();
        Browser {
            address: self.address.clone(),
            cookies: BTreeMap::new(),
            headers,
            csrf: String::new(),
            key: String::new(),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Site {
    pub fn new(mode: &str) -> Self {
        let sandbox = Sandbox::with_team();
        let alice = sandbox.enroll("alice");
        sandbox.ok(&format!("connection add laptop --mode {mode} --code {}", alice.code()));
        Self { server: Server::start(&sandbox, ""), sandbox, alice }
    }

    /// Signs in on the way to `next`.
    #[track_caller]
    pub fn sign_in(&self, name: &str, code: &str, next: &str) -> Browser {
        let mut browser = self.server.browser();
        let reply = browser.sign_in(name, PASSWORD, code, next);
        browser.follow(reply);
        browser
    }

    #[track_caller]
    pub fn as_alice(&self) -> Browser {
        self.sign_in("alice", &self.alice.code(), "/")
    }

    /// Enrols the person first.
    #[track_caller]
    pub fn as_member(&self, name: &str) -> Browser {
        self.sign_in(name, &self.sandbox.enroll(name).code(), "/")
    }

    /// The path of the link that `guard` gives for a call.
    #[track_caller]
    pub fn ask(&self, call: &str) -> String {
        path_of(&self.sandbox.run(&format!("guard --json {call}")).json()["approvalUrl"])
    }

    #[track_caller]
    pub fn status(&self, link: &str) -> String {
        text(&self.sandbox.json(&format!("token inspect {link}"))["status"])
    }
}

#[track_caller]
pub fn path_of(link: &serde_json::Value) -> String {
    url::Url::parse(&text(link)).unwrap().path().to_owned()
}

impl Browser {
    pub fn send(&mut self, method: &str, path: &str, body: &str) -> Page {
        let cookies: String = self.cookies.iter().map(|(name, value)| format!("{name}={value}; ")).collect();
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let request = format!(
            "{method} {path} HTTP/1.1\r\n{headers}cookie: {cookies}\r\nconnection: close\r\n\
             content-type: application/x-www-form-urlencoded\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        let page = Page { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() };
        for cookie in page.headers("set-cookie") {
            let (name, value) = cookie.split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        if let Some(csrf) = page.between(r#"name="csrf" value=""#, "\"").first() {
            self.csrf = (*csrf).to_owned();
        }
        if let Some(key) = page.between(r#"data-key=""#, "\"").into_iter().find(|key| !key.is_empty()) {
            self.key = key.to_owned();
        }
        page
    }

    pub fn get(&mut self, path: &str) -> Page {
        self.send("GET", path, "")
    }

    pub fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Page {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        self.send(
            "POST",
            path,
            &form.append_pair("csrf", &self.csrf).append_pair("key", &self.key).extend_pairs(fields).finish(),
        )
    }

    #[track_caller]
    pub fn follow(&mut self, redirect: Page) -> Page {
        self.get(redirect.is(303).header("location"))
    }

    /// Posts a form that must be taken, and gives the page that comes next.
    #[track_caller]
    pub fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> Page {
        let reply = self.post(path, fields);
        self.follow(reply)
    }

    pub fn sign_in(&mut self, name: &str, password: &str, code: &str, next: &str) -> Page {
        self.get("/sign-in");
        self.post("/sign-in", &[("name", name), ("password", password), ("code", code), ("next", next)])
    }

    pub fn is_signed_in(&mut self) -> bool {
        self.get("/").is(200).body.contains("Sign out")
    }
}

impl Page {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        self
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert!(self.body.contains(part), "no {part:?} in:\n{}", self.body);
        self
    }

    #[track_caller]
    pub fn never_says(self, part: &str) -> Self {
        assert!(!self.body.contains(part), "{part:?} in:\n{}", self.body);
        self
    }

    pub fn headers(&self, name: &str) -> Vec<&str> {
        self.head.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).collect()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers(name).first().copied().unwrap_or_default()
    }

    /// Each stretch of the body that lies between the two marks.
    pub fn between(&self, start: &str, end: &str) -> Vec<&str> {
        self.body.split(start).skip(1).filter_map(|rest| Some(rest.split_once(end)?.0)).collect()
    }
}
