//! Signing in and out.

use super::context::Context;
use super::paths::{self, destination};
use super::render::{Layout, Problem, Reply};
use crate::error::{Code, Error, Result};
use crate::model::Secret;
use crate::os;
use crate::service::pages::Credentials;
use askama::Template;
use std::time::{Duration, Instant};

/// Every failed sign-in takes this long, so that its timing does not tell which part was wrong.
const FAILURE_DELAY: Duration = Duration::from_millis(300);

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "sign_in.html")]
struct SignIn<'a> {
    layout: Layout,
    next: &'a str,
    name: &'a str,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "continue.html")]
struct Continue {
    layout: Layout,
    address: String,
}

fn form(cx: &mut Context, next: &str, name: &str, problem: Option<&Problem>) -> Result<Reply> {
    Reply::form(&SignIn { layout: cx.anonymous()?.0, next, name, problem }, problem)
}

pub fn show(cx: &mut Context) -> Result<Reply> {
    let next = destination(cx.request.query.get("next"));
    if cx.session()?.is_some() { Ok(Reply::redirect(next)) } else { form(cx, next, "", None) }
}

/// Shown in place of a page that needs a session. It looks nothing up, so it gives away nothing about that page.
pub fn in_place_of_page(cx: &mut Context) -> Result<Reply> {
    let request = cx.request;
    let next = destination(request.uri.path_and_query().map_or("/", |address| address.as_str()));
    if request.is_post() {
        let ended = Error::refused(Code::SignedOut, "you are no longer signed in, so nothing was changed");
        return form(cx, next, "", Some(&Problem::of(ended)?));
    }
    // A link from a chat or a mail arrives without the `SameSite=Strict` cookies. A redirect by our own page has them.
    if request.header("sec-fetch-site") == Some("cross-site") {
        return Reply::page(&Continue { layout: cx.layout(), address: paths::address("/sign-in", &[("next", next)]) });
    }
    form(cx, next, "", None)
}

pub fn submit(cx: &mut Context) -> Result<Reply> {
    let (started, fields, client) = (Instant::now(), &cx.request.form, cx.request.client());
    let next = destination(fields.get("next"));
    let given =
        Credentials { name: fields.get("name"), password: Secret::new(fields.get("password")), code: fields.code() };
    let tried = cx.site.throttle.admit(client).and_then(|()| {
        let tried = cx.service.sign_in(&os::account(), &given, paths::token_in(next));
        tried.inspect_err(|_| cx.site.throttle.count_failure(client))
    });
    match tried {
        Ok(secret) => cx.switch_session(Some(&secret)).map(|()| Reply::redirect(next)),
        Err(error) => {
            let reply = form(cx, next, given.name, Some(&Problem::of(error)?))?;
            Ok(Reply { not_before: Some(started + FAILURE_DELAY), ..reply })
        }
    }
}
