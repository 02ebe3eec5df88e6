//! The JSON Schema of a rule, for editors.

use super::definition::Rule;
use crate::model::State;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

fn one_or_list(item: &Value, description: &str) -> Value {
    json!({ "anyOf": [item, { "type": "array", "items": item, "minItems": 1 }], "description": description })
}

fn table(properties: Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

impl JsonSchema for Rule {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Rule".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let (text, scalar) = (json!({ "type": "string" }), json!({ "type": ["string", "number", "boolean"] }));
        let texts = |description| one_or_list(&text, description);
        let values = one_or_list(&scalar, "The value is one of these.");
        let matcher = json!({
            "equals": values,
            "min": { "type": "number" },
            "max": { "type": "number" },
            "glob": texts("The whole text matches. Start a pattern with ! for an exception."),
            "regex": texts("The whole text matches."),
            "path": texts("In gitignore's syntax, with / the root, ~/ home and ./ the workspace."),
            "host": texts("A URL on this host, or under it for *.example.com."),
            "email": texts("Each address is this one, or in this domain."),
            "command": texts("The leading words of each simple command in a shell line."),
            "sql": { "const": "read" },
            "if_missing": scalar,
        });
        let conditions =
            json!({ "type": "object", "additionalProperties": { "anyOf": [values, table(matcher, &[])] } });
        let period = json!({ "type": "string", "description": "Such as 30s, 15m, 1h or 7d." });
        let calls = table(json!({ "calls": { "type": "integer", "minimum": 1 }, "per": period }), &["calls", "per"]);
        let sum = table(json!({ "sum": text, "max": { "type": "number" }, "per": period }), &["sum", "max", "per"]);
        json_schema!({
            "type": "object",
            "properties": {
                "tool": texts("The tools, with * as wildcard."),
                "agent": texts("The agents, with * as wildcard. Without it, every agent."),
                "when": conditions,
                "unless": conditions,
                "after": table(json!({ "tool": texts("The tools that set the rule off."), "within": period }), &["tool", "within"]),
                "state": { "enum": State::WORDS },
                "limit": { "anyOf": [calls, sum] },
                "reason": { "type": "string", "description": "For the model and the signer to read." },
            },
            "required": ["tool", "state"],
            "additionalProperties": false,
        })
    }
}
