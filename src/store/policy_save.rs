//! Writing a policy: only the rows in which two versions of it differ.

use super::values::{Json, wrapped_column};
use super::{ProjectId, Tx};
use crate::error::Result;
use crate::model::{ConnectorId, Name, Secret};
use crate::policy::{Connector, Entry, Policy, Server, catalogue};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// While a server keeps its stamp, its tools stay as they are, what they inherit included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp(i64);
wrapped_column!(Stamp);

/// A connector's row. The one place where a server's secrets are serialised.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct ConnectorBody {
    server: Option<Server>,
    secrets: BTreeMap<String, String>,
    synced: bool,
}

impl From<&Connector> for ConnectorBody {
    fn from(connector: &Connector) -> Self {
        let secrets = connector.server.iter().flat_map(|server| &server.secrets);
        let secrets = secrets.map(|(name, secret)| (name.clone(), secret.expose().to_owned())).collect();
        Self { server: connector.server.clone(), secrets, synced: connector.synced }
    }
}

impl From<ConnectorBody> for Connector {
    fn from(body: ConnectorBody) -> Self {
        let secrets = body.secrets.into_iter().map(|(name, value)| (name, Secret::new(value))).collect();
        Self {
            server: body.server.map(|server| Server { secrets, ..server }),
            synced: body.synced,
            tools: BTreeMap::new(),
        }
    }
}

impl Tx<'_> {
    /// `before` must be what this transaction loaded; both may be the same part of a larger policy.
    pub fn save_policy(&self, project: ProjectId, before: &Policy, after: &Policy) -> Result<()> {
        if before.settings != after.settings {
            self.run("UPDATE projects SET settings = ?2 WHERE id = ?1", (project, Json(&after.settings)))?;
        }
        let name_key = |name: &Name| name.key().to_owned();
        self.save_parts(project, "scope", &before.scopes, &after.scopes, ToString::to_string)?;
        self.save_parts(project, "agent", &before.agents, &after.agents, name_key)?;
        self.save_parts(project, "test", &before.tests, &after.tests, name_key)?;
        let [old, new] = [before, after].map(|policy| {
            let own = policy.connectors.iter().filter(|(id, _)| !catalogue().connectors.contains_key(id));
            own.map(|(id, connector)| (id, ConnectorBody::from(connector))).collect()
        });
        self.save_parts(project, "connector", &old, &new, |id| id.key())?;

        for (id, connector) in &before.connectors {
            let kept = after.connectors.get(id);
            for name in connector.tools.keys().filter(|name| !kept.is_some_and(|kept| kept.tools.contains_key(name))) {
                let sql = "DELETE FROM tools WHERE project = ?1 AND key = ?2 AND served = ?3 AND connector = ?4";
                self.run(sql, (project, name.key(), id.is_server(), id.name().key()))?;
            }
        }
        for (id, connector) in &after.connectors {
            let stored = before.connectors.get(id);
            for (name, entry) in &connector.tools {
                let old = stored.and_then(|stored| stored.tools.get_key_value(name));
                if old.is_none_or(|(spelled, old)| old != entry || spelled.as_str() != name.as_str()) {
                    self.put_tool(project, id, name, entry)?;
                }
            }
        }
        self.stamp_servers(project, before, after)
    }

    /// A part of a policy has every tool that inherits from its own, so a server with no tool in it is as it was.
    fn stamp_servers(&self, project: ProjectId, before: &Policy, after: &Policy) -> Result<()> {
        let [old, new] = [before, after].map(|policy| policy.connectors.iter().filter(|(id, _)| !id.is_server()));
        let models_differ = !old.eq(new);
        for (id, server) in after.connectors.iter().filter(|(id, _)| id.is_server()) {
            if before.connectors.get(id) != Some(server) || (models_differ && !server.tools.is_empty()) {
                // Not a count, which would start again if the server were removed and added.
                let sql = "UPDATE parts SET stamp = random() WHERE project = ?1 AND kind = 'connector' AND key = ?2";
                self.run(sql, (project, id.key()))?;
            }
        }
        Ok(())
    }

    pub fn stamps(&self, project: ProjectId) -> Result<BTreeMap<ConnectorId, Stamp>> {
        let sql = "SELECT substr(name, 5), stamp FROM parts
                   WHERE project = ?1 AND kind = 'connector' AND key > 'mcp:' AND key < 'mcp;'";
        self.all(sql, [project], |row| Ok((ConnectorId::Server(row.get(0)?), row.get(1)?)))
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

    fn put_tool(&self, project: ProjectId, connector: &ConnectorId, name: &Name, entry: &Entry) -> Result<()> {
        let like = entry.like.as_deref();
        let columns = (
            project,
            name.key(),
            connector.is_server(),
            connector.name().key(),
            name,
            entry.state,
            entry.level,
            entry.money,
            (!entry.scopes.is_empty()).then_some(Json(&entry.scopes)),
            like.map(|like| like.connector.name().key()),
            like.map(|like| like.name.key()),
            entry.pin,
            entry.reported,
            (!entry.accept.is_empty()).then_some(Json(&entry.accept)),
        );
        self.run("INSERT OR REPLACE INTO tools VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", columns).map(drop)
    }
}
