//! The JSON Schema of the policy file, for editors. Its parts come from the policy's own types.

use super::document::VERSION;
use crate::model::ScopeSpec;
use crate::model::{Section, State};
use crate::policy::{Agent, Entry, Rule, Settings, Test};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

pub fn schema() -> Value {
    let mut types = SchemaSettings::draft07().into_generator();
    let each = |schema: Value| json!({ "type": "object", "additionalProperties": schema });
    let closed =
        |properties: Value| json!({ "type": "object", "properties": properties, "additionalProperties": false });
    let text = |description: &str| json!({ "type": "string", "description": description });
    let tools = json!({ "$ref": "#/definitions/Tools" });
    let buttons = Section::ALL.iter().map(|section| (section.to_string(), json!({ "enum": section.buttons() })));
    let sections = closed(buttons.collect::<Map<_, _>>().into());
    let server = closed(json!({
        "command": { "type": "array", "items": { "type": "string" }, "minItems": 1, "description": "The program that starts a stdio server, and its arguments." },
        "env": each(text("Write ${NAME} for a secret.")),
        "cwd": text("The folder that the command runs in."),
        "url": text("The address of a Streamable HTTP server."),
        "headers": each(text("Write ${NAME} for a secret.")),
        "prefix": text("What goes before each tool's name on the wire, in place of SERVER__."),
        "timeout_seconds": { "type": "integer", "minimum": 1, "description": "How long a call may take." },
        "tool_list": text("A saved tools/list result, relative to this file: the accepted definitions."),
        "tools": tools,
        "sections": sections,
    }));
    let mut root = closed(json!({
        "version": { "const": VERSION },
        "include": { "type": "array", "items": text("A file of rules and tests, relative to this file.") },
        "settings": types.subschema_for::<Settings>(),
        "connectors": each(closed(json!({ "tools": tools, "sections": sections }))),
        "servers": each(server),
        "scopes": each(types.subschema_for::<ScopeSpec>().into()),
        "agents": each(types.subschema_for::<Agent>().into()),
        "rules": each(types.subschema_for::<Rule>().into()),
        "test": { "type": "array", "items": types.subschema_for::<Test>() },
    }));
    // The last is a dotted name without quotes.
    let tool = json!({ "anyOf": [types.subschema_for::<State>(), types.subschema_for::<Entry>(), tools] });
    root["definitions"] = types.take_definitions(true).into();
    root["definitions"]["Tools"] = each(tool);
    root["definitions"]["Test"]["properties"]["name"] = text("What the test claims.");
    root["required"] = json!(["version"]);
    root["title"] = "permitctl policy".into();
    root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    root
}
