//! The names under which clients know servers' tools.

use super::{ProjectId, Tx};
use crate::error::Result;
use crate::model::{ConnectorId, Name, ToolId};

/// One server's tools, as they are named under one prefix.
#[derive(Clone, Copy)]
pub struct Namespace<'a> {
    pub project: ProjectId,
    pub server: &'a ConnectorId,
    pub prefix: &'a str,
}

impl Tx<'_> {
    /// The tool that this name was ever given to, and whether the project still has it.
    pub fn wire_name_holder(&self, project: ProjectId, wire: &str) -> Result<Option<(ToolId, bool)>> {
        let sql = "SELECT w.server, w.key, t.name IS NOT NULL FROM wire_names w INDEXED BY wire_names_by_wire
                   LEFT JOIN tools t ON (t.project, t.key, t.served, t.connector) = (w.project, w.key, 1, w.server)
                   WHERE w.project = ?1 AND w.wire = ?2";
        self.maybe(sql, (project, wire), |row| {
            Ok((ToolId { connector: ConnectorId::Server(row.get(0)?), name: row.get(1)? }, row.get(2)?))
        })
    }

    /// The reported tools that have no name yet, in order.
    pub fn unnamed_tools(&self, space: Namespace) -> Result<Vec<Name>> {
        let sql = "SELECT (SELECT name FROM tools WHERE (project, key, served, connector) = (?1, t.key, 1, ?2))
                   FROM tools t INDEXED BY tools_by_connector
                   WHERE project = ?1 AND served = 1 AND connector = ?2 AND NOT EXISTS (
                     SELECT 1 FROM wire_names w WHERE (w.project, w.server, w.prefix, w.key) = (?1, ?2, ?3, t.key))
                   AND reported IS NOT NULL ORDER BY key";
        self.all(sql, (space.project, space.server.name().key(), space.prefix), |row| row.get(0))
    }

    pub fn add_wire_name(&self, space: Namespace, tool: &Name, wire: &str) -> Result<()> {
        let row = (space.project, space.server.name().key(), space.prefix, tool.key(), wire);
        self.run("INSERT INTO wire_names VALUES (?1, ?2, ?3, ?4, ?5)", row).map(drop)
    }

    /// Up to `limit` tools with their wire names, in order, after the tool `after`.
    pub fn wire_names(&self, space: Namespace, after: Option<&Name>, limit: u32) -> Result<Vec<(ToolId, String)>> {
        let sql = "SELECT key, wire FROM wire_names WHERE project = ?1 AND server = ?2 AND prefix = ?3 AND key > ?4
                   ORDER BY key LIMIT ?5";
        let range = (space.project, space.server.name().key(), space.prefix, after.map_or("", Name::key), limit);
        self.all(sql, range, |row| Ok((ToolId { connector: space.server.clone(), name: row.get(0)? }, row.get(1)?)))
    }

    pub fn wire_name(&self, space: Namespace, tool: &Name) -> Result<Option<String>> {
        let sql = "SELECT wire FROM wire_names WHERE (project, server, prefix, key) = (?1, ?2, ?3, ?4)";
        self.maybe(sql, (space.project, space.server.name().key(), space.prefix, tool.key()), |row| row.get(0))
    }
}
