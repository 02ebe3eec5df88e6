//! The part of a project that one call needs, so that a decision costs the same in a project of any size.
//!
//! A property test checks that it gives the same decisions as the whole [`Config`].

use super::{Action, Case, Resolver, RuleIndex, RuleSet};
use crate::config::Config;
use crate::credentials::ServerSetup;
use crate::error::Result;
use crate::model::{ConnectorId, Name, ScopeName, ToolId, ToolRef};
use crate::policy::{Agent, Scope, Settings};

/// Rows that the store can look up by key.
#[derive(Debug, Clone, Copy)]
pub enum Rows<'a> {
    Settings,
    Agent(&'a Name),
    Scope(&'a ScopeName),
    Connector(&'a ConnectorId),
    AnyServer,
    Tool(&'a ToolId),
    /// Every tool of this name that is not a server's.
    ConnectorToolsNamed(&'a Name),
    /// One of a server's tools: a reported one if there is any, else a pinned one.
    SampleTool(&'a ConnectorId),
    /// Every rule whose `tool` or `after` may match this tool.
    RulesNaming(&'a ToolId),
}

/// It answers only for the tool and the agent that it was loaded for, so a missing row cannot read as "no restriction".
#[derive(Debug)]
pub struct CallPolicy {
    part: Config,
    tool: ToolRef,
    agent: Name,
}

impl CallPolicy {
    /// `fetch` adds the rows that it is asked for, with the connector of each tool.
    pub fn load(tool: &ToolRef, agent: &Name, fetch: impl Fn(Rows, &mut Config) -> Result<()>) -> Result<Self> {
        let mut part = Config::default();
        fetch(Rows::Settings, &mut part)?;
        fetch(Rows::Agent(agent), &mut part)?;
        if let ToolRef::Full(id) = tool
            && id.connector.is_server()
        {
            load_server_tool(id, &fetch, &mut part)?;
        }
        // A bare name may be ambiguous, in a call or in a rule, and other tools inherit from those of their name.
        fetch(Rows::ConnectorToolsNamed(tool.name()), &mut part)?;
        let action = Resolver::new(&part).find(tool);
        for id in action.iter().flat_map(|action| action.like.iter().chain([&action.id])) {
            fetch(Rows::RulesNaming(id), &mut part)?;
        }
        for scope in action.iter().flat_map(Action::scopes) {
            if part.policy.known_scope(&scope).is_none() {
                fetch(Rows::Scope(&scope), &mut part)?;
                scope.parts().map(|(connector, _)| fetch(Rows::Connector(&connector), &mut part)).transpose()?;
            }
        }
        Ok(Self { part, tool: tool.clone(), agent: agent.clone() })
    }

    /// The error for an unknown name has no useful suggestion: that takes the whole project.
    pub fn action(&self) -> Result<Action> {
        Resolver::new(&self.part).resolve(&self.tool)
    }

    /// The agent, with its name as the project spells it.
    pub fn agent(&self) -> Result<(Name, &Agent)> {
        self.part.policy.agent(Some(&self.agent))
    }

    pub fn settings(&self) -> &Settings {
        &self.part.policy.settings
    }

    /// The server of the action's tool.
    pub fn server(&self, action: &Action) -> Result<ServerSetup> {
        self.part.server(&action.id.connector)
    }

    /// The scopes that the action needs, less any that the project does not know.
    pub fn scopes(&self, action: &Action) -> Vec<Scope> {
        action.scopes().iter().filter_map(|name| self.part.policy.known_scope(name)).collect()
    }

    /// `agent` is `None` for a what-if agent.
    pub fn rules(&self, action: &Action, agent: Option<&Name>) -> RuleSet<'_> {
        RuleIndex::new(&self.part.policy.rules).reaching(action, agent)
    }

    /// Whether some rule's `after` names the action, so that a run of it must be remembered.
    pub fn is_watched(&self, action: &Action) -> bool {
        self.part.policy.rules.values().any(|rule| action.sets_off(rule))
    }

    pub fn case<'a>(&'a self, action: &'a Action, name: Option<&'a Name>, agent: &'a Agent) -> Case<'a> {
        Case::new(&self.part.policy, action, name, agent)
    }
}

fn load_server_tool(id: &ToolId, fetch: impl Fn(Rows, &mut Config) -> Result<()>, part: &mut Config) -> Result<()> {
    fetch(Rows::Tool(id), part)?;
    if let Some(like) = part.policy.entry(id).and_then(|entry| entry.like.clone()) {
        fetch(Rows::Tool(&like), part)?;
    }
    // What a name that the server has not reported means depends on whether it has any known tools.
    if !part.has_reported_tools(&id.connector) {
        fetch(Rows::Connector(&id.connector), part)?;
        fetch(Rows::SampleTool(&id.connector), part)?;
    }
    // What an undeclared server means depends on whether any other is declared.
    if part.policy.servers().next().is_none() {
        fetch(Rows::AnyServer, part)?;
    }
    Ok(())
}
