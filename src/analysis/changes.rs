//! What differs between two policies, and which of it widens. Saves, `diff` and History all print this.

use super::tool_changes::tool_changes;
use crate::guard::Rules;
use crate::model::text::joined;
use crate::model::{ConnectorId, Name, ScopeSpec, ToolId};
use crate::policy::{Agent, Connector, Policy, Settings};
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
}

impl Change {
    pub fn new(key: impl Into<String>, before: impl Serialize, after: impl Serialize, widens: bool) -> Self {
        let (before, after) = (json!(before).into(), json!(after).into());
        Self { key: key.into(), before, after, widens, detail: None, tool: None }
    }

    /// `None` where the two values are the same.
    pub fn between<T: Serialize + PartialEq>(key: impl ToString, before: T, after: T, widens: bool) -> Option<Self> {
        (before != after).then(|| Self::new(key.to_string(), before, after, widens))
    }

    #[must_use]
    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()).filter(|detail| !detail.is_empty()), ..self }
    }
}

/// "ask -> allow", or for two lists, "+added -removed". Not yet escaped.
pub fn transition(before: &Value, after: &Value) -> String {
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

pub fn changes(before: &Policy, after: &Policy) -> Vec<Change> {
    let mut all = settings(&before.settings, &after.settings);
    for (name, _, _) in differing(&before.scopes, &after.scopes) {
        let [old, new] = [before, after].map(|policy| policy.known_scope(name).map(|scope| scope.spec));
        let widens = old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| loosens(old, new));
        all.extend(Change::between(format_args!("scopes.{name}"), old, new, widens));
    }
    if before.connectors != after.connectors {
        let rules = [before, after].map(Rules::new);
        for id in before.connector_ids().union(&after.connector_ids()) {
            all.extend(connector(id, before, after));
            let names: BTreeSet<&Name> = rules.iter().flat_map(|rules| rules.names_of(id)).collect();
            for name in names {
                tool_changes(&id.tool(name), &rules, &mut all);
            }
        }
    }
    let [old_agents, new_agents] = [before, after].map(Policy::all_agents);
    for (name, old, new) in differing(&old_agents, &new_agents) {
        all.extend(agent(name, old.copied(), new.copied(), old_agents[&Agent::default_name()]));
    }
    for (name, old, new) in differing(&before.tests, &after.tests) {
        all.push(Change::new(format!("tests.{name}"), old, new, old.is_some()));
    }
    all
}

fn differing<'a, K: Ord, V: PartialEq>(
    before: &'a BTreeMap<K, V>,
    after: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, Option<&'a V>, Option<&'a V>)> {
    let keys: BTreeSet<&K> = before.keys().chain(after.keys()).collect();
    keys.into_iter().map(|key| (key, before.get(key), after.get(key))).filter(|(_, old, new)| old != new)
}

fn settings(old: &Settings, new: &Settings) -> Vec<Change> {
    let widens = |key: &str| match key {
        "editors_sign_money" => new.editors_sign_money,
        "link_minutes" => new.link_minutes > old.link_minutes,
        "signature_minutes" => new.signature_minutes > old.signature_minutes,
        "safe_verbs" => !new.safe_verbs.is_subset(&old.safe_verbs),
        _ => false,
    };
    let pairs = old.values().into_iter().zip(new.values().into_values());
    pairs
        .filter_map(|((key, old), new)| Change::between(format_args!("settings.{key}"), old, new, widens(&key)))
        .collect()
}

fn loosens(old: &ScopeSpec, new: &ScopeSpec) -> bool {
    new.kind < old.kind || new.tier < old.tier || (old.area.is_some() && new.area.is_none())
}

fn agent(name: &Name, old: Option<&Agent>, new: Option<&Agent>, default: &Agent) -> Vec<Change> {
    let key = format!("agents.{name}");
    let (Some(old), Some(new)) = (old, new) else {
        // A new agent is held against the one that its callers would otherwise be.
        let widens =
            new.is_some_and(|new| new.is_wider_than(default)) || old.is_some_and(|old| !old.forbids.is_empty());
        return vec![Change::new(key, old, new, widens)];
    };
    let forbids_less = !old.forbids.is_subset(&new.forbids);
    let autonomy = Change::between(format_args!("{key}.autonomy"), old.autonomy, new.autonomy, new.is_autonomous());
    autonomy
        .into_iter()
        .chain(Change::between(format_args!("{key}.forbids"), &old.forbids, &new.forbids, forbids_less))
        .collect()
}

fn connector(id: &ConnectorId, before: &Policy, after: &Policy) -> Vec<Change> {
    if !id.is_server() {
        let [old, new] = [before, after].map(|policy| policy.known_connector(id).map(|_| "declared"));
        return Change::between(format_args!("connectors.{id}"), old, new, false).into_iter().collect();
    }
    let key = format!("servers.{}", id.name());
    let [was, is] = [before, after].map(|policy| policy.connectors.get(id));
    let [old, new] = [was, is].map(|connector| connector.and_then(|connector| connector.server.as_ref()));
    let unchecked = "a name that nothing can verify is now decided as unclassified, not refused";
    let (Some(old), Some(new)) = (old, new) else {
        let [old, new] = [old, new].map(|server| {
            server.map(|server| server.transport.as_ref().map_or(json!("declared"), |transport| json!(transport)))
        });
        let was_last = after.servers().next().is_none();
        let widens = new.is_some() || was_last;
        return vec![Change::new(key, old, new, widens).detail(if was_last { unchecked } else { "" })];
    };
    let mut all: Vec<_> = [
        Change::between(&key, &old.transport, &new.transport, true),
        Change::between(format_args!("{key}.prefix"), &old.prefix, &new.prefix, false),
        Change::between(format_args!("{key}.timeout_seconds"), old.timeout_seconds, new.timeout_seconds, false),
    ]
    .into_iter()
    .flatten()
    .collect();
    for (name, old, new) in differing(&old.secrets, &new.secrets) {
        all.push(Change::new(
            format!("{key}.secrets.{name}"),
            old.map(|_| "a secret"),
            new.map(|_| "a new secret"),
            true,
        ));
    }
    if was.is_some_and(Connector::has_verified_tools) && !is.is_some_and(Connector::has_verified_tools) {
        all.push(Change::new(format!("{key}.tool_list"), "known", (), true).detail(unchecked));
    }
    all
}
