//! `server sync`, and asking servers for their tools.

use super::args::DryRun;
use super::output::{BOLD, Format, Output, WARNING};
use super::{Context, Done, Exit, complete};
use crate::analysis::Edit;
use crate::error::{Error, Result};
use crate::model::text::{counted, harmless, shell_word};
use crate::model::{ConnectorId, Name, ToolList};
use crate::policy::{Reach, Server};
use crate::service::gateway::Redefinition;
use crate::service::{Commit, Saved};
use crate::upstream;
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
    /// Accept the new and changed definitions
    #[arg(long)]
    accept: bool,
    /// Also write the list to a file, for a policy file's tool_list
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    dry: DryRun,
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

/// Starts the server, showing what it prints meanwhile, and reads its tools.
pub fn fetch(out: &mut Output, id: &ConnectorId, server: &Server) -> Result<ToolList> {
    // With --json, standard error holds an error object or nothing.
    let (name, talks) = (id.name(), !out.is_json());
    let say = move |line: String| drop(talks.then(|| writeln!(std::io::stderr(), "{}", harmless(&line))));
    say(format!("Asking {name} for its tools..."));
    upstream::runtime()?.block_on(async {
        let fetching = upstream::fetch_tools(name, server, Arc::new(move |line| say(format!("  {line}"))));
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
                        server: None,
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
        if let (Some(path), Some((_, list)), false) =
            (&self.save, edits.first().and_then(Edit::tool_list), self.dry.dry_run)
        {
            write_list(path, list)?;
        }
        let (service, who) = cx.service()?;
        let saved = service.edit_servers(who, &edits, self.dry.commit())?;
        self.show(&mut cx.out, &saved, &synced);
        Ok(if edits.len() < servers.len() { Exit::Failed } else { Exit::Done })
    }

    fn chosen(&self, cx: &mut Context) -> Result<Vec<(ConnectorId, Server)>> {
        let (service, who) = cx.service()?;
        // Only an owner's word starts a command.
        service.edit_servers(who, &[], Commit::DryRun)?;
        let policy = service.policy(who, &Reach::Frame)?.1;
        let servers: Vec<_> = match &self.id {
            Some(id) => vec![(id, policy.server(id)?)],
            None => policy.servers().filter(|(_, server)| server.transport.is_some()).collect(),
        };
        if self.save.is_some() && servers.len() != 1 {
            return Err(Error::input("usage", "--save writes the list of one server").hint("name the server"));
        }
        Ok(servers.into_iter().map(|(id, server)| (id.clone(), server.clone())).collect())
    }

    fn show(&self, out: &mut Output, saved: &Saved, servers: &[Synced]) {
        if out.is_json() {
            return out.json(&Answer { saved, servers });
        }
        for Synced { name, tools, definitions, .. } in servers {
            let (Some(tools), Format::Table) = (tools, out.format) else { continue };
            out.styled(&[(BOLD, &format!("{name} has {}", counted(*tools, "tool")))]);
            for Redefinition { tool, change, fields } in definitions {
                out.styled(&[(WARNING, &format!("  {change}: ")), (BOLD, tool.as_str())]);
                for field in fields {
                    out.line(format!("    {}", field.path));
                    for (sign, value) in
                        [('-', &field.before), ('+', &field.after)].iter().filter(|(_, value)| !value.is_null())
                    {
                        out.line(format!("      {sign} {value}"));
                    }
                }
            }
        }
        out.saved(saved, self.dry);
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

/// One tool a line, in the server's own JSON, so that the file gives the same digests and diffs well.
fn write_list(path: &Path, list: &ToolList) -> Result<()> {
    let tools: Vec<_> = list.iter().map(|tool| format!("\n  {}", tool.json.get())).collect();
    std::fs::write(path, format!("{{\"tools\": [{}\n]}}\n", tools.join(","))).map_err(|cause| {
        let error = Error::input("unwritable_file", format!("cannot write it, so nothing was saved: {cause}"));
        error.at(path.display()).hint("check the path and its permissions")
    })
}
