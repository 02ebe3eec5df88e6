//! One connection's servers: started on first use, and stopped when idle, changed or no longer wanted.

use super::lock;
use super::session::Caller;
use crate::error::{Error, Result};
use crate::model::{ConnectorId, Digest, Name};
use crate::policy::Server;
use crate::protocol::headers::Mirror;
use crate::upstream::Upstream;
use foldhash::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, interval_at, sleep};

/// Keeps a server that announces changes without end from taking all the time.
const BETWEEN_LISTS: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Servers(Mutex<HashMap<ConnectorId, Arc<Slot>>>);

/// One start of one server.
pub struct Slot {
    server: Arc<Server>,
    /// `None` while it starts.
    state: watch::Sender<Option<Result<Arc<Live>>>>,
    used: AtomicBool,
}

/// A running server, with its tools as it last listed them.
pub struct Live {
    pub server: Arc<Server>,
    pub upstream: Arc<Upstream>,
    tools: HashMap<Name, LiveTool>,
    /// How many of its announcements that list covers.
    as_of: u64,
}

pub struct LiveTool {
    /// As the server spells it.
    pub name: Name,
    pub digest: Digest,
    pub mirrors: Box<[Mirror]>,
}

impl Live {
    pub fn tool(&self, name: &Name) -> Option<&LiveTool> {
        self.tools.get(name)
    }

    fn is_current(&self) -> bool {
        !self.upstream.has_ended() && self.as_of == self.upstream.announced()
    }
}

impl Servers {
    /// The server, if it runs and has announced no change since its list.
    pub fn current(&self, id: &ConnectorId) -> Option<Arc<Live>> {
        let slots = lock(&self.0);
        let slot = slots.get(id)?;
        slot.used.store(true, Relaxed);
        slot.state.borrow().as_ref()?.as_ref().ok().filter(|live| live.is_current()).cloned()
    }
}

impl Slot {
    fn live(&self) -> Option<Arc<Live>> {
        self.state.borrow().clone()?.ok()
    }

    /// Waits for it to start, and for a list that covers what it has announced so far.
    pub async fn ready(&self) -> Result<Arc<Live>> {
        let announced = self.live().map_or(0, |live| live.upstream.announced());
        let mut states = self.state.subscribe();
        loop {
            match states.borrow_and_update().clone() {
                Some(Ok(live)) if live.as_of < announced => {}
                Some(settled) => return settled,
                None => {}
            }
            // The sender is in `self`, so this cannot fail.
            let _ = states.changed().await;
        }
    }
}

impl Caller {
    /// Starts the server unless it runs, or is starting, just as `server` says.
    pub fn start(self: &Arc<Self>, id: &ConnectorId, server: Server) -> Arc<Slot> {
        let mut slots = lock(&self.servers.0);
        let fits =
            |slot: &&Arc<Slot>| *slot.server == server && slot.live().is_none_or(|live| !live.upstream.has_ended());
        if let Some(slot) = slots.get(id).filter(fits) {
            return slot.clone();
        }
        let slot = Arc::new(Slot { server: server.into(), state: watch::Sender::new(None), used: true.into() });
        slots.insert(id.clone(), slot.clone());
        tokio::spawn(Keeper { caller: self.clone(), id: id.clone(), slot: slot.clone() }.run());
        slot
    }
}

/// The task that looks after one slot.
struct Keeper {
    caller: Arc<Caller>,
    id: ConnectorId,
    slot: Arc<Slot>,
}

impl Keeper {
    async fn run(self) {
        let gateway = &self.caller.gateway;
        let (mut stopping, mut started) = (gateway.stopping.subscribe(), None);
        let life = async {
            let connected = Upstream::connect(self.id.name(), &self.slot.server, gateway.logger.log()).await;
            let upstream = match connected {
                Ok(upstream) => started.insert(Arc::new(upstream)),
                Err(error) => return self.vacate(Err(error)),
            };
            let ended = tokio::select! {
                biased;
                error = upstream.ended() => Err(error),
                error = self.follow_list(upstream) => Err(error),
                () = self.until_unwanted(upstream) => Ok(()),
            };
            self.vacate(ended);
            // Each call that is under way holds the server, and may finish.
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

    fn vacate(&self, ended: Result<()>) {
        lock(&self.caller.servers.0).retain(|_, slot| !Arc::ptr_eq(slot, &self.slot));
        let stopped = || Error::failed("server_failed", format!("the server {} was stopped", self.id.name()));
        let error = ended.inspect_err(|error| self.caller.gateway.logger.say(error.to_string())).err();
        self.slot.state.send_replace(Some(Err(error.unwrap_or_else(stopped))));
    }

    /// Lists the tools at the start and after each announcement, until that fails.
    async fn follow_list(&self, upstream: &Arc<Upstream>) -> Error {
        let mut announcements = upstream.announcements();
        loop {
            let as_of = *announcements.borrow_and_update();
            match self.list(upstream).await {
                Ok(tools) => {
                    let live = Live { server: self.slot.server.clone(), upstream: upstream.clone(), tools, as_of };
                    self.slot.state.send_replace(Some(Ok(live.into())));
                }
                Err(error) => return error,
            }
            sleep(BETWEEN_LISTS).await;
            let _ = announcements.changed().await;
        }
    }

    async fn list(&self, upstream: &Upstream) -> Result<HashMap<Name, LiveTool>> {
        let list = upstream.tools().await?;
        let (caller, id, server) = (self.caller.clone(), self.id.clone(), self.slot.server.clone());
        let tools = self.caller.gateway.desk.slow(move |service| {
            let gateway = &caller.gateway;
            // The guard is given the live definitions with each call, so nothing changed can run meanwhile.
            if let Err(error) = service.report_tools(caller.seat, &gateway.desk.account, (&id, &server), &list) {
                gateway.logger.say(format!("the tool list of {} was not saved: {error}", id.name()));
            }
            let tools = list.iter().map(|tool| {
                let mirrors = Mirror::all_in(tool.json.get()).unwrap_or_default().into();
                (tool.name.clone(), LiveTool { name: tool.name.clone(), digest: tool.digest, mirrors })
            });
            Ok(tools.collect())
        });
        tools.await
    }

    async fn until_unwanted(&self, upstream: &Upstream) {
        const LOOKS: u32 = 4;
        let gateway = &self.caller.gateway;
        let mut revisions = gateway.projects.subscribe();
        revisions.mark_changed();
        let (mut ticks, mut quiet) = (interval_at(Instant::now() + gateway.idle / LOOKS, gateway.idle / LOOKS), 0);
        while quiet < LOOKS {
            tokio::select! {
                _ = ticks.tick() => {
                    quiet = if self.slot.used.swap(false, Relaxed) || upstream.is_busy() { 0 } else { quiet + 1 };
                }
                _ = revisions.changed() => if !self.is_wanted().await { return },
            }
        }
    }

    /// In doubt it is: the guard checks each call anyway.
    async fn is_wanted(&self) -> bool {
        let (seat, id, slot) = (self.caller.seat, self.id.clone(), self.slot.clone());
        let wanted = self.caller.gateway.desk.slow(move |service| {
            let live = slot.live();
            service.still_wants(seat, (&id, &slot.server), |name, accepted| {
                live.as_ref().is_none_or(|live| {
                    live.tool(name).is_some_and(|tool| tool.digest == accepted) || !live.is_current()
                })
            })
        });
        wanted.await.unwrap_or(true)
    }
}
