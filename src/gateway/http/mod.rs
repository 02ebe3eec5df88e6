//! MCP on Streamable HTTP, at `/mcp/PROJECT`.

mod door;
mod origin;
mod response;

use super::call::Envelope;
use super::listen::{self, Request, Response};
use super::request::{self, Incoming, Wish};
use super::session::{Outgoing, Session};
use super::{Gateway, lock};
use crate::error::Result;
use crate::model::limits;
use crate::os;
use crate::protocol::{Fault, LEGACY, MODERN, Malformed, Style, headers};
use crate::service::gateway::ConnectionRef;
use door::{Door, Pass};
use foldhash::HashMap;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body as _, Incoming as Body};
use hyper::header::{HeaderMap, HeaderValue};
use hyper::{Method, StatusCode};
use response::{CancelOnDrop, Refusal, Replies, empty, json, status_of};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

const BODY_PATIENCE: Duration = Duration::from_secs(60);
/// For each connection. Clients seldom end their sessions, so the one that was used longest ago makes room.
const MOST_SESSIONS: usize = 1_024;
const BACKLOG: usize = 64;

pub struct Endpoint {
    gateway: Arc<Gateway>,
    door: Door,
    pages: axum::Router,
    sessions: Mutex<HashMap<ConnectionRef, Sessions>>,
}

/// By id, each with the time of its last use.
type Sessions = HashMap<HeaderValue, (Arc<Session>, Instant)>;

impl Endpoint {
    pub fn new(gateway: Arc<Gateway>, address: SocketAddr) -> Result<Self> {
        let pages = crate::web::router(&gateway.desk.pool.path, address)?;
        Ok(Self { door: Door::new(&gateway), pages, gateway, sessions: Mutex::default() })
    }

    pub async fn answer(self: Arc<Self>, request: Request, peer: SocketAddr) -> Response {
        match request.uri().path().starts_with("/mcp/") {
            true => self.mcp(request).await.unwrap_or_else(Refusal::into_response),
            false => Box::pin(listen::page(self.pages.clone(), request, peer)).await,
        }
    }

    async fn mcp(&self, request: Request) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        if !origin::are_ours(&head.headers, || self.gateway.desk.now(|service| service.public_url()).ok()?) {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "the Host or Origin is neither loopback nor the public_url",
            ));
        }
        let pass = Pass::shown(head.uri.path(), &head.headers)?;
        if head.method == Method::POST {
            return match self.post(&pass, head.headers, body).await {
                // Whatever else is wrong, a key that is no good is told only that.
                Err(refusal) => self.door.admit(&pass).await.and(Err(refusal)),
                answered => answered,
            };
        }
        let seat = self.door.admit(&pass).await?;
        let is_legacy = head.headers.contains_key(headers::SESSION);
        match head.method {
            Method::GET if is_legacy => {
                let (session, (outbox, queue)) = (self.session(seat, &head.headers)?, mpsc::channel(BACKLOG));
                let gateway = self.gateway.clone();
                tokio::spawn(async move {
                    tokio::select! {
                        () = session.announce_changes(&outbox) => {}
                        () = pass.withdrawn(&gateway) => {}
                    }
                });
                Ok(Replies { queue, _cancel: None }.stream(None))
            }
            Method::DELETE if is_legacy => {
                let ended = self.session(seat, &head.headers)?;
                lock(&self.sessions).entry(seat).or_default().retain(|_, (session, _)| !Arc::ptr_eq(session, &ended));
                ended.closed.send_replace(true);
                ended.cancel_all();
                Ok(empty(StatusCode::OK))
            }
            _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "outside a session, this endpoint takes only POST")),
        }
    }

    /// A call that goes straight to the guard has its key checked there, in the transaction that decides it.
    async fn take_in(&self, pass: &Pass, given: &HeaderMap, body: Body) -> Result<(ConnectionRef, Incoming), Refusal> {
        let Some(seat) = self.door.last_seat(pass) else {
            return Ok((self.door.admit(pass).await?, read_body(given, body).await?));
        };
        let incoming = read_body(given, body).await?;
        match &incoming {
            Incoming::Request(request::Request { wish: Ok(Wish::Call(call)), .. })
                if self.gateway.caller(seat).has_route(&call.name) =>
            {
                Ok((seat, incoming))
            }
            _ => Ok((self.door.admit(pass).await?, incoming)),
        }
    }

    async fn post(&self, pass: &Pass, given: HeaderMap, body: Body) -> Result<Response, Refusal> {
        let (seat, incoming) = self.take_in(pass, &given, body).await?;
        let says_modern = given.get(headers::VERSION).is_some_and(|version| version == MODERN);
        let request = match incoming {
            Incoming::Request(request) => request,
            _ if says_modern => return Ok(empty(StatusCode::ACCEPTED)),
            other => {
                let session = self.session(seat, &given)?;
                if let Incoming::Cancel(id) = other {
                    session.cancel(&id);
                }
                return Ok(empty(StatusCode::ACCEPTED));
            }
        };
        let refuse = |fault| Refusal(StatusCode::BAD_REQUEST, Malformed { id: Some(request.id.clone()), fault });
        let (style, key, mut opened) = (request.style(), Some(pass.key), None);
        let session = match (style, &request.wish) {
            (Style::Modern, _) => {
                check_mirrors(&request, &given).map_err(refuse)?;
                Session::new(self.gateway.caller(seat))
            }
            (Style::Legacy, Ok(Wish::Initialize { .. })) => {
                let (id, session) = self.open_session(seat)?;
                opened = Some(id);
                session
            }
            (Style::Legacy, _) if says_modern => return Err(refuse(request::missing_meta())),
            (Style::Legacy, _) => self.session(seat, &given)?,
        };
        let (outbox, queue) = mpsc::channel(BACKLOG);
        if matches!(request.wish, Ok(Wish::Listen { .. })) {
            let (gateway, pass, session, outbox) =
                (self.gateway.clone(), pass.clone(), session.clone(), outbox.clone());
            tokio::spawn(async move {
                tokio::select! {
                    () = outbox.closed() => {}
                    () = pass.withdrawn(&gateway) => drop(session.closed.send_replace(true)),
                }
            });
        }
        let is_modern = style == Style::Modern;
        let mut replies = Replies { queue, _cancel: is_modern.then(|| CancelOnDrop(session.clone())) };
        let first = match session.begin(request, outbox, Envelope { key, headers: is_modern.then(|| given.into()) }) {
            Ok(()) => replies.queue.recv().await,
            Err(refusal) => Some(refusal),
        };
        // The guard refuses a withdrawn key with the first, and the second comes before the guard.
        if matches!(first, Some(Outgoing::Reply(_, Some(Fault::BAD_REQUEST | Fault::HEADER_MISMATCH)))) {
            self.door.admit(pass).await?;
        }
        let mut response = match first {
            Some(Outgoing::Reply(reply, code)) => json(if is_modern { status_of(code) } else { StatusCode::OK }, reply),
            notice => replies.stream(notice),
        };
        response.headers_mut().extend(opened.map(|id| (headers::SESSION, id)));
        Ok(response)
    }

    fn open_session(&self, seat: ConnectionRef) -> Result<(HeaderValue, Arc<Session>), Refusal> {
        let id = os::random::<16>().ok().and_then(|bytes| data_encoding::HEXLOWER.encode(&bytes).parse().ok());
        let id: HeaderValue =
            id.ok_or_else(|| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "no session id could be made"))?;
        let (session, mut all) = (Session::new(self.gateway.caller(seat)), lock(&self.sessions));
        let sessions = all.entry(seat).or_default();
        if sessions.len() >= MOST_SESSIONS {
            let oldest = sessions.iter().min_by_key(|(_, (_, used))| *used).map(|(id, _)| id.clone());
            if let Some((oldest, _)) = oldest.and_then(|id| sessions.remove(&id)) {
                oldest.closed.send_replace(true);
            }
        }
        sessions.insert(id.clone(), (session.clone(), Instant::now()));
        Ok((id, session))
    }

    /// A session is found only with a key of the connection that opened it.
    fn session(&self, seat: ConnectionRef, given: &HeaderMap) -> Result<Arc<Session>, Refusal> {
        if let Some(version) = given.get(headers::VERSION).filter(|given| LEGACY.iter().all(|known| *given != known)) {
            let fault = request::unsupported(&String::from_utf8_lossy(version.as_bytes()));
            return Err(Refusal(StatusCode::BAD_REQUEST, Malformed { id: None, fault }));
        }
        let id = given.get(headers::SESSION).ok_or_else(|| {
            Refusal::new(
                StatusCode::BAD_REQUEST,
                "send initialize first, and then its Mcp-Session-Id with each request",
            )
        })?;
        let mut all = lock(&self.sessions);
        let (session, used) = all
            .get_mut(&seat)
            .and_then(|sessions| sessions.get_mut(id))
            .ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "this session has ended; send initialize again"))?;
        *used = Instant::now();
        Ok(session.clone())
    }
}

async fn read_body(given: &HeaderMap, body: Body) -> Result<Incoming, Refusal> {
    if !headers::has_type(given, headers::JSON) {
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send Content-Type: application/json"));
    }
    let too_large = || Refusal(StatusCode::PAYLOAD_TOO_LARGE, request::too_large());
    if body.size_hint().lower() > limits::MESSAGE_BYTES as u64 {
        return Err(too_large());
    }
    match timeout(BODY_PATIENCE, Limited::new(body, limits::MESSAGE_BYTES).collect()).await {
        Ok(Ok(body)) => {
            Incoming::read(body.to_bytes()).await.map_err(|malformed| Refusal(StatusCode::BAD_REQUEST, malformed))
        }
        Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Refusal::new(StatusCode::BAD_REQUEST, "the body was cut off")),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
    }
}

/// A modern request repeats parts of its body in headers, so that proxies can route it. The two must agree.
fn check_mirrors(request: &request::Request, given: &HeaderMap) -> Result<(), Fault> {
    let name = if let Ok(Wish::Call(call)) = &request.wish { Some(&call.name) } else { None };
    for (header, wanted) in
        [(headers::VERSION, request.version.as_ref()), (headers::METHOD, Some(&request.method)), (headers::NAME, name)]
    {
        if wanted.is_some() && given.get(&header).and_then(headers::decode).as_ref() != wanted {
            return Err(Fault::new(
                Fault::HEADER_MISMATCH,
                format!("the header {header} is missing, or differs from the body"),
            ));
        }
    }
    Ok(())
}
