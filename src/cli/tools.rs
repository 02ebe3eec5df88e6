//! `tools`.

use super::shared::{BOLD, Context, Done, Exit, Format, complete, or_blank, words, yes_or_blank};
use crate::config::Config;
use crate::error::Result;
use crate::guard::{Action, Case, Resolver, RuleIndex, Source, Standing};
use crate::model::text::{counted, joined, listed};
use crate::model::{ConnectorId, Name, Ruling, ScopeName, Section, State, ToolId};
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(clap::Args)]
pub struct Args {
    /// Only this connector's tools
    #[arg(add = complete::connectors())]
    connector: Option<ConnectorId>,
    /// Only tools of this level
    #[arg(long, value_parser = words::<Section>(Section::WORDS))]
    level: Option<Section>,
    /// Only tools in this state
    #[arg(long, value_parser = words::<State>(State::WORDS))]
    state: Option<State>,
}

#[derive(Serialize)]
struct Row<'a> {
    tool: &'a ToolId,
    name: &'a ToolId,
    connector: &'a ConnectorId,
    level: Section,
    state: Option<State>,
    source: Option<Source>,
    money: bool,
    scopes: Vec<ScopeName>,
    like: Option<&'a ToolId>,
    unreviewed: bool,
    /// The rules that reach it, for any agent.
    rules: Vec<&'a Name>,
    /// The decisions that a call of the agent `default` could get.
    outcomes: BTreeSet<Ruling>,
}

/// What one connector or all of them offer now, by level.
pub fn offered(config: &Config, connector: Option<&ConnectorId>) -> Result<Vec<Action>> {
    let resolver = Resolver::new(config);
    let mut tools: Vec<Action> = match connector {
        Some(typed) => resolver.tools_of(config.policy.connector(typed)?).collect(),
        None => resolver.all_tools().collect(),
    };
    tools.retain(|tool| tool.standing != Standing::Gone);
    tools.sort_by_cached_key(Action::section);
    Ok(tools)
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let config = cx.config()?;
        let mut tools = offered(&config, self.connector.as_ref())?;
        tools.retain(|tool| {
            self.level.is_none_or(|level| tool.section() == level) && (self.state.is_none() || tool.state == self.state)
        });
        let (index, (name, agent)) = (RuleIndex::new(&config.policy.rules), config.policy.agent(None)?);
        let case = |action| Case::new(&config.policy, action, Some(&name), agent);
        let rows = tools.iter().map(|tool| Row {
            tool: &tool.id,
            name: &tool.id,
            connector: &tool.id.connector,
            level: tool.section(),
            state: tool.state,
            source: tool.source,
            money: tool.money,
            scopes: tool.scopes(),
            like: tool.like.as_ref(),
            unreviewed: tool.unreviewed,
            rules: index.for_any_agent(tool).iter().map(|(name, _)| name).collect(),
            outcomes: case(tool).outcomes(&index.reaching(tool, Some(&name))),
        });
        if cx.out.format == Format::Table && !tools.is_empty() {
            by_level(cx, &tools.iter().zip(rows).collect::<Vec<_>>());
            return Ok(Exit::Done);
        }
        cx.out.list(rows, &["Tool", "Connector", "Level", "State", "Source", "Money", "Scopes"], |row| {
            let (state, source, money) = (or_blank(row.state), or_blank(row.source), yes_or_blank(row.money));
            vec![
                row.tool.to_string(),
                row.connector.to_string(),
                row.level.to_string(),
                state,
                source,
                money,
                joined(&row.scopes),
            ]
        });
        Ok(Exit::Done)
    }
}

fn by_level(cx: &mut Context, tools: &[(&Action, Row)]) {
    /// One long cell would widen every row.
    const MOST_RULES_NAMED: usize = 4;
    for (index, group) in tools.chunk_by(|a, b| a.0.level == b.0.level).enumerate() {
        if index > 0 {
            cx.out.line("");
        }
        cx.out.styled(&[(BOLD, &format!("{} ({})", group[0].1.level.title(), group.len()))]);
        let headers = ["Tool", "State", "Source", "Outcomes", "Rules"];
        let columns = if group.iter().any(|(_, row)| !row.rules.is_empty()) { 5 } else { 3 };
        let rows = group.iter().map(|(tool, row)| {
            let source = joined([tool.origin()].into_iter().chain(tool.money.then(|| "moves money".to_owned())));
            let rules =
                if row.rules.len() > MOST_RULES_NAMED { counted(row.rules.len(), "rule") } else { joined(&row.rules) };
            let state = tool.state.map_or("-", State::as_str).to_owned();
            [tool.id.to_string(), state, source, listed(&row.outcomes, "or"), rules][..columns].to_vec()
        });
        cx.out.table(&headers[..columns], rows);
    }
}
