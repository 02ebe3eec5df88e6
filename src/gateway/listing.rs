//! The tool list, a page at a time.

use super::session::{Caller, uncached};
use super::{lock, own_tools};
use crate::error::Result;
use crate::model::ToolId;
use crate::protocol::{Object, Style, quote};
use crate::service::gateway::ConnectionRef;
use foldhash::HashMap;
use serde_json::{json, value::RawValue};

/// Large enough that nearly every list is one page, and well under what clients buffer.
const PAGE_BYTES: usize = 1 << 20;
const MOST_KEPT_BYTES: usize = 16 * PAGE_BYTES;
/// So that empty pages cannot pile up.
const LEAST_KEPT_BYTES: usize = 1 << 10;

/// The pages that were given lately. One is given again only while the store says that its project is unchanged.
#[derive(Default)]
pub struct Listings {
    kept: HashMap<Place, String>,
    bytes: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct Place {
    seat: ConnectionRef,
    revision: i64,
    style: Style,
    last: Option<ToolId>,
}

impl Listings {
    fn keep(&mut self, place: Place, page: String) {
        let bytes = page.len().max(LEAST_KEPT_BYTES);
        if self.bytes + bytes > MOST_KEPT_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.kept.insert(place, page);
    }
}

impl Caller {
    /// The tools that come after `last`.
    pub async fn page(&self, last: Option<ToolId>, style: Style) -> Result<String> {
        let look = self.look().await?;
        let place = Place { seat: self.seat, revision: look.revision, style, last };
        if let Some(page) = lock(&self.gateway.listings).kept.get(&place) {
            return Ok(page.clone());
        }
        let made = self.gateway.desk.slow(move |service| {
            let mut tools = if place.last.is_none() { own_tools::definitions() } else { Vec::new() };
            let (mut size, mut rest) = (0, json!({}));
            let revision = service.list(place.seat, look.roster, place.last.as_ref(), |id, wire, definition| {
                if let Some(shown) = presented(wire, definition, style) {
                    size += shown.len();
                    tools.push(shown);
                }
                if size >= PAGE_BYTES {
                    rest["nextCursor"] = id.to_string().into();
                }
                size < PAGE_BYTES
            })?;
            let rest = if style == Style::Modern { uncached(rest) } else { rest }.to_string();
            let mut result = Object::parse(&rest).unwrap_or_default();
            result.set("tools", ["[", &tools.join(","), "]"].concat());
            Ok((Place { revision, ..place }, result.to_json()))
        });
        let (place, page) = made.await?;
        lock(&self.gateway.listings).keep(place, page.clone());
        Ok(page)
    }
}

/// The server's definition under its wire name, less what would make a client reject the whole list.
pub fn presented(wire: &str, definition: &RawValue, style: Style) -> Option<String> {
    let mut tool = Object::parse(definition.get()).ok()?;
    tool.set("name", quote(wire));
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
    Some(tool.to_json())
}

fn is_object_schema(json: &str) -> bool {
    Object::parse(json).is_ok_and(|schema| schema.get("type") == Some(r#""object""#))
}
