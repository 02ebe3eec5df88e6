//! The names under which clients know servers' tools.

use super::{ProjectId, Tx};
use crate::error::Result;
use crate::model::{ConnectorId, Name, ToolId};
use std::collections::BTreeMap;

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

    pub fn add_wire_name(&self, space: Namespace, tool: &Name, wire: &str) -> Result<()> {
        let row = (space.project, space.server.name().key(), space.prefix, tool.key(), wire);
        self.run("INSERT INTO wire_names VALUES (?1, ?2, ?3, ?4, ?5)", row).map(drop)
    }

    pub fn wire_names(&self, space: Namespace) -> Result<BTreeMap<Name, String>> {
        let sql = "SELECT key, wire FROM wire_names WHERE project = ?1 AND server = ?2 AND prefix = ?3";
        self.all(sql, (space.project, space.server.name().key(), space.prefix), |row| row.try_into())
    }

    pub fn wire_name(&self, space: Namespace, tool: &Name) -> Result<Option<String>> {
        let sql = "SELECT wire FROM wire_names WHERE (project, server, prefix, key) = (?1, ?2, ?3, ?4)";
        self.maybe(sql, (space.project, space.server.name().key(), space.prefix, tool.key()), |row| row.get(0))
    }
}
