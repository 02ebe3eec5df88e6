//! A client's requests, whichever transport they came by.

use super::call::{Asked, Envelope, Exchange};
use super::editions::{Edition, LastLook};
use super::request::{Request, Wish, bad_params, missing_meta, supported_versions};
use super::servers::Servers;
use super::{Gateway, lock, wording};
use crate::model::ToolId;
use crate::protocol::{self, Answer, Fault, Style, meta};
use crate::service::gateway::ConnectionRef;
use foldhash::HashMap;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use tokio::sync::{OnceCell, mpsc, watch};
use tokio::task::AbortHandle;

const MOST_OPEN_REQUESTS: usize = 1_024;

/// One connection, with what all its clients share.
pub struct Caller {
    pub gateway: Arc<Gateway>,
    pub seat: ConnectionRef,
    pub servers: Servers,
    /// A wire name is never reassigned, so this cannot go stale.
    pub routes: Mutex<HashMap<String, ToolId>>,
    pub last_look: Arc<tokio::sync::Mutex<Option<LastLook>>>,
}

/// A stdio client, a legacy HTTP session, or one modern HTTP request.
pub struct Session {
    pub caller: Arc<Caller>,
    initialized: AtomicBool,
    open: Mutex<HashMap<String, AbortHandle>>,
    /// The tool list that a legacy client may be taken to know.
    known_list: OnceCell<Mutex<Option<Edition>>>,
    /// The client has said that it is done.
    pub closed: watch::Sender<bool>,
}

pub enum Outgoing {
    Notice(String),
    /// With its error code, if it is one.
    Reply(String, Option<i64>),
}

/// Where a request's messages go. It closes if the client stops listening.
pub type Outbox = mpsc::Sender<Outgoing>;

impl Caller {
    pub fn new(gateway: Arc<Gateway>, seat: ConnectionRef) -> Self {
        Self { gateway, seat, servers: Servers::default(), routes: Mutex::default(), last_look: Arc::default() }
    }
}

impl Outgoing {
    pub fn reply(id: &str, answer: &Answer) -> Self {
        Self::Reply(protocol::reply(id, answer), answer.as_ref().err().map(|fault| fault.code))
    }

    pub fn into_json(self) -> String {
        let (Self::Notice(json) | Self::Reply(json, _)) = self;
        json
    }
}

impl Session {
    pub fn new(caller: Arc<Caller>) -> Arc<Self> {
        let (open, known_list, closed) = Default::default();
        Arc::new(Self { caller, initialized: false.into(), open, known_list, closed })
    }

    /// Answers a request in a task of its own.
    pub fn begin(self: &Arc<Self>, request: Request, outbox: Outbox, envelope: Envelope) -> Result<(), Outgoing> {
        let style = request.style();
        let Request { id, wish, .. } = request;
        let mut open = lock(&self.open);
        let wish = match wish {
            // Its reply could not be told from the other's.
            _ if open.contains_key(&id) => Err(Fault::new(Fault::BAD_REQUEST, "a request with this id is still open")),
            _ if open.len() >= MOST_OPEN_REQUESTS => Err(Fault::new(
                Fault::INTERNAL,
                format!("{MOST_OPEN_REQUESTS} requests are open; wait for some to end"),
            )),
            Ok(Wish::List { .. } | Wish::Call(_)) if style == Style::Legacy && !self.is_initialized() => {
                Err(missing_meta())
            }
            wish => wish,
        };
        let wish = wish.map_err(|fault| Outgoing::reply(&id, &Err(fault)))?;
        self.initialized.fetch_or(matches!(wish, Wish::Initialize { .. }), Relaxed);
        let (session, key) = (self.clone(), id.clone());
        let task = tokio::spawn(async move {
            let exchange = Exchange { session: &session, style, outbox: &outbox, envelope };
            let answer = session.answer(&id, wish, exchange).await;
            // The place is taken first, so that a client which reads nothing cannot make replies pile up.
            let place = outbox.reserve().await;
            lock(&session.open).remove(&id);
            if let Ok(place) = place {
                place.send(Outgoing::reply(&id, &answer));
            }
        });
        open.insert(key, task.abort_handle());
        Ok(())
    }

    pub fn is_initialized(&self) -> bool {
        self.initialized.load(Relaxed)
    }

    /// Nothing more is sent for the request, and if its call has not gone out, it never will.
    pub fn cancel(&self, id: &str) {
        if let Some(task) = lock(&self.open).remove(id) {
            task.abort();
        }
    }

    pub fn cancel_all(&self) {
        lock(&self.open).drain().for_each(|(_, task)| task.abort());
    }

    /// Resolves once nobody waits for what goes to `outbox`.
    pub async fn left(&self, outbox: &Outbox) {
        let mut closed = self.closed.subscribe();
        tokio::select! {
            () = outbox.closed() => {}
            _ = closed.wait_for(|closed| *closed) => {}
        }
    }

    async fn answer(&self, id: &str, wish: Wish, exchange: Exchange<'_>) -> Answer {
        let capabilities = || json!({ "tools": { "listChanged": true } });
        match wish {
            Wish::Call(call) => Asked::new(exchange, call).answer().await,
            Wish::Ping => Ok("{}".to_owned()),
            Wish::Initialize { version } => Ok(json!({
                "protocolVersion": version,
                "capabilities": capabilities(),
                "serverInfo": protocol::identity(),
                "instructions": wording::INSTRUCTIONS,
            })
            .to_string()),
            Wish::Discover => Ok(uncached(json!({
                "supportedVersions": supported_versions(),
                "capabilities": capabilities(),
                "instructions": wording::INSTRUCTIONS,
            }))
            .to_string()),
            Wish::List { cursor } => Box::pin(self.list(cursor, exchange.style)).await,
            Wish::Listen { to_tools } => Box::pin(self.listen(id, to_tools, exchange.outbox)).await,
        }
    }

    async fn list(&self, cursor: Option<String>, style: Style) -> Answer {
        let last = cursor.map(|cursor| cursor.parse::<ToolId>()).transpose();
        let last = last.map_err(|_| bad_params("this cursor did not come from this list"))?;
        let page = async {
            if last.is_none() && self.caller.look().await?.roster.has_gaps() {
                self.caller.discover_briefly().await;
            }
            // Before the page, so that a client is never taken to know a later list than it got.
            if style == Style::Legacy {
                self.known_list().await;
            }
            self.caller.page(last, style).await
        };
        page.await.map_err(|error| Fault::new(Fault::INTERNAL, error.to_string()))
    }

    /// `None` if there is no list to be had.
    async fn edition(&self) -> Option<Edition> {
        Some(self.caller.look().await.ok()?.edition)
    }

    async fn known_list(&self) -> &Mutex<Option<Edition>> {
        self.known_list.get_or_init(|| async { self.edition().await.into() }).await
    }

    /// Tells a legacy client of each change to its list, for as long as it listens.
    pub async fn announce_changes(&self, outbox: &Outbox) {
        self.announce(self.known_list().await, "{}", outbox).await;
    }

    /// The same for a modern one.
    async fn listen(&self, id: &str, to_tools: bool, outbox: &Outbox) -> Answer {
        let tag = format!(r#""_meta":{{"{}":{id}}}"#, meta::SUBSCRIPTION);
        let (known, kinds) = match to_tools {
            true => (Some(self.edition().await.into()), r#"{"toolsListChanged":true}"#),
            false => (None, "{}"),
        };
        let honoured = format!(r#"{{"notifications":{kinds},{tag}}}"#);
        let acknowledged = protocol::notification("notifications/subscriptions/acknowledged", &honoured);
        let _ = outbox.send(Outgoing::Notice(acknowledged)).await;
        match known {
            Some(known) => self.announce(&known, &format!("{{{tag}}}"), outbox).await,
            None => self.left(outbox).await,
        }
        Ok(format!(r#"{{"resultType":"complete",{tag}}}"#))
    }

    async fn announce(&self, known: &Mutex<Option<Edition>>, params: &str, outbox: &Outbox) {
        let mut revisions = self.caller.gateway.projects.subscribe();
        let mut look = self.caller.look().await.ok();
        loop {
            let now = look.as_ref().map(|look| look.edition);
            let Ok(place) = outbox.reserve().await else { return };
            // A session may have several streams, and the change is told on one of them.
            if std::mem::replace(&mut *lock(known), now) != now {
                place.send(Outgoing::Notice(protocol::notification(protocol::LIST_CHANGED, params)));
            } else {
                drop(place);
            }
            tokio::select! {
                _ = revisions.changed() => look = self.caller.look().await.ok(),
                () = self.left(outbox) => return,
            }
        }
    }
}

/// Makes one of the gateway's own results a modern one.
pub fn complete(mut result: Value) -> Value {
    result["resultType"] = "complete".into();
    result["_meta"][meta::SERVER] = protocol::identity();
    result
}

/// The same, for a result that no one may keep, since it depends on the policy.
pub fn uncached(mut result: Value) -> Value {
    (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
    complete(result)
}
