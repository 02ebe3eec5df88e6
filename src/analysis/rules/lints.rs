//! What is wrong with a rule that is well formed: names that mean nothing, and rules that cannot do what they say.

use super::implication::{Certainty, covers_agents, implies};
use super::schema::{lacks, mistyped};
use super::tool_table::ToolTable;
use crate::analysis::forbids::names_a_known_tool;
use crate::config::Config;
use crate::error::{Code, Error};
use crate::guard::Action;
use crate::model::text::{quoted, shell_word};
use crate::model::{AgentPattern, Name, Pattern, State, ToolId};
use crate::policy::{Agent, Condition, Fault, Matcher, Rule, Scalar, Side};
use serde_json::Value;
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::rc::Rc;

/// How many of a rule's tools are looked at for warnings.
const TOOLS_CHECKED: usize = 200;

pub struct RuleChecker<'p> {
    table: ToolTable<'p>,
}

fn problem<const N: usize>(at: [&str; N], error: Error) -> Fault {
    Fault { at: at.map(str::to_owned).into(), error }
}

fn no_effect(message: String, fix: impl Into<String>) -> Error {
    Error::input(Code::NoEffect, message).hint(fix)
}

/// Each pattern for tools, with the keys that lead to it.
fn tool_patterns(rule: &Rule) -> impl Iterator<Item = (Vec<String>, &Pattern)> {
    let watched =
        rule.after.iter().flat_map(|after| &after.tools).map(|tool| (vec!["after".into(), "tool".into()], tool));
    rule.tools.iter().map(|tool| (vec!["tool".into()], tool)).chain(watched)
}

impl<'p> RuleChecker<'p> {
    pub fn new(config: &'p Config) -> Self {
        Self { table: ToolTable::new(config) }
    }

    /// A mistyped name would make a restriction miss in silence, so a rule that has one is never saved.
    pub fn errors(&self, rule: &Rule) -> Vec<Fault> {
        let resolver = &self.table.resolver;
        let tools = tool_patterns(rule).filter_map(|(at, pattern)| {
            let typed =
                pattern.literal().filter(|typed| !pattern.is_for_app() && !names_a_known_tool(resolver, typed))?;
            Some(Fault { at, error: resolver.unknown(&typed) })
        });
        let agents =
            rule.agents.iter().flatten().filter_map(|agent| self.table.policy.agent(Some(agent.literal()?)).err());
        tools.chain(agents.map(|error| problem(["agent"], error))).collect()
    }

    /// The listed tools that a rule reaches.
    pub fn tools(&self, rule: &Rule) -> BTreeSet<ToolId> {
        let listed = rule.tools.iter().flat_map(|pattern| self.table.listed(pattern));
        listed.filter(|tool| tool.is_reached_by(rule)).map(|tool| tool.id.clone()).collect()
    }

    /// `schema_of` gives a tool's input schema, where one is known.
    pub fn warnings(&self, name: &Name, rule: &Rule, schema_of: &dyn Fn(&ToolId) -> Option<Rc<Value>>) -> Vec<Fault> {
        let reached = rule.tools.iter().flat_map(|pattern| self.table.reached(rule, pattern));
        let mut tools: Vec<_> = reached.take(TOOLS_CHECKED).collect();
        // A bare name also reaches an application's action of that name, but that is seldom what was meant.
        if !rule.tools.iter().any(Pattern::is_for_app) && tools.iter().any(|tool| !tool.id.connector.is_app()) {
            tools.retain(|tool| !tool.id.connector.is_app());
        }
        let mut found = self.idle_patterns(rule);
        found.extend(self.overridden(name, rule, &tools).map(|error| problem(["state"], error)));
        found.extend(self.risky(rule, &tools).map(|error| problem(["state"], error)));
        if !rule.unless.is_empty() && follow_from(&rule.unless, &rule.when) {
            let message = format!("the rule {name} can never apply: its unless holds wherever its when does");
            found.push(problem(["unless"], no_effect(message, "narrow the conditions under unless")));
        }
        let schemas: Vec<_> = tools.iter().filter_map(|tool| Some((&tool.id, schema_of(&tool.id)?))).collect();
        for (clause, condition) in rule.conditions() {
            let errors = odd_pattern(&condition.matcher).into_iter().chain(against_schemas(rule, condition, &schemas));
            found.extend(errors.map(|error| problem([clause.as_str(), &condition.selector.to_string()], error)));
        }
        for path in rule.limit.iter().filter_map(|limit| limit.sum.as_ref()).flat_map(|sum| sum.paths()) {
            let number = Matcher::Range { min: None, max: None };
            let error = schemas
                .iter()
                .find_map(|(tool, it)| lacks(tool, it, path).or_else(|| mistyped(tool, it, path, &number)));
            found.extend(error.map(|error| problem(["limit", "sum"], error)));
        }
        found
    }

    fn idle_patterns(&self, rule: &Rule) -> Vec<Fault> {
        let mut found = Vec::new();
        for (at, pattern) in tool_patterns(rule).filter(|(_, pattern)| !pattern.is_for_app()) {
            let is_own = |tool: &&Action| rule.is_restriction() || pattern.matches(&tool.id);
            let mut listed = self.table.listed(pattern).filter(is_own).peekable();
            let error = match listed.peek().copied() {
                // A restriction on every server is meant for those that are added later too.
                None if rule.is_restriction() && pattern.parts() == ("*", "*") => continue,
                None if pattern.has_wildcard() => {
                    no_effect(format!("'{pattern}' matches no known tool yet"), "check its spelling")
                }
                Some(tool) if at[0] == "tool" && !listed.any(|tool| tool.is_reached_by(rule)) => no_effect(
                    format!(
                        "this does not allow {}: a critical or money tool needs an allow rule that names it alone",
                        tool.id
                    ),
                    format!("give it a rule of its own, with tool = \"{}\"", tool.id),
                ),
                _ => continue,
            };
            found.push(Fault { at, error });
        }
        let agents = self.table.policy.agents.keys();
        for pattern in rule.agents.iter().flatten().filter(|pattern| pattern.literal().is_none()) {
            if !agents.clone().chain([&Agent::default_name()]).any(|name| pattern.matches(Some(name))) {
                found.push(problem(
                    ["agent"],
                    no_effect(format!("'{pattern}' matches no agent yet"), "check its spelling"),
                ));
            }
        }
        found
    }

    /// Why the rule decides no call of any tool that it reaches.
    fn overridden(&self, name: &Name, rule: &Rule, tools: &[Cow<Action>]) -> Option<Error> {
        let cause = |tool: &Action| {
            let id = shell_word(&tool.id);
            let is_held =
                if rule.is_restriction() { tool.state == Some(State::Off) } else { !self.table.can_be_allowed(tool) };
            // An unreviewed tool is held only until someone accepts it.
            if let Some(state) = tool.state.filter(|_| is_held && !tool.unreviewed) {
                return Some((
                    format!("{} is {state} ({})", tool.id, tool.origin()),
                    "remove that state, so that the rule decides".to_owned(),
                ));
            }
            let forbids = |agent: &AgentPattern| {
                let profile = agent.literal().and_then(|name| self.table.policy.agents.get(name));
                profile.is_some_and(|profile| profile.forbids.iter().any(|pattern| tool.is_covered_by(pattern)))
            };
            if rule.agents.as_ref().is_some_and(|agents| agents.iter().all(forbids)) {
                return Some((format!("its agent forbids {id}"), "remove the rule, or that forbids entry".to_owned()));
            }
            let stops = |other: &Rule| {
                other.state < rule.state
                    && other.unless.is_empty()
                    && other.after.is_none()
                    && covers_agents(other, rule)
                    && follow_from(&other.when, &rule.when)
            };
            let (other, _) = self.table.resolver.rules().for_any_agent(tool).iter().find(|(_, other)| stops(other))?;
            Some((
                format!("the stricter rule {other} covers all its calls"),
                format!("give {other} an unless for these calls"),
            ))
        };
        let causes: Option<Vec<_>> = tools.iter().map(|tool| cause(tool)).collect();
        let (cause, fix) = causes?.into_iter().next()?;
        Some(no_effect(format!("the rule {name} has no effect: {cause}"), fix))
    }

    fn risky(&self, rule: &Rule, tools: &[Cow<Action>]) -> Option<Error> {
        let is_open = !rule.is_restriction() && rule.conditions().next().is_none() && rule.limit.is_none();
        let accepts = |id| self.table.policy.entry(id).is_some_and(|entry| entry.accept.contains_key("risky_allow"));
        let tool = tools.iter().find(|tool| is_open && tool.needs_own_rule() && !accepts(&tool.id))?;
        let risk = if tool.money { "moves money" } else { "is critical" };
        let message = format!("{} {risk}, and this rule lets any call of it run with no review", tool.id);
        Some(Error::input(Code::RiskyAllow, message).hint(
            "add a condition or a limit, or accept it on the tool with accept = { risky_allow = \"the reason\" }",
        ))
    }
}

/// Whether each of `wanted` holds where all of `given` do, for a call with one value in each field.
fn follow_from(wanted: &[Condition], given: &[Condition]) -> bool {
    wanted.iter().all(|wanted| given.iter().any(|given| implies(given, wanted, Side::Favours, Certainty::Yes)))
}

fn odd_pattern(matcher: &Matcher) -> Option<Error> {
    let (pattern, exception) = match matcher {
        Matcher::Equals(values) => {
            let mut texts =
                values.iter().filter_map(|value| if let Scalar::Text(text) = value { Some(text) } else { None });
            let text = texts.find(|text| text.len() > 1 && (text.starts_with('!') || text.contains('*')))?;
            let message = format!("{} is compared as plain text, so * and ! have no meaning in it", quoted(text));
            return Some(no_effect(message, "write { glob = \"...\" } or { path = \"...\" } for a pattern"));
        }
        Matcher::Glob(list) => list.cancelled(),
        Matcher::Regex(list) => list.cancelled(),
        Matcher::Path(list) => list.cancelled(),
        Matcher::Host(list) => list.cancelled(),
        Matcher::Email(list) => list.cancelled(),
        Matcher::Command(list) => list.cancelled(),
        Matcher::Range { .. } | Matcher::SqlRead => None,
    }?;
    let message = format!(
        "{} can never match: the exception {} covers it, whatever their order",
        quoted(pattern),
        quoted(exception)
    );
    Some(no_effect(message, "narrow the exception, or give this pattern a rule of its own"))
}

fn against_schemas(rule: &Rule, condition: &Condition, schemas: &[(&ToolId, Rc<Value>)]) -> Option<Error> {
    let paths = condition.selector.paths();
    let all_lack = |lacking: Vec<Option<Error>>| lacking.into_iter().collect::<Option<Vec<_>>>()?.into_iter().next();
    let in_no_tool = |path: &String| all_lack(schemas.iter().map(|(tool, schema)| lacks(tool, schema, path)).collect());
    // A restriction cannot tell on a tool that lacks all its fields, so every call of that tool would ask.
    let always_asks = |(tool, schema): &(&ToolId, Rc<Value>)| {
        let error = all_lack(paths.iter().map(|path| lacks(tool, schema, path)).collect())?;
        let message = format!("{}, so this rule cannot tell and asks for its calls", error.message);
        Some(Error { message, ..error }.hint("name only the tools that have the field, or add if_missing"))
    };
    let wrong_type = |(tool, schema): &(&ToolId, Rc<Value>)| {
        paths.iter().find_map(|path| mistyped(tool, schema, path, &condition.matcher))
    };
    paths
        .iter()
        .find_map(in_no_tool)
        .or_else(|| {
            schemas.iter().filter(|_| rule.is_restriction() && condition.if_missing.is_none()).find_map(always_asks)
        })
        .or_else(|| schemas.iter().find_map(wrong_type))
}
