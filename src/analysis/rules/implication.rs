//! Proofs that one rule applies to every call that another does. `false` always means "not shown", never "disproved".

use crate::guard::{Answer, ImaginaryMachine, Site, test_value};
use crate::model::{AgentPattern, Pattern};
use crate::policy::{After, Clause, Condition, Matcher, Rule, Scalar, Side};
use std::collections::BTreeSet;

/// How sure a rule must be before it acts. An allow rule needs a yes; a restriction asks when in doubt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Certainty {
    Yes,
    YesOrDoubt,
}

impl Certainty {
    /// A rule applies for certain only if its `unless` does not even leave doubt, and the other way round.
    fn opposite(self) -> Self {
        if self == Self::Yes { Self::YesOrDoubt } else { Self::Yes }
    }

    fn is_met_by(self, answer: Answer) -> bool {
        if self == Self::Yes { answer == Answer::Yes } else { answer != Answer::No }
    }
}

/// Whether `wide` applies wherever `narrow` does, on a tool that both reach. Both are restrictions, or neither is.
pub(super) fn covers(wide: &Rule, narrow: &Rule, certainty: Certainty) -> bool {
    let all_imply = |given: &[Condition], wanted: &[Condition], clause, certainty| {
        wanted.iter().all(|wanted| given.iter().any(|given| implies(given, wanted, wide.side(clause), certainty)))
    };
    let lifts_less =
        || !narrow.unless.is_empty() && all_imply(&wide.unless, &narrow.unless, Clause::Unless, certainty.opposite());
    covers_agents(wide, narrow)
        && covers_after(wide.after.as_ref(), narrow.after.as_ref())
        && all_imply(&narrow.when, &wide.when, Clause::When, certainty)
        && (wide.unless.is_empty() || lifts_less())
}

pub(super) fn covers_agents(wide: &Rule, narrow: &Rule) -> bool {
    match (&wide.agents, &narrow.agents) {
        (Some(wide), Some(narrow)) => narrow.iter().all(|narrow| wide.iter().any(|wide| wide.includes(narrow))),
        _ => wide.covers_agent(None),
    }
}

pub(super) fn includes_tool(patterns: &BTreeSet<Pattern>, tool: &Pattern) -> bool {
    patterns.iter().any(|pattern| pattern.includes(tool))
}

fn covers_after(wide: Option<&After>, narrow: Option<&After>) -> bool {
    wide.is_none_or(|wide| {
        narrow.is_some_and(|narrow| {
            wide.within >= narrow.within && narrow.tools.iter().all(|tool| includes_tool(&wide.tools, tool))
        })
    })
}

/// Both conditions combine the answers for their values in the same way, so it is enough to compare value by value.
pub(super) fn implies(given: &Condition, wanted: &Condition, side: Side, certainty: Certainty) -> bool {
    // Where a matcher learns a new type, values of that type go from doubt to no.
    let keeps_doubt = || given.matcher.types() == wanted.matcher.types();
    given.selector.keys() == wanted.selector.keys()
        && includes(&wanted.matcher, &given.matcher, side)
        && (certainty == Certainty::Yes || keeps_doubt())
        && implies_if_missing(given, wanted, side, certainty)
}

fn implies_if_missing(given: &Condition, wanted: &Condition, side: Side, certainty: Certainty) -> bool {
    // `None` where the answer depends on the machine's files.
    let is_met = |condition: &Condition| match (&condition.if_missing, &condition.matcher) {
        (None, _) => Some(certainty == Certainty::YesOrDoubt && !condition.selector.is_every_string()),
        (Some(_), Matcher::Path(_)) => None,
        (Some(value), matcher) => Some(certainty.is_met_by(answer(matcher, value, side)?)),
    };
    given.if_missing == wanted.if_missing || is_met(given) == Some(false) || is_met(wanted) == Some(true)
}

fn answer(matcher: &Matcher, value: &Scalar, side: Side) -> Option<Answer> {
    test_value(matcher, &value.to_json(), side, Site::new(&ImaginaryMachine))
}

/// Whether `wide` says yes to every value that `narrow` does.
fn includes(wide: &Matcher, narrow: &Matcher, side: Side) -> bool {
    let takes = |value: &Scalar| answer(wide, value, side) == Some(Answer::Yes);
    match (wide, narrow) {
        (Matcher::Equals(wide), Matcher::Equals(narrow)) => narrow.iter().all(|value| {
            let number = || value.to_json().as_decimal().map(Scalar::Number);
            wide.binary_search(value).is_ok() || number().is_some_and(|number| wide.binary_search(&number).is_ok())
        }),
        (Matcher::Range { .. }, Matcher::Equals(values)) => values.iter().all(takes),
        (Matcher::Glob(_) | Matcher::Regex(_), Matcher::Equals(values)) => {
            // Text that looks like a JSON list is also matched item by item, which says nothing of the text itself.
            values
                .iter()
                .all(|value| takes(value) && !matches!(value, Scalar::Text(text) if text.trim_start().starts_with('[')))
        }
        (Matcher::Equals(_), Matcher::Range { min: Some(min), max: Some(max) }) => {
            min == max && takes(&Scalar::Number(min.clone()))
        }
        (Matcher::Range { min, max }, Matcher::Range { min: from, max: to }) => {
            min.as_ref().is_none_or(|min| from.as_ref().is_some_and(|from| min <= from))
                && max.as_ref().is_none_or(|max| to.as_ref().is_some_and(|to| to <= max))
        }
        (Matcher::Glob(wide), Matcher::Glob(narrow)) => wide.includes(narrow),
        (Matcher::Regex(wide), Matcher::Regex(narrow)) => wide.includes(narrow),
        (Matcher::Path(wide), Matcher::Path(narrow)) => wide.includes(narrow),
        (Matcher::Host(wide), Matcher::Host(narrow)) => wide.includes(narrow),
        (Matcher::Email(wide), Matcher::Email(narrow)) => wide.includes(narrow),
        (Matcher::Command(wide), Matcher::Command(narrow)) => wide.includes(narrow),
        (Matcher::SqlRead, Matcher::SqlRead) => true,
        _ => false,
    }
}

/// Whether no call can match both of two allow rules.
pub(super) fn are_disjoint(first: &Rule, second: &Rule) -> bool {
    let names_others = |named: &Rule, other: &Rule| {
        let is_other = |agent: &AgentPattern| agent.literal().is_some_and(|name| !other.covers_agent(Some(name)));
        named.agents.as_ref().is_some_and(|agents| agents.iter().all(is_other))
    };
    let conflict = |a: &Condition, b: &Condition| {
        a.selector.keys() == b.selector.keys()
            && (a.if_missing.is_none() || b.if_missing.is_none())
            && (excludes(&a.matcher, &b.matcher) || excludes(&b.matcher, &a.matcher))
    };
    names_others(first, second)
        || names_others(second, first)
        || first.when.iter().any(|a| second.when.iter().any(|b| conflict(a, b)))
}

fn excludes(first: &Matcher, second: &Matcher) -> bool {
    match (first, second) {
        (Matcher::Range { max: Some(max), .. }, Matcher::Range { min: Some(min), .. }) => max < min,
        (Matcher::Equals(values), Matcher::Equals(_) | Matcher::Range { .. }) if first.types() == second.types() => {
            first.types().len() == 1
                && values.iter().all(|value| answer(second, value, Side::Favours) == Some(Answer::No))
        }
        _ => false,
    }
}
