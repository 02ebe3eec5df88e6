//! A scripted MCP server. A file says what it lists and how it opens; the argument `do` says how a call goes.
//! It writes all that it receives to a log beside that file.

use serde_json::{Value, json, value::RawValue};
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

pub const SCRIPT: &str = "FIXTURE_SCRIPT";
pub const ARGUMENTS: [&str; 5] = ["--exact", "fixture::serve_on_stdio", "--ignored", "--nocapture", "--quiet"];
const CHANGED: &str = r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;

fn append(path: PathBuf, line: &str) {
    let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn read_script(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
#[ignore = "the server that other tests start as a child process"]
fn serve_on_stdio() {
    let Some(path) = std::env::var_os(SCRIPT).map(PathBuf::from) else { return };
    append(path.with_extension("pids"), &std::process::id().to_string());
    thread::sleep(Duration::from_millis(read_script(&path)["startMs"].as_u64().unwrap_or(0)));
    for line in std::io::stdin().lines() {
        let (line, path) = (line.unwrap(), path.clone());
        append(path.with_extension("log"), &line);
        thread::spawn(move || respond(&path, &line, &mut |text| drop(writeln!(std::io::stdout().lock(), "{text}"))));
    }
    std::process::exit(0);
}

fn respond(path: &Path, line: &str, send: &mut dyn FnMut(&str)) {
    let (script, message) = (read_script(path), serde_json::from_str::<Value>(line).unwrap());
    let (id, params, style) = (&message["id"], &message["params"], script["style"].as_str().unwrap_or("legacy"));
    let error =
        |code: i64| json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": "no", "data": [1] } });
    let capabilities = json!({ "tools": { "listChanged": script["mute"] != true } });
    let is_modern = params["_meta"]["io.modelcontextprotocol/protocolVersion"] == "2026-07-28";
    let result = match (message["method"].as_str().unwrap_or_default(), style) {
        ("", _) | ("server/discover", "silent") | ("subscriptions/listen", _) => return,
        _ if id.is_null() => return,
        ("server/discover", "touchy") => std::process::exit(1),
        (_, "modern") if !is_modern => return send(&error(-32022).to_string()),
        ("server/discover", "modern") => {
            json!({ "supportedVersions": ["2026-07-28"], "capabilities": capabilities }).to_string()
        }
        ("initialize", _) => json!({ "protocolVersion": "2025-06-18", "capabilities": capabilities }).to_string(),
        ("tools/list", _) => page(&script, params).to_string(),
        ("tools/call", _) if params["arguments"]["do"] == "reject" => return send(&error(-31000).to_string()),
        ("tools/call", _) if script["error"].is_object() => {
            return send(&json!({ "jsonrpc": "2.0", "id": id, "error": script["error"] }).to_string());
        }
        ("tools/call", _) => match call(line, params, send) {
            Some(result) => result,
            None => return,
        },
        _ => return send(&error(-32601).to_string()),
    };
    send(&format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#));
}

fn page(script: &Value, params: &Value) -> Value {
    let tools = script["tools"].as_array().unwrap();
    let from: usize = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let to = script["page"].as_u64().map_or(tools.len(), |size| tools.len().min(from + size as usize));
    let next = if script["loops"] == true { Some(0) } else { (to < tools.len()).then_some(to) };
    json!({ "tools": tools[from..to], "nextCursor": next.map(|next| next.to_string()), "ttlMs": script["ttlMs"] })
}

fn call(line: &str, params: &Value, send: &mut dyn FnMut(&str)) -> Option<String> {
    let arguments = &params["arguments"];
    let text = |text: &str| json!({ "content": [{ "type": "text", "text": text }] }).to_string();
    match arguments["do"].as_str().unwrap_or_default() {
        "hang" => return None,
        "die" => std::process::exit(3),
        "sleep" => thread::sleep(Duration::from_millis(arguments["ms"].as_u64()?)),
        "noise" => {
            eprintln!("got {arguments}");
            send(&format!("warming up... {arguments}"));
        }
        "broken" => send(r#"{"jsonrpc":"2.0","id":4,"result":{"content":"#),
        "flood" => (0..1_000_000).for_each(|_| send(&"y".repeat(10_000))),
        "announce" => send(CHANGED),
        "say" => send(&arguments["message"].to_string()),
        "ask" => {
            send(r#"{"jsonrpc":"2.0","id":"p","method":"ping"}"#);
            send(r#"{"jsonrpc":"2.0","id":"s","method":"sampling/createMessage","params":{}}"#);
        }
        "progress" => {
            for step in 1..=3 {
                let params = json!({ "progressToken": params["_meta"]["progressToken"], "progress": step, "total": 3 });
                send(&json!({ "jsonrpc": "2.0", "method": "notifications/progress", "params": params }).to_string());
            }
        }
        "resume" if params["requestState"] != "half" => {
            return Some(json!({ "resultType": "input_required", "requestState": "half" }).to_string());
        }
        "size" => {
            return Some(format!(r#"{{"content":[],"pad":"{}"}}"#, "x".repeat(arguments["bytes"].as_u64()? as usize)));
        }
        "measure" => return Some(text(&line.len().to_string())),
        "result" => return Some(arguments["json"].as_str()?.to_owned()),
        "env" => return Some(text(&json!(std::env::vars().collect::<HashMap<_, _>>()).to_string())),
        _ => {}
    }
    let member = |json, key: &str| serde_json::from_str::<HashMap<String, &RawValue>>(json).unwrap().remove(key);
    let echoed = member(member(line, "params")?.get(), "arguments").map_or("{}", RawValue::get);
    Some(format!(r#"{{"content":[{{"type":"text","text":{}}}],"structuredContent":{echoed}}}"#, params["name"]))
}

/// The same server on Streamable HTTP, in this process. Its log has each request's head as well.
pub struct Remote {
    pub url: String,
    state: Arc<RemoteState>,
}

struct RemoteState {
    path: PathBuf,
    session: AtomicU32,
    listeners: Mutex<Vec<TcpStream>>,
    /// The reply of a stream that was broken off.
    unsent: Mutex<String>,
}

impl Remote {
    pub fn start(path: PathBuf) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let state = Arc::new(RemoteState {
            path,
            session: AtomicU32::new(1),
            listeners: Mutex::default(),
            unsent: Mutex::default(),
        });
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || state.serve(stream));
            }
        });
        Self { url, state }
    }

    pub fn forget_sessions(&self) {
        self.state.session.fetch_add(1, SeqCst);
    }

    /// Tells those that listen, and says whether there were any.
    pub fn announce(&self) -> bool {
        let mut listeners = self.state.listeners.lock().unwrap();
        listeners.retain_mut(|stream| write!(stream, "data: {CHANGED}\n\n").is_ok());
        !listeners.is_empty()
    }
}

/// The head, in lower case, and the body.
pub fn read_request(stream: &TcpStream) -> std::io::Result<(String, String)> {
    let (mut reader, mut head, mut body) = (BufReader::new(stream), String::new(), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut body)?;
    Ok((head, body))
}

impl RemoteState {
    fn serve(&self, mut stream: TcpStream) -> std::io::Result<()> {
        let ((head, body), script) = (read_request(&stream)?, read_script(&self.path));
        let mut logged = serde_json::from_str(&body).unwrap_or_else(|_| json!({}));
        logged["head"] = head.clone().into();
        append(self.path.with_extension("log"), &logged.to_string());
        let is_legacy = script["style"] != "modern";
        let session =
            if is_legacy { format!("mcp-session-id: s{}\r\n", self.session.load(SeqCst)) } else { String::new() };
        let is_listening = head.starts_with("get") || logged["method"] == "subscriptions/listen";
        let status = match logged["method"].as_str() {
            _ if head.starts_with("post /moved") => "307 Moved\r\nlocation: /mcp",
            _ if script["key"].as_str().is_some_and(|key| !head.contains(&format!("authorization: {key}\r"))) => {
                "401 No"
            }
            Some("initialize") => "200 OK",
            Some("tools/call")
                if script["status"].is_string() && logged["params"]["requestState"] == script["inRound"] =>
            {
                script["status"].as_str().unwrap()
            }
            _ if !head.contains(&session) && head.contains("mcp-session-id") => "404 No",
            _ if !head.contains(&session) => "400 No",
            _ if logged["params"]["arguments"]["do"] == "crash" => "500 No",
            _ if logged["id"].is_null() && !is_listening => "202 OK",
            _ => "200 OK",
        };
        let streams = is_listening || script["events"] == true;
        let kind = if streams { "text/event-stream" } else { "application/json" };
        write!(stream, "HTTP/1.1 {status}\r\n{session}content-type: {kind}\r\nconnection: close\r\n\r\n")?;
        if status != "200 OK" {
            return Ok(());
        }
        if head.contains("last-event-id: 1\r") {
            write!(stream, "id: 2\ndata: {}\n\n", self.unsent.lock().unwrap())?;
        } else if logged["params"]["arguments"]["do"] == "break off" {
            respond(&self.path, &body, &mut |text| text.clone_into(&mut self.unsent.lock().unwrap()));
            write!(stream, "id: 1\nretry: 10\ndata:\n\nid: 2\ndata: {{\"jsonrpc")?;
        } else if is_listening {
            self.listeners.lock().unwrap().push(stream);
        } else if logged["params"]["arguments"]["do"] == "hang" {
            stream.read_to_end(&mut Vec::new())?;
            append(self.path.with_extension("log"), r#"{"method":"stream closed"}"#);
        } else {
            let framed = |text: &str| {
                if streams { format!(": hi\r\n\r\ndata: {text}\r\n\r\n") } else { text.replacen(',', ",\n", 1) }
            };
            respond(&self.path, &body, &mut |text| drop(stream.write_all(framed(text).as_bytes())));
        }
        Ok(())
    }
}
