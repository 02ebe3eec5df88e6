//! Standard error, written from a thread of its own: a client that never reads it must not stall a call.

use crate::model::text::harmless;
use crate::upstream::Log;
use std::io::Write;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

/// Lines beyond so many unwritten ones are dropped.
const BACKLOG: usize = 256;

/// The thread starts with the first line.
#[derive(Clone, Default)]
pub struct Logger(Arc<OnceLock<mpsc::SyncSender<Entry>>>);

enum Entry {
    Line(String),
    /// Dropped when all before it is written.
    Mark(mpsc::Sender<()>),
}

impl Logger {
    pub fn say(&self, text: String) {
        let queue = self.0.get_or_init(|| {
            let (queue, entries) = mpsc::sync_channel(BACKLOG);
            let _ = std::thread::Builder::new().spawn(|| entries.into_iter().for_each(write));
            queue
        });
        let _ = queue.try_send(Entry::Line(format!("permitctl: {}\n", harmless(&text))));
    }

    pub fn log(&self) -> Log {
        let logger = self.clone();
        Arc::new(move |text| logger.say(text))
    }

    pub fn flush(&self) {
        let (mark, reached) = mpsc::channel();
        if self.0.get().is_some_and(|queue| queue.try_send(Entry::Mark(mark)).is_ok()) {
            let _ = reached.recv_timeout(Duration::from_millis(200));
        }
    }
}

fn write(entry: Entry) {
    match entry {
        Entry::Line(line) => drop(std::io::stderr().write_all(line.as_bytes())),
        Entry::Mark(mark) => drop(mark),
    }
}
