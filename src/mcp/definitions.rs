//! Tool definitions as clients get them: the gateway's own four, and each server's under its wire name.

use crate::protocol::names::{DESCRIBE_TOOL, REQUEST_PERMISSIONS, RUN_APPROVED, SEARCH_TOOLS};
use crate::protocol::{Object, Style, quote};
use serde_json::{Value, json, value::RawValue};

pub fn own_tools() -> Vec<String> {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let tool = |name: &str, only_reads: bool, description: &str, properties: Value, required: &[&str]| {
        let schema = json!({ "type": "object", "properties": properties, "required": required });
        json!({ "name": name, "description": description, "inputSchema": schema, "annotations": { "readOnlyHint": only_reads } })
            .to_string()
    };
    vec![
        tool(
            SEARCH_TOOLS,
            true,
            "Find tools by words in their names and descriptions, including those that this connection has not been \
             granted yet. Use it before you tell the user that something cannot be done.",
            json!({ "query": text("A few words, such as: write file") }),
            &["query"],
        ),
        tool(
            DESCRIBE_TOOL,
            true,
            "Show a tool's description and input schema, whether it is granted, and whether a call needs approval.",
            json!({ "name": text("The tool's name") }),
            &["name"],
        ),
        tool(
            REQUEST_PERMISSIONS,
            false,
            "Get a link on which the user can grant this connection more permission. Give either tool or \
             permissions. It grants nothing by itself: show the user the link.",
            json!({
                "tool": text("The tool that you want to use"),
                "permissions": { "type": "array", "items": { "type": "string" }, "description": "Scopes, as in missingScopes" },
            }),
            &[],
        ),
        tool(
            RUN_APPROVED,
            false,
            "Run a call that came back as signature_required, once a person has approved it. It runs once, with the \
             arguments that they saw. If they have not decided yet, it waits a short while.",
            json!({ "token": text("The token from the signature_required result") }),
            &["token"],
        ),
    ]
}

/// The server's definition under its wire name, without anything that would make a client reject the whole list.
pub fn server_tool(wire: &str, definition: &RawValue, style: Style) -> Option<String> {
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
