//! The use cases that every front shares. Each is one transaction, History included.
//!
//! The service is synchronous. It holds no transaction across a prompt, a password hash or a call to a server.

mod actor;
mod backup;
mod call;
mod clock;
mod connections;
pub mod gateway;
mod history;
mod login;
mod members;
pub mod pages;
mod pauses;
mod policy;
mod pool;
mod projects;
mod requests;
mod save;
mod simulate;
mod token_view;
mod tokens;

pub use actor::{Proof, Verified, Who};
pub use call::{Call, Guarded, Intent, Origin};
pub use connections::{ConnectionEdit, ConnectionView};
pub use history::{HistoryEntry, HistoryQuery, Verification};
pub use members::{MemberEdit, MemberView};
pub use policy::Applying;
pub use pool::Pool;
pub use projects::{ProjectSummary, ProjectView};
pub use requests::{DEFAULT_PUBLIC_URL, Ticket, Wanted};
pub use save::{Commit, Saved};
pub use simulate::{Assistant, Query, Snapshot, simulate};
pub use token_view::{LastRun, TokenView};
pub use tokens::Answer;

use crate::error::Result;
use crate::model::Time;
use crate::store::{Durability, Store, Tx};
use std::path::Path;

pub struct Service {
    store: Store,
    clock: Box<dyn Fn() -> Time + Send>,
    recall: gateway::Recall,
}

impl Service {
    pub fn open(path: &Path) -> Result<Self> {
        Store::open(path).map(Self::on)
    }

    pub fn create(path: &Path) -> Result<Self> {
        Store::create(path).map(Self::on)
    }

    fn on(store: Store) -> Self {
        Self { store, clock: Box::new(Time::now), recall: Default::default() }
    }

    /// Takes the time from `clock` in place of the system.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> Time + Send + 'static) -> Self {
        Self { clock: Box::new(clock), ..self }
    }

    /// Moves every commit into the store's own file. `false` if another process was in the way.
    pub fn empty_log(&mut self) -> Result<bool> {
        self.store.empty_log()
    }

    fn read<T>(&mut self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        work(&self.store.begin_read((self.clock)())?)
    }

    fn begin_write(&mut self, durability: Durability) -> Result<Tx<'_>> {
        // SQLite tells only of others' writes. Work that changes no permission takes this out first, and puts it back.
        self.recall = Default::default();
        let mut tx = self.store.begin_write(durability, &self.clock)?;
        clock::keep_time(&mut tx)?;
        Ok(tx)
    }

    /// Commits, safe from a power cut, if `work` succeeds.
    fn write<T>(&mut self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let tx = self.begin_write(Durability::PowerCut)?;
        let done = work(&tx)?;
        tx.commit()?;
        // While another process has the store open, a commit stays in the write-ahead log. A plain copy of the file
        // would miss it, and a removed secret would linger there. If this fails, a later checkpoint does it.
        let _ = self.store.empty_log();
        Ok(done)
    }
}
