//! What is legal in a policy but probably not meant.

use crate::error::Code;
use crate::guard::{Action, Caller, Reason, Resolver, Source, Standing, decide};
use crate::model::text::{counted, listed};
use crate::model::{ConnectorId, Level, Name, State, ToolId};
use std::collections::BTreeSet;

/// The warnings that a tool's entry can accept.
pub const ACCEPTABLE: [Code; 5] =
    [Code::RiskyAllow, Code::AutonomousUnclassified, Code::NoEffect, Code::NotInGateway, Code::UnverifiedTool];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Tool(ToolId),
    Agent(Name),
}

#[derive(Debug, Clone)]
pub struct Lint {
    pub code: Code,
    pub subject: Subject,
    pub message: String,
    pub hint: String,
}

pub fn lints(resolver: &Resolver) -> Vec<Lint> {
    let policy = resolver.policy;
    let heirs = policy.servers().next().map(|_| resolver.inherited_from());
    let mut found = Vec::new();
    let mut open = Vec::new();
    for connector in policy.connector_ids() {
        let mut unverified = Vec::new();
        for tool in resolver.tools_of(connector) {
            let accepts =
                |code: Code| policy.entry(&tool.id).is_some_and(|entry| entry.accept.contains_key(code.as_str()));
            found.extend(tool_lints(&tool, heirs.as_ref()).filter(|lint| !accepts(lint.code)));
            let is_vouched_for =
                || resolver.config.tool(connector, &tool.id.name).is_some_and(|tool| tool.is_verified());
            if tool.standing != Standing::Listed && !is_vouched_for() && !accepts(Code::UnverifiedTool) {
                unverified.push(tool.id.clone());
            }
            if tool.state.is_none() && !tool.money && !accepts(Code::AutonomousUnclassified) {
                open.push(tool);
            }
        }
        found.extend(unverified_names(connector, &unverified));
        // A server with no known tools answers to any name.
        open.extend(
            connector.is_server().then(|| resolver.action(&connector.tool(&Name::fixed("(any tool)")))).flatten(),
        );
    }
    for (name, agent) in policy.agents.iter().filter(|(_, agent)| agent.is_autonomous()) {
        let runs =
            |tool: &&Action| decide(tool, Caller::agent(agent), None, &policy.settings).row == Reason::Autonomous;
        let examples: Vec<_> = open.iter().filter(runs).take(3).map(|tool| &tool.id).collect();
        found.extend((!examples.is_empty()).then(|| Lint {
            code: Code::AutonomousUnclassified,
            subject: Subject::Agent(name.clone()),
            message: format!(
                "the autonomous agent {name} runs unclassified tools unasked, such as {}",
                listed(examples, "and")
            ),
            hint: "give them a level or a state, or forbid them".into(),
        }));
    }
    found
}

fn tool_lints(tool: &Action, heirs: Option<&BTreeSet<ToolId>>) -> impl Iterator<Item = Lint> {
    let id = &tool.id;
    let lint = |code, message, fix: &str| Lint {
        code,
        subject: Subject::Tool(id.clone()),
        message,
        hint: format!("{fix}, or accept it on this tool with accept = {{ {code} = \"the reason\" }}"),
    };
    // Where allow is only inherited, the tool that it comes from has the warning.
    let is_allowed_here = tool.state == Some(State::Allow) && tool.source != Some(Source::Inherited);
    let risky = (is_allowed_here && (tool.money || tool.level == Some(Level::Critical))).then(|| {
        let risk = if tool.money { "moves money" } else { "is critical" };
        lint(Code::RiskyAllow, format!("{id} {risk}, and allow lets it run with no review"), "set it to ask")
    });
    let overridden = tool.own.zip(tool.inherited.as_ref()).filter(|(own, (inherited, _))| inherited < own);
    let overridden = overridden.map(|(own, (inherited, from))| {
        lint(
            Code::NoEffect,
            format!("{own} on {id} has no effect: it inherits {inherited} from {from}"),
            "change that tool, or remove this state",
        )
    });
    let unlinked = (tool.own.is_some() && !id.connector.is_server() && heirs.is_some_and(|heirs| !heirs.contains(id)))
        .then(|| {
            lint(
                Code::NotInGateway,
                format!("the rule on {id} governs nothing in the gateway: no server tool is like it"),
                "add like to the server tool that does its job",
            )
        });
    [risky, overridden, unlinked].into_iter().flatten()
}

fn unverified_names(server: &ConnectorId, tools: &[ToolId]) -> Option<Lint> {
    let first = tools.first()?;
    Some(Lint {
        code: Code::UnverifiedTool,
        subject: Subject::Tool(first.clone()),
        message: format!(
            "nothing can verify {} of {server}, such as '{}'",
            counted(tools.len(), "tool name"),
            first.name
        ),
        hint: "save the server's list with `permitctl server sync NAME --save FILE`, and name it in tool_list".into(),
    })
}
