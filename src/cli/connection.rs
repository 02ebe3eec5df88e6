//! `connection`.

use super::connection_config;
use super::shared::{Context, Done, DryRun, Exit, NamedConnection, complete, or_blank, words};
use crate::error::{Code, Error};
use crate::model::text::{joined, shell_word};
use crate::model::{Mode, Name, ScopeName, Secret};
use crate::service::{ConnectionEdit, ConnectionView, Saved};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the project's connections
    #[command(after_help = examples!("connection list"))]
    List,
    /// Show a connection, with each scope
    #[command(after_help = examples!("connection show laptop"))]
    Show(NamedConnection),
    /// Connect an assistant of yours, or bring one into this project; takes a code
    #[command(after_help = examples!("connection add laptop --mode read-only", "connection add ci --mode custom --add github:view --code 123456"))]
    Add {
        /// The new connection
        name: Name,
        /// The scopes that it starts with; custom starts with none
        #[arg(long, value_parser = words::<Mode>(Mode::WORDS))]
        mode: Mode,
        #[command(flatten)]
        details: Details,
    },
    /// Change a connection; widening takes its own person and a code
    #[command(after_help = examples!("connection set laptop --mode changes", "connection set laptop --remove slack:edit", "connection set ci --agent release-bot"))]
    Set {
        #[command(flatten)]
        named: NamedConnection,
        /// Replace its scopes with those of a mode; custom keeps just those given with --add
        #[arg(long, value_parser = words::<Mode>(Mode::WORDS))]
        mode: Option<Mode>,
        /// Untie it from its agent
        #[arg(long, conflicts_with = "agent")]
        no_agent: bool,
        #[command(flatten)]
        details: Details,
    },
    /// Print the lines that connect an MCP client, ready to paste
    #[command(after_help = examples!("connection config laptop --client claude-code > .mcp.json", "connection config laptop --client codex --http"))]
    Config(connection_config::Args),
    /// Replace your connection's key, and close its open requests
    #[command(after_help = examples!("connection rotate laptop"))]
    Rotate {
        #[command(flatten)]
        named: NamedConnection,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Disconnect an assistant; your own leaves every project unless you name one
    #[command(after_help = examples!("connection remove laptop"))]
    Remove {
        #[command(flatten)]
        named: NamedConnection,
        #[command(flatten)]
        dry: DryRun,
    },
}

#[derive(clap::Args)]
pub struct Details {
    /// Grant this scope
    #[arg(long, value_name = "SCOPE", add = complete::scopes())]
    add: Vec<ScopeName>,
    /// Take this scope away
    #[arg(long, value_name = "SCOPE", add = complete::scopes())]
    remove: Vec<ScopeName>,
    /// Tie it to this agent (owners only)
    #[arg(long, add = complete::agents())]
    agent: Option<Name>,
    #[command(flatten)]
    dry: DryRun,
}

#[derive(serde::Serialize)]
struct Keyed<'a> {
    #[serde(flatten)]
    view: &'a ConnectionView,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(flatten)]
    saved: Option<&'a Saved>,
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Done {
        let (service, who) = cx.service()?;
        match self {
            Self::List => {
                let views = service.connections(who)?;
                cx.out.list(views, &["Connection", "Person", "Mode", "Scopes", "Agent"], |view| {
                    let ConnectionView { name, person, mode, scopes, agent, .. } = view;
                    vec![
                        name.to_string(),
                        person.to_string(),
                        mode.title().into(),
                        scopes.len().to_string(),
                        or_blank(agent.as_ref()),
                    ]
                });
            }
            Self::Show(NamedConnection { name }) => {
                let view = service.connection(who, &name)?;
                show(cx, &view, None, None);
            }
            Self::Add { name, mode, details: Details { add, remove, agent, dry } } => {
                let edit = ConnectionEdit { mode: Some(mode), add, remove, agent: agent.map(Some) };
                let (saved, view, key) =
                    cx.with_code(|service, who| service.connect(who, &name, &edit, dry.commit()))?;
                show(cx, &view, key.as_ref(), Some((&saved, dry)));
            }
            Self::Set { named, mode, no_agent, details: Details { add, remove, agent, dry } } => {
                if mode == Some(Mode::Custom) && add.is_empty() {
                    let error =
                        Error::input(Code::Usage, "--mode custom keeps just the scopes given with --add, and none is");
                    return Err(error
                        .hint("name each scope to keep with --add, or leave out --mode and use --remove")
                        .into());
                }
                let edit = ConnectionEdit { mode, add, remove, agent: (no_agent || agent.is_some()).then_some(agent) };
                let saved =
                    cx.with_code(|service, who| service.edit_connection(who, &named.name, &edit, dry.commit()))?;
                cx.out.saved(&saved, dry);
            }
            Self::Config(args) => return args.run(cx),
            Self::Rotate { named, dry } => {
                let (saved, view, key) = cx.with_code(|service, who| service.rotate(who, &named.name, dry.commit()))?;
                show(cx, &view, key.as_ref(), Some((&saved, dry)));
            }
            Self::Remove { named, dry } => {
                return cx.save(dry, |service, who, commit| service.disconnect(who, &named.name, commit));
            }
        }
        Ok(Exit::Done)
    }
}

fn show(cx: &mut Context, view: &ConnectionView, key: Option<&Secret>, save: Option<(&Saved, DryRun)>) {
    let key = key.map(Secret::expose);
    let fields = [
        ("Connection", view.name.to_string()),
        ("Person", view.person.to_string()),
        ("Project", view.project.to_string()),
        ("Mode", view.mode.title().to_owned()),
        ("Agent", or_blank(view.agent.as_ref())),
        ("Scopes", joined(&view.scopes)),
        ("Key", or_blank(key)),
    ];
    cx.out.show(&Keyed { view, key, saved: save.map(|(saved, _)| saved) }, &fields);
    if let Some((saved, dry)) = save {
        cx.out.tally(saved, dry);
    }
    if key.is_some() && !cx.out.is_json() {
        cx.out.status("The key is shown only now. Only clients that connect over HTTP need it.");
        cx.out.status(format!(
            "Set up a client with: permitctl connection config {} --client CLIENT",
            shell_word(&view.name)
        ));
    }
}
