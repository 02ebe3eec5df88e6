//! The log on standard error. A thread of its own writes it, so that a client which never reads it cannot stall a call.

use crate::model::text::harmless;
use crate::upstream::Log;
use std::io::Write;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

/// When this many lines wait to be written, further ones are dropped.
const BACKLOG: usize = 256;

/// The thread starts with the first line.
#[derive(Clone, Default)]
pub struct Logger(Arc<OnceLock<mpsc::SyncSender<Entry>>>);

enum Entry {
    Line(String),
    /// Its sender is dropped once all earlier lines are written.
    Flush(mpsc::Sender<()>),
}

impl Logger {
    pub fn write(&self, text: String) {
        let queue = self.0.get_or_init(|| {
            let (queue, entries) = mpsc::sync_channel(BACKLOG);
            let _ = std::thread::Builder::new().spawn(|| entries.into_iter().for_each(write_entry));
            queue
        });
        let _ = queue.try_send(Entry::Line(format!("permitctl: {}\n", harmless(&text))));
    }

    pub fn as_log(&self) -> Log {
        let logger = self.clone();
        Arc::new(move |text| logger.write(text))
    }

    pub fn flush(&self) {
        let (mark, reached) = mpsc::channel();
        if self.0.get().is_some_and(|queue| queue.try_send(Entry::Flush(mark)).is_ok()) {
            let _ = reached.recv_timeout(Duration::from_millis(200));
        }
    }
}

fn write_entry(entry: Entry) {
    match entry {
        Entry::Line(line) => drop(std::io::stderr().write_all(line.as_bytes())),
        Entry::Flush(mark) => drop(mark),
    }
}
