//! Shell completion. The scripts call the program back, so they offer the store's own names.

use super::commands::Cli;
use super::{Context, Done, Exit};
use crate::error::Result;
use crate::guard::Rules;
use crate::model::{ConnectorId, State, text::harmless};
use crate::policy::{Policy, Reach};
use clap::FromArgMatches;
use clap_complete::env::{CompleteEnv, Shells};
use clap_complete::{ArgValueCompleter, CompletionCandidate};
use std::ffi::OsStr;

const VARIABLE: &str = "PERMITCTL_COMPLETE";
/// For more connectors than this, reading every tool once is quicker than reading each of them.
const MOST_READ_APART: usize = 8;
pub const SHELLS: [&str; 4] = ["bash", "zsh", "fish", "powershell"];

#[derive(clap::Args)]
pub struct Args {
    /// Your shell
    #[arg(value_parser = SHELLS, ignore_case = true)]
    shell: String,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let script = completion_script(&self.shell.to_lowercase())?;
        if cx.out.is_json() {
            cx.out.json(&serde_json::json!({ "script": script }))
        } else {
            cx.out.raw(script)
        }
        Ok(Exit::Done)
    }
}

pub fn completion_script(shell: &str) -> anyhow::Result<String> {
    if shell == "bash" {
        return Ok(include_str!("complete.bash").to_owned());
    }
    let mut script = Vec::new();
    let shells = Shells::builtins();
    let completer = shells.completer(shell).ok_or_else(|| anyhow::anyhow!("there are no completions for {shell}"))?;
    completer.write_registration(VARIABLE, "permitctl", "permitctl", "permitctl", &mut script)?;
    if shell == "zsh" {
        // Loaded from `fpath`, the file is itself the first completion, which would otherwise offer nothing.
        script.extend(b"if [[ $funcstack[1] == _permitctl ]]; then _clap_dynamic_completer_permitctl; fi\n");
    }
    Ok(String::from_utf8(script)?)
}

/// Prints the candidates and exits, if it is a completion script that runs the program.
pub fn answer_if_asked() {
    CompleteEnv::with_factory(super::command).var(VARIABLE).complete();
}

/// Offers names from the store that the line being typed would use. A failure offers nothing.
fn names(find: fn(&mut Context, &str) -> Result<Vec<String>>) -> ArgValueCompleter {
    ArgValueCompleter::new(move |start: &OsStr| {
        let start = &*start.to_string_lossy();
        let typed = std::env::args_os().skip_while(|word| word != "--").skip(1).filter(|word| !word.is_empty());
        let matches = <Cli as clap::CommandFactory>::command().ignore_errors(true).try_get_matches_from(typed).ok();
        let global = matches.and_then(|matches| super::args::Global::from_arg_matches(&matches).ok());
        let found = global.and_then(|global| find(&mut Context::new(global).quiet(), start).ok()).unwrap_or_default();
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
    cx.policy(&Reach::Frame)
}

fn tool_names(cx: &mut Context, start: &str) -> Result<Vec<String>> {
    let fits = |id: &&ConnectorId| {
        let id = id.to_string();
        id.starts_with(start) || start.strip_prefix(&id).is_some_and(|rest| rest.starts_with([':', '/']))
    };
    let parts: Vec<_> = frame(cx)?.connector_ids().into_iter().filter(fits).cloned().map(Reach::Connector).collect();
    let reach = if parts.len() > MOST_READ_APART { Reach::All } else { Reach::Each(parts) };
    Ok(texts(Rules::new(&cx.policy(&reach)?).ids()))
}

pub fn tools() -> ArgValueCompleter {
    names(tool_names)
}

pub fn tools_or_states() -> ArgValueCompleter {
    names(|cx, start| Ok([tool_names(cx, start)?, texts(State::WORDS)].concat()))
}

pub fn connectors() -> ArgValueCompleter {
    names(|cx, _| Ok(texts(frame(cx)?.connector_ids())))
}

pub fn servers() -> ArgValueCompleter {
    names(|cx, _| Ok(texts(frame(cx)?.servers().map(|(id, _)| id.name()))))
}

pub fn agents() -> ArgValueCompleter {
    names(|cx, _| Ok(texts(cx.policy(&Reach::Agents)?.all_agents().keys())))
}

pub fn scopes() -> ArgValueCompleter {
    names(|cx, _| Ok(texts(frame(cx)?.all_scopes().iter().map(|scope| &scope.name))))
}

pub fn connections() -> ArgValueCompleter {
    names(|cx, _| {
        cx.service().and_then(|(service, who)| Ok(texts(service.connections(who)?.iter().map(|view| &view.name))))
    })
}

pub fn members() -> ArgValueCompleter {
    names(|cx, _| {
        let (service, who) = cx.service()?;
        who.person = None;
        Ok(texts(service.members(who)?.iter().map(|view| &view.name)))
    })
}

pub fn projects() -> ArgValueCompleter {
    names(|cx, _| {
        cx.service().and_then(|(service, who)| Ok(texts(service.projects(who)?.iter().map(|view| &view.name))))
    })
}
