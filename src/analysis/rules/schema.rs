//! A rule held against the input schema of a tool.

use crate::error::{Code, Error};
use crate::model::text::{listed, quoted};
use crate::model::{ToolId, did_you_mean};
use crate::policy::{Matcher, Rule, Selector, fold_case};
use serde_json::Value;
use std::collections::BTreeSet;

/// A schema can refer to itself, so the walk through its references and lists ends after this many parts.
const MOST_PARTS: usize = 200;

/// What a schema says about one field.
enum Field<'s> {
    /// The schemas that its value may have.
    Described(Vec<&'s Value>),
    /// With the fields that it has in that place.
    Lacking(Vec<&'s str>),
    /// The schema does not list the fields there.
    Open,
}

/// A schema with all that it stands for: its choices, its references, and the items of a list.
fn parts<'s>(root: &'s Value, mut parts: Vec<&'s Value>) -> Vec<&'s Value> {
    for index in 0..MOST_PARTS {
        let Some(part) = parts.get(index).copied() else { break };
        let target = part["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        let choices = ["anyOf", "oneOf", "allOf", "prefixItems"].into_iter().filter_map(|key| part[key].as_array());
        parts.extend(choices.flatten().chain(target).chain(part.get("items")));
    }
    parts
}

fn properties<'s>(parts: &[&'s Value]) -> impl Iterator<Item = (&'s str, &'s Value)> {
    parts.iter().filter_map(|part| part["properties"].as_object()).flatten().map(|(key, schema)| (key.as_str(), schema))
}

fn field<'s>(root: &'s Value, path: &str) -> Field<'s> {
    let mut here = parts(root, vec![root]);
    for name in path.split('.') {
        let found: Vec<_> =
            properties(&here).filter(|(key, _)| fold_case(key) == fold_case(name)).map(|(_, it)| it).collect();
        if found.is_empty() {
            let may_be_object = |part: &&Value| part["type"] == "object" || part.get("type").is_none();
            let is_open = here.iter().all(|part| part.get("properties").is_none()) && here.iter().any(may_be_object);
            let has_dotted_key = properties(&here).any(|(key, _)| key.contains('.'));
            return if is_open || has_dotted_key {
                Field::Open
            } else {
                Field::Lacking(properties(&here).map(|(key, _)| key).collect())
            };
        }
        here = parts(root, found);
    }
    Field::Described(here)
}

/// The error for a field that the tool lacks.
pub(super) fn lacks(tool: &ToolId, schema: &Value, path: &str) -> Option<Error> {
    let Field::Lacking(fields) = field(schema, path) else { return None };
    let name = path.rsplit('.').next().unwrap_or(path);
    let hint = did_you_mean(name, fields.iter().map(|field| (field.to_lowercase(), field)));
    let hint = hint.unwrap_or_else(|| match fields.as_slice() {
        [] => "it has no fields there".to_owned(),
        fields => format!("it has {}", listed(fields.iter().take(12), "and")),
    });
    Some(Error::input(Code::UnknownField, format!("{tool} has no field {}", quoted(path))).hint(hint))
}

/// The error for a field whose values the matcher cannot match.
pub(super) fn mistyped(tool: &ToolId, schema: &Value, path: &str, matcher: &Matcher) -> Option<Error> {
    let Field::Described(parts) = field(schema, path) else { return None };
    let declared = parts
        .iter()
        .flat_map(|part| part["type"].as_array().map_or(std::slice::from_ref(&part["type"]), Vec::as_slice));
    let types = declared.filter_map(Value::as_str).filter(|name| !matches!(*name, "array" | "null"));
    let types: BTreeSet<&str> = types.map(|name| if name == "integer" { "number" } else { name }).collect();
    if let Some(wanted) = matcher.types().into_iter().find(|wanted| !types.is_empty() && !types.contains(wanted)) {
        let message = format!(
            "the field {} of {tool} has the type {}, and this condition is for a {wanted}",
            quoted(path),
            listed(&types, "or")
        );
        return Some(
            Error::input(Code::FieldType, message).hint("use a matcher for that type, or name a field inside it"),
        );
    }
    let Matcher::Equals(values) = matcher else { return None };
    let mut typed =
        parts.iter().filter(|part| part["type"].as_str().is_some_and(|name| !matches!(name, "array" | "null")));
    let choices: Vec<&Value> =
        typed.try_fold(Vec::new(), |all, part| Some([all, part["enum"].as_array()?.iter().collect()].concat()))?;
    let stray = values
        .iter()
        .map(|value| value.to_json().to_value())
        .find(|value| !choices.is_empty() && !choices.contains(&value))?;
    let message = format!("the field {} of {tool} is never {stray}", quoted(path));
    Some(Error::input(Code::FieldType, message).hint(format!("it is {}", listed(choices.iter().take(12), "or"))))
}

/// The tool's fields that no condition of the rule looks at, so that a call may give them any value.
pub fn free_fields<'s>(rule: &Rule, schema: &'s Value) -> Vec<&'s str> {
    let keys = rule.conditions().map(|(_, condition)| &condition.selector).flat_map(Selector::keys);
    let tested: BTreeSet<&str> =
        keys.flat_map(|path| [path.as_str(), path.split('.').next().unwrap_or(path)]).collect();
    properties(&parts(schema, vec![schema]))
        .map(|(key, _)| key)
        .filter(|key| !tested.contains(&*fold_case(key)))
        .collect()
}
