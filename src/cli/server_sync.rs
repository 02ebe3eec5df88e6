//! `server sync`, and asking servers for their tools.

use super::shared::{BOLD, Confirmed, Context, Done, Exit, Format, Output, WARNING, complete, prompt};
use crate::analysis::Edit;
use crate::credentials::ServerSetup;
use crate::error::{Code, Error, Result};
use crate::model::text::{counted, harmless, listed, shell_word};
use crate::model::{ConnectorId, Name, ToolList};
use crate::policy::Transport;
use crate::service::gateway::Redefinition;
use crate::service::{Commit, Saved};
use crate::upstream;
use clap::builder::styling::Style;
use serde::Serialize;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const SIGN_OF_LIFE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// The server [default: each one that has a command or a URL]
    #[arg(value_name = "NAME", value_parser = ConnectorId::server, add = complete::servers())]
    id: Option<ConnectorId>,
    /// Accept the new and changed definitions; it asks about any that no earlier sync or gateway recorded
    #[arg(long)]
    accept: bool,
    /// Also write the list to a file, for a policy file's tool_list
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    how: Confirmed,
}

#[derive(Serialize)]
struct Synced {
    name: Name,
    tools: Option<usize>,
    definitions: Vec<Redefinition>,
    error: Option<String>,
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    saved: &'a Saved,
    servers: &'a [Synced],
}

/// Call before a server is started: only an owner may start one. If the save will be `widening`, an agent's
/// shell needs a person's code too.
pub fn require_owner(cx: &mut Context, widening: Option<&str>) -> anyhow::Result<()> {
    cx.with_code(|service, who| {
        service.edit_servers(who, &[], Commit::DryRun)?;
        widening.map_or(Ok(()), |purpose| service.require_person(who, purpose))
    })
}

/// Tells the owner what was not taken for a secret, so that one which was missed can be seen.
pub fn shown_in_clear(id: &ConnectorId, setup: &ServerSetup) -> Option<String> {
    let mut setup = setup.clone();
    setup.conceal();
    let transport = setup.server.transport?;
    let folder = match &transport {
        Transport::Stdio { cwd: Some(cwd), .. } => format!(" (in {cwd})"),
        _ => String::new(),
    };
    Some(format!("export shows this of {} in clear: {}{folder}", id.name(), transport.summary()))
}

/// Starts the server, showing what it prints meanwhile, and reads its tools.
pub fn fetch(out: &mut Output, id: &ConnectorId, setup: &ServerSetup) -> Result<ToolList> {
    // With --json, standard error holds an error object or nothing.
    let (name, talks) = (id.name(), !out.is_json());
    let say = move |line: String| drop(talks.then(|| writeln!(std::io::stderr(), "{}", harmless(&line))));
    say(format!("Asking {name} for its tools..."));
    upstream::runtime()?.block_on(async {
        let fetching = upstream::fetch_tools(name, setup, Arc::new(move |line| say(format!("  {line}"))));
        tokio::pin!(fetching);
        let mut waited = Duration::ZERO;
        loop {
            match tokio::time::timeout(SIGN_OF_LIFE, &mut fetching).await {
                Ok(list) => return list,
                Err(_) => waited += SIGN_OF_LIFE,
            }
            say(format!("  still waiting for {name} ({} seconds)", waited.as_secs()));
        }
    })
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let servers = self.chosen(cx)?;
        let (mut edits, mut synced) = (Vec::new(), Vec::new());
        for (id, server) in &servers {
            let name = id.name().clone();
            match fetch(&mut cx.out, id, server) {
                Ok(list) => {
                    let (service, who) = cx.service()?;
                    let definitions = service.redefinitions(who, id, &list)?;
                    synced.push(Synced { name, tools: Some(list.iter().len()), definitions, error: None });
                    edits.push(Edit::UpdateServer {
                        id: id.clone(),
                        // The list is saved only while the server is still the one that gave it.
                        server: Some([server.clone(), server.clone()].into()),
                        list: Some(list),
                        accept: self.accept,
                    });
                }
                Err(error) if servers.len() == 1 => return Err(error.into()),
                Err(error) => {
                    cx.out.error(&error);
                    synced.push(Synced { name, tools: None, definitions: Vec::new(), error: Some(error.to_string()) });
                }
            }
        }
        let plan = self.confirmed_plan(cx, &edits, &synced)?;
        if let (Some(path), Some((_, list)), false) =
            (&self.save, edits.first().and_then(Edit::tool_list), self.how.dry.dry_run)
        {
            write_list(path, list)?;
        }
        let commit = plan.as_ref().map_or(self.how.dry.commit(), |plan| Commit::IfStill(&plan.changes));
        let saved = cx.with_code(|service, who| service.edit_servers(who, &edits, commit))?;
        self.show(&mut cx.out, &saved, &synced, plan.is_none());
        Ok(if edits.len() < servers.len() { Exit::Failed } else { Exit::Done })
    }

    /// Asks before `--accept` takes a definition that appears here for the first time.
    fn confirmed_plan(&self, cx: &mut Context, edits: &[Edit], servers: &[Synced]) -> anyhow::Result<Option<Saved>> {
        let is_unseen = |server: &Synced| server.definitions.iter().any(|tool| !tool.was_recorded);
        if !self.accept || self.how.yes || self.how.dry.dry_run || !servers.iter().any(is_unseen) {
            return Ok(None);
        }
        let (service, who) = cx.service()?;
        let plan = service.edit_servers(who, edits, Commit::DryRun)?;
        if !cx.out.is_json() || prompt::is_possible() {
            differences(servers, |parts| cx.out.aside(parts));
        }
        let names = listed(servers.iter().filter(|server| is_unseen(server)).map(|server| &server.name), "and");
        let cause = format!("nothing was saved: {names} now reports definitions that no earlier sync recorded");
        prompt::require_terminal("").map_err(|error| {
            Error { message: cause, ..error }.hint("read them with `permitctl server sync`, or accept them with --yes")
        })?;
        if !prompt::confirm("No earlier sync recorded some of these. Accept them?", "--yes")? {
            return Err(Error::refused(Code::NotConfirmed, "nothing was saved").into());
        }
        Ok(Some(plan))
    }

    fn chosen(&self, cx: &mut Context) -> anyhow::Result<Vec<(ConnectorId, ServerSetup)>> {
        require_owner(cx, (self.accept && !self.how.dry.dry_run).then_some("accepting definitions"))?;
        let (service, who) = cx.service()?;
        let config = service.config(who)?;
        let policy = &config.policy;
        let servers: Vec<_> = match &self.id {
            Some(id) => vec![(id, policy.server(id)?)],
            None => policy.servers().filter(|(_, server)| server.transport.is_some()).collect(),
        };
        if self.save.is_some() && servers.len() != 1 {
            return Err(Error::input(Code::Usage, "--save writes the list of one server")
                .hint("name the server")
                .into());
        }
        servers.into_iter().map(|(id, _)| Ok((id.clone(), config.server(id)?))).collect()
    }

    fn show(&self, out: &mut Output, saved: &Saved, servers: &[Synced], with_differences: bool) {
        if out.is_json() {
            return out.json(&Answer { saved, servers });
        }
        if with_differences && out.format == Format::Table {
            differences(servers, |parts| out.styled(parts));
        }
        out.saved(saved, self.how.dry);
        let awaits_review =
            |server: &&Synced| !self.accept && server.definitions.iter().any(|tool| tool.change != "gone");
        for Synced { name, .. } in servers.iter().filter(awaits_review) {
            out.note(format!(
                "new and changed tools are at most ask until you run: permitctl server sync {} --accept",
                shell_word(name)
            ));
        }
    }
}

/// Hands `line` what differs from the accepted definitions, field by field.
fn differences(servers: &[Synced], mut line: impl FnMut(&[(Style, &str)])) {
    for Synced { name, tools, definitions, .. } in servers {
        let Some(tools) = tools else { continue };
        line(&[(BOLD, &format!("{name} has {}", counted(*tools, "tool")))]);
        for Redefinition { tool, change, fields, .. } in definitions {
            line(&[(WARNING, &format!("  {change}: ")), (BOLD, tool.as_str())]);
            for field in fields {
                line(&[(Style::new(), &format!("    {}", field.path))]);
                for (sign, value) in
                    [('-', &field.before), ('+', &field.after)].iter().filter(|(_, value)| !value.is_null())
                {
                    line(&[(Style::new(), &format!("      {sign} {value}"))]);
                }
            }
        }
    }
}

/// One tool a line, in the server's own JSON, so that the file gives the same digests and diffs well.
fn write_list(path: &Path, list: &ToolList) -> Result<()> {
    let tools: Vec<_> = list.iter().map(|tool| format!("\n  {}", tool.json.get())).collect();
    std::fs::write(path, format!("{{\"tools\": [{}\n]}}\n", tools.join(","))).map_err(|cause| {
        let error = Error::input(Code::UnwritableFile, format!("cannot write it, so nothing was saved: {cause}"));
        error.at(path.display()).hint("check the path and its permissions")
    })
}
