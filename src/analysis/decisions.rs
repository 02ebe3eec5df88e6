//! Which decisions differ between two policies, and for which agents.

use crate::guard::{Action, Caller, Decision, Rules, decide};
use crate::model::{ConnectorId, Name, Ruling, Signer, ToolId, ToolRef};
use crate::policy::{Agent, Policy};
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DecisionChange {
    /// `app/*` stands for the application's actions at large.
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
    names: Vec<Name>,
}

/// For the tools and agents that both policies know. A new or removed one is a change of its own.
pub fn decision_changes(before: &Policy, after: &Policy) -> Vec<DecisionChange> {
    let rules = [before, after].map(Rules::new);
    let profiles = profiles(before, after);
    let everyone: usize = profiles.iter().map(|profile| profile.names.len()).sum();
    let (all_profiles, edited): (Vec<_>, Vec<_>) =
        (profiles.iter().collect(), profiles.iter().filter(|profile| profile.agents[0] != profile.agents[1]).collect());
    let app = app_actions(before, after, &edited).into_iter().filter_map(|id| rules[0].action(&id));
    let mut all = Vec::new();
    for old in rules[0].all_tools().chain(app) {
        let Some(new) = rules[1].action(&old.id) else { continue };
        let facts = |action: &Action, policy: &Policy| {
            (action.state, action.money, action.safe_verb, policy.settings.signer(action.money))
        };
        let is_same = facts(&old, before) == facts(&new, after) && old.like == new.like;
        let mut moves: Vec<([Decision; 2], Vec<&Profile>)> = Vec::new();
        for profile in if is_same { &edited } else { &all_profiles } {
            let pair = [
                decide(&old, Caller::agent(profile.agents[0]), &before.settings),
                decide(&new, Caller::agent(profile.agents[1]), &after.settings),
            ];
            match moves.iter_mut().find(|(known, _)| known.map(outcome) == pair.map(outcome)) {
                Some((_, profiles)) => profiles.push(profile),
                None if outcome(pair[0]) != outcome(pair[1]) => moves.push((pair, vec![profile])),
                None => {}
            }
        }
        all.extend(moves.into_iter().map(|([was, is], profiles)| {
            let is_everyone = everyone > 1 && profiles.len() == all_profiles.len();
            let named = || {
                profiles.iter().flat_map(|profile| profile.names.clone()).collect::<BTreeSet<_>>().into_iter().collect()
            };
            DecisionChange {
                tool: new.id.clone(),
                agents: if is_everyone { vec![Name::fixed("*")] } else { named() },
                before: was.ruling(),
                after: is.ruling(),
                signer_before: was.signer,
                signer_after: is.signer,
                widens: is.is_wider_than(was),
            }
        }));
    }
    all
}

fn outcome(decision: Decision) -> (Ruling, Option<Signer>) {
    (decision.ruling(), decision.signer)
}

fn profiles<'p>(before: &'p Policy, after: &'p Policy) -> Vec<Profile<'p>> {
    let new = after.all_agents();
    let mut places = foldhash::HashMap::default();
    let mut profiles: Vec<Profile> = Vec::new();
    for (name, old) in before.all_agents() {
        if let Some(agents) = new.get(&name).map(|new| [old, *new]) {
            let place = *places.entry(agents).or_insert(profiles.len());
            if place == profiles.len() {
                profiles.push(Profile { agents, names: Vec::new() });
            }
            profiles[place].names.push(name);
        }
    }
    profiles
}

/// No connector lists the application's actions, so these stand in for those that a change can touch.
fn app_actions(before: &Policy, after: &Policy, edited: &[&Profile]) -> BTreeSet<ToolId> {
    let verbs = before.settings.safe_verbs.symmetric_difference(&after.settings.safe_verbs);
    let names = verbs.map(|verb| format!("*.{verb}")).chain(["*".to_owned()]);
    let forbids =
        edited.iter().flat_map(|profile| profile.agents[0].forbids.symmetric_difference(&profile.agents[1].forbids));
    let named = forbids
        .filter(|pattern| pattern.is_for_app())
        .filter_map(|pattern| pattern.to_string().parse::<ToolRef>().ok());
    let names = names.map(|name| Name::fixed(&name)).chain(named.map(|typed| typed.name().clone()));
    names.map(|name| ConnectorId::app().tool(&name)).collect()
}
