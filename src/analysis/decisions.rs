//! Which decisions differ between two policies, and for which agents. Rules count only if they hold for every call.

use crate::guard::{Action, Caller, Decision, RuleIndex, decide};
use crate::model::{ConnectorId, Name, Ruling, Signer, ToolId, ToolRef};
use crate::policy::{Agent, Policy, Rule};
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DecisionChange {
    /// `app/*` stands for all of the application's other actions.
    pub tool: ToolId,
    /// `*` alone for every agent that both policies have.
    pub agents: Vec<Name>,
    pub before: Ruling,
    pub after: Ruling,
    pub signer_before: Option<Signer>,
    pub signer_after: Option<Signer>,
    pub widens: bool,
}

/// Agents that are the same as each other before and after, and so are decided once.
struct Profile<'p> {
    agents: [&'p Agent; 2],
    is_edited: bool,
    names: Vec<Name>,
}

/// The agents that both policies have. A new or removed one is a change of its own.
pub(super) struct Callers<'p> {
    policies: [&'p Policy; 2],
    profiles: Vec<Profile<'p>>,
    /// Each policy's rules without conditions, and those of them that the other policy lacks.
    rules: [RuleIndex<'p>; 2],
    changed_rules: RuleIndex<'p>,
}

fn plain_rules(policy: &Policy) -> impl Iterator<Item = (&Name, &Rule)> {
    policy.rules.iter().filter(|(_, rule)| rule.holds_always())
}

impl<'p> Callers<'p> {
    pub fn of(before: &'p Policy, after: &'p Policy) -> Self {
        let new = after.all_agents();
        let changed = [(before, after), (after, before)]
            .into_iter()
            .flat_map(|(policy, other)| plain_rules(policy).filter(|(name, rule)| other.rules.get(name) != Some(rule)));
        let both = plain_rules(before).chain(plain_rules(after));
        let by_agent: Vec<&Rule> = both.map(|(_, rule)| rule).filter(|rule| rule.agents.is_some()).collect();
        let mut places = foldhash::HashMap::default();
        let mut profiles: Vec<Profile> = Vec::new();
        for (name, old) in before.all_agents() {
            if let Some(agents) = new.get(&name).map(|new| [old, *new]) {
                let covered: Vec<_> = by_agent.iter().map(|rule| rule.covers_agent(Some(&name))).collect();
                let place = *places.entry((agents, covered)).or_insert(profiles.len());
                if place == profiles.len() {
                    profiles.push(Profile { agents, is_edited: agents[0] != agents[1], names: Vec::new() });
                }
                profiles[place].names.push(name);
            }
        }
        let rules = [before, after].map(|policy| RuleIndex::new(plain_rules(policy)));
        Self { policies: [before, after], profiles, rules, changed_rules: RuleIndex::new(changed) }
    }

    /// How the decisions on one action differ, if both policies know it.
    pub fn changes(&self, old: Option<&Action>, new: Option<&Action>) -> Vec<DecisionChange> {
        let ([before, after], Some(old), Some(new)) = (self.policies, old, new) else { return Vec::new() };
        let is_same = old == new
            && before.settings.signer(old.money) == after.settings.signer(new.money)
            && self.changed_rules.for_any_agent(new).is_empty();
        let mut moves: Vec<([Decision; 2], Vec<&Profile>)> = Vec::new();
        for profile in self.profiles.iter().filter(|profile| profile.is_edited || !is_same) {
            let verdict =
                |side: usize, action| self.rules[side].reaching(action, profile.names.first()).certain_verdict();
            let pair = [
                decide(old, Caller::agent(profile.agents[0]), verdict(0, old), &before.settings),
                decide(new, Caller::agent(profile.agents[1]), verdict(1, new), &after.settings),
            ];
            match moves.iter_mut().find(|(known, _)| known.map(outcome) == pair.map(outcome)) {
                Some((_, profiles)) => profiles.push(profile),
                None if outcome(pair[0]) != outcome(pair[1]) => moves.push((pair, vec![profile])),
                None => {}
            }
        }
        let row = |([was, is], profiles): ([Decision; 2], Vec<&Profile>)| DecisionChange {
            tool: new.id.clone(),
            agents: self.names(&profiles),
            before: was.ruling(),
            after: is.ruling(),
            signer_before: was.signer,
            signer_after: is.signer,
            widens: is.is_wider_than(was),
        };
        moves.into_iter().map(row).collect()
    }

    fn names(&self, profiles: &[&Profile]) -> Vec<Name> {
        let names = || profiles.iter().flat_map(|profile| &profile.names);
        if profiles.len() == self.profiles.len() && names().nth(1).is_some() {
            return vec![Name::fixed("*")];
        }
        names().collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }

    /// No connector lists the application's actions, so these stand in for those that an agent or a setting can touch.
    pub fn app_actions(&self) -> BTreeSet<ToolId> {
        let [before, after] = self.policies;
        let verbs = before.settings.safe_verbs.symmetric_difference(&after.settings.safe_verbs);
        let names = verbs.map(|verb| format!("*.{verb}")).chain(["*".to_owned()]);
        let forbids = self
            .profiles
            .iter()
            .flat_map(|Profile { agents: [old, new], .. }| old.forbids.symmetric_difference(&new.forbids));
        let named = forbids
            .filter(|pattern| pattern.is_for_app())
            .filter_map(|pattern| pattern.to_string().parse::<ToolRef>().ok());
        let names = names.map(|name| Name::fixed(&name)).chain(named.map(|typed| typed.name().clone()));
        names.map(|name| ConnectorId::app().tool(&name)).collect()
    }
}

fn outcome(decision: Decision) -> (Ruling, Option<Signer>) {
    (decision.ruling(), decision.signer)
}
