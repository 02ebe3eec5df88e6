//! Installing, setting up and starting permitctl and its peers, each in front of the same echo server.

use crate::client::{Client, Wire};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use tokio::io::BufReader;
use tokio::net::TcpStream;

const PERMITCTL: &str = env!("CARGO_BIN_EXE_permitctl");
pub const PROXY_VERSION: &str = "0.6.0";
pub const FASTMCP_VERSION: &str = "4.2.12";

/// Its quickest form: one client, kept open, and not a new session for each request.
const FASTMCP: &str = "
import asyncio, sys
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

async def main():
    async with Client(StdioTransport(sys.argv[1], sys.argv[2:])) as client:
        await create_proxy(client).run_async(show_banner=False, log_level='error')

asyncio.run(main())
";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Contender {
    Direct,
    /// mcp-proxy on HTTP, FastMCP on stdio.
    Peer,
    Permitctl,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transport {
    Http,
    Stdio,
}

pub struct Stage {
    pub tools: usize,
    folder: tempfile::TempDir,
    peers: PathBuf,
    echo: PathBuf,
    key: String,
}

pub struct Running {
    process: tokio::process::Child,
    /// The port, and the start of each request's head.
    http: Option<(u16, String)>,
    tool: String,
}

fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

pub fn install_peers() -> Result<PathBuf> {
    let peers = std::path::absolute(std::env::var_os("PERMITCTL_PEERS").unwrap_or("target/peers".into()))?;
    if !peers.join("mcp-proxy/bin/mcp-proxy").exists() {
        eprintln!("Building mcp-proxy, which takes some minutes.");
        let words = ["install", "mcp-proxy", "--version", PROXY_VERSION, "--locked", "--no-default-features", "--root"];
        run(Command::new("cargo").args(words).arg(peers.join("mcp-proxy")))?;
    }
    if !peers.join("fastmcp/bin/fastmcp").exists() {
        run(Command::new("python3").args(["-m", "venv"]).arg(peers.join("fastmcp")))?;
        run(Command::new(peers.join("fastmcp/bin/pip")).args(["install", &format!("fastmcp=={FASTMCP_VERSION}")]))?;
    }
    Ok(peers)
}

impl Stage {
    /// A store on the build's own disk, with a read-only connection that may call every tool.
    pub fn new(peers: &Path, tools: usize) -> Result<Self> {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let mut stage =
            Self { tools, folder, peers: peers.to_owned(), echo: std::env::current_exe()?, key: String::new() };
        let password = stage.folder.path().join("password");
        std::fs::write(&password, "a few unrelated words")?;
        run(&mut stage.permitctl("init bench --owner alice --json"))?;
        run(stage.permitctl("server add e --json --").arg(&stage.echo).args(stage.echo_arguments()))?;
        run(&mut stage.permitctl("classify e --from-hints --yes --json"))?;
        let enrolled = run(stage.permitctl("enroll --password-stdin --json").stdin(std::fs::File::open(password)?))?;
        let enrolled: Value = serde_json::from_slice(&enrolled)?;
        let code = |index: usize| enrolled["recoveryCodes"][index].as_str().unwrap_or_default();
        run(stage.permitctl("enroll --json --code").arg(code(0)))?;
        let connected = run(stage.permitctl("connection add bench --mode read-only --json --code").arg(code(1)))?;
        stage.key = serde_json::from_slice::<Value>(&connected)?["key"].as_str().context("no key")?.to_owned();
        Ok(stage)
    }

    fn permitctl(&self, words: &str) -> Command {
        let mut command = Command::new(PERMITCTL);
        command.args(words.split(' ')).env("PERMITCTL_STORE", self.folder.path().join("store.db"));
        command.env_remove("PERMITCTL_PROJECT").env_remove("PERMITCTL_AS");
        command
    }

    fn echo_arguments(&self) -> [String; 2] {
        ["echo".to_owned(), self.tools.to_string()]
    }

    /// Fails unless History verifies.
    pub fn history_rows(&self) -> Result<u64> {
        let verified: Value = serde_json::from_slice(&run(&mut self.permitctl("history verify --json"))?)?;
        verified["rows"].as_u64().context("no count of rows")
    }

    pub fn start(&self, contender: Contender, transport: Transport) -> Result<Running> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let (command, path, prefix) = match (contender, transport) {
            (Contender::Direct, _) => {
                let mut command = Command::new(&self.echo);
                command.args(self.echo_arguments()).args((transport == Transport::Http).then(|| port.to_string()));
                (command, "/", "")
            }
            (Contender::Permitctl, Transport::Http) => {
                (self.permitctl(&format!("serve --listen 127.0.0.1:{port}")), "/mcp/bench", "e__")
            }
            (Contender::Permitctl, Transport::Stdio) => (self.permitctl("mcp --connection bench"), "", "e__"),
            (Contender::Peer, Transport::Http) => {
                let config = json!({
                    "proxy": { "name": "bench", "listen": { "host": "127.0.0.1", "port": port } },
                    "observability": { "log_level": "error" },
                    "backends": [{ "name": "e", "transport": "stdio", "command": self.echo, "args": self.echo_arguments() }],
                });
                let file = self.folder.path().join("proxy.toml");
                std::fs::write(&file, toml::to_string(&config)?)?;
                let mut command = Command::new(self.peers.join("mcp-proxy/bin/mcp-proxy"));
                command.arg("--config").arg(file);
                (command, "/", "e/")
            }
            (Contender::Peer, Transport::Stdio) => {
                let mut command = Command::new(self.peers.join("fastmcp/bin/python"));
                command.args(["-c", FASTMCP]).arg(&self.echo).args(self.echo_arguments());
                command.env("FASTMCP_CHECK_FOR_UPDATES", "off").env("FASTMCP_TELEMETRY_MODE", "off");
                (command, "", "")
            }
        };
        let mut command = tokio::process::Command::from(command);
        let process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: 127.0.0.1:{port}\r\nauthorization: Bearer {}\r\n\
             content-type: application/json\r\naccept: application/json, text/event-stream\r\n",
            self.key
        );
        let http = (transport == Transport::Http).then_some((port, head));
        Ok(Running { process, http, tool: format!("{prefix}tool_{}", self.tools / 2) })
    }
}

impl Running {
    /// On stdio there is only one.
    pub async fn client(&mut self) -> Result<Client> {
        let Some((port, head)) = &self.http else {
            let (input, output) = self.process.stdin.take().zip(self.process.stdout.take()).context("no pipes")?;
            return Client::open(Wire::Stdio(input, BufReader::new(output)), self.tool.clone()).await;
        };
        let start = Instant::now();
        let stream = loop {
            match TcpStream::connect(("127.0.0.1", *port)).await {
                Err(_) if start.elapsed() < Duration::from_secs(30) => {
                    tokio::time::sleep(Duration::from_millis(1)).await
                }
                connected => break connected?,
            }
        };
        stream.set_nodelay(true)?;
        Client::open(Wire::Http(BufReader::new(stream), head.clone()), self.tool.clone()).await
    }

    /// The resident memory of it and its children, less the echo server.
    pub fn memory_mib(&self) -> Result<f64> {
        let pid = self.process.id().context("it ended")?.to_string();
        let table = String::from_utf8(run(Command::new("ps").args(["-A", "-ww", "-o", "pid=,ppid=,rss=,args="]))?)?;
        let rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let own = rows.filter(|row| row.len() > 3 && (row[0] == pid || row[1] == pid && !row.contains(&"echo")));
        Ok(own.filter_map(|row| row[2].parse::<f64>().ok()).sum::<f64>() / 1024.0)
    }

    /// Politely, so that permitctl writes its last outcomes.
    pub async fn stop(mut self) -> Result<()> {
        if let Some(pid) = self.process.id() {
            run(Command::new("sh").args(["-c", &format!("kill {pid}")]))?;
        }
        let _ = tokio::time::timeout(Duration::from_secs(5), self.process.wait()).await;
        Ok(())
    }
}
