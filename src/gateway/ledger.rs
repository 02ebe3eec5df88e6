//! Recording calls. Those that arrive together share a commit, and none is sent before its commit.

use super::desk::{self, Desk, is_lock};
use super::lock;
use crate::error::{Code, Error, Result};
use crate::model::Ruling;
use crate::protocol::off_thread;
use crate::service::gateway::{Ending, Outcome, Relayed, Ruled};
use crate::store::{Durability, LOCK_PATIENCE};
use crate::upstream::Log;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::{Notify, RwLock, mpsc, oneshot};
use tokio::time::sleep;

const MOST_PER_COMMIT: usize = 256;
/// Outcomes gather for this long, so that few calls share the event loop with their commit.
const OUTCOME_DELAY: Duration = Duration::from_millis(125);
/// The growth of the write-ahead log after which it is checkpointed.
const CHECKPOINT_PAGES: u32 = 3_000;

pub struct Ledger {
    jobs: mpsc::UnboundedSender<Job>,
    books: Arc<Books>,
}

struct Books {
    desk: Arc<Desk>,
    log: Log,
    outcomes: Mutex<Vec<Outcome>>,
    has_outcomes: Notify,
    log_is_long: Notify,
    /// The length of the log at the last checkpoint, or since it started over.
    checkpointed: AtomicU32,
    /// Commits share it. The end of a checkpoint takes it alone.
    turn: RwLock<()>,
}

struct Job {
    call: Relayed,
    since: Instant,
    answer: oneshot::Sender<Result<Entered>>,
}

/// A ruling, with a receipt if the call is to be sent.
pub type Entered = (Ruled, Option<Receipt>);

/// A call that was let through. However it is dropped, History gets an outcome for it.
pub struct Receipt {
    books: Arc<Books>,
    outcome: Option<Outcome>,
}

impl Ledger {
    pub fn start(desk: Arc<Desk>, log: Log) -> Self {
        let books = Arc::new(Books {
            desk,
            log,
            outcomes: Mutex::default(),
            has_outcomes: Notify::new(),
            log_is_long: Notify::new(),
            checkpointed: AtomicU32::new(0),
            turn: RwLock::new(()),
        });
        let (jobs, queue) = mpsc::unbounded_channel();
        tokio::spawn(books.clone().enter_calls(queue));
        tokio::spawn(books.clone().enter_outcomes());
        tokio::spawn(books.clone().checkpoint());
        Self { jobs, books }
    }

    pub async fn guard(&self, call: Relayed) -> Result<Entered> {
        let stopping = || Error::failed(Code::Stopping, "the gateway is stopping");
        let (answer, answered) = oneshot::channel();
        self.jobs.send(Job { call, since: Instant::now(), answer }).map_err(|_| stopping())?;
        answered.await.map_err(|_| stopping())?
    }

    /// For a call that uses a signature. It waits for the disk, so it goes alone and on another thread.
    pub async fn guard_durably(&self, call: Relayed) -> Result<Entered> {
        let books = self.books.clone();
        let guarded = self.books.desk.slow(move |service| {
            let ruled =
                service.guard_relayed(&books.desk.account, &mut [], [&call].into_iter(), Durability::PowerCut)?.pop();
            Ok(books.entered(&call, ruled.unwrap_or(Ok(Ruled::NeedsDurability))?))
        });
        guarded.await
    }

    /// Moves the write-ahead log into the store's file, between two commits. `false` if a reader was in the way.
    pub async fn empty_log(&self) -> bool {
        let (_alone, desk) = (self.books.turn.write().await, self.books.desk.clone());
        off_thread(move || desk.pool.with(|service| service.empty_log())).await.unwrap_or(false)
    }

    /// Writes the outcomes that are left, once the event loop has stopped.
    pub fn close(&self) {
        let mut outcomes = std::mem::take(&mut *lock(&self.books.outcomes));
        if !outcomes.is_empty() {
            self.books.report(self.books.desk.pool.with(|service| service.record_outcomes(&mut outcomes)));
        }
    }
}

impl Books {
    async fn enter_calls(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Job>) {
        let mut jobs = Vec::new();
        while !jobs.is_empty() || queue.recv_many(&mut jobs, MOST_PER_COMMIT).await > 0 {
            let turn = self.turn.read().await;
            // A call that was cancelled while it waited is not even decided.
            jobs.retain(|job| !job.answer.is_closed());
            match self.commit(&jobs) {
                Ok(rulings) => {
                    for (job, ruled) in jobs.drain(..).zip(rulings) {
                        let _ = job.answer.send(ruled.map(|ruled| self.entered(&job.call, ruled)));
                    }
                    self.watch_log();
                }
                Err(error) => {
                    for job in jobs.extract_if(.., |job| !is_lock(&error) || job.since.elapsed() >= LOCK_PATIENCE) {
                        let _ = job.answer.send(Err(error.clone()));
                    }
                    drop(turn);
                    sleep(desk::RETRY).await;
                    jobs.extend(std::iter::from_fn(|| queue.try_recv().ok()));
                }
            }
        }
    }

    /// A commit of several calls writes History's indexes anyway, so the outcomes that wait go with it.
    fn commit(&self, jobs: &[Job]) -> Result<Vec<Result<Ruled>>> {
        let (account, calls) = (&self.desk.account, jobs.iter().map(|job| &job.call));
        let mut outcomes = lock(&self.outcomes);
        let taken = if jobs.len() > 1 { outcomes.len() } else { 0 };
        let ended = &mut outcomes[..taken];
        let rulings =
            self.desk.now(|service| service.guard_relayed(account, ended, calls, Durability::KilledProcess))?;
        outcomes.drain(..taken);
        Ok(rulings)
    }

    fn entered(self: &Arc<Self>, call: &Relayed, mut ruled: Ruled) -> Entered {
        let record = match &mut ruled {
            Ruled::Decided(guarded) if guarded.report.decision == Ruling::Execute => guarded.record.take(),
            _ => None,
        };
        let (project, reason) = (call.seat.project, Some("cancelled"));
        let outcome = record.map(|(call, event)| Outcome { project, event, outcome: Ending::NotSent, reason, call });
        (ruled, outcome.map(|outcome| Receipt { books: self.clone(), outcome: Some(outcome) }))
    }

    async fn enter_outcomes(self: Arc<Self>) {
        loop {
            self.has_outcomes.notified().await;
            sleep(OUTCOME_DELAY).await;
            let _turn = self.turn.read().await;
            let mut outcomes = lock(&self.outcomes);
            match self.desk.now(|service| service.record_outcomes(&mut outcomes)) {
                // While the store is locked no call is let through, so no more pile up.
                Err(error) if is_lock(&error) => self.has_outcomes.notify_one(),
                written => {
                    outcomes.clear();
                    self.report(written);
                    self.watch_log();
                }
            }
        }
    }

    fn report(&self, written: Result<()>) {
        if let Err(error) = written {
            (self.log)(format!("how some calls ended was not recorded: {error}"));
        }
    }

    fn watch_log(&self) {
        let pages = self.desk.log_pages();
        // A long reader elsewhere can keep the log from starting over, so it is the growth that counts.
        if pages - self.checkpointed.fetch_min(pages, Relaxed).min(pages) >= CHECKPOINT_PAGES {
            self.checkpointed.store(pages, Relaxed);
            self.log_is_long.notify_one();
        }
    }

    /// The log starts over only once all of it is in the file. The bulk goes while calls go on; they then
    /// pause for the few pages that came meanwhile.
    async fn checkpoint(self: Arc<Self>) {
        let once = || {
            let desk = self.desk.clone();
            off_thread(move || desk.pool.with(|service| service.checkpoint()))
        };
        loop {
            self.log_is_long.notified().await;
            let _ = once().await;
            let _alone = self.turn.write().await;
            let _ = once().await;
        }
    }
}

impl Receipt {
    /// Whether the call was let through on a signature.
    pub fn is_signed(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.event.token.is_some())
    }

    /// For a signed call that was not sent: writes that at once. `true` if the signature is then good again.
    pub async fn give_signature_back(mut self) -> bool {
        let desk = self.books.desk.clone();
        let given = desk.slow(move |service| {
            // If this fails, the outcome is still here, and dropping the receipt queues it.
            let is_good = self.outcome.as_mut().map_or(Ok(false), |outcome| service.record_unsent(outcome))?;
            self.outcome.take();
            Ok(is_good)
        });
        given.await.unwrap_or(false)
    }

    /// What History will say unless this is called again.
    pub fn mark(&mut self, ending: Ending, reason: Option<&'static str>) {
        if let Some(outcome) = &mut self.outcome {
            (outcome.outcome, outcome.reason) = (ending, reason);
        }
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        let mut outcomes = lock(&self.books.outcomes);
        outcomes.extend(self.outcome.take());
        if outcomes.len() == 1 {
            self.books.has_outcomes.notify_one();
        }
    }
}
