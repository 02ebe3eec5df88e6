//! The server behind every contender. It lists so many tools, and each gives back its `text`.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{json, value::RawValue};
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::net::TcpListener;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: &'a str,
    #[serde(borrow, default)]
    params: Params<'a>,
}

#[derive(Default, Deserialize)]
struct Params<'a> {
    #[serde(borrow)]
    arguments: Option<Arguments<'a>>,
}

#[derive(Deserialize)]
struct Arguments<'a> {
    #[serde(borrow)]
    text: &'a RawValue,
}

fn list(tools: usize) -> String {
    let rest = json!({
        "description": "Gives back the text that it is given. It reads nothing, changes nothing and reaches no other system.",
        "inputSchema": { "type": "object", "properties": { "text": { "type": "string", "description": "Any text" } }, "required": ["text"] },
        "annotations": { "readOnlyHint": true },
    })
    .to_string();
    let tools: Vec<_> = (0..tools).map(|number| format!(r#"{{"name":"tool_{number}",{}"#, &rest[1..])).collect();
    format!(r#"{{"tools":[{}]}}"#, tools.join(","))
}

fn reply(line: &str, tools: usize) -> Option<String> {
    let request: Request = serde_json::from_str(line).ok()?;
    let (id, result) = match (request.id?, request.method, request.params.arguments) {
        (id, "tools/call", Some(Arguments { text })) => {
            (id, format!(r#"{{"content":[{{"type":"text","text":{text}}}]}}"#))
        }
        (id, "tools/list", _) => (id, list(tools)),
        (id, "ping", _) => (id, "{}".to_owned()),
        (id, "initialize", _) => {
            let info = json!({ "name": "echo", "version": "1" });
            (
                id,
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": info })
                    .to_string(),
            )
        }
        (id, ..) => {
            return Some(format!(
                r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":-32601,"message":"Unknown method"}}}}"#
            ));
        }
    };
    Some(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#))
}

pub fn on_stdio(tools: usize) -> Result<()> {
    let (mut input, mut output) = (BufReader::with_capacity(1 << 16, std::io::stdin()), Vec::new());
    let mut line = String::new();
    while input.read_line(&mut line)? > 0 {
        if let Some(reply) = reply(&line, tools) {
            writeln!(output, "{reply}")?;
        }
        if input.buffer().is_empty() {
            std::io::stdout().write_all(&std::mem::take(&mut output))?;
        }
        line.clear();
    }
    Ok(())
}

/// One connection at a time: it is only the baseline for latency.
pub fn on_http(tools: usize, port: u16) -> Result<()> {
    for stream in TcpListener::bind(("127.0.0.1", port))?.incoming() {
        let stream = stream?;
        stream.set_nodelay(true)?;
        let (mut input, mut output) = (BufReader::new(&stream), BufWriter::new(&stream));
        loop {
            let (mut head, mut body) = (String::new(), String::new());
            while input.read_line(&mut head)? > 2 {}
            let Some(length) = head.lines().find_map(|line| line.strip_prefix("content-length: ")) else { break };
            (&mut input).take(length.parse()?).read_to_string(&mut body)?;
            let reply = reply(&body, tools).unwrap_or_default();
            write!(
                output,
                "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{reply}",
                reply.len()
            )?;
            output.flush()?;
        }
    }
    Ok(())
}
