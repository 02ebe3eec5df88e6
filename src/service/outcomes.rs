//! Recording how a call ended, after the guard let it through.

use super::Service;
use crate::approval::{Status, TokenText};
use crate::error::Result;
use crate::model::keyword;
use crate::store::{Event, EventKind, ProjectId, Tx};
use serde_json::json;

keyword! {
    /// How a call ended.
    Ending, "outcome", UnknownOutcome { Ok = "ok", Error = "error", NotSent = "not_sent", Unknown = "unknown" }
}

/// A call that may run, with its row in History.
#[derive(Debug, Clone)]
pub struct AllowedCall {
    pub(super) project: ProjectId,
    pub(super) event: Event,
    /// The number of its row.
    pub seq: i64,
    /// The signature that it used, if it needed one.
    pub signature: Option<TokenText>,
}

#[derive(Debug, Clone)]
pub struct Outcome {
    pub call: AllowedCall,
    pub ending: Ending,
    /// A fixed word, since a server's own words could hold arguments.
    pub reason: Option<&'static str>,
}

impl Service {
    /// Records one outcome durably. Returns `true` if the call was not sent, and its signature is good again.
    pub fn record_outcome(&mut self, outcome: &Outcome) -> Result<bool> {
        self.write(|tx| record(tx, outcome))
    }
}

/// As [`Service::record_outcome`], within a transaction.
pub(super) fn record(tx: &Tx, Outcome { call, ending, reason }: &Outcome) -> Result<bool> {
    if tx.project(call.project)?.is_none() {
        return Ok(false);
    }
    let detail = match reason {
        Some(reason) => json!({ "outcome": ending, "reason": reason, "call": call.seq }),
        None => json!({ "outcome": ending, "call": call.seq }),
    };
    tx.record(call.project, [Event { kind: EventKind::Outcome, detail: detail.to_string(), ..call.event.clone() }])?;
    match (&call.signature, ending) {
        (Some(signature), Ending::NotSent) => reopen(tx, signature),
        _ => Ok(false),
    }
}

/// Makes a used signature good again, unless its connection is gone or a newer request has taken its place.
fn reopen(tx: &Tx, signature: &TokenText) -> Result<bool> {
    let Some(mut token) = tx.token(signature)?.filter(|token| token.life.written == Status::Used) else {
        return Ok(false);
    };
    let is_connected = token.connection.map(|id| tx.link(token.project, id)).transpose()?.flatten().is_some();
    if !is_connected || tx.latest_token(token.binding)?.is_none_or(|latest| latest.text != token.text) {
        return Ok(false);
    }
    (token.life.written, token.life.closed_at) = (Status::Approved, None);
    tx.update_token(&token)?;
    Ok(token.life.status(tx.now) == Status::Approved)
}
