//! The names that shell completion offers for each kind of argument.

use super::context::Context;
use super::global::Global;
use crate::error::Result;
use crate::guard::Resolver;
use crate::model::{State, text::harmless};
use crate::policy::Policy;
use clap_complete::{ArgValueCompleter, CompletionCandidate};
use std::ffi::OsStr;
use std::sync::OnceLock;

/// The global options on the line that is being typed. They say which store to offer names from.
pub static TYPED_OPTIONS: OnceLock<Global> = OnceLock::new();

/// Any failure offers nothing.
fn names(find: fn(&mut Context) -> Result<Vec<String>>) -> ArgValueCompleter {
    ArgValueCompleter::new(move |start: &OsStr| {
        let start = &*start.to_string_lossy();
        let context = TYPED_OPTIONS.get().map(|global| Context::new(global.clone()).quiet());
        let found = context.and_then(|mut cx| find(&mut cx).ok()).unwrap_or_default();
        // Not every shell quotes what it inserts, and a server chooses its tools' names.
        let is_inert = |name: &String| {
            harmless(name) == *name && name.chars().all(|c| c.is_alphanumeric() || "_-./:@+".contains(c))
        };
        found
            .into_iter()
            .filter(|name| name.starts_with(start))
            .filter(is_inert)
            .map(CompletionCandidate::new)
            .collect()
    })
}

fn texts(names: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    names.into_iter().map(|name| name.to_string()).collect()
}

fn frame(cx: &mut Context) -> Result<Policy> {
    Ok(cx.config()?.policy)
}

fn tool_names(cx: &mut Context) -> Result<Vec<String>> {
    Ok(texts(Resolver::new(&cx.config()?).ids()))
}

pub fn tools() -> ArgValueCompleter {
    names(tool_names)
}

pub fn tools_or_states() -> ArgValueCompleter {
    names(|cx| Ok([tool_names(cx)?, texts(State::WORDS)].concat()))
}

pub fn connectors() -> ArgValueCompleter {
    names(|cx| Ok(texts(frame(cx)?.connector_ids())))
}

pub fn servers() -> ArgValueCompleter {
    names(|cx| Ok(texts(frame(cx)?.servers().map(|(id, _)| id.name()))))
}

pub fn agents() -> ArgValueCompleter {
    names(|cx| Ok(texts(cx.config()?.policy.all_agents().keys())))
}

pub fn rules() -> ArgValueCompleter {
    names(|cx| Ok(texts(cx.config()?.policy.rules.keys())))
}

pub fn scopes() -> ArgValueCompleter {
    names(|cx| Ok(texts(frame(cx)?.all_scopes().iter().map(|scope| &scope.name))))
}

pub fn connections() -> ArgValueCompleter {
    names(|cx| {
        cx.service().and_then(|(service, who)| Ok(texts(service.connections(who)?.iter().map(|view| &view.name))))
    })
}

pub fn members() -> ArgValueCompleter {
    names(|cx| {
        let (service, who) = cx.service()?;
        who.person = None;
        Ok(texts(service.members(who)?.iter().map(|view| &view.name)))
    })
}

pub fn projects() -> ArgValueCompleter {
    names(|cx| cx.service().and_then(|(service, who)| Ok(texts(service.projects(who)?.iter().map(|view| &view.name)))))
}
