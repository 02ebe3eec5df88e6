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
/// So many long waits in a row are taken for a hiccup.
const FORGIVEN: u8 = 2;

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
    awaited: Option<(Party, Instant)>,
    /// For each party, how many waits for it in a row were long.
    long_waits: [u8; 2],
}

impl Vigil {
    /// For when a message goes out to `party`, whose turn it then is.
    pub fn expect(&self, party: Party) {
        let (mut watch, now) = (lock(&self.watch), Instant::now());
        if let Some((last, since)) = watch.awaited.replace((party, now)) {
            let count = &mut watch.long_waits[last as usize];
            // With room for the wake-up that a sleeper's wait includes.
            *count = if now - since < 2 * LENGTH { 0 } else { count.saturating_add(1) };
        }
    }

    /// For when the event loop is about to sleep. With a task to run, it only looks for events and goes on.
    pub fn before_sleep(&self) {
        let Watch { awaited, long_waits } = *lock(&self.watch);
        if awaited.is_some_and(|(party, since)| long_waits[party as usize] <= FORGIVEN && since.elapsed() < LENGTH) {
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
