//! `guard`.

use super::shared::{CallArgs, Context, Done, Exit, Format, Output, request};
use super::simulate::show_decision;
use crate::approval::{Status, TokenText};
use crate::error::{ErrorKind, Result};
use crate::guard::Report;
use crate::model::{Arguments, Step, Time};
use crate::service::{Authorization, Call, Origin, Ticket};
use crate::{pending, upstream};
use std::time::Duration;
use tokio::time::Instant;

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
        let authorization = match self.decide(cx, &arguments) {
            Err(error) if error.kind == ErrorKind::Failed => {
                Authorization::not_recorded(self.call.action.to_string(), &error)
            }
            decided => decided?,
        };
        Ok(show(&mut cx.out, &authorization))
    }

    fn decide(&self, cx: &mut Context, arguments: &Arguments) -> Result<Authorization> {
        let deadline = Instant::now() + Duration::from_secs(self.wait.into());
        let call = Call {
            tool: &self.call.action,
            arguments,
            agent: self.call.agent.as_ref(),
            cwd: self.call.cwd.as_deref(),
            relay: None,
            hook: None,
        };
        loop {
            let (service, who) = cx.service()?;
            let authorization =
                service.authorize(Origin::Person { who, connection: self.call.connection.as_ref() }, call)?;
            if let Some(ticket) = &authorization.ticket {
                notify(cx, ticket);
            }
            let Some(ticket) = authorization.ticket.as_ref().filter(|_| self.wait > 0) else {
                return Ok(authorization);
            };
            cx.out.status(format!("Waiting for a decision: {}", ticket.approval_url));
            let service = cx.service()?.0;
            let waiting = pending::wait_for_decision(deadline, || service.settled_status(&ticket.token));
            match upstream::runtime()?.block_on(waiting)? {
                None => return Ok(authorization),
                // A declined grant refuses nothing, so asking again would only make another request.
                Some(Status::Declined) if authorization.report.step == Step::Wall => {
                    return Ok(Authorization { ticket: None, ..authorization });
                }
                Some(_) => {}
            }
        }
    }
}

/// Tells the webhook, if there is one, of a new request.
pub fn notify(cx: &mut Context, ticket: &Ticket) {
    let mut tell = || match pending::notification(cx.service()?.0, ticket)? {
        Some(notification) => upstream::runtime()?.block_on(notification),
        None => Ok(()),
    };
    if let Err(error) = tell() {
        cx.out.note(error.to_string());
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
