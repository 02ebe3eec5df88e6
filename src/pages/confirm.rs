//! Asks for a code before a form is taken from a browser that has the session's cookie but not its page key.

use super::context::Context;
use super::render::{Layout, Problem, Reply};
use crate::error::Result;
use askama::Template;

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "confirm.html")]
struct Confirm<'a> {
    layout: Layout,
    address: &'a str,
    /// The fields of the form that waits, to be sent again.
    fields: Vec<&'a (String, String)>,
    problem: Option<&'a Problem>,
}

pub fn page(cx: &Context, problem: Option<&Problem>) -> Result<Reply> {
    let address = cx.request.uri.path_and_query().map_or("/", |address| address.as_str());
    let fields =
        cx.request.form.iter().filter(|(name, _)| !matches!(name.as_str(), "csrf" | "key" | "code" | "recovery"));
    let reply = Reply::form(&Confirm { layout: cx.layout(), address, fields: fields.collect(), problem }, problem)?;
    Ok(if problem.is_some() { reply } else { Reply { status: hyper::http::StatusCode::FORBIDDEN, ..reply } })
}
