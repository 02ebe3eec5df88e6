//! Finding out which style a server speaks, and asking to hear of changes to its tools.

use super::inbox::Log;
use super::peer::{Link, Upstream, add_client_meta};
use crate::credentials::ServerSetup;
use crate::error::Result;
use crate::model::Name;
use crate::protocol::{self, Answer, LEGACY, MODERN, Object, Style, quote};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::time::timeout;

/// Some legacy servers ignore a method that they do not know.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(PartialEq, Eq)]
enum Probe {
    Done,
    /// The server exited or hung up at `server/discover`, as some legacy ones do. A fresh start with `initialize` may
    /// work.
    Failed,
}

/// The result of `server/discover`, if it is one that offers our revision.
fn discovered(answer: Answer) -> Option<Value> {
    let result: Value = serde_json::from_str(&answer.ok()?).ok()?;
    result["supportedVersions"].as_array()?.iter().any(|version| version == MODERN).then_some(result)
}

fn announces_changes(result: &Value) -> bool {
    result["capabilities"]["tools"]["listChanged"] == true
}

impl Upstream {
    /// Starts or reaches the server, and agrees on a style with it.
    pub async fn connect(name: &Name, setup: &ServerSetup, log: Log) -> Result<Self> {
        let mut upstream = Self::open(name, setup, log.clone())?;
        let limit = upstream.start_timeout();
        let agreed = timeout(limit, async {
            if upstream.probe().await? == Probe::Failed {
                upstream = Self::open(name, setup, log)?;
                upstream.initialize().await?;
            }
            Ok(())
        });
        agreed.await.unwrap_or_else(|_| Err(upstream.timed_out(limit))).map(|()| upstream)
    }

    /// Tries the modern style first, then the legacy one.
    async fn probe(&mut self) -> Result<Probe> {
        match timeout(PROBE_TIMEOUT, self.request("server/discover", Object::default())).await {
            Ok(Ok(answer)) => match discovered(answer) {
                Some(result) => self.subscribe(&result),
                None => self.initialize().await?,
            },
            Ok(Err(_)) => return Ok(Probe::Failed),
            Err(_) => match self.initialize().await {
                Ok(()) => {}
                Err(_) if self.has_ended() => return Ok(Probe::Failed),
                // A modern server that was only slow to start refuses `initialize`.
                Err(refusal) => {
                    self.style = Style::Modern;
                    let result = self.request("server/discover", Object::default()).await.ok().and_then(discovered);
                    self.subscribe(&result.ok_or(refusal)?);
                }
            },
        }
        Ok(Probe::Done)
    }

    async fn initialize(&mut self) -> Result<()> {
        self.style = Style::Legacy;
        let mut params = Object::default();
        params.set("protocolVersion", quote(LEGACY[0]));
        params.set("capabilities", "{}");
        params.set("clientInfo", protocol::identity().to_string());
        let result = self.request("initialize", params).await?.map_err(|fault| self.refused("initialize", &fault))?;
        let result: Value = serde_json::from_str(&result).unwrap_or_default();
        let version = LEGACY.into_iter().find(|version| result["protocolVersion"] == *version).ok_or_else(|| {
            let offered = self.inbox.quote(&result["protocolVersion"].to_string());
            self.inbox.failure(format!("speaks the MCP revision {offered}, which permitctl does not"))
        })?;
        let initialized = protocol::notification("notifications/initialized", "{}");
        let promises = announces_changes(&result);
        match &self.link {
            Link::Stdio(process) => {
                self.inbox.set_listening(promises);
                process.send(None, initialized);
            }
            Link::Http(endpoint) => {
                endpoint.set_version(version);
                endpoint.notify(initialized).await?;
                endpoint.listen(None, promises);
            }
        }
        Ok(())
    }

    fn subscribe(&self, discovered: &Value) {
        if !announces_changes(discovered) {
            return;
        }
        let (mut params, mut meta) = (Object::default(), Object::default());
        add_client_meta(&mut meta);
        params.set("notifications", json!({ "toolsListChanged": true }).to_string());
        params.set("_meta", meta.to_json());
        let params = params.to_json();
        let listen = move |id| protocol::request(id, "subscriptions/listen", &params);
        match &self.link {
            Link::Stdio(process) => process.listen(self.inbox.clone(), listen),
            Link::Http(endpoint) => endpoint.listen(Some(listen(self.inbox.new_id())), true),
        }
    }
}
