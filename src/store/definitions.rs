//! The JSON of servers' tools, as reported and as accepted.

use super::values::json;
use super::{ProjectId, Tx};
use crate::error::Result;
use crate::model::{ConnectorId, Definition, Digest, Name, ToolId};

impl Tx<'_> {
    pub fn definition(&self, project: ProjectId, tool: &ToolId, digest: Digest) -> Result<Option<Definition>> {
        let sql = "SELECT json FROM definitions WHERE project = ?1 AND server = ?2 AND key = ?3 AND digest = ?4";
        let key = (project, tool.connector.name().key(), tool.name.key(), digest);
        self.maybe(sql, key, |row| Ok(Definition { name: tool.name.clone(), digest, json: json(row, 0)? }))
    }

    /// In order of name, both the reported and the accepted.
    pub fn each_definition(
        &self,
        project: ProjectId,
        server: &ConnectorId,
        mut visit: impl FnMut(Name, Digest, &str),
    ) -> Result<()> {
        let sql = "SELECT key, digest, json FROM definitions WHERE project = ?1 AND server = ?2 ORDER BY key";
        self.each(sql, (project, server.name().key()), |row| {
            visit(row.get(0)?, row.get(1)?, row.get_ref(2)?.as_str().unwrap_or_default());
            Ok(true)
        })
    }

    pub fn add_definition(&self, project: ProjectId, server: &ConnectorId, tool: &Definition) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO definitions VALUES (?1, ?2, ?3, ?4, ?5)";
        self.run(sql, (project, server.name().key(), tool.name.key(), tool.digest, tool.json.get())).map(drop)
    }

    pub fn remove_definition(
        &self,
        project: ProjectId,
        server: &ConnectorId,
        tool: &Name,
        digest: Digest,
    ) -> Result<()> {
        let sql = "DELETE FROM definitions WHERE project = ?1 AND server = ?2 AND key = ?3 AND digest = ?4";
        self.run(sql, (project, server.name().key(), tool.key(), digest)).map(drop)
    }
}
