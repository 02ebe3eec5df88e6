//! Running a policy's own tests.

use super::rules::find_arguments;
use crate::error::{Code, Error, Result};
use crate::guard::{Action, CallFacts, Caller, Case, ImaginaryMachine, Resolver, RuleIndex, RuleSet, Site, Usage};
use crate::model::text::listed;
use crate::model::{Json, Name};
use crate::policy::{Agent, Test};
use std::cell::OnceCell;
use std::collections::BTreeMap;

pub struct TestRunner<'r> {
    resolver: &'r Resolver<'r>,
    agents: Vec<(Name, &'r Agent)>,
    /// Resolved once, for all the tests that have wildcards.
    tools: OnceCell<Vec<Tool<'r>>>,
}

struct Tool<'r> {
    action: Action,
    /// For any agent.
    rules: RuleSet<'r>,
    /// The agents that the guard treats alike on this tool: the index of the first of each group, and the group's size.
    agent_groups: OnceCell<Vec<(usize, usize)>>,
}

impl<'r> Tool<'r> {
    fn new(action: Action, index: &RuleIndex<'r>) -> Self {
        Self { rules: index.for_any_agent(&action), action, agent_groups: OnceCell::new() }
    }

    /// Deciding for one agent of each group keeps `agent = "*"` from multiplying every test by the number of agents.
    fn agent_groups(&self, agents: &[(Name, &Agent)]) -> &[(usize, usize)] {
        self.agent_groups.get_or_init(|| {
            let mut groups = BTreeMap::new();
            for (index, (name, agent)) in agents.iter().enumerate() {
                let covered: Vec<_> = self.rules.iter().map(|(_, rule)| rule.covers_agent(Some(name))).collect();
                let traits = (Caller::agent(agent).forbidding(&self.action).is_some(), agent.is_autonomous(), covered);
                groups.entry(traits).or_insert((index, 0)).1 += 1;
            }
            let mut groups: Vec<_> = groups.into_values().collect();
            groups.sort_unstable();
            groups
        })
    }
}

impl<'r> TestRunner<'r> {
    pub fn new(resolver: &'r Resolver<'r>) -> Self {
        Self { resolver, agents: resolver.policy.all_agents().into_iter().collect(), tools: OnceCell::new() }
    }

    /// The error is `test_failed`, or says what the test names that does not exist.
    pub fn run(&self, name: &Name, test: &Test) -> Result<()> {
        let policy = self.resolver.policy;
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
        let usage = self.usage(test)?;
        let tool = |action| Tool::new(action, self.resolver.rules());
        let single = test.tool.literal().map(|typed| self.resolver.resolve(&typed).map(tool)).transpose()?;
        let candidates = single.as_ref().map_or_else(
            || self.tools.get_or_init(|| self.resolver.all_tools().map(tool).collect()).as_slice(),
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
                let trial =
                    Trial { test, case, rules: tool.rules.only(|rule| rule.covers_agent(agent)), usage: &usage };
                cases += size;
                if let Some(case) = trial.failing_case() {
                    failures += size;
                    first.get_or_insert((trial, case));
                }
            }
        }
        match first {
            Some((trial, case)) => Err(trial.failure(name, case, failures - 1)),
            None if cases == 0 => {
                Err(Error::input(Code::TestMatchesNothing, format!("the test '{name}' matches no known tool"))
                    .hint("check its tool, level and money; a claim about nothing proves nothing"))
            }
            None => Ok(()),
        }
    }

    /// No limit is used yet, and only the test's own `after` has run.
    fn usage(&self, test: &Test) -> Result<Usage> {
        let Some(typed) = &test.after else { return Ok(Usage::default()) };
        let ran = self.resolver.resolve(typed)?;
        let triggered = self.resolver.policy.rules.iter().filter(|(_, rule)| ran.sets_off(rule));
        Ok(Usage { triggered: triggered.map(|(name, _)| name.clone()).collect(), ..Usage::default() })
    }
}

/// A test on one tool and agent.
struct Trial<'a> {
    test: &'a Test,
    /// Before the rules have had their say.
    case: Case<'a>,
    rules: RuleSet<'a>,
    usage: &'a Usage,
}

impl<'a> Trial<'a> {
    fn with(&self, arguments: &Json) -> Case<'a> {
        let facts = CallFacts { arguments, site: Site::new(&ImaginaryMachine), usage: self.usage };
        self.case.ruled(self.rules.evaluate(&facts).verdict)
    }

    fn holds(&self, case: &Case) -> bool {
        let (test, decision) = (self.test, case.decide());
        test.expect.contains(&decision.ruling())
            && test.step.is_none_or(|step| step == decision.row.step())
            && test.rule.as_ref().is_none_or(|rule| case.deciding_rule(decision) == Some(rule))
            && test.signer.zip(decision.signer).is_none_or(|(expected, signer)| expected == signer)
    }

    fn failing_case(&self) -> Option<Case<'a>> {
        match &self.test.args {
            Some(arguments) => Some(self.with(arguments)).filter(|case| !self.holds(case)),
            None => self.case.with_any_arguments(&self.rules, Some(self.usage)).find(|case| !self.holds(case)),
        }
    }

    fn failure(&self, name: &Name, case: Case<'a>, others: usize) -> Error {
        let test = self.test;
        let depends =
            test.args.is_none() && self.rules.iter().any(|(_, rule)| !rule.holds_always() || rule.limit.is_some());
        let rules = self.rules.iter().map(|(_, rule)| rule);
        let example = depends.then(|| find_arguments(rules, |arguments| !self.holds(&self.with(arguments))));
        let (case, verb, fix) = match &example {
            None => (case, "is".to_owned(), "change the policy or the test"),
            Some(Some(arguments)) => (
                self.with(arguments),
                format!("with the arguments {arguments} is"),
                "change the policy, or give the test args",
            ),
            Some(None) => (case, "may be, for all that can be shown,".to_owned(), "give the test args"),
        };
        let decision = case.decide();
        let agent = case.agent.map_or_else(
            || format!("an agent of autonomy {}", case.caller.agent.autonomy),
            |name| format!("agent {name}"),
        );
        let step = test.step.map(|step| format!(" at step {step}")).unwrap_or_default();
        let rule = test.rule.as_ref().map(|rule| format!(" by the rule {rule}")).unwrap_or_default();
        let signer = test.signer.map(|signer| format!(" with signer {signer}")).unwrap_or_default();
        let others = if others > 0 { format!(" ({others} more like it)") } else { String::new() };
        let message = format!(
            "the test '{name}' failed: {} for {agent} {verb} {} at step {}, not {}{step}{rule}{signer}{others}",
            case.action.id,
            decision.ruling(),
            decision.row.step(),
            listed(&test.expect, "or"),
        );
        Error::input(Code::TestFailed, message).hint(format!("{}; {fix}", case.reason(decision)))
    }
}
