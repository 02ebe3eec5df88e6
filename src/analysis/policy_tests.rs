//! Running a policy's own tests.

use crate::error::{Error, Result};
use crate::guard::{Action, Caller, Case, Decision, Rules};
use crate::model::Name;
use crate::model::text::listed;
use crate::policy::{Agent, Test};
use std::cell::OnceCell;

pub struct TestRunner<'r> {
    rules: &'r Rules<'r>,
    /// Resolved once, for all the tests that have wildcards.
    tools: OnceCell<Vec<Action>>,
}

impl<'r> TestRunner<'r> {
    pub fn new(rules: &'r Rules<'r>) -> Self {
        Self { rules, tools: OnceCell::new() }
    }

    /// The error is `test_failed`, or says what the test names that does not exist.
    pub fn run(&self, name: &Name, test: &Test) -> Result<()> {
        let policy = self.rules.policy;
        for scope in test.scopes.iter().flatten() {
            policy.scope(scope)?;
        }
        let what_if = test.autonomy.map(Agent::with);
        let agents: Vec<(Option<Name>, &Agent)> = match (&what_if, &test.agent) {
            (Some(agent), _) => vec![(None, agent)],
            (None, Some(every)) if every.as_str() == "*" => {
                policy.all_agents().into_iter().map(|(name, agent)| (Some(name), agent)).collect()
            }
            (None, named) => vec![policy.agent(named.as_ref()).map(|(name, agent)| (Some(name), agent))?],
        };
        let single = test.tool.literal().map(|typed| self.rules.resolve(&typed)).transpose()?;
        let candidates = single.as_ref().map_or_else(
            || self.tools.get_or_init(|| self.rules.all_tools().collect()).as_slice(),
            std::slice::from_ref,
        );
        let chosen = |tool: &&Action| {
            test.money.is_none_or(|money| money == tool.money)
                && test.level.is_none_or(|level| level == tool.section())
                && (single.is_some() || test.tool.matches(&tool.id))
        };
        let (mut cases, mut failures, mut first) = (0_usize, 0_usize, None);
        for action in candidates.iter().filter(chosen) {
            for (agent, profile) in &agents {
                let caller = Caller { scopes: test.scopes.as_ref(), ..Caller::agent(profile) };
                let case = Case { policy, action, caller, agent: agent.as_ref(), connection: None, project: None };
                let decision = case.decide();
                cases += 1;
                if !holds(test, decision) {
                    failures += 1;
                    first.get_or_insert((case, decision));
                }
            }
        }
        match first {
            Some((case, decision)) => Err(failure(name, test, &case, decision, failures - 1)),
            None if cases == 0 => {
                Err(Error::input("test_matches_nothing", format!("the test '{name}' matches no known tool"))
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
    Error::input("test_failed", message).hint(format!("{}; change the policy or the test", case.reason(decision)))
}
