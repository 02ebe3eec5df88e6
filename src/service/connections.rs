//! Connections: one person's assistant, with scopes for each project.

use super::actor::Actor;
use super::closing::close_tokens;
use super::simulate::{calling_agent, holds};
use super::{Commit, Saved, Service, Who, policy};
use crate::analysis::Change;
use crate::approval::Status;
use crate::error::{Code, Error, Result};
use crate::guard::{Pause, PauseTarget};
use crate::model::text::{listed, shell_word};
use crate::model::{Digest, Mode, Name, ScopeName, Secret};
use crate::os;
use crate::policy::{Policy, Scope};
use crate::store::{Link, PersonId, Tx};
use serde::Serialize;
use std::collections::BTreeSet;

const KEY_PREFIX: &str = "pck_";

type Scopes = BTreeSet<ScopeName>;

#[derive(Debug, Clone, Serialize)]
pub struct ConnectionView {
    pub name: Name,
    pub person: Name,
    pub project: Name,
    pub mode: Mode,
    pub scopes: Scopes,
    pub agent: Option<Name>,
    pub paused: bool,
}

#[derive(Debug, Clone, Default)]
pub struct ConnectionEdit {
    pub mode: Option<Mode>,
    pub add: Vec<ScopeName>,
    pub remove: Vec<ScopeName>,
    /// The agent to tie it to. `Some(None)` removes the tie.
    pub agent: Option<Option<Name>>,
}

impl Service {
    pub fn connections(&mut self, who: &Who) -> Result<Vec<ConnectionView>> {
        self.read(|tx| {
            let actor = who.actor(tx)?;
            let scopes = tx.policy(actor.project.id)?.all_scopes();
            tx.links(actor.project.id, None)?.iter().map(|link| actor.view(tx, link, &scopes)).collect()
        })
    }

    pub fn connection(&mut self, who: &Who, name: &Name) -> Result<ConnectionView> {
        self.read(|tx| who.actor(tx)?.view_named(tx, name))
    }

    /// Connects a new assistant and gives its key, or brings the actor's existing one into this project.
    pub fn connect(
        &mut self,
        who: &Who,
        name: &Name,
        edit: &ConnectionEdit,
        commit: Commit,
    ) -> Result<(Saved, ConnectionView, Option<Secret>)> {
        self.transact(commit, |tx| {
            let actor = who.actor(tx)?;
            let person = &actor.member.person;
            let (connection, key) = match tx.connection_named(name)? {
                None => {
                    let (key, digest) = new_secret(KEY_PREFIX)?;
                    (tx.add_connection(name, person.id, digest)?, Some(key).filter(|_| !commit.is_dry()))
                }
                Some((id, owner)) if owner == person.id && tx.link(actor.project.id, id)?.is_none() => (id, None),
                Some(_) => {
                    return Err(Error::input(Code::AlreadyExists, format!("a connection named {name} already exists"))
                        .hint(format!(
                            "choose another name, or change it with: permitctl connection set {}",
                            shell_word(name)
                        )));
                }
            };
            let link = Link {
                project: actor.project.id,
                connection,
                name: name.clone(),
                member: actor.member.clone(),
                agent: None,
            };
            tx.put_link(&link)?;
            let made = Change::new(format!("connections.{name}"), (), "connected", true);
            let saved = actor.record_changes(tx, vec![made], Some(name))?.and(actor.edit_link(tx, &link, edit)?);
            who.require_code(tx, person, "connecting an assistant")?;
            Ok((saved, actor.view_named(tx, name)?, key))
        })
    }

    pub fn edit_connection(&mut self, who: &Who, name: &Name, edit: &ConnectionEdit, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| {
            let actor = who.actor(tx)?;
            actor.edit_link(tx, &actor.managed_link(tx, name)?, edit)
        })
    }

    /// Gives the connection a new key. The old one stops working, and its open tokens close.
    pub fn rotate(
        &mut self,
        who: &Who,
        name: &Name,
        commit: Commit,
    ) -> Result<(Saved, ConnectionView, Option<Secret>)> {
        self.transact(commit, |tx| {
            let actor = who.actor(tx)?;
            let link = actor.link(tx, name)?;
            actor.require_own(&link, "get its key")?;
            actor.require_person(tx, "getting a connection's key")?;
            let (key, digest) = new_secret(KEY_PREFIX)?;
            tx.set_connection_key(link.connection, digest)?;
            let saved = actor.in_each_project(tx, &link, |actor, link| {
                close_open_tokens(tx, link, "its connection's key was rotated")?;
                let change = Change::new(format!("connections.{}.key", link.name), "a secret", "a new secret", false);
                actor.record_changes(tx, vec![change], Some(&link.name))
            })?;
            Ok((saved, actor.view_named(tx, name)?, Some(key).filter(|_| !commit.is_dry())))
        })
    }

    /// Disconnects it from the named project. With no project named, its own person disconnects it from all.
    pub fn disconnect(&mut self, who: &Who, name: &Name, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| {
            if who.project.is_none() {
                for actor in who.actors(tx)? {
                    if let Some(link) = tx.link_named(actor.project.id, name)?.filter(|link| actor.is_person_of(link)) {
                        return actor.in_each_project(tx, &link, |actor, link| actor.disconnect(tx, link));
                    }
                }
            }
            let actor = who.actor(tx)?;
            actor.disconnect(tx, &actor.managed_link(tx, name)?)
        })
    }
}

impl Actor<'_> {
    pub fn view(&self, tx: &Tx, link: &Link, all: &[Scope]) -> Result<ConnectionView> {
        let scopes = tx.granted(link)?;
        Ok(ConnectionView {
            name: link.name.clone(),
            person: link.member.person.name.clone(),
            project: self.project.name.clone(),
            mode: link.member.access.mode_of(&scopes, all),
            scopes,
            agent: link.agent.clone(),
            paused: pause_on(link, &tx.pauses(link.project)?).is_some(),
        })
    }

    fn view_named(&self, tx: &Tx, name: &Name) -> Result<ConnectionView> {
        self.view(tx, &self.link(tx, name)?, &tx.policy(self.project.id)?.all_scopes())
    }

    pub fn manages(&self, link: &Link) -> bool {
        self.is_person_of(link) || self.is_owner()
    }

    pub fn require_own(&self, link: &Link, purpose: &str) -> Result<()> {
        if self.is_person_of(link) {
            return Ok(());
        }
        Err(Error::refused(
            Code::NotYourConnection,
            format!("only {}, who connected {}, can {purpose}", link.member.person.name, link.name),
        )
        .hint("an owner can narrow or remove it"))
    }

    /// Runs `work` in each project that the connection is linked to. It must be the actor's own connection.
    fn in_each_project(&self, tx: &Tx, link: &Link, work: impl Fn(&Actor, &Link) -> Result<Saved>) -> Result<Saved> {
        let mut saved = Saved::default();
        for (project, _) in tx.memberships(link.member.person.id)? {
            if let Some(link) = tx.link(project.id, link.connection)? {
                saved = saved.and(work(&Actor { who: self.who, project, member: link.member.clone() }, &link)?);
            }
        }
        Ok(saved)
    }

    fn edit_link(&self, tx: &Tx, link: &Link, edit: &ConnectionEdit) -> Result<Saved> {
        let policy = tx.policy(self.project.id)?;
        let before = tx.granted(link)?;
        let mut after = match edit.mode {
            None => before.clone(),
            Some(mode) => link.member.access.scopes_for(mode, &policy.all_scopes()),
        };
        for scope in &edit.add {
            after.insert(policy.scope(scope)?.name);
        }
        for scope in &edit.remove {
            after.remove(&policy.scope(scope)?.name);
        }
        let tie = edit.agent.as_ref().map(|agent| self.tie(tx, link, agent.as_ref())).transpose()?;
        if !after.is_subset(&before) {
            self.require_own(link, "widen it")?;
            require_held(link, &policy, after.difference(&before))?;
            self.who.require_code(tx, &self.member.person, "giving an assistant scopes")?;
        }
        Ok(self.regrant(tx, link, &before, &after)?.and(tie.unwrap_or_default()))
    }

    fn tie(&self, tx: &Tx, link: &Link, agent: Option<&Name>) -> Result<Saved> {
        self.owner("tie a connection to an agent")?;
        let (name, profile) = policy::agent(tx, self.project.id, agent)?;
        let tied = Link { agent: agent.and(Some(name)), ..link.clone() };
        tx.put_link(&tied)?;
        let (old_name, old_profile) = policy::agent(tx, self.project.id, link.agent.as_ref())?;
        let was_paused = PauseTarget::Agent(old_name);
        let leaves_a_pause = tx.pauses(self.project.id)?.iter().any(|pause| pause.target == was_paused);
        // Removing the tie always widens, since the caller may then name any agent.
        let widens = agent.is_none() || profile.is_wider_than(&old_profile) || leaves_a_pause;
        let change = Change::between(format_args!("connections.{}.agent", link.name), &link.agent, &tied.agent, widens);
        self.record_changes(tx, change.into_iter().collect(), Some(&link.name))
    }

    /// Replaces the connection's scopes, and records the change if there is one.
    pub fn regrant(&self, tx: &Tx, link: &Link, before: &Scopes, after: &Scopes) -> Result<Saved> {
        let widens = !after.is_subset(before);
        let Some(change) = Change::between(format_args!("connections.{}.scopes", link.name), before, after, widens)
        else {
            return Ok(Saved::default());
        };
        tx.put_grant(link, after)?;
        self.record_changes(tx, vec![change], Some(&link.name))
    }

    /// Takes from each connection the scopes that its person no longer holds. A later promotion does not return them.
    pub fn drop_lost_scopes(&self, tx: &Tx, of: Option<PersonId>, all: &[Scope]) -> Result<Saved> {
        let mut saved = Saved::default();
        for link in tx.links(self.project.id, of)? {
            let granted = tx.granted(&link)?;
            saved = saved.and(self.regrant(tx, &link, &granted, &(&granted & &link.member.access.held(all)))?);
        }
        Ok(saved)
    }

    pub fn disconnect(&self, tx: &Tx, link: &Link) -> Result<Saved> {
        close_open_tokens(tx, link, "its connection was removed")?;
        tx.remove_link(link)?;
        tx.set_disconnected_by_agent(link.project, self.who.agent_mark.is_some())?;
        let change = Change::new(format!("connections.{}", link.name), "connected", (), false)
            .detail(format!("in {}", self.project.name));
        self.record_changes(tx, vec![change], Some(&link.name))
    }
}

pub(super) fn pause_on<'p>(link: &Link, pauses: &'p [Pause]) -> Option<&'p Pause> {
    Pause::covering(pauses, Some(&calling_agent(Some(link), None)), Some(&link.name))
}

pub(super) fn require_held<'a>(
    link: &Link,
    policy: &Policy,
    scopes: impl Iterator<Item = &'a ScopeName>,
) -> Result<()> {
    let lacking: Vec<_> = scopes.filter(|scope| !holds(&link.member, policy, scope)).collect();
    let Some(first) = lacking.first() else {
        return Ok(());
    };
    let person = &link.member.person.name;
    Err(Error::refused(
        Code::ScopeNotHeld,
        format!("nothing was added: {person} does not hold {}", listed(&lacking, "or")),
    )
    .hint(format!(
        "ask an admin, who can run: permitctl member set {} --add {}",
        shell_word(person),
        shell_word(first)
    )))
}

fn close_open_tokens(tx: &Tx, link: &Link, why: &str) -> Result<()> {
    close_tokens(tx, link.project, Status::Disconnected, why, |token| token.connection == Some(link.connection))
}

/// A secret to hand out, and the digest that is stored in its place. 256 random bits need no slow hash.
pub(super) fn new_secret(prefix: &str) -> Result<(Secret, Digest)> {
    let key = format!("{prefix}{}", data_encoding::HEXLOWER.encode(&os::random::<32>()?));
    let digest = Digest::of(key.as_bytes());
    Ok((Secret::new(key), digest))
}
