//! Connections, their links to projects and the scopes granted there.

use super::people::member;
use super::values::wrapped_column;
use super::{Member, PersonId, ProjectId, Tx};
use crate::error::Result;
use crate::model::{Digest, Name, ScopeName};
use rusqlite::Row;
use rusqlite::types::FromSql;
use std::collections::BTreeSet;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ConnectionId(pub(super) i64);
wrapped_column!(ConnectionId);

/// A connection in one project, with its person's current role and scopes there.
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

impl Tx<'_> {
    /// The connection whose key has this digest, if it is linked to the project.
    pub fn key_holder(&self, project: &Name, key: Digest) -> Result<Option<(ProjectId, ConnectionId)>> {
        let sql = "SELECT l.project, l.connection FROM projects p, connections c, links l
                   WHERE p.key = ?1 AND c.key_digest = ?2 AND l.project = p.id AND l.connection = c.id";
        self.maybe(sql, (project.key(), key), |row| row.try_into())
    }

    /// The project's connections: those of one person, or with `None` all of them.
    pub fn links(&self, project: ProjectId, of: Option<PersonId>) -> Result<Vec<Link>> {
        self.all(select_links!("AND c.person = coalesce(?2, c.person) ORDER BY c.key"), (project, of), link)
    }

    /// Each agent that has a connection tied to it, with the first such connection.
    pub fn ties(&self, project: ProjectId) -> Result<Vec<(Name, Name)>> {
        let sql = "SELECT agent, name FROM (SELECT agent, min(connection) AS id FROM links
                   WHERE project = ?1 AND agent IS NOT NULL GROUP BY agent) JOIN connections USING (id)";
        self.all(sql, [project], |row| row.try_into())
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
        let sql = "DELETE FROM connections WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM links WHERE connection = ?1)";
        self.run(sql, [link.connection]).map(drop)
    }

    /// Whether that project, or with `None` any project, has a connection or lost its last one to an agent's command.
    pub fn guards_an_assistant(&self, project: Option<ProjectId>) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM projects p WHERE id = coalesce(?1, id) AND NOT removed
                   AND (disconnected_by_agent OR EXISTS (SELECT 1 FROM links WHERE project = p.id)
                        OR EXISTS (SELECT 1 FROM hooks WHERE project = p.id)))";
        self.one(sql, [project], |row| row.get(0))
    }

    pub fn set_disconnected_by_agent(&self, project: ProjectId, by_agent: bool) -> Result<()> {
        self.run("UPDATE projects SET disconnected_by_agent = ?2 WHERE id = ?1", (project, by_agent)).map(drop)
    }

    pub fn granted(&self, link: &Link) -> Result<BTreeSet<ScopeName>> {
        scopes(&self.grant(link)?)
    }

    pub fn granted_among(&self, link: &Link, wanted: &[ScopeName]) -> Result<BTreeSet<ScopeName>> {
        let grant = self.grant(link)?;
        Ok(wanted.iter().filter(|scope| grant.lines().any(|line| line == scope.as_str())).cloned().collect())
    }

    /// Each set of scopes that some connection has.
    pub fn distinct_grants(&self, project: ProjectId) -> Result<Vec<BTreeSet<ScopeName>>> {
        let grants: Vec<String> =
            self.all("SELECT DISTINCT scopes FROM grants WHERE project = ?1", [project], |row| row.get(0))?;
        grants.iter().map(|grant| scopes(grant)).collect()
    }

    fn grant(&self, link: &Link) -> Result<String> {
        let sql = "SELECT scopes FROM grants WHERE project = ?1 AND connection = ?2";
        Ok(self.maybe(sql, (link.project, link.connection), |row| row.get(0))?.unwrap_or_default())
    }

    /// As [`Self::links`], each with what `map` makes of its person and its granted scopes.
    pub fn each_grant<T>(
        &self,
        project: ProjectId,
        of: Option<PersonId>,
        map: impl Fn(&Member, BTreeSet<ScopeName>) -> T,
    ) -> Result<Vec<(Link, T)>> {
        let with_value = |link: Link| {
            let value = map(&link.member, self.granted(&link)?);
            Ok((link, value))
        };
        self.links(project, of)?.into_iter().map(with_value).collect()
    }

    pub fn put_grant(&self, link: &Link, scopes: &BTreeSet<ScopeName>) -> Result<()> {
        let lines = scopes.iter().map(ScopeName::as_str).collect::<Vec<_>>().join("\n");
        let sql = "INSERT INTO grants VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET scopes = ?3";
        self.run(sql, (link.project, link.connection, lines)).map(drop)
    }
}

/// A grant is stored with one scope on each line. No name holds a line break.
fn scopes(grant: &str) -> Result<BTreeSet<ScopeName>> {
    let parse = |line: &str| ScopeName::column_result(line.into()).map_err(rusqlite::Error::from);
    Ok(grant.lines().map(parse).collect::<rusqlite::Result<_>>()?)
}
