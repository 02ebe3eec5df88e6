//! Guarding the calls that a gateway relays, many to a transaction, and recording how they end.

use super::{ConnectionRef, Recall};
use crate::approval::{Kind, Request, Status, TokenText, next_step};
use crate::credentials::ServerSetup;
use crate::error::{Code, Error, ErrorKind, Result};
use crate::guard::Reason;
use crate::model::{Arguments, Digest, Ruling, ToolId, ToolRef, keyword};
use crate::service::call::Attempt;
use crate::service::{Authorization, Call, Intent, Service};
use crate::store::{Durability, Event, EventKind, ProjectId, Tx};
use serde::Serialize;
use std::sync::Arc;

/// A call that is sent to a server if the guard lets it through.
#[derive(Clone)]
pub struct Relayed {
    pub seat: ConnectionRef,
    /// The key that it came with, if it came over HTTP. It must still be the connection's.
    pub key: Option<Digest>,
    pub tool: ToolId,
    pub arguments: Arc<Arguments>,
    pub running: Option<Running>,
    /// The request that the call was taken from. It runs on that signature, and not on another.
    pub token: Option<TokenText>,
}

/// A started server: what it was started with, and its definition of the tool.
#[derive(Clone)]
pub struct Running {
    pub server: Arc<ServerSetup>,
    pub definition: Digest,
}

/// Only the first of these has recorded anything.
pub enum Ruled {
    Decided(Box<Authorization>),
    /// The call is not refused outright, so the definition that this server has for the tool must be known.
    NeedsServer(Box<ServerSetup>),
    /// The call would use a signature, which takes a commit that survives a power cut.
    NeedsDurability,
}

keyword! {
    /// How a call ended.
    Ending, "outcome", UnknownOutcome { Ok = "ok", Error = "error", NotSent = "not_sent", Unknown = "unknown" }
}

#[derive(Clone, Serialize)]
pub struct Outcome {
    #[serde(skip)]
    pub project: ProjectId,
    /// The call's own row, which is made into that of its outcome.
    #[serde(skip)]
    pub event: Event,
    pub outcome: Ending,
    /// A fixed word: a server's own could hold arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    /// The number of the call's own row.
    pub call: i64,
}

impl Service {
    /// As [`Self::guard`], for each call in turn, with one commit for all and for the calls that have `ended`. The
    /// outer error refuses them all.
    pub fn guard_relayed<'a>(
        &mut self,
        account: &str,
        ended: &mut [Outcome],
        calls: impl ExactSizeIterator<Item = &'a Relayed>,
        durability: Durability,
    ) -> Result<Vec<Result<Ruled>>> {
        let recall = std::mem::take(&mut self.recall);
        let tx = self.begin_write(durability)?;
        let mut recall = recall.checked(&tx)?;
        record_outcomes(&tx, ended)?;
        let intent = if calls.len() == 1 { Intent::RunAlone } else { Intent::Run };
        let ruled = calls.map(|call| match rule(&tx, account, call, (intent, durability), &mut recall) {
            Err(error) if error.kind == ErrorKind::Failed => Err(error),
            ruled => Ok(ruled),
        });
        let ruled = ruled.collect::<Result<_>>()?;
        tx.commit()?;
        self.recall = recall;
        Ok(ruled)
    }

    pub fn record_outcomes(&mut self, outcomes: &mut [Outcome]) -> Result<()> {
        self.guard_relayed("", outcomes, std::iter::empty(), Durability::KilledProcess).map(drop)
    }

    /// Records that a signed call never reached its server. `true` if its signature is then good again.
    pub fn record_unsent(&mut self, outcome: &mut Outcome) -> Result<bool> {
        self.write(|tx| {
            let is_good = give_signature_back(tx, outcome)?;
            record_outcomes(tx, std::slice::from_mut(outcome)).map(|()| is_good)
        })
    }

    /// The call that one of this connection's signature requests is for.
    pub fn requested_call(&mut self, seat: ConnectionRef, token: &TokenText) -> Result<(ToolId, Arguments)> {
        self.read_timed(|tx| {
            let own = tx
                .token(token)?
                .filter(|token| token.project == seat.project && token.connection == Some(seat.connection));
            let token = own.ok_or_else(|| {
                Error::refused(Code::UnknownToken, "this connection has no such token")
                    .hint("give the whole token from a signature_required result")
            })?;
            let status = token.life.status(tx.now);
            match (token.request, tx.token_arguments(&token.text)?) {
                (Request::Signature { tool, .. }, Some(arguments)) => Ok((tool, arguments)),
                (Request::Signature { .. }, None) => Err(closed(status)),
                (Request::Grant { .. }, _) => Err(Error::refused(
                    Code::NotASignature,
                    format!("this token asks for permissions, and is {status}"),
                )
                .hint("once they are granted, call the tool itself")),
            }
        })
    }
}

fn record_outcomes(tx: &Tx, outcomes: &mut [Outcome]) -> Result<()> {
    for outcome in outcomes.iter_mut() {
        give_signature_back(tx, outcome)?;
        outcome.event.detail = serde_json::to_string(outcome).unwrap_or_default();
        outcome.event.kind = EventKind::Outcome;
    }
    for run in outcomes.chunk_by(|one, next| one.project == next.project) {
        if tx.project(run[0].project)?.is_some() {
            tx.record(run[0].project, run.iter().map(|outcome| &outcome.event))?;
        }
    }
    Ok(())
}

/// Reopens the signature that a call used, if that call is known not to have been sent.
fn give_signature_back(tx: &Tx, outcome: &Outcome) -> Result<bool> {
    let Some(start) = outcome.event.token.as_ref().filter(|_| outcome.outcome == Ending::NotSent) else {
        return Ok(false);
    };
    let mut used = None;
    tx.tokens_starting(&start.parse()?, |token| {
        let is_the_calls = token.project == outcome.project && token.arguments_digest == outcome.event.arguments;
        used = Some(token).filter(|token| is_the_calls && token.life.written == Status::Used);
        Ok(used.is_none())
    })?;
    let Some(mut token) = used else { return Ok(false) };
    let is_connected = token.connection.map(|id| tx.link(token.project, id)).transpose()?.flatten().is_some();
    // A request that was made for the same call meanwhile has taken its place.
    if !is_connected || tx.latest_token(token.binding)?.is_none_or(|latest| latest.text != token.text) {
        return Ok(false);
    }
    (token.life.written, token.life.closed_at) = (Status::Approved, None);
    tx.update_token(&token)?;
    Ok(token.life.status(tx.now) == Status::Approved)
}

fn rule(
    tx: &Tx,
    account: &str,
    relayed: &Relayed,
    (intent, durability): (Intent, Durability),
    recall: &mut Recall,
) -> Result<Ruled> {
    let Relayed { tool, arguments, running, token, .. } = relayed;
    let live = running.as_ref().map(|running| running.definition);
    let call = Call { tool: &ToolRef::Full(tool.clone()), arguments, agent: None, live };
    let (asker, found) = recall.read(tx, account, relayed, call)?;
    let attempt = Attempt::new(tx, asker, found, call, intent)?;
    let server = &found.server()?;
    let row = attempt.row()?;
    let may_run = matches!(row.ruling(), Ruling::Execute | Ruling::Ask);
    if may_run && running.as_ref().is_none_or(|running| *running.server != *server) {
        return Ok(Ruled::NeedsServer(server.clone().into()));
    }
    if let Some(token) = token.as_ref().filter(|_| may_run) {
        require_open(tx, token, attempt.binding)?;
    }
    if row == Reason::Signed && durability != Durability::PowerCut {
        return Ok(Ruled::NeedsDurability);
    }
    Ok(Ruled::Decided(attempt.settle()??.into()))
}

fn require_open(tx: &Tx, token: &TokenText, binding: Digest) -> Result<()> {
    match tx.token(token)?.map(|token| (token.life.status(tx.now), token.binding)) {
        Some((status, _)) if !status.is_open() => Err(closed(status)),
        Some((_, bound)) if bound == binding => Ok(()),
        _ => Err(Error::refused(Code::DefinitionChanged, "the tool's definition changed after this request was made")
            .hint("call the tool itself for a new request")),
    }
}

/// Why a signature request can no longer run its call.
pub fn closed(status: Status) -> Error {
    Error::refused(Code::TokenClosed, next_step(Kind::Signature, status))
}
