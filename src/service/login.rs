//! Enrolling, and spending a code.

use super::actor::event;
use super::{Proof, Service, Verified, Who};
use crate::approval::{Login, NewLogin, Tries, hash_password};
use crate::error::{Code, Error, Result};
use crate::model::{Digest, Name, Secret};
use crate::os;
use crate::store::{EventKind, Person, Tx};
use serde_json::json;

impl Service {
    /// The person who acts, and whether they have a login.
    pub fn enrolment(&mut self, who: &Who) -> Result<(Name, bool)> {
        self.read(|tx| {
            let person = who.person(tx)?;
            Ok((person.name, tx.login(person.id, true)?.is_some()))
        })
    }

    /// Sets up a login that counts once its first code confirms it. Until then any older one stays in force.
    pub fn begin_enrolment(&mut self, who: &Who, password: &Secret) -> Result<NewLogin> {
        let password_hash = hash_password(password)?;
        self.write(|tx| {
            let person = who.person(tx)?;
            if tx.login(person.id, true)?.is_some() {
                who.require_code(tx, &person, "enrolling again")?;
            }
            who.require_person_for_store(tx, &person, "enrolling")?;
            let mut login = Login::new(password_hash, os::random()?);
            let recovery_codes = login.issue_recovery_codes(os::random()?);
            tx.put_login(person.id, false, &login)?;
            Ok(NewLogin { authenticator: login.authenticator(&person.name)?, recovery_codes })
        })
    }

    pub fn confirm_enrolment(&mut self, who: &Who, code: &str) -> Result<Proof> {
        self.spend_code(who, code, false)
    }

    /// Spends a code. The proof covers all that one command or form then decides.
    pub fn verify_code(&mut self, who: &Who, code: &str) -> Result<Proof> {
        self.spend_code(who, code, true)
    }

    /// Runs `work`; if all that it lacks is a code, spends the one given and runs it again. `who` keeps the proof.
    pub fn with_code<T>(
        &mut self,
        who: &mut Who,
        code: &str,
        work: impl Fn(&mut Self, &Who) -> Result<T>,
    ) -> Result<T> {
        match work(self, who) {
            Err(error) if error.code == Code::CodeRequired && !code.trim().is_empty() => {
                who.proof = self.verify_code(who, code)?;
                work(self, who)
            }
            done => done,
        }
    }

    fn spend_code(&mut self, who: &Who, code: &str, confirmed: bool) -> Result<Proof> {
        let login_of = |tx: &Tx, person: &Person| {
            tx.login(person.id, confirmed)?.ok_or_else(|| match confirmed {
                true => Error::refused(Code::NotEnrolled, format!("{} has not enrolled", person.name))
                    .hint("run: permitctl enroll"),
                false => Error::input(Code::NotEnrolling, "no enrolment awaits a code")
                    .hint("start one: permitctl enroll --password-stdin"),
            })
        };
        // Committed first, so that killing the process cannot buy a free try.
        let person = self.write(|tx| {
            let person = who.person(tx)?;
            login_of(tx, &person)?;
            tx.set_tries(person.id, tx.tries(person.id)?.count(tx.now)?)?;
            Ok(person)
        })?;
        let right = self.write(|tx| {
            let mut login = login_of(tx, &person)?;
            if !login.spend(code, tx.now)? {
                record_login(tx, &who.account, &person, "a wrong code")?;
                return Ok(false);
            }
            tx.set_tries(person.id, Tries::default())?;
            if confirmed {
                tx.put_login(person.id, true, &login)?;
            } else {
                replace_login(tx, &who.account, &person, &login, "enrolled")?;
            }
            Ok(true)
        })?;
        right.then_some(Proof::Code(Verified(person.id))).ok_or_else(wrong_code)
    }
}

pub(super) fn wrong_code() -> Error {
    Error::refused(Code::WrongCode, "that code is wrong, or already used")
        .hint("wait for the authenticator's next code, or use a recovery code")
}

/// The key under which sign-in attempts are counted. It is a keyed digest, since people type passwords as names.
pub(super) fn tries_key(tx: &Tx, name: &Name) -> Result<Digest> {
    Ok(Digest::of_parts(&[b"sign-in", name.key().as_bytes()]).keyed(&tx.digest_key()?))
}

/// All that came of the old login ends with it: its sessions, an invitation, and any delay.
pub(super) fn replace_login(tx: &Tx, account: &str, person: &Person, login: &Login, how: &str) -> Result<()> {
    tx.replace_login(person.id, login)?;
    tx.shut_out(person.id)?;
    tx.set_tries(person.id, Tries::default())?;
    tx.set_sign_in_tries(tries_key(tx, &person.name)?, Tries::default())?;
    record_login(tx, account, person, how)
}

/// A login belongs to no one project, so it is recorded in the History of each of the person's projects.
pub(super) fn record_login(tx: &Tx, account: &str, person: &Person, what: &str) -> Result<()> {
    for (project, _) in tx.memberships(person.id)? {
        tx.record(project.id, [event(EventKind::Login, &person.name, account, json!({ "what": what }))])?;
    }
    Ok(())
}
