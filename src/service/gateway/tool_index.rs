//! The tools that a project's servers offer, resolved once for each revision and shared by all its connections.
//!
//! Tool lists and change notifications come from it. No call is decided on it.

use super::ConnectionRef;
use super::offers::is_listed;
use crate::config::Config;
use crate::credentials::ServerSetup;
use crate::error::Result;
use crate::guard::{Action, Caller, Resolver, decide};
use crate::model::{ConnectorId, Digest, Name, ScopeName, State, ToolId};
use crate::policy::{Agent, Rule, Settings};
use crate::service::{ConnectionAccess, Service};
use crate::store::{Namespace, Project, Tx};
use serde_json::value::RawValue;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Default)]
pub struct ToolIndex {
    revision: Option<i64>,
    config: Config,
    servers: BTreeMap<ConnectorId, Arc<ServerTools>>,
}

/// One server's reported tools with their wire names, and every scope that any of them needs.
#[derive(Default, PartialEq)]
struct ServerTools {
    tools: Vec<(String, Action)>,
    scopes: BTreeSet<ScopeName>,
}

/// What the guard reads of one connection at one moment.
pub struct View {
    pub revision: i64,
    agent: Agent,
    usable: Arc<BTreeSet<ScopeName>>,
    settings: Settings,
}

impl Service {
    /// Reads the connection's view, and first rebuilds `index` if the project has changed since it was built.
    pub fn view(&mut self, connection: ConnectionRef, index: &mut Arc<ToolIndex>) -> Result<View> {
        self.with_names(connection.project, |tx| View::load(tx, connection, index))
    }

    /// Visits the listed tools that come after `last`, each with its wire name and its server's JSON, until `visit`
    /// answers `false`.
    pub fn list(
        &mut self,
        connection: ConnectionRef,
        mut index: Arc<ToolIndex>,
        last: Option<&ToolId>,
        mut visit: impl FnMut(&ToolId, &str, &RawValue) -> bool,
    ) -> Result<()> {
        self.with_names(connection.project, |tx| {
            let Some(view) = View::load(tx, connection, &mut index)? else { return Ok(None) };
            for tool @ (_, Action { id, .. }) in index.tools_after(last) {
                if let Some((wire, Some(digest))) = view.entry(tool)
                    && let Some(definition) = tx.definition(connection.project, id, digest)?
                    && !visit(id, wire, &definition.json)
                {
                    break;
                }
            }
            Ok(Some(()))
        })
    }
}

impl ToolIndex {
    /// Whether any server has yet to say what its tools are.
    pub fn has_unlisted_servers(&self) -> bool {
        self.servers.values().any(|server| server.tools.is_empty())
    }

    /// Whether a process that was started from `setup` is still the one to use. It is not once the owner has changed
    /// the server, or has accepted a definition that the process lacks, as after an upgrade.
    pub fn still_wants(&self, id: &ConnectorId, setup: &ServerSetup, has: impl Fn(&Name, Digest) -> bool) -> bool {
        let mut reviewed = self.config.tools(id).filter(|tool| !tool.is_unreviewed());
        self.config.server(id).is_ok_and(|current| current == *setup)
            && reviewed.all(|tool| tool.reported.is_none_or(|digest| has(tool.name, digest)))
    }

    fn tools_after(&self, last: Option<&ToolId>) -> impl Iterator<Item = &(String, Action)> {
        self.servers.values().flat_map(move |server| {
            &server.tools[server.tools.partition_point(|(_, action)| Some(&action.id) <= last)..]
        })
    }

    /// `None` if a tool has no wire name yet.
    fn rebuilt(&self, tx: &Tx, project: &Project) -> Result<Option<Self>> {
        let config = tx.config(project.id)?;
        let (resolver, mut servers) = (Resolver::new(&config), BTreeMap::new());
        for (id, server) in config.policy.servers() {
            let mut names =
                tx.wire_names(Namespace { project: project.id, server: id, prefix: &server.prefix_for(id) })?;
            let mut built = ServerTools::default();
            let reported = config.inventory.get(id).into_iter().flat_map(BTreeMap::keys);
            for action in reported.filter_map(|name| resolver.action(&id.tool(name))) {
                let Some(wire) = names.remove(&action.id.name) else { return Ok(None) };
                built.scopes.extend(action.scopes());
                built.tools.push((wire, action));
            }
            // An unchanged server keeps its allocation, which tells `lists_differ` that it need not compare the tools.
            let unchanged = self.servers.get(id).filter(|old| ***old == built).cloned();
            servers.insert(id.clone(), unchanged.unwrap_or_else(|| Arc::new(built)));
        }
        Ok(Some(Self { revision: Some(project.revision), config, servers }))
    }
}

impl View {
    /// `None` if a tool has no wire name yet.
    fn load(tx: &Tx, connection: ConnectionRef, index: &mut Arc<ToolIndex>) -> Result<Option<Self>> {
        let (project, link) = connection.load(tx)?;
        if index.revision != Some(project.revision) {
            let Some(rebuilt) = index.rebuilt(tx, &project)? else { return Ok(None) };
            *index = Arc::new(rebuilt);
        }
        let policy = &index.config.policy;
        let access = ConnectionAccess::new(&project, &link, policy, tx.granted(&link)?);
        let (name, agent) = policy.agent(access.agent.as_ref())?;
        // To a list, a rule that refuses every call is the same as a `forbids` entry. No other rule hides a tool.
        let refuses_all =
            |rule: &&Rule| rule.state == State::Off && rule.holds_always() && rule.covers_agent(Some(&name));
        let mut agent = agent.clone();
        agent.forbids.extend(policy.rules.values().filter(refuses_all).flat_map(|rule| rule.tools.clone()));
        Ok(Some(Self { revision: project.revision, agent, usable: access.usable, settings: policy.settings.clone() }))
    }

    fn entry<'t>(&self, (wire, action): &'t (String, Action)) -> Option<(&'t str, Option<Digest>)> {
        let caller = Caller { scopes: Some(&self.usable), ..Caller::agent(&self.agent) };
        is_listed(decide(action, caller, None, &self.settings)).then_some((wire, action.definition))
    }
}

/// Whether a connection's tool list differs between two moments. It runs for every connection after every save,
/// so it skips each server that is unchanged and that no changed scope or `forbids` entry touches.
pub fn lists_differ((old_index, old): (&ToolIndex, &View), (new_index, new): (&ToolIndex, &View)) -> bool {
    let scopes = Vec::from_iter(old.usable.symmetric_difference(&new.usable));
    let patterns = Vec::from_iter(old.agent.forbids.symmetric_difference(&new.agent.forbids));
    let none = Arc::default();
    let differs = |id: &ConnectorId| {
        let [was, is] = [old_index, new_index].map(|index| index.servers.get(id).unwrap_or(&none));
        if Arc::ptr_eq(was, is) && !scopes.iter().any(|scope| is.scopes.contains(scope)) {
            let covered = |pattern| is.tools.iter().filter(move |(_, action)| action.is_covered_by(pattern));
            return patterns.iter().copied().flat_map(covered).any(|tool| old.entry(tool) != new.entry(tool));
        }
        !was.tools.iter().filter_map(|tool| old.entry(tool)).eq(is.tools.iter().filter_map(|tool| new.entry(tool)))
    };
    old_index
        .servers
        .keys()
        .chain(new_index.servers.keys().filter(|id| !old_index.servers.contains_key(id)))
        .any(differs)
}
