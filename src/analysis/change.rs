//! One difference between two versions of a project. Saves, `diff` and History all print these.

use crate::model::text::joined;
use crate::model::{Name, ToolId};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    /// A tool's name for its state; else a dotted path such as `agents.bot.autonomy`.
    pub key: String,
    pub before: Arc<Value>,
    pub after: Arc<Value>,
    pub widens: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip)]
    pub tool: Option<ToolId>,
    /// What it loosens, where its key alone does not say: single items of a list, for example.
    #[serde(skip)]
    pub loosens: Option<Vec<String>>,
}

impl Change {
    pub fn new(key: impl Into<String>, before: impl Serialize, after: impl Serialize, widens: bool) -> Self {
        let (before, after) = (json!(before).into(), json!(after).into());
        Self { key: key.into(), before, after, widens, detail: None, tool: None, loosens: None }
    }

    /// `None` where the two values are the same.
    pub fn between<T: Serialize + PartialEq>(key: impl ToString, before: T, after: T, widens: bool) -> Option<Self> {
        (before != after).then(|| Self::new(key.to_string(), before, after, widens))
    }

    #[must_use]
    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()).filter(|detail| !detail.is_empty()), ..self }
    }

    #[must_use]
    pub(super) fn loosening(self, keys: impl IntoIterator<Item = String>) -> Self {
        Self { loosens: Some(keys.into_iter().collect()), ..self }
    }

    /// The keys of all that it loosens, in the form in which names are compared.
    pub fn loosened(&self) -> impl Iterator<Item = String> {
        let own = self.widens.then_some(&self.key).filter(|_| self.loosens.is_none());
        self.loosens.iter().flatten().chain(own).map(|key| Name::fixed(key).key().to_owned())
    }

    /// For History, and for anyone but an owner: it says that a server's command or URL changed, and not to what.
    #[must_use]
    pub fn without_transport(mut self) -> Self {
        if self.before.is_object() || self.after.is_object() {
            hide_transport(&self.key, Arc::make_mut(&mut self.before), Arc::make_mut(&mut self.after));
        }
        self
    }
}

/// As [`Change::without_transport`], for a change that is already JSON.
pub fn hide_transport(key: &str, before: &mut Value, after: &mut Value) {
    for (value, words) in [(before, "a command or URL"), (after, "a new command or URL")] {
        if key.starts_with("servers.") && value.is_object() && (value.get("command").or(value.get("url"))).is_some() {
            *value = words.into();
        }
    }
}

/// "ask -> allow". For two lists, "+added -removed", and for two tables, each key that differs. Not yet escaped.
pub fn transition(before: &Value, after: &Value) -> String {
    if before.is_object() && after.is_object() && before != after {
        return differing_keys("", before, after).join("; ");
    }
    if let (Value::Array(old), Value::Array(new)) = (before, after) {
        let [old, new] = [old, new].map(|items| items.iter().map(in_words).collect::<BTreeSet<_>>());
        let steps = new
            .difference(&old)
            .map(|item| format!("+{item}"))
            .chain(old.difference(&new).map(|item| format!("-{item}")));
        return Some(steps.collect::<Vec<_>>().join(" "))
            .filter(|steps| !steps.is_empty())
            .unwrap_or_else(|| joined(new));
    }
    format!("{} -> {}", in_words(before), in_words(after))
}

fn differing_keys(path: &str, before: &Value, after: &Value) -> Vec<String> {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return vec![format!("{}: {}", path.trim_end_matches('.'), transition(before, after))];
    };
    let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
    let changed = keys.filter(|key| before[key] != after[key]);
    changed.flat_map(|key| differing_keys(&format!("{path}{key}."), &before[key], &after[key])).collect()
}

fn in_words(value: &Value) -> String {
    match value {
        Value::Null => "(none)".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(in_words))),
        Value::Object(fields) => {
            let is_empty = |value: &Value| value.is_null() || *value == json!([]) || *value == json!({});
            let given = fields.iter().filter(|(_, value)| !is_empty(value));
            format!("{{{}}}", joined(given.map(|(key, value)| format!("{key}: {}", in_words(value)))))
        }
        other => other.to_string(),
    }
}

pub(super) fn differing<'a, K: Ord, V: PartialEq>(
    before: &'a BTreeMap<K, V>,
    after: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>, Option<&'a V>)> {
    let keys: BTreeSet<&K> = before.keys().chain(after.keys()).collect();
    keys.into_iter().map(|key| (key, before.get(key), after.get(key))).filter(|(_, old, new)| old != new)
}
