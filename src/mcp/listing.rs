//! The tool list, a page at a time.

use super::connection::Connection;
use super::{definitions, wording};
use crate::error::Result;
use crate::model::ToolId;
use crate::protocol::{Object, Style};
use serde_json::json;

/// Large enough that nearly every list is one page, and well under what clients buffer.
const PAGE_BYTES: usize = 1 << 20;

/// The result of `tools/list`, with the tools that come after `last`.
pub async fn page(connection: &Connection, last: Option<ToolId>, style: Style) -> Result<String> {
    let (id, index) = (connection.id, connection.current_list().await?.index);
    let page = connection.gateway.store.run_off_thread(move |service| {
        let mut tools = if last.is_none() { definitions::own_tools() } else { Vec::new() };
        let (mut size, mut fields) = (0, json!({}));
        service.list(id, index, last.as_ref(), |tool, wire, definition| {
            if let Some(shown) = definitions::server_tool(wire, definition, style) {
                size += shown.len();
                tools.push(shown);
            }
            if size >= PAGE_BYTES {
                fields["nextCursor"] = tool.to_string().into();
            }
            size < PAGE_BYTES
        })?;
        let fields = if style == Style::Modern { wording::uncached(fields) } else { fields }.to_string();
        let mut result = Object::parse(&fields).unwrap_or_default();
        result.set("tools", format!("[{}]", tools.join(",")));
        Ok(result.to_json())
    });
    page.await
}
