//! The endpoint's responses: one JSON body, or a stream of events.

use crate::error::Error;
use crate::mcp::{Outgoing, Session};
use crate::protocol::{self, Fault, Malformed, headers};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::StatusCode;
use hyper::body::{Bytes, Frame};
use hyper::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::time::{Instant, Interval, interval_at};

/// Keeps proxies from closing a quiet stream, and finds clients that have vanished.
const KEEP_ALIVE: Duration = Duration::from_secs(20);
const NO_BUFFERING: HeaderName = HeaderName::from_static("x-accel-buffering");

pub type Response = hyper::Response<UnsyncBoxBody<Bytes, Infallible>>;

/// An answer that ends a request early.
pub struct Refusal(pub StatusCode, pub Malformed);

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let code = if status.is_server_error() { Fault::INTERNAL } else { Fault::BAD_REQUEST };
        Self(status, Malformed::new(code, message))
    }

    pub fn into_response(self) -> Response {
        let Self(status, malformed) = self;
        let mut response = json(status, malformed.into_reply());
        response.headers_mut().extend(match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))),
            StatusCode::METHOD_NOT_ALLOWED => Some((ALLOW, HeaderValue::from_static("POST"))),
            _ => None,
        });
        response
    }
}

/// The store failed.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

pub fn whole_body(text: String) -> UnsyncBoxBody<Bytes, Infallible> {
    Full::from(text).boxed_unsync()
}

/// The status that the modern revision gives a reply with this JSON-RPC error code.
pub fn status_of(modern_error: Option<i64>) -> StatusCode {
    match modern_error {
        Some(Fault::UNKNOWN_METHOD) => StatusCode::NOT_FOUND,
        Some(Fault::BAD_PARAMS | Fault::HEADER_MISMATCH | Fault::MISSING_CAPABILITY | Fault::UNSUPPORTED_VERSION) => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::OK,
    }
}

pub fn empty(status: StatusCode) -> Response {
    let mut response = Response::default();
    *response.status_mut() = status;
    response
}

pub fn json(status: StatusCode, body: String) -> Response {
    let mut response = empty(status).map(|_| whole_body(body));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
    response
}

/// What is still to be sent for one request.
pub struct Replies {
    pub queue: mpsc::Receiver<Outgoing>,
    pub _cancel: Option<CancelOnDrop>,
}

/// Cancels a modern client's request when it closes the response, as that revision says.
pub struct CancelOnDrop(pub Arc<Session>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel_all();
    }
}

struct EventStream {
    first: Option<Outgoing>,
    replies: Replies,
    keep_alive: Interval,
    done: bool,
}

impl Replies {
    pub fn stream(self, first: Option<Outgoing>) -> Response {
        // With nothing to say yet, a comment goes first: some clients wait for a byte of the body.
        let keep_alive =
            interval_at(Instant::now() + if first.is_some() { KEEP_ALIVE } else { Duration::ZERO }, KEEP_ALIVE);
        let mut response = Response::new(EventStream { first, replies: self, keep_alive, done: false }.boxed_unsync());
        let fields = [(CONTENT_TYPE, headers::EVENTS), (CACHE_CONTROL, "no-store"), (NO_BUFFERING, "no")];
        response.headers_mut().extend(fields.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

impl hyper::body::Body for EventStream {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let next = match self.first.take() {
            _ if self.done => Poll::Ready(None),
            None => self.replies.queue.poll_recv(cx),
            first => Poll::Ready(first),
        };
        let Poll::Ready(message) = next else {
            return self.keep_alive.poll_tick(cx).map(|_| Some(Ok(Frame::data(Bytes::from_static(b":\n\n")))));
        };
        self.done = !matches!(message, Some(Outgoing::Notification(_)));
        let event =
            |message: Outgoing| [b"event: message\ndata: ", &*protocol::one_line(&message.into_json()), b"\n"].concat();
        Poll::Ready(message.map(|message| Ok(Frame::data(event(message).into()))))
    }
}
