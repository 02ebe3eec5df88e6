//! What the rules say of a call, and the counts that they go by.

use super::answer::Doubt;
use crate::model::{Decimal, Name, State};
use crate::policy::{Limit, Rule, Selector};
use std::collections::{BTreeMap, BTreeSet};

/// In the guard's order: the first kind that any rule gives is the one that counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum VerdictKind {
    Off,
    Ask,
    /// A restriction cannot tell whether it applies.
    CannotTell,
    /// An allow rule matches, but the call would pass its limit, or cannot be counted.
    Limit,
    Allow,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RuleVerdict<'r> {
    pub kind: VerdictKind,
    pub name: &'r Name,
    pub rule: &'r Rule,
    /// The field that left the rule in doubt, and why.
    pub doubt: Option<(&'r Selector, Doubt)>,
}

/// What a call adds to the count of a limit if it runs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Charge<'r> {
    pub name: &'r Name,
    pub limit: &'r Limit,
    pub amount: Decimal,
}

/// What has happened lately, by the name of the rule that asks. The default is that nothing has.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Usage {
    /// How much of each limit is used.
    pub spent: BTreeMap<Name, Decimal>,
    /// The rules whose `after` holds.
    pub triggered: BTreeSet<Name>,
}

impl From<State> for VerdictKind {
    fn from(state: State) -> Self {
        match state {
            State::Off => Self::Off,
            State::Ask => Self::Ask,
            State::Allow => Self::Allow,
        }
    }
}

impl Usage {
    pub const NONE: &Self = &Self { spent: BTreeMap::new(), triggered: BTreeSet::new() };

    pub fn add(&mut self, charges: &[Charge]) {
        for charge in charges {
            let spent = self.spent.entry(charge.name.clone()).or_default();
            *spent = &*spent + &charge.amount;
        }
    }
}

impl RuleVerdict<'_> {
    /// Of two that are equally strict, the first.
    pub fn strictest(first: Option<Self>, second: Option<Self>) -> Option<Self> {
        first.into_iter().chain(second).min_by_key(|verdict| verdict.kind)
    }

    /// For the model and the signer. It holds no value of the call.
    pub fn reason(&self) -> String {
        let Self { kind, name, rule, doubt } = self;
        let doubt = doubt.map(|(selector, doubt)| match selector.is_every_string() {
            true => format!("a value {doubt}"),
            false => format!("{selector} {doubt}"),
        });
        let limit = rule.limit.as_ref().map(Limit::to_string).unwrap_or_default();
        let what = match (kind, doubt) {
            (VerdictKind::Off, _) => format!("the rule {name} refuses this call"),
            (VerdictKind::Ask, _) => format!("the rule {name} asks for this call"),
            (VerdictKind::Allow, _) => format!("the rule {name} allows this call"),
            (VerdictKind::CannotTell, Some(why)) => {
                format!("the rule {name} cannot tell whether it applies, since {why}")
            }
            (VerdictKind::CannotTell, None) => format!("the rule {name} cannot tell whether it applies"),
            (VerdictKind::Limit, Some(why)) => format!("the rule {name} has a limit of {limit}, and {why}"),
            (VerdictKind::Limit, None) => format!("this call would pass the limit of the rule {name}, {limit}"),
        };
        match &rule.reason {
            Some(reason) => format!("{what} ({reason})"),
            None => what,
        }
    }
}
