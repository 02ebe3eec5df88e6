//! Connections: the list, and one connection's modes, scopes and History.

use super::context::Context;
use super::paths;
use super::render::{Layout, Problem, Reply, no_page};
use super::request::Fields;
use crate::error::Result;
use crate::model::{Mode, Name, ScopeName, Time};
use crate::service::pages::{ConnectionDetails, Permission, Session};
use crate::service::{Commit, ConnectionEdit, ConnectionView, HistoryEntry, HistoryQuery};
use askama::Template;
use std::collections::BTreeSet;

const LATEST_ROWS: usize = 5;
const PAGE_ROWS: usize = 50;
const PAGE_CONNECTIONS: usize = 40;

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "connections.html")]
struct List {
    layout: Layout,
    views: Vec<ConnectionView>,
    has_disconnected: bool,
    /// Where the next page starts.
    more: Option<usize>,
}

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "connection.html")]
struct Details<'a> {
    layout: Layout,
    first: ConnectionView,
    is_own: bool,
    projects: Vec<InProject<'a>>,
    saved_in: Option<Name>,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "history.html")]
struct History {
    layout: Layout,
    view: ConnectionView,
    rows: Rows,
}

struct InProject<'a> {
    details: ConnectionDetails,
    rows: Rows,
    /// The edit that was just refused, so that the form keeps what was chosen.
    refused: Option<&'a ConnectionEdit>,
}

/// A stretch of History, newest first.
struct Rows {
    entries: Vec<HistoryEntry>,
    older: Option<String>,
    now: Time,
}

impl Details<'_> {
    fn everywhere(&self) -> String {
        paths::address("/connection/disconnect", &[("name", self.first.name.as_str())])
    }
}

impl InProject<'_> {
    fn mode(&self) -> Mode {
        self.refused.and_then(|edit| edit.mode).unwrap_or(self.details.view.mode)
    }

    fn is_ticked(&self, permission: &Permission) -> bool {
        let scope = &permission.scope.scope;
        self.refused.map_or(permission.granted, |edit| {
            edit.add.contains(scope) || (permission.granted && !edit.remove.contains(scope))
        })
    }

    fn shows_scopes(&self) -> bool {
        self.mode() == Mode::Custom || self.refused.is_some_and(|edit| !edit.add.is_empty() || !edit.remove.is_empty())
    }
}

pub fn address(name: &Name) -> String {
    paths::address("/connection", &[("name", name.as_str())])
}

fn address_in(path: &str, view: &ConnectionView) -> String {
    paths::address(path, &[("name", view.name.as_str()), ("project", view.project.as_str())])
}

fn named(cx: &Context, field: &'static str) -> Result<Name> {
    cx.request.query.get(field).parse().map_err(|_| no_page())
}

/// The connection in the project that the query names, if this person manages it there.
fn chosen(cx: &mut Context, session: &Session) -> Result<ConnectionView> {
    let (name, project) = (named(cx, "name")?, named(cx, "project")?);
    Ok(cx.service.connection_details(&session.who(Some(&project)), &name)?.pop().ok_or_else(no_page)?.view)
}

fn rows(cx: &mut Context, session: &Session, view: &ConnectionView, before: Option<i64>, count: usize) -> Result<Rows> {
    // One more than is shown tells whether there are older ones.
    let query =
        HistoryQuery { connection: Some(view.name.clone()), before, limit: Some(count + 1), ..HistoryQuery::default() };
    let (mut entries, _) = cx.service.history(&session.who(Some(&view.project)), &query)?;
    entries.reverse();
    let last_shown = entries.get(count).map(|_| entries[count - 1].seq);
    entries.truncate(count);
    let older = last_shown.map(|seq| format!("{}&before={seq}", address_in("/connection/history", view)));
    Ok(Rows { entries, older, now: session.now })
}

pub fn list(cx: &mut Context, session: &Session) -> Result<Reply> {
    let from = cx.request.query.get("from").parse().unwrap_or(0);
    let (views, total) = cx.service.managed_connections(&session.who(None), from, PAGE_CONNECTIONS)?;
    if views.is_empty() && total > 0 {
        return Ok(Reply::redirect("/connections"));
    }
    let more = Some(from + views.len()).filter(|next| *next < total);
    let has_disconnected = cx.request.query.get("disconnected") == "now";
    Reply::page(&List { layout: cx.layout(), views, has_disconnected, more })
}

fn page(cx: &mut Context, session: &Session, refused: Option<(&Name, &ConnectionEdit, &Problem)>) -> Result<Reply> {
    let all_details = cx.service.connection_details(&session.who(None), &named(cx, "name")?)?;
    let first = all_details.first().ok_or_else(no_page)?.view.clone();
    let mut projects = Vec::new();
    for details in all_details {
        let rows = rows(cx, session, &details.view, None, LATEST_ROWS)?;
        let refused = refused.filter(|(project, ..)| **project == details.view.project).map(|(_, edit, _)| edit);
        projects.push(InProject { details, rows, refused });
    }
    let (is_own, problem) = (first.person == *session.person(), refused.map(|(.., problem)| problem));
    let saved_in = named(cx, "saved").ok().filter(|name| projects.iter().any(|it| it.details.view.project == *name));
    Reply::form(&Details { layout: cx.layout(), first, is_own, projects, saved_in, problem }, problem)
}

pub fn show(cx: &mut Context, session: &Session) -> Result<Reply> {
    page(cx, session, None)
}

/// Reads only what the person changed on the form, so that an old page does not undo what has happened since.
fn edit_in(fields: &Fields) -> Result<ConnectionEdit> {
    let scopes = |field| fields.all(field).map(str::parse).collect::<Result<BTreeSet<ScopeName>>>();
    let (before, after) = (scopes("had")?, scopes("scope")?);
    let mode = Some(fields.get("mode")).filter(|mode| !mode.is_empty() && *mode != fields.get("had_mode"));
    Ok(ConnectionEdit {
        // On this form Custom means the ticked scopes, which `add` and `remove` already give.
        mode: mode.map(str::parse).transpose()?.filter(|mode| *mode != Mode::Custom),
        add: after.difference(&before).cloned().collect(),
        remove: before.difference(&after).cloned().collect(),
        agent: None,
    })
}

pub fn save(cx: &mut Context, session: &Session) -> Result<Reply> {
    let (ConnectionView { name, project, .. }, edit) = (chosen(cx, session)?, edit_in(&cx.request.form)?);
    let saved = cx.service.with_code(&mut session.who(Some(&project)), cx.request.form.code(), |service, who| {
        service.edit_connection(who, &name, &edit, Commit::Now)
    });
    match saved {
        Ok(_) => {
            Ok(Reply::redirect(&paths::address("/connection", &[("name", name.as_str()), ("saved", project.as_str())])))
        }
        Err(error) => page(cx, session, Some((&project, &edit, &Problem::of(error)?))),
    }
}

pub fn history(cx: &mut Context, session: &Session) -> Result<Reply> {
    let view = chosen(cx, session)?;
    let rows = rows(cx, session, &view, cx.request.query.get("before").parse().ok(), PAGE_ROWS)?;
    Reply::page(&History { layout: cx.layout(), view, rows })
}

/// Disconnects it from the project in the query. With no project, its own person disconnects it from all.
pub fn disconnect(cx: &mut Context, session: &Session) -> Result<Reply> {
    let (name, who) = (named(cx, "name")?, session.who(named(cx, "project").ok().as_ref()));
    if !cx.service.manages_connection(&who, &name)? {
        return Err(no_page());
    }
    cx.service.disconnect(&who, &name, Commit::Now)?;
    Ok(Reply::redirect("/connections?disconnected=now"))
}
