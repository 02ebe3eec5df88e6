//! The JSON of servers' tools, as reported and as accepted.

use super::values::json;
use super::{ProjectId, Tx};
use crate::error::Result;
use crate::model::{ConnectorId, Definition, Digest, Name, ToolId, ToolList};

macro_rules! reported {
    () => {
        "FROM tools INDEXED BY tools_by_connector WHERE project = ?1 AND served = 1 AND connector = ?2 AND (reported IS NULL) = 0"
    };
}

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

    pub fn add_definitions(&self, project: ProjectId, server: &ConnectorId, list: &ToolList) -> Result<()> {
        for tool in list.iter() {
            let sql = "INSERT OR IGNORE INTO definitions VALUES (?1, ?2, ?3, ?4, ?5)";
            self.run(sql, (project, server.name().key(), tool.name.key(), tool.digest, tool.json.get()))?;
        }
        Ok(())
    }

    pub fn has_reported_tools(&self, project: ProjectId, server: &ConnectorId) -> Result<bool> {
        let sql = concat!("SELECT EXISTS (SELECT 1 ", reported!(), ")");
        self.one(sql, (project, server.name().key()), |row| row.get(0))
    }

    /// Whether `list` is just what the server last reported. An empty one is never known to be.
    pub fn reports_exactly(&self, project: ProjectId, server: &ConnectorId, list: &ToolList) -> Result<bool> {
        let (mut count, mut same) = (0, false);
        self.each(concat!("SELECT key, reported ", reported!()), (project, server.name().key()), |row| {
            same = list.get(&row.get(0)?).map(|tool| tool.digest) == row.get(1)?;
            count += 1;
            Ok(same)
        })?;
        Ok(same && count == list.iter().len())
    }

    /// Whether `holds` is true of each reported definition that is also the accepted one.
    pub fn all_accepted(
        &self,
        project: ProjectId,
        server: &ConnectorId,
        holds: impl Fn(&Name, Digest) -> bool,
    ) -> Result<bool> {
        let mut all = true;
        self.each(
            concat!("SELECT key, reported ", reported!(), " AND pin = reported"),
            (project, server.name().key()),
            |row| {
                all = holds(&row.get(0)?, row.get(1)?);
                Ok(all)
            },
        )?;
        Ok(all)
    }

    /// Removes the server's definitions that are neither reported nor accepted.
    pub fn drop_stale_definitions(&self, project: ProjectId, server: &ConnectorId) -> Result<()> {
        let sql = "DELETE FROM definitions AS d WHERE project = ?1 AND server = ?2 AND NOT EXISTS (
                     SELECT 1 FROM tools t WHERE t.project = ?1 AND t.key = d.key AND t.served = 1 AND t.connector = ?2
                     AND d.digest IN (t.pin, t.reported))";
        self.run(sql, (project, server.name().key())).map(drop)
    }
}
