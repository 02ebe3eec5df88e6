//! The way from a wire name to a tool, and finding the tools that the store does not know yet.

use super::lock;
use super::session::Caller;
use crate::error::{Code, Error, Result};
use crate::model::ToolId;
use crate::model::text::quoted;
use crate::protocol::names;
use std::sync::Arc;
use std::time::Duration;

/// How long a list waits for servers that have never said what their tools are. `list_changed` tells the rest.
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(5);
const MOST_ROUTES: usize = 1_024;

impl Caller {
    /// Starts the servers whose tools the store does not know, and says why any of them failed.
    async fn discover(self: &Arc<Self>) -> Result<Vec<Error>> {
        let project = self.seat.project;
        let unlisted = self.gateway.desk.slow(move |service| service.unlisted_servers(project)).await?;
        let slots: Vec<_> = unlisted.into_iter().map(|(id, server)| self.start(&id, server)).collect();
        let mut failures = Vec::new();
        for slot in slots {
            failures.extend(slot.ready().await.err());
        }
        Ok(failures)
    }

    pub async fn discover_briefly(self: &Arc<Self>) {
        let _ = tokio::time::timeout(DISCOVERY_PATIENCE, self.discover()).await;
    }

    /// Whether a call by this name goes straight to the guard.
    pub fn has_route(&self, wire: &str) -> bool {
        lock(&self.routes).contains_key(wire)
    }

    pub async fn route(self: &Arc<Self>, wire: &str) -> Result<ToolId> {
        if let Some(tool) = lock(&self.routes).get(wire) {
            return Ok(tool.clone());
        }
        let tool = Box::pin(self.look_up(wire)).await?;
        // Names match in any letter case, and those spellings are without number.
        if wire.len() <= names::LONGEST {
            let mut routes = lock(&self.routes);
            if routes.len() >= MOST_ROUTES {
                routes.clear();
            }
            routes.insert(wire.to_owned(), tool.clone());
        }
        Ok(tool)
    }

    async fn look_up(self: &Arc<Self>, wire: &str) -> Result<ToolId> {
        let (desk, project) = (&self.gateway.desk, self.seat.project);
        let named = || desk.quick(|service| service.tool_named(project, wire));
        if let Some(tool) = named().await? {
            return Ok(tool);
        }
        desk.slow(move |service| service.name_tools(project)).await?;
        if let Some(tool) = named().await? {
            return Ok(tool);
        }
        let failures = self.discover().await?;
        named().await?.ok_or_else(|| {
            failures.iter().fold(unknown_tool(wire), |error, failure| Error {
                message: format!("{}; {}", error.message, failure.message),
                ..error
            })
        })
    }
}

pub fn unknown_tool(wire: &str) -> Error {
    Error::input(Code::UnknownTool, format!("unknown tool {}", quoted(wire)))
        .hint(format!("{} finds the tools that exist", names::SEARCH_TOOLS))
}
