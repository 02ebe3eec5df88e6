//! What all of a gateway's connections share, and the event loop that runs them.

use super::list_version::ToolIndexes;
use super::log::Logger;
use super::recorder::CallRecorder;
use super::store_handle::StoreHandle;
use crate::error::{Code, Error, Result};
use crate::service::Ticket;
use crate::store::Project;
use crate::{os, pending, upstream};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OnceCell, watch};
use tokio::time::{sleep, timeout};

/// How often the store is asked whether anything has changed.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// How long servers and webhooks get to finish at exit.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(4);

pub struct Options {
    pub store: PathBuf,
    /// A server with no call for this long is stopped.
    pub idle: Duration,
    /// Starts to serve the pages. It is called for the first link, unless the gateway has a `pages_address` by then.
    pub serve_pages: fn(&Arc<StoreHandle>) -> Result<SocketAddr>,
}

pub struct Gateway {
    pub store: Arc<StoreHandle>,
    /// Where this process serves the pages.
    pub pages_address: OnceCell<SocketAddr>,
    pub(super) options: Options,
    pub(super) recorder: Arc<CallRecorder>,
    pub(super) logger: Logger,
    pub(super) tool_indexes: ToolIndexes,
    /// Turns `true` at exit. Work that must finish first holds a receiver, which the exit waits for.
    pub(super) stopping: watch::Sender<bool>,
    /// Each project with its revision, as last polled.
    projects: watch::Sender<Vec<Project>>,
}

/// Wakes after each save to the store, by any process.
pub type Saves = watch::Receiver<Vec<Project>>;

/// Runs a gateway until the future from `transport` ends, or the process is told to stop.
pub fn run<F>(options: Options, transport: impl FnOnce(&Arc<Gateway>) -> Result<F>) -> Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    let runtime = upstream::runtime()?;
    let entered = runtime.enter();
    let signal = os::process::stop_signal().map_err(|cause| Error::failed(Code::Failed, cause.to_string()))?;
    let (store, logger) = (Arc::new(StoreHandle::open(options.store.clone())?), Logger::default());
    let gateway = Arc::new(Gateway {
        recorder: CallRecorder::start(store.clone(), logger.clone()),
        store,
        logger,
        options,
        pages_address: OnceCell::new(),
        tool_indexes: ToolIndexes::default(),
        stopping: watch::Sender::new(false),
        projects: watch::Sender::default(),
    });
    let mut transport = tokio::spawn(transport(&gateway)?);
    let ended = runtime.block_on(async {
        let ended = tokio::select! {
            _ = &mut transport => Ok(()),
            () = signal => Ok(()),
            error = gateway.poll_store() => Err(error),
        };
        transport.abort();
        gateway.stopping.send_replace(true);
        let _ = timeout(SHUTDOWN_GRACE, gateway.stopping.closed()).await;
        ended
    });
    drop(entered);
    // This drops the calls that are still open, which queues their outcomes for `close`.
    runtime.shutdown_background();
    gateway.recorder.close();
    gateway.logger.flush();
    ended
}

impl Gateway {
    pub fn saves(&self) -> Saves {
        self.projects.subscribe()
    }

    /// Watches for saves. It ends only if the store's file is replaced, since permissions would then be stale.
    async fn poll_store(&self) -> Error {
        let mut log_holds_a_save = false;
        while !self.store.is_replaced() {
            if let Ok(now) = self.store.try_once(|service| service.revisions()) {
                log_holds_a_save |= self.projects.send_if_modified(|seen| std::mem::replace(seen, now) != *seen);
            }
            // A save tries to empty the write-ahead log itself, but gives up if a call is in the way.
            if log_holds_a_save {
                log_holds_a_save = !self.store.try_once(|service| service.empty_log()).unwrap_or(false);
            }
            sleep(POLL_INTERVAL).await;
        }
        Error::failed(Code::StoreReplaced, "the store's file was removed or replaced while the gateway ran")
            .hint("start the gateway again")
    }

    /// Makes sure that the ticket's link opens, and tells the webhook of a new request.
    pub(super) async fn publish(&self, ticket: &mut Ticket) {
        if matches!(self.store.run(|service| service.public_url()).await, Ok(None)) {
            match self.pages_address.get_or_try_init(|| async { (self.options.serve_pages)(&self.store) }).await {
                Ok(address) => ticket.approval_url = ticket.token.link(&format!("http://{address}")),
                Err(error) => self.logger.write(format!("cannot serve the approval pages: {error}")),
            }
        }
        if let Ok(Some(notification)) = self.store.run(|service| pending::notification(service, ticket)).await {
            let (logger, delays_exit) = (self.logger.clone(), self.stopping.subscribe());
            tokio::spawn(async move {
                if let Err(error) = notification.await {
                    logger.write(error.to_string());
                }
                drop(delays_exit);
            });
        }
    }
}
