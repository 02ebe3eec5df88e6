//! `tools`.

use super::shared::{BOLD, Context, Done, Exit, Format, complete, or_blank, words, yes_or_blank};
use crate::config::Config;
use crate::error::Result;
use crate::guard::{Action, Resolver, Source, Standing};
use crate::model::text::joined;
use crate::model::{ConnectorId, ScopeName, Section, State, ToolId};
use serde::Serialize;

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
}

/// What one connector or all of them offer now, by level.
pub fn offered(config: &Config, connector: Option<&ConnectorId>) -> Result<Vec<Action>> {
    let rules = Resolver::new(config);
    let mut tools: Vec<Action> = match connector {
        Some(typed) => rules.tools_of(config.policy.connector(typed)?).collect(),
        None => rules.all_tools().collect(),
    };
    tools.retain(|tool| tool.standing != Standing::Gone);
    tools.sort_by_cached_key(Action::section);
    Ok(tools)
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let mut tools = offered(&cx.config()?, self.connector.as_ref())?;
        tools.retain(|tool| {
            self.level.is_none_or(|level| tool.section() == level) && (self.state.is_none() || tool.state == self.state)
        });
        if cx.out.format == Format::Table && !tools.is_empty() {
            by_level(cx, &tools);
            return Ok(Exit::Done);
        }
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
        });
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

fn by_level(cx: &mut Context, tools: &[Action]) {
    for (index, group) in tools.chunk_by(|a, b| a.level == b.level).enumerate() {
        if index > 0 {
            cx.out.line("");
        }
        cx.out.styled(&[(BOLD, &format!("{} ({})", group[0].section().title(), group.len()))]);
        let rows = group.iter().map(|tool| {
            let source = joined([tool.origin()].into_iter().chain(tool.money.then(|| "moves money".to_owned())));
            vec![tool.id.to_string(), tool.state.map_or("-", State::as_str).to_owned(), source]
        });
        cx.out.table(&["Tool", "State", "Source"], rows);
    }
}
