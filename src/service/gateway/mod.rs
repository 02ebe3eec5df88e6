//! The use cases of the gateway, whose caller is a connection and not a person.

mod inventory;
mod offers;
mod review;
mod search;
mod tool_index;

pub use offers::Offer;
pub use review::{FieldChange, Redefinition};
pub use search::description;
pub use tool_index::{ToolIndex, View, lists_differ};

use super::connections::pause_on;
use super::{ConnectionRef, Service, Who};
use crate::error::Result;
use crate::guard::Pause;
use crate::model::{Digest, Name};
use crate::store::Project;

impl Service {
    pub fn public_url(&mut self) -> Result<Option<String>> {
        self.read(|tx| tx.public_url())
    }

    /// The connection of that name, if `who` may act for it.
    pub fn connection_named(&mut self, who: &Who, name: &Name) -> Result<ConnectionRef> {
        let link = self.read(|tx| who.actor(tx)?.managed_link(tx, name))?;
        Ok(ConnectionRef { project: link.project, connection: link.connection })
    }

    /// `None` alike for an unknown project and an unknown key.
    pub fn connection_with_key(&mut self, project: &Name, key: Digest) -> Result<Option<ConnectionRef>> {
        let holder = self.read(|tx| tx.key_holder(project, key))?;
        Ok(holder.map(|(project, connection)| ConnectionRef { project, connection }))
    }

    /// Every project, with the revision that each save raises.
    pub fn revisions(&mut self) -> Result<Vec<Project>> {
        self.read(|tx| tx.projects())
    }

    pub fn revision(&mut self, connection: ConnectionRef) -> Result<i64> {
        self.read(|tx| Ok(connection.load(tx)?.0.revision))
    }

    /// The pause that stops this connection's calls, if there is one.
    pub fn pause_of(&mut self, connection: ConnectionRef) -> Result<Option<Pause>> {
        self.read(|tx| Ok(pause_on(&connection.load(tx)?.1, &tx.pauses(connection.project)?).cloned()))
    }

    pub fn hold_seconds(&mut self, connection: ConnectionRef) -> Result<u32> {
        self.read(|tx| Ok(tx.settings(connection.project)?.hold_seconds))
    }
}
