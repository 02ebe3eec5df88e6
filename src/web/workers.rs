//! Blocking work, a few jobs at a time, each with a connection to the store.

use crate::error::{Error, Result};
use crate::service::Service;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::Semaphore;

const QUICK_JOBS: usize = 4;
/// A hash takes a core and much memory. One at a time leaves the other cores to the gateway, and the other lane free.
const HASHING_JOBS: usize = 1;
const QUEUE_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Lane {
    Quick,
    Hashing,
}

pub struct Workers {
    store: PathBuf,
    idle: Arc<Mutex<Vec<Service>>>,
    quick: Arc<Semaphore>,
    hashing: Arc<Semaphore>,
}

impl Workers {
    pub fn new(store: &Path) -> Self {
        let [quick, hashing] = [QUICK_JOBS, HASHING_JOBS].map(|jobs| Arc::new(Semaphore::new(jobs)));
        Self { store: store.to_owned(), idle: Arc::default(), quick, hashing }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl FnOnce(&mut Service) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let places = match lane {
            Lane::Quick => self.quick.clone(),
            Lane::Hashing => self.hashing.clone(),
        };
        let Ok(Ok(place)) = tokio::time::timeout(QUEUE_PATIENCE, places.acquire_owned()).await else {
            return Err(Error::too_many("busy", "the server is busy").hint("try again in a moment"));
        };
        let (store, idle) = (self.store.clone(), self.idle.clone());
        let job = tokio::task::spawn_blocking(move || {
            // Held in here, since the job goes on when its visitor leaves.
            let _place = place;
            let spare = idle.lock().ok().and_then(|mut idle| idle.pop());
            let mut service = spare.map_or_else(|| Service::open(&store), Ok)?;
            let done = work(&mut service);
            if let Ok(mut idle) = idle.lock() {
                idle.push(service);
            }
            done
        });
        job.await.map_err(|cause| Error::failed("page_failed", cause.to_string()))?
    }
}
