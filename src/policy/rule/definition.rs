//! A rule and its parts.

use super::matcher::{Condition, Matcher};
use super::pattern_list::Side;
use super::selector::Selector;
use crate::model::{AgentPattern, Decimal, Name, Pattern, Period, State, ToolId, keyword};
use std::collections::BTreeSet;
use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rule {
    /// Never empty.
    pub tools: BTreeSet<Pattern>,
    /// `None` for every agent.
    pub agents: Option<BTreeSet<AgentPattern>>,
    /// All of these must hold. Sorted by selector, as is `unless`.
    pub when: Vec<Condition>,
    /// The rule is lifted where all of these hold.
    pub unless: Vec<Condition>,
    pub after: Option<After>,
    pub state: State,
    /// Only on an allow rule.
    pub limit: Option<Limit>,
    /// For the model and the signer to read.
    pub reason: Option<String>,
}

/// The rule holds only if the same person's same agent lately ran one of these tools.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct After {
    pub tools: BTreeSet<Pattern>,
    pub within: Period,
}

/// How much an allow rule lets through, for all callers together, in any period of that length.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Limit {
    /// The values to add up. Without it, calls are counted.
    pub sum: Option<Selector>,
    pub max: Decimal,
    pub per: Period,
}

keyword! {
    Clause, "clause", UnknownKey { When = "when", Unless = "unless" }
}

impl Rule {
    pub fn is_restriction(&self) -> bool {
        self.state != State::Allow
    }

    pub fn side(&self, clause: Clause) -> Side {
        if self.is_restriction() == (clause == Clause::When) { Side::Against } else { Side::Favours }
    }

    pub fn conditions(&self) -> impl Iterator<Item = (Clause, &Condition)> {
        let when = self.when.iter().map(|condition| (Clause::When, condition));
        when.chain(self.unless.iter().map(|condition| (Clause::Unless, condition)))
    }

    /// Whether it applies to every call that it reaches, whatever the arguments and whatever ran before.
    pub fn holds_always(&self) -> bool {
        self.conditions().next().is_none() && self.after.is_none()
    }

    pub fn tests_paths(&self) -> bool {
        self.conditions().any(|(_, condition)| matches!(condition.matcher, Matcher::Path(_)))
    }

    /// Whether its `after` names a tool that ran. For a restriction, the tool that it is `like` counts too.
    pub fn is_set_off_by(&self, tool: &ToolId, like: Option<&ToolId>) -> bool {
        let names = |id: &ToolId| self.after.iter().flat_map(|after| &after.tools).any(|pattern| pattern.matches(id));
        names(tool) || (self.is_restriction() && like.is_some_and(names))
    }

    /// `None` is a what-if agent.
    pub fn covers_agent(&self, agent: Option<&Name>) -> bool {
        self.agents.as_ref().is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(agent)))
    }
}

impl Limit {
    /// What is being counted. Counts go on across a change to the rule while this stays the same.
    pub fn measure(&self) -> String {
        self.sum.as_ref().map(|selector| selector.keys().join(",")).unwrap_or_default()
    }
}

/// "20 calls in 1h", or "50000 of amount in 1d".
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { sum, max, per } = self;
        match sum {
            Some(selector) => write!(f, "{max} of {selector} in {per}"),
            None => write!(f, "{max} call{} in {per}", if *max == 1.into() { "" } else { "s" }),
        }
    }
}
