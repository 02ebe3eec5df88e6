//! `guard`.

use super::shared::{CallArgs, Context, Done, Exit, Format, Output, request};
use super::simulate::show_decision;
use crate::approval::{Status, TokenText};
use crate::error::{ErrorKind, Result};
use crate::guard::Report;
use crate::model::{Arguments, Step, Time};
use crate::service::{Authorization, Call, Origin, Ticket};
use crate::upstream::{self, webhook};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    call: CallArgs,
    /// Wait this long for a person's decision before answering
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    wait: u32,
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    #[serde(flatten)]
    report: &'a Report,
    token: Option<&'a TokenText>,
    approval_url: Option<&'a str>,
    expires_at: Option<Time>,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let arguments = self.call.arguments()?;
        let guarded = match self.decide(cx, &arguments) {
            Err(error) if error.kind == ErrorKind::Failed => Authorization {
                report: Report::not_recorded(self.call.action.to_string(), &error),
                ticket: None,
                record: None,
            },
            decided => decided?,
        };
        Ok(show(&mut cx.out, &guarded))
    }

    fn decide(&self, cx: &mut Context, arguments: &Arguments) -> Result<Authorization> {
        let deadline = Instant::now() + Duration::from_secs(self.wait.into());
        let call = Call { tool: &self.call.action, arguments, agent: self.call.agent.as_ref(), live: None };
        loop {
            let (service, who) = cx.service()?;
            let guarded = service.guard(&Origin::Person { who, connection: self.call.connection.as_ref() }, call)?;
            if let Some(ticket) = &guarded.ticket {
                notify(cx, ticket);
            }
            let Some(ticket) = guarded.ticket.as_ref().filter(|_| self.wait > 0) else {
                return Ok(guarded);
            };
            cx.out.status(format!("Waiting for a decision: {}", ticket.approval_url));
            if !wait_for(cx, ticket, deadline)? {
                return Ok(guarded);
            }
            // A declined grant refuses nothing, so asking again would only make another.
            let is_declined = cx.service()?.0.token_status(&ticket.token)? == Some(Status::Declined);
            if is_declined && guarded.report.step == Step::Wall {
                return Ok(Authorization { ticket: None, ..guarded });
            }
        }
    }
}

/// Tells the webhook, if there is one, of a new request. Its failure changes nothing.
pub fn notify(cx: &mut Context, ticket: &Ticket) {
    let mut tell = || match ticket.is_new.then(|| cx.service()?.0.notice(&ticket.token)).transpose()?.flatten() {
        Some(notice) => {
            upstream::runtime()?.block_on(webhook::announce(&notice.url, &notice.summary, &ticket.approval_url))
        }
        None => Ok(()),
    };
    if let Err(error) = tell() {
        cx.out.note(error.to_string());
    }
}

/// `false` if the time ran out first.
fn wait_for(cx: &mut Context, ticket: &Ticket, deadline: Instant) -> Result<bool> {
    loop {
        let is_settled = cx.service()?.0.is_settled(&ticket.token)?;
        let left = deadline.saturating_duration_since(Instant::now());
        if is_settled || left.is_zero() {
            return Ok(is_settled);
        }
        std::thread::sleep(POLL.min(left));
    }
}

pub fn show(out: &mut Output, Authorization { report, ticket, .. }: &Authorization) -> Exit {
    let ticket = ticket.as_ref();
    let answer = Answer {
        report,
        token: ticket.map(|ticket| &ticket.token),
        approval_url: ticket.map(|ticket| ticket.approval_url.as_str()),
        expires_at: ticket.map(|ticket| ticket.expires_at),
    };
    show_decision(out, report, &answer);
    if out.format == Format::Table {
        out.line(format!("  {}", report.reason));
        if let Some(project) = &report.project {
            out.line(format!("  In {project}, it needs:"));
        }
        request::show_scopes(out, &report.missing_scopes);
    }
    if let Some(ticket) = ticket {
        request::show_ticket(out, ticket);
    }
    if report.step == Step::NotRecorded { Exit::Failed } else { report.decision.into() }
}
