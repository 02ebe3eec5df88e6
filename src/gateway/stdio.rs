//! MCP on standard input and output.

use super::call::Envelope;
use super::request::{self, Incoming};
use super::session::{Caller, Outbox, Outgoing, Session};
use crate::model::limits;
use crate::os::streams;
use crate::protocol::{self, Line, Lines};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

/// How long the calls that are under way when the input ends have to finish.
const LAST_CALLS: Duration = Duration::from_secs(3);
const BACKLOG: usize = 256;

pub async fn serve(caller: Arc<Caller>) {
    let (session, (outbox, queue)) = (Session::new(caller), mpsc::channel(BACKLOG));
    let mut writer = tokio::spawn(write(queue));
    tokio::select! {
        () = read(&session, outbox) => {
            session.closed.send_replace(true);
            // The writer ends when the last request lets go of the outbox.
            let _ = tokio::time::timeout(LAST_CALLS, writer).await;
        }
        _ = &mut writer => {}
    }
    session.cancel_all();
}

async fn read(session: &Arc<Session>, outbox: Outbox) {
    let (mut lines, mut announcing) = (Lines::new(streams::input(), limits::MESSAGE_BYTES), false);
    while let Ok(Some(line)) = lines.next().await {
        let incoming = match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => continue,
            Line::Whole(line) => Incoming::read(line).await,
            Line::TooLong => Err(request::too_large()),
        };
        let refusal = match incoming {
            Ok(Incoming::Request(request)) => session.begin(request, outbox.clone(), Envelope::default()).err(),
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
    let (mut output, mut messages) = (streams::output(), Vec::new());
    while queue.recv_many(&mut messages, 32).await > 0 {
        let mut bytes = Vec::new();
        messages.drain(..).for_each(|message| protocol::one_line(&message.into_json(), &mut bytes));
        if output.write_all(&bytes).await.is_err() || output.flush().await.is_err() {
            return;
        }
    }
}
