//! Who acts, in which project, and what they have proved.

use crate::error::{Code, Error, Result};
use crate::model::text::{listed, shell_word};
use crate::model::{Name, Role, unknown};
use crate::store::{Event, EventKind, Link, Member, Person, PersonId, Project, ProjectId, Tx};
use serde::Serialize;

/// Who acts, as the command line or a page gives it. Each use case looks it up again, inside its own transaction.
#[derive(Debug, Clone)]
pub struct Who {
    pub project: Option<Name>,
    /// Without one, the person that `init` tied to `account`.
    pub person: Option<Name>,
    pub account: String,
    pub proof: Proof,
    /// The variable that shows that an AI agent runs this command. Access to the store then proves nothing.
    pub agent_mark: Option<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Proof {
    /// Access to the store file, and no more.
    None,
    /// Signed in on the pages, which took a code earlier.
    SignedIn,
    Code(Verified),
}

/// A code of this person's was just spent. Only the service can make one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Verified(pub(super) PersonId);

pub(super) struct Actor<'w> {
    pub who: &'w Who,
    pub project: Project,
    pub member: Member,
}

/// Proof that the actor owns the project. Writes that only an owner may make take one.
#[derive(Clone, Copy)]
pub(super) struct Owner<'a>(&'a Actor<'a>);

impl<'a> std::ops::Deref for Owner<'a> {
    type Target = Actor<'a>;
    fn deref(&self) -> &Actor<'a> {
        self.0
    }
}

impl Who {
    /// Whoever is tied to this OS account, in the only project that fits.
    pub fn on_account(account: impl Into<String>) -> Self {
        Self { project: None, person: None, account: account.into(), proof: Proof::None, agent_mark: None }
    }

    /// The person, or those tied to the account, earliest first. Never empty.
    pub(super) fn people(&self, tx: &Tx) -> Result<Vec<Person>> {
        let people = match &self.person {
            Some(name) => tx.person_named(name)?.into_iter().collect(),
            None => tx.people_on_account(&self.account)?,
        };
        if !people.is_empty() {
            return Ok(people);
        }
        let known: Vec<Name> = tx.people()?.into_iter().map(|person| person.name).collect();
        Err(match &self.person {
            _ if known.is_empty() => {
                Error::input(Code::NoProject, "the store has no project yet").hint("run: permitctl init PROJECT")
            }
            Some(name) => unknown(Code::UnknownPerson, "person", name.as_str(), known),
            None => {
                Error::input(Code::UnknownPerson, format!("no person is tied to the OS account '{}'", self.account))
                    .hint(format!("say who acts, as in: --as {}", shell_word(&known[0])))
            }
        })
    }

    /// The one person who acts, where no single project is needed.
    pub(super) fn person(&self, tx: &Tx) -> Result<Person> {
        match self.project {
            Some(_) => Ok(self.actor(tx)?.member.person),
            None => Ok(self.people(tx)?.remove(0)),
        }
    }

    /// One for each project that fits.
    pub(super) fn actors(&self, tx: &Tx) -> Result<Vec<Actor<'_>>> {
        let people = self.people(tx)?;
        let mut actors: Vec<Actor> = Vec::new();
        for person in &people {
            let places = match &self.project {
                Some(name) => tx.membership(person.id, name)?.into_iter().collect(),
                None => tx.memberships(person.id)?,
            };
            for (project, access) in places {
                if actors.iter().all(|actor| actor.project.id != project.id) {
                    actors.push(Actor { who: self, project, member: Member { person: person.clone(), access } });
                }
            }
        }
        match &self.project {
            Some(name) if actors.is_empty() => Err(match tx.project_named(name)? {
                Some(project) => {
                    Error::refused(Code::NotAMember, format!("{} is not a member of {}", people[0].name, project.name))
                        .hint("ask one of its owners, or act as a member with --as NAME")
                }
                None => unknown(
                    Code::UnknownProject,
                    "project",
                    name.as_str(),
                    tx.projects()?.iter().map(|project| &project.name),
                ),
            }),
            _ => Ok(actors),
        }
    }

    pub(super) fn actor(&self, tx: &Tx) -> Result<Actor<'_>> {
        <[Actor; 1]>::try_from(self.actors(tx)?).map(|[only]| only).map_err(|several| {
            let names = listed(several.iter().map(|actor| &actor.project.name), "and");
            Error::input(Code::AmbiguousProject, format!("more than one project fits: {names}"))
                .hint("choose with --project NAME or PERMITCTL_PROJECT")
        })
    }

    /// Fails with the code `code_required` or `not_enrolled`, on which a front can ask and try again.
    pub(super) fn require_code(&self, tx: &Tx, person: &Person, purpose: &str) -> Result<()> {
        if tx.is_dry_run || self.proof == Proof::Code(Verified(person.id)) {
            return Ok(());
        }
        let login = tx.login(person.id, true)?;
        if let Some(mark) = self.agent_mark {
            let message = format!(
                "nothing was saved: an AI agent runs this shell ({mark} is set), so {purpose} takes a person's code"
            );
            return Err(Error::refused(if login.is_some() { Code::CodeRequired } else { Code::NotEnrolled }, message)
                .hint("do not look for another way; ask your person, who can do this in their own terminal"));
        }
        Err(match login {
            Some(_) => Error::refused(
                Code::CodeRequired,
                format!("{purpose} takes a code from {}'s authenticator", person.name),
            )
            .hint("give it with --code"),
            None => Error::refused(
                Code::NotEnrolled,
                format!("{purpose} takes a code, and {} has not enrolled", person.name),
            )
            .hint("run `permitctl enroll`, then give the code with --code"),
        })
    }

    /// As [`Actor::require_person`], for what reaches every project of the store: logins, backups and `public_url`.
    pub(super) fn require_person_for_store(&self, tx: &Tx, person: &Person, purpose: &str) -> Result<()> {
        self.require_code_of_agent(tx, None, person, purpose)
    }

    /// Until an assistant is connected there is nothing for it to get round, so an agent may do the set-up.
    fn require_code_of_agent(&self, tx: &Tx, within: Option<ProjectId>, person: &Person, purpose: &str) -> Result<()> {
        if self.agent_mark.is_some() && tx.guards_an_assistant(within)? {
            return self.require_code(tx, person, purpose);
        }
        Ok(())
    }
}

impl Actor<'_> {
    /// For anything by which an agent could free itself. In an agent's shell it takes the actor's code.
    pub fn require_person(&self, tx: &Tx, purpose: &str) -> Result<()> {
        self.who.require_code_of_agent(tx, Some(self.project.id), &self.member.person, purpose)
    }

    pub fn is_owner(&self) -> bool {
        self.member.access.role == Role::Owner
    }

    pub fn owner(&self, purpose: &str) -> Result<Owner<'_>> {
        if self.is_owner() {
            return Ok(Owner(self));
        }
        let Member { person, access } = &self.member;
        let message =
            format!("only an owner of {} can {purpose}, and {} is its {}", self.project.name, person.name, access.role);
        Err(Error::refused(Code::OwnerOnly, message).hint("ask an owner; `permitctl member list` names them"))
    }

    pub fn link(&self, tx: &Tx, name: &Name) -> Result<Link> {
        match tx.link_named(self.project.id, name)? {
            Some(link) => Ok(link),
            None => {
                let known = tx.links(self.project.id, None)?;
                Err(unknown(Code::UnknownConnection, "connection", name.as_str(), known.iter().map(|link| &link.name)))
            }
        }
    }

    pub fn is_person_of(&self, link: &Link) -> bool {
        link.member.person.id == self.member.person.id
    }

    /// A connection that is the actor's own, or any if the actor is an owner.
    pub fn managed_link(&self, tx: &Tx, name: &Name) -> Result<Link> {
        let link = self.link(tx, name)?;
        if !self.is_person_of(&link) {
            self.owner("use or change someone else's connection")?;
        }
        Ok(link)
    }

    pub fn event(&self, kind: EventKind, detail: impl Serialize) -> Event {
        event(kind, &self.member.person.name, &self.who.account, detail)
    }
}

pub(super) fn event(kind: EventKind, person: &Name, account: &str, detail: impl Serialize) -> Event {
    Event {
        kind,
        person: person.to_string(),
        account: account.to_owned(),
        connection: None,
        tool: None,
        token: None,
        arguments: None,
        ran: false,
        detail: serde_json::to_string(&detail).unwrap_or_default(),
    }
}
