//! The client's side of one request: how it arrived, and where its replies go.

use crate::model::Digest;
use crate::protocol::{self, Answer, Style};
use hyper::HeaderMap;
use tokio::sync::{mpsc, watch};

pub struct Exchange {
    pub style: Style,
    pub outbox: Outbox,
    pub http: HttpDetails,
    /// Turns `true` when the client ends its session.
    pub session_closed: watch::Receiver<bool>,
}

/// What HTTP adds to a request. It is empty on stdio.
#[derive(Default)]
pub struct HttpDetails {
    /// The digest of the bearer token.
    pub key: Option<Digest>,
    /// The headers of a modern request, some of which must repeat its arguments.
    pub headers: Option<HeaderMap>,
}

/// A message for the client, as JSON.
pub enum Outgoing {
    Notification(String),
    /// With its error code, if it is an error.
    Reply(String, Option<i64>),
}

/// Where a request's messages go. It closes if the client stops listening.
pub type Outbox = mpsc::Sender<Outgoing>;

impl Outgoing {
    pub fn reply(id: &str, answer: &Answer) -> Self {
        Self::Reply(protocol::reply(id, answer), answer.as_ref().err().map(|fault| fault.code))
    }

    pub fn notification(method: &str, params: &str) -> Self {
        Self::Notification(protocol::notification(method, params))
    }

    pub fn into_json(self) -> String {
        let (Self::Notification(json) | Self::Reply(json, _)) = self;
        json
    }
}

/// Resolves once the client has stopped listening to `outbox`, or has ended its session.
pub async fn client_left(outbox: &Outbox, mut session_closed: watch::Receiver<bool>) {
    tokio::select! {
        () = outbox.closed() => {}
        _ = session_closed.wait_for(|closed| *closed) => {}
    }
}
