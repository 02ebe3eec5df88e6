//! The guard's checks, in order. The first that matches decides.

use super::rules::VerdictKind;
use super::{Action, Pause};
use crate::model::{Pattern, Ruling, ScopeName, Signer, State, Step};
use crate::policy::{Agent, Settings};
use std::collections::BTreeSet;

/// What a signer has just decided about this very call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Signed,
    Declined,
}

#[derive(Debug, Clone, Copy)]
pub struct Caller<'a> {
    pub agent: &'a Agent,
    /// The scopes that a calling connection can use. Other callers are not checked for scopes.
    pub scopes: Option<&'a BTreeSet<ScopeName>>,
    pub verdict: Option<Verdict>,
    /// The pause that covers this caller.
    pub pause: Option<&'a Pause>,
    /// The call would touch what no rule can open to a coding agent.
    pub touches_protected: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Paused,
    Protected,
    Forbidden,
    Off,
    RuleOff,
    Wall,
    Declined,
    Signed,
    RuleAsk,
    Limit,
    Ask,
    RuleAllow,
    Allow,
    SafeVerb,
    Autonomous,
    Signature,
}

#[must_use]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Decision {
    pub row: Reason,
    /// Present exactly when the ruling is `ask`.
    pub signer: Option<Signer>,
}

/// `rules` is what the rules that reach the call say of it, and `None` if none applies.
pub fn decide(action: &Action, caller: Caller, rules: Option<VerdictKind>, settings: &Settings) -> Decision {
    let row = if caller.pause.is_some() {
        Reason::Paused
    } else if caller.touches_protected {
        Reason::Protected
    } else if caller.forbidding(action).is_some() {
        Reason::Forbidden
    } else if action.state == Some(State::Off) {
        Reason::Off
    } else if rules == Some(VerdictKind::Off) {
        Reason::RuleOff
    } else if !caller.missing_scopes(action).is_empty() {
        Reason::Wall
    } else if caller.verdict == Some(Verdict::Declined) {
        Reason::Declined
    } else if caller.verdict == Some(Verdict::Signed) {
        Reason::Signed
    } else if matches!(rules, Some(VerdictKind::Ask | VerdictKind::CannotTell)) {
        Reason::RuleAsk
    } else if rules == Some(VerdictKind::Limit) {
        Reason::Limit
    } else if rules == Some(VerdictKind::Allow) && !action.ask_is_set && !action.unreviewed {
        Reason::RuleAllow
    } else if action.state == Some(State::Ask) {
        Reason::Ask
    } else if action.state == Some(State::Allow) {
        Reason::Allow
    } else if action.safe_verb {
        Reason::SafeVerb
    } else if caller.agent.is_autonomous() && !action.money {
        Reason::Autonomous
    } else {
        Reason::Signature
    };
    Decision { row, signer: (row.ruling() == Ruling::Ask).then(|| settings.signer(action.money)) }
}

impl<'a> Caller<'a> {
    /// An agent alone: no connection, and no real call.
    pub fn agent(agent: &'a Agent) -> Self {
        Self { agent, scopes: None, verdict: None, pause: None, touches_protected: false }
    }

    pub fn forbidding(&self, action: &Action) -> Option<&'a Pattern> {
        self.agent.forbids.iter().find(|pattern| action.is_covered_by(pattern))
    }

    pub fn missing_scopes(&self, action: &Action) -> Vec<ScopeName> {
        let missing =
            |usable: &BTreeSet<_>| action.scopes().into_iter().filter(|scope| !usable.contains(scope)).collect();
        self.scopes.map(missing).unwrap_or_default()
    }
}

impl Action {
    /// A `forbids` entry that covers a tool covers those that are like it.
    pub fn is_covered_by(&self, pattern: &Pattern) -> bool {
        pattern.matches(&self.id) || self.like.as_ref().is_some_and(|like| pattern.matches(like))
    }
}

impl Reason {
    pub fn ruling(self) -> Ruling {
        match self {
            Self::Paused | Self::Protected | Self::Forbidden | Self::Off | Self::RuleOff | Self::Declined => {
                Ruling::Refuse
            }
            Self::Wall => Ruling::PermissionRequired,
            Self::RuleAsk | Self::Limit | Self::Ask | Self::Signature => Ruling::Ask,
            Self::Signed | Self::RuleAllow | Self::Allow | Self::SafeVerb | Self::Autonomous => Ruling::Execute,
        }
    }

    pub fn step(self) -> Step {
        match self {
            Self::Paused => Step::Paused,
            Self::Protected => Step::Protected,
            Self::Forbidden => Step::Forbidden,
            Self::Off | Self::Ask | Self::Allow => Step::Permission,
            Self::RuleOff | Self::RuleAsk | Self::RuleAllow => Step::Rule,
            Self::Limit => Step::Limit,
            Self::Wall => Step::Wall,
            Self::Declined => Step::Declined,
            Self::Signed => Step::Signed,
            Self::SafeVerb => Step::SafeVerb,
            Self::Autonomous => Step::Autonomous,
            Self::Signature => Step::Signature,
        }
    }
}

impl Decision {
    pub fn ruling(self) -> Ruling {
        self.row.ruling()
    }

    /// Nearer to `execute`, or open to a weaker signer.
    pub fn is_wider_than(self, other: Self) -> bool {
        self.ruling() > other.ruling() || (self.ruling() == other.ruling() && self.signer < other.signer)
    }
}
