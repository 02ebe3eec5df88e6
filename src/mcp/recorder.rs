//! Has calls decided and recorded. Calls that arrive together share one commit, and none is sent before its commit.

use super::log::Logger;
use super::store_handle::{RETRY_INTERVAL, StoreHandle};
use crate::error::{Code, Error, Result};
use crate::model::{Arguments, Digest, ToolRef};
use crate::os::lock;
use crate::service::{Authorized, Call, ConnectionRef, Ending, Origin, Outcome, Relay};
use crate::store::LOCK_PATIENCE;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::sleep;

const MOST_PER_COMMIT: usize = 256;
/// How long an outcome waits for a call whose commit it can share.
const OUTCOME_DELAY: Duration = Duration::from_millis(125);

pub struct CallRecorder {
    store: Arc<StoreHandle>,
    logger: Logger,
    queue: mpsc::UnboundedSender<Job>,
    /// Those that are not written yet.
    outcomes: Mutex<Vec<Outcome>>,
    has_outcomes: Notify,
}

/// A call to be decided.
pub struct QueuedCall {
    pub connection: ConnectionRef,
    /// The digest of the key that it came with, if it came over HTTP.
    pub key: Option<Digest>,
    pub tool: ToolRef,
    pub arguments: Arc<Arguments>,
    pub relay: Relay,
}

struct Job {
    call: QueuedCall,
    queued_at: Instant,
    answer: oneshot::Sender<Result<(Authorized, Option<Receipt>)>>,
}

/// Stands for a call that may run. Dropping it records the call's outcome, so no cancellation can lose that.
pub struct Receipt {
    recorder: Arc<CallRecorder>,
    outcome: Option<Outcome>,
}

impl CallRecorder {
    pub fn start(store: Arc<StoreHandle>, logger: Logger) -> Arc<Self> {
        let (queue, jobs) = mpsc::unbounded_channel();
        let recorder = Arc::new(Self { store, logger, queue, outcomes: Mutex::default(), has_outcomes: Notify::new() });
        tokio::spawn(recorder.clone().commit_calls(jobs));
        tokio::spawn(recorder.clone().commit_outcomes());
        recorder
    }

    /// Returns once the decision is committed. The receipt is there exactly if the call may be sent.
    pub async fn authorize(&self, call: QueuedCall) -> Result<(Authorized, Option<Receipt>)> {
        let stopping = || Error::failed(Code::Stopping, "the gateway is stopping");
        let (answer, answered) = oneshot::channel();
        self.queue.send(Job { call, queued_at: Instant::now(), answer }).map_err(|_| stopping())?;
        answered.await.map_err(|_| stopping())?
    }

    /// Writes the outcomes that are left, once the event loop has stopped.
    pub fn close(&self) {
        let outcomes = std::mem::take(&mut *lock(&self.outcomes));
        if !outcomes.is_empty()
            && let Err(error) = self.store.run_blocking(|service| service.authorize_all(&[], &outcomes))
        {
            self.report_lost_outcomes(&error);
        }
    }

    async fn commit_calls(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Job>) {
        let mut jobs = Vec::new();
        while !jobs.is_empty() || queue.recv_many(&mut jobs, MOST_PER_COMMIT).await > 0 {
            // A call that was cancelled while it waited is not decided at all.
            jobs.retain(|job| !job.answer.is_closed());
            match self.commit(&jobs) {
                Ok(results) => {
                    for (job, result) in jobs.drain(..).zip(results) {
                        let _ = job.answer.send(result.map(|authorized| self.with_receipt(authorized)));
                    }
                }
                Err(error) => {
                    let gives_up =
                        |job: &mut Job| error.code != Code::StoreLocked || job.queued_at.elapsed() >= LOCK_PATIENCE;
                    jobs.extract_if(.., gives_up).for_each(|job| drop(job.answer.send(Err(error.clone()))));
                    sleep(RETRY_INTERVAL).await;
                    jobs.extend(std::iter::from_fn(|| queue.try_recv().ok()));
                }
            }
        }
    }

    /// Writes the outcomes that no call's commit has taken along.
    async fn commit_outcomes(self: Arc<Self>) {
        loop {
            self.has_outcomes.notified().await;
            sleep(OUTCOME_DELAY).await;
            match self.commit(&[]) {
                // While the store is locked no call is let through, so no more outcomes pile up.
                Err(error) if error.code == Code::StoreLocked => self.has_outcomes.notify_one(),
                Err(error) => {
                    lock(&self.outcomes).clear();
                    self.report_lost_outcomes(&error);
                }
                Ok(_) => {}
            }
        }
    }

    /// One commit, for `jobs` and for every outcome that waits.
    fn commit(&self, jobs: &[Job]) -> Result<Vec<Result<Authorized>>> {
        let mut outcomes = lock(&self.outcomes);
        if jobs.is_empty() && outcomes.is_empty() {
            return Ok(Vec::new());
        }
        let calls = Vec::from_iter(jobs.iter().map(|Job { call, .. }| {
            let origin = Origin::Assistant { connection: call.connection, key: call.key, account: &self.store.account };
            (
                origin,
                Call {
                    tool: &call.tool,
                    arguments: &call.arguments,
                    agent: None,
                    cwd: None,
                    relay: Some(&call.relay),
                    hook: None,
                },
            )
        }));
        let results = self.store.try_once(|service| service.authorize_all(&calls, &outcomes))?;
        outcomes.clear();
        Ok(results)
    }

    fn with_receipt(self: &Arc<Self>, mut authorized: Authorized) -> (Authorized, Option<Receipt>) {
        let Authorized::Decided(authorization) = &mut authorized else { return (authorized, None) };
        let receipt = authorization.allowed.take().map(|call| Receipt {
            recorder: self.clone(),
            outcome: Some(Outcome { call, ending: Ending::NotSent, reason: Some("cancelled") }),
        });
        (authorized, receipt)
    }

    fn report_lost_outcomes(&self, error: &Error) {
        self.logger.write(format!("how some calls ended was not recorded: {error}"));
    }
}

impl Receipt {
    pub fn is_signed(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.call.signature.is_some())
    }

    /// Sets what History will say, unless this is called again.
    pub fn set_outcome(&mut self, ending: Ending, reason: Option<&'static str>) {
        if let Some(outcome) = &mut self.outcome {
            (outcome.ending, outcome.reason) = (ending, reason);
        }
    }

    /// For a signed call that was not sent: records that at once. Returns `true` if the signature is good again.
    pub async fn return_signature(mut self) -> bool {
        let Some(outcome) = &self.outcome else { return false };
        // If this fails, dropping the receipt still queues the outcome.
        let Ok(is_good) = self.recorder.store.run(|service| service.record_outcome(outcome)).await else {
            return false;
        };
        self.outcome.take();
        is_good
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        lock(&self.recorder.outcomes).extend(self.outcome.take());
        self.recorder.has_outcomes.notify_one();
    }
}
