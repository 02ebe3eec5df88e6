//! One connection's servers: started on first use, and stopped when idle, changed or no longer wanted.

use super::gateway::Gateway;
use super::list_version::ListTracker;
use crate::credentials::ServerSetup;
use crate::error::{Code, Error, Result};
use crate::model::{ConnectorId, Definition, Digest, Name};
use crate::os::lock;
use crate::protocol::headers::ParamHeader;
use crate::service::ConnectionRef;
use crate::upstream::Upstream;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, interval_at, sleep};

/// The least time between two lists, so that a server which announces changes without end cannot take all the time.
const BETWEEN_LISTS: Duration = Duration::from_millis(50);
/// How often within the idle time a server is checked for use.
const IDLE_CHECKS: u32 = 4;

pub struct Servers {
    gateway: Arc<Gateway>,
    connection: ConnectionRef,
    list: Arc<ListTracker>,
    instances: Mutex<HashMap<ConnectorId, Arc<Instance>>>,
}

/// One start of one server.
pub struct Instance {
    id: ConnectorId,
    setup: Arc<ServerSetup>,
    /// `None` while it starts, and an error once it has ended.
    state: watch::Sender<Option<Result<Arc<RunningServer>>>>,
    was_used: AtomicBool,
    /// Signalled by a call that finds the tool list too old.
    list_wanted: Notify,
}

/// A running server, with its tools as it last listed them.
pub struct RunningServer {
    pub setup: Arc<ServerSetup>,
    pub upstream: Arc<Upstream>,
    tools: Arc<HashMap<Name, RunningTool>>,
    listed_at: Instant,
    /// How long the list holds if the server cannot announce changes.
    ttl: Duration,
    /// How many changes the server had announced when it was asked for the list.
    announcements: u64,
}

pub struct RunningTool {
    /// As the server spells it.
    pub name: Name,
    pub digest: Digest,
    pub param_headers: Vec<ParamHeader>,
}

impl RunningServer {
    pub fn tool(&self, name: &Name) -> Option<&RunningTool> {
        self.tools.get(name)
    }

    /// Whether the server has ended, or has announced a change since this list.
    fn is_superseded(&self) -> bool {
        self.upstream.has_ended() || self.announcements != *self.upstream.announcements().borrow()
    }

    fn is_fresh_at(&self, time: Instant) -> bool {
        self.upstream.announces_since(self.listed_at) || time.saturating_duration_since(self.listed_at) <= self.ttl
    }
}

impl Instance {
    fn running(&self) -> Option<Arc<RunningServer>> {
        self.state.borrow().clone()?.ok()
    }

    /// Waits for the server to start, and for a list that is fresh and covers all that it has announced so far.
    pub async fn ready(&self) -> Result<Arc<RunningServer>> {
        let announced = self.running().map_or(0, |server| *server.upstream.announcements().borrow());
        let (mut states, now) = (self.state.subscribe(), Instant::now());
        loop {
            match states.borrow_and_update().clone() {
                Some(Ok(server)) if server.announcements < announced => {}
                Some(Ok(server)) if !server.is_fresh_at(now) => self.list_wanted.notify_one(),
                Some(settled) => return settled,
                None => {}
            }
            // The sender is in `self`, so this cannot fail.
            let _ = states.changed().await;
        }
    }
}

impl Servers {
    pub fn new(gateway: Arc<Gateway>, connection: ConnectionRef, list: Arc<ListTracker>) -> Arc<Self> {
        Arc::new(Self { gateway, connection, list, instances: Mutex::default() })
    }

    /// The server, if it runs and its list still holds.
    pub fn running(&self, id: &ConnectorId) -> Option<Arc<RunningServer>> {
        let instance = lock(&self.instances).get(id)?.clone();
        instance.was_used.store(true, Relaxed);
        instance.running().filter(|server| !server.is_superseded() && server.is_fresh_at(Instant::now()))
    }

    /// Starts the server, unless it already runs or is starting with this very `setup`.
    pub fn start(self: &Arc<Self>, id: &ConnectorId, setup: ServerSetup) -> Arc<Instance> {
        let mut instances = lock(&self.instances);
        if let Some(instance) = instances.get(id).filter(|instance| *instance.setup == setup)
            && instance.running().is_none_or(|server| !server.upstream.has_ended())
        {
            return instance.clone();
        }
        let (state, list_wanted) = Default::default();
        let instance =
            Arc::new(Instance { id: id.clone(), setup: setup.into(), state, was_used: true.into(), list_wanted });
        instances.insert(id.clone(), instance.clone());
        tokio::spawn(self.clone().supervise(instance.clone()));
        instance
    }

    /// Looks after one instance from its start to its stop.
    async fn supervise(self: Arc<Self>, instance: Arc<Instance>) {
        let (mut stopping, mut started) = (self.gateway.stopping.subscribe(), None);
        let life = async {
            let upstream =
                match Upstream::connect(instance.id.name(), &instance.setup, self.gateway.logger.as_log()).await {
                    Ok(upstream) => started.insert(Arc::new(upstream)),
                    Err(error) => return self.retire(&instance, Some(error)),
                };
            let failure = tokio::select! {
                biased;
                error = upstream.ended() => Some(error),
                error = self.keep_listing(&instance, upstream) => Some(error),
                () = self.until_unwanted(&instance, upstream) => None,
            };
            self.retire(&instance, failure);
            // Each call that is under way holds a reference, and is allowed to finish.
            while Arc::strong_count(upstream) > 1 {
                sleep(BETWEEN_LISTS).await;
            }
        };
        tokio::select! {
            biased;
            _ = stopping.wait_for(|stopping| *stopping) => {}
            () = life => {}
        }
        if let Some(upstream) = started {
            upstream.stop().await;
        }
    }

    /// Takes the instance out of use, so that the next call starts another.
    fn retire(&self, instance: &Arc<Instance>, failure: Option<Error>) {
        lock(&self.instances).retain(|_, other| !Arc::ptr_eq(other, instance));
        let stopped = || Error::failed(Code::ServerFailed, format!("the server {} was stopped", instance.id.name()));
        let error = failure.inspect(|error| self.gateway.logger.write(error.to_string())).unwrap_or_else(stopped);
        instance.state.send_replace(Some(Err(error)));
    }

    /// Lists the tools at the start, after each announcement and when a call finds the list too old, until that fails.
    async fn keep_listing(&self, instance: &Arc<Instance>, upstream: &Arc<Upstream>) -> Error {
        let mut changes = upstream.announcements();
        loop {
            let (announcements, listed_at) = (*changes.borrow_and_update(), Instant::now());
            let (tools, ttl) = match self.fetch_list(instance, upstream).await {
                Ok(listed) => listed,
                Err(error) => return error,
            };
            let (setup, upstream) = (instance.setup.clone(), upstream.clone());
            let server = RunningServer { setup, upstream, tools, listed_at, ttl, announcements };
            instance.state.send_replace(Some(Ok(server.into())));
            let announced = async {
                sleep(BETWEEN_LISTS).await;
                changes.changed().await
            };
            tokio::select! {
                _ = announced => {}
                () = instance.list_wanted.notified() => {}
            }
        }
    }

    /// Asks for the tools, and saves the list if it differs from this process's last one. A process that was started
    /// before an upgrade goes on giving its old list, which must not replace what a later `server sync` found.
    async fn fetch_list(
        &self,
        instance: &Arc<Instance>,
        upstream: &Upstream,
    ) -> Result<(Arc<HashMap<Name, RunningTool>>, Duration)> {
        if let Some(last) = instance.running() {
            let listing = upstream.tools().await?;
            let is_known = |tool: &Definition| last.tool(&tool.name).is_some_and(|known| known.digest == tool.digest);
            if listing.tools.iter().len() == last.tools.len() && listing.tools.iter().all(is_known) {
                return Ok((last.tools.clone(), listing.ttl()));
            }
        }
        // The store's report is read before the list is asked for, so that a report which is saved meanwhile stays.
        let (gateway, connection, instance, id) =
            (self.gateway.clone(), self.connection, instance.clone(), instance.id.clone());
        let earlier =
            self.gateway.store.run_off_thread(move |service| service.report_digest(connection.project, &id)).await;
        let listing = upstream.tools().await?;
        let saving = self.gateway.store.run_off_thread(move |service| {
            let (Instance { id, setup, .. }, account) = (&*instance, &gateway.store.account);
            // The guard gets the running definition with each call, so no changed tool runs even if this fails.
            let save = |earlier| service.report_tools(connection, account, (id, setup), &listing.tools, earlier);
            if let Err(error) = earlier.and_then(save) {
                gateway.logger.write(format!("the tool list of {} was not saved: {error}", id.name()));
            }
            let tools = listing.tools.iter().map(|tool| {
                let param_headers = ParamHeader::all_in(tool.json.get()).unwrap_or_default();
                (tool.name.clone(), RunningTool { name: tool.name.clone(), digest: tool.digest, param_headers })
            });
            Ok((Arc::new(tools.collect()), listing.ttl()))
        });
        saving.await
    }

    /// Resolves once the server has been idle for long enough, or a save has made this process obsolete.
    async fn until_unwanted(&self, instance: &Arc<Instance>, upstream: &Upstream) {
        let mut saves = self.gateway.saves();
        saves.mark_changed();
        let period = self.gateway.options.idle / IDLE_CHECKS;
        let (mut checks, mut idle_checks) = (interval_at(Instant::now() + period, period), 0);
        while idle_checks < IDLE_CHECKS {
            tokio::select! {
                _ = checks.tick() => {
                    let is_in_use = instance.was_used.swap(false, Relaxed) || upstream.is_busy();
                    idle_checks = if is_in_use { 0 } else { idle_checks + 1 };
                }
                _ = saves.changed() => if !self.is_wanted(instance).await { return },
            }
        }
    }

    /// If the store cannot say, the process stays. The guard still checks each call.
    async fn is_wanted(&self, instance: &Instance) -> bool {
        let index = match self.list.check(&self.gateway.store, &self.gateway.tool_indexes, self.connection).await {
            Ok(list) => list.index,
            Err(error) => return error.code != Code::Disconnected,
        };
        let running = instance.running().filter(|server| !server.is_superseded());
        index.still_wants(&instance.id, &instance.setup, |name, accepted| {
            running.as_ref().is_none_or(|server| server.tool(name).is_some_and(|tool| tool.digest == accepted))
        })
    }
}
