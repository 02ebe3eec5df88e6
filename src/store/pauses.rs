//! The pauses of a project.

use super::{ProjectId, Tx};
use crate::error::Result;
use crate::guard::{Pause, PauseTarget};
use crate::model::Name;

/// The columns `kind`, `key` and `name`.
fn columns(target: &PauseTarget) -> (&'static str, &str, Option<&Name>) {
    match target {
        PauseTarget::Project => ("project", "", None),
        PauseTarget::Agent(name) => ("agent", name.key(), Some(name)),
        PauseTarget::Connection(name) => ("connection", name.key(), Some(name)),
    }
}

impl Tx<'_> {
    /// The one on the whole project comes first.
    pub fn pauses(&self, project: ProjectId) -> Result<Vec<Pause>> {
        let sql = "SELECT kind, name, person, at, reason FROM pauses WHERE project = ?1 ORDER BY kind DESC, key DESC";
        self.all(sql, [project], |row| {
            let target = match row.get_ref(0)?.as_str()? {
                "agent" => PauseTarget::Agent(row.get(1)?),
                "connection" => PauseTarget::Connection(row.get(1)?),
                _ => PauseTarget::Project,
            };
            Ok(Pause { target, by: row.get(2)?, at: row.get(3)?, reason: row.get(4)? })
        })
    }

    /// `false` if its target is paused already.
    pub fn add_pause(&self, project: ProjectId, pause: &Pause) -> Result<bool> {
        let (kind, key, name) = columns(&pause.target);
        let row = (project, kind, key, name, &pause.by, pause.at, &pause.reason);
        Ok(self.run("INSERT OR IGNORE INTO pauses VALUES (?, ?, ?, ?, ?, ?, ?)", row)? > 0)
    }

    /// `false` if there was none.
    pub fn remove_pause(&self, project: ProjectId, target: &PauseTarget) -> Result<bool> {
        let (kind, key, _) = columns(target);
        Ok(self.run("DELETE FROM pauses WHERE project = ?1 AND kind = ?2 AND key = ?3", (project, kind, key))? > 0)
    }
}
