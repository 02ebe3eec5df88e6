//! Which coding agents have a hook, and the arguments of the calls that they asked their people about.

use super::values::json;
use super::{ProjectId, Tx};
use crate::error::Result;
use crate::model::{Arguments, Name, Time};

impl Tx<'_> {
    /// Says whether that changed anything.
    pub fn set_hook(&self, project: ProjectId, client: &str, is_installed: bool) -> Result<bool> {
        let sql = match is_installed {
            true => "INSERT OR IGNORE INTO hooks VALUES (?1, ?2)",
            false => "DELETE FROM hooks WHERE project = ?1 AND client = ?2",
        };
        Ok(self.run(sql, (project, client))? > 0)
    }

    pub fn server_names(&self, project: ProjectId) -> Result<Vec<Name>> {
        let sql = "SELECT substr(name, 5) FROM parts WHERE project = ?1 AND kind = 'connector' AND key GLOB 'mcp:*'";
        self.all(sql, [project], |row| row.get(0))
    }

    pub fn add_prompt_arguments(
        &self,
        project: ProjectId,
        seq: i64,
        arguments: &Arguments,
        erase_at: Time,
    ) -> Result<()> {
        let sql = "INSERT INTO prompt_arguments VALUES (?1, ?2, ?3, ?4)";
        self.run(sql, (project, seq, erase_at, arguments.raw().get())).map(drop)
    }

    /// `None` once they are due to be erased, whether or not that has happened yet.
    pub fn prompt_arguments(&self, project: ProjectId, seq: i64) -> Result<Option<serde_json::Value>> {
        let sql = "SELECT json FROM prompt_arguments WHERE project = ?1 AND seq = ?2 AND erase_at > ?3";
        self.maybe(sql, (project, seq, self.now), |row| json(row, 0))
    }

    /// Erases a batch of those that are due by `time`, and says how many.
    pub(super) fn erase_prompt_arguments(&self, time: Time) -> Result<usize> {
        let sql = "DELETE FROM prompt_arguments WHERE rowid IN (SELECT rowid FROM prompt_arguments WHERE erase_at <= ?1 LIMIT 500)";
        self.run(sql, [time])
    }
}
