//! Who makes a call: a person with access to the store, or an assistant's connection.

use super::Who;
use super::actor::event;
use crate::error::{Code, Error, Result};
use crate::model::{Digest, Name};
use crate::store::{ConnectionId, Event, EventKind, Link, Member, Project, ProjectId, Token, Tx};
use serde::Serialize;

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// Someone with access to the store, perhaps on behalf of a connection.
    Person { who: &'a Who, connection: Option<&'a Name> },
    /// A connection that a gateway has identified. If it showed a `key`, that must still be its key.
    Assistant { connection: ConnectionRef, key: Option<Digest>, account: &'a str },
}

/// A connection in one project. It says who calls, and nothing of what they may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ConnectionRef {
    pub project: ProjectId,
    pub connection: ConnectionId,
}

/// An [`Origin`], looked up in the current transaction.
pub(super) struct Requester {
    pub project: Project,
    pub member: Member,
    pub link: Option<Link>,
    pub account: String,
}

fn disconnected() -> Error {
    Error::refused(Code::Disconnected, "this assistant has been disconnected").hint("its person can connect it again")
}

impl Origin<'_> {
    pub(super) fn requester(self, tx: &Tx) -> Result<Requester> {
        match self {
            Self::Person { who, connection } => {
                let actor = who.actor(tx)?;
                let link = connection.map(|name| actor.managed_link(tx, name)).transpose()?;
                let member = link.as_ref().map_or(actor.member, |link| link.member.clone());
                Ok(Requester { project: actor.project, member, link, account: who.account.clone() })
            }
            Self::Assistant { connection, key, account } => {
                if key.is_some() && key != tx.connection_key(connection.connection)? {
                    return Err(disconnected());
                }
                connection.requester(tx, account)
            }
        }
    }
}

impl ConnectionRef {
    pub(super) fn requester(self, tx: &Tx, account: &str) -> Result<Requester> {
        let (project, link) = self.load(tx)?;
        Ok(Requester { project, member: link.member.clone(), link: Some(link), account: account.to_owned() })
    }

    pub(super) fn load(self, tx: &Tx) -> Result<(Project, Link)> {
        tx.project(self.project)?.zip(tx.link(self.project, self.connection)?).ok_or_else(disconnected)
    }
}

impl Requester {
    /// Identifies the caller that a token is bound to.
    pub fn caller_key(&self, agent: &Name) -> String {
        let connection = self.link.as_ref().map(|link| link.connection);
        Token::caller_key(self.project.id, connection, self.member.person.id, agent.key())
    }

    pub fn event(&self, kind: EventKind, detail: impl Serialize) -> Event {
        let connection = self.link.as_ref().map(|link| link.name.to_string());
        Event { connection, ..event(kind, &self.member.person.name, &self.account, detail) }
    }
}
