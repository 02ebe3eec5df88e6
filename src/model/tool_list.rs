//! What an MCP server says that its tools are.

use super::{Digest, Level, Name, json, limits, text::quoted};
use crate::error::{Code, Error, Result};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use std::collections::{BTreeMap, btree_map};
use std::sync::Arc;

/// One tool, in the server's own JSON.
#[derive(Debug, Clone)]
pub struct Definition {
    pub name: Name,
    pub digest: Digest,
    pub json: Box<RawValue>,
}

/// Definitions whose names are distinct, even without letter case. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct ToolList(Arc<BTreeMap<Name, Definition>>);

fn invalid(message: impl Into<String>) -> Error {
    Error::input(Code::InvalidToolList, message)
}

impl Definition {
    pub fn new(json: Box<RawValue>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        let digest = Digest::of(&json::canonical(&json)?);
        let named = serde_json::from_str::<Named>(json.get()).ok().filter(|_| json.get().starts_with('{'));
        let spelled = named.ok_or_else(|| invalid("it is not an object with a text \"name\""))?.name;
        let name: Name = spelled.parse()?;
        if name.as_str() != spelled {
            return Err(invalid(format!("the name {} starts or ends with a space", quoted(&spelled))));
        }
        Ok(Self { name, digest, json })
    }

    pub fn input_schema(&self) -> Option<Value> {
        serde_json::from_str::<Value>(self.json.get()).ok()?.get_mut("inputSchema").map(Value::take)
    }

    /// The level that the server's annotations claim. They are untrusted: a person confirms it.
    pub fn hinted_level(&self) -> Option<Level> {
        let definition: Value = serde_json::from_str(self.json.get()).ok()?;
        let hint = |name| definition["annotations"][name].as_bool();
        match (hint("readOnlyHint"), hint("destructiveHint")) {
            (None, None) => None,
            (Some(true), None | Some(false)) => Some(Level::Read),
            (_, Some(false)) => Some(Level::Write),
            // MCP takes a tool that writes as destructive unless it says otherwise.
            _ => Some(Level::Critical),
        }
    }
}

impl ToolList {
    /// Reads a saved `tools/list` result, bare or inside its JSON-RPC reply.
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Saved<'a> {
            #[serde(borrow)]
            tools: Option<Vec<&'a RawValue>>,
            #[serde(rename = "nextCursor")]
            next_cursor: Option<String>,
            result: Option<Box<Saved<'a>>>,
        }
        const SHAPE: &str = r#"save the result of tools/list, which looks like {"tools": [...]}"#;
        if !text.trim_start().starts_with('{') {
            return Err(invalid("it is not a JSON object").hint(SHAPE));
        }
        let saved: Saved = serde_json::from_str(text).map_err(|cause| invalid(cause.to_string()).hint(SHAPE))?;
        let saved = match saved {
            Saved { tools: None, result: Some(result), .. } => *result,
            bare => bare,
        };
        if saved.next_cursor.is_some() {
            return Err(invalid("it has a nextCursor, so it is only one page of the list")
                .hint("join the tools of every page and remove nextCursor"));
        }
        let tools = saved.tools.ok_or_else(|| invalid("it has no \"tools\" list").hint(SHAPE))?;
        limits::check_tool_count(tools.len())?;
        let mut list = Self::default();
        for (index, tool) in tools.into_iter().enumerate() {
            Definition::new(tool.to_owned())
                .and_then(|definition| list.add(definition))
                .map_err(|error| error.at(format_args!("tool {}", index + 1)))?;
        }
        Ok(list)
    }

    pub fn add(&mut self, definition: Definition) -> Result<()> {
        match Arc::make_mut(&mut self.0).entry(definition.name.clone()) {
            btree_map::Entry::Vacant(slot) => slot.insert(definition),
            btree_map::Entry::Occupied(first) => {
                return Err(invalid(format!("'{}' and '{}' are the same name", first.key(), definition.name))
                    .hint("letter case does not tell tools apart; keep one of them"));
            }
        };
        limits::check_tool_count(self.0.len())
    }

    pub fn get(&self, name: &Name) -> Option<&Definition> {
        self.0.get(name)
    }

    /// In order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Definition> {
        self.0.values()
    }
}
