//! Writing a project's configuration: only the rows in which two versions of it differ.

use super::values::Json;
use super::{ProjectId, Tx};
use crate::config::Config;
use crate::error::Result;
use crate::inventory::ToolRecord;
use crate::model::{ConnectorId, Name, Secret};
use crate::policy::{Connector, Entry, Policy, Server, catalogue};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// A connector's row. The one place where a server's secrets are serialised.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct ConnectorBody {
    server: Option<Server>,
    secrets: BTreeMap<String, String>,
    /// The server has reported a list, even if an empty one.
    synced: bool,
}

impl ConnectorBody {
    pub fn of(config: &Config, id: &ConnectorId) -> Self {
        let secrets = config.credentials.get(id).into_iter().flatten();
        Self {
            server: config.policy.connectors.get(id).and_then(|connector| connector.server.clone()),
            secrets: secrets.map(|(name, secret)| (name.clone(), secret.expose().to_owned())).collect(),
            synced: config.inventory.contains_key(id),
        }
    }

    pub fn add_to(self, config: &mut Config, id: ConnectorId) {
        if !self.secrets.is_empty() {
            let secrets = self.secrets.into_iter().map(|(name, value)| (name, Secret::new(value)));
            config.credentials.insert(id.clone(), secrets.collect());
        }
        if self.synced {
            config.inventory.entry(id.clone()).or_default();
        }
        config.policy.connectors.insert(id, Connector { server: self.server, tools: BTreeMap::new() });
    }
}

impl Tx<'_> {
    /// `before` must be what this transaction loaded.
    pub fn save_config(&self, project: ProjectId, before: &Config, after: &Config) -> Result<()> {
        let Policy { settings, connectors, scopes, agents, rules, tests } = &after.policy;
        if before.policy.settings != *settings {
            self.run("UPDATE projects SET settings = ?2 WHERE id = ?1", (project, Json(settings)))?;
        }
        let name_key = |name: &Name| name.key().to_owned();
        self.save_parts(project, "scope", &before.policy.scopes, scopes, ToString::to_string)?;
        self.save_parts(project, "agent", &before.policy.agents, agents, name_key)?;
        self.save_rules(project, &before.policy.rules, rules)?;
        self.save_parts(project, "test", &before.policy.tests, tests, name_key)?;
        let [old, new] = [before, after].map(|config| {
            let own = config.policy.connectors.keys().filter(|id| !catalogue().connectors.contains_key(id));
            own.map(|id| (id, ConnectorBody::of(config, id))).collect()
        });
        self.save_parts(project, "connector", &old, &new, |id| id.key())?;

        for id in before.policy.connectors.keys() {
            for gone in before.tools(id).filter(|tool| after.tool(id, tool.name).is_none()) {
                let sql = "DELETE FROM tools WHERE project = ?1 AND key = ?2 AND served = ?3 AND connector = ?4";
                self.run(sql, (project, gone.name.key(), id.is_server(), id.name().key()))?;
            }
        }
        for id in connectors.keys() {
            for tool in after.tools(id) {
                // Names are equal whatever their case, and a new spelling must be saved too.
                if before.tool(id, tool.name).is_none_or(|old| old != tool || old.name.as_str() != tool.name.as_str()) {
                    self.put_tool(project, id, tool)?;
                }
            }
        }
        Ok(())
    }

    pub fn set_by_hand(&self, project: ProjectId) -> Result<BTreeSet<String>> {
        self.all("SELECT key FROM set_by_hand WHERE project = ?1", [project], |row| row.get(0))
    }

    pub fn save_set_by_hand(
        &self,
        project: ProjectId,
        before: &BTreeSet<String>,
        after: &BTreeSet<String>,
    ) -> Result<()> {
        for key in before.difference(after) {
            self.run("DELETE FROM set_by_hand WHERE project = ?1 AND key = ?2", (project, key))?;
        }
        for key in after.difference(before) {
            self.run("INSERT INTO set_by_hand VALUES (?1, ?2)", (project, key))?;
        }
        Ok(())
    }

    fn save_parts<K: Ord + ToString, V: PartialEq + Serialize>(
        &self,
        project: ProjectId,
        kind: &str,
        before: &BTreeMap<K, V>,
        after: &BTreeMap<K, V>,
        key: impl Fn(&K) -> String,
    ) -> Result<()> {
        for name in before.keys().filter(|name| !after.contains_key(name)) {
            self.run("DELETE FROM parts WHERE project = ?1 AND kind = ?2 AND key = ?3", (project, kind, key(name)))?;
        }
        for (name, body) in after.iter().filter(|(name, body)| before.get(name) != Some(body)) {
            let sql = "INSERT OR REPLACE INTO parts (project, kind, key, name, body) VALUES (?1, ?2, ?3, ?4, ?5)";
            self.run(sql, (project, kind, key(name), name.to_string(), Json(body)))?;
        }
        Ok(())
    }

    fn put_tool(&self, project: ProjectId, connector: &ConnectorId, tool: ToolRecord) -> Result<()> {
        let ToolRecord { name, entry: Entry { state, level, money, scopes, like, pin, accept }, reported } = tool;
        let like = like.as_deref();
        let columns = (
            project,
            name.key(),
            connector.is_server(),
            connector.name().key(),
            name,
            state,
            level,
            money,
            (!scopes.is_empty()).then_some(Json(scopes)),
            like.map(|like| like.connector.name().key()),
            like.map(|like| like.name.key()),
            pin,
            reported,
            (!accept.is_empty()).then_some(Json(accept)),
        );
        self.run("INSERT OR REPLACE INTO tools VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", columns).map(drop)
    }
}
