//! Running a policy's own tests.

use crate::error::{Code, Error, Result};
use crate::guard::{Action, Caller, Case, Decision, Resolver};
use crate::model::Name;
use crate::model::text::listed;
use crate::policy::{Agent, Test};
use std::cell::OnceCell;
use std::collections::BTreeMap;

pub struct TestRunner<'r> {
    rules: &'r Resolver<'r>,
    agents: Vec<(Name, &'r Agent)>,
    /// Resolved once, for all the tests that have wildcards.
    tools: OnceCell<Vec<Tool>>,
}

struct Tool {
    action: Action,
    /// The agents that the guard treats alike on this tool: the index of the first of each group, and the group's size.
    agent_groups: OnceCell<Vec<(usize, usize)>>,
}

impl Tool {
    fn new(action: Action) -> Self {
        Self { action, agent_groups: OnceCell::new() }
    }

    /// Deciding for one agent of each group keeps `agent = "*"` from multiplying every test by the number of agents.
    fn agent_groups(&self, agents: &[(Name, &Agent)]) -> &[(usize, usize)] {
        self.agent_groups.get_or_init(|| {
            let mut groups = BTreeMap::new();
            for (index, (_, agent)) in agents.iter().enumerate() {
                let traits = (Caller::agent(agent).forbidding(&self.action).is_some(), agent.is_autonomous());
                groups.entry(traits).or_insert((index, 0)).1 += 1;
            }
            let mut groups: Vec<_> = groups.into_values().collect();
            groups.sort_unstable();
            groups
        })
    }
}

impl<'r> TestRunner<'r> {
    pub fn new(rules: &'r Resolver<'r>) -> Self {
        Self { rules, agents: rules.policy.all_agents().into_iter().collect(), tools: OnceCell::new() }
    }

    /// The error is `test_failed`, or says what the test names that does not exist.
    pub fn run(&self, name: &Name, test: &Test) -> Result<()> {
        let policy = self.rules.policy;
        for scope in test.scopes.iter().flatten() {
            policy.scope(scope)?;
        }
        let what_if = test.autonomy.map(Agent::with);
        let named = match &test.agent {
            Some(every) if every.as_str() == "*" => None,
            named => Some(policy.agent(named.as_ref())?),
        };
        // `None` for every agent.
        let one_agent =
            what_if.as_ref().map(|agent| (None, agent)).or(named.as_ref().map(|(name, agent)| (Some(name), *agent)));
        let single = test.tool.literal().map(|typed| self.rules.resolve(&typed).map(Tool::new)).transpose()?;
        let candidates = single.as_ref().map_or_else(
            || self.tools.get_or_init(|| self.rules.all_tools().map(Tool::new).collect()).as_slice(),
            std::slice::from_ref,
        );
        let chosen = |Tool { action, .. }: &&Tool| {
            test.money.is_none_or(|money| money == action.money)
                && test.level.is_none_or(|level| level == action.section())
                && (single.is_some() || test.tool.matches(&action.id))
        };
        let (mut cases, mut failures, mut first) = (0_usize, 0_usize, None);
        for tool in candidates.iter().filter(chosen) {
            let groups = if one_agent.is_none() { tool.agent_groups(&self.agents) } else { &[] };
            let groups =
                groups.iter().map(|&(index, size)| ((Some(&self.agents[index].0), self.agents[index].1), size));
            for ((agent, profile), size) in groups.chain(one_agent.map(|agent| (agent, 1))) {
                let caller = Caller { scopes: test.scopes.as_ref(), ..Caller::agent(profile) };
                let mut case = Case::new(policy, &tool.action, agent, caller.agent);
                case.caller = caller;
                let decision = case.decide();
                cases += size;
                if !holds(test, decision) {
                    failures += size;
                    first.get_or_insert((case, decision));
                }
            }
        }
        match first {
            Some((case, decision)) => Err(failure(name, test, &case, decision, failures - 1)),
            None if cases == 0 => {
                Err(Error::input(Code::TestMatchesNothing, format!("the test '{name}' matches no known tool"))
                    .hint("check its tool, level and money; a claim about nothing proves nothing"))
            }
            None => Ok(()),
        }
    }
}

fn holds(test: &Test, decision: Decision) -> bool {
    test.expect.contains(&decision.ruling())
        && test.step.is_none_or(|step| step == decision.row.step())
        && test.signer.zip(decision.signer).is_none_or(|(expected, signer)| expected == signer)
}

fn failure(name: &Name, test: &Test, case: &Case, decision: Decision, others: usize) -> Error {
    let agent = case
        .agent
        .map_or_else(|| format!("an agent of autonomy {}", case.caller.agent.autonomy), |name| format!("agent {name}"));
    let step = test.step.map(|step| format!(" at step {step}")).unwrap_or_default();
    let signer = test.signer.map(|signer| format!(" with signer {signer}")).unwrap_or_default();
    let others = if others > 0 { format!(" ({others} more like it)") } else { String::new() };
    let message = format!(
        "the test '{name}' failed: {} for {agent} is {} at step {}, not {}{step}{signer}{others}",
        case.action.id,
        decision.ruling(),
        decision.row.step(),
        listed(&test.expect, "or"),
    );
    Error::input(Code::TestFailed, message).hint(format!("{}; change the policy or the test", case.reason(decision)))
}
