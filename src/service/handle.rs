//! An open store, and the transactions that every use case runs in.

use super::clock::{is_set_back, keep_time};
use crate::error::Result;
use crate::model::Time;
use crate::store::{Durability, Store, Tx};
use std::path::Path;

pub struct Service {
    pub(super) store: Store,
    pub(super) clock: Box<dyn Fn() -> Time + Send>,
}

impl Service {
    pub fn open(path: &Path) -> Result<Self> {
        Store::open(path).map(Self::on)
    }

    pub fn create(path: &Path) -> Result<Self> {
        Store::create(path).map(Self::on)
    }

    pub(super) fn on(store: Store) -> Self {
        Self { store, clock: Box::new(Time::now) }
    }

    /// Takes the time from `clock` in place of the system.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> Time + Send + 'static) -> Self {
        Self { clock: Box::new(clock), ..self }
    }

    /// For an event loop, which must never wait: a locked store is then an error at once.
    pub fn without_waiting(mut self) -> Result<Self> {
        self.store.never_wait()?;
        Ok(self)
    }

    /// Moves every commit into the store's own file. `false` if another process was in the way.
    pub fn empty_log(&mut self) -> Result<bool> {
        self.store.empty_log()
    }

    pub(super) fn read<T>(&mut self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        work(&self.store.begin_read((self.clock)())?)
    }

    pub(super) fn begin_write(&mut self, durability: Durability) -> Result<Tx<'_>> {
        let mut tx = self.store.begin_write(durability, &self.clock)?;
        keep_time(&mut tx)?;
        Ok(tx)
    }

    /// Commits, safe from a power cut, if `work` succeeds.
    pub(super) fn write<T>(&mut self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let tx = self.begin_write(Durability::PowerCut)?;
        let done = work(&tx)?;
        tx.commit()?;
        // While another process has the store open, a commit stays in the write-ahead log. A plain copy of the file
        // would miss it, and a removed secret would linger there. If this fails, a later checkpoint does it.
        let _ = self.store.empty_log();
        Ok(done)
    }

    /// Reads at the later of the system's time and the store's.
    ///
    /// The reader may be told that a token has expired. The store then keeps that time, so that the token stays expired
    /// if the system clock goes back.
    pub(super) fn read_timed<T>(&mut self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let mut tx = self.store.begin_read((self.clock)())?;
        let seen = tx.clock()?;
        tx.now = tx.now.max(seen);
        let (done, has_expired) = (work(&tx), tx.any_token_expired_since(seen)?);
        drop(tx);
        if has_expired {
            // A failure is harmless: a store that cannot be written cannot approve anything either.
            let _ = self.write(|tx| tx.set_clock());
        }
        done
    }

    /// Call before a read that lets someone in. Only a write notices a clock that was set back, and ends sessions.
    pub(super) fn check_clock(&mut self) -> Result<()> {
        if self.read(|tx| Ok(is_set_back(tx.now, tx.clock()?)))? {
            self.write(|_| Ok(()))?;
        }
        Ok(())
    }

    /// Once someone is told that an invitation expired at `time`, the store must know that this time has come.
    pub(super) fn remember(&mut self, time: Time) -> Result<()> {
        if self.read(|tx| tx.clock())? < time {
            self.write(|tx| tx.set_clock())?;
        }
        Ok(())
    }
}
