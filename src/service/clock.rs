//! Time in the store never runs backward, so nothing expired comes back to life.

use super::Service;
use super::requests::close_tokens;
use crate::approval::Status;
use crate::error::Result;
use crate::model::Time;
use crate::store::Tx;

/// A step back this small is a correction, and time stands still until the clock catches up.
const TOLERANCE_SECONDS: i64 = 60;

fn is_set_back(now: Time, seen: Time) -> bool {
    now.plus_seconds(TOLERANCE_SECONDS) < seen
}

pub(super) fn keep_time(tx: &mut Tx) -> Result<()> {
    let seen = tx.clock()?;
    if is_set_back(tx.now, seen) {
        return start_over(tx);
    }
    tx.now = tx.now.max(seen);
    // Once a second at most, so a busy gateway does not pay for it on each call.
    if tx.now >= seen.plus_seconds(1) {
        tx.set_clock()?;
        tx.erase_arguments(tx.now)?;
    }
    Ok(())
}

/// No one can tell how much time has really passed, so all that is open ends, and the new time is taken as true.
fn start_over(tx: &Tx) -> Result<()> {
    for project in tx.projects()? {
        close_tokens(tx, project.id, Status::Expired, "the system clock was set back", |_| true)?;
    }
    tx.shut_everyone_out()?;
    tx.forget_future()?;
    tx.forget_future_sign_in_tries()?;
    tx.set_clock()
}

impl Service {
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
            // A store that cannot be written can still be read, and approves nothing.
            let _ = self.write(|tx| tx.set_clock());
        }
        done
    }

    /// Before a read that lets someone in: with no write to notice a clock set back, their time would stand still.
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
