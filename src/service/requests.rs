//! Making requests. Deciding them is in `tokens`.

use super::closing::about;
use super::origin::{ConnectionRef, Origin, Requester};
use super::simulate::{CallContext, calling_agent};
use super::{Commit, Service};
use crate::approval::{Kind, Lifecycle, Request, RequestedBy, Status, TokenText, next_step, summary};
use crate::error::{Code, Error, Result};
use crate::guard::{Reason, WantedScope};
use crate::model::{Arguments, Digest, Name, Ruling, ScopeName, Secret, Time, ToolId, ToolRef, limits};
use crate::os;
use crate::policy::Settings;
use crate::store::{EventKind, Token, Tx};
use serde::Serialize;
use std::collections::BTreeSet;

/// Where `serve` listens unless told otherwise.
pub const DEFAULT_PUBLIC_URL: &str = "http://127.0.0.1:7464";

/// What a caller gets for a request: its token, link and expiry.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ticket {
    pub token: TokenText,
    pub kind: Kind,
    pub status: Status,
    pub approval_url: String,
    pub expires_at: Time,
    /// `false` if an identical request was already pending.
    #[serde(skip)]
    pub is_new: bool,
}

#[derive(Debug, Clone)]
pub enum Wanted {
    Scopes(Vec<ScopeName>),
    /// Whatever this tool needs.
    Tool(ToolRef),
}

/// What the `notify` webhook is told of a request.
pub struct Notice {
    pub url: Secret,
    pub summary: String,
}

/// The contents of a new request. If an identical one is pending, that is used instead.
pub(super) struct Draft<'a> {
    pub request: Request,
    pub binding: Digest,
    pub agent: &'a Name,
    pub settings: &'a Settings,
    /// A signature's arguments, with their keyed digest.
    pub arguments: Option<(&'a Arguments, Digest)>,
}

impl Ticket {
    pub(super) fn new(tx: &Tx, token: &Token) -> Result<Self> {
        Ok(Self {
            token: token.text.clone(),
            kind: token.request.kind(),
            status: token.life.status(tx.now),
            approval_url: token.text.link(tx.public_url()?.as_deref().unwrap_or(DEFAULT_PUBLIC_URL)),
            expires_at: token.life.expires_at,
            is_new: false,
        })
    }
}

impl Requester {
    pub fn request(&self, tx: &Tx, draft: Draft) -> Result<Ticket> {
        if let Some(pending) =
            tx.latest_token(draft.binding)?.filter(|token| token.life.status(tx.now) == Status::Pending)
        {
            return Ticket::new(tx, &pending);
        }
        if draft.arguments.is_some_and(|(arguments, _)| arguments.raw().get().len() > limits::SIGNATURE_ARGUMENT_BYTES)
        {
            let limit = limits::SIGNATURE_ARGUMENT_BYTES >> 20;
            return Err(Error::input(
                Code::TooLarge,
                format!("the arguments are larger than the {limit} MiB that can be put up for a signature"),
            )
            .hint("send less in one call"));
        }
        let caller = self.caller_key(draft.agent);
        if tx.pending_count(self.project.id, &caller)? >= limits::PENDING_PER_CALLER {
            return Err(Error::too_many(
                Code::TooManyPending,
                format!("this caller has {} requests pending", limits::PENDING_PER_CALLER),
            )
            .hint("wait until some are decided; `permitctl token review` goes through them"));
        }
        let asking = RequestedBy {
            person: self.member.person.name.clone(),
            connection: self.link.as_ref().map(|link| link.name.clone()),
            agent: draft.agent.clone(),
        };
        let token = Token {
            text: TokenText::from_random(os::random()?),
            project: self.project.id,
            person: self.member.person.id,
            connection: self.link.as_ref().map(|link| link.connection),
            binding: draft.binding,
            arguments_digest: draft.arguments.map(|(_, digest)| digest),
            asking,
            life: Lifecycle::begin(draft.request.kind(), draft.settings, tx.now),
            request: draft.request,
            created_at: tx.now,
            decider: None,
            note: None,
        };
        tx.add_token(&token, &caller, draft.arguments.map(|(arguments, _)| arguments))?;
        tx.record(self.project.id, [about(&token, self.event(EventKind::Request, &token.request))])?;
        Ok(Ticket { is_new: true, ..Ticket::new(tx, &token)? })
    }

    /// A request for exactly these scopes.
    pub fn request_grant(&self, tx: &Tx, agent: &Name, settings: &Settings, request: Request) -> Result<Ticket> {
        let caller = self.caller_key(agent);
        let mut parts = vec![b"grant", caller.as_bytes()];
        if let Request::Grant { scopes, .. } = &request {
            parts.extend(scopes.iter().map(|wanted| wanted.scope.as_str().as_bytes()));
        }
        let binding = Digest::of_parts(&parts);
        self.request(tx, Draft { request, binding, agent, settings, arguments: None })
    }
}

/// Says why a signature request can no longer run its call.
pub fn token_closed(status: Status) -> Error {
    Error::refused(Code::TokenClosed, next_step(Kind::Signature, status))
}

impl Service {
    /// `None` unless the token is a signature request in a project with a webhook.
    pub fn notice(&mut self, token: &TokenText) -> Result<Option<Notice>> {
        self.read(|tx| {
            let Some(token) = tx.token(token)?.filter(|token| token.request.kind() == Kind::Signature) else {
                return Ok(None);
            };
            let found = tx.notify_url(token.project)?.zip(tx.project(token.project)?);
            Ok(found
                .map(|(url, project)| Notice { url, summary: summary(&token.asking, &project.name, &token.request) }))
        })
    }

    /// The call that one of this connection's signature requests is for.
    pub fn requested_call(&mut self, caller: ConnectionRef, token: &TokenText) -> Result<(ToolId, Arguments)> {
        self.read_timed(|tx| {
            let is_own = |token: &Token| token.project == caller.project && token.connection == Some(caller.connection);
            let token = tx.token(token)?.filter(is_own).ok_or_else(|| {
                Error::refused(Code::UnknownToken, "this connection has no such token")
                    .hint("give the whole token from a signature_required result")
            })?;
            let status = token.life.status(tx.now);
            let Request::Signature { tool, .. } = token.request else {
                let message = format!("this token asks for permissions, and is {status}");
                return Err(
                    Error::refused(Code::NotASignature, message).hint("once they are granted, call the tool itself")
                );
            };
            Ok((tool, tx.token_arguments(&token.text)?.ok_or_else(|| token_closed(status))?))
        })
    }

    /// Makes a grant request without a refused call. `None` if the connection already has all that is wanted.
    pub fn mint_grant(&mut self, origin: Origin, wanted: &Wanted, commit: Commit) -> Result<Option<Ticket>> {
        self.transact(commit, |tx| {
            let requester = origin.requester(tx)?;
            let link = requester.link.as_ref().ok_or_else(|| {
                Error::input(Code::MissingConnection, "a grant is for a connection").hint("name it with --connection")
            })?;
            if let Origin::Person { who, .. } = origin {
                who.actor(tx)?.require_own(link, "ask for more")?;
            }
            let policy = tx.policy(requester.project.id)?;
            let (tool, missing) = match wanted {
                Wanted::Tool(tool) => {
                    let found = CallContext::load_or_suggest(tx, &requester.project, Some(link), tool, None)?;
                    let case = found.best_case()?;
                    let decision = case.decide();
                    if decision.ruling() == Ruling::Refuse {
                        let message =
                            format!("no permission would let {} run: {}", found.action.id, case.reason(decision));
                        return Err(Error::refused(Code::Refused, message).hint("only an owner can change that"));
                    }
                    let missing = if decision.row == Reason::Wall {
                        case.caller.missing_scopes(&found.action)
                    } else {
                        Vec::new()
                    };
                    (Some(found.action.id), missing)
                }
                Wanted::Scopes(scopes) => {
                    let known: BTreeSet<_> =
                        scopes.iter().map(|scope| Ok(policy.scope(scope)?.name)).collect::<Result<_>>()?;
                    let missing = known.difference(&tx.granted(link)?).cloned().collect();
                    (None, missing)
                }
            };
            let scopes: Vec<_> = missing.iter().map(|scope| WantedScope::new(&policy, scope)).collect();
            let agent = calling_agent(Some(link), None);
            (!scopes.is_empty())
                .then(|| requester.request_grant(tx, &agent, &policy.settings, Request::Grant { tool, scopes }))
                .transpose()
        })
    }
}
