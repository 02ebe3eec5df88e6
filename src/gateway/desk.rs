//! The gateway's ways to the store: on the event loop for what is short, on another thread for what is not.

use super::lock;
use crate::error::{Code, Error, Result};
use crate::os;
use crate::protocol::off_thread;
use crate::service::{Pool, Service};
use crate::store::LOCK_PATIENCE;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

/// The pause between two tries at a locked store.
pub const RETRY: Duration = Duration::from_millis(1);
const MOST_THREADS: usize = 16;

pub struct Desk {
    /// For work off the event loop, which waits for a lock.
    pub pool: Pool,
    /// The OS account, for History.
    pub account: String,
    identity: Option<u64>,
    inline: Mutex<Service>,
    threads: Semaphore,
    log_pages: Arc<AtomicU32>,
}

pub fn is_lock(error: &Error) -> bool {
    error.code == Code::StoreLocked
}

impl Desk {
    pub fn open(path: PathBuf) -> Result<Self> {
        let log_pages = Arc::new(AtomicU32::new(0));
        let gauge = log_pages.clone();
        Ok(Self {
            inline: Mutex::new(Service::open(&path)?.without_waiting(move |pages| gauge.store(pages, Relaxed))?),
            account: os::account(),
            identity: os::file_identity(&path),
            threads: Semaphore::new(MOST_THREADS),
            log_pages,
            pool: Pool::new(path),
        })
    }

    pub fn has_its_file(&self) -> bool {
        os::file_identity(&self.pool.path) == self.identity
    }

    /// The length of the write-ahead log at the last commit on the event loop.
    pub fn log_pages(&self) -> u32 {
        self.log_pages.load(Relaxed)
    }

    /// One try, on the event loop.
    pub fn now<T>(&self, work: impl FnOnce(&mut Service) -> Result<T>) -> Result<T> {
        work(&mut lock(&self.inline))
    }

    /// The same, tried again while the store is locked.
    pub async fn quick<T>(&self, work: impl Fn(&mut Service) -> Result<T>) -> Result<T> {
        let mut since = None;
        loop {
            match self.now(&work) {
                Err(error) if is_lock(&error) && since.get_or_insert_with(Instant::now).elapsed() < LOCK_PATIENCE => {}
                done => return done,
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// On another thread.
    pub async fn slow<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Service) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (_turn, desk) = (self.threads.acquire().await, self.clone());
        off_thread(move || desk.pool.with(work)).await
    }
}
