//! Connections to one store, for work that runs on several threads.

use super::Service;
use crate::error::Result;
use std::path::PathBuf;
use std::sync::Mutex;

/// How many connections stay open between jobs. Each one holds its own SQLite page cache.
const MOST_SPARE: usize = 2;

pub struct Pool {
    pub path: PathBuf,
    spare: Mutex<Vec<Service>>,
}

impl Pool {
    /// The store is first opened for the first job.
    pub fn new(path: PathBuf) -> Self {
        Self { path, spare: Mutex::default() }
    }

    /// Runs `work` on a spare connection, or on a new one. This blocks, so it is not for an event loop.
    pub fn with<T>(&self, work: impl FnOnce(&mut Service) -> Result<T>) -> Result<T> {
        let spare = self.spare.lock().ok().and_then(|mut spare| spare.pop());
        let mut service = spare.map_or_else(|| Service::open(&self.path), Ok)?;
        let done = work(&mut service);
        if let Ok(mut spare) = self.spare.lock()
            && spare.len() < MOST_SPARE
        {
            spare.push(service);
        }
        done
    }
}
