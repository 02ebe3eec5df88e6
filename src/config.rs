//! A project's policy together with its inventory and credentials, and the edits that must keep the three in step.

use crate::credentials::{Credentials, ServerSetup};
use crate::error::Result;
use crate::inventory::{Inventory, ToolRecord, reported_tools};
use crate::model::{ConnectorId, Name, ToolList};
use crate::policy::{Pin, Policy, catalogue};

/// Always whole. One call needs less, and loads a [`crate::guard::CallPolicy`] instead.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Config {
    pub policy: Policy,
    pub inventory: Inventory,
    pub credentials: Credentials,
}

impl Config {
    pub fn tool(&self, connector: &ConnectorId, name: &Name) -> Option<ToolRecord<'_>> {
        let written = self.policy.connectors.get(connector)?.tools.get_key_value(name);
        ToolRecord::join(written, self.inventory.get(connector).and_then(|list| list.get_key_value(name)))
    }

    /// The tools that the policy or the inventory has for a connector, in order of name.
    pub fn tools<'c>(&'c self, id: &ConnectorId) -> impl Iterator<Item = ToolRecord<'c>> + use<'c> {
        let mut written = self.policy.connectors.get(id).into_iter().flat_map(|found| &found.tools).peekable();
        let mut reported = self.inventory.get(id).into_iter().flatten().peekable();
        std::iter::from_fn(move || {
            let heads = [written.peek().map(|(name, _)| *name), reported.peek().map(|(name, _)| *name)];
            let next = heads.into_iter().flatten().min()?;
            ToolRecord::join(written.next_if(|(name, _)| *name == next), reported.next_if(|(name, _)| *name == next))
        })
    }

    /// Built-in tools are not counted.
    pub fn tool_count(&self) -> usize {
        let own = self.policy.connectors.keys().filter(|id| !catalogue().connectors.contains_key(id));
        own.map(|id| self.tools(id).count()).sum()
    }

    pub fn has_verified_tools(&self, server: &ConnectorId) -> bool {
        self.tools(server).any(ToolRecord::is_verified)
    }

    pub fn has_reported_tools(&self, server: &ConnectorId) -> bool {
        self.inventory.get(server).is_some_and(|list| !list.is_empty())
    }

    /// Whether the server's next list is its first, which is accepted without review.
    pub fn awaits_first_list(&self, server: &ConnectorId) -> bool {
        !self.inventory.contains_key(server) && !self.has_verified_tools(server)
    }

    /// Takes in the server's current list.
    pub fn report(&mut self, server: &ConnectorId, list: &ToolList) {
        let is_first = self.awaits_first_list(server);
        self.inventory.insert(server.clone(), reported_tools(list));
        if is_first {
            self.accept_reported(server);
        }
    }

    /// Pins every definition as last reported. Tools that are gone keep their pins.
    pub fn accept_reported(&mut self, server: &ConnectorId) {
        for (name, digest) in self.inventory.get(server).into_iter().flatten() {
            self.policy.entry_mut(&server.tool(name)).pin = Some(Pin::Accepted(*digest));
        }
    }

    pub fn server(&self, id: &ConnectorId) -> Result<ServerSetup> {
        let secrets = self.credentials.get(id).cloned().unwrap_or_default();
        Ok(ServerSetup { server: self.policy.server(id)?.clone(), secrets })
    }

    /// Adds or replaces a server. Secrets that are written out in it move to the credentials, and their names are returned.
    pub fn put_server(&mut self, id: &ConnectorId, mut setup: ServerSetup) -> Vec<String> {
        let concealed = setup.conceal();
        self.policy.connectors.entry(id.clone()).or_default().server = Some(setup.server);
        self.credentials.remove(id);
        self.credentials.extend((!setup.secrets.is_empty()).then(|| (id.clone(), setup.secrets)));
        concealed
    }

    pub fn remove_server(&mut self, id: &ConnectorId) {
        self.policy.connectors.remove(id);
        self.inventory.remove(id);
        self.credentials.remove(id);
    }
}
