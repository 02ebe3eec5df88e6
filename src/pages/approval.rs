//! The approval page, and the list of waiting requests.

use super::arguments::ArgumentsView;
use super::context::Context;
use super::render::{Layout, Problem, Reply};
use super::{connection, paths};
use crate::approval::{Kind, Status, TokenText};
use crate::error::{Code, Error, Result};
use crate::model::limits;
use crate::service::pages::Session;
use crate::service::{Answer, TokenView};
use askama::Template;

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "request.html")]
struct Approval<'a> {
    layout: Layout,
    view: &'a TokenView,
    /// This person has just decided it.
    is_fresh: bool,
    arguments: Option<ArgumentsView>,
    needs_code: bool,
    /// The connection's page, where this person can open it.
    permissions: Option<String>,
    note: &'a str,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "waiting.html")]
struct Waiting {
    layout: Layout,
    yours: Vec<TokenView>,
    /// For someone else to decide, or approved and not yet run.
    others: Vec<TokenView>,
}

impl Approval<'_> {
    fn is_pending(&self) -> bool {
        self.view.ticket.status == Status::Pending
    }

    fn title(&self) -> &'static str {
        match (self.view.ticket.status, self.view.ticket.kind) {
            (Status::Pending, Kind::Grant) => "Give more permission?",
            (Status::Pending, Kind::Signature) if self.view.may_decide => "Approve this call?",
            (Status::Pending, Kind::Signature) => "Waiting for a signature",
            (Status::Approved, _) => "Approved",
            (Status::Used, _) if self.is_fresh => "Approved",
            (Status::Used, _) => "Already used",
            (Status::Declined, _) => "Declined",
            (Status::Expired, _) => "Expired",
            (Status::Disconnected, _) => "Disconnected",
        }
    }

    fn outcome(&self) -> &'static str {
        match (self.view.ticket.status, self.view.ticket.kind) {
            (Status::Used, Kind::Grant) if self.is_fresh => {
                "The permissions were added. Go back to the assistant and ask it to try again."
            }
            (Status::Used, Kind::Signature) if self.is_fresh => "The assistant was waiting, and has made the call.",
            (Status::Approved, _) if self.is_fresh => {
                "Go back to the assistant and ask it to go ahead. This very call can now run once."
            }
            _ => self.view.message,
        }
    }

    fn went_through(&self) -> bool {
        matches!(self.view.ticket.status, Status::Approved | Status::Used)
    }
}

fn token(cx: &Context) -> Result<TokenText> {
    paths::token_in(cx.request.uri.path()).ok_or_else(|| Error::refused(Code::UnknownToken, "there is no such request"))
}

fn page(cx: &mut Context, session: &Session, problem: Option<&Problem>) -> Result<Reply> {
    let view = &cx.service.inspect(&session.who(None), &token(cx)?)?;
    let mut permissions = None;
    if let Some(name) = &view.asking.connection
        && cx.service.manages_connection(&session.who(Some(&view.project)), name)?
    {
        permissions = Some(connection::address(name));
    }
    let page = Approval {
        layout: cx.layout(),
        view,
        is_fresh: cx.request.query.get("decided") == "now" && view.decided_by.as_ref() == Some(session.person()),
        arguments: view.arguments.as_ref().map(ArgumentsView::of),
        needs_code: session.needs_code_for(view),
        permissions,
        note: cx.request.form.get("note"),
        problem,
    };
    Reply::form(&page, problem)
}

pub fn show(cx: &mut Context, session: &Session) -> Result<Reply> {
    page(cx, session, None)
}

pub fn decide(cx: &mut Context, session: &Session) -> Result<Reply> {
    let (token, fields) = (token(cx)?, &cx.request.form);
    let answer = match fields.get("answer") {
        "approve" => Answer::Approve,
        "deny" => Answer::Deny { note: Some(fields.get("note").replace("\r\n", "\n")) },
        _ => return Err(Error::input(Code::Usage, "the form said neither approve nor deny")),
    };
    match cx.service.answer_in(session, &token, &answer, fields.code()) {
        Ok(()) => Ok(Reply::redirect(&paths::address(&token.link(""), &[("decided", "now")]))),
        Err(error) => page(cx, session, Some(&Problem::of(error)?)),
    }
}

pub fn waiting(cx: &mut Context, session: &Session) -> Result<Reply> {
    let open = cx.service.open_tokens(&session.who(None))?;
    let (yours, others) = open.into_iter().partition(|view| view.may_decide && view.ticket.status == Status::Pending);
    Reply::page(&Waiting { layout: cx.layout(), yours, others })
}
