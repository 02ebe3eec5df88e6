//! The tool list, answered from the store, and the way from a wire name to a tool.

use super::request::bad_params;
use super::session::{Caller, uncached};
use super::{lock, own_tools};
use crate::error::{Error, Result};
use crate::model::ToolId;
use crate::model::text::quoted;
use crate::protocol::{Answer, Fault, Object, Style, names, quote};
use crate::service::gateway::Offer;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;

/// Large enough that nearly every list is one page, and well under what clients buffer.
const PAGE_BYTES: usize = 1 << 20;
/// How long a list waits for servers that have never said what their tools are. `list_changed` tells the rest.
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(5);
const MOST_ROUTES: usize = 1_024;

impl Caller {
    pub async fn list(&self, cursor: Option<String>, style: Style) -> Answer {
        let after = cursor.map(|cursor| cursor.parse::<ToolId>()).transpose();
        let after = after.map_err(|_| bad_params("this cursor did not come from this list"))?;
        let seat = self.seat;
        let page = self.gateway.desk.slow(move |service| {
            let mut tools = if after.is_none() { own_tools::definitions() } else { Vec::new() };
            let (mut size, mut rest) = (0, json!({}));
            service.offers(seat, after.as_ref(), |offer| {
                if offer.is_listed()
                    && let Some(shown) = presented(offer, style)?
                {
                    size += shown.len();
                    tools.push(shown);
                }
                if size >= PAGE_BYTES {
                    rest["nextCursor"] = offer.case.action.id.to_string().into();
                }
                Ok(size < PAGE_BYTES)
            })?;
            let rest = if style == Style::Modern { uncached(rest) } else { rest }.to_string();
            let mut result = Object::parse(&rest).unwrap_or_default();
            result.set("tools", ["[", &tools.join(","), "]"].concat());
            Ok(result.to_json())
        });
        page.await.map_err(|error| Fault::new(Fault::INTERNAL, error.to_string()))
    }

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
    Error::input("unknown_tool", format!("unknown tool {}", quoted(wire)))
        .hint(format!("{} finds the tools that exist", names::SEARCH_TOOLS))
}

/// The server's definition under its wire name, less what would make a client reject the whole list.
pub fn presented(offer: &Offer, style: Style) -> Result<Option<String>> {
    let definition = offer.definition()?;
    let Some(mut tool) = definition.as_ref().and_then(|json| Object::parse(json.get()).ok()) else {
        return Ok(None);
    };
    tool.set("name", quote(offer.wire));
    tool.retain(|key, json| match key {
        "title" | "description" => json.starts_with('"'),
        "annotations" | "_meta" => json.starts_with('{'),
        "outputSchema" => json.starts_with('{') && (style == Style::Modern || is_object_schema(json)),
        _ => true,
    });
    if !tool.get("inputSchema").is_some_and(is_object_schema) {
        let mut schema = tool.get("inputSchema").and_then(|json| Object::parse(json).ok()).unwrap_or_default();
        schema.set("type", r#""object""#);
        let schema = schema.to_json();
        tool.set("inputSchema", schema);
    }
    Ok(Some(tool.to_json()))
}

fn is_object_schema(json: &str) -> bool {
    Object::parse(json).is_ok_and(|schema| schema.get("type") == Some(r#""object""#))
}
