//! Signing in and out.

use super::context::Context;
use super::render::{Frame, Problem, Reply};
use super::routes::{self, destination};
use crate::error::{Code, Error, Result};
use crate::model::Secret;
use crate::os;
use crate::service::pages::Credentials;
use askama::Template;
use std::time::{Duration, Instant};

/// Longer than the work, which differs a little with how far a try got.
const FAILURE_TAKES: Duration = Duration::from_millis(300);

#[derive(Template)]
#[template(config = "src/web/askama.toml", path = "sign_in.html")]
struct SignIn<'a> {
    frame: Frame,
    next: &'a str,
    name: &'a str,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(config = "src/web/askama.toml", path = "onward.html")]
struct Onward {
    frame: Frame,
    address: String,
}

fn form(cx: &mut Context, next: &str, name: &str, problem: Option<&Problem>) -> Result<Reply> {
    Reply::form(&SignIn { frame: cx.stranger()?.0, next, name, problem }, problem)
}

pub fn show(cx: &mut Context) -> Result<Reply> {
    let next = destination(cx.visit.query.get("next"));
    if cx.session()?.is_some() { Ok(Reply::redirect(next)) } else { form(cx, next, "", None) }
}

/// In place of a page that needs a session. It looks nothing up, so it cannot tell what exists.
pub fn instead(cx: &mut Context) -> Result<Reply> {
    let visit = cx.visit;
    let next = destination(visit.uri.path_and_query().map_or("/", |address| address.as_str()));
    if visit.is_post() {
        let ended = Error::refused(Code::SignedOut, "you are no longer signed in, so nothing was changed");
        return form(cx, next, "", Some(&Problem::of(ended)?));
    }
    // A link followed from a chat or a mail comes without its strict cookies. A step from our own page has them.
    if visit.header("sec-fetch-site") == Some("cross-site") {
        return Reply::page(&Onward { frame: cx.frame(), address: routes::address("/sign-in", &[("next", next)]) });
    }
    form(cx, next, "", None)
}

pub fn submit(cx: &mut Context) -> Result<Reply> {
    let (started, fields, client) = (Instant::now(), &cx.visit.form, cx.visit.client());
    let next = destination(fields.get("next"));
    let given =
        Credentials { name: fields.get("name"), password: Secret::new(fields.get("password")), code: fields.code() };
    let tried = cx.site.throttle.admit(client).and_then(|()| {
        let tried = cx.service.sign_in(&os::account(), &given, routes::token_in(next));
        tried.inspect_err(|_| cx.site.throttle.count_failure(client))
    });
    match tried {
        Ok(secret) => cx.switch_session(Some(&secret)).map(|()| Reply::redirect(next)),
        Err(error) => {
            let reply = form(cx, next, given.name, Some(&Problem::of(error)?))?;
            Ok(Reply { not_before: Some(started + FAILURE_TAKES), ..reply })
        }
    }
}
