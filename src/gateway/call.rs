//! One tool call: through the guard, to its server and back.

use super::ledger::Receipt;
use super::lock;
use super::request::{ToolCall, bad_params};
use super::routes::unknown_tool;
use super::servers::{Live, LiveTool};
use super::session::{Caller, Outbox, Outgoing, Session};
use super::vigil::Party;
use super::wording::{self, Told};
use crate::approval::{Status, TokenText};
use crate::error::{Code, Error, ErrorKind, Result};
use crate::guard::{Pause, Report};
use crate::model::{Digest, Ruling, ToolId};
use crate::protocol::{self, Answer, Fault, Object, Style, meta, names};
use crate::service::Authorization;
use crate::service::gateway::{DISCONNECTED, Ending, Relayed, Ruled, Running, closed};
use crate::upstream::{self, Progress};
use hyper::HeaderMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep};

const HOLD_POLL: Duration = Duration::from_millis(50);
/// Starting the server, a hold and a signature each take a pass or two. More means that things keep changing.
const MOST_PASSES: usize = 12;

type Revisions = tokio::sync::watch::Receiver<Vec<crate::store::Project>>;

/// The client's side of one request.
pub struct Exchange<'a> {
    pub session: &'a Session,
    pub style: Style,
    pub outbox: &'a Outbox,
    pub envelope: Envelope,
}

/// What HTTP adds to a request.
#[derive(Default)]
pub struct Envelope {
    pub key: Option<Digest>,
    /// Those of a modern request, which must mirror its arguments.
    pub headers: Option<Box<HeaderMap>>,
}

pub struct Asked<'a> {
    pub exchange: Exchange<'a>,
    pub caller: &'a Arc<Caller>,
    pub call: ToolCall,
    /// Set by `run_approved`, which has put the request's arguments in `call`.
    pub token: Option<TokenText>,
}

/// Where the guard leaves a call.
enum Gate {
    Open(Arc<Live>, Receipt),
    Closed(Box<Authorization>),
    NoServer(Error),
    HeaderMismatch(Fault),
}

impl<'a> Asked<'a> {
    pub fn new(exchange: Exchange<'a>, call: ToolCall) -> Self {
        Self { caller: &exchange.session.caller, exchange, call, token: None }
    }

    pub async fn answer(self) -> Answer {
        if names::OWN.contains(&self.call.name.as_str()) {
            return Box::pin(self.own_tool()).await;
        }
        match self.caller.route(&self.call.name).await {
            Ok(tool) => self.relay(&tool).await,
            Err(error) => self.failed(None, &error),
        }
    }

    pub async fn relay(&self, tool: &ToolId) -> Answer {
        // Watched from before the decision, so that no pause falls between the two.
        let revisions = self.caller.gateway.projects.subscribe();
        let gate = tokio::select! {
            biased;
            // A call that has not gone out when its client leaves never does.
            () = self.exchange.outbox.closed() => return Err(Fault::new(Fault::INTERNAL, "the client left")),
            gate = self.pass(tool) => gate,
        };
        match gate {
            Ok(Gate::Open(live, receipt)) => self.send(tool, &live, receipt, revisions).await,
            Ok(Gate::Closed(guarded)) => self.tell(Some(tool), wording::decision(&guarded)),
            Ok(Gate::NoServer(error)) => self.tell(Some(tool), wording::not_run(&error)),
            Ok(Gate::HeaderMismatch(fault)) => Err(fault),
            Err(error) => self.failed(Some(tool), &error),
        }
    }

    async fn pass(&self, tool: &ToolId) -> Result<Gate> {
        let Caller { gateway, seat, servers, .. } = &**self.caller;
        let (mut live, mut durably, mut may_hold) = (servers.current(&tool.connector), false, true);
        for _ in 0..MOST_PASSES {
            let known = live.as_ref().and_then(|live| Some((live, live.tool(&tool.name)?)));
            if let Some(fault) = known.and_then(|(_, known)| self.header_mismatch(known)) {
                return Ok(Gate::HeaderMismatch(fault));
            }
            let running = known.map(|(live, known)| Running { server: live.server.clone(), definition: known.digest });
            let (key, arguments) = (self.exchange.envelope.key, self.call.arguments.clone());
            let call = Relayed { seat: *seat, key, tool: tool.clone(), arguments, running, token: self.token.clone() };
            let entered = match std::mem::take(&mut durably) {
                true => Box::pin(gateway.ledger.guard_durably(call)).await?,
                false => gateway.ledger.guard(call).await?,
            };
            match (entered, live.take()) {
                ((_, Some(receipt)), Some(live)) => return Ok(Gate::Open(live, receipt)),
                ((Ruled::NeedsDurability, _), same) => (live, durably) = (same, true),
                ((Ruled::NeedsServer(server), _), _) => {
                    match Box::pin(self.caller.start(&tool.connector, *server).ready()).await {
                        Ok(started) if started.tool(&tool.name).is_none() => return Err(unknown_tool(&self.call.name)),
                        Ok(started) => live = Some(started),
                        Err(error) => return Ok(Gate::NoServer(error)),
                    }
                }
                ((Ruled::Decided(mut guarded), _), server) => {
                    drop(server);
                    if !Box::pin(self.hold(&mut guarded, std::mem::take(&mut may_hold))).await? {
                        return Ok(Gate::Closed(guarded));
                    }
                    live = servers.current(&tool.connector);
                }
            }
        }
        Ok(Gate::NoServer(Error::failed(Code::ServerFailed, format!("{} keeps changing", tool.connector))))
    }

    /// Hands out the call's request, if it has one. A retry then waits; `true` if a decision came meanwhile.
    async fn hold(&self, guarded: &mut Authorization, may_hold: bool) -> Result<bool> {
        let Caller { gateway, seat, .. } = &**self.caller;
        let Some(ticket) = &mut guarded.ticket else { return Ok(false) };
        gateway.hand_out(ticket).await;
        if !may_hold || ticket.is_new || guarded.report.decision != Ruling::Ask {
            return Ok(false);
        }
        let seconds = gateway.desk.quick(|service| service.hold_seconds(*seat)).await?;
        let deadline = Instant::now() + Duration::from_secs(seconds.into());
        while Instant::now() < deadline {
            tokio::select! {
                biased;
                () = self.exchange.session.left(self.exchange.outbox) => break,
                () = sleep(HOLD_POLL) => {}
            }
            if gateway.desk.quick(|service| service.is_settled(&ticket.token)).await? {
                return match gateway.desk.quick(|service| service.token_status(&ticket.token)).await? {
                    // The key that this call came with may be the one that was withdrawn.
                    Some(status @ Status::Disconnected) => Err(closed(status)),
                    _ => Ok(true),
                };
            }
        }
        Ok(false)
    }

    fn header_mismatch(&self, tool: &LiveTool) -> Option<Fault> {
        let given = self.exchange.envelope.headers.as_ref().filter(|_| self.token.is_none())?;
        let header = &tool.mirrors.iter().find(|mirror| !mirror.agrees(given, &self.call.arguments))?.header;
        Some(Fault::new(
            Fault::HEADER_MISMATCH,
            format!("the header {header} is missing, or differs from its argument"),
        ))
    }

    async fn send(&self, tool: &ToolId, live: &Live, mut receipt: Receipt, revisions: Revisions) -> Answer {
        let Some(known) = live.tool(&tool.name) else {
            return Err(bad_params(unknown_tool(&self.call.name).to_string()));
        };
        let ToolCall { arguments, has_arguments, extras, meta, .. } = &self.call;
        let arguments = has_arguments.then_some(&**arguments);
        // A signer sees the arguments and nothing else, so nothing else of the client's goes with a signed call.
        let (is_signed, nothing) = (receipt.is_signed(), Object::default());
        let (extras, meta) = if is_signed { (&nothing, &nothing) } else { (extras, meta) };
        let call = upstream::ToolCall {
            name: &known.name,
            arguments,
            extras,
            meta,
            mirrors: &known.mirrors,
            progress: self.progress(),
            is_signed,
        };
        receipt.mark(Ending::Unknown, Some("cancelled"));
        self.caller.gateway.vigil.expect(Party::Server);
        let answered = tokio::select! {
            biased;
            answered = live.upstream.call(call) => answered,
            pause = self.paused(revisions) => {
                receipt.mark(Ending::Unknown, Some("paused"));
                return self.tell(Some(tool), wording::cancelled_by(&pause));
            }
        };
        self.caller.gateway.vigil.expect(Party::Client);
        match answered {
            Ok(answer) => {
                let went_well = answer.as_ref().is_ok_and(|result| result.get("isError") != Some("true"));
                receipt.mark(if went_well { Ending::Ok } else { Ending::Error }, None);
                answer.map(|result| adapted(result, self.exchange.style))
            }
            Err(error) if error.code == upstream::NOT_SENT => {
                receipt.mark(Ending::NotSent, Some(error.code.as_str()));
                let keeps_signature = is_signed && receipt.give_signature_back().await;
                self.tell(
                    Some(tool),
                    if keeps_signature { wording::not_run_yet(&error) } else { wording::not_run(&error) },
                )
            }
            Err(error) => {
                receipt.mark(Ending::Unknown, Some(error.code.as_str()));
                self.tell(Some(tool), wording::outcome_unknown(&error))
            }
        }
    }

    /// Resolves once a pause covers the caller.
    async fn paused(&self, mut revisions: Revisions) -> Pause {
        let Caller { gateway, seat, .. } = &**self.caller;
        while revisions.changed().await.is_ok() {
            if let Ok(Some(pause)) = gateway.desk.quick(|service| service.pause_of(*seat)).await {
                return pause;
            }
        }
        std::future::pending().await
    }

    /// Passes progress on under the client's own token. A client that lags misses some.
    fn progress(&self) -> Option<Progress> {
        let (token, outbox) = (self.call.progress.clone()?, self.exchange.outbox.clone());
        Some(Arc::new(move |mut params: Object| {
            params.set(meta::PROGRESS_TOKEN, token.clone());
            let _ = outbox.try_send(Outgoing::Notice(protocol::notification(protocol::PROGRESS, &params.to_json())));
        }))
    }

    pub fn failed(&self, tool: Option<&ToolId>, error: &Error) -> Answer {
        let told = match (error.code, error.kind) {
            (Code::UnknownTool | Code::UnknownServer, _) if self.token.is_none() => {
                // The store's own suggestions could name tools that this connection may not see.
                lock(&self.caller.routes).remove(&self.call.name);
                let error = if tool.is_some() { &unknown_tool(&self.call.name) } else { error };
                return Err(bad_params(error.to_string()));
            }
            // Over HTTP this ends as the status 401.
            (DISCONNECTED, _) if self.exchange.envelope.key.is_some() => {
                return Err(Fault::new(Fault::BAD_REQUEST, error.to_string()));
            }
            (_, ErrorKind::Failed) => {
                self.caller.gateway.logger.say(format!("a call was refused: {error}"));
                let tool = tool.map_or_else(|| self.call.name.clone(), ToString::to_string);
                wording::decision(&Authorization {
                    report: Report::not_recorded(tool, &error.clone().for_model()),
                    ticket: None,
                    record: None,
                })
            }
            _ => wording::not_run(error),
        };
        self.tell(tool, told)
    }

    /// Some clients hold even an error's `structuredContent` to the tool's `outputSchema`, and lose the text.
    fn tell(&self, tool: Option<&ToolId>, told: Told) -> Answer {
        let Caller { gateway, seat, .. } = &**self.caller;
        let has_no_schema = |tool| {
            let definition = gateway.desk.now(|service| service.definition_of(*seat, tool)).ok().flatten();
            definition
                .is_some_and(|json| Object::parse(json.get()).is_ok_and(|tool| tool.get("outputSchema").is_none()))
        };
        Ok(told.into_result(self.exchange.style, self.token.is_some() || tool.is_some_and(has_no_schema)))
    }
}

/// A server's result, changed only where the client's style would reject it.
fn adapted(mut result: Object, style: Style) -> String {
    match style {
        Style::Modern => result.set("resultType", r#""complete""#),
        Style::Legacy => result.retain(|key, json| key != "structuredContent" || json.starts_with('{')),
    }
    result.to_json()
}
