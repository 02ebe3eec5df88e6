//! For each widening, a call that was stopped and now is not. Each is confirmed by running the guard on both policies.

use super::past::Past;
use super::search::{Weighted, search};
use super::widenings::{Cause, Comparison, Effect, Widening};
use crate::config::Config;
use crate::guard::{Action, CallFacts, Caller, ImaginaryMachine, RuleSet, Site, VerdictKind, decide};
use crate::model::{Autonomy, Json, Name, Ruling, State, ToolId};
use crate::policy::{Agent, Matcher, Policy, Rule};
use serde::Serialize;
use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeSet;

/// How much evaluating of rules all the searches may do together, so that a huge change still gets its answer soon.
const MOST_WORK: usize = 5_000_000;

/// How hard to look for one widening's example.
#[derive(Clone, Copy)]
struct Effort {
    /// How many pairs of tool and agent are looked at.
    callers: usize,
    /// How many arguments are tried for each pair that differs from those before it.
    tries: usize,
    /// Whether values are also drawn from the rules that did not change, where many reach the tool.
    uses_all_rules: bool,
}

/// Every widening gets the quick search first, so that a few hard ones cannot use up the budget of the rest.
const EFFORTS: [Effort; 2] = [
    Effort { callers: 2, tries: 2, uses_all_rules: false },
    Effort { callers: 400, tries: 3_000, uses_all_rules: true },
];
const FEW_RULES: usize = 8;
const MOST_SEARCHES: usize = 12;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Example {
    /// The key of the change that lets it through.
    pub change: String,
    pub tool: ToolId,
    pub agent: Name,
    pub args: Json<'static>,
    pub before: Ruling,
    pub after: Ruling,
    /// What must have happened first, where a limit or an `after` is involved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub given: Option<String>,
}

#[derive(Debug, Default)]
pub struct Shown {
    pub examples: Vec<Example>,
    /// The keys of the changes that may widen, but for which no call was found.
    pub without_example: Vec<String>,
}

/// `also` has the tools and agents whose decision widens for some other reason than a rule.
pub fn examples<'p>(before: &'p Config, after: &'p Config, also: impl Iterator<Item = (ToolId, Name)>) -> Shown {
    let finder = Finder { comparison: Comparison::new(before, after), budget: Cell::new(MOST_WORK) };
    let mut widenings: Vec<_> = finder.comparison.widenings().into_iter().map(|it| (it.key(), it)).collect();
    widenings.sort_by(|a, b| a.0.cmp(&b.0));
    let mut open: Vec<_> = widenings.chunk_by(|a, b| a.0 == b.0).collect();
    let mut shown = Shown::default();
    for effort in EFFORTS {
        open.retain(|same_change| {
            let example = same_change.iter().find_map(|(_, widening)| finder.example_of(widening, effort));
            example.map(|example| shown.examples.push(example)).is_none()
        });
    }
    shown.examples.sort_by(|a, b| a.change.cmp(&b.change));
    shown.without_example = open.into_iter().map(|same_change| same_change[0].0.clone()).collect();
    let is_shown: BTreeSet<_> = shown.examples.iter().map(|example| example.tool.clone()).collect();
    for (tool, agent) in also.filter(|(tool, _)| !is_shown.contains(tool)) {
        let call = finder.comparison.tables[1].resolver.action(&tool).and_then(|action| finder.call(action, &agent));
        shown.examples.extend(call.and_then(|call| finder.search(&call, tool.to_string(), None, EFFORTS[1])));
    }
    shown
}

struct Finder<'p> {
    comparison: Comparison<'p>,
    budget: Cell<usize>,
}

/// One tool and agent, as each of the two policies has them. The old one may not know the tool.
struct Call<'p> {
    agent: Name,
    old: Option<Half<'p>>,
    new: Half<'p>,
}

struct Half<'p> {
    policy: &'p Policy,
    action: Action,
    agent: &'p Agent,
    rules: RuleSet<'p>,
}

impl Half<'_> {
    fn ruling(&self, verdict: Option<VerdictKind>) -> Ruling {
        decide(&self.action, Caller::agent(self.agent), verdict, &self.policy.settings).ruling()
    }

    fn decide(&self, arguments: &Json, past: &Past) -> (Ruling, Option<VerdictKind>) {
        let facts = CallFacts { arguments, site: Site::new(&ImaginaryMachine), usage: &past.usage(&self.rules) };
        let verdict = self.rules.evaluate(&facts).verdict.map(|verdict| verdict.kind);
        (self.ruling(verdict), verdict)
    }

    fn range(&self) -> impl Iterator<Item = Ruling> {
        self.rules.possible_verdicts(None).into_iter().map(|verdict| self.ruling(verdict.map(|verdict| verdict.kind)))
    }

    /// Calls that are alike in this have the same examples.
    fn kind(&self) -> ([Ruling; 2], Vec<Name>) {
        let names = self.rules.iter().map(|(name, _)| name.clone()).collect();
        ([None, Some(VerdictKind::Allow)].map(|verdict| self.ruling(verdict)), names)
    }
}

impl<'p> Finder<'p> {
    /// `None` once the budget is used up.
    fn spend(&self, work: usize) -> Option<()> {
        self.budget.replace(self.budget.get().saturating_sub(work)).checked_sub(work).map(drop)
    }

    fn call(&self, action: Action, agent: &Name) -> Option<Call<'p>> {
        let half = |side: usize, action: Action| {
            let policy = self.comparison.tables[side].policy;
            // A caller under a new agent was `default` before.
            let (name, agent) = match policy.agents.get(agent) {
                Some(profile) => (agent.clone(), profile),
                None => policy.agent(None).ok()?,
            };
            Some(Half {
                policy,
                rules: self.comparison.tables[side].resolver.rules().reaching(&action, Some(&name)),
                action,
                agent,
            })
        };
        let old = self.comparison.tables[0].resolver.action(&action.id).and_then(|action| half(0, action));
        let new = half(1, action)?;
        self.spend(1 + new.rules.iter().count())?;
        Some(Call { agent: agent.clone(), old, new })
    }

    /// The rule of the same name in the other policy.
    fn counterpart(&self, widening: &Widening) -> Option<&'p Rule> {
        let other = usize::from(widening.effect != Effect::AllowsMore);
        self.comparison.tables[other]
            .policy
            .rules
            .get(widening.name)
            .filter(|_| matches!(widening.cause, Cause::Rule(_)))
    }

    fn example_of(&self, widening: &Widening<'p>, effort: Effort) -> Option<Example> {
        self.spend(1)?;
        let (table, rule, counterpart) = (&self.comparison.tables[1], widening.rule, self.counterpart(widening));
        let tools = || -> Box<dyn Iterator<Item = Cow<Action>>> {
            match &widening.cause {
                Cause::Rule(pattern) => Box::new(table.reached(rule, pattern)),
                Cause::Tool(id) => Box::new(table.resolver.action(id).into_iter().map(Cow::Owned)),
                Cause::Agent(_) => Box::new(rule.tools.iter().flat_map(|pattern| table.reached(rule, pattern))),
            }
        };
        let can_show = |action: &Cow<Action>| match widening.effect {
            Effect::AllowsMore => table.gains_from_allowance(action),
            _ if rule.state == State::Off => action.state != Some(State::Off),
            _ => table.can_be_allowed(action),
        };
        // The tools and agents that only one of the two versions covers are the likeliest.
        let narrower = counterpart.filter(|other| other.tools != rule.tools);
        let likeliest =
            narrower.into_iter().flat_map(|other| tools().filter(move |action| !action.is_reached_by(other)));
        let mut agents: Vec<Name> = match &widening.cause {
            Cause::Agent(agent) => vec![(*agent).clone()],
            _ => [Agent::default_name()]
                .iter()
                .chain(table.policy.agents.keys())
                .filter(|name| rule.covers_agent(Some(name)))
                .cloned()
                .collect(),
        };
        agents.sort_by_key(|name| counterpart.is_some_and(|other| other.covers_agent(Some(name))));
        // Among many tools, a call that now runs is the most telling, and one on a server is the most lifelike.
        let runs = |action: &Cow<Action>| table.ruling(action, Autonomy::Signature, None) == Ruling::Execute;
        let running = || tools().take(EFFORTS[1].callers).filter(runs);
        let telling = running().filter(|action| action.id.connector.is_server()).take(1).chain(running().take(1));
        let tools = likeliest.chain(telling).chain(tools()).filter(can_show);
        let calls =
            tools.flat_map(|action| agents.iter().map(move |agent| (action.clone(), agent))).take(effort.callers);
        let mut kinds = BTreeSet::new();
        calls
            .map_while(|(action, agent)| self.call(action.into_owned(), agent))
            .filter(|call| kinds.insert((call.old.as_ref().map(Half::kind), call.new.kind())))
            .filter(|call| {
                call.new.range().max() > call.old.as_ref().map_or(Some(Ruling::Refuse), |old| old.range().min())
            })
            .take(MOST_SEARCHES)
            .find_map(|call| self.search(&call, widening.key(), Some(widening), effort))
    }

    fn search(
        &self,
        call: &Call<'p>,
        change: String,
        widening: Option<&Widening<'p>>,
        effort: Effort,
    ) -> Option<Example> {
        let counterpart = widening.and_then(|widening| self.counterpart(widening));
        let mut rules: Vec<Weighted> = widening.map(|widening| (1_000, widening.rule)).into_iter().collect();
        rules.extend(counterpart.map(|rule| (-30, rule)));
        let old_rules = || call.old.iter().flat_map(|old| old.rules.iter());
        if effort.uses_all_rules || call.new.rules.iter().chain(old_rules()).count() <= 2 * FEW_RULES {
            let removed = old_rules().filter(|(name, rule)| call.new.policy.rules.get(name) != Some(rule));
            let others =
                call.new.rules.iter().chain(removed).filter(|(name, _)| widening.is_none_or(|it| it.name != *name));
            rules.extend(others.map(|(_, rule)| (-1, rule)));
        }
        self.spend(rules.iter().map(|(_, rule)| work(rule)).sum::<usize>() * rules.len().min(16) * 4)?;
        // Most rules are settled by their first condition.
        let each_try = 10 + call.new.rules.iter().chain(old_rules()).map(|(_, rule)| work(rule)).sum::<usize>() / 4;
        let limited = widening.filter(|widening| widening.effect == Effect::LimitsLess);
        let new_limit = limited.and_then(|widening| self.counterpart(widening)?.limit.as_ref());
        let runs = Past::with_runs(rules.iter().map(|(_, rule)| *rule), &self.comparison.tables[1]);
        let mut judge = |arguments: &Json| {
            let pasts = runs.iter().flat_map(|past| match limited {
                Some(it) => past.with_spending(it.name, it.rule.limit.as_ref(), new_limit, arguments),
                None => vec![past.clone()],
            });
            for past in pasts {
                self.spend(each_try)?;
                let old = call.old.as_ref().map_or((Ruling::Refuse, None), |old| old.decide(arguments, &past));
                let new = call.new.decide(arguments, &past);
                if new.0 > old.0 {
                    return Some(Some((old, new, past)));
                }
            }
            Some(None)
        };
        let (args, ((before, _), (after, _), past)) = search(&rules, effort.tries, &mut judge)?;
        let given = Some(past.to_string()).filter(|given| !given.is_empty());
        Some(Example {
            change,
            tool: call.new.action.id.clone(),
            agent: call.agent.clone(),
            args,
            before,
            after,
            given,
        })
    }
}

/// Roughly what it costs to evaluate a rule. Matchers that parse their value cost more.
fn work(rule: &Rule) -> usize {
    let each = rule.conditions().map(|(_, condition)| match condition.matcher {
        Matcher::Command(_) | Matcher::SqlRead => 100,
        Matcher::Path(_) | Matcher::Host(_) | Matcher::Email(_) => 10,
        Matcher::Equals(_) | Matcher::Range { .. } | Matcher::Glob(_) | Matcher::Regex(_) => 1,
    });
    each.sum::<usize>().max(1)
}
