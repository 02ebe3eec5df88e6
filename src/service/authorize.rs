//! The one path of a real call, for every front. It decides, records the decision, makes a request where a person is
//! needed, and uses a signature exactly once.

use super::call_rules::{apply_rules, record_run};
use super::closing::close_token;
use super::coding::{HookCall, HookDetail, JudgedCall, load_tools};
use super::origin::{Origin, Requester};
use super::outcomes::{self, AllowedCall, Outcome};
use super::requests::{Draft, token_closed};
use super::simulate::CallContext;
use super::simulate::is_unknown_name;
use super::{Commit, Service, Ticket};
use crate::approval::{AskedBy, Request, Status, TokenText};
use crate::credentials::ServerSetup;
use crate::error::{Code, Error, ErrorKind, Result};
use crate::guard::{Reason, Report, Ruled, Verdict};
use crate::model::{Arguments, Digest, Name, Ruling, Step, ToolRef};
use crate::store::{Durability, Event, EventKind, Token, Tx};
use serde::Serialize;
use std::path::Path;
use std::rc::Rc;

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub tool: &'a ToolRef,
    pub arguments: &'a Arguments,
    pub agent: Option<&'a Name>,
    /// The caller's folder, where it is not this process's own.
    pub cwd: Option<&'a Path>,
    /// Present if a gateway will send the call to the tool's server.
    pub relay: Option<&'a Relay>,
    /// Present if a coding agent's hook brings the call. Its strictest part then takes the place of `tool`.
    pub hook: Option<&'a HookCall<'a>>,
}

/// What a gateway knows of a call beyond the store.
#[derive(Clone, Default)]
pub struct Relay {
    /// If the server runs: how it was started, and the digest of its definition of the tool.
    pub running: Option<(std::sync::Arc<ServerSetup>, Digest)>,
    /// The request that `run_approved` took the call from. The call may use that signature and no other.
    pub token: Option<TokenText>,
}

#[derive(Debug, Clone)]
pub struct Authorization {
    pub report: Report,
    /// The request that must be decided first. When minting, it may also be a signature that is already given.
    pub ticket: Option<Ticket>,
    /// Present exactly if the caller may now run the call.
    pub allowed: Option<AllowedCall>,
    /// For a hook's call: what it does that gets it this answer, such as "runs python3".
    pub summary: Option<String>,
}

/// What became of one call in [`Service::authorize_all`].
pub enum Authorized {
    Decided(Box<Authorization>),
    /// Nothing was recorded. Start this server, then ask again with its definition of the tool.
    NeedsServer(Box<ServerSetup>),
}

impl Authorization {
    /// The refusal of a call that the store could not decide or record.
    pub fn not_recorded(tool: String, error: &Error) -> Self {
        Self { report: Report::not_recorded(tool, error), ticket: None, allowed: None, summary: None }
    }
}

impl Service {
    /// Decides one call that no gateway relays. Any error means that the call must not run.
    pub fn authorize(&mut self, origin: Origin, call: Call) -> Result<Authorization> {
        match self.authorize_all(&[(origin, call)], &[])?.pop().transpose() {
            Ok(Some(Authorized::Decided(authorization))) => Ok(*authorization),
            Ok(_) => Err(Error::failed(Code::Failed, "the call needs its server to be running")),
            Err(error) => Err(self.with_suggestion(error, origin, call)),
        }
    }

    /// Records `outcomes` and decides each call, all in one commit. The outer error refuses every call.
    pub fn authorize_all(&mut self, calls: &[(Origin, Call)], outcomes: &[Outcome]) -> Result<Vec<Result<Authorized>>> {
        let mut durability = Durability::KilledProcess;
        loop {
            let tx = self.begin_write(durability)?;
            outcomes.iter().try_for_each(|outcome| outcomes::record(&tx, outcome).map(drop))?;
            let mut results = Vec::new();
            for (origin, call) in calls {
                match authorize(&tx, *origin, *call) {
                    Err(error) if error.kind == ErrorKind::Failed => return Err(error),
                    result => results.push(result),
                }
            }
            // A used signature must stay used after a power cut. That takes a slower commit, and SQLite cannot
            // switch to it inside a transaction, so the work is rolled back and done again.
            if durability != Durability::PowerCut && results.iter().flatten().any(uses_signature) {
                durability = Durability::PowerCut;
                continue;
            }
            tx.commit()?;
            return Ok(results);
        }
    }

    /// Asks for a signature ahead of the call. No signature is used, and no call is recorded.
    pub fn mint_signature(&mut self, origin: Origin, call: Call, commit: Commit) -> Result<Authorization> {
        let minted = self.transact(commit, |tx| {
            let mut attempt = Attempt::load(tx, origin, call)?;
            let was_declined = attempt.verdict() == Some(Verdict::Declined);
            // Someone who may sign the call may also ask again after a denial.
            if was_declined && attempt.signer_admits(attempt.requester.member.access.role) {
                attempt.decided = None;
            }
            let (report, decided, ruled) = attempt.decide()?;
            let ticket = match (report.decision, decided) {
                (Ruling::Execute, Some(signed)) => Some(Ticket::new(tx, signed)?),
                _ => attempt.request(&report, &ruled)?,
            };
            if let (Origin::Person { who, .. }, true, Ruling::Ask) = (origin, was_declined, report.decision) {
                who.actor(tx)?.require_person(tx, "asking again for a declined call")?;
            }
            Ok(Authorization { report, ticket, allowed: None, summary: None })
        });
        minted.map_err(|error| self.with_suggestion(error, origin, call))
    }

    /// Adds the name that was probably meant. That may read every name, so it is done outside the write lock.
    fn with_suggestion(&mut self, error: Error, origin: Origin, call: Call) -> Error {
        if !is_unknown_name(&error) {
            return error;
        }
        let again = self.read(|tx| {
            let Requester { project, link, .. } = origin.requester(tx)?;
            CallContext::load_or_suggest(tx, &project, link.as_ref(), call.tool, call.agent)
        });
        again.err().unwrap_or(error)
    }
}

fn uses_signature(result: &Authorized) -> bool {
    matches!(result, Authorized::Decided(decided) if decided.allowed.as_ref().is_some_and(|call| call.signature.is_some()))
}

/// Decides and records one call. An error that is not of the kind `Failed` leaves the transaction fit to commit.
fn authorize(tx: &Tx, origin: Origin, call: Call) -> Result<Authorized> {
    let Some(hook) = call.hook else { return settle(&Attempt::load(tx, origin, call)?) };
    let requester = origin.requester(tx)?;
    let contexts = load_tools(tx, &requester, call.agent, &hook.call)?;
    let parts = JudgedCall::new(tx, &requester, &contexts, hook)?;
    settle(&Attempt::new(tx, requester, parts.strictest_context(), call, Some(&parts))?)
}

fn settle(attempt: &Attempt) -> Result<Authorized> {
    let Attempt { tx, call, parts, .. } = *attempt;
    let (report, decided, ruled) = attempt.decide()?;
    if let Some(Relay { running, token }) = call.relay {
        let server = attempt.context.server()?;
        // Only a call that may run depends on the server's own definition. A refusal starts no server.
        if matches!(report.decision, Ruling::Execute | Ruling::Ask) {
            if running.as_ref().is_none_or(|(started_as, _)| **started_as != server) {
                return Ok(Authorized::NeedsServer(server.into()));
            }
            token.iter().try_for_each(|token| attempt.require_open(token))?;
        }
    }
    let ticket = match attempt.request(&report, &ruled) {
        Err(error) if error.kind != ErrorKind::Failed => {
            attempt.record(Ruling::Refuse, &report, None, Some(error.code))?;
            return Err(error);
        }
        ticket => ticket?,
    };
    let runs = report.decision == Ruling::Execute;
    if let Some(signed) = decided.filter(|_| runs) {
        tx.update_token(&Token { life: signed.life.close(Status::Used, tx.now), ..signed.clone() })?;
    }
    if runs && parts.is_none() {
        // A call that a person signed is not one that a rule let through, so it uses up no limit.
        let charges = if report.step == Step::Rule { &ruled.charges[..] } else { &[] };
        record_run(tx, &attempt.requester, &attempt.context, charges)?;
    }
    let token = ticket.as_ref().map(|ticket| &ticket.token).or(decided.map(|token| &token.text));
    let (seq, event) = attempt.record(report.decision, &report, token, None)?;
    parts.iter().try_for_each(|parts| parts.record(tx, &attempt.requester, report.decision, seq))?;
    let (project, summary) = (attempt.requester.project.id, parts.map(|parts| parts.judgement.summary()));
    let allowed = runs.then(|| AllowedCall { project, event, seq, signature: token.cloned() });
    Ok(Authorized::Decided(Authorization { report, ticket, allowed, summary }.into()))
}

/// One call, with everything that its decision reads, from one transaction.
struct Attempt<'a> {
    tx: &'a Tx<'a>,
    call: Call<'a>,
    requester: Requester,
    context: Rc<CallContext>,
    parts: Option<&'a JudgedCall<'a>>,
    /// The keyed digest of the arguments, which History keeps in their place.
    arguments: Digest,
    /// A digest of all that a signature is bound to: the caller, the tool, its definition and the arguments.
    binding: Digest,
    /// A signer's decision on this very call, while it holds.
    decided: Option<(Token, Verdict)>,
}

impl<'a> Attempt<'a> {
    fn load(tx: &'a Tx<'a>, origin: Origin, call: Call<'a>) -> Result<Self> {
        let requester = origin.requester(tx)?;
        let live = call.relay.and_then(|relay| relay.running.as_ref()).map(|(_, definition)| *definition);
        let context = CallContext::load(tx, &requester.project, requester.link.as_ref(), call.tool, call.agent, live)?;
        Self::new(tx, requester, context.into(), call, None)
    }

    fn new(
        tx: &'a Tx<'a>,
        requester: Requester,
        context: Rc<CallContext>,
        call: Call<'a>,
        parts: Option<&'a JudgedCall<'a>>,
    ) -> Result<Self> {
        let (action, arguments) = (&context.action, call.arguments.digest().keyed(&tx.digest_key()?));
        let binding = Digest::of_parts(&[
            b"signature",
            requester.caller_key(&context.agent).as_bytes(),
            action.id.connector.key().as_bytes(),
            action.id.name.key().as_bytes(),
            &action.definition.unwrap_or_default().0,
            &arguments.0,
        ]);
        let mut attempt = Self { tx, call, requester, context, parts, arguments, binding, decided: None };
        attempt.decided = match tx.latest_token(binding)? {
            Some(token) if token.life.refuses(tx.now) => Some((token, Verdict::Declined)),
            Some(token) if token.life.status(tx.now) == Status::Approved => attempt.if_still_signed(token)?,
            _ => None,
        };
        Ok(attempt)
    }

    /// A signature counts only while its signer could still give it. One that does not is closed for good.
    fn if_still_signed(&self, token: Token) -> Result<Option<(Token, Verdict)>> {
        let signer = token.decider.as_ref().map(|signer| self.tx.member(token.project, signer.id)).transpose()?;
        if signer.flatten().is_some_and(|signer| self.signer_admits(signer.access.role)) {
            return Ok(Some((token, Verdict::Signed)));
        }
        close_token(self.tx, token, Status::Expired, "its signer no longer has the right to sign it")?;
        Ok(None)
    }

    fn signer_admits(&self, role: crate::model::Role) -> bool {
        self.context.settings().signer(self.context.action.money).admits(role)
    }

    fn verdict(&self) -> Option<Verdict> {
        self.decided.as_ref().map(|(_, verdict)| *verdict)
    }

    /// Runs the guard. Also returns the signer's token, if that is what decided the call, and what the rules say.
    fn decide(&self) -> Result<(Report, Option<&Token>, Ruled<'_>)> {
        let (mut case, ruled) = match self.parts {
            Some(parts) => parts.case(),
            None => {
                let ruled = apply_rules(self.tx, &self.requester, &self.context, self.call.arguments, self.call.cwd)?;
                (self.context.case(ruled.verdict)?, ruled)
            }
        };
        case.caller.verdict = self.verdict();
        let decision = case.decide();
        let mut report = case.report(decision);
        let by_signer = matches!(decision.row, Reason::Signed | Reason::Declined);
        let decided = self.decided.as_ref().map(|(token, _)| token).filter(|_| by_signer);
        if let Some(Token { decider: Some(signer), life, note, .. }) = decided {
            let note = note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
            report.reason = format!("{} {} this very call{note}", signer.name, life.written);
        }
        Ok((report, decided, ruled))
    }

    /// Fails unless `token` is still open, and still bound to this call.
    fn require_open(&self, token: &TokenText) -> Result<()> {
        match self.tx.token(token)?.map(|token| (token.life.status(self.tx.now), token.binding)) {
            Some((status, _)) if !status.is_open() => Err(token_closed(status)),
            Some((_, binding)) if binding == self.binding => Ok(()),
            _ => Err(Error::refused(
                Code::DefinitionChanged,
                "the tool's definition changed after this request was made",
            )
            .hint("call the tool itself for a new request")),
        }
    }

    /// Makes the request that the decision calls for, or finds it pending.
    fn request(&self, report: &Report, ruled: &Ruled) -> Result<Option<Ticket>> {
        let Self { tx, requester, binding, context, .. } = self;
        let (action, agent, settings) = (&context.action, &context.agent, context.settings());
        let tool = action.id.clone();
        match report.decision {
            Ruling::Ask if self.parts.is_some_and(|parts| parts.client_prompts) => Ok(None),
            Ruling::Ask => {
                let can_make_changes = action.money || !action.only_reads();
                let asked_by =
                    report.rule.clone().zip(ruled.verdict).map(|(rule, it)| AskedBy { rule, why: it.reason() });
                let request = Request::Signature { tool, money: action.money, can_make_changes, asked_by };
                let arguments = Some((self.call.arguments, self.arguments));
                requester.request(tx, Draft { request, binding: *binding, agent, settings, arguments }).map(Some)
            }
            Ruling::PermissionRequired => {
                let request = Request::Grant { tool: Some(tool), scopes: report.missing_scopes.clone() };
                requester.request_grant(tx, agent, settings, request).map(Some)
            }
            Ruling::Execute | Ruling::Refuse => Ok(None),
        }
    }

    /// Writes the call's row in History, and returns it with its number.
    fn record(
        &self,
        decision: Ruling,
        report: &Report,
        token: Option<&TokenText>,
        error: Option<Code>,
    ) -> Result<(i64, Event)> {
        #[derive(Serialize)]
        struct Detail<'a> {
            decision: Ruling,
            step: Step,
            agent: &'a Name,
            #[serde(skip_serializing_if = "Option::is_none")]
            rule: Option<&'a Name>,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<Code>,
            #[serde(flatten)]
            hook: Option<HookDetail>,
        }
        let hook = self.parts.map(|parts| parts.detail(self.tx, decision)).transpose()?;
        let detail =
            Detail { decision, step: report.step, agent: &self.context.agent, rule: report.rule.as_ref(), error, hook };
        let event = Event {
            tool: Some(self.context.action.id.text()),
            token: token.map(|token| token.short().to_owned()),
            arguments: Some(self.arguments),
            ran: decision == Ruling::Execute,
            ..self.requester.event(EventKind::Call, detail)
        };
        Ok((self.tx.record(self.requester.project.id, [&event])?, event))
    }
}
