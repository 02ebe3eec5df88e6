//! MCP on Streamable HTTP, at `/mcp/PROJECT`.

use super::auth::Credentials;
use super::response::{CancelOnDrop, Refusal, Replies, Response, empty, json, status_of};
use crate::mcp::request::{self, Incoming, Method, Request};
use crate::mcp::{Connection, Gateway, HttpDetails, Outgoing, Session};
use crate::model::limits;
use crate::os::{self, lock};
use crate::protocol::{Fault, LEGACY, MODERN, Malformed, Style, headers};
use crate::service::ConnectionRef;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Body as _, Incoming as Body};
use hyper::header::{HeaderMap, HeaderValue};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

const BODY_TIMEOUT: Duration = Duration::from_secs(60);
/// The limit for each connection. Clients seldom end their sessions, so the one that was used longest ago makes room.
const MOST_SESSIONS: usize = 1_024;
const BACKLOG: usize = 64;

pub struct Endpoint {
    gateway: Arc<Gateway>,
    connections: Mutex<HashMap<ConnectionRef, Arc<Sessions>>>,
}

/// One connection, and the sessions of its legacy clients.
struct Sessions {
    connection: Arc<Connection>,
    /// By id, each with the time of its last use.
    open: Mutex<HashMap<HeaderValue, (Arc<Session>, Instant)>>,
}

impl Endpoint {
    pub fn new(gateway: Arc<Gateway>) -> Self {
        Self { gateway, connections: Mutex::default() }
    }

    pub async fn answer(&self, request: hyper::Request<Body>) -> Result<Response, Refusal> {
        let (head, body) = request.into_parts();
        let project = head.uri.path().strip_prefix("/mcp/").unwrap_or_default().trim_end_matches('/');
        let (credentials, id) = Credentials::check(&self.gateway.store, project, &head.headers).await?;
        let new = || Arc::new(Sessions { connection: Connection::new(&self.gateway, id), open: Mutex::default() });
        let sessions = lock(&self.connections).entry(id).or_insert_with(new).clone();
        match (head.method.as_str(), head.headers.contains_key(headers::SESSION)) {
            ("POST", _) => match read_body(&head.headers, body).await? {
                Incoming::Request(request) => self.answer_request(&sessions, credentials, head.headers, request).await,
                _ if names_modern(&head.headers) => Ok(empty(StatusCode::ACCEPTED)),
                Incoming::Cancel(id) => {
                    sessions.find(&head.headers).map(|session| session.cancel(&id)).and(Ok(empty(StatusCode::ACCEPTED)))
                }
                Incoming::Ignored => sessions.find(&head.headers).and(Ok(empty(StatusCode::ACCEPTED))),
            },
            ("GET", true) => {
                let (session, gateway) = (sessions.find(&head.headers)?, self.gateway.clone());
                let (outbox, queue) = mpsc::channel(BACKLOG);
                tokio::spawn(async move {
                    tokio::select! {
                        () = session.announce_changes(&outbox) => {}
                        () = credentials.until_revoked(&gateway) => {}
                    }
                });
                Ok(Replies { queue, _cancel: None }.stream(None))
            }
            ("DELETE", true) => {
                let ended = sessions.find(&head.headers)?;
                lock(&sessions.open).retain(|_, (session, _)| !Arc::ptr_eq(session, &ended));
                ended.close();
                ended.cancel_all();
                Ok(empty(StatusCode::OK))
            }
            _ => Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "outside a session, this endpoint takes only POST")),
        }
    }

    async fn answer_request(
        &self,
        sessions: &Sessions,
        credentials: Credentials,
        given: HeaderMap,
        request: Request,
    ) -> Result<Response, Refusal> {
        let refuse = |fault| Refusal(StatusCode::BAD_REQUEST, Malformed { id: Some(request.id.clone()), fault });
        let is_modern = request.style() == Style::Modern;
        let (session, new_id) = match &request.method {
            _ if is_modern => {
                check_routing_headers(&request, &given).map_err(refuse)?;
                (Session::new(sessions.connection.clone()), None)
            }
            Ok(Method::Initialize { .. }) => sessions.start().map(|(session, id)| (session, Some(id)))?,
            _ if names_modern(&given) => return Err(refuse(request::missing_meta())),
            _ => (sessions.find(&given)?, None),
        };
        let (outbox, queue) = mpsc::channel(BACKLOG);
        let http = HttpDetails { key: Some(credentials.key), headers: is_modern.then_some(given) };
        if matches!(request.method, Ok(Method::Listen { .. })) {
            let (gateway, session, outbox) = (self.gateway.clone(), session.clone(), outbox.clone());
            tokio::spawn(async move {
                tokio::select! {
                    () = outbox.closed() => {}
                    () = credentials.until_revoked(&gateway) => session.close(),
                }
            });
        }
        let mut replies = Replies { queue, _cancel: is_modern.then(|| CancelOnDrop(session.clone())) };
        let first = match session.begin(request, outbox, http) {
            Ok(()) => replies.queue.recv().await,
            Err(refusal) => Some(refusal),
        };
        // A reply that comes first is the whole body. A notification that comes first starts a stream of events.
        let mut response = match first {
            Some(Outgoing::Reply(reply, code)) => json(if is_modern { status_of(code) } else { StatusCode::OK }, reply),
            notification => replies.stream(notification),
        };
        response.headers_mut().extend(new_id.map(|id| (headers::SESSION, id)));
        Ok(response)
    }
}

impl Sessions {
    fn start(&self) -> Result<(Arc<Session>, HeaderValue), Refusal> {
        let id = HeaderValue::from_str(&data_encoding::HEXLOWER.encode(&os::random::<16>()?));
        let id = id.map_err(|_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "no session id could be made"))?;
        let (session, mut open) = (Session::new(self.connection.clone()), lock(&self.open));
        if open.len() >= MOST_SESSIONS {
            let oldest = open.iter().min_by_key(|(_, (_, used))| *used).map(|(id, _)| id.clone());
            if let Some((oldest, _)) = oldest.and_then(|id| open.remove(&id)) {
                oldest.close();
            }
        }
        open.insert(id.clone(), (session.clone(), Instant::now()));
        Ok((session, id))
    }

    fn find(&self, given: &HeaderMap) -> Result<Arc<Session>, Refusal> {
        if let Some(version) = given.get(headers::VERSION).filter(|given| LEGACY.iter().all(|known| *given != known)) {
            let fault = request::unsupported(&String::from_utf8_lossy(version.as_bytes()));
            return Err(Refusal(StatusCode::BAD_REQUEST, Malformed { id: None, fault }));
        }
        let Some(id) = given.get(headers::SESSION) else {
            let message = "send initialize first, and then its Mcp-Session-Id with each request";
            return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
        };
        let mut open = lock(&self.open);
        let ended = || Refusal::new(StatusCode::NOT_FOUND, "this session has ended; send initialize again");
        let (session, used) = open.get_mut(id).ok_or_else(ended)?;
        *used = Instant::now();
        Ok(session.clone())
    }
}

fn names_modern(given: &HeaderMap) -> bool {
    given.get(headers::VERSION).is_some_and(|version| version == MODERN)
}

async fn read_body(given: &HeaderMap, body: Body) -> Result<Incoming, Refusal> {
    if !headers::has_type(given, headers::JSON) {
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send Content-Type: application/json"));
    }
    let too_large = || Refusal(StatusCode::PAYLOAD_TOO_LARGE, request::too_large());
    if body.size_hint().lower() > limits::MESSAGE_BYTES as u64 {
        return Err(too_large());
    }
    match timeout(BODY_TIMEOUT, Limited::new(body, limits::MESSAGE_BYTES).collect()).await {
        Ok(Ok(body)) => {
            Incoming::read(body.to_bytes()).await.map_err(|malformed| Refusal(StatusCode::BAD_REQUEST, malformed))
        }
        Ok(Err(cause)) if cause.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Refusal::new(StatusCode::BAD_REQUEST, "the body was cut off")),
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")),
    }
}

/// A modern request repeats parts of its body in headers, so that proxies can route it. The two must agree.
fn check_routing_headers(request: &Request, given: &HeaderMap) -> Result<(), Fault> {
    let name = if let Ok(Method::Call(call)) = &request.method { Some(&call.name) } else { None };
    for (header, wanted) in [
        (headers::VERSION, request.version.as_ref()),
        (headers::METHOD, Some(&request.method_name)),
        (headers::NAME, name),
    ] {
        if wanted.is_some() && given.get(&header).and_then(headers::decode).as_ref() != wanted {
            return Err(Fault::new(
                Fault::HEADER_MISMATCH,
                format!("the header {header} is missing, or differs from the body"),
            ));
        }
    }
    Ok(())
}
