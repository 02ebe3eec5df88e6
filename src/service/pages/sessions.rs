//! Signing in and out, and acting as the person who is signed in.

use super::digest_of;
use crate::approval::{SessionLifecycle, TokenText, Tries, beyond_sign_in, password_matches};
use crate::error::{Code, Error, ErrorKind, Result};
use crate::model::{Digest, Name, Secret, Time};
use crate::service::connections::new_secret;
use crate::service::login::{record_login, tries_key};
use crate::service::{Answer, Commit, Proof, Service, TokenView, Verified, Who};
use crate::store::{Person, Tx};

const TRIES_KEPT_SECONDS: i64 = 24 * 60 * 60;

/// As typed into the sign-in form.
pub struct Credentials<'a> {
    pub name: &'a str,
    pub password: Secret,
    pub code: &'a str,
}

/// A sign-in that was valid when it was looked up. Look it up again for each request.
pub struct Session {
    person: Person,
    account: String,
    digest: Digest,
    life: SessionLifecycle,
    proof: Proof,
    /// The seed of the page key. It takes the store's own key to compute, so the cookie does not give it away.
    key: Digest,
    /// When it was looked up.
    pub now: Time,
}

impl Session {
    pub fn person(&self) -> &Name {
        &self.person.name
    }

    pub fn who(&self, project: Option<&Name>) -> Who {
        Who { project: project.cloned(), ..acting(&self.person, &self.account, self.proof) }
    }

    /// A second secret of this sign-in, which the holder of its cookie cannot work out. Each `salt` gives another.
    pub fn key(&self, salt: &[u8]) -> Secret {
        Secret::new(data_encoding::HEXLOWER.encode(&Digest::of_parts(&[&self.key.0, salt]).0))
    }

    fn covers(&self, token: &TokenText) -> bool {
        self.life.covers(token, self.now)
    }

    /// Whether approving this request now would take a code.
    pub fn needs_code_for(&self, view: &TokenView) -> bool {
        beyond_sign_in(view.ticket.kind, view.money).is_some() && !self.covers(&view.ticket.token)
    }
}

impl Service {
    /// Gives the secret of a new session. Every failure looks the same, whoever has that name and whatever was wrong.
    pub fn sign_in(&mut self, account: &str, given: &Credentials, opened_for: Option<TokenText>) -> Result<Secret> {
        let wrong = || {
            Error::refused(Code::WrongSignIn, "the name, password or code is not right")
                .hint("each code works once, so wait for the next one")
        };
        let name: Name = given.name.parse().map_err(|_| wrong())?;
        // Sign-in tries are counted apart from tries at codes, so that a stranger who knows a name cannot hold up
        // that person's commands.
        let (key, person, hash) = self.write(|tx| {
            let key = tries_key(tx, &name)?;
            tx.forget_sign_in_tries_before(tx.now.plus_seconds(-TRIES_KEPT_SECONDS))?;
            tx.set_sign_in_tries(key, tx.sign_in_tries(key)?.count(tx.now)?)?;
            let person = tx.person_named(&name)?;
            let hash = person.as_ref().map(|person| password_hash(tx, person)).transpose()?.flatten();
            Ok((key, person, hash))
        })?;
        let is_right = password_matches(&given.password, hash.as_deref());
        let person = person.ok_or_else(wrong)?;
        if !is_right {
            self.write(|tx| record_login(tx, account, &person, "a wrong password"))?;
            return Err(wrong());
        }
        self.verify_code(&acting(&person, account, Proof::None), given.code)
            .map_err(|error| if error.kind == ErrorKind::Failed { error } else { wrong() })?;
        self.write(|tx| {
            // The login may have been replaced while the password was hashed.
            if password_hash(tx, &person)? != hash {
                return Err(wrong());
            }
            tx.set_sign_in_tries(key, Tries::default())?;
            start_session(tx, account, &person, opened_for)
        })
    }

    pub fn session(&mut self, account: &str, secret: &Secret) -> Result<Option<Session>> {
        self.check_clock()?;
        let digest = digest_of(secret);
        let found = self.read_timed(|tx| {
            let (key, proof) = (Digest::of_parts(&[b"page key", &digest.0]).keyed(&tx.digest_key()?), Proof::SignedIn);
            let session =
                |(person, life)| Session { person, account: account.to_owned(), digest, life, proof, key, now: tx.now };
            Ok(tx.session(digest)?.map(session))
        })?;
        if found.as_ref().is_some_and(|session| session.life.is_over(session.now)) {
            self.write(|tx| tx.remove_session(digest))?;
            return Ok(None);
        }
        Ok(found)
    }

    /// Spends a code of the session's person. It then covers whatever this request does.
    pub fn confirm_session(&mut self, session: &mut Session, code: &str) -> Result<()> {
        session.proof = self.verify_code(&session.who(None), code)?;
        Ok(())
    }

    pub fn sign_out(&mut self, session: &Session) -> Result<()> {
        self.write(|tx| {
            tx.remove_session(session.digest)?;
            record_login(tx, &session.account, &session.person, "signed out")
        })
    }

    /// Decides one request. The sign-in's code counts here if the person signed in on the way to this request.
    pub fn answer_in(&mut self, session: &Session, token: &TokenText, answer: &Answer, code: &str) -> Result<()> {
        let proof = if session.covers(token) { Proof::Code(Verified(session.person.id)) } else { session.proof };
        self.with_code(&mut acting(&session.person, &session.account, proof), code, |service, who| {
            service.answer(who, std::slice::from_ref(token), answer, Commit::Now).map(drop)
        })
    }
}

fn acting(person: &Person, account: &str, proof: Proof) -> Who {
    Who { person: Some(person.name.clone()), proof, ..Who::on_account(account) }
}

fn password_hash(tx: &Tx, person: &Person) -> Result<Option<String>> {
    Ok(tx.login(person.id, true)?.map(|login| login.password_hash))
}

pub(super) fn start_session(tx: &Tx, account: &str, person: &Person, opened_for: Option<TokenText>) -> Result<Secret> {
    let (secret, digest) = new_secret("")?;
    tx.remove_sessions_started_by(tx.now.plus_seconds(-SessionLifecycle::SECONDS))?;
    tx.add_session(digest, person.id, &SessionLifecycle { started_at: tx.now, opened_for })?;
    record_login(tx, account, person, "signed in")?;
    Ok(secret)
}
