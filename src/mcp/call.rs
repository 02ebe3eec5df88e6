//! One tool call: through the guard, to its server and back.

use super::connection::{Connection, unknown_tool};
use super::exchange::{Exchange, Outgoing, client_left};
use super::gateway::Saves;
use super::recorder::{QueuedCall, Receipt};
use super::request::{ToolCall, bad_params};
use super::servers::{RunningServer, RunningTool};
use super::wording::{self, OwnResult};
use crate::approval::{Status, TokenText};
use crate::error::{Code, Error, ErrorKind, Result};
use crate::guard::Pause;
use crate::model::{Ruling, ToolId};
use crate::protocol::{self, Answer, Fault, Object, Style, meta};
use crate::service::{Authorization, Authorized, Ending, Relay, token_closed};
use crate::{pending, upstream};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// A call is decided again after its server starts and after a wait. So many tries mean that the server keeps changing.
const MOST_TRIES: usize = 12;

pub struct PendingCall<'a> {
    pub connection: &'a Connection,
    pub exchange: &'a Exchange,
    pub call: ToolCall,
    /// Set by `run_approved`, which has put the request's stored arguments in `call`.
    pub token: Option<TokenText>,
}

/// What to do with a call, once it is decided.
enum Next {
    Send(Arc<RunningServer>, Receipt),
    Answer(OwnResult),
    Reject(Fault),
}

impl PendingCall<'_> {
    /// Answers a call of a server's tool by its wire name.
    pub async fn answer(&self) -> Answer {
        match self.connection.tool_named(&self.call.name).await {
            Ok(tool) => self.relay(&tool).await,
            Err(error) => self.failed(None, error),
        }
    }

    pub async fn relay(&self, tool: &ToolId) -> Answer {
        // Saves are watched from before the decision, so that a pause just after it is not missed.
        let saves = self.connection.gateway.saves();
        let next = tokio::select! {
            biased;
            // A call that has not gone out when its client leaves never does.
            () = self.exchange.outbox.closed() => return Err(Fault::new(Fault::INTERNAL, "the client left")),
            next = self.authorize(tool) => next,
        };
        match next {
            Ok(Next::Send(server, receipt)) => self.send(tool, &server, receipt, saves).await,
            Ok(Next::Answer(result)) => self.own_answer(Some(tool), result),
            Ok(Next::Reject(fault)) => Err(fault),
            Err(error) => self.failed(Some(tool), error),
        }
    }

    async fn authorize(&self, tool: &ToolId) -> Result<Next> {
        let Connection { gateway, servers, .. } = self.connection;
        let (mut server, mut may_wait) = (servers.running(&tool.connector), true);
        for _ in 0..MOST_TRIES {
            let listed = server.as_ref().and_then(|server| Some((server, server.tool(&tool.name)?)));
            if let Some(fault) = listed.and_then(|(_, listed)| self.header_mismatch(listed)) {
                return Ok(Next::Reject(fault));
            }
            let running = listed.map(|(server, listed)| (server.setup.clone(), listed.digest));
            let queued = QueuedCall {
                connection: self.connection.id,
                key: self.exchange.http.key,
                tool: tool.clone().into(),
                arguments: self.call.arguments.clone(),
                relay: Relay { running, token: self.token.clone() },
            };
            let (authorized, receipt) = gateway.recorder.authorize(queued).await?;
            if let Some((server, receipt)) = server.take().zip(receipt) {
                return Ok(Next::Send(server, receipt));
            }
            server = match authorized {
                Authorized::NeedsServer(setup) => match servers.start(&tool.connector, *setup).ready().await {
                    Ok(started) if started.tool(&tool.name).is_none() => return Err(unknown_tool(&self.call.name)),
                    Ok(started) => Some(started),
                    Err(error) => return Ok(Next::Answer(wording::not_run(&error))),
                },
                Authorized::Decided(mut authorization) => {
                    if let Some(ticket) = &mut authorization.ticket {
                        gateway.publish(ticket).await;
                    }
                    if !(std::mem::take(&mut may_wait) && self.wait_for_signer(&authorization).await?) {
                        return Ok(Next::Answer(wording::decision(&authorization)));
                    }
                    servers.running(&tool.connector)
                }
            };
        }
        let error = Error::failed(Code::ServerFailed, format!("{} keeps changing", tool.connector));
        Ok(Next::Answer(wording::not_run(&error)))
    }

    /// A call that repeats a pending signature request waits a while. Returns `true` if it should be decided again.
    async fn wait_for_signer(&self, Authorization { report, ticket, .. }: &Authorization) -> Result<bool> {
        let Some(ticket) = ticket.as_ref().filter(|ticket| !ticket.is_new && report.decision == Ruling::Ask) else {
            return Ok(false);
        };
        let store = &self.connection.gateway.store;
        let seconds = store.run(|service| service.hold_seconds(self.connection.id)).await?;
        let deadline = Instant::now() + Duration::from_secs(seconds.into());
        let status = || store.try_once(|service| service.settled_status(&ticket.token));
        tokio::select! {
            biased;
            () = client_left(&self.exchange.outbox, self.exchange.session_closed.clone()) => Ok(false),
            settled = pending::wait_for_decision(deadline, status) => match settled? {
                // The connection was removed or its key was replaced, so it gets no new request.
                Some(Status::Disconnected) => Err(token_closed(Status::Disconnected)),
                settled => Ok(settled.is_some()),
            },
        }
    }

    fn header_mismatch(&self, tool: &RunningTool) -> Option<Fault> {
        let given = self.exchange.http.headers.as_ref().filter(|_| self.token.is_none())?;
        let header = &tool.param_headers.iter().find(|param| !param.agrees(given, &self.call.arguments))?.header;
        Some(Fault::new(
            Fault::HEADER_MISMATCH,
            format!("the header {header} is missing, or differs from its argument"),
        ))
    }

    async fn send(&self, tool: &ToolId, server: &RunningServer, mut receipt: Receipt, saves: Saves) -> Answer {
        let Some(listed) = server.tool(&tool.name) else {
            return self.failed(Some(tool), unknown_tool(&self.call.name));
        };
        // A signer sees the arguments and nothing else, so nothing else of the client's goes with a signed call.
        let (is_signed, nothing) = (receipt.is_signed(), Object::default());
        let call = upstream::ToolCall {
            name: &listed.name,
            arguments: self.call.has_arguments.then_some(&*self.call.arguments),
            extras: if is_signed { &nothing } else { &self.call.extras },
            meta: if is_signed { &nothing } else { &self.call.meta },
            param_headers: &listed.param_headers,
            progress: self.progress(),
            is_signed,
        };
        // This is what History says if the client cancels, which drops this future.
        receipt.set_outcome(Ending::Unknown, Some("cancelled"));
        let answered = tokio::select! {
            biased;
            answered = server.upstream.call(call) => answered,
            pause = self.next_pause(saves) => {
                receipt.set_outcome(Ending::Unknown, Some("paused"));
                return self.own_answer(Some(tool), wording::cancelled_by(&pause));
            }
        };
        let result = match answered {
            Ok(answer) => {
                let succeeded = answer.as_ref().is_ok_and(|result| result.get("isError") != Some("true"));
                receipt.set_outcome(if succeeded { Ending::Ok } else { Ending::Error }, None);
                return answer.map(|result| adapted(result, self.exchange.style));
            }
            Err(error) if error.code == upstream::NOT_SENT => {
                receipt.set_outcome(Ending::NotSent, Some(error.code.as_str()));
                let keeps_signature = is_signed && receipt.return_signature().await;
                if keeps_signature { wording::not_run_yet(&error) } else { wording::not_run(&error) }
            }
            Err(error) => {
                receipt.set_outcome(Ending::Unknown, Some(error.code.as_str()));
                wording::outcome_unknown(&error)
            }
        };
        self.own_answer(Some(tool), result)
    }

    /// Resolves once a pause covers this connection.
    async fn next_pause(&self, mut saves: Saves) -> Pause {
        let Connection { gateway, id, .. } = self.connection;
        while saves.changed().await.is_ok() {
            if let Ok(Some(pause)) = gateway.store.run(|service| service.pause_of(*id)).await {
                return pause;
            }
        }
        std::future::pending().await
    }

    /// Passes progress on under the client's own token. A client that reads slowly misses some.
    fn progress(&self) -> Option<upstream::Progress> {
        let (token, outbox) = (self.call.progress_token.clone()?, self.exchange.outbox.clone());
        Some(Arc::new(move |mut params: Object| {
            params.set(meta::PROGRESS_TOKEN, token.clone());
            let _ = outbox.try_send(Outgoing::notification(protocol::PROGRESS, &params.to_json()));
        }))
    }

    fn failed(&self, tool: Option<&ToolId>, error: Error) -> Answer {
        let result = match (error.code, error.kind) {
            (Code::UnknownTool | Code::UnknownServer, _) if self.token.is_none() => {
                // The store's own error could suggest tools that this connection may not see.
                let error = if tool.is_some() { unknown_tool(&self.call.name) } else { error };
                return Err(bad_params(error.to_string()));
            }
            (_, ErrorKind::Failed) => {
                self.connection.gateway.logger.write(format!("a call was refused: {error}"));
                let tool = tool.map_or_else(|| self.call.name.clone(), ToString::to_string);
                wording::decision(&Authorization::not_recorded(tool, &error.for_model()))
            }
            _ => wording::not_run(&error),
        };
        self.own_answer(tool, result)
    }

    /// Answers in the server's place. Some clients check even an error's `structuredContent` against the tool's
    /// `outputSchema` and then lose the text, so a tool that has such a schema gets text alone.
    fn own_answer(&self, tool: Option<&ToolId>, result: OwnResult) -> Answer {
        let Connection { gateway, id, .. } = self.connection;
        let has_no_schema = |tool| {
            let definition = gateway.store.try_once(|service| service.definition_of(*id, tool)).ok().flatten();
            definition
                .is_some_and(|json| Object::parse(json.get()).is_ok_and(|tool| tool.get("outputSchema").is_none()))
        };
        Ok(result.into_json(self.exchange.style, self.token.is_some() || tool.is_some_and(has_no_schema)))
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
