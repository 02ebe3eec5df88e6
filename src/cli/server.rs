//! `server`.

use super::shared::{Context, Done, DryRun, Exit, complete, or_blank};
use super::{server_import, server_sync};
use crate::analysis::{Edit, Tally};
use crate::clients;
use crate::credentials::ServerSetup;
use crate::error::{Code, Error, Result};
use crate::guard::Resolver;
use crate::model::text::{joined, shell_word};
use crate::model::{ConnectorId, Name, Role, Secret, ToolList, limits};
use crate::os;
use crate::policy::{Server, Transport};
use crate::service::Commit;
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the servers
    #[command(after_help = examples!("server list"))]
    List,
    /// Show a server; secrets appear as references
    #[command(after_help = examples!("server show files"))]
    Show(Named),
    /// Add a server, ask it for its tools, and accept that first list
    #[command(after_help = examples!(
        "server add files -- npx -y @modelcontextprotocol/server-filesystem /srv/docs",
        "server add wiki --url https://wiki.example.com/mcp --header 'Authorization=Bearer ${WIKI_TOKEN}'",
        "server add gh --tool-list github.json",
    ))]
    #[command(
        override_usage = "permitctl server add [OPTIONS] <NAME> <--url <URL>|--tool-list <FILE>|-- <COMMAND>...>"
    )]
    #[command(group = clap::ArgGroup::new("source").required(true).multiple(true).args(["command", "url", "tool_list"]))]
    Add {
        /// The new server; its tools are named mcp:NAME:TOOL
        #[arg(value_name = "NAME", value_parser = ConnectorId::server)]
        id: ConnectorId,
        /// Do not start it now; the first list that it gives later is accepted
        #[arg(long)]
        no_sync: bool,
        #[command(flatten)]
        details: Details,
    },
    /// Add the servers of an MCP client's config
    #[command(after_help = examples!("server import .mcp.json", "server import ~/.codex/config.toml --dry-run"))]
    Import(server_import::Args),
    /// Ask servers for their tools, and show what differs from the accepted definitions
    #[command(after_help = examples!("server sync", "server sync files --accept", "server sync files --save files.tools.json"))]
    Sync(server_sync::Args),
    /// Change how a server is reached, or give it a newer tool list
    #[command(after_help = examples!("server set gh --tool-list github.json --accept", "server set files --env LOG=debug"))]
    Set {
        #[command(flatten)]
        named: Named,
        /// Accept each definition as it is now reported
        #[arg(long)]
        accept: bool,
        #[command(flatten)]
        details: Details,
    },
    /// Remove a server, with the settings of its tools
    #[command(after_help = examples!("server remove files"))]
    Remove {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        dry: DryRun,
    },
}

#[derive(clap::Args)]
pub struct Named {
    /// The server
    #[arg(value_name = "NAME", value_parser = ConnectorId::server, add = complete::servers())]
    pub id: ConnectorId,
}

// Pairs are split here and not by clap, whose errors would repeat a secret.
#[derive(clap::Args)]
pub struct Details {
    /// The command that starts a stdio server
    #[arg(last = true, conflicts_with = "url")]
    command: Vec<String>,
    /// The address of a Streamable HTTP server
    #[arg(long)]
    url: Option<String>,
    /// A saved tools/list result, bare or inside its JSON-RPC reply
    #[arg(long, value_name = "FILE")]
    tool_list: Option<PathBuf>,
    /// A variable for the command; a literal value is kept as a secret, and K= removes it
    #[arg(long, value_name = "K=V")]
    env: Vec<String>,
    /// A header for the URL; a literal value is kept as a secret, and K= removes it
    #[arg(long, value_name = "K=V")]
    header: Vec<String>,
    /// The value of a ${K} reference
    #[arg(long, value_name = "K=V")]
    secret: Vec<String>,
    /// The folder that the command runs in
    #[arg(long, value_name = "DIR")]
    cwd: Option<String>,
    /// What goes before each tool's name on the wire [default: NAME__]
    #[arg(long)]
    prefix: Option<String>,
    /// How long a call may take [default: 120]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    #[command(flatten)]
    dry: DryRun,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a Name,
    #[serde(flatten)]
    transport: Option<&'a Transport>,
    /// How it is reached is left out, since the reader is no owner.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    hidden: bool,
    prefix: Option<&'a str>,
    timeout: u64,
    tools: usize,
    unreviewed: Vec<Name>,
    /// Tools that it no longer lists; their settings stay.
    gone: Vec<Name>,
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Done {
        match self {
            Self::List => {
                let (config, is_shown) = (cx.config()?, shows_transports(cx)?);
                let resolver = Resolver::new(&config);
                let rows = config
                    .policy
                    .servers()
                    .map(|(id, server)| Row::new(id, server, Tally::of(&resolver, id), is_shown));
                cx.out.list(rows, &["Server", "Tools", "Unreviewed", "Reached by"], |row| {
                    vec![
                        row.name.to_string(),
                        row.tools.to_string(),
                        row.unreviewed.len().to_string(),
                        row.reached_by(),
                    ]
                });
                Ok(Exit::Done)
            }
            Self::Show(Named { id }) => {
                let config = cx.config()?;
                let (server, tally) = (config.policy.server(&id)?, Tally::of(&Resolver::new(&config), &id));
                let row = Row::new(config.policy.connector(&id)?, server, tally, shows_transports(cx)?);
                cx.out.show(&row, &row.fields());
                Ok(Exit::Done)
            }
            Self::Add { id, no_sync, details } => add(cx, id, !no_sync, &details),
            Self::Import(args) => args.run(cx),
            Self::Sync(args) => args.run(cx),
            Self::Set { named, accept, details } => set(cx, &named.id, accept, &details),
            Self::Remove { named, dry } => cx.edit(&Edit::RemoveServer(named.id), dry),
        }
    }
}

fn add(cx: &mut Context, id: ConnectorId, sync: bool, details: &Details) -> Done {
    let (server, mut list) = (details.applied_to(ServerSetup::default())?, details.list()?);
    let edit = |list| [Edit::AddServer { id: id.clone(), server: server.clone(), list }];
    if sync && list.is_none() && !details.dry.dry_run {
        // No command is started for a save that would be refused.
        let (service, who) = cx.service()?;
        service.edit_servers(who, &edit(None), Commit::DryRun)?;
        server_sync::require_owner(cx, Some("adding a server"))?;
        let fetched = server_sync::fetch(&mut cx.out, &id, &server);
        list = Some(fetched.map_err(|error| error.at("nothing was saved"))?);
    }
    let has_tools = list.as_ref().is_some_and(|list| list.iter().len() > 0);
    let edits = edit(list);
    let exit = cx.save(details.dry, |service, who, commit| {
        let mut saved = service.edit_servers(who, &edits, commit)?;
        saved.notes.extend(server_sync::shown_in_clear(&id, &server));
        Ok(saved)
    })?;
    if has_tools && !details.dry.dry_run && !cx.out.is_json() {
        cx.out.status(format!("Give its tools levels with: permitctl classify {} --from-hints", shell_word(id.name())));
    }
    Ok(exit)
}

fn set(cx: &mut Context, id: &ConnectorId, accept: bool, details: &Details) -> Done {
    server_sync::require_owner(cx, None)?;
    let list = details.list()?;
    cx.save(details.dry, |service, who, commit| {
        loop {
            let stored = service.config(who)?.server(id)?;
            let wanted = details.applied_to(stored.clone())?;
            let note =
                server_sync::shown_in_clear(id, &wanted).filter(|_| wanted.server.transport != stored.server.transport);
            let server = (wanted != stored).then(|| [stored, wanted].into());
            match service.edit(who, &Edit::UpdateServer { id: id.clone(), server, list: list.clone(), accept }, commit)
            {
                // Someone else's change came first, so this one goes on top of it.
                Err(error) if error.code == Code::PlanChanged => {}
                Err(error) => return Err(error),
                Ok(mut saved) => {
                    saved.notes.extend(note);
                    return Ok(saved);
                }
            }
        }
    })
}

/// Whether the policy that `cx` has read says how its servers are reached. A store tells only owners.
fn shows_transports(cx: &mut Context) -> Result<bool> {
    Ok(cx.role()?.is_none_or(|role| role == Role::Owner))
}

impl Details {
    fn list(&self) -> Result<Option<ToolList>> {
        let read = |path: &PathBuf| {
            ToolList::parse(&os::read_text(path, limits::FILE_BYTES)?).map_err(|error| error.at(path.display()))
        };
        self.tool_list.as_ref().map(read).transpose()
    }

    fn applied_to(&self, ServerSetup { mut server, mut secrets }: ServerSetup) -> Result<ServerSetup> {
        match (&mut server.transport, &self.url) {
            (Some(Transport::Stdio { command, .. }), _) if !self.command.is_empty() => {
                command.clone_from(&self.command)
            }
            (transport, _) if !self.command.is_empty() => {
                *transport = Some(Transport::Stdio { command: self.command.clone(), env: BTreeMap::new(), cwd: None });
            }
            (Some(Transport::Http { url, .. }), Some(new)) => url.clone_from(new),
            (transport, Some(url)) => *transport = Some(Transport::Http { url: url.clone(), headers: BTreeMap::new() }),
            (_, None) => {}
        }
        let for_command = !self.env.is_empty() || self.cwd.is_some();
        match &mut server.transport {
            Some(Transport::Stdio { env, cwd, .. }) if self.header.is_empty() => {
                merge_pairs(env, &self.env, "--env")?;
                *cwd = self.cwd.clone().or(cwd.take());
            }
            Some(Transport::Http { headers, .. }) if !for_command => merge_pairs(headers, &self.header, "--header")?,
            None if !for_command && self.header.is_empty() => {}
            _ => return Err(Error::input(Code::Usage, "--env and --cwd go with a command, and --header with a URL")),
        }
        if let Some(transport) = server.transport.as_mut().filter(|_| !self.command.is_empty() || self.cwd.is_some()) {
            clients::anchor(transport, &std::env::current_dir().map_err(os::unreadable)?);
        }
        let mut given = BTreeMap::new();
        merge_pairs(&mut given, &self.secret, "--secret")?;
        secrets.extend(given.into_iter().map(|(name, value)| (name, Secret::new(value))));
        server.prefix = self.prefix.clone().or(server.prefix);
        server.timeout_seconds = self.timeout.or(server.timeout_seconds);
        Ok(ServerSetup { server, secrets })
    }
}

fn merge_pairs(into: &mut BTreeMap<String, String>, pairs: &[String], flag: &str) -> Result<()> {
    for pair in pairs {
        match pair.split_once('=') {
            Some((name, "")) => into.remove(name),
            Some((name, value)) => into.insert(name.to_owned(), value.to_owned()),
            None => {
                return Err(
                    Error::input(Code::Usage, format!("a {flag} has no '='")).hint(format!("write {flag} NAME=VALUE"))
                );
            }
        };
    }
    Ok(())
}

impl<'a> Row<'a> {
    fn new(id: &'a ConnectorId, server: &'a Server, tally: Tally, is_shown: bool) -> Self {
        Self {
            name: id.name(),
            transport: server.transport.as_ref(),
            hidden: !is_shown,
            prefix: server.prefix.as_deref(),
            timeout: server.timeout().as_secs(),
            tools: tally.tools(),
            unreviewed: tally.unreviewed,
            gone: tally.gone,
        }
    }

    fn reached_by(&self) -> String {
        let unknown = if self.hidden { "shown only to owners" } else { "a saved tool list only" };
        self.transport.map_or_else(|| unknown.to_owned(), Transport::summary)
    }

    fn fields(&self) -> Vec<(&str, String)> {
        let pairs =
            |pairs: &BTreeMap<String, String>| joined(pairs.iter().map(|(name, value)| format!("{name}={value}")));
        let mut fields = vec![("Server", self.name.to_string()), ("Reached by", self.reached_by())];
        match self.transport {
            Some(Transport::Stdio { env, cwd, .. }) => {
                fields.extend([("Environment", pairs(env)), ("Folder", or_blank(cwd.as_ref()))])
            }
            Some(Transport::Http { headers, .. }) => fields.push(("Headers", pairs(headers))),
            None => {}
        }
        fields.extend([
            ("Prefix", or_blank(self.prefix.map(|prefix| format!("'{prefix}'")))),
            ("Time-out", format!("{} seconds", self.timeout)),
            ("Tools", self.tools.to_string()),
            ("Unreviewed", joined(&self.unreviewed)),
            ("Gone", joined(&self.gone)),
        ]);
        fields
    }
}
