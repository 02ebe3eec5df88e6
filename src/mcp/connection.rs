//! One connection in a running gateway: its servers, and the way from a wire name to one of their tools.

use super::gateway::Gateway;
use super::list_version::{CurrentList, ListTracker};
use super::servers::Servers;
use crate::error::{Code, Error, Result};
use crate::model::ToolId;
use crate::model::text::quoted;
use crate::protocol::names;
use crate::service::ConnectionRef;
use std::sync::Arc;
use std::time::Duration;

/// How long a list or a search waits for servers that have never listed their tools. Later ones are announced.
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(5);

/// All the clients of one connection share this.
pub struct Connection {
    pub(super) id: ConnectionRef,
    pub(super) gateway: Arc<Gateway>,
    pub(super) servers: Arc<Servers>,
    list: Arc<ListTracker>,
}

impl Connection {
    pub fn new(gateway: &Arc<Gateway>, id: ConnectionRef) -> Arc<Self> {
        let list = Arc::<ListTracker>::default();
        let servers = Servers::new(gateway.clone(), id, list.clone());
        Arc::new(Self { id, gateway: gateway.clone(), servers, list })
    }

    pub(super) async fn current_list(&self) -> Result<CurrentList> {
        self.list.check(&self.gateway.store, &self.gateway.tool_indexes, self.id).await
    }

    /// The tool that has this wire name. If none has, new tools are named and new servers are asked first.
    pub(super) async fn tool_named(&self, wire: &str) -> Result<ToolId> {
        let (store, project) = (&self.gateway.store, self.id.project);
        let look_up = || store.run(|service| service.tool_named(project, wire));
        if let Some(tool) = look_up().await? {
            return Ok(tool);
        }
        store.run_off_thread(move |service| service.name_tools(project)).await?;
        if let Some(tool) = look_up().await? {
            return Ok(tool);
        }
        let failures = self.discover().await?;
        look_up().await?.ok_or_else(|| {
            let mut error = unknown_tool(wire);
            error.message.extend(failures.iter().flat_map(|failure| ["; ", &failure.message]));
            error
        })
    }

    pub(super) async fn discover_briefly(&self) {
        let _ = tokio::time::timeout(DISCOVERY_PATIENCE, self.discover()).await;
    }

    /// Starts the servers whose tools the store does not know yet. Returns the errors of those that failed.
    async fn discover(&self) -> Result<Vec<Error>> {
        let project = self.id.project;
        let unlisted = self.gateway.store.run_off_thread(move |service| service.unlisted_servers(project)).await?;
        let starting: Vec<_> = unlisted.into_iter().map(|(id, setup)| self.servers.start(&id, setup)).collect();
        let mut failures = Vec::new();
        for instance in starting {
            failures.extend(instance.ready().await.err());
        }
        Ok(failures)
    }
}

pub fn unknown_tool(wire: &str) -> Error {
    Error::input(Code::UnknownTool, format!("unknown tool {}", quoted(wire)))
        .hint(format!("{} finds the tools that exist", names::SEARCH_TOOLS))
}
