//! What differs between two policies, and which of it widens. Saves, `diff` and History all print this.

use crate::guard::{Action, Caller, Rules, decide};
use crate::model::text::joined;
use crate::model::{Autonomy, ConnectorId, Level, Name, ScopeName, ScopeSpec, State, ToolId};
use crate::policy::{Agent, Connector, Entry, Pin, Policy, Settings};
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Change {
    /// A tool's name for its state; else a dotted path such as `agents.bot.autonomy`.
    pub key: String,
    pub before: Value,
    pub after: Value,
    pub widens: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip)]
    pub tool: Option<ToolId>,
}

impl Change {
    pub fn new(key: impl Into<String>, before: impl Serialize, after: impl Serialize, widens: bool) -> Self {
        Self { key: key.into(), before: json!(before), after: json!(after), widens, detail: None, tool: None }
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
                tool(&id.tool(name), &rules, &mut all);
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

/// The tools whose state was set by a command, and that `after` would loosen.
pub fn loosened_by_hand(before: &Policy, after: &Policy) -> Vec<ToolId> {
    let rules = Rules::new(after);
    let entries =
        before.connectors.iter().flat_map(|(id, connector)| connector.tools.iter().map(move |tool| (id, tool)));
    let by_hand =
        entries.filter(|(_, (_, entry))| entry.by_hand).map(|(id, (name, entry))| (id.tool(name), entry.state));
    let loosened = by_hand.filter(|(id, held)| {
        // With no state at all, an autonomous agent runs it.
        rules.action(id).is_some_and(|now| now.own.or(now.state).or(Some(State::Allow)) > *held)
    });
    loosened.map(|(id, _)| id).collect()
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

fn tool(id: &ToolId, rules: &[Rules; 2], all: &mut Vec<Change>) {
    static NO_ENTRY: Entry = Entry::EMPTY;
    let [old, new] = rules.each_ref().map(|rules| rules.action(id));
    let [was, is] = rules.each_ref().map(|rules| rules.policy.entry(id).unwrap_or(&NO_ENTRY));
    if old == new && was == is {
        return;
    }
    let first = all.len();
    let known = |rules: &Rules| rules.policy.known_connector(&id.connector).is_some();
    let discovered = *was == Entry::EMPTY && is.is_verified();
    match (old, new) {
        (Some(old), Some(new)) if !discovered && rules.iter().all(known) => {
            all.extend(Pair { old: &old, new: &new, was, is, policies: [rules[0].policy, rules[1].policy] }.changes());
        }
        (old, new) => {
            // An unknown name is refused, so a new tool widens unless it is off.
            let widens = new
                .as_ref()
                .is_some_and(|new| old.as_ref().map_or(new.state != Some(State::Off), |old| is_wider(old, new)));
            let state =
                |action: Option<Action>| action.map(|action| action.state.map_or("unclassified", State::as_str));
            all.push(match new {
                Some(new) if *is != Entry::EMPTY => {
                    let detail = describe_new(&new);
                    Change::new(new.id.to_string(), (), state(Some(new)), widens).detail(detail)
                }
                _ => Change::new(id.to_string(), state(old), (), widens).detail("removed"),
            });
        }
    }
    for change in &mut all[first..] {
        change.tool = Some(id.clone());
    }
}

fn describe_new(tool: &Action) -> String {
    let facts = [
        Some(tool.level.map_or_else(|| "new tool".to_owned(), |level| format!("new {level} tool"))),
        tool.like.as_ref().map(|like| format!("like {like}")),
        tool.money.then(|| "moves money".to_owned()),
        tool.names_scopes().then(|| format!("needs {}", joined(tool.scopes()))),
        tool.unreviewed.then(|| "unreviewed".to_owned()),
        tool.definition.map(|digest| format!("definition {}", digest.short())),
    ];
    joined(facts.into_iter().flatten())
}

/// Whether the decision moves toward `execute`, or to a weaker signer, for an agent of any autonomy.
fn is_wider(old: &Action, new: &Action) -> bool {
    static AGENTS: [Agent; 2] = [Agent::with(Autonomy::Signature), Agent::with(Autonomy::Autonomous)];
    static SETTINGS: std::sync::LazyLock<Settings> = std::sync::LazyLock::new(Settings::default);
    AGENTS
        .iter()
        .map(Caller::agent)
        .any(|caller| decide(new, caller, &SETTINGS).is_wider_than(decide(old, caller, &SETTINGS)))
}

/// One tool that both policies know.
struct Pair<'a> {
    old: &'a Action,
    new: &'a Action,
    was: &'a Entry,
    is: &'a Entry,
    policies: [&'a Policy; 2],
}

impl Pair<'_> {
    fn changes(&self) -> Vec<Change> {
        let Self { old, new, was, is, .. } = *self;
        let id = &new.id;
        let wider = is_wider(old, new);
        let rank = |action: &Action| action.level.unwrap_or(Level::Write);
        // A link also carries the other tool's `forbids` entries, which an unlinked tool escapes.
        let unlinked = old.like.is_some();
        let pin = |entry: &Entry| {
            entry.pin.map(|pin| if let Pin::Accepted(digest) = pin { digest.short() } else { pin.to_string() })
        };
        let field = |name: &str| format!("{id}.{name}");
        let mut all: Vec<Change> = [
            Change::between(field("like"), &old.like, &new.like, unlinked),
            Change::between(field("level"), old.section(), new.section(), rank(new) < rank(old)),
            self.money().map(|change| Change { widens: old.money && !new.money, ..change }),
            self.scopes(),
            (was.pin != is.pin).then(|| Change::new(field("pin"), pin(was), pin(is), old.unreviewed && wider)),
            (was.reported != is.reported).then(|| {
                let [before, after] = [was, is].map(|entry| entry.reported.map(|digest| digest.short()));
                let detail = if after.is_none() { "no longer on the server" } else { "" };
                Change::new(field("definition"), before, after, false).detail(detail)
            }),
            Change::between(field("accept"), &was.accept, &is.accept, false),
        ]
        .into_iter()
        .flatten()
        .collect();
        all.extend(self.state(wider));
        self.fold_consequences(all)
    }

    /// A new level or link brings a default state and scopes with it. They go on its line, not on their own.
    fn fold_consequences(&self, mut all: Vec<Change>) -> Vec<Change> {
        let Self { old, new, was, is, .. } = *self;
        if was.like == is.like && was.level == is.level {
            return all;
        }
        let id = new.id.to_string();
        let follows = |change: &mut Change| match change.key.strip_prefix(&id) {
            Some("") => old.own == new.own,
            Some(".scopes") => was.scopes == is.scopes,
            _ => false,
        };
        let consequences: Vec<Change> = all.extract_if(1.., follows).collect();
        if let Some(cause) = all.first_mut().filter(|_| !consequences.is_empty()) {
            cause.widens |= consequences.iter().any(|change| change.widens);
            let state = new.state.map_or("no state", State::as_str);
            cause.detail = Some(format!("now {state}, needs {}", joined(new.scopes())));
        }
        all
    }

    fn money(&self) -> Option<Change> {
        let key = format_args!("{}.money", self.new.id);
        Change::between(key, self.old.money, self.new.money, false)
            .or_else(|| Change::between(key, self.was.money, self.is.money, false))
    }

    fn scopes(&self) -> Option<Change> {
        let (old, new) = (self.old.scopes(), self.new.scopes());
        let widens = !old.iter().all(|dropped| new.iter().any(|kept| self.is_at_least(kept, dropped)));
        // Where scopes only follow a stricter level, the level's line says it all.
        let named = self.old.names_scopes() || self.new.names_scopes();
        (self.was.scopes != self.is.scopes || widens || (named && old != new))
            .then(|| Change::new(format!("{}.scopes", self.new.id), old, new, widens))
    }

    /// The same scope, or a higher one of the same connector.
    fn is_at_least(&self, kept: &ScopeName, dropped: &ScopeName) -> bool {
        let derived = |policy: &Policy, name: &ScopeName| name.parts().filter(|_| !policy.declares(name));
        let pair = derived(self.policies[1], kept).zip(derived(self.policies[0], dropped));
        kept == dropped || pair.is_some_and(|(kept, dropped)| kept.0 == dropped.0 && kept.1 > dropped.1)
    }

    fn state(&self, widens: bool) -> Option<Change> {
        let Self { old, new, .. } = *self;
        let key = new.id.to_string();
        if old.own != new.own {
            let detail = match (old.own, new.own) {
                (None, _) => format!("was {}", old.origin()),
                (_, None) => format!("now {}", new.origin()),
                _ => String::new(),
            };
            return Some(Change::new(key, old.own.or(old.state), new.own.or(new.state), widens).detail(detail));
        }
        Change::between(key, old.state, new.state, widens).map(|change| change.detail(new.origin()))
    }
}
