//! A lean MCP client, so that what is timed is the gateway. It checks every reply.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{ChildStdin, ChildStdout};

pub enum Wire {
    Stdio(ChildStdin, BufReader<ChildStdout>),
    /// With the start of each request's head.
    Http(BufReader<TcpStream>, String),
}

pub struct Client {
    wire: Wire,
    tool: String,
    calls: u64,
}

#[derive(Deserialize)]
struct Reply<Id, T> {
    id: Id,
    result: T,
}

impl Wire {
    /// The reply, or nothing for a notification.
    async fn send(&mut self, message: &str, is_request: bool) -> Result<String> {
        let mut text = String::new();
        match self {
            Self::Stdio(input, output) => {
                input.write_all(format!("{message}\n").as_bytes()).await?;
                while is_request && !text.contains(r#""id""#) {
                    text.clear();
                    ensure!(output.read_line(&mut text).await? > 0, "it ended");
                }
                Ok(text)
            }
            Self::Http(stream, head) => {
                stream
                    .write_all(format!("{head}content-length: {}\r\n\r\n{message}", message.len()).as_bytes())
                    .await?;
                while stream.read_line(&mut text).await? > 2 {}
                ensure!(text.starts_with("HTTP/1.1 20"), "it answered {text}");
                let header = |name| text.lines().find_map(|line: &str| line.strip_prefix(name));
                if let Some(session) = header("mcp-session-id: ").filter(|_| !head.contains("mcp-session-id")) {
                    *head += &format!("mcp-session-id: {session}\r\nmcp-protocol-version: 2025-06-18\r\n");
                }
                let mut body = vec![0; header("content-length: ").context("its reply has no length")?.parse()?];
                stream.read_exact(&mut body).await?;
                Ok(String::from_utf8(body)?)
            }
        }
    }
}

impl Client {
    pub async fn open(mut wire: Wire, tool: String) -> Result<Self> {
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "bench", "version": "1" } });
        wire.send(&json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello }).to_string(), true)
            .await?;
        wire.send(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#, false).await?;
        Ok(Self { wire, tool, calls: 0 })
    }

    /// How many of the echo server's tools it lists, on all pages.
    pub async fn count_tools(&mut self) -> Result<usize> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            next_cursor: Option<String>,
        }
        let (mut count, mut params) = (0, json!({}));
        loop {
            let request =
                json!({ "jsonrpc": "2.0", "id": format!("list {count}"), "method": "tools/list", "params": params });
            let reply = self.wire.send(&request.to_string(), true).await?;
            count += memchr::memmem::find_iter(reply.as_bytes(), "Gives back the text").count();
            match serde_json::from_str::<Reply<IgnoredAny, Page>>(&reply)?.result.next_cursor {
                None => return Ok(count),
                Some(cursor) => params = json!({ "cursor": cursor }),
            }
        }
    }

    /// A call with 64 bytes of text that no earlier call of this client had.
    pub async fn call(&mut self) -> Result<()> {
        #[derive(Deserialize)]
        struct Content {
            content: [Block; 1],
        }
        #[derive(Deserialize)]
        struct Block {
            text: String,
        }
        self.calls += 1;
        let (id, tool, text) = (self.calls, &self.tool, format!("{:064}", self.calls));
        let request = format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{{"text":"{text}"}}}}}}"#
        );
        let reply = self.wire.send(&request, true).await?;
        let is_right = serde_json::from_str::<Reply<u64, Content>>(&reply)
            .is_ok_and(|reply| reply.id == id && reply.result.content[0].text == text);
        ensure!(is_right, "a wrong reply: {reply}");
        Ok(())
    }

    pub fn calls(&self) -> u64 {
        self.calls
    }
}
