//! What could let more through between two policies, as far as rules are concerned. Nothing that does is left out.
//!
//! The comparison has two steps: the old rules on the old and new tools, then the old and new rules on the new tools.
//! If neither step widens, the whole change does not.

use super::implication::{Certainty, are_disjoint, covers, includes_tool};
use super::tool_table::ToolTable;
use crate::config::Config;
use crate::guard::Action;
use crate::model::{Autonomy, Name, Pattern, Ruling, State, ToolId};
use crate::policy::{Agent, Limit, Policy, Rule};
use std::collections::BTreeSet;

/// A way in which more may get through.
pub(super) struct Widening<'p> {
    pub cause: Cause<'p>,
    pub effect: Effect,
    /// The rule that now allows more, or that used to stop more.
    pub name: &'p Name,
    pub rule: &'p Rule,
}

pub(super) enum Cause<'p> {
    /// The rule itself changed, for the tools of this pattern.
    Rule(&'p Pattern),
    /// The tool changed, and with it what the rule does.
    Tool(ToolId),
    /// A new agent, which the rule treats better than `default`.
    Agent(&'p Name),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    AllowsMore,
    RestrictsLess,
    LimitsLess,
}

pub(super) struct Comparison<'p> {
    pub tables: [ToolTable<'p>; 2],
    before: &'p Policy,
    after: &'p Policy,
}

impl Widening<'_> {
    /// The key of the change that it belongs to.
    pub fn key(&self) -> String {
        match &self.cause {
            Cause::Rule(_) => format!("rules.{}", self.name),
            Cause::Tool(tool) => format!("{tool}.rules"),
            Cause::Agent(agent) => format!("agents.{agent}.rules"),
        }
    }
}

impl<'p> Comparison<'p> {
    pub fn new(before: &'p Config, after: &'p Config) -> Self {
        Self { tables: [before, after].map(ToolTable::new), before: &before.policy, after: &after.policy }
    }

    pub fn widenings(&self) -> Vec<Widening<'p>> {
        let mut found = Vec::new();
        for (name, rule) in changed(self.after, self.before).filter(|(_, rule)| !rule.is_restriction()) {
            let tools = rule.tools.iter().filter(|tool| self.allows_more(name, rule, tool));
            found.extend(tools.map(|tool| Widening {
                cause: Cause::Rule(tool),
                effect: Effect::AllowsMore,
                name,
                rule,
            }));
        }
        for (name, rule) in changed(self.before, self.after) {
            let tools = rule.tools.iter().filter(|tool| match &rule.limit {
                Some(limit) => self.limits_less(name, rule, limit, tool),
                None => rule.is_restriction() && !self.still_restricts(name, rule, tool),
            });
            let effect = Effect::of_losing(rule);
            found.extend(tools.map(|tool| Widening { cause: Cause::Rule(tool), effect, name, rule }));
        }
        found.extend(self.by_tool_changes());
        found.extend(self.by_new_agents());
        found
    }

    fn allows_more(&self, name: &Name, new: &Rule, tool: &Pattern) -> bool {
        let reached = || self.tables[1].reached(new, tool);
        // A bare name that a connector has reaches only listed tools, so it is enough that the old rule reached each.
        let is_exact = tool.is_bare_name() && self.tables[1].listed(tool).any(|action| action.namesakes > 0);
        let reaches_as_many = |old: &Rule| {
            (is_exact || includes_tool(&old.tools, tool))
                && (old.tools == new.tools || reached().all(|action| action.is_reached_by(old)))
        };
        let was_allowed = namesake_first(self.before, name)
            .any(|old| !old.is_restriction() && covers(old, new, Certainty::Yes) && reaches_as_many(old));
        // A rule that only puts a limit on tools that run anyway allows nothing new.
        let changes_nothing =
            || reached().next().is_some() && !reached().any(|action| self.tables[1].gains_from_allowance(&action));
        !was_allowed && !changes_nothing()
    }

    fn still_restricts(&self, name: &Name, old: &Rule, tool: &Pattern) -> bool {
        let is_covered = |state: State, certainty| {
            namesake_first(self.after, name)
                .any(|new| new.state <= state && includes_tool(&new.tools, tool) && covers(new, old, certainty))
        };
        is_covered(State::Ask, Certainty::YesOrDoubt)
            && (old.state == State::Ask || is_covered(State::Off, Certainty::Yes))
    }

    /// A limit stops calls, so a call that it no longer counts must not be able to run some other way.
    fn limits_less(&self, name: &Name, old: &Rule, limit: &Limit, tool: &Pattern) -> bool {
        let is_as_tight =
            |new: &Limit| new.measure() == limit.measure() && new.max <= limit.max && new.per >= limit.per;
        let kept = self.after.rules.get(name).filter(|new| new.limit.as_ref().is_some_and(is_as_tight));
        let still_counts = kept.filter(|new| includes_tool(&new.tools, tool) && covers(new, old, Certainty::Yes));
        let has_autonomous =
            self.after.agents.iter().any(|(name, agent)| agent.is_autonomous() && old.covers_agent(Some(name)));
        let autonomy = if has_autonomous { Autonomy::Autonomous } else { Autonomy::Signature };
        let table = &self.tables[1];
        let escapes = |action: &Action| {
            let allows = |(other_name, other): (&Name, &Rule)| {
                !other.is_restriction() && (kept.is_none() || other_name != name) && !are_disjoint(old, other)
            };
            table.ruling(action, autonomy, None) == Ruling::Execute
                || self.tables[1].resolver.rules().for_any_agent(action).iter().any(allows)
        };
        let mut reached = table.reached(old, tool).peekable();
        // Where a pattern matches nothing yet, only the rule itself can be judged.
        (reached.peek().is_none()
            && kept.is_none()
            && self.after.rules.get(name).is_some_and(|new| !new.is_restriction()))
            || reached.any(|action| {
                table.can_be_allowed(&action)
                    && !still_counts.is_some_and(|new| action.is_reached_by(new))
                    && escapes(&action)
            })
    }

    fn by_tool_changes(&self) -> Vec<Widening<'p>> {
        let [old_table, new_table] = &self.tables;
        let is_same_inventory = old_table.resolver.config.inventory == new_table.resolver.config.inventory;
        if self.before.rules.is_empty() || (is_same_inventory && self.before.connectors == self.after.connectors) {
            return Vec::new();
        }
        let mut changed = BTreeSet::new();
        for (table, other) in [(old_table, new_table), (new_table, old_table)] {
            for action in table.all().iter().filter(|action| other.resolver.action(&action.id).as_ref() != Some(action))
            {
                // Tools that are not listed inherit from their namesakes.
                let heirs = (!action.id.connector.is_server()).then(|| new_table.unlisted(&action.id.name, "any"));
                changed.extend(heirs.into_iter().flatten().chain([action.id.clone()]));
            }
        }
        let widening = |id: ToolId| {
            let (effect, (name, rule)) =
                self.tool_effect(old_table.resolver.action(&id).as_ref(), &new_table.resolver.action(&id)?)?;
            Some(Widening { cause: Cause::Tool(id), effect, name, rule })
        };
        changed.into_iter().filter_map(widening).collect()
    }

    fn tool_effect(&self, old: Option<&Action>, new: &Action) -> Option<(Effect, (&'p Name, &'p Rule))> {
        let [old_table, new_table] = &self.tables;
        let was_allowed = |rule: &Rule| old.is_some_and(|old| old.is_reached_by(rule) && old_table.can_be_allowed(old));
        let allowances = self.tables[0]
            .resolver
            .rules()
            .for_any_agent(new)
            .only(|rule| !rule.is_restriction() && !was_allowed(rule));
        if let Some(gained) = allowances.iter().next().filter(|_| new_table.gains_from_allowance(new)) {
            return Some((Effect::AllowsMore, gained));
        }
        let old = old.filter(|_| new.state != Some(State::Off))?;
        let reaching = self.tables[0].resolver.rules().for_any_agent(old);
        let lost = reaching
            .iter()
            .find(|(_, rule)| (rule.is_restriction() || rule.limit.is_some()) && !new.is_reached_by(rule));
        let unwatched = || {
            let mut rules = self.before.rules.iter().filter(|_| old.like != new.like);
            rules.find(|(_, rule)| rule.is_restriction() && old.sets_off(rule) && !new.sets_off(rule))
        };
        lost.or_else(unwatched).map(|(name, rule)| (Effect::of_losing(rule), (name, rule)))
    }

    /// A new agent is held against the one that its callers would otherwise be.
    fn by_new_agents(&self) -> Vec<Widening<'p>> {
        let default = Agent::default_name();
        let by_agent = || self.after.rules.iter().filter(|(_, rule)| rule.agents.is_some());
        let widening = |agent: &'p Name| {
            by_agent().find_map(|(name, rule)| {
                let effect = match [&default, agent].map(|agent| rule.covers_agent(Some(agent))) {
                    [false, true] if !rule.is_restriction() => Effect::AllowsMore,
                    [true, false] if rule.is_restriction() || rule.limit.is_some() => Effect::of_losing(rule),
                    _ => return None,
                };
                Some(Widening { cause: Cause::Agent(agent), effect, name, rule })
            })
        };
        self.after.agents.keys().filter(|agent| !self.before.agents.contains_key(agent)).filter_map(widening).collect()
    }
}

impl Effect {
    fn of_losing(rule: &Rule) -> Self {
        if rule.is_restriction() { Self::RestrictsLess } else { Self::LimitsLess }
    }
}

/// Every rule, since one may have been renamed. The rule of this name is the likeliest, so it comes first.
fn namesake_first<'p>(policy: &'p Policy, name: &Name) -> impl Iterator<Item = &'p Rule> {
    policy.rules.get(name).into_iter().chain(policy.rules.values())
}

/// The rules of `policy` that `other` lacks or has in another form.
fn changed<'p>(policy: &'p Policy, other: &'p Policy) -> impl Iterator<Item = (&'p Name, &'p Rule)> {
    policy.rules.iter().filter(|(name, rule)| other.rules.get(name) != Some(rule))
}
