//! A client's requests, whichever transport they came by.

use super::call::PendingCall;
use super::connection::Connection;
use super::exchange::{Exchange, HttpDetails, Outbox, Outgoing, client_left};
use super::list_version::ListVersion;
use super::request::{Method, Request, bad_params, missing_meta, supported_versions};
use super::{listing, wording};
use crate::model::ToolId;
use crate::os::lock;
use crate::protocol::{self, Answer, Fault, Style, meta, names};
use serde_json::json;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use tokio::sync::{OnceCell, watch};
use tokio::task::AbortHandle;

const MOST_OPEN_REQUESTS: usize = 1_024;

/// A stdio client, a legacy HTTP session, or one modern HTTP request.
pub struct Session {
    connection: Arc<Connection>,
    initialized: AtomicBool,
    /// The tasks of the requests that are not answered yet, by id.
    open: Mutex<HashMap<String, AbortHandle>>,
    /// The version of the tool list that a legacy client last got or was told of.
    known_list: OnceCell<Mutex<Option<ListVersion>>>,
    closed: watch::Sender<bool>,
}

impl Session {
    pub fn new(connection: Arc<Connection>) -> Arc<Self> {
        let (open, known_list, closed) = Default::default();
        Arc::new(Self { connection, initialized: false.into(), open, known_list, closed })
    }

    /// Starts to answer a request, in a task of its own. The error is the reply to a request that is refused at once.
    pub fn begin(self: &Arc<Self>, request: Request, outbox: Outbox, http: HttpDetails) -> Result<(), Outgoing> {
        let style = request.style();
        let Request { id, method, .. } = request;
        let mut open = lock(&self.open);
        let method = match method {
            _ if open.contains_key(&id) => Err(Fault::new(Fault::BAD_REQUEST, "a request with this id is still open")),
            _ if open.len() >= MOST_OPEN_REQUESTS => Err(Fault::new(
                Fault::INTERNAL,
                format!("{MOST_OPEN_REQUESTS} requests are open; wait for some to end"),
            )),
            Ok(Method::List { .. } | Method::Call(_)) if style == Style::Legacy && !self.is_initialized() => {
                Err(missing_meta())
            }
            method => method,
        };
        let method = method.map_err(|fault| Outgoing::reply(&id, &Err(fault)))?;
        self.initialized.fetch_or(matches!(method, Method::Initialize { .. }), Relaxed);
        let (session, key) = (self.clone(), id.clone());
        let task = tokio::spawn(async move {
            let exchange = Exchange { style, outbox, http, session_closed: session.closed.subscribe() };
            let answer = session.answer(&id, method, &exchange).await;
            // The request counts as open until its reply has room, so a client that reads nothing meets the limit.
            let permit = exchange.outbox.reserve().await;
            lock(&session.open).remove(&id);
            if let Ok(permit) = permit {
                permit.send(Outgoing::reply(&id, &answer));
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

    /// Ends the session's streams and waits. Calls that are under way go on.
    pub fn close(&self) {
        self.closed.send_replace(true);
    }

    async fn answer(&self, id: &str, method: Method, exchange: &Exchange) -> Answer {
        let capabilities = || json!({ "tools": { "listChanged": true } });
        match method {
            Method::Call(call) => {
                let is_own = names::OWN.contains(&call.name.as_str());
                let call = PendingCall { connection: &self.connection, exchange, call, token: None };
                if is_own { call.answer_own_tool().await } else { call.answer().await }
            }
            Method::Ping => Ok("{}".to_owned()),
            Method::Initialize { version } => Ok(json!({
                "protocolVersion": version,
                "capabilities": capabilities(),
                "serverInfo": protocol::identity(),
                "instructions": wording::INSTRUCTIONS,
            })
            .to_string()),
            Method::Discover => Ok(wording::uncached(json!({
                "supportedVersions": supported_versions(),
                "capabilities": capabilities(),
                "instructions": wording::INSTRUCTIONS,
            }))
            .to_string()),
            Method::List { cursor } => self.list(cursor, exchange.style).await,
            Method::Listen { to_tools } => self.listen(id, to_tools, &exchange.outbox).await,
        }
    }

    async fn list(&self, cursor: Option<String>, style: Style) -> Answer {
        let last = cursor.map(|cursor| cursor.parse::<ToolId>()).transpose();
        let last = last.map_err(|_| bad_params("this cursor did not come from this list"))?;
        let page = async {
            if last.is_none() && self.connection.current_list().await?.index.has_unlisted_servers() {
                self.connection.discover_briefly().await;
            }
            // The version is noted before the page is made, so that a change in between is still announced.
            if style == Style::Legacy {
                self.known_list().await;
            }
            listing::page(&self.connection, last, style).await
        };
        page.await.map_err(|error| Fault::new(Fault::INTERNAL, error.to_string()))
    }

    /// `None` if the list cannot be read, as after a disconnection.
    async fn list_version(&self) -> Option<ListVersion> {
        Some(self.connection.current_list().await.ok()?.version)
    }

    async fn known_list(&self) -> &Mutex<Option<ListVersion>> {
        self.known_list.get_or_init(|| async { self.list_version().await.into() }).await
    }

    /// Tells a legacy client of each change to its list, for as long as it listens.
    pub async fn announce_changes(&self, outbox: &Outbox) {
        self.announce(self.known_list().await, "{}", outbox).await;
    }

    /// Answers `subscriptions/listen`, which does the same for a modern client.
    async fn listen(&self, id: &str, to_tools: bool, outbox: &Outbox) -> Answer {
        let tag = format!(r#""_meta":{{"{}":{id}}}"#, meta::SUBSCRIPTION);
        let (known, kinds) = match to_tools {
            true => (Some(self.list_version().await.into()), r#"{"toolsListChanged":true}"#),
            false => (None, "{}"),
        };
        let honoured = format!(r#"{{"notifications":{kinds},{tag}}}"#);
        let acknowledged = protocol::notification("notifications/subscriptions/acknowledged", &honoured);
        let _ = outbox.send(Outgoing::Notification(acknowledged)).await;
        match known {
            Some(known) => self.announce(&known, &format!("{{{tag}}}"), outbox).await,
            None => client_left(outbox, self.closed.subscribe()).await,
        }
        Ok(format!(r#"{{"resultType":"complete",{tag}}}"#))
    }

    async fn announce(&self, known: &Mutex<Option<ListVersion>>, params: &str, outbox: &Outbox) {
        let mut saves = self.connection.gateway.saves();
        let mut list = self.connection.current_list().await.ok();
        loop {
            let now = list.as_ref().map(|list| list.version);
            let Ok(permit) = outbox.reserve().await else { return };
            // A session may have several streams, and the change is announced on only one of them.
            if std::mem::replace(&mut *lock(known), now) != now {
                permit.send(Outgoing::notification(protocol::LIST_CHANGED, params));
            } else {
                drop(permit);
            }
            tokio::select! {
                _ = saves.changed() => list = self.connection.current_list().await.ok(),
                () = client_left(outbox, self.closed.subscribe()) => return,
            }
        }
    }
}
