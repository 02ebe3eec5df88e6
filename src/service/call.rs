//! The real decision: it records, mints, and uses a signature exactly once.

use super::closing::close_token;
use super::gateway::ConnectionRef;
use super::requests::{Draft, Requester};
use super::simulate::CallContext;
use super::simulate::is_unknown_name;
use super::{Commit, Service, Ticket, Who};
use crate::approval::{Request, Status};
use crate::error::{Code, Error, ErrorKind, Result};
use crate::guard::{Case, Reason, Report, Verdict};
use crate::model::{Arguments, Digest, Name, Ruling, Signer, Step, ToolRef};
use crate::store::{ConnectionId, Durability, Event, EventKind, ProjectId, Token, Tx};
use serde::Serialize;

pub enum Origin<'a> {
    /// Someone with access to the store, perhaps on behalf of a connection.
    Person { who: &'a Who, connection: Option<&'a Name> },
    /// A connection that a gateway has identified.
    Assistant { project: ProjectId, connection: ConnectionId, account: &'a str },
}

#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    pub tool: &'a ToolRef,
    pub arguments: &'a Arguments,
    pub agent: Option<&'a Name>,
    /// The digest of the definition that the running server has for this tool.
    pub live: Option<Digest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// The caller runs the call if the answer is `execute`.
    Run,
    /// The same, for the one call of a gateway's commit. Its outcome is recorded soon after.
    RunAlone,
    /// Only ask for a signature: none is used, and nothing runs.
    Mint,
}

#[derive(Debug, Clone)]
pub struct Authorization {
    pub report: Report,
    /// The request that must be decided first; when minting, also a signature that is already given.
    pub ticket: Option<Ticket>,
    /// The History row of a real call, with its number.
    pub record: Option<(i64, Event)>,
}

#[derive(Serialize)]
struct CallDetail<'a> {
    decision: Ruling,
    step: Step,
    agent: &'a Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Code>,
}

impl Origin<'_> {
    pub(super) fn asker(&self, tx: &Tx) -> Result<Requester> {
        match *self {
            Self::Person { who, connection } => {
                let actor = who.actor(tx)?;
                let link = connection.map(|name| actor.managed_link(tx, name)).transpose()?;
                let member = link.as_ref().map_or(actor.member, |link| link.member.clone());
                Requester::new(tx, actor.project, member, link, &who.account)
            }
            Self::Assistant { project, connection, account } => {
                ConnectionRef { project, connection }.asker(tx, account)
            }
        }
    }
}

impl Requester {
    pub(super) fn situation(&self, tx: &Tx, call: Call) -> Result<CallContext> {
        CallContext::load(tx, &self.project, self.link.as_ref(), call.tool, call.agent, call.live)
    }
}

impl Service {
    /// Any error means that the call must not run. One of kind `Failed` is the step `not_recorded`.
    pub fn guard(&mut self, origin: &Origin, call: Call) -> Result<Authorization> {
        self.guard_under_lock(origin, call).map_err(|error| self.with_suggestion(error, origin, call))
    }

    /// Asks for a signature ahead of the call.
    pub fn mint_signature(&mut self, origin: &Origin, call: Call, commit: Commit) -> Result<Authorization> {
        let minted = self.transact(commit, |tx| {
            let asker = origin.asker(tx)?;
            let found = asker.situation(tx, call)?;
            let attempt = Attempt::new(tx, &asker, &found, call, Intent::Mint)?;
            let was_declined = tx.latest_token(attempt.binding)?.is_some_and(|token| token.life.refuses(tx.now));
            let minted = attempt.settle()??;
            if let Origin::Person { who, .. } = origin
                && was_declined
                && minted.report.decision == Ruling::Ask
            {
                who.actor(tx)?.require_person(tx, "asking again for a declined call")?;
            }
            Ok(minted)
        });
        minted.map_err(|error| self.with_suggestion(error, origin, call))
    }

    fn guard_under_lock(&mut self, origin: &Origin, call: Call) -> Result<Authorization> {
        // Only the `used` mark needs the slower commit, and SQLite cannot switch inside a transaction.
        let mut durability = Durability::KilledProcess;
        loop {
            let tx = self.begin_write(durability)?;
            let asker = origin.asker(&tx)?;
            let found = asker.situation(&tx, call)?;
            let attempt = Attempt::new(&tx, &asker, &found, call, Intent::Run)?;
            if attempt.verdict == Some(Verdict::Signed) && durability != Durability::PowerCut {
                durability = Durability::PowerCut;
                continue;
            }
            let answer = attempt.settle()?;
            tx.commit()?;
            return answer;
        }
    }

    /// Looking for the name that was meant can read every name, which no other call should have to wait for.
    fn with_suggestion(&mut self, error: Error, origin: &Origin, call: Call) -> Error {
        if !is_unknown_name(&error) {
            return error;
        }
        let again = self.read(|tx| {
            let asker = origin.asker(tx)?;
            CallContext::load_or_suggest(tx, &asker.project, asker.link.as_ref(), call.tool, call.agent)
        });
        again.err().unwrap_or(error)
    }
}

/// One call, with all that bears on it read from one transaction.
pub(super) struct Attempt<'a> {
    tx: &'a Tx<'a>,
    asker: &'a Requester,
    call: Call<'a>,
    intent: Intent,
    found: &'a CallContext,
    /// The keyed digest of the arguments.
    arguments: Digest,
    pub binding: Digest,
    /// The token behind the verdict.
    decided: Option<Token>,
    verdict: Option<Verdict>,
}

impl<'a> Attempt<'a> {
    pub fn new(
        tx: &'a Tx<'a>,
        asker: &'a Requester,
        found: &'a CallContext,
        call: Call<'a>,
        intent: Intent,
    ) -> Result<Self> {
        let action = &found.action;
        let arguments = call.arguments.digest().keyed(&asker.digest_key);
        let binding = Digest::of_parts(&[
            b"signature",
            asker.caller_key(&found.agent).as_bytes(),
            action.id.connector.key().as_bytes(),
            action.id.name.key().as_bytes(),
            &action.definition.unwrap_or_default().0,
            &arguments.0,
        ]);
        let signer = found.settings().signer(action.money);
        let overruled = intent == Intent::Mint && signer.admits(asker.member.access.role);
        let (decided, verdict) = match tx.latest_token(binding)? {
            Some(token) if token.life.refuses(tx.now) && !overruled => Some((token, Verdict::Declined)),
            Some(token) if token.life.status(tx.now) == Status::Approved => still_signed(tx, token, signer)?,
            _ => None,
        }
        .unzip();
        Ok(Self { tx, asker, call, intent, found, arguments, binding, decided, verdict })
    }

    fn case(&self) -> Result<Case<'_>> {
        let mut case = self.found.case()?;
        case.caller.verdict = self.verdict;
        Ok(case)
    }

    /// The row that will decide it.
    pub fn row(&self) -> Result<Reason> {
        Ok(self.case()?.decide().row)
    }

    /// The inner error is a refusal whose record must still be committed.
    pub fn settle(&self) -> Result<Result<Authorization>> {
        let case = self.case()?;
        let decision = case.decide();
        let mut report = case.report(decision);
        let decided = self.decided.as_ref().filter(|_| matches!(decision.row, Reason::Signed | Reason::Declined));
        if let Some(Token { decider: Some(signer), life, note, .. }) = decided {
            let note = note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
            report.reason = format!("{} {} this very call{note}", signer.name, life.written);
        }
        let ticket = match self.ticket(&report, decided) {
            Err(error) if error.kind != ErrorKind::Failed => {
                self.record(Ruling::Refuse, report.step, None, Some(error.code))?;
                return Ok(Err(error));
            }
            other => other?,
        };
        let token = ticket.as_ref().map(|ticket| &ticket.token).or(decided.map(|token| &token.text));
        let record = self.record(report.decision, report.step, token.map(|token| token.short()), None)?;
        Ok(Ok(Authorization { report, ticket, record }))
    }

    fn ticket(&self, report: &Report, decided: Option<&Token>) -> Result<Option<Ticket>> {
        let Self { tx, asker, .. } = *self;
        let CallContext { policy, action, agent, .. } = self.found;
        let (settings, tool) = (policy.settings(), action.id.clone());
        Ok(Some(match (report.decision, decided) {
            (Ruling::Ask, _) => {
                let request = Request::Signature {
                    tool,
                    money: action.money,
                    can_make_changes: action.money || !action.only_reads(),
                };
                let arguments = Some((self.call.arguments, self.arguments));
                asker.request(tx, Draft { request, binding: self.binding, agent, settings, arguments })?
            }
            (Ruling::PermissionRequired, _) => asker.request_grant(
                tx,
                agent,
                settings,
                Request::Grant { tool: Some(tool), scopes: report.missing_scopes.clone() },
            )?,
            (Ruling::Execute, Some(signed)) if self.intent == Intent::Mint => Ticket::new(tx, signed)?,
            (Ruling::Execute, Some(signed)) => {
                tx.update_token(&Token { life: signed.life.close(Status::Used, tx.now), ..signed.clone() })?;
                return Ok(None);
            }
            (Ruling::Execute | Ruling::Refuse, _) => return Ok(None),
        }))
    }

    fn record(
        &self,
        decision: Ruling,
        step: Step,
        token: Option<&str>,
        error: Option<Code>,
    ) -> Result<Option<(i64, Event)>> {
        if self.intent == Intent::Mint {
            return Ok(None);
        }
        let event = Event {
            tool: Some(self.found.action.id.text()),
            token: token.map(str::to_owned),
            arguments: Some(self.arguments),
            ran: decision == Ruling::Execute,
            ..self.asker.event(EventKind::Call, CallDetail { decision, step, agent: &self.found.agent, error })
        };
        let project = self.asker.project.id;
        let seq = match self.intent {
            Intent::RunAlone if event.ran => self.tx.record_unfiled(project, &event)?,
            _ => self.tx.record(project, [&event])?,
        };
        Ok(Some((seq, event)))
    }
}

/// A signature counts only while its signer could still give it. One that does not is closed for good.
fn still_signed(tx: &Tx, token: Token, needed: Signer) -> Result<Option<(Token, Verdict)>> {
    let signer = token.decider.as_ref().map(|signer| tx.member(token.project, signer.id)).transpose()?.flatten();
    if signer.is_some_and(|signer| needed.admits(signer.access.role)) {
        return Ok(Some((token, Verdict::Signed)));
    }
    close_token(tx, token, Status::Expired, "its signer no longer has the right to sign it")?;
    Ok(None)
}
