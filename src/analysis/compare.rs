//! The one comparison of two policies: what differs, which decisions that changes, and what widens.
//!
//! Each type is taken apart field by field, so that a new field does not compile until it is classified here.

use super::change::{Change, differing};
use super::decisions::{Callers, DecisionChange};
use super::rules::rule_changes;
use super::tool_changes::tool_changes;
use crate::config::Config;
use crate::credentials::ServerSetup;
use crate::guard::Resolver;
use crate::model::text::joined;
use crate::model::{ConnectorId, Name, ScopeKind, ScopeName, ScopeSpec, ToolId};
use crate::policy::{Agent, Policy, Server, Settings};
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeSet;

#[derive(Debug, Clone, Serialize)]
pub struct Diff {
    /// Whether any change does. Each decision that widens has such a change.
    pub widens: bool,
    pub changes: Vec<Change>,
    pub decisions: Vec<DecisionChange>,
}

/// The changes alone, where there are no connections to consider.
pub fn changes(before: &Config, after: &Config) -> Vec<Change> {
    compare(before, after, &[]).changes
}

/// `grants` are the scopes of the project's connections, since a tool that needs other scopes may come into their reach.
pub fn compare(before: &Config, after: &Config, grants: &[BTreeSet<ScopeName>]) -> Diff {
    let configs = [before, after];
    // The inventory is compared with each tool, and the credentials with each server.
    let [before, after] = configs.map(|Config { policy, inventory: _, credentials: _ }| policy);
    let Policy { settings, connectors: _, scopes, agents: _, rules: _, tests } = before;
    let mut changes = setting_changes(settings, &after.settings, grants);
    for (name, _, _) in differing(scopes, &after.scopes) {
        let [old, new] = [before, after].map(|policy| policy.known_scope(name).map(|scope| scope.spec));
        let widens = old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| loosens(old, new));
        changes.extend(Change::between(format_args!("scopes.{name}"), old, new, widens));
    }
    let (resolvers, callers, mut decisions) = (configs.map(Resolver::new), Callers::of(before, after), Vec::new());
    for id in before.connector_ids().union(&after.connector_ids()) {
        changes.extend(connector_changes(id, configs));
        let names: BTreeSet<&Name> = resolvers.iter().flat_map(|resolver| resolver.names_of(id)).collect();
        for tool in names.into_iter().map(|name| id.tool(name)) {
            let [old, new] = resolvers.each_ref().map(|resolver| resolver.action(&tool));
            if resolvers[0].declares(&tool) {
                decisions.extend(callers.changes(old.as_ref(), new.as_ref()));
            }
            changes.extend(tool_changes(&tool, [old, new], configs, grants));
        }
    }
    let [old_agents, new_agents] = [before, after].map(Policy::all_agents);
    for (name, old, new) in differing(&old_agents, &new_agents) {
        changes.extend(agent_changes(name, old.copied(), new.copied(), old_agents[&Agent::default_name()]));
    }
    changes.extend(rule_changes(configs[0], configs[1]));
    for (name, old, new) in differing(tests, &after.tests) {
        changes.push(Change::new(format!("tests.{name}"), old, new, old.is_some()));
    }
    let app_decisions =
        |id: ToolId| callers.changes(resolvers[0].action(&id).as_ref(), resolvers[1].action(&id).as_ref());
    decisions.extend(callers.app_actions().into_iter().flat_map(app_decisions));
    // An app/ action inherits from a connector's tool of its name. It is listed only if it widens and that tool does not.
    let changed = changes.iter().filter_map(|change| change.tool.as_ref()).filter(|tool| !tool.connector.is_server());
    let heirs: BTreeSet<_> = changed.map(|tool| ConnectorId::app().tool(&tool.name)).collect();
    let mut unexplained: Vec<_> = heirs.into_iter().flat_map(app_decisions).collect();
    let is_unexplained = unexplained_by(&changes);
    unexplained.retain(|decision| is_unexplained(decision) && !decisions.contains(decision));
    decisions.extend(unexplained);
    let missing: Vec<_> = decisions.iter().filter(|decision| is_unexplained(decision)).map(as_change).collect();
    changes.extend(missing);
    Diff { widens: changes.iter().any(|change| change.widens), changes, decisions }
}

/// Tells whether a decision widens although no change to its tool, an agent or a setting is marked as widening.
fn unexplained_by(changes: &[Change]) -> impl Fn(&DecisionChange) -> bool + use<> {
    let widening = || changes.iter().filter(|change| change.widens);
    let names: BTreeSet<Name> = widening().filter_map(|change| Some(change.tool.as_ref()?.name.clone())).collect();
    let has_general =
        widening().any(|change| ["agents.", "settings.", "rules."].iter().any(|table| change.key.starts_with(table)));
    move |decision| decision.widens && !has_general && !names.contains(&decision.tool.name)
}

fn as_change(decision: &DecisionChange) -> Change {
    let change = Change::new(format!("{}.decision", decision.tool), decision.before, decision.after, true);
    Change { tool: Some(decision.tool.clone()), ..change.detail(format!("for {}", joined(&decision.agents))) }
}

fn setting_changes(old: &Settings, new: &Settings, grants: &[BTreeSet<ScopeName>]) -> Vec<Change> {
    let Settings { editors_sign_money, link_minutes, signature_minutes, hold_seconds, safe_verbs } = new;
    let minutes = |key, old: u32, new: u32| Change::between(key, old, new, new > old);
    // An action that is no longer safe needs a higher scope, which a connection may have without `app:view`.
    let has = |granted: &BTreeSet<_>, kind| granted.contains(&ScopeName::of(&ConnectorId::app(), kind));
    let opens =
        |granted| !has(granted, ScopeKind::View) && (has(granted, ScopeKind::Edit) || has(granted, ScopeKind::Admin));
    let verbs_widen = !safe_verbs.is_subset(&old.safe_verbs) || grants.iter().any(opens);
    let added_verbs = safe_verbs.difference(&old.safe_verbs).map(|verb| format!("settings.safe_verbs.{verb}"));
    let changes = [
        Change::between(
            "settings.editors_sign_money",
            old.editors_sign_money,
            *editors_sign_money,
            *editors_sign_money,
        ),
        minutes("settings.link_minutes", old.link_minutes, *link_minutes),
        minutes("settings.signature_minutes", old.signature_minutes, *signature_minutes),
        Change::between("settings.hold_seconds", old.hold_seconds, *hold_seconds, false),
        Change::between("settings.safe_verbs", &old.safe_verbs, safe_verbs, verbs_widen)
            .map(|change| change.loosening(added_verbs)),
    ];
    changes.into_iter().flatten().collect()
}

fn loosens(old: &ScopeSpec, new: &ScopeSpec) -> bool {
    let ScopeSpec { label: _, kind, tier, area } = new;
    *kind < old.kind || *tier < old.tier || (old.area.is_some() && area.is_none())
}

fn agent_changes(name: &Name, old: Option<&Agent>, new: Option<&Agent>, default: &Agent) -> Vec<Change> {
    let key = format!("agents.{name}");
    let lifted =
        old.iter().flat_map(|old| &old.forbids).filter(|entry| !new.is_some_and(|new| new.forbids.contains(entry)));
    let lifted: Vec<String> = lifted.map(|entry| format!("{key}.forbids.{entry}")).collect();
    let (old, Agent { autonomy, forbids }) = match (old, new) {
        (Some(old), Some(new)) => (old, new),
        // A new agent is compared with `default`, which its callers would otherwise use.
        (None, _) => {
            let widens = new.is_some_and(|new| new.is_wider_than(default));
            return vec![Change::new(&key, old, new, widens).loosening([key])];
        }
        (_, None) => return vec![Change::new(key, old, new, !lifted.is_empty()).loosening(lifted)],
    };
    // The guard treats `draft` and `signature` alike, so that step loosens the autonomy without widening.
    let autonomy_key = format!("{key}.autonomy");
    let raised = (*autonomy > old.autonomy).then(|| autonomy_key.clone());
    let changes = [
        Change::between(autonomy_key, old.autonomy, *autonomy, new.is_some_and(Agent::is_autonomous))
            .map(|change| change.loosening(raised)),
        Change::between(format_args!("{key}.forbids"), &old.forbids, forbids, !lifted.is_empty())
            .map(|change| change.loosening(lifted)),
    ];
    changes.into_iter().flatten().collect()
}

fn connector_changes(id: &ConnectorId, [before, after]: [&Config; 2]) -> Vec<Change> {
    if !id.is_server() {
        let [old, new] = [before, after].map(|config| config.policy.known_connector(id).map(|_| "declared"));
        return Change::between(format_args!("connectors.{id}"), old, new, false).into_iter().collect();
    }
    let key = format!("servers.{}", id.name());
    let [old, new] = [before, after].map(|config| config.server(id).ok());
    let unchecked = "a name that nothing can verify is now decided as unclassified, not refused";
    let (Some(was), Some(ServerSetup { server, secrets })) = (&old, &new) else {
        let [old, new] = [old, new].map(|server| {
            server.map(|setup| setup.server.transport.as_ref().map_or(json!("declared"), |transport| json!(transport)))
        });
        let (is_added, was_last) = (new.is_some(), after.policy.servers().next().is_none());
        let change = Change::new(&key, old, new, is_added || was_last).loosening(is_added.then_some(key));
        return vec![change.detail(if was_last { unchecked } else { "" })];
    };
    let (old, Server { transport, prefix, timeout_seconds }) = (&was.server, server);
    let changes = [
        Change::between(&key, &old.transport, transport, true),
        Change::between(format_args!("{key}.prefix"), &old.prefix, prefix, false),
        Change::between(format_args!("{key}.timeout_seconds"), &old.timeout_seconds, timeout_seconds, false),
    ];
    let mut changes: Vec<_> = changes.into_iter().flatten().collect();
    for (name, old, new) in differing(&was.secrets, secrets) {
        let (old, new) = (old.map(|_| "a secret"), new.map(|_| "a new secret"));
        changes.push(Change::new(format!("{key}.secrets.{name}"), old, new, true));
    }
    if before.has_verified_tools(id) && !after.has_verified_tools(id) {
        changes.push(Change::new(format!("{key}.tool_list"), "known", (), true).detail(unchecked));
    }
    changes
}
