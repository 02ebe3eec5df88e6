//! Access to the store from an event loop, which must never wait for a lock.

use crate::error::{Code, Result};
use crate::os::{self, lock};
use crate::protocol::off_thread;
use crate::service::{Pool, Service};
use crate::store::LOCK_PATIENCE;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

/// The pause between two tries at a locked store.
pub const RETRY_INTERVAL: Duration = Duration::from_millis(1);
const MOST_THREADS: usize = 16;

pub struct StoreHandle {
    /// The OS account, for History.
    pub account: String,
    /// For the event loop. A locked store is an error at once on this connection.
    inline: Mutex<Service>,
    /// For other threads, which do wait for a lock.
    pool: Pool,
    threads: Semaphore,
    file_identity: Option<u64>,
}

impl StoreHandle {
    pub fn open(path: PathBuf) -> Result<Self> {
        Ok(Self {
            account: os::account(),
            inline: Mutex::new(Service::open(&path)?.without_waiting()?),
            threads: Semaphore::new(MOST_THREADS),
            file_identity: os::file_identity(&path),
            pool: Pool::new(path),
        })
    }

    pub fn path(&self) -> &Path {
        &self.pool.path
    }

    /// Whether the file that was opened has since been removed or replaced.
    pub fn is_replaced(&self) -> bool {
        os::file_identity(self.path()) != self.file_identity
    }

    /// Runs short work once, on this thread.
    pub fn try_once<T>(&self, work: impl FnOnce(&mut Service) -> Result<T>) -> Result<T> {
        work(&mut lock(&self.inline))
    }

    /// Runs short work on this thread, and tries again while the store is locked.
    pub async fn run<T>(&self, work: impl Fn(&mut Service) -> Result<T>) -> Result<T> {
        let started = Instant::now();
        loop {
            match self.try_once(&work) {
                Err(error) if error.code == Code::StoreLocked && started.elapsed() < LOCK_PATIENCE => {}
                done => return done,
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    /// Runs work that may take long on another thread.
    pub async fn run_off_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Service) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (_permit, store) = (self.threads.acquire().await, self.clone());
        off_thread(move || store.run_blocking(work)).await
    }

    /// Runs work on this thread, and waits for a lock. Not for the event loop.
    pub fn run_blocking<T>(&self, work: impl FnOnce(&mut Service) -> Result<T>) -> Result<T> {
        self.pool.with(work)
    }
}
