//! A request as one person may see it.

use super::Ticket;
use super::actor::Actor;
use super::simulate::holds;
use crate::approval::{Kind, Request, RequestedBy, Status, next_step, summary};
use crate::error::Result;
use crate::guard::WantedScope;
use crate::model::{Arguments, Name, ScopeName, Signer, Time, ToolId, ToolRef};
use crate::policy::Settings;
use crate::store::{EventKind, Token, Tx};
use serde::Serialize;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenView {
    #[serde(flatten)]
    pub ticket: Ticket,
    pub project: Name,
    #[serde(flatten)]
    pub asking: RequestedBy,
    pub tool: Option<ToolId>,
    /// Whether the tool moves money. For a grant, that is the tool that the assistant was trying to use.
    pub money: bool,
    pub can_make_changes: bool,
    pub signer: Option<Signer>,
    /// The rule that made the call ask. The summary says why.
    pub rule: Option<Name>,
    pub scopes: Vec<WantedScope>,
    /// The wanted scopes that the person does not hold, and must ask an admin for.
    pub not_held: Vec<ScopeName>,
    /// `None` in listings, after they are erased, and for anyone but the caller's person and those who may sign.
    pub arguments: Option<Arguments>,
    pub last_run: Option<LastRun>,
    pub may_decide: bool,
    pub created_at: Time,
    pub decided_by: Option<Name>,
    pub note: Option<String>,
    pub summary: String,
    /// What the status means, and what to do next.
    pub message: &'static str,
    /// When this view was read.
    #[serde(skip)]
    pub now: Time,
}

/// The latest run of an identical call.
#[derive(Debug, Clone, Serialize)]
pub struct LastRun {
    pub at: Time,
    /// As the gateway recorded it, else `unknown`.
    pub outcome: String,
}

impl LastRun {
    pub fn in_words(&self, now: Time) -> String {
        format!("An identical call ran {} ({}). Its outcome: {}.", self.at.relative_to(now), self.at, self.outcome)
    }
}

impl Actor<'_> {
    /// Whether the actor may see the token. Only the person who made a connection sees its grants.
    pub fn sees(&self, token: &Token) -> bool {
        token.project == self.project.id
            && (token.request.kind() == Kind::Signature || token.person == self.member.person.id)
    }

    /// For a signature: whether its tool moves money, or did when it was requested, and so who must sign.
    pub fn signer_for(&self, tx: &Tx, token: &Token) -> Result<Option<(bool, Signer)>> {
        let Request::Signature { tool, money, .. } = &token.request else {
            return Ok(None);
        };
        let (moves_money, settings) = self.moves_money(tx, token, tool)?;
        let money = *money || moves_money;
        Ok(Some((money, settings.signer(money))))
    }

    fn moves_money(&self, tx: &Tx, token: &Token, tool: &ToolId) -> Result<(bool, Settings)> {
        let policy = tx.policy_for_call(self.project.id, &ToolRef::Full(tool.clone()), &token.asking.agent)?;
        let money = policy.action().is_ok_and(|action| action.money);
        Ok((money, policy.settings().clone()))
    }

    /// Without the arguments and the last run, which cost more to read.
    pub fn brief_view(&self, tx: &Tx, token: &Token) -> Result<TokenView> {
        let ticket = Ticket::new(tx, token)?;
        let (money, signer) = self.signer_for(tx, token)?.unzip();
        let money = match (money, token.request.tool()) {
            (None, Some(attempted)) => self.moves_money(tx, token, attempted)?.0,
            (money, _) => money == Some(true),
        };
        let (can_make_changes, scopes, rule) = match &token.request {
            Request::Signature { can_make_changes, asked_by, .. } => {
                (*can_make_changes, Vec::new(), asked_by.as_ref().map(|by| by.rule.clone()))
            }
            Request::Grant { scopes, .. } => (scopes.iter().any(|scope| scope.can_make_changes), scopes.clone(), None),
        };
        let mut not_held = Vec::new();
        if let (Some(connection), Kind::Grant, Status::Pending) = (token.connection, ticket.kind, ticket.status) {
            not_held = scopes.iter().map(|wanted| wanted.scope.clone()).collect();
            let policy = tx.policy(self.project.id)?;
            let link = tx.link(self.project.id, connection)?;
            not_held.retain(|scope| !link.as_ref().is_some_and(|link| holds(&link.member, &policy, scope)));
        }
        Ok(TokenView {
            project: self.project.name.clone(),
            asking: token.asking.clone(),
            tool: token.request.tool().cloned(),
            money,
            can_make_changes,
            signer,
            rule,
            scopes,
            not_held,
            arguments: None,
            last_run: None,
            may_decide: signer.is_none_or(|signer| signer.admits(self.member.access.role)),
            created_at: token.created_at,
            decided_by: token.decider.as_ref().map(|person| person.name.clone()),
            note: token.note.clone(),
            summary: summary(&token.asking, &self.project.name, &token.request),
            message: next_step(ticket.kind, ticket.status),
            now: tx.now,
            ticket,
        })
    }

    pub fn full_view(&self, tx: &Tx, token: &Token) -> Result<TokenView> {
        let mut view = self.brief_view(tx, token)?;
        let Some((tool, digest)) = token.request.tool().zip(token.arguments_digest) else {
            return Ok(view);
        };
        if view.may_decide || token.person == self.member.person.id {
            view.arguments = tx.token_arguments(&token.text)?;
        }
        view.last_run = tx.last_run(self.project.id, &tool.to_string(), digest)?.map(|row| {
            let detail: serde_json::Value = serde_json::from_str(&row.event.detail).unwrap_or_default();
            let outcome = detail["outcome"].as_str().filter(|_| row.event.kind == EventKind::Outcome);
            LastRun { at: row.at, outcome: outcome.unwrap_or("unknown").to_owned() }
        });
        Ok(view)
    }
}
