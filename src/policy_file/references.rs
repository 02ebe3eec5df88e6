//! The checks that need the whole policy: what refers to what, then warnings and tests.

use super::document::{Depth, Draft};
use crate::analysis::{Subject, TestRunner, check_forbids, check_like, lints, section_tools};
use crate::error::{Code, Error};
use crate::guard::Resolver;
use crate::model::{ToolRef, limits};
use foldhash::{HashMap, HashSet};

/// Gives each test's name, and whether it passed.
pub fn settle(draft: &mut Draft) -> Vec<(String, bool)> {
    if draft.reader.keep(0..0, limits::check_tool_count(draft.proposal.config.tool_count())).is_none() {
        return Vec::new();
    }
    draft.link_tools();
    draft.apply_sections();
    draft.check_tools();
    if draft.depth == Depth::Fragment {
        return Vec::new();
    }
    draft.proposal.config.policy.tidy();
    draft.check_names();
    draft.check_rules();
    // What did not parse is missing from the policy, so warnings and tests would mislead.
    if draft.depth == Depth::Errors || draft.reader.problems.iter().any(|problem| problem.error.code == Code::Syntax) {
        return Vec::new();
    }
    draft.warn_and_test()
}

impl Draft<'_> {
    fn link_tools(&mut self) {
        let Self { reader, proposal, places, depth, .. } = self;
        let resolver = Resolver::new(&proposal.config);
        let links = places.likes.iter().filter_map(|(tool, typed, span)| {
            let like = match typed {
                ToolRef::Full(stored) if *depth == Depth::Fragment => Ok(stored.clone()),
                _ => resolver.resolve(typed).map(|like| like.id),
            };
            let like = like.and_then(|like| check_like(tool, &like).map(|()| like));
            Some((tool, reader.keep(span.clone(), like)?))
        });
        for (tool, like) in links.collect::<Vec<_>>() {
            proposal.config.policy.entry_mut(tool).like = Some(Box::new(like));
        }
    }

    fn apply_sections(&mut self) {
        let Self { reader, proposal, places, depth, .. } = self;
        let resolver = Resolver::new(&proposal.config);
        let mut pressed = Vec::new();
        for ((connector, section, state), span) in proposal.sections.iter().zip(&places.sections) {
            let tools = section_tools(&resolver, connector, *section, *state)
                .map_err(|error| error.hint("give each tool a line of its own"));
            let Some(mut tools) = reader.keep(span.clone(), tools) else { continue };
            tools.retain(|tool| proposal.config.policy.entry(tool).is_none_or(|entry| entry.state.is_none()));
            if tools.is_empty() && *depth != Depth::Fragment {
                let warning = Error::input(
                    Code::NoEffect,
                    format!("this sets nothing: {connector} has no known {section} tool without a state of its own"),
                );
                reader.warn(span.clone(), warning.hint("remove it, or give the server a tool_list"));
            }
            pressed.extend(tools.into_iter().map(|tool| (tool, *state, span)));
        }
        for (tool, state, span) in pressed {
            proposal.config.policy.entry_mut(&tool).state = Some(state);
            places.tools.push((tool.clone(), span.clone()));
            proposal.by_section.push(tool);
        }
    }

    fn check_tools(&mut self) {
        let resolver = Resolver::new(&self.proposal.config);
        for (tool, span) in &self.places.unknown_tools {
            self.reader.error(span.clone(), resolver.unknown(&tool.clone().into()));
        }
    }

    fn check_names(&mut self) {
        let Self { reader, proposal, places, .. } = self;
        let resolver = Resolver::new(&proposal.config);
        let mut scopes = HashMap::default();
        for (scope, span) in &places.used_scopes {
            reader.keep(
                span.clone(),
                scopes.entry(scope).or_insert_with(|| proposal.config.policy.scope(scope).map(drop)).clone(),
            );
        }
        let mut patterns = HashMap::default();
        for (pattern, span) in &places.forbids {
            let checked = patterns.entry(pattern).or_insert_with(|| check_forbids(&resolver, pattern));
            if let Some(idle) = reader.keep(span.clone(), checked.clone()).flatten() {
                reader.warn(span.clone(), Error::input(Code::NoEffect, idle).hint("check its spelling"));
            }
        }
    }

    fn warn_and_test(&mut self) -> Vec<(String, bool)> {
        let Self { reader, proposal, places, .. } = self;
        let resolver = Resolver::new(&proposal.config);
        let lints = lints(&resolver);
        if !lints.is_empty() {
            let tools = places.tools.iter().map(|(tool, span)| (Subject::Tool(tool.clone()), span));
            let agents = places.agents.iter().map(|(agent, span)| (Subject::Agent(agent.clone()), span));
            let wanted: HashSet<_> = lints.iter().map(|lint| &lint.subject).collect();
            let spans: HashMap<_, _> = tools.chain(agents).filter(|(subject, _)| wanted.contains(subject)).collect();
            for lint in &lints {
                let span = spans.get(&lint.subject).map_or(0..0, |span| (*span).clone());
                reader.warn(span, Error::input(lint.code, &lint.message).hint(&lint.hint));
            }
        }
        let runner = TestRunner::new(&resolver);
        let results = places.tests.iter().map(|(name, place)| {
            let failure = runner.run(name, &proposal.config.policy.tests[name]).map_err(|error| {
                let span = match error.code {
                    Code::TestFailed => &place.expect,
                    Code::UnknownAgent => &place.agent,
                    Code::UnknownScope => &place.scopes,
                    _ => &place.tool,
                };
                reader.error(span.clone(), error);
            });
            (name.to_string(), failure.is_ok())
        });
        results.collect()
    }
}
