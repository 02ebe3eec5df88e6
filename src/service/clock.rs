//! Time in the store never runs backward, so nothing expired comes back to life.

use super::closing::close_tokens;
use crate::approval::Status;
use crate::error::Result;
use crate::model::Time;
use crate::store::Tx;

/// A step back this small is a correction, and time stands still until the clock catches up.
const TOLERANCE_SECONDS: i64 = 60;

pub(super) fn is_set_back(now: Time, seen: Time) -> bool {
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
