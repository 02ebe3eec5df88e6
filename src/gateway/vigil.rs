//! Keeping the event loop awake for a moment around each call, where that pays.
//!
//! Waking a sleeping processor takes longer than guarding and recording a call, and a call would pay for it twice.
//! But waiting awake for someone slow is waste, and on a crowded host it holds them up.

use super::lock;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::Notify;

/// Time for a quick server to answer, or a busy client to call again. It is also the most that is wasted if neither does.
const LENGTH: Duration = Duration::from_micros(200);
/// A vigil in vain costs about as much as so many good ones gain.
const MISS: u8 = 4;
/// Past this debt, only one wait in `PROBE` is spent awake, to learn whether it pays again.
const CREDIT: u8 = 2 * MISS;
const PROBE: u8 = 32;

#[derive(Default)]
pub struct Vigil {
    watch: Mutex<Watch>,
    nudge: Notify,
}

#[derive(Clone, Copy)]
pub enum Party {
    Client,
    Server,
}

#[derive(Default)]
struct Watch {
    /// Who is being waited for awake, and since when.
    awaited: Option<(Party, Instant)>,
    /// One for each party.
    records: [Record; 2],
}

#[derive(Default)]
struct Record {
    debt: u8,
    waits: u8,
}

impl Vigil {
    /// For when a message goes out to `party`, whose turn it then is.
    pub fn expect(&self, party: Party) {
        let (Watch { awaited, records }, now) = (&mut *lock(&self.watch), Instant::now());
        if let Some((last, since)) = *awaited {
            let debt = &mut records[last as usize].debt;
            *debt = if now - since < LENGTH { debt.saturating_sub(1) } else { (*debt + MISS).min(2 * CREDIT) };
        }
        let Record { debt, waits } = &mut records[party as usize];
        *waits = (*waits + 1) % PROBE;
        *awaited = (*debt <= CREDIT || *waits == 0).then_some((party, now));
    }

    /// For when the event loop is about to sleep. With a task to run, it only looks for events and goes on.
    pub fn before_sleep(&self) {
        if lock(&self.watch).awaited.is_some_and(|(_, since)| since.elapsed() < LENGTH) {
            // The process that is awaited may need this very processor.
            std::thread::yield_now();
            self.nudge.notify_one();
        }
    }

    /// That task.
    pub async fn keep(self: Arc<Self>) {
        loop {
            self.nudge.notified().await;
        }
    }
}
