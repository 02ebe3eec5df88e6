//! The use cases of the gateway, whose caller is a connection and not a person.

mod inventory;
mod offers;
mod recall;
mod relay;
mod review;
mod search;
mod tool_index;

pub use offers::Offer;
pub(super) use recall::Recall;
pub use relay::{Ending, Outcome, Relayed, Ruled, Running, closed};
pub use review::{FieldChange, Redefinition};
pub use search::description;
pub use tool_index::{ToolIndex, View, lists_differ};

use super::connections::pause_on;
use super::requests::Requester;
use super::{Origin, Service, Who};
use crate::approval::{self, Kind, TokenText};
use crate::error::{Code, Error, Result};
use crate::guard::Pause;
use crate::model::{Digest, Name, Secret};
use crate::store::{ConnectionId, Link, Project, ProjectId, Tx};

/// The code of the error for a connection that is gone, or whose key has been replaced.
pub const DISCONNECTED: Code = Code::Disconnected;

/// A connection in one project. It says who calls, and nothing of what they may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ConnectionRef {
    pub project: ProjectId,
    pub connection: ConnectionId,
}

/// What the `notify` webhook is told of a request.
pub struct Notice {
    pub url: Secret,
    pub summary: String,
}

impl ConnectionRef {
    fn of(link: &Link) -> Self {
        Self { project: link.project, connection: link.connection }
    }

    pub fn origin(self, account: &str) -> Origin<'_> {
        Origin::Assistant { project: self.project, connection: self.connection, account }
    }

    pub(super) fn asker(self, tx: &Tx, account: &str) -> Result<Requester> {
        let (project, link) = self.place(tx)?;
        Requester::new(tx, project, link.member.clone(), Some(link), account)
    }

    fn place(self, tx: &Tx) -> Result<(Project, Link)> {
        tx.project(self.project)?.zip(tx.link(self.project, self.connection)?).ok_or_else(disconnected)
    }
}

fn disconnected() -> Error {
    Error::refused(DISCONNECTED, "this assistant has been disconnected").hint("its person can connect it again")
}

impl Service {
    pub fn public_url(&mut self) -> Result<Option<String>> {
        self.read(|tx| tx.public_url())
    }

    /// A connection that `who` may act for.
    pub fn seat(&mut self, who: &Who, connection: &Name) -> Result<ConnectionRef> {
        self.read(|tx| Ok(ConnectionRef::of(&who.actor(tx)?.managed_link(tx, connection)?)))
    }

    /// `None` alike for an unknown project and an unknown key.
    pub fn seat_with_key(&mut self, project: &Name, key: Digest) -> Result<Option<ConnectionRef>> {
        Ok(self.store.key_holder(project, key)?.map(|(project, connection)| ConnectionRef { project, connection }))
    }

    /// Every project, with the revision that tells whether anything in it has changed.
    pub fn revisions(&mut self) -> Result<Vec<Project>> {
        self.read(|tx| tx.projects())
    }

    pub fn revision(&mut self, seat: ConnectionRef) -> Result<i64> {
        self.read(|tx| Ok(seat.place(tx)?.0.revision))
    }

    /// The pause that stops this connection's calls, if there is one.
    pub fn pause_of(&mut self, seat: ConnectionRef) -> Result<Option<Pause>> {
        self.read(|tx| Ok(pause_on(&seat.place(tx)?.1, &tx.pauses(seat.project)?).cloned()))
    }

    pub fn hold_seconds(&mut self, seat: ConnectionRef) -> Result<u32> {
        self.read(|tx| Ok(tx.settings(seat.project)?.hold_seconds))
    }

    /// `None` unless the token is a signature request in a project with a webhook.
    pub fn notice(&mut self, token: &TokenText) -> Result<Option<Notice>> {
        self.read(|tx| {
            let Some(token) = tx.token(token)?.filter(|token| token.request.kind() == Kind::Signature) else {
                return Ok(None);
            };
            let found = tx.notify_url(token.project)?.zip(tx.project(token.project)?);
            Ok(found.map(|(url, project)| Notice {
                url,
                summary: approval::summary(&token.asking, &project.name, &token.request),
            }))
        })
    }

    /// For an event loop, which must never wait: a locked store is an error at once, and checkpoints are left to
    /// [`Self::checkpoint`] on another connection. `on_commit` hears how many pages the log then has.
    pub fn without_waiting(mut self, on_commit: impl Fn(u32) + Send + 'static) -> Result<Self> {
        self.store.never_wait(on_commit)?;
        Ok(self)
    }

    pub fn checkpoint(&mut self) -> Result<()> {
        self.store.checkpoint()
    }
}
