//! Connections, their places in projects and the scopes granted there.

use super::people::member;
use super::values::wrapped_column;
use super::{Member, PersonId, ProjectId, Store, Tx};
use crate::error::Result;
use crate::model::{Digest, Name, ScopeName};
use rusqlite::{OptionalExtension, Row};
use std::collections::BTreeSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ConnectionId(pub(super) i64);
wrapped_column!(ConnectionId);

/// A connection in one project, with its person's standing there now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    pub project: ProjectId,
    pub connection: ConnectionId,
    pub name: Name,
    pub member: Member,
    pub agent: Option<Name>,
}

macro_rules! select_links {
    ($rest:literal) => {
        concat!(
            "SELECT p.id, p.name, m.role, m.exceptions, l.project, c.id, c.name, l.agent FROM links l
             JOIN connections c ON c.id = l.connection JOIN people p ON p.id = c.person
             JOIN members m ON m.person = c.person AND m.project = l.project WHERE l.project = ?1 ",
            $rest
        )
    };
}

fn link(row: &Row) -> rusqlite::Result<Link> {
    Ok(Link {
        member: member(row)?,
        project: row.get(4)?,
        connection: row.get(5)?,
        name: row.get(6)?,
        agent: row.get(7)?,
    })
}

impl Store {
    /// One statement, and so no transaction.
    pub fn key_holder(&self, project: &Name, key: Digest) -> Result<Option<(ProjectId, ConnectionId)>> {
        let sql = "SELECT l.project, l.connection FROM projects p, connections c, links l
                   WHERE p.key = ?1 AND c.key_digest = ?2 AND l.project = p.id AND l.connection = c.id";
        Ok(self.db.prepare_cached(sql)?.query_row((project.key(), key), |row| row.try_into()).optional()?)
    }
}

impl Tx<'_> {
    pub fn links(&self, project: ProjectId) -> Result<Vec<Link>> {
        self.all(select_links!("ORDER BY c.key"), [project], link)
    }

    pub fn link(&self, project: ProjectId, connection: ConnectionId) -> Result<Option<Link>> {
        self.maybe(select_links!("AND c.id = ?2"), (project, connection), link)
    }

    pub fn link_named(&self, project: ProjectId, name: &Name) -> Result<Option<Link>> {
        self.maybe(select_links!("AND c.key = ?2"), (project, name.key()), link)
    }

    pub fn connection_named(&self, name: &Name) -> Result<Option<(ConnectionId, PersonId)>> {
        self.maybe("SELECT id, person FROM connections WHERE key = ?1", [name.key()], |row| row.try_into())
    }

    pub fn add_connection(&self, name: &Name, person: PersonId, key: Digest) -> Result<ConnectionId> {
        let sql = "INSERT INTO connections (key, name, person, key_digest) VALUES (?1, ?2, ?3, ?4) RETURNING id";
        self.one(sql, (name.key(), name, person, key), |row| row.get(0))
    }

    pub fn connection_key(&self, connection: ConnectionId) -> Result<Option<Digest>> {
        self.maybe("SELECT key_digest FROM connections WHERE id = ?1", [connection], |row| row.get(0))
    }

    pub fn set_connection_key(&self, connection: ConnectionId, key: Digest) -> Result<()> {
        self.run("UPDATE connections SET key_digest = ?2 WHERE id = ?1", (connection, key)).map(drop)
    }

    pub fn put_link(&self, link: &Link) -> Result<()> {
        let sql = "INSERT INTO links VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET agent = ?3";
        self.run(sql, (link.project, link.connection, &link.agent)).map(drop)
    }

    pub fn remove_link(&self, link: &Link) -> Result<()> {
        self.run("DELETE FROM links WHERE project = ?1 AND connection = ?2", (link.project, link.connection))?;
        self.remove_strays()
    }

    pub fn granted(&self, link: &Link) -> Result<BTreeSet<ScopeName>> {
        let sql = "SELECT scope FROM grants WHERE project = ?1 AND connection = ?2";
        self.all(sql, (link.project, link.connection), |row| row.get(0))
    }

    pub fn is_granted(&self, link: &Link, scope: &ScopeName) -> Result<bool> {
        let sql = "SELECT 1 FROM grants WHERE project = ?1 AND connection = ?2 AND scope = ?3";
        Ok(self.maybe(sql, (link.project, link.connection, scope), |_| Ok(()))?.is_some())
    }

    pub fn change_grants(&self, link: &Link, before: &BTreeSet<ScopeName>, after: &BTreeSet<ScopeName>) -> Result<()> {
        for scope in before.difference(after) {
            let sql = "DELETE FROM grants WHERE project = ?1 AND connection = ?2 AND scope = ?3";
            self.run(sql, (link.project, link.connection, scope))?;
        }
        for scope in after.difference(before) {
            self.run("INSERT INTO grants VALUES (?1, ?2, ?3)", (link.project, link.connection, scope))?;
        }
        Ok(())
    }
}
