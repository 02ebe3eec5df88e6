//! The rules that reach one tool and agent, and what they say together.

use super::answer::{Answer, Doubt};
use super::condition::{Tested, test_condition};
use super::machine::Site;
use super::verdict::{Charge, RuleVerdict, Usage, VerdictKind};
use crate::model::{Decimal, Json, Name, State};
use crate::policy::{Clause, Condition, Limit, Rule, Selected, Selector};

/// All that a rule can ask about a call.
#[derive(Clone, Copy)]
pub struct CallFacts<'a> {
    pub arguments: &'a Json<'a>,
    pub site: Site<'a>,
    pub usage: &'a Usage,
}

/// In order of name. Only a [`super::RuleIndex`] makes one, so an empty set always means that no rule reaches.
#[derive(Debug, Clone)]
pub struct RuleSet<'r>(pub(super) Vec<(&'r Name, &'r Rule)>);

#[derive(Debug, Clone)]
pub struct Ruled<'r> {
    /// The strictest. `None` where no rule applies.
    pub verdict: Option<RuleVerdict<'r>>,
    /// To be recorded if the call runs because an allow rule matches.
    pub charges: Vec<Charge<'r>>,
}

/// How one rule met a call, for a person to read.
pub struct RuleReport<'a> {
    pub name: &'a Name,
    pub rule: &'a Rule,
    pub applies: Answer,
    pub conditions: Vec<(Clause, &'a Condition, Tested<'a>)>,
    pub is_triggered: bool,
    pub spent: Decimal,
}

impl<'r> RuleSet<'r> {
    pub fn iter(&self) -> impl Iterator<Item = (&'r Name, &'r Rule)> + Clone {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any of them has a limit or an `after`, so that [`Usage`] must be read.
    pub fn needs_usage(&self) -> bool {
        self.iter().any(|(_, rule)| rule.limit.is_some() || rule.after.is_some())
    }

    #[must_use]
    pub fn only(&self, keep: impl Fn(&Rule) -> bool) -> Self {
        Self(self.iter().filter(|(_, rule)| keep(rule)).collect())
    }

    pub fn evaluate(&self, facts: &CallFacts) -> Ruled<'r> {
        let mut ruled = Ruled { verdict: None, charges: Vec::new() };
        for (name, rule) in self.iter() {
            let (kind, doubt) = match (rule.state, applies(name, rule, facts)) {
                (_, (Answer::No, _)) | (State::Allow, (Answer::CannotTell(_), _)) => continue,
                (_, (Answer::CannotTell(doubt), selector)) => (VerdictKind::CannotTell, selector.zip(Some(doubt))),
                (State::Allow, _) => charge(name, rule, facts, &mut ruled.charges),
                (state, _) => (state.into(), None),
            };
            ruled.verdict = RuleVerdict::strictest(ruled.verdict, Some(RuleVerdict { kind, name, rule, doubt }));
            if kind == VerdictKind::Off {
                break;
            }
        }
        if ruled.verdict.is_none_or(|verdict| verdict.kind != VerdictKind::Allow) {
            ruled.charges.clear();
        }
        ruled
    }

    /// What the rules that hold for every call say, before any limit is used.
    pub fn certain_verdict(&self) -> Option<VerdictKind> {
        let state = self.iter().filter(|(_, rule)| rule.holds_always()).map(|(_, rule)| rule.state).min()?;
        Some(state.into())
    }

    /// Every verdict that some arguments could get, and perhaps more: it does not look into the conditions.
    ///
    /// With `usage`, the past is as that says. Without, anything may have happened.
    pub fn possible_verdicts(&self, usage: Option<&Usage>) -> Vec<Option<RuleVerdict<'r>>> {
        let (mut possible, mut certain) = (Vec::new(), None);
        for (name, rule) in self.iter() {
            let is_triggered =
                if rule.after.is_some() { usage.map(|usage| usage.triggered.contains(name)) } else { Some(true) };
            if is_triggered == Some(false) {
                continue;
            }
            let verdict = |kind| RuleVerdict { kind, name, rule, doubt: None };
            let has_conditions = rule.conditions().next().is_some();
            let usual = VerdictKind::from(rule.state);
            let is_unused = usage.is_some_and(|usage| usage.spent.get(name).is_none_or(Decimal::is_zero));
            let other = match &rule.limit {
                Some(limit) => (limit.sum.is_some() || !is_unused).then_some(VerdictKind::Limit),
                None => (rule.is_restriction() && has_conditions).then_some(VerdictKind::CannotTell),
            };
            possible.extend([usual].into_iter().chain(other).map(verdict));
            if !has_conditions && is_triggered == Some(true) {
                certain = RuleVerdict::strictest(certain, Some(verdict(usual)));
            }
        }
        possible.retain(|verdict| certain.is_none_or(|certain| verdict.kind <= certain.kind));
        possible.into_iter().map(Some).chain(certain.is_none().then_some(None)).collect()
    }

    pub fn explain<'a>(&'a self, facts: &CallFacts<'a>) -> Vec<RuleReport<'a>> {
        let report = |(name, rule): (&'a Name, &'a Rule)| {
            let test = |clause, condition| test_condition(condition, rule.side(clause), facts.arguments, facts.site);
            RuleReport {
                name,
                rule,
                applies: applies(name, rule, facts).0,
                conditions: rule.conditions().map(|(clause, it)| (clause, it, test(clause, it))).collect(),
                is_triggered: facts.usage.triggered.contains(name),
                spent: facts.usage.spent.get(name).cloned().unwrap_or_default(),
            }
        };
        self.iter().map(report).collect()
    }
}

/// Whether a rule applies, with the field that left it in doubt.
fn applies<'r>(name: &Name, rule: &'r Rule, facts: &CallFacts) -> (Answer, Option<&'r Selector>) {
    let all = |conditions: &'r [Condition], clause| {
        let mut weakest = (Answer::Yes, None);
        for condition in conditions {
            match test_condition(condition, rule.side(clause), facts.arguments, facts.site).answer {
                Answer::No => return (Answer::No, None),
                doubt @ Answer::CannotTell(_) if weakest.1.is_none() => weakest = (doubt, Some(&condition.selector)),
                _ => {}
            }
        }
        weakest
    };
    if rule.after.is_some() && !facts.usage.triggered.contains(name) {
        return (Answer::No, None);
    }
    let holds = all(&rule.when, Clause::When);
    if holds.0 == Answer::No || rule.unless.is_empty() {
        return holds;
    }
    let (lifted, selector) = all(&rule.unless, Clause::Unless);
    std::cmp::min_by_key(holds, (!lifted, selector), |(answer, _)| *answer)
}

/// The verdict of an allow rule that matches.
fn charge<'r>(
    name: &'r Name,
    rule: &'r Rule,
    facts: &CallFacts,
    charges: &mut Vec<Charge<'r>>,
) -> (VerdictKind, Option<(&'r Selector, Doubt)>) {
    let Some(limit) = &rule.limit else { return (VerdictKind::Allow, None) };
    let amount = match amount_of(limit, facts.arguments) {
        Ok(amount) => amount,
        // Passing over the rule would let a tool that is allowed anyway run without being counted.
        Err(doubt) => return (VerdictKind::Limit, limit.sum.as_ref().zip(Some(doubt))),
    };
    if facts.usage.spent.get(name).map_or(amount.clone(), |spent| spent + &amount) > limit.max {
        return (VerdictKind::Limit, None);
    }
    charges.push(Charge { name, limit, amount });
    (VerdictKind::Allow, None)
}

/// How much of a limit a call uses.
pub fn amount_of(limit: &Limit, arguments: &Json) -> Result<Decimal, Doubt> {
    let Some(selector) = &limit.sum else { return Ok(1.into()) };
    let mut total = Ok(None);
    selector.select(arguments, &mut |selected| {
        let Ok(so_far) = &total else { return };
        total = match selected {
            Selected::Missing => Err(Doubt::Missing),
            Selected::Value(value) => match value.as_decimal() {
                None => Err(Doubt::IsNot("a plain number")),
                Some(number) if number.is_negative() => Err(Doubt::Unclear("is negative")),
                Some(number) => Ok(Some(so_far.as_ref().map_or(number.clone(), |so_far| so_far + &number))),
            },
        };
    });
    total?.ok_or(Doubt::Missing)
}
