//! The MCP gateway: MCP in, a service call, MCP out.
//!
//! One thread runs it all, the store's short transactions included, so an allowed call crosses no thread.
//! Whatever may take long or must wait for the disk goes to another.

mod call;
mod desk;
mod editions;
mod http;
mod ledger;
mod listen;
mod listing;
mod log;
mod own_tools;
mod request;
mod routes;
mod servers;
mod session;
mod stdio;
mod vigil;
mod wording;

use crate::error::{Code, Error, Result};
use crate::os;
use crate::service::Ticket;
use crate::service::gateway::ConnectionRef;
use crate::store::Project;
use crate::upstream::{self, webhook};
use desk::Desk;
use editions::Rosters;
use foldhash::HashMap;
use ledger::Ledger;
use listing::Listings;
use log::Logger;
use session::Caller;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::sync::{OnceCell, watch};
use tokio::time::{sleep, timeout};
use vigil::Vigil;

/// How often the store is asked whether anything has changed.
const POLL: Duration = Duration::from_millis(250);
/// How long servers and webhooks get to finish at exit.
const LAST_WORDS: Duration = Duration::from_secs(4);

pub struct Options {
    pub store: PathBuf,
    /// A server with no call for this long is stopped.
    pub idle: Duration,
}

struct Gateway {
    desk: Arc<Desk>,
    ledger: Ledger,
    logger: Logger,
    vigil: Arc<Vigil>,
    idle: Duration,
    callers: Mutex<HashMap<ConnectionRef, Arc<Caller>>>,
    rosters: Rosters,
    listings: Mutex<Listings>,
    projects: watch::Sender<Vec<Project>>,
    /// Work that must be finished before the process exits holds a receiver.
    stopping: watch::Sender<bool>,
    /// Where this process serves the pages.
    address: OnceCell<SocketAddr>,
}

/// Speaks MCP on standard input and output for one connection, until the input ends.
pub fn stdio(options: Options, seat: ConnectionRef) -> Result<()> {
    run(options, |gateway| Ok(stdio::serve(gateway.caller(seat))))
}

/// Serves MCP and the pages until the process is told to stop. `ready` hears the address once it is bound.
pub fn serve(options: Options, address: SocketAddr, ready: impl FnOnce(SocketAddr)) -> Result<()> {
    run(options, |gateway| {
        listen::check_exposure(address, gateway.desk.now(|service| service.public_url())?.as_deref())?;
        let (listener, address) = listen::bind(address)?;
        let endpoint = Arc::new(http::Endpoint::new(gateway.clone(), address)?);
        let _ = gateway.address.set(address);
        ready(address);
        Ok(listen::accept(listener, move |request, peer| endpoint.clone().answer(request, peer)))
    })
}

fn run<F>(options: Options, front: impl FnOnce(&Arc<Gateway>) -> Result<F>) -> Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    let vigil = Arc::new(Vigil::default());
    let watchman = vigil.clone();
    let runtime = upstream::runtime_with(move || watchman.before_sleep())?;
    runtime.spawn(vigil.clone().keep());
    let entered = runtime.enter();
    let signal = os::process::stop_signal().map_err(|cause| Error::failed(Code::Failed, cause.to_string()))?;
    let (desk, logger) = (Arc::new(Desk::open(options.store)?), Logger::default());
    let gateway = Arc::new(Gateway {
        ledger: Ledger::start(desk.clone(), logger.log()),
        desk,
        logger,
        vigil,
        idle: options.idle,
        callers: Mutex::default(),
        rosters: Rosters::default(),
        listings: Mutex::default(),
        projects: watch::Sender::default(),
        stopping: watch::Sender::new(false),
        address: OnceCell::new(),
    });
    let mut front = tokio::spawn(front(&gateway)?);
    let ended = runtime.block_on(async {
        let ended = tokio::select! {
            _ = &mut front => Ok(()),
            () = signal => Ok(()),
            error = gateway.poll() => Err(error),
        };
        front.abort();
        gateway.stopping.send_replace(true);
        let _ = timeout(LAST_WORDS, gateway.stopping.closed()).await;
        ended
    });
    drop(entered);
    // This drops the calls that are still open, which leaves their outcomes to be written.
    runtime.shutdown_background();
    gateway.ledger.close();
    gateway.logger.flush();
    ended
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gateway {
    fn caller(self: &Arc<Self>, seat: ConnectionRef) -> Arc<Caller> {
        lock(&self.callers).entry(seat).or_insert_with(|| Arc::new(Caller::new(self.clone(), seat))).clone()
    }

    /// The one poller. It ends only if the store's file is taken away, since permissions would then be stale.
    async fn poll(&self) -> Error {
        let mut log_has_a_save = false;
        while self.desk.has_its_file() {
            if let Ok(now) = self.desk.now(|service| service.revisions()) {
                log_has_a_save |= self.projects.send_if_modified(|seen| std::mem::replace(seen, now) != *seen);
            }
            // A save tries this itself, but gives up if a call is in the way.
            if log_has_a_save {
                log_has_a_save = !self.ledger.empty_log().await;
            }
            sleep(POLL).await;
        }
        Error::failed(Code::StoreReplaced, "the store's file was removed or replaced while the gateway ran")
            .hint("start the gateway again")
    }

    /// Makes the ticket's link one that opens, and tells the webhook of a new request.
    async fn hand_out(&self, ticket: &mut Ticket) {
        if matches!(self.desk.quick(|service| service.public_url()).await, Ok(None)) {
            match self.address.get_or_try_init(|| async { self.serve_pages() }).await {
                Ok(address) => ticket.approval_url = ticket.token.link(&format!("http://{address}")),
                Err(error) => self.logger.say(format!("cannot serve the approval pages: {error}")),
            }
        }
        if ticket.is_new
            && let Ok(Some(notice)) = self.desk.quick(|service| service.notice(&ticket.token)).await
        {
            let (link, log, unfinished) = (ticket.approval_url.clone(), self.logger.log(), self.stopping.subscribe());
            tokio::spawn(async move {
                if let Err(error) = webhook::announce(&notice.url, &notice.summary, &link).await {
                    log(error.to_string());
                }
                drop(unfinished);
            });
        }
    }

    fn serve_pages(&self) -> Result<SocketAddr> {
        let (listener, address) = listen::bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let pages = crate::web::router(&self.desk.pool.path, address)?;
        tokio::spawn(listen::accept(listener, move |request, peer| listen::page(pages.clone(), request, peer)));
        Ok(address)
    }
}
