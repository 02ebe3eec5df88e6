//! `agent`.

use super::shared::{Context, Done, DryRun, Exit, complete, words};
use crate::analysis::Edit;
use crate::guard::Pause;
use crate::model::{Autonomy, Name, Pattern, text::joined};
use crate::policy::Agent;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the agents
    #[command(after_help = examples!("agent list"))]
    List,
    /// Show an agent
    #[command(after_help = examples!("agent show release-bot"))]
    Show {
        /// The agent [default: default]
        #[arg(add = complete::agents())]
        name: Option<Name>,
    },
    /// Add an agent
    #[command(after_help = examples!("agent add release-bot --autonomy autonomous --forbid 'stripe/*' --forbid db.sql_execute"))]
    Add {
        /// The new agent
        name: Name,
        #[command(flatten)]
        profile: Profile,
    },
    /// Change an agent; `default` serves callers that name none
    #[command(after_help = examples!("agent set default --forbid '*delete*'", "agent set release-bot --unforbid 'stripe/*'"))]
    Set {
        /// The agent
        #[arg(add = complete::agents())]
        name: Name,
        /// Remove this forbids entry
        #[arg(long, value_name = "PATTERN")]
        unforbid: Vec<Pattern>,
        #[command(flatten)]
        profile: Profile,
    },
    /// Remove an agent that no connection is tied to
    #[command(after_help = examples!("agent remove release-bot"))]
    Remove {
        /// The agent
        #[arg(add = complete::agents())]
        name: Name,
        #[command(flatten)]
        dry: DryRun,
    },
}

#[derive(clap::Args)]
pub struct Profile {
    /// An autonomous agent runs what has no state, unless it moves money
    #[arg(long, value_parser = words::<Autonomy>(Autonomy::WORDS))]
    autonomy: Option<Autonomy>,
    /// An action that it may never call; * is a wildcard
    #[arg(long, value_name = "PATTERN", add = complete::tools())]
    forbid: Vec<Pattern>,
    #[command(flatten)]
    dry: DryRun,
}

#[derive(serde::Serialize)]
struct Row<'a> {
    name: Name,
    #[serde(flatten)]
    agent: &'a Agent,
    paused: bool,
}

impl<'a> Row<'a> {
    fn new(name: Name, agent: &'a Agent, pauses: &[Pause]) -> Self {
        Self { paused: Pause::covering(pauses, Some(&name), None).is_some(), name, agent }
    }
}

const HEADERS: [&str; 3] = ["Agent", "Autonomy", "Forbids"];

fn cells(row: &Row) -> Vec<String> {
    vec![row.name.to_string(), row.agent.autonomy.to_string(), joined(&row.agent.forbids)]
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Done {
        match self {
            Self::List => {
                let (policy, pauses) = (cx.config()?.policy, cx.pauses()?);
                cx.out.list(
                    policy.all_agents().into_iter().map(|(name, agent)| Row::new(name, agent, &pauses)),
                    &HEADERS,
                    cells,
                );
                Ok(Exit::Done)
            }
            Self::Show { name } => {
                let (name, agent) = cx.agent(name.as_ref())?;
                let row = Row::new(name, &agent, &cx.pauses()?);
                cx.out.show(&row, &HEADERS.into_iter().zip(cells(&row)).collect::<Vec<_>>());
                Ok(Exit::Done)
            }
            Self::Add { name, profile: Profile { autonomy, forbid, dry } } => {
                cx.edit(&Edit::Agent { name, new: true, autonomy, forbid, unforbid: Vec::new() }, dry)
            }
            Self::Set { name, unforbid, profile: Profile { autonomy, forbid, dry } } => {
                cx.edit(&Edit::Agent { name, new: false, autonomy, forbid, unforbid }, dry)
            }
            Self::Remove { name, dry } => cx.edit(&Edit::RemoveAgent(name), dry),
        }
    }
}
