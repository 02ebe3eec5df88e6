//! Sessions, invitations and tries at signing in.

use super::people::person;
use super::{Person, PersonId, ProjectId, Tx};
use crate::approval::{Login, SessionLifecycle, Tries};
use crate::error::Result;
use crate::model::{Digest, Time};

pub struct Invitation {
    pub person: Person,
    pub inviter: Person,
    pub project: ProjectId,
    pub expires_at: Time,
    /// The login that awaits its first code, with the digest of the cookie of the browser that chose it.
    pub begun: Option<(Digest, Login)>,
}

impl Tx<'_> {
    pub fn session(&self, digest: Digest) -> Result<Option<(Person, SessionLifecycle)>> {
        let sql = "SELECT id, name, started_at, opened_for FROM sessions JOIN people ON id = person WHERE digest = ?1";
        self.maybe(sql, [digest], |row| {
            Ok((person(row)?, SessionLifecycle { started_at: row.get(2)?, opened_for: row.get(3)? }))
        })
    }

    pub fn add_session(&self, digest: Digest, person: PersonId, life: &SessionLifecycle) -> Result<()> {
        self.run("INSERT INTO sessions VALUES (?1, ?2, ?3, ?4)", (digest, person, life.started_at, &life.opened_for))
            .map(drop)
    }

    pub fn remove_session(&self, digest: Digest) -> Result<()> {
        self.run("DELETE FROM sessions WHERE digest = ?1", [digest]).map(drop)
    }

    pub fn remove_sessions_started_by(&self, time: Time) -> Result<()> {
        self.run("DELETE FROM sessions WHERE started_at <= ?1", [time]).map(drop)
    }

    pub fn invitation(&self, digest: Digest) -> Result<Option<Invitation>> {
        let sql = "SELECT p.id, p.name, i.id, i.name, project, expires_at, browser, password_hash, seed
                   FROM invitations JOIN people p ON p.id = person JOIN people i ON i.id = inviter WHERE digest = ?1";
        self.maybe(sql, [digest], |row| {
            let begun = match row.get(6)? {
                Some(browser) => Some((browser, Login::new(row.get(7)?, row.get(8)?))),
                None => None,
            };
            let inviter = Person { id: row.get(2)?, name: row.get(3)? };
            Ok(Invitation { person: person(row)?, inviter, project: row.get(4)?, expires_at: row.get(5)?, begun })
        })
    }

    /// Takes the place of any other invitation of that person.
    pub fn put_invitation(&self, digest: Digest, invitation: &Invitation) -> Result<()> {
        let Invitation { person, inviter, project, expires_at, begun } = invitation;
        let (browser, login) = begun.as_ref().map(|(browser, login)| (browser, login)).unzip();
        let (password_hash, seed) = login.map(|login| (&login.password_hash, &login.seed)).unzip();
        let sql = "INSERT OR REPLACE INTO invitations VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        self.run(sql, (person.id, digest, inviter.id, project, expires_at, browser, password_hash, seed)).map(drop)
    }

    /// Ends the person's sessions, and their invitation.
    pub fn shut_out(&self, person: PersonId) -> Result<()> {
        self.run("DELETE FROM sessions WHERE person = ?1", [person])?;
        self.run("DELETE FROM invitations WHERE person = ?1", [person]).map(drop)
    }

    pub fn shut_everyone_out(&self) -> Result<()> {
        self.run("DELETE FROM sessions", [])?;
        self.run("DELETE FROM invitations", []).map(drop)
    }

    pub fn sign_in_tries(&self, name: Digest) -> Result<Tries> {
        let sql = "SELECT wrong, last FROM sign_in_tries WHERE name = ?1";
        Ok(self.maybe(sql, [name], |row| Ok(Tries { wrong: row.get(0)?, last: row.get(1)? }))?.unwrap_or_default())
    }

    pub fn set_sign_in_tries(&self, name: Digest, tries: Tries) -> Result<()> {
        self.run("INSERT OR REPLACE INTO sign_in_tries VALUES (?1, ?2, ?3)", (name, tries.wrong, tries.last)).map(drop)
    }

    pub fn forget_sign_in_tries_before(&self, time: Time) -> Result<()> {
        self.run("DELETE FROM sign_in_tries WHERE last < ?1", [time]).map(drop)
    }

    /// As [`Self::forget_future`], for tries at signing in.
    pub fn forget_future_sign_in_tries(&self) -> Result<()> {
        self.run("UPDATE sign_in_tries SET last = ?1 WHERE last > ?1", [self.now]).map(drop)
    }
}
