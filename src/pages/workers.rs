//! Blocking work, a few jobs at a time, each with a connection to the store.

use crate::error::{Code, Error, Result};
use crate::service::{Pool, Service};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;

const QUICK_JOBS: usize = 4;
/// A hash takes a core and much memory. One at a time leaves room for the gateway and for other pages.
const HASHING_JOBS: usize = 1;
const QUEUE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Queue {
    Quick,
    Hashing,
}

pub struct Workers {
    pool: Arc<Pool>,
    quick: Arc<Semaphore>,
    hashing: Arc<Semaphore>,
}

impl Workers {
    pub fn new(store: &Path) -> Self {
        let [quick, hashing] = [QUICK_JOBS, HASHING_JOBS].map(|jobs| Arc::new(Semaphore::new(jobs)));
        Self { pool: Pool::new(store.to_owned()).into(), quick, hashing }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        queue: Queue,
        work: impl FnOnce(&mut Service) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permits = match queue {
            Queue::Quick => self.quick.clone(),
            Queue::Hashing => self.hashing.clone(),
        };
        let Ok(Ok(permit)) = tokio::time::timeout(QUEUE_TIMEOUT, permits.acquire_owned()).await else {
            return Err(Error::too_many(Code::Busy, "the server is busy").hint("try again in a moment"));
        };
        let pool = self.pool.clone();
        let job = tokio::task::spawn_blocking(move || {
            // The job holds the permit, since it goes on even if its visitor leaves.
            let _permit = permit;
            pool.with(work)
        });
        job.await.map_err(|cause| Error::failed(Code::PageFailed, cause.to_string()))?
    }
}
