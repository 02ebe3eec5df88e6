//! Projects.

use super::Tx;
use super::values::{Json, json, wrapped_column};
use crate::error::Result;
use crate::model::{Digest, Name, Secret, Time};
use crate::policy::Settings;
use rusqlite::Row;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ProjectId(pub(super) i64);
wrapped_column!(ProjectId);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    pub id: ProjectId,
    pub name: Name,
    /// Rises whenever a decision could change. Calls leave it alone.
    pub revision: i64,
}

pub(super) fn project(row: &Row) -> rusqlite::Result<Project> {
    Ok(Project { id: row.get(0)?, name: row.get(1)?, revision: row.get(2)? })
}

impl Tx<'_> {
    pub fn projects(&self) -> Result<Vec<Project>> {
        self.all("SELECT id, name, revision FROM projects WHERE NOT removed ORDER BY key", [], project)
    }

    pub fn project(&self, id: ProjectId) -> Result<Option<Project>> {
        self.maybe("SELECT id, name, revision FROM projects WHERE id = ?1 AND NOT removed", [id], project)
    }

    pub fn project_named(&self, name: &Name) -> Result<Option<Project>> {
        self.maybe("SELECT id, name, revision FROM projects WHERE key = ?1", [name.key()], project)
    }

    pub fn add_project(&self, name: &Name) -> Result<Project> {
        let sql = "INSERT INTO projects (key, name, base_hash, head_hash) VALUES (?1, ?2, ?3, ?3) RETURNING id, name, revision";
        self.one(sql, (name.key(), name, Digest::default()), project)
    }

    /// Removes the project's name, secrets, members and connections. Its other rows are erased later, in short
    /// transactions. Its id is never used again.
    pub fn remove_project(&self, id: ProjectId) -> Result<()> {
        for table in ["members", "links", "invitations", "parts"] {
            self.run(&format!("DELETE FROM {table} WHERE project = ?1"), [id])?;
        }
        // The new name has a line break, so no real project can clash with it.
        self.run("UPDATE projects SET removed = 1, key = char(10) || id, notify = NULL WHERE id = ?1", [id])?;
        self.run("DELETE FROM connections WHERE id NOT IN (SELECT connection FROM links)", [])?;
        self.remove_stray_people()
    }

    /// Erases what removed projects have among the `most` tokens after the one numbered `done`, and gives the number
    /// to go on from. Past the last, it erases those projects with their tools, which have a limit.
    pub fn erase_removed_projects(&self, done: i64, most: u32) -> Result<Option<i64>> {
        let sql = "SELECT max(id) FROM (SELECT id FROM tokens WHERE id > ?1 ORDER BY id LIMIT ?2)
                   WHERE EXISTS (SELECT 1 FROM projects WHERE removed)";
        let last: Option<i64> = self.one(sql, (done, most), |row| row.get(0))?;
        let sql =
            "DELETE FROM tokens WHERE id > ?1 AND id <= ?2 AND project IN (SELECT id FROM projects WHERE removed)";
        match last {
            Some(last) => self.run(sql, (done, last))?,
            None => self.run("DELETE FROM projects WHERE removed", [])?,
        };
        Ok(last)
    }

    pub fn bump_revision(&self, id: ProjectId) -> Result<()> {
        self.run("UPDATE projects SET revision = revision + 1 WHERE id = ?1", [id]).map(drop)
    }

    pub fn settings(&self, id: ProjectId) -> Result<Settings> {
        self.one("SELECT settings FROM projects WHERE id = ?1", [id], |row| json(row, 0))
    }

    pub fn notify_url(&self, id: ProjectId) -> Result<Option<Secret>> {
        self.one("SELECT notify FROM projects WHERE id = ?1", [id], |row| {
            Ok(row.get::<_, Option<String>>(0)?.map(Secret::new))
        })
    }

    pub fn set_notify_url(&self, id: ProjectId, url: Option<&Secret>) -> Result<()> {
        self.run("UPDATE projects SET notify = ?2 WHERE id = ?1", (id, url.map(Secret::expose))).map(drop)
    }

    /// When the last few saves of tool entries were made, oldest first.
    pub fn recent_saves(&self, id: ProjectId) -> Result<Vec<Time>> {
        let times: Vec<i64> = self.one("SELECT recent_saves FROM projects WHERE id = ?1", [id], |row| json(row, 0))?;
        Ok(times.into_iter().map(Time).collect())
    }

    pub fn set_recent_saves(&self, id: ProjectId, times: &[Time]) -> Result<()> {
        let times: Vec<i64> = times.iter().map(|time| time.0).collect();
        self.run("UPDATE projects SET recent_saves = ?2 WHERE id = ?1", (id, Json(times))).map(drop)
    }
}
