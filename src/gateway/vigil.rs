//! Keeping the event loop awake for a moment around each call.
//!
//! Waking a sleeping processor takes longer than guarding and recording a call, and a call would pay for it twice.

use super::lock;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::Notify;

/// Time for a quick server to answer, or a busy client to call again. It is also the most that is wasted if neither does.
const LENGTH: Duration = Duration::from_micros(200);

#[derive(Default)]
pub struct Vigil {
    until: Mutex<Option<Instant>>,
    nudge: Notify,
}

impl Vigil {
    /// For when a message has just gone out, and another may follow at once.
    pub fn renew(&self) {
        *lock(&self.until) = Some(Instant::now() + LENGTH);
    }

    /// For when the event loop is about to sleep. With a task to run, it only looks for events and goes on.
    pub fn before_sleep(&self) {
        if lock(&self.until).is_some_and(|until| Instant::now() < until) {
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
