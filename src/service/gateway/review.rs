//! The owner's side of servers: saving what they report, and seeing how it differs from what was accepted.

use super::inventory::name_tools;
use crate::analysis::Edit;
use crate::error::Result;
use crate::model::{ConnectorId, Definition, Name, ToolList};
use crate::policy::Pin;
use crate::service::policy::PolicyUpdate;
use crate::service::{Commit, Saved, Service, Who};
use serde::Serialize;
use serde_json::Value;

/// A tool whose definition is not the accepted one.
#[derive(Debug, Serialize)]
pub struct Redefinition {
    pub tool: Name,
    /// `new`, `changed` or `gone`.
    pub change: &'static str,
    pub fields: Vec<FieldChange>,
    /// An earlier sync or a gateway has recorded just this definition, or there is none to accept.
    #[serde(skip)]
    pub was_recorded: bool,
}

#[derive(Debug, Serialize)]
pub struct FieldChange {
    /// Such as `inputSchema.properties.path.type`.
    pub path: String,
    pub before: Value,
    pub after: Value,
}

impl Service {
    /// Several edits to servers as one save.
    pub fn edit_servers(&mut self, who: &Who, edits: &[Edit], commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| {
            let actor = who.actor(tx)?;
            let owner = actor.owner("change servers")?;
            let before = tx.config(owner.project.id)?;
            let (mut after, mut notes) = (before.clone(), Vec::new());
            for edit in edits {
                let more;
                (after, more) = edit.apply(&after)?;
                notes.extend(more);
            }
            let update = PolicyUpdate { before, after, lists: edits.iter().filter_map(Edit::tool_list).collect() };
            let saved = update.save(tx, owner, commit)?;
            name_tools(tx, owner.project.id, &update.after)?;
            Ok(saved.and(Saved::new(Vec::new(), notes)))
        })
    }

    /// How `list` differs from the server's accepted definitions. A first list has nothing to differ from.
    pub fn redefinitions(&mut self, who: &Who, server: &ConnectorId, list: &ToolList) -> Result<Vec<Redefinition>> {
        self.read(|tx| {
            let project = who.actor(tx)?.project.id;
            let config = tx.config(project)?;
            if config.awaits_first_list(server) {
                return Ok(Vec::new());
            }
            let mut found = Vec::new();
            for tool in list.iter() {
                let known = config.tool(server, &tool.name);
                let (change, accepted) = match known.and_then(|known| known.entry.pin) {
                    Some(Pin::Accepted(digest)) if digest == tool.digest => continue,
                    Some(Pin::Accepted(digest)) => {
                        ("changed", tx.definition(project, &server.tool(&tool.name), digest)?)
                    }
                    Some(Pin::Withheld) | None => ("new", None),
                };
                let mut fields = Vec::new();
                compare("", &fields_of(accepted.as_ref()), &fields_of(Some(tool)), &mut fields);
                fields.retain(|field| field.path != "name" || !field.before.is_null());
                let was_recorded = known.is_some_and(|known| known.reported == Some(tool.digest));
                found.push(Redefinition { tool: tool.name.clone(), change, fields, was_recorded });
            }
            let gone = config.inventory.get(server).into_iter().flatten().filter(|(name, _)| list.get(name).is_none());
            found.extend(gone.map(|(name, _)| Redefinition {
                tool: name.clone(),
                change: "gone",
                fields: Vec::new(),
                was_recorded: true,
            }));
            Ok(found)
        })
    }
}

fn fields_of(definition: Option<&Definition>) -> Value {
    let Some(text) = definition.map(|definition| definition.json.get()) else { return serde_json::json!({}) };
    // A definition that does not parse is shown whole.
    serde_json::from_str(text).unwrap_or_else(|_| serde_json::json!({ "definition": text }))
}

fn compare(path: &str, before: &Value, after: &Value, found: &mut Vec<FieldChange>) {
    if let (Value::Object(old), Value::Object(new)) = (before, after) {
        for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
            let inner = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            compare(&inner, &before[key], &after[key], found);
        }
    } else if before != after {
        found.push(FieldChange { path: path.to_owned(), before: before.clone(), after: after.clone() });
    }
}
