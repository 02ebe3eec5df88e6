//! A policy as a file: sorted, one tool a line, and without secrets.

use super::document::VERSION;
use crate::config::Config;
use crate::inventory::ToolRecord;
use crate::model::text::{harmless, joined};
use crate::model::{ConnectorId, Json, Name};
use crate::policy::{Connector, Entry, Pin, Policy, Rule, Server, Transport};
use serde::Serialize;
use serde_json::{Value, json};
use std::fmt::Write;

pub fn print(config: &Config) -> String {
    let Policy { settings, connectors, scopes, agents, rules, tests } = &config.policy;
    let mut file = format!("version = {VERSION}\n");
    table(&mut file, "[settings]", settings);
    for (name, spec) in scopes {
        table(&mut file, &format!("[scopes.{}]", key(name.as_str())), spec);
    }
    for (id, connector) in connectors {
        self::connector(&mut file, config, id, connector);
    }
    for (name, agent) in agents {
        table(&mut file, &format!("[agents.{}]", key(name.as_str())), agent);
    }
    for (name, rule) in rules {
        file.extend(["\n", &print_rule(name, rule)]);
    }
    for (name, test) in tests {
        let arguments = test.args.as_ref().map(|args| format!("args = {}\n", toml_value(args)));
        let mut test = json!(test);
        test["args"] = Value::Null;
        if let Some([only]) = test["expect"].as_array().map(Vec::as_slice) {
            test["expect"] = only.clone();
        }
        table(&mut file, &format!("[[test]]\nname = {}", string(name.as_str())), &test);
        file.extend(arguments);
    }
    file
}

pub fn print_rule(name: &Name, rule: &Rule) -> String {
    let mut text = format!("[rules.{}]\n", key(name.as_str()));
    for (field, value) in rule.to_json().members() {
        if matches!(&**field, "when" | "unless") {
            text.extend(
                value
                    .members()
                    .iter()
                    .map(|(selector, it)| format!("{field}.{} = {}\n", key(selector), toml_value(it))),
            );
        } else {
            let _ = writeln!(text, "{field} = {}", toml_value(value));
        }
    }
    text
}

/// On one line, with numbers exact.
pub fn toml_value(value: &Json) -> String {
    match value {
        Json::Text(text) => string(text),
        Json::List(items) => format!("[{}]", joined(items.iter().map(toml_value))),
        Json::Object(members) if !members.is_empty() => {
            format!(
                "{{ {} }}",
                joined(members.iter().map(|(name, member)| format!("{} = {}", key(name), toml_value(member))))
            )
        }
        // TOML's whole numbers end at 64 bits.
        Json::Number(digits) if !digits.contains('.') && digits.parse::<i64>().is_err() => format!("{digits}.0"),
        other => other.to_string(),
    }
}

fn connector(file: &mut String, config: &Config, id: &ConnectorId, connector: &Connector) {
    let path = format!("{}.{}", if id.is_server() { "servers" } else { "connectors" }, key(id.name().as_str()));
    if let Some(Server { transport, prefix, timeout_seconds }) = &connector.server {
        let mut fields = transport.as_ref().map_or(json!({}), |transport: &Transport| json!(transport));
        (fields["prefix"], fields["timeout_seconds"]) = (json!(prefix), json!(timeout_seconds));
        table(file, &format!("[{path}]"), &fields);
    }
    if config.tools(id).next().is_some() {
        let _ = writeln!(file, "\n[{path}.tools]");
    }
    for tool in config.tools(id) {
        let _ = writeln!(file, "{} = {}", key(tool.name.as_str()), entry(tool));
    }
}

fn entry(tool: ToolRecord) -> String {
    let Entry { state, level, money, scopes, like, accept, pin } = tool.entry;
    // A file has no live definitions to compare a pin with, so it says outright what awaits review.
    let pin = if tool.is_unreviewed() { Some(Pin::Withheld) } else { *pin };
    let fields = [
        level.map(|level| ("level", string(level.as_str()))),
        like.as_ref().map(|like| ("like", string(&like.to_string()))),
        state.map(|state| ("state", string(state.as_str()))),
        money.map(|money| ("money", money.to_string())),
        (!scopes.is_empty()).then(|| ("scopes", value(&json!(scopes)))),
        (!accept.is_empty()).then(|| ("accept", value(&json!(accept)))),
        pin.map(|pin| ("pin", string(&pin.to_string()))),
    ];
    match fields.into_iter().flatten().collect::<Vec<_>>().as_slice() {
        [("state", state)] => state.clone(),
        fields => format!("{{ {} }}", joined(fields.iter().map(|(key, value)| format!("{key} = {value}")))),
    }
}

fn table(file: &mut String, header: &str, fields: &impl Serialize) {
    let _ = writeln!(file, "\n{header}");
    let fields = json!(fields);
    for (name, field) in
        fields.as_object().into_iter().flatten().filter(|(_, field)| !field.is_null() && **field != json!({}))
    {
        let _ = writeln!(file, "{name} = {}", value(field));
    }
}

fn value(field: &Value) -> String {
    match field {
        Value::String(text) => string(text),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(value))),
        Value::Object(fields) => {
            format!("{{ {} }}", joined(fields.iter().map(|(name, field)| format!("{} = {}", key(name), value(field)))))
        }
        other => other.to_string(),
    }
}

fn key(name: &str) -> String {
    let is_bare =
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'));
    if is_bare { name.to_owned() } else { string(name) }
}

/// TOML libraries leave direction overrides and invisible characters as they are, where they could hide a change from review.
fn string(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            ' '..='~' => quoted.push(c),
            _ if harmless(c.encode_utf8(&mut [0; 4])).starts_with(c) => quoted.push(c),
            _ => quoted += &format!("\\U{:08X}", u32::from(c)),
        }
    }
    quoted + "\""
}
