//! `matrix`.

use super::shared::{Context, Done, Exit, complete};
use super::tools::offered;
use crate::guard::{Case, RuleIndex};
use crate::model::text::listed;
use crate::model::{ConnectorId, Name, Ruling, ToolId};
use std::collections::{BTreeMap, BTreeSet};

#[derive(clap::Args)]
pub struct Args {
    /// Only this connector's tools
    #[arg(add = complete::connectors())]
    connector: Option<ConnectorId>,
}

#[derive(serde::Serialize)]
struct Row<'a> {
    tool: &'a ToolId,
    /// Where the arguments matter, the loosest of the outcomes.
    decisions: BTreeMap<&'a Name, Ruling>,
    /// Only where rules reach the tool.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    outcomes: BTreeMap<&'a Name, BTreeSet<Ruling>>,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let config = cx.config()?;
        let policy = &config.policy;
        let (agents, pauses) = (policy.all_agents(), cx.pauses()?);
        let mut tools = offered(&config, self.connector.as_ref())?;
        tools.sort_by(|a, b| a.id.connector.cmp(&b.id.connector));
        let index = RuleIndex::new(&policy.rules);
        let rows = tools.iter().map(|action| {
            let rules = index.for_any_agent(action);
            let mut row = Row { tool: &action.id, decisions: BTreeMap::new(), outcomes: BTreeMap::new() };
            for (name, agent) in &agents {
                let case = Case::new(policy, action, Some(name), agent).under(&pauses);
                if rules.is_empty() {
                    row.decisions.insert(name, case.decide().ruling());
                } else {
                    let outcomes = case.outcomes(&rules.only(|rule| rule.covers_agent(Some(name))));
                    row.decisions.extend(outcomes.last().map(|loosest| (name, *loosest)));
                    row.outcomes.insert(name, outcomes);
                }
            }
            row
        });
        let headers: Vec<&str> = ["Tool"].into_iter().chain(agents.keys().map(Name::as_str)).collect();
        cx.out.list(rows, &headers, |row| {
            let cell = |(name, decision): (_, &Ruling)| {
                row.outcomes.get(name).map_or(decision.to_string(), |all| listed(all, "or"))
            };
            [row.tool.to_string()].into_iter().chain(row.decisions.iter().map(cell)).collect()
        });
        Ok(Exit::Done)
    }
}
