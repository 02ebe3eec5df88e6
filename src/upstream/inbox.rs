//! All that one server says, whichever way it arrives, and the requests that wait for it.

use super::NOT_SENT;
use crate::error::{Error, Result};
use crate::model::text::harmless;
use crate::model::{Name, Secret};
use crate::protocol::{self, Answer, Fault, Message, Object, meta};
use foldhash::HashMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use tokio::sync::{Notify, oneshot, watch};

/// Takes one line for whoever runs the gateway or the command.
pub type Log = Arc<dyn Fn(String) + Send + Sync>;
/// Takes the params of a progress notification.
pub type Progress = Arc<dyn Fn(Object) + Send + Sync>;

const MOST_NOTES: usize = 40;
/// Messages that nobody asked for, since the last reply. A long one counts once for each KiB.
const MOST_CHATTER: usize = 100_000;
/// Hiding a shorter value, such as the `1` of `DEBUG=1`, would only garble the text.
const SHORTEST_SECRET: usize = 4;

pub(super) struct Inbox {
    name: Name,
    secrets: Vec<Secret>,
    log: Log,
    waiting: Mutex<HashMap<u64, Waiter>>,
    last_id: AtomicU64,
    end: watch::Sender<Option<Error>>,
    pub announced: watch::Sender<u64>,
    /// The id of the request that asks for announcements, and word that the server has ended it.
    subscription: AtomicU64,
    pub unsubscribed: Notify,
    /// Until the first call, nothing that the server prints can hold an argument.
    may_quote: AtomicBool,
    notes: AtomicUsize,
    chatter: AtomicUsize,
}

struct Waiter {
    reply: oneshot::Sender<Result<Answer>>,
    progress: Option<Progress>,
}

impl Inbox {
    pub fn new(name: Name, mut secrets: Vec<Secret>, log: Log) -> Self {
        // A value may be printed without its scheme, as the token of `Bearer TOKEN`, or one line at a time.
        let words = secrets.iter().flat_map(|secret| secret.expose().split_whitespace().map(Secret::new));
        secrets.extend(words.filter(|word| word.expose().len() > "Bearer".len()).collect::<Vec<_>>());
        secrets.retain(|secret| secret.expose().len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose().len()));
        Self {
            name,
            secrets,
            log,
            waiting: Mutex::default(),
            last_id: AtomicU64::new(0),
            end: watch::Sender::new(None),
            announced: watch::Sender::new(0),
            subscription: AtomicU64::new(0),
            unsubscribed: Notify::new(),
            may_quote: AtomicBool::new(true),
            notes: AtomicUsize::new(0),
            chatter: AtomicUsize::new(0),
        }
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, Waiter>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn new_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed) + 1
    }

    pub fn new_subscription(&self) -> u64 {
        let id = self.new_id();
        self.subscription.store(id, Relaxed);
        id
    }

    fn end_subscription(&self, id: Option<u64>) {
        if id == Some(self.subscription.load(Relaxed)) {
            self.unsubscribed.notify_one();
        }
    }

    /// The id for a new request, and its reply to come.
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

    /// Whether the request was still waiting.
    pub fn forget(&self, id: u64) -> bool {
        self.waiting().remove(&id).is_some()
    }

    pub fn fail(&self, id: u64, reason: Error) {
        if let Some(waiter) = self.waiting().remove(&id) {
            let _ = waiter.reply.send(Err(reason));
        }
    }

    /// Fails every request, now and later. The first reason stays.
    pub fn end(&self, reason: Error) {
        let mut waiting = self.waiting();
        if !self.has_ended() {
            for (_, waiter) in waiting.drain() {
                let _ = waiter.reply.send(Err(reason.clone()));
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
    pub async fn hear(self: &Arc<Self>, bytes: Vec<u8>) -> Result<Option<String>> {
        let inbox = self.clone();
        protocol::sized_work(bytes.len(), move || inbox.sort(&bytes)).await
    }

    fn sort(&self, bytes: &[u8]) -> Result<Option<String>> {
        let mut reply = None;
        match Message::parse(bytes) {
            Ok(Message::Reply { id, answer }) => {
                if let Some(waiter) = id.parse().ok().and_then(|id| self.waiting().remove(&id)) {
                    self.chatter.store(0, Relaxed);
                    let _ = waiter.reply.send(Ok(answer));
                    return Ok(None);
                }
                // An error says that it offers no subscription, so asking again would not help.
                self.end_subscription(id.parse().ok().filter(|_| answer.is_ok()));
            }
            Ok(Message::Notification { method, params: Some(params) }) if method == protocol::CANCELLED => {
                self.end_subscription(Object::parse(&params).ok().and_then(|params| params.read("requestId")));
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
                true => format!("skipped output that is not MCP: {}", self.quote(&String::from_utf8_lossy(bytes))),
                false => format!("skipped {} bytes of output that is not MCP", bytes.len()),
            }),
        }
        if self.chatter.fetch_add(1 + (bytes.len() >> 10), Relaxed) > MOST_CHATTER {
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

    /// The server's own words, made short, harmless and free of its secrets.
    pub fn quote(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret.expose(), "[secret]"));
        let text = text.trim();
        harmless(&text[..text.floor_char_boundary(300)]).into_owned()
    }

    pub fn note(&self, text: impl FnOnce() -> String) {
        match self.notes.fetch_add(1, Relaxed) {
            ..MOST_NOTES => (self.log)(format!("{}: {}", self.name, text())),
            MOST_NOTES => (self.log)(format!("{}: further output is not shown", self.name)),
            _ => {}
        }
    }

    pub fn failure(&self, what: impl Display) -> Error {
        Error::failed("server_failed", format!("the server {} {what}", self.name))
    }

    pub fn unreachable(&self, what: impl Display) -> Error {
        Error { code: NOT_SENT, ..self.failure(what) }
    }
}

fn looks_like_a_message(bytes: &[u8]) -> bool {
    let start = bytes.trim_ascii_start();
    let start = start.strip_prefix(b"[").unwrap_or(start).trim_ascii_start();
    start.starts_with(b"{") && memchr::memmem::find(bytes, br#""jsonrpc":"#).is_some()
}
