//! A server behind Streamable HTTP.

use super::client::{Client, Failure};
use super::inbox::{Inbox, RECONNECT_DELAY, maybe_sent};
use crate::error::{Error, Result};
use crate::model::limits;
use crate::protocol::{self, Answer, Events, MODERN, Message, Style, headers};
use http_body_util::{BodyExt, Limited};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::time::{sleep, timeout};

/// The time-out for a message that no call waits on.
const SHORT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Endpoint {
    inbox: Arc<Inbox>,
    client: Client,
    /// The session id and the revision from a legacy handshake.
    session: OnceLock<HeaderValue>,
    version: OnceLock<&'static str>,
}

impl Endpoint {
    pub fn new(inbox: &Arc<Inbox>, url: &str, configured: &BTreeMap<String, String>) -> Result<Arc<Self>> {
        let mut headers = HeaderMap::new();
        for (name, value) in configured {
            let header = name.parse::<reqwest::header::HeaderName>().ok().zip(value.trim().parse().ok());
            let (name, value) = header.ok_or_else(|| inbox.unreachable(format!("has an illegal header {name}")))?;
            headers.insert(name, value);
        }
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let client = Client::new(url, headers).map_err(|why| inbox.unreachable(format!("cannot be reached: {why}")))?;
        Ok(Arc::new(Self { inbox: inbox.clone(), client, session: OnceLock::new(), version: OnceLock::new() }))
    }

    pub fn set_version(&self, version: &'static str) {
        let _ = self.version.set(version);
    }

    /// Sends one request. `reply` is the inbox's future for its answer.
    pub async fn request(
        self: &Arc<Self>,
        style: Style,
        (id, method): (u64, &'static str),
        message: String,
        mut headers: HeaderMap,
        reply: impl Future<Output = Result<Answer>>,
    ) -> Result<Answer> {
        if style == Style::Modern {
            headers.extend(modern_headers(method));
        }
        let mut exchange = Box::pin(self.clone().exchange((id, method), message, headers));
        tokio::pin!(reply);
        let ended = tokio::select! {
            biased;
            answer = &mut reply => {
                // Reading the stream to its end lets the connection be used again.
                tokio::spawn(timeout(SHORT_TIMEOUT, exchange));
                return answer;
            }
            ended = &mut exchange => ended,
        };
        // The body has ended. If the answer was its last message, `reply` is ready now.
        tokio::select! {
            biased;
            answer = tokio::task::unconstrained(reply) => answer,
            () = std::future::ready(()) => ended?.map(Err).ok_or_else(|| self.inbox.failure("ended its reply with no answer")),
        }
    }

    /// Posts a request, and passes all that comes back to the inbox. Returns the JSON-RPC error of an HTTP refusal.
    async fn exchange(
        self: Arc<Self>,
        (id, method): (u64, &'static str),
        message: String,
        headers: HeaderMap,
    ) -> Result<Option<protocol::Fault>> {
        let mut response = match method {
            "tools/call" => {
                let sent = self.client.post_once(self.with_session_headers(&Method::POST, headers), message).await;
                sent.map_err(|failure| self.error(&failure))?
            }
            _ => self.send(Method::POST, headers, message).await?,
        };
        if let (Some(session), "initialize") = (response.headers().get(headers::SESSION), method) {
            let _ = self.session.set(session.clone());
        }
        if !response.status().is_success() {
            if response.status().is_redirection() && method == "tools/call" {
                // Listing the tools again follows the redirect, so the next call goes to the new address.
                self.inbox.announce();
            }
            return self.read_error(id, response).await.map(Some);
        }
        let mut events = Events::default();
        loop {
            self.read_body(response, &mut events).await?;
            // A legacy server may close the stream early, and expect to be asked for the rest.
            if self.version.get().is_none() || events.last_id.is_none() || !self.inbox.expects(id) {
                return Ok(None);
            }
            sleep(events.retry.unwrap_or(RECONNECT_DELAY)).await;
            response = self.resume(&events).await?;
            if !response.status().is_success() {
                return Ok(None);
            }
        }
    }

    async fn send(&self, method: Method, headers: HeaderMap, body: String) -> Result<Response> {
        let headers = self.with_session_headers(&method, headers);
        self.client.send(method, headers, body).await.map_err(|failure| self.error(&failure))
    }

    /// Adds the headers that every request of this session has.
    fn with_session_headers(&self, method: &Method, mut headers: HeaderMap) -> HeaderMap {
        if method == Method::POST {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
        }
        headers.extend(self.session.get().map(|session| (headers::SESSION, session.clone())));
        headers.extend(self.version.get().map(|version| (headers::VERSION, HeaderValue::from_static(version))));
        headers
    }

    fn error(&self, failure: &Failure) -> Error {
        let cause = self.inbox.quote(&failure.cause);
        match failure.maybe_sent {
            true => self.inbox.failure(format!("broke off the connection: {cause}")),
            false => {
                self.inbox.unreachable(format!("cannot be reached: {cause}")).hint("check its URL, and that it runs")
            }
        }
    }

    async fn resume(&self, events: &Events) -> Result<Response> {
        let mut headers = HeaderMap::new();
        if let Some(id) = events.last_id.as_ref().and_then(|id| id.parse().ok()) {
            headers.insert("last-event-id", id);
        }
        // The server already has the request that this resumes, so a failure here is never `NOT_SENT`.
        self.send(Method::GET, headers, String::new()).await.map_err(maybe_sent)
    }

    /// Explains a reply whose status is no success: as the JSON-RPC error in its body, or else as our own error.
    async fn read_error(&self, id: u64, response: Response) -> Result<protocol::Fault> {
        let (status, has_session) = (response.status(), self.session.get().is_some());
        // Only these statuses say that the request was not taken. After any other, it may have been acted on.
        let was_turned_away = matches!(status.as_u16(), 401 | 403 | 413 | 429 | 431) || (status == 404 && has_session);
        let error =
            |what: String| if was_turned_away { self.inbox.unreachable(what) } else { self.inbox.failure(what) };
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(error(format!("answered HTTP {status}"))
                .hint("its owner can give it a key: permitctl server set NAME --header 'Authorization=Bearer KEY'"));
        }
        let body = Limited::new(reqwest::Body::from(response), 64 << 10).collect().await.map(|body| body.to_bytes());
        let body = body.unwrap_or_default();
        // The protocol's status for a forgotten session is 404, but many servers answer 400.
        let blames_session = || String::from_utf8_lossy(&body).to_lowercase().contains("session");
        if has_session && (status == 404 || (status == 400 && blames_session())) {
            let error = error(format!("no longer accepts its session (HTTP {status})"));
            self.inbox.fail(id, error.clone().hint("the next call opens a new one"));
            self.inbox.end(error.clone());
            return Err(error);
        }
        match Message::parse(&body) {
            Ok(Message::Reply { answer: Err(fault), .. }) if !was_turned_away && !status.is_redirection() => Ok(fault),
            Ok(Message::Reply { answer: Err(fault), .. }) => {
                Err(error(format!("answered HTTP {status}: {}", self.inbox.quote(&fault.message))))
            }
            _ if was_turned_away => Err(error(format!("answered HTTP {status}"))),
            _ => Err(error(format!("answered HTTP {status}"))
                .hint("check that its URL is that of a Streamable HTTP endpoint")),
        }
    }

    async fn read_body(self: &Arc<Self>, mut response: Response, events: &mut Events) -> Result<()> {
        let too_large = || self.inbox.failure(format!("sent {}", protocol::too_large()));
        let is_stream = headers::has_type(response.headers(), headers::EVENTS);
        let mut whole = Vec::new();
        events.restart();
        while let Ok(Some(piece)) = response.chunk().await {
            if is_stream {
                for message in events.feed(&piece, limits::MESSAGE_BYTES).ok_or_else(too_large)? {
                    self.receive(message).await?;
                }
            } else if whole.len() + piece.len() > limits::MESSAGE_BYTES {
                return Err(too_large());
            } else {
                whole.extend_from_slice(&piece);
            }
        }
        if whole.is_empty() { Ok(()) } else { self.receive(whole).await }
    }

    async fn receive(self: &Arc<Self>, message: Vec<u8>) -> Result<()> {
        if let Some(reply) = self.inbox.receive(message).await? {
            let _ = timeout(SHORT_TIMEOUT, self.notify(reply)).await;
        }
        Ok(())
    }

    /// Posts a notification or a reply.
    pub async fn notify(&self, message: String) -> Result<()> {
        self.send(Method::POST, HeaderMap::new(), message).await.map(drop)
    }

    pub fn notify_in_background(self: &Arc<Self>, message: String) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let endpoint = self.clone();
            runtime.spawn(async move { timeout(SHORT_TIMEOUT * 5, endpoint.notify(message)).await });
        }
    }

    /// Keeps a stream open for announcements: the reply to a modern `subscription`, else a legacy GET.
    /// Only if the server `promises` to announce changes does an open stream mean that there were none.
    pub fn listen(self: &Arc<Self>, subscription: Option<String>, promises: bool) {
        let endpoint = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = endpoint.inbox.ended() => {}
                Err(error) = endpoint.keep_listening(subscription, promises) => endpoint.inbox.end(error),
            }
        });
    }

    async fn keep_listening(self: &Arc<Self>, subscription: Option<String>, promises: bool) -> Result<()> {
        let (mut events, mut was_open) = (Events::default(), false);
        loop {
            let response = match &subscription {
                Some(request) => self.send(Method::POST, modern_headers("subscriptions/listen"), request.clone()).await,
                None => self.resume(&events).await,
            };
            match response {
                Ok(response)
                    if response.status().is_success() && headers::has_type(response.headers(), headers::EVENTS) =>
                {
                    if std::mem::replace(&mut was_open, true) {
                        // An announcement may have been missed in between.
                        self.inbox.announce();
                    }
                    self.inbox.set_listening(promises);
                    self.read_body(response, &mut events).await?;
                    self.inbox.set_listening(false);
                }
                // It offers no such stream.
                _ if !was_open => return Ok(()),
                _ => return Err(self.inbox.failure("went away")),
            }
            sleep(events.retry.unwrap_or_default().clamp(RECONNECT_DELAY, RECONNECT_DELAY * 30)).await;
        }
    }

    pub async fn close(&self) {
        if self.session.get().is_some() {
            let _ = timeout(SHORT_TIMEOUT, self.send(Method::DELETE, HeaderMap::new(), String::new())).await;
        }
    }
}

fn modern_headers(method: &'static str) -> HeaderMap {
    let pairs = [(headers::VERSION, MODERN), (headers::METHOD, method)];
    pairs.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))).collect()
}
