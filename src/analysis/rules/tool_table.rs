//! From a rule's patterns to the tools that they match.

use crate::config::Config;
use crate::guard::{Action, Caller, Resolver, VerdictKind, decide};
use crate::model::{Autonomy, ConnectorId, Name, Pattern, Ruling, ToolId, ToolRef};
use crate::policy::{Agent, Policy, Rule};
use foldhash::HashMap;
use std::borrow::Cow;
use std::cell::OnceCell;

/// A policy's tools. They are resolved on first use, which a policy without rules never comes to.
pub(super) struct ToolTable<'p> {
    pub policy: &'p Policy,
    pub resolver: Resolver<'p>,
    known: OnceCell<Known>,
}

#[derive(Default)]
struct Known {
    actions: Vec<Action>,
    /// Positions in `actions`. A tool is also found under the tool that it is like.
    by_name: HashMap<String, Vec<usize>>,
    by_connector: Vec<(ConnectorId, Vec<usize>)>,
}

impl<'p> ToolTable<'p> {
    pub fn new(config: &'p Config) -> Self {
        Self { policy: &config.policy, resolver: Resolver::new(config), known: OnceCell::new() }
    }

    fn index(&self) -> &Known {
        self.known.get_or_init(|| {
            let mut known = Known { actions: self.resolver.all_tools().collect(), ..Known::default() };
            let mut by_connector = std::collections::BTreeMap::<_, Vec<_>>::new();
            for (position, action) in known.actions.iter().enumerate() {
                for id in action.like.iter().chain([&action.id]) {
                    known.by_name.entry(id.name.key().to_owned()).or_default().push(position);
                    by_connector.entry(&id.connector).or_default().push(position);
                }
            }
            known.by_connector = by_connector.into_iter().map(|(id, tools)| (id.clone(), tools)).collect();
            known
        })
    }

    pub fn all(&self) -> &[Action] {
        &self.index().actions
    }

    /// The listed tools that a pattern covers, those that are like one included.
    pub fn listed<'t>(&'t self, pattern: &'t Pattern) -> impl Iterator<Item = &'t Action> {
        let known = self.index();
        let (_, tool) = pattern.parts();
        let groups: Vec<&Vec<usize>> = match tool.contains('*') {
            true => known.by_connector.iter().filter(|(id, _)| pattern.covers(id)).map(|(_, tools)| tools).collect(),
            false => known.by_name.get(tool).into_iter().collect(),
        };
        groups
            .into_iter()
            .flatten()
            .map(|position| &known.actions[*position])
            .filter(|action| action.is_covered_by(pattern))
    }

    /// The tools that a rule reaches through one of its patterns.
    pub fn reached<'t>(&'t self, rule: &'t Rule, pattern: &'t Pattern) -> impl Iterator<Item = Cow<'t, Action>> {
        self.matching(pattern).filter(|action| action.is_reached_by(rule))
    }

    /// The listed tools that a pattern covers, then a stand-in for the names that no connector lists.
    pub fn matching<'t>(&'t self, pattern: &'t Pattern) -> impl Iterator<Item = Cow<'t, Action>> {
        let stand_ins = std::iter::once_with(move || {
            let (connector, tool) = pattern.parts();
            let name = pattern
                .literal()
                .as_ref()
                .map_or_else(|| Name::fixed(&tool.replace('*', "any")), |typed: &ToolRef| typed.name().clone());
            let mut ids = self.unlisted(&name, &connector.replace('*', "any"));
            ids.retain(|id| pattern.matches(id));
            ids.into_iter().filter_map(|id| self.resolver.action(&id)).map(Cow::Owned)
        });
        self.listed(pattern).map(Cow::Borrowed).chain(stand_ins.flatten())
    }

    /// Where a name can be called without being listed: as the application's own, or on a server with no known tools.
    pub fn unlisted(&self, name: &Name, undeclared_server: &str) -> Vec<ToolId> {
        let servers = self.policy.servers().map(|(id, _)| id.clone()).chain(ConnectorId::server(undeclared_server));
        let ids = [ConnectorId::app()].into_iter().chain(servers).map(|connector| connector.tool(name));
        ids.filter(|id| self.resolver.config.tool(&id.connector, &id.name).is_none()).collect()
    }

    /// The decision for an agent that forbids nothing.
    pub fn ruling(&self, action: &Action, autonomy: Autonomy, verdict: Option<VerdictKind>) -> Ruling {
        decide(action, Caller::agent(&Agent::with(autonomy)), verdict, &self.policy.settings).ruling()
    }

    /// Whether a call would run if an allow rule matched it.
    pub fn can_be_allowed(&self, action: &Action) -> bool {
        self.ruling(action, Autonomy::Signature, Some(VerdictKind::Allow)) == Ruling::Execute
    }

    /// Whether an allow rule can make a difference to this tool.
    pub fn gains_from_allowance(&self, action: &Action) -> bool {
        self.can_be_allowed(action) && self.ruling(action, Autonomy::Signature, None) != Ruling::Execute
    }
}
