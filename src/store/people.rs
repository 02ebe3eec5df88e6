//! People, their logins and their places in projects.

use super::values::{Json, json, wrapped_column};
use super::{Project, ProjectId, Tx};
use crate::approval::{Login, Tries};
use crate::error::Result;
use crate::model::Name;
use crate::policy::Access;
use rusqlite::Row;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PersonId(pub(super) i64);
wrapped_column!(PersonId);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Person {
    pub id: PersonId,
    pub name: Name,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Member {
    pub person: Person,
    pub access: Access,
}

pub(super) fn person(row: &Row) -> rusqlite::Result<Person> {
    Ok(Person { id: row.get(0)?, name: row.get(1)? })
}

/// From the first four columns: the person's id and name, the role and the exceptions.
pub(super) fn member(row: &Row) -> rusqlite::Result<Member> {
    Ok(Member { person: person(row)?, access: Access { role: row.get(2)?, exceptions: json(row, 3)? } })
}

fn membership(row: &Row) -> rusqlite::Result<(Project, Access)> {
    Ok((super::projects::project(row)?, Access { role: row.get(3)?, exceptions: json(row, 4)? }))
}

impl Tx<'_> {
    pub fn people(&self) -> Result<Vec<Person>> {
        self.all("SELECT id, name FROM people ORDER BY key", [], person)
    }

    pub fn person_named(&self, name: &Name) -> Result<Option<Person>> {
        self.maybe("SELECT id, name FROM people WHERE key = ?1", [name.key()], person)
    }

    /// Those that `init` tied to an OS account, earliest first.
    pub fn people_on_account(&self, account: &str) -> Result<Vec<Person>> {
        self.all("SELECT id, name FROM people WHERE account = ?1", [account], person)
    }

    /// Finds or makes the person. An existing tie to an account stays.
    pub fn ensure_person(&self, name: &Name, account: Option<&str>) -> Result<Person> {
        let sql = "INSERT INTO people (key, name, account) VALUES (?1, ?2, ?3)
                   ON CONFLICT (key) DO UPDATE SET account = coalesce(account, ?3) RETURNING id, name";
        self.one(sql, (name.key(), name, account), person)
    }

    pub fn memberships(&self, person: PersonId) -> Result<Vec<(Project, Access)>> {
        let sql =
            "SELECT id, name, revision, role, exceptions FROM members JOIN projects ON id = project WHERE person = ?1";
        self.all(sql, [person], membership)
    }

    pub fn membership(&self, person: PersonId, project: &Name) -> Result<Option<(Project, Access)>> {
        let sql = "SELECT id, name, revision, role, exceptions FROM members JOIN projects ON id = project
                   WHERE person = ?1 AND key = ?2";
        self.maybe(sql, (person, project.key()), membership)
    }

    pub fn members(&self, project: ProjectId) -> Result<Vec<Member>> {
        let sql =
            "SELECT id, name, role, exceptions FROM members JOIN people ON id = person WHERE project = ?1 ORDER BY key";
        self.all(sql, [project], member)
    }

    pub fn member(&self, project: ProjectId, person: PersonId) -> Result<Option<Member>> {
        let sql = "SELECT id, name, role, exceptions FROM members JOIN people ON id = person WHERE project = ?1 AND person = ?2";
        self.maybe(sql, (project, person), member)
    }

    pub fn put_member(&self, project: ProjectId, member: &Member) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO members (person, project, role, exceptions) VALUES (?1, ?2, ?3, ?4)";
        self.run(sql, (member.person.id, project, member.access.role, Json(&member.access.exceptions))).map(drop)
    }

    pub fn remove_member(&self, project: ProjectId, person: PersonId) -> Result<()> {
        self.run("DELETE FROM members WHERE project = ?1 AND person = ?2", (project, person))?;
        self.remove_stray_people()
    }

    /// Removes the people who are in no project, so that a later person of the same name does not get their login.
    pub(super) fn remove_stray_people(&self) -> Result<()> {
        self.run("DELETE FROM people WHERE id NOT IN (SELECT person FROM members)", []).map(drop)
    }

    /// The login in use, or with `confirmed` false, the one that awaits its first code.
    pub fn login(&self, person: PersonId, confirmed: bool) -> Result<Option<Login>> {
        let sql = "SELECT password_hash, seed, last_step, recovery FROM logins WHERE person = ?1 AND confirmed = ?2";
        self.maybe(sql, (person, confirmed), |row| {
            Ok(Login { password_hash: row.get(0)?, seed: row.get(1)?, last_step: row.get(2)?, recovery: json(row, 3)? })
        })
    }

    pub fn put_login(&self, person: PersonId, confirmed: bool, login: &Login) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO logins VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        self.run(sql, (person, confirmed, &login.password_hash, &login.seed, login.last_step, Json(&login.recovery)))
            .map(drop)
    }

    /// Makes this the person's only login.
    pub fn replace_login(&self, person: PersonId, login: &Login) -> Result<()> {
        self.run("DELETE FROM logins WHERE person = ?1", [person])?;
        self.put_login(person, true, login)
    }

    pub fn tries(&self, person: PersonId) -> Result<Tries> {
        let sql = "SELECT wrong_tries, last_try FROM people WHERE id = ?1";
        self.one(sql, [person], |row| Ok(Tries { wrong: row.get(0)?, last: row.get(1)? }))
    }

    pub fn set_tries(&self, person: PersonId, tries: Tries) -> Result<()> {
        self.run("UPDATE people SET wrong_tries = ?2, last_try = ?3 WHERE id = ?1", (person, tries.wrong, tries.last))
            .map(drop)
    }
}
