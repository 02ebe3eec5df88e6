//! Takes in one server's messages from either transport, and hands each reply to the request that waits for it.

use super::mask::Mask;
use crate::error::{Code, Error, Result};
use crate::model::Name;
use crate::model::text::harmless;
use crate::os::lock;
use crate::protocol::{self, Answer, Fault, Message, Object, meta};
use std::collections::HashMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::Instant;

/// Writes one line to the log of the gateway or the command.
pub type Log = Arc<dyn Fn(String) + Send + Sync>;
/// Takes the params of a progress notification.
pub type Progress = Arc<dyn Fn(Object) + Send + Sync>;

/// The code of an error after which the server is known not to have taken the request.
pub const NOT_SENT: Code = Code::ServerUnreachable;
/// The pause before a stream that a server has ended is opened again.
pub const RECONNECT_DELAY: Duration = Duration::from_secs(1);

/// How many lines one server may write to the log.
const MOST_NOTES: usize = 40;
/// How many unrequested messages a server may send between two replies. A long one counts once for each KiB.
const MOST_UNREQUESTED: usize = 100_000;

pub(super) struct Inbox {
    name: Name,
    pub secrets: Mask,
    /// The command or URL, which only owners may see.
    address: Mask,
    log: Log,
    waiting: Mutex<HashMap<u64, Waiter>>,
    last_id: AtomicU64,
    /// Why the server is of no more use, once it is not.
    end: watch::Sender<Option<Error>>,
    /// How many times the server has said that its tools changed.
    pub announced: watch::Sender<u64>,
    /// Since when every announcement would have arrived. `None` while the server cannot announce.
    listening_since: Mutex<Option<Instant>>,
    /// The id of the request that asks for announcements.
    subscription: AtomicU64,
    /// Signalled when the server ends that request.
    pub unsubscribed: Notify,
    /// Whether the server's output may be logged. After the first call it could hold arguments, so it may not.
    may_quote: AtomicBool,
    notes: AtomicUsize,
    unrequested: AtomicUsize,
}

struct Waiter {
    reply: oneshot::Sender<Result<Answer>>,
    progress: Option<Progress>,
}

impl Inbox {
    pub fn new(name: Name, secrets: Mask, address: Mask, log: Log) -> Self {
        Self {
            name,
            secrets,
            address,
            listening_since: Mutex::default(),
            log,
            waiting: Mutex::default(),
            last_id: AtomicU64::new(0),
            end: watch::Sender::new(None),
            announced: watch::Sender::new(0),
            subscription: AtomicU64::new(0),
            unsubscribed: Notify::new(),
            may_quote: AtomicBool::new(true),
            notes: AtomicUsize::new(0),
            unrequested: AtomicUsize::new(0),
        }
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, Waiter>> {
        lock(&self.waiting)
    }

    pub fn new_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed) + 1
    }

    pub fn new_subscription(&self) -> u64 {
        let id = self.new_id();
        self.subscription.store(id, Relaxed);
        self.set_listening(true);
        id
    }

    fn end_subscription(&self, id: Option<u64>, may_ask_again: bool) {
        if id == Some(self.subscription.load(Relaxed)) {
            self.set_listening(false);
            if may_ask_again {
                self.unsubscribed.notify_one();
            }
        }
    }

    pub fn set_listening(&self, is_listening: bool) {
        *lock(&self.listening_since) = is_listening.then(Instant::now);
    }

    pub fn listening_since(&self) -> Option<Instant> {
        *lock(&self.listening_since)
    }

    /// Registers a new request. Returns its id, and a future for its reply.
    pub fn expect(&self, progress: Option<Progress>) -> Result<(u64, impl Future<Output = Result<Answer>> + Send)> {
        let (id, (reply, receiver)) = (self.new_id(), oneshot::channel());
        let mut waiting = self.waiting();
        if let Some(error) = &*self.end.borrow() {
            return Err(Error { code: NOT_SENT, ..error.clone() });
        }
        waiting.insert(id, Waiter { reply, progress });
        Ok((id, async { receiver.await.unwrap_or_else(|_| Err(self.failure("was stopped"))) }))
    }

    pub fn expects(&self, id: u64) -> bool {
        self.waiting().contains_key(&id)
    }

    pub fn expects_any(&self) -> bool {
        !self.waiting().is_empty()
    }

    /// Drops a request. Returns `true` if it was still waiting.
    pub fn forget(&self, id: u64) -> bool {
        self.waiting().remove(&id).is_some()
    }

    pub fn fail(&self, id: u64, reason: Error) {
        if let Some(waiter) = self.waiting().remove(&id) {
            let _ = waiter.reply.send(Err(reason));
        }
    }

    /// Fails every request, now and later. Only the first reason is kept.
    pub fn end(&self, reason: Error) {
        let mut waiting = self.waiting();
        if !self.has_ended() {
            for (_, waiter) in waiting.drain() {
                let _ = waiter.reply.send(Err(maybe_sent(reason.clone())));
            }
            self.end.send_replace(Some(reason));
        }
    }

    pub fn has_ended(&self) -> bool {
        self.end.borrow().is_some()
    }

    pub async fn ended(&self) -> Error {
        let reason = self.end.subscribe().wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone());
        reason.unwrap_or_else(|| self.failure("was stopped"))
    }

    pub fn announce(&self) {
        self.announced.send_modify(|count| *count += 1);
    }

    /// Takes in one message, and gives the reply if it is a request. An error is a breach of the protocol.
    pub async fn receive(self: &Arc<Self>, bytes: Vec<u8>) -> Result<Option<String>> {
        let inbox = self.clone();
        protocol::off_thread_if_large(bytes.len(), move || inbox.dispatch(&bytes)).await
    }

    fn dispatch(&self, bytes: &[u8]) -> Result<Option<String>> {
        let mut reply = None;
        match Message::parse(bytes) {
            Ok(Message::Reply { id, answer }) => {
                if let Some(waiter) = id.parse().ok().and_then(|id| self.waiting().remove(&id)) {
                    self.unrequested.store(0, Relaxed);
                    let _ = waiter.reply.send(Ok(answer));
                    return Ok(None);
                }
                // If this ends the subscription with an error, the server offers none, and is not asked again.
                self.end_subscription(id.parse().ok(), answer.is_ok());
            }
            Ok(Message::Notification { method, params: Some(params) }) if method == protocol::CANCELLED => {
                self.end_subscription(Object::parse(&params).ok().and_then(|params| params.read("requestId")), true);
            }
            Ok(Message::Notification { method, .. }) if method == protocol::LIST_CHANGED => self.announce(),
            Ok(Message::Notification { method, params: Some(params) }) if method == protocol::PROGRESS => {
                let params = Object::parse(&params).unwrap_or_default();
                let id = params.read(meta::PROGRESS_TOKEN);
                if let Some(progress) = id.and_then(|id| self.waiting().get(&id)?.progress.clone()) {
                    progress(params);
                    return Ok(None);
                }
            }
            Ok(Message::Notification { .. }) => {}
            Ok(Message::Request { id, method, .. }) => {
                let answer = match method.as_str() {
                    "ping" => Ok("{}".to_owned()),
                    _ => Err(Fault::new(Fault::UNKNOWN_METHOD, "permitctl relays no requests to its clients")),
                };
                reply = Some(protocol::reply(&id, &answer));
            }
            // It may have been a reply, for which a call would now wait in vain.
            Err(malformed) if looks_like_a_message(bytes) => {
                return Err(self.failure(format!("sent a broken message ({})", malformed.fault.message)));
            }
            Err(_) if bytes.trim_ascii().is_empty() => {}
            Err(_) => self.note(|| match self.may_quote() {
                true => {
                    format!("skipped output that is not MCP: {}", self.quote_for_log(&String::from_utf8_lossy(bytes)))
                }
                false => format!("skipped {} bytes of output that is not MCP", bytes.len()),
            }),
        }
        if self.unrequested.fetch_add(1 + (bytes.len() >> 10), Relaxed) > MOST_UNREQUESTED {
            return Err(self.failure("floods its output with messages that nobody asked for"));
        }
        Ok(reply)
    }

    pub fn may_quote(&self) -> bool {
        self.may_quote.load(Relaxed)
    }

    pub fn stop_quoting(&self) {
        self.may_quote.store(false, Relaxed);
    }

    /// The server's own words for an error, which a model may read: short, harmless, and without its secrets,
    /// command or URL.
    pub fn quote(&self, text: &str) -> String {
        shortened(&self.address.text(&self.secrets.text(text)))
    }

    /// The same for the log, where the command and the URL may stay.
    pub fn quote_for_log(&self, text: &str) -> String {
        shortened(&self.secrets.text(text))
    }

    pub fn note(&self, text: impl FnOnce() -> String) {
        match self.notes.fetch_add(1, Relaxed) {
            ..MOST_NOTES => (self.log)(format!("{}: {}", self.name, text())),
            MOST_NOTES => (self.log)(format!("{}: further output is not shown", self.name)),
            _ => {}
        }
    }

    pub fn failure(&self, what: impl Display) -> Error {
        Error::failed(Code::ServerFailed, format!("the server {} {what}", self.name))
    }

    /// A failure after which the server is known not to have taken the request.
    pub fn unreachable(&self, what: impl Display) -> Error {
        Error { code: NOT_SENT, ..self.failure(what) }
    }
}

/// The same failure, for a request that the server may have acted on.
pub fn maybe_sent(error: Error) -> Error {
    if error.code == NOT_SENT { Error { code: Code::ServerFailed, ..error } } else { error }
}

fn shortened(text: &str) -> String {
    let text = text.trim();
    harmless(&text[..text.floor_char_boundary(300)]).into_owned()
}

fn looks_like_a_message(bytes: &[u8]) -> bool {
    let start = bytes.trim_ascii_start();
    let start = start.strip_prefix(b"[").unwrap_or(start).trim_ascii_start();
    start.starts_with(b"{") && memchr::memmem::find(bytes, br#""jsonrpc":"#).is_some()
}
