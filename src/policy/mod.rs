//! What the owner wrote, as plain data. The store and the policy file are two encodings of it.

mod access;
mod agent;
mod catalogue;
mod entry;
pub mod references;
mod rule;
mod server;
mod settings;
mod test;

pub use access::{Access, Scope};
pub use agent::Agent;
pub use catalogue::catalogue;
pub use entry::{Connector, Entry, Pin};
pub use rule::*;
pub use server::{LONGEST_TIMEOUT_SECONDS, Server, Transport};
pub use settings::Settings;
pub use test::Test;

use crate::error::{Code, Result};
use crate::model::{ConnectorId, Name, ScopeKind, ScopeName, ScopeSpec, ToolId, unknown};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Policy {
    pub settings: Settings,
    /// A built-in connector is here only for the states set on its tools.
    pub connectors: BTreeMap<ConnectorId, Connector>,
    pub scopes: BTreeMap<ScopeName, ScopeSpec>,
    /// `default` is here only once it is edited.
    pub agents: BTreeMap<Name, Agent>,
    pub rules: BTreeMap<Name, Rule>,
    pub tests: BTreeMap<Name, Test>,
}

impl Policy {
    pub fn entry(&self, id: &ToolId) -> Option<&Entry> {
        self.connectors.get(&id.connector)?.tools.get(&id.name)
    }

    pub fn entry_mut(&mut self, id: &ToolId) -> &mut Entry {
        self.connectors.entry(id.connector.clone()).or_default().tools.entry(id.name.clone()).or_default()
    }

    /// Removes empty entries, so that two policies with the same meaning are equal.
    pub fn tidy(&mut self) {
        self.connectors.retain(|id, connector| {
            connector.tools.retain(|_, entry| *entry != Entry::EMPTY);
            !(connector.tools.is_empty() && catalogue().connectors.contains_key(id))
        });
        self.agents.retain(|name, agent| !(*name == Agent::default_name() && *agent == Agent::DEFAULT));
    }

    /// Built-in and own connectors, then servers.
    pub fn connector_ids(&self) -> BTreeSet<&ConnectorId> {
        catalogue().connectors.keys().chain(self.connectors.keys()).collect()
    }

    /// The connector as the project spells it.
    pub fn known_connector(&self, id: &ConnectorId) -> Option<&ConnectorId> {
        Some(catalogue().connectors.get_key_value(id).or_else(|| self.connectors.get_key_value(id))?.0)
    }

    /// Looks up a typed connector. A server's name alone will do where no other connector has it.
    pub fn connector(&self, id: &ConnectorId) -> Result<&ConnectorId> {
        self.known_connector(id)
            .or_else(|| self.known_connector(&ConnectorId::Server(id.name().clone())))
            .ok_or_else(|| unknown(Code::UnknownConnector, "connector", &id.to_string(), self.connector_ids()))
    }

    pub fn servers(&self) -> impl Iterator<Item = (&ConnectorId, &Server)> {
        self.connectors.iter().filter_map(|(id, connector)| Some((id, connector.server.as_ref()?)))
    }

    pub fn server(&self, id: &ConnectorId) -> Result<&Server> {
        self.connectors.get(id).and_then(|connector| connector.server.as_ref()).ok_or_else(|| {
            unknown(Code::UnknownServer, "server", id.name().as_str(), self.servers().map(|(id, _)| id.name()))
        })
    }

    /// Every agent by name, `default` included.
    pub fn all_agents(&self) -> BTreeMap<Name, &Agent> {
        let mut all = BTreeMap::from([(Agent::default_name(), Agent::unedited())]);
        all.extend(self.agents.iter().map(|(name, agent)| (name.clone(), agent)));
        all
    }

    /// The named agent, else `default`, with its name as the project spells it.
    pub fn agent(&self, name: Option<&Name>) -> Result<(Name, &Agent)> {
        let default = Agent::default_name();
        let name = name.unwrap_or(&default);
        match self.agents.get_key_value(name) {
            Some((name, agent)) => Ok((name.clone(), agent)),
            None if *name == default => Ok((default, Agent::unedited())),
            None => Err(unknown(Code::UnknownAgent, "agent", name.as_str(), self.all_agents().keys())),
        }
    }

    /// With its name as the project spells it.
    pub fn rule(&self, name: &Name) -> Result<(&Name, &Rule)> {
        self.rules
            .get_key_value(name)
            .ok_or_else(|| unknown(Code::UnknownRule, "rule", name.as_str(), self.rules.keys()))
    }

    /// Whether the scope is declared, here or in the catalogue. A connector's own view, edit and admin scopes are not.
    pub fn declares(&self, name: &ScopeName) -> bool {
        catalogue().scopes.contains_key(name) || self.scopes.contains_key(name)
    }

    pub fn known_scope(&self, name: &ScopeName) -> Option<Scope> {
        let declared = catalogue().scopes.get(name).or_else(|| self.scopes.get(name)).cloned();
        let spec = declared.or_else(|| {
            let (connector, kind) = name.parts()?;
            let connector = if connector.is_app() { &connector } else { self.known_connector(&connector)? };
            Some(ScopeSpec::of(connector, kind))
        })?;
        Some(Scope { name: name.clone(), spec })
    }

    pub fn scope(&self, name: &ScopeName) -> Result<Scope> {
        self.known_scope(name).ok_or_else(|| {
            unknown(Code::UnknownScope, "scope", name.as_str(), self.all_scopes().into_iter().map(|scope| scope.name))
        })
    }

    /// In order of name.
    pub fn all_scopes(&self) -> Vec<Scope> {
        let app = ConnectorId::app();
        let connectors = self.connector_ids().into_iter().chain([&app]);
        let derived = connectors.flat_map(|id| ScopeKind::ALL.iter().map(|kind| ScopeName::of(id, *kind)));
        let names: BTreeSet<_> = derived.chain(catalogue().scopes.keys().chain(self.scopes.keys()).cloned()).collect();
        names.iter().filter_map(|name| self.known_scope(name)).collect()
    }
}
