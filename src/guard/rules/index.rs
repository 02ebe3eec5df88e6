//! Finding the rules that reach a tool, without looking at the others.

use super::rule_set::RuleSet;
use crate::guard::action::Action;
use crate::model::{Level, Name, Pattern};
use crate::policy::Rule;
use foldhash::HashMap;
use std::collections::BTreeSet;

type Entry<'r> = (&'r Name, &'r Rule);

pub struct RuleIndex<'r> {
    /// By the folded name of a connector, or `*`, and by what a tool's name must start with.
    rules: HashMap<(&'r str, &'r str), Vec<Entry<'r>>>,
    /// The lengths of those starts, so that few need to be tried.
    lengths: BTreeSet<usize>,
}

impl<'r> RuleIndex<'r> {
    pub fn new(all: impl IntoIterator<Item = Entry<'r>>) -> Self {
        let mut rules: HashMap<_, Vec<_>> = HashMap::default();
        for (name, rule) in all {
            for (connector, tool) in rule.tools.iter().map(Pattern::parts) {
                let start = tool.split('*').next().unwrap_or(tool);
                rules
                    .entry((if connector.contains('*') { "*" } else { connector }, start))
                    .or_default()
                    .push((name, rule));
            }
        }
        Self { lengths: rules.keys().map(|(_, start)| start.len()).collect(), rules }
    }

    /// `agent` is `None` for a what-if agent.
    pub fn reaching(&self, action: &Action, agent: Option<&Name>) -> RuleSet<'r> {
        self.for_any_agent(action).only(|rule| rule.covers_agent(agent))
    }

    /// For analysis. A decision uses [`Self::reaching`].
    pub fn for_any_agent(&self, action: &Action) -> RuleSet<'r> {
        let mut found = Vec::new();
        for id in action.like.iter().chain([&action.id]) {
            let starts = self.lengths.iter().filter_map(|length| id.name.key().get(..*length));
            for key in starts.flat_map(|start| [(id.connector.name().key(), start), ("*", start)]) {
                let rules: &HashMap<(&str, &str), Vec<Entry<'r>>> = &self.rules;
                found.extend(rules.get(&key).into_iter().flatten().filter(|(_, rule)| action.is_reached_by(rule)));
            }
        }
        found.sort_unstable_by_key(|(name, _): &Entry| *name);
        found.dedup_by_key(|(name, _)| *name);
        RuleSet(found)
    }
}

impl Action {
    /// A restriction also reaches the tools that are like its own. An allow rule does not.
    pub fn is_reached_by(&self, rule: &Rule) -> bool {
        if rule.is_restriction() {
            return rule.tools.iter().any(|pattern| self.is_covered_by(pattern));
        }
        rule.tools.iter().filter(|pattern| pattern.matches(&self.id)).any(|pattern| match pattern.is_bare_name() {
            _ if self.needs_own_rule() && (rule.tools.len() > 1 || pattern.has_wildcard()) => false,
            true if self.needs_own_rule() => self.is_connectors() && self.namesakes == 1,
            // The name means the connector's tool. Otherwise a server could get itself allowed by using that name.
            true => self.is_connectors() || self.namesakes == 0,
            false => true,
        })
    }

    /// Whether it is a connector's tool, and not a server's or the application's own action.
    pub fn is_connectors(&self) -> bool {
        !self.id.connector.is_server() && !self.id.connector.is_app()
    }

    /// Whether running it makes the rule's `after` hold.
    pub fn sets_off(&self, rule: &Rule) -> bool {
        rule.is_set_off_by(&self.id, self.like.as_ref())
    }

    /// A critical or money tool is never allowed as one of many.
    pub fn needs_own_rule(&self) -> bool {
        self.money || self.level == Some(Level::Critical)
    }
}
