//! Asks for a code before a form is taken from a browser that has the session's cookie but not its page key.

use super::context::Context;
use super::render::{Frame, Problem, Reply};
use crate::error::Result;
use askama::Template;

#[derive(Template)]
#[template(config = "src/web/askama.toml", path = "confirm.html")]
struct Confirm<'a> {
    frame: Frame,
    address: &'a str,
    /// The fields of the form that waits, to be sent again.
    fields: Vec<&'a (String, String)>,
    problem: Option<&'a Problem>,
}

pub fn page(cx: &Context, problem: Option<&Problem>) -> Result<Reply> {
    let address = cx.visit.uri.path_and_query().map_or("/", |address| address.as_str());
    let fields =
        cx.visit.form.iter().filter(|(name, _)| !matches!(name.as_str(), "csrf" | "key" | "code" | "recovery"));
    let reply = Reply::form(&Confirm { frame: cx.frame(), address, fields: fields.collect(), problem }, problem)?;
    Ok(if problem.is_some() { reply } else { Reply { status: axum::http::StatusCode::FORBIDDEN, ..reply } })
}
