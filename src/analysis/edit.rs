//! Every way to edit a policy by command, as a pure function from one policy to the next.

use super::forbids::{check_forbids, names_a_known_tool};
use super::rules::{RuleEdit, misses_gateway, refuse_orphaned_rules};
use crate::config::Config;
use crate::credentials::ServerSetup;
use crate::error::{Code, Error, Result};
use crate::guard::{Action, Resolver, Source, Standing};
use crate::model::text::{listed, shell_word};
use crate::model::{Autonomy, ConnectorId, Level, Name, Pattern, Section, State, ToolId, ToolList, ToolRef, unknown};
use crate::policy::{Agent, Policy, catalogue};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone)]
pub enum Edit {
    Set(Vec<ToolRef>, State),
    Section(ConnectorId, Section, State),
    Reset(Vec<ToolRef>),
    ResetConnector(ConnectorId),
    Classify(Vec<(ToolRef, Section)>),
    Link {
        tools: Vec<ToolRef>,
        like: ToolRef,
    },
    Setting {
        key: String,
        value: String,
    },
    Agent {
        name: Name,
        new: bool,
        autonomy: Option<Autonomy>,
        forbid: Vec<Pattern>,
        unforbid: Vec<Pattern>,
    },
    RemoveAgent(Name),
    Rule(RuleEdit),
    RemoveRule(Name),
    AddServer {
        id: ConnectorId,
        server: ServerSetup,
        list: Option<ToolList>,
    },
    /// Each part is optional: how it is reached, the list that it reports, and accepting that list.
    UpdateServer {
        id: ConnectorId,
        /// As it was read, and as it should be. If it has changed since, the error is `plan_changed`.
        server: Option<Box<[ServerSetup; 2]>>,
        list: Option<ToolList>,
        accept: bool,
    },
    RemoveServer(ConnectorId),
}

impl Edit {
    /// The keys of the restrictions that it names. They count as set by hand even if a file had set them already.
    pub fn named_keys(&self, config: &Config) -> Result<Vec<String>> {
        let resolver = Resolver::new(config);
        let tools = match self {
            Self::Set(tools, _) => settable(&resolver, tools)?.into_keys().collect(),
            Self::Section(connector, section, state) => {
                section_tools(&resolver, config.policy.connector(connector)?, *section, *state)?
            }
            Self::Agent { name, forbid, .. } => {
                return Ok(forbid.iter().map(|entry| format!("agents.{name}.forbids.{entry}")).collect());
            }
            _ => Vec::new(),
        };
        Ok(tools.iter().map(ToolId::text).collect())
    }

    /// The definitions that the store must keep with this edit.
    pub fn tool_list(&self) -> Option<(&ConnectorId, &ToolList)> {
        match self {
            Self::AddServer { id, list, .. } | Self::UpdateServer { id, list, .. } => Some((id, list.as_ref()?)),
            _ => None,
        }
    }

    /// The edited policy, and what its author should be told.
    pub fn apply(&self, stored: &Config) -> Result<(Config, Vec<String>)> {
        let (resolver, before) = (Resolver::new(stored), &stored.policy);
        let mut config = stored.clone();
        let policy = &mut config.policy;
        let mut notes = Vec::new();
        match self {
            Self::Set(tools, state) => {
                let tools = settable(&resolver, tools)?;
                refuse_critical_in_bulk(&tools, *state)?;
                notes = set_states(&mut config, tools.into_keys().collect(), Some(*state));
            }
            Self::Section(connector, section, state) => {
                let connector = before.connector(connector)?;
                let tools = section_tools(&resolver, connector, *section, *state)?;
                let nothing = tools.is_empty().then(|| format!("{connector} has no {section} tools"));
                notes = set_states(&mut config, tools, Some(*state));
                notes.extend(nothing);
            }
            Self::Reset(tools) => {
                notes = set_states(&mut config, settable(&resolver, tools)?.into_keys().collect(), None)
            }
            Self::ResetConnector(connector) => {
                let tools = resolver.tools_of(before.connector(connector)?).map(|tool| tool.id);
                notes = set_states(&mut config, tools.collect(), None);
            }
            Self::Classify(levels) => {
                for (tool, section) in levels {
                    classify(policy, &settable_one(&resolver, tool)?, section.level())?;
                }
            }
            Self::Link { tools, like } => {
                let like = resolver.resolve(like)?.id;
                for tool in settable(&resolver, tools)?.keys() {
                    link(policy, tool, &like)?;
                }
            }
            Self::Setting { key, value } => policy.settings.set_typed(key, value)?,
            Self::Agent { name, new, autonomy, forbid, unforbid } => {
                let (name, mut agent) = agent_to_edit(before, name, *new)?;
                agent.autonomy = autonomy.unwrap_or(agent.autonomy);
                for pattern in unforbid {
                    if !agent.forbids.remove(pattern) {
                        return Err(unknown(
                            Code::UnknownForbids,
                            "forbids entry",
                            &pattern.to_string(),
                            &agent.forbids,
                        ));
                    }
                }
                for pattern in forbid {
                    notes.extend(check_forbids(&resolver, pattern)?);
                    agent.forbids.insert(pattern.clone());
                }
                policy.agents.insert(name, agent);
            }
            Self::RemoveAgent(name) => remove_agent(policy, name)?,
            Self::Rule(edit) => {
                let rule = edit.apply(stored)?;
                notes.extend(misses_gateway(&resolver, &rule));
                policy.rules.insert(edit.name.clone(), rule);
            }
            Self::RemoveRule(name) => _ = policy.rules.remove(before.rule(name)?.0),
            Self::AddServer { id, server, list } => {
                if before.connectors.contains_key(id) {
                    return Err(Error::input(Code::AlreadyExists, format!("the server {} already exists", id.name()))
                        .hint(format!("change it with: permitctl server set {}", shell_word(id.name()))));
                }
                update_server(&mut config, id, Some(server), list.as_ref())?;
            }
            Self::UpdateServer { id, server, list, accept } => {
                let stored = stored.server(id)?;
                if server.as_deref().is_some_and(|[read, _]| *read != stored) {
                    return Err(Error::refused(
                        Code::PlanChanged,
                        format!("the server {} has just changed", id.name()),
                    ));
                }
                update_server(&mut config, id, server.as_deref().map(|[_, wanted]| wanted), list.as_ref())?;
                if *accept {
                    config.accept_reported(id);
                }
            }
            Self::RemoveServer(id) => remove_server(&mut config, &resolver, id)?,
        }
        config.policy.tidy();
        if matches!(self, Self::RemoveAgent(_) | Self::RemoveServer(_)) {
            refuse_orphaned_rules(stored, &config)?;
        }
        Ok((config, notes))
    }
}

/// The tools that setting a whole section affects: those that are in it now.
pub fn section_tools(
    resolver: &Resolver,
    connector: &ConnectorId,
    section: Section,
    state: State,
) -> Result<Vec<ToolId>> {
    let mut tools =
        resolver.tools_of(connector).filter(|tool| tool.section() == section && tool.standing != Standing::Gone);
    if section.buttons().contains(&state) {
        return Ok(tools.map(|tool| tool.id).collect());
    }
    let example = tools.next().map_or_else(|| "TOOL".to_owned(), |tool| shell_word(tool.id));
    let message = format!("the {section} section offers {}, not {state}", listed(section.buttons(), "and"));
    Err(Error::refused(Code::ButtonRule, message)
        .hint(format!("set one tool at a time: permitctl set {example} {state}")))
}

fn settable_one(resolver: &Resolver, typed: &ToolRef) -> Result<Action> {
    let action = resolver.resolve(typed)?;
    if action.standing == Standing::App {
        return Err(Error::input(Code::NotATool, format!("{} is the application's own action, not a tool", action.id))
            .hint(format!("to block it: permitctl agent set AGENT --forbid {}", shell_word(&action.id))));
    }
    if action.id.connector.is_server() {
        resolver.policy.server(&action.id.connector)?;
    }
    Ok(action)
}

fn settable(resolver: &Resolver, tools: &[ToolRef]) -> Result<BTreeMap<ToolId, Action>> {
    tools.iter().map(|typed| settable_one(resolver, typed).map(|action| (action.id.clone(), action))).collect()
}

fn refuse_critical_in_bulk(tools: &BTreeMap<ToolId, Action>, state: State) -> Result<()> {
    match tools.values().find(|tool| tool.level == Some(Level::Critical)) {
        Some(critical) if state == State::Allow && tools.len() > 1 => Err(Error::refused(
            Code::CriticalAlone,
            format!("{} is critical, so it can only be allowed alone", critical.id),
        )
        .hint(format!("run: permitctl set {} allow", shell_word(&critical.id)))),
        _ => Ok(()),
    }
}

fn set_states(config: &mut Config, tools: Vec<ToolId>, state: Option<State>) -> Vec<String> {
    for id in &tools {
        config.policy.entry_mut(id).state = state;
    }
    let Some(state) = state else {
        return Vec::new();
    };
    let resolver = Resolver::new(config);
    let linked = resolver.inherited_from();
    let has_servers = config.policy.servers().next().is_some();
    let mut kinds: BTreeMap<String, Vec<ToolId>> = BTreeMap::new();
    for tool in tools.iter().filter_map(|id| resolver.action(id)) {
        let mut note = |text: String| kinds.entry(text).or_default().push(tool.id.clone());
        if state == State::Allow && tool.level != Some(Level::Read) {
            note("allow removes review, whatever the agent's autonomy".into());
        }
        if has_servers && !tool.id.connector.is_server() && !linked.contains(&tool.id) {
            note("no server tool is like it, so this governs nothing in the gateway (see classify --like)".into());
        }
        match (tool.source, &tool.inherited) {
            (Some(Source::Inherited), Some((inherited, from))) => {
                note(format!("stays {inherited}, inherited from {from}"))
            }
            (Some(Source::Unreviewed), _) if state == State::Allow => {
                note("stays ask until its definition is accepted".into())
            }
            _ if tool.standing == Standing::Unverified => {
                note("its server has no known tools to verify the name".into())
            }
            _ => {}
        }
    }
    kinds.into_iter().map(|(note, tools)| format!("{}: {note}", listed(tools, "and"))).collect()
}

fn classify(policy: &mut Policy, tool: &Action, level: Option<Level>) -> Result<()> {
    let id = &tool.id;
    if catalogue().connectors.contains_key(&id.connector) {
        return Err(Error::refused(Code::BuiltIn, format!("{id} is built in, and its level cannot be changed"))
            .hint(format!("set its state instead: permitctl set {id} STATE")));
    }
    if level.is_none() && !id.connector.is_server() {
        return Err(Error::input(Code::MissingLevel, format!("{id} needs a level")).hint("use read, write or critical"));
    }
    let entry = policy.entry_mut(id);
    (entry.level, entry.like) = (level, None);
    Ok(())
}

pub fn check_like(tool: &ToolId, like: &ToolId) -> Result<()> {
    let example = "for example, mcp:gh:push_files can be like github/commit.push";
    if !tool.connector.is_server() {
        return Err(Error::input(
            Code::InvalidLike,
            format!("only a server's tool can be like another, and {tool} is not one"),
        )
        .hint(example));
    }
    if like.connector.is_server() || like.connector.is_app() {
        return Err(Error::input(
            Code::InvalidLike,
            format!("a tool can only be like a connector's tool, and {like} is not one"),
        )
        .hint(example));
    }
    Ok(())
}

fn link(policy: &mut Policy, tool: &ToolId, like: &ToolId) -> Result<()> {
    check_like(tool, like)?;
    let entry = policy.entry_mut(tool);
    (entry.like, entry.level, entry.money, entry.scopes) = (Some(Box::new(like.clone())), None, None, BTreeSet::new());
    Ok(())
}

fn agent_to_edit(policy: &Policy, name: &Name, new: bool) -> Result<(Name, Agent)> {
    match (policy.agent(Some(name)), new) {
        (Ok(_), true) => Err(Error::input(Code::AlreadyExists, format!("the agent {name} already exists"))
            .hint(format!("change it with: permitctl agent set {}", shell_word(name)))),
        (Err(_), true) => Agent::check_name(name).map(|()| (name.clone(), Agent::DEFAULT)),
        (found, false) => found.map(|(name, agent)| (name, agent.clone())),
    }
}

fn remove_agent(policy: &mut Policy, name: &Name) -> Result<()> {
    policy.agent(Some(name))?;
    if *name == Agent::default_name() {
        return Err(Error::refused(Code::AgentInUse, "the agent default serves every caller that names none")
            .hint("edit it with: permitctl agent set default"));
    }
    if let Some((test, _)) = policy.tests.iter().find(|(_, test)| test.agent.as_ref() == Some(name)) {
        return Err(Error::refused(Code::AgentInUse, format!("the test '{test}' is about the agent {name}"))
            .hint("remove both from the policy file and apply it"));
    }
    policy.agents.remove(name);
    Ok(())
}

fn update_server(
    config: &mut Config,
    id: &ConnectorId,
    setup: Option<&ServerSetup>,
    list: Option<&ToolList>,
) -> Result<()> {
    if let Some(setup) = setup {
        setup.server.validate()?;
        config.put_server(id, setup.clone());
    }
    if let Some(list) = list {
        config.report(id, list);
    }
    Ok(())
}

fn remove_server(config: &mut Config, before: &Resolver, id: &ConnectorId) -> Result<()> {
    config.policy.server(id)?;
    config.remove_server(id);
    let after = Resolver::new(config);
    for (name, agent) in &config.policy.agents {
        let orphaned = |pattern: &&Pattern| {
            pattern
                .literal()
                .is_some_and(|typed| names_a_known_tool(before, &typed) && !names_a_known_tool(&after, &typed))
        };
        if let Some(pattern) = agent.forbids.iter().find(orphaned) {
            return Err(Error::refused(
                Code::ServerInUse,
                format!("agent {name} forbids {pattern}, a tool of this server"),
            )
            .hint(format!(
                "first run: permitctl agent set {} --unforbid {}",
                shell_word(name),
                shell_word(pattern)
            )));
        }
    }
    Ok(())
}
