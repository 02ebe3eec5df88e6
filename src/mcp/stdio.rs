//! MCP on standard input and output.

use super::connection::Connection;
use super::exchange::{HttpDetails, Outbox, Outgoing};
use super::gateway::{self, Options};
use super::request::{self, Incoming};
use super::session::Session;
use crate::error::Result;
use crate::model::limits;
use crate::protocol::{self, Line, Lines};
use crate::service::ConnectionRef;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

/// How long open calls get to finish after the input has ended.
const FINISH_TIMEOUT: Duration = Duration::from_secs(3);
const BACKLOG: usize = 256;

/// Speaks MCP for one connection, until the input ends.
pub fn serve_stdio(options: Options, connection: ConnectionRef) -> Result<()> {
    gateway::run(options, |gateway| Ok(serve(Connection::new(gateway, connection))))
}

async fn serve(connection: Arc<Connection>) {
    let (session, (outbox, queue)) = (Session::new(connection), mpsc::channel(BACKLOG));
    let mut writer = tokio::spawn(write(queue));
    tokio::select! {
        () = read(&session, outbox) => {
            session.close();
            // The writer ends when the last request lets go of the outbox.
            let _ = tokio::time::timeout(FINISH_TIMEOUT, writer).await;
        }
        _ = &mut writer => {}
    }
    session.cancel_all();
}

async fn read(session: &Arc<Session>, outbox: Outbox) {
    let (mut lines, mut announcing) = (Lines::new(tokio::io::stdin(), limits::MESSAGE_BYTES), false);
    while let Ok(Some(line)) = lines.next().await {
        let incoming = match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => continue,
            Line::Whole(line) => Incoming::read(line).await,
            Line::TooLong => Err(request::too_large()),
        };
        let refusal = match incoming {
            Ok(Incoming::Request(request)) => session.begin(request, outbox.clone(), HttpDetails::default()).err(),
            Ok(Incoming::Cancel(id)) => {
                session.cancel(&id);
                None
            }
            Ok(Incoming::Ignored) => None,
            Err(malformed) => Some(Outgoing::Reply(malformed.into_reply(), None)),
        };
        if let Some(refusal) = refusal {
            let _ = outbox.send(refusal).await;
        }
        if session.is_initialized() && !std::mem::replace(&mut announcing, true) {
            let (session, outbox) = (session.clone(), outbox.clone());
            tokio::spawn(async move { session.announce_changes(&outbox).await });
        }
    }
}

async fn write(mut queue: mpsc::Receiver<Outgoing>) {
    let mut output = tokio::io::stdout();
    while let Some(message) = queue.recv().await {
        if output.write_all(&protocol::one_line(&message.into_json())).await.is_err() || output.flush().await.is_err() {
            return;
        }
    }
}
