//! One-time links on which a member enrols.

use super::digest_of;
use super::sessions::start_session;
use crate::analysis::Change;
use crate::approval::{Authenticator, Login, hash_password};
use crate::error::{Code, Error, Result};
use crate::model::{Name, Role, Secret, Time};
use crate::os;
use crate::service::connections::new_secret;
use crate::service::login::{replace_login, wrong_code};
use crate::service::{Commit, DEFAULT_PUBLIC_URL, Saved, Service, Who};
use crate::store::pages::Invitation;
use crate::store::{Person, ProjectId, Tx};
use serde::Serialize;

const INVITATION_MINUTES: u32 = 24 * 60;

/// What the owner is handed.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Invited {
    pub name: Name,
    /// `None` on a dry run.
    pub invite_url: Option<String>,
    pub expires_at: Time,
    #[serde(flatten)]
    pub saved: Saved,
}

/// What the holder of the link sees.
pub struct InvitationView {
    pub person: Name,
    pub inviter: Name,
    pub project: Name,
    pub replaces_login: bool,
    /// Once a password is chosen, and only for the browser that chose it.
    pub authenticator: Option<Authenticator>,
}

impl Service {
    /// Signs the member out, since a lost phone may be signed in. Their login stays in force until the link is used.
    pub fn invite(&mut self, who: &Who, name: &Name, commit: Commit) -> Result<Invited> {
        self.transact(commit, |tx| {
            let actor = who.actor(tx)?;
            let owner = actor.owner("invite members")?;
            let (person, inviter) = (owner.member_named(tx, name)?.person, owner.member.person.clone());
            if !may_invite(tx, &inviter, &person, owner.project.id)? {
                let message = format!("{name} is also in a project that {} does not own", inviter.name);
                return Err(Error::refused(Code::OwnerOnly, message)
                    .hint("one login serves them all, so ask someone who owns each of those projects"));
            }
            who.require_person_for_store(tx, &inviter, "inviting")?;
            let public_url = tx.public_url()?;
            let mut notes = vec![format!("whoever opens this link can sign in as {name}, so send it in private")];
            if tx.login(person.id, true)?.is_some() {
                notes.push(format!("{name} is signed out, and their present login works until the link is used"));
            }
            if public_url.is_none() {
                notes.push("with no public_url, it opens only on this machine, while `permitctl serve` runs".into());
            }
            let change = Change::new(format!("members.{}.login", person.name), (), "invited", false);
            let saved = owner.record_changes(tx, vec![change], None)?.and(Saved::new(Vec::new(), notes));
            tx.shut_out(person.id)?;
            let (secret, digest) = new_secret("")?;
            let link = format!("{}/enroll/{}", public_url.as_deref().unwrap_or(DEFAULT_PUBLIC_URL), secret.expose());
            let (name, expires_at) = (person.name.clone(), tx.now.plus_minutes(INVITATION_MINUTES));
            tx.put_invitation(
                digest,
                &Invitation { person, inviter, project: owner.project.id, expires_at, begun: None },
            )?;
            Ok(Invited { name, invite_url: Some(link).filter(|_| !commit.is_dry()), expires_at, saved })
        })
    }

    pub fn invitation(&mut self, link: &Secret, browser: &Secret) -> Result<InvitationView> {
        self.check_clock()?;
        if let Some(expired_at) = self.read_timed(|tx| {
            Ok(tx.invitation(digest_of(link))?.map(|found| found.expires_at).filter(|end| *end <= tx.now))
        })? {
            self.remember(expired_at)?;
        }
        self.read_timed(|tx| {
            let invitation = open_invitation(tx, link)?;
            let login = begun_in(&invitation, browser);
            Ok(InvitationView {
                project: tx.project(invitation.project)?.ok_or_else(no_invitation)?.name,
                replaces_login: tx.login(invitation.person.id, true)?.is_some(),
                authenticator: login.map(|login| login.authenticator(&invitation.person.name)).transpose()?,
                person: invitation.person.name,
                inviter: invitation.inviter.name,
            })
        })
    }

    /// Chooses the password, and makes a new authenticator key to go with it.
    pub fn begin_invited(&mut self, link: &Secret, browser: &Secret, password: &Secret) -> Result<()> {
        // The link is checked first, so that a made-up one costs no password hash.
        self.invitation(link, browser)?;
        let begun = Some((digest_of(browser), Login::new(hash_password(password)?, os::random()?)));
        self.write(|tx| tx.put_invitation(digest_of(link), &Invitation { begun, ..open_invitation(tx, link)? }))
    }

    /// Uses the link up, and gives a session and the recovery codes.
    ///
    /// Tries are not counted: only the browser that was shown the key can make one.
    pub fn confirm_invited(
        &mut self,
        account: &str,
        link: &Secret,
        browser: &Secret,
        code: &str,
    ) -> Result<(Secret, Vec<String>)> {
        self.write(|tx| {
            let invitation = open_invitation(tx, link)?;
            let mut login = begun_in(&invitation, browser)
                .ok_or_else(|| Error::input(Code::NotEnrolling, "no password has been chosen in this browser yet"))?;
            if !login.spend(code, tx.now)? {
                return Err(wrong_code().hint("enter the one that the app shows now"));
            }
            let recovery_codes = login.issue_recovery_codes(os::random()?);
            let how = format!("enrolled, invited by {}", invitation.inviter.name);
            replace_login(tx, account, &invitation.person, &login, &how)?;
            Ok((start_session(tx, account, &invitation.person, None)?, recovery_codes))
        })
    }
}

/// The inviter could use the link to sign in as `person`, so they must own every project that `person` is in.
fn may_invite(tx: &Tx, inviter: &Person, person: &Person, project: ProjectId) -> Result<bool> {
    let mut owned = tx.memberships(inviter.id)?;
    owned.retain(|(_, access)| access.role == Role::Owner);
    let owns = |id| owned.iter().any(|(project, _)| project.id == id);
    Ok(owns(project) && (inviter == person || tx.memberships(person.id)?.iter().all(|(project, _)| owns(project.id))))
}

/// The inviter's right is checked at each use, since either person's projects may have changed.
fn open_invitation(tx: &Tx, link: &Secret) -> Result<Invitation> {
    match tx.invitation(digest_of(link))? {
        Some(found) if tx.now < found.expires_at && may_invite(tx, &found.inviter, &found.person, found.project)? => {
            Ok(found)
        }
        _ => Err(no_invitation()),
    }
}

fn begun_in(invitation: &Invitation, browser: &Secret) -> Option<Login> {
    invitation.begun.clone().filter(|(chosen_in, _)| *chosen_in == digest_of(browser)).map(|(_, login)| login)
}

fn no_invitation() -> Error {
    Error::refused(Code::UnknownInvitation, "this invitation was used, has expired or was withdrawn")
        .hint("ask an owner of the project for a new one")
}
