//! Closing tokens for a reason other than a decision on them.

use super::actor::event;
use crate::approval::Status;
use crate::error::Result;
use crate::os;
use crate::store::{Event, EventKind, ProjectId, Token, Tx};
use serde_json::json;

/// Fills in which token an event is about.
pub(super) fn about(token: &Token, event: Event) -> Event {
    Event {
        connection: token.asking.connection.as_ref().map(ToString::to_string),
        tool: token.request.tool().map(ToString::to_string),
        token: Some(token.text.short().to_owned()),
        arguments: token.arguments_digest,
        ..event
    }
}

pub(super) fn close_token(tx: &Tx, mut token: Token, status: Status, why: &str) -> Result<()> {
    token.life = token.life.close(status, tx.now);
    token.note = Some(why.to_owned());
    tx.update_token(&token)?;
    let closed =
        event(EventKind::Closed, &token.asking.person, &os::account(), json!({ "status": status, "reason": why }));
    tx.record(token.project, [about(&token, closed)]).map(drop)
}

/// Closes the chosen tokens among those that are open.
pub(super) fn close_tokens(
    tx: &Tx,
    project: ProjectId,
    status: Status,
    why: &str,
    chosen: impl Fn(&Token) -> bool,
) -> Result<()> {
    tx.open_tokens(project)?.into_iter().filter(chosen).try_for_each(|token| close_token(tx, token, status, why))
}
