//! One connection's servers: started on first use, and stopped when idle, changed or no longer wanted.

use super::lock;
use super::session::Caller;
use crate::credentials::ServerSetup;
use crate::error::{Code, Error, Result};
use crate::model::{ConnectorId, Definition, Digest, Name};
use crate::protocol::headers::Mirror;
use crate::upstream::Upstream;
use foldhash::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, interval_at, sleep};

/// Keeps a server that announces changes without end from taking all the time.
const BETWEEN_LISTS: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Servers(Mutex<HashMap<ConnectorId, Arc<Slot>>>);

/// One start of one server.
pub struct Slot {
    server: Arc<ServerSetup>,
    /// `None` while it starts.
    state: watch::Sender<Option<Result<Arc<Live>>>>,
    used: AtomicBool,
    /// A call has found the list too old.
    list_wanted: Notify,
}

/// A running server, with its tools as it last listed them.
pub struct Live {
    pub server: Arc<ServerSetup>,
    pub upstream: Arc<Upstream>,
    tools: Arc<HashMap<Name, LiveTool>>,
    /// When that list was asked for, and for how long it holds if the server cannot announce changes.
    listed_at: Instant,
    ttl: Duration,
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

    fn holds_at(&self, time: Instant) -> bool {
        self.upstream.announces_since(self.listed_at) || time.saturating_duration_since(self.listed_at) <= self.ttl
    }
}

impl Servers {
    /// The server, if it runs and its list still holds.
    pub fn current(&self, id: &ConnectorId) -> Option<Arc<Live>> {
        let slots = lock(&self.0);
        let slot = slots.get(id)?;
        slot.used.store(true, Relaxed);
        slot.state
            .borrow()
            .as_ref()?
            .as_ref()
            .ok()
            .filter(|live| live.is_current() && live.holds_at(Instant::now()))
            .cloned()
    }
}

impl Slot {
    fn live(&self) -> Option<Arc<Live>> {
        self.state.borrow().clone()?.ok()
    }

    /// Waits for it to start, and for a list that holds now and covers what it has announced so far.
    pub async fn ready(&self) -> Result<Arc<Live>> {
        let announced = self.live().map_or(0, |live| live.upstream.announced());
        let (mut states, now) = (self.state.subscribe(), Instant::now());
        loop {
            match states.borrow_and_update().clone() {
                Some(Ok(live)) if live.as_of < announced => {}
                Some(Ok(live)) if !live.holds_at(now) => self.list_wanted.notify_one(),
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
    pub fn start(self: &Arc<Self>, id: &ConnectorId, server: ServerSetup) -> Arc<Slot> {
        let mut slots = lock(&self.servers.0);
        let fits =
            |slot: &&Arc<Slot>| *slot.server == server && slot.live().is_none_or(|live| !live.upstream.has_ended());
        if let Some(slot) = slots.get(id).filter(fits) {
            return slot.clone();
        }
        let slot = Arc::new(Slot {
            server: server.into(),
            state: watch::Sender::new(None),
            used: true.into(),
            list_wanted: Notify::new(),
        });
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
        let stopped = || Error::failed(Code::ServerFailed, format!("the server {} was stopped", self.id.name()));
        let error = ended.inspect_err(|error| self.caller.gateway.logger.say(error.to_string())).err();
        self.slot.state.send_replace(Some(Err(error.unwrap_or_else(stopped))));
    }

    /// Lists the tools at the start, after each announcement and when a call finds the list too old, until that fails.
    async fn follow_list(&self, upstream: &Arc<Upstream>) -> Error {
        let mut announcements = upstream.announcements();
        loop {
            let as_of = *announcements.borrow_and_update();
            match self.list(upstream, as_of).await {
                Ok(live) => drop(self.slot.state.send_replace(Some(Ok(live.into())))),
                Err(error) => return error,
            }
            let announced = async {
                sleep(BETWEEN_LISTS).await;
                announcements.changed().await
            };
            tokio::select! {
                _ = announced => {}
                () = self.slot.list_wanted.notified() => {}
            }
        }
    }

    /// Only a list that is news is reported. A process that was started before an upgrade goes on giving its old
    /// list, and that must not replace what a later `server sync` found.
    async fn list(&self, upstream: &Arc<Upstream>, as_of: u64) -> Result<Live> {
        let live = |listed_at, ttl, tools| Live {
            server: self.slot.server.clone(),
            upstream: upstream.clone(),
            tools,
            listed_at,
            ttl,
            as_of,
        };
        if let Some(last) = self.slot.live() {
            let (listed_at, listing) = (Instant::now(), upstream.tools().await?);
            let is_known = |tool: &Definition| last.tool(&tool.name).is_some_and(|known| known.digest == tool.digest);
            if listing.tools.iter().len() == last.tools.len() && listing.tools.iter().all(is_known) {
                return Ok(live(listed_at, listing.ttl(), last.tools.clone()));
            }
        }
        // The store's report is read before the list is asked for, so that one which is saved meanwhile stays.
        let (caller, id, server) = (self.caller.clone(), self.id.clone(), self.slot.server.clone());
        let (desk, project, server_id) = (&self.caller.gateway.desk, caller.seat.project, id.clone());
        let earlier = desk.slow(move |service| service.report_digest(project, &server_id)).await;
        let (listed_at, listing) = (Instant::now(), upstream.tools().await?);
        let ttl = listing.ttl();
        let tools = desk.slow(move |service| {
            let (gateway, list) = (&caller.gateway, listing.tools);
            // The guard is given the live definitions with each call, so nothing changed can run meanwhile.
            let report =
                |earlier| service.report_tools(caller.seat, &gateway.desk.account, (&id, &server), &list, earlier);
            if let Err(error) = earlier.and_then(report) {
                gateway.logger.say(format!("the tool list of {} was not saved: {error}", id.name()));
            }
            let tools = list.iter().map(|tool| {
                let mirrors = Mirror::all_in(tool.json.get()).unwrap_or_default().into();
                (tool.name.clone(), LiveTool { name: tool.name.clone(), digest: tool.digest, mirrors })
            });
            Ok(Arc::new(tools.collect()))
        });
        Ok(live(listed_at, ttl, tools.await?))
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
        let index = match self.caller.look().await {
            Ok(look) => look.roster,
            Err(error) => return error.code != Code::Disconnected,
        };
        let live = self.slot.live();
        index.still_wants(&self.id, &self.slot.server, |name, accepted| {
            live.as_ref()
                .is_none_or(|live| live.tool(name).is_some_and(|tool| tool.digest == accepted) || !live.is_current())
        })
    }
}
