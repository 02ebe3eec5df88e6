//! `matrix`.

use super::shared::{Context, Done, Exit, complete};
use super::tools::offered;
use crate::guard::{Caller, Pause, decide};
use crate::model::{ConnectorId, Name, Ruling, ToolId};
use std::collections::BTreeMap;

#[derive(clap::Args)]
pub struct Args {
    /// Only this connector's tools
    #[arg(add = complete::connectors())]
    connector: Option<ConnectorId>,
}

#[derive(serde::Serialize)]
struct Row<'a> {
    tool: &'a ToolId,
    decisions: BTreeMap<&'a Name, Ruling>,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let config = cx.config()?;
        let policy = &config.policy;
        let (agents, pauses) = (policy.all_agents(), cx.pauses()?);
        let mut tools = offered(&config, self.connector.as_ref())?;
        tools.sort_by(|a, b| a.id.connector.cmp(&b.id.connector));
        let rows = tools.iter().map(|tool| {
            let decisions = agents.iter().map(|(name, agent)| {
                let caller = Caller { pause: Pause::covering(&pauses, Some(name), None), ..Caller::agent(agent) };
                (name, decide(tool, caller, &policy.settings).ruling())
            });
            Row { tool: &tool.id, decisions: decisions.collect() }
        });
        let headers: Vec<&str> = ["Tool"].into_iter().chain(agents.keys().map(Name::as_str)).collect();
        cx.out.list(rows, &headers, |row| {
            [row.tool.to_string()].into_iter().chain(row.decisions.values().map(ToString::to_string)).collect()
        });
        Ok(Exit::Done)
    }
}
