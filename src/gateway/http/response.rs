//! The endpoint's responses: one JSON body, or a stream of events.

use crate::gateway::listen::Response;
use crate::gateway::session::{Outgoing, Session};
use crate::protocol::{self, Fault, Malformed, headers};
use axum::body::Body;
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
    let mut response = empty(status).map(|_| body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(headers::JSON));
    response
}

/// What is still to be sent for one request.
pub struct Replies {
    pub queue: mpsc::Receiver<Outgoing>,
    pub _cancel: Option<CancelOnDrop>,
}

/// For a modern client, to stop listening is to cancel.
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
        let mut response = Response::new(Body::new(EventStream { first, replies: self, keep_alive, done: false }));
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
        self.done = !matches!(message, Some(Outgoing::Notice(_)));
        Poll::Ready(message.map(|message| {
            let mut event = b"event: message\ndata: ".to_vec();
            protocol::one_line(&message.into_json(), &mut event);
            event.push(b'\n');
            Ok(Frame::data(event.into()))
        }))
    }
}
