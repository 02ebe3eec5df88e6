//! A decision in words and in JSON. Nothing here decides.

use super::rules::{Machine, RuleSet, RuleVerdict, Site, Usage};
use super::{Action, Caller, Decision, Pause, PauseTarget, Reason, Source, Standing, decide};
use crate::model::text::{listed, shell_word};
use crate::model::{Name, Ruling, ScopeName, Signer, State, Step, ToolId};
use crate::policy::{Agent, Policy, Server};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// One call, with the names that its explanation needs.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    policy: &'a Policy,
    pub action: &'a Action,
    pub caller: Caller<'a>,
    /// What the rules say of the call's arguments.
    pub rule: Option<RuleVerdict<'a>>,
    /// `None` for a what-if agent.
    pub agent: Option<&'a Name>,
    pub connection: Option<&'a Name>,
    pub project: Option<&'a Name>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Report {
    pub decision: Ruling,
    pub step: Step,
    pub tool: String,
    pub state: Option<State>,
    pub source: Option<Source>,
    pub money: Option<bool>,
    pub signer: Option<Signer>,
    /// The rule that decided.
    pub rule: Option<Name>,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<Name>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempting: Option<ToolId>,
    #[serde(rename = "missingScopes", skip_serializing_if = "Vec::is_empty")]
    pub missing_scopes: Vec<WantedScope>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WantedScope {
    pub scope: ScopeName,
    pub label: String,
    pub can_make_changes: bool,
}

/// A check of the guard that was tried and did not match.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tried {
    pub step: Step,
    pub why_not: String,
}

impl WantedScope {
    pub fn new(policy: &Policy, scope: &ScopeName) -> Self {
        let spec = policy.known_scope(scope).map(|known| known.spec);
        Self {
            scope: scope.clone(),
            can_make_changes: spec.as_ref().is_none_or(|spec| spec.can_make_changes()),
            label: spec.map_or_else(|| scope.to_string(), |spec| spec.label),
        }
    }
}

impl Report {
    /// The answer to a real call that could not be recorded.
    pub fn not_recorded(tool: String, cause: &crate::error::Error) -> Self {
        Self {
            decision: Ruling::Refuse,
            step: Step::NotRecorded,
            tool,
            state: None,
            source: None,
            money: None,
            signer: None,
            rule: None,
            reason: format!("the call could not be recorded: {cause}"),
            note: None,
            project: None,
            attempting: None,
            missing_scopes: Vec::new(),
        }
    }
}

impl<'a> Case<'a> {
    /// An agent's call, through no connection. A what-if agent has no name.
    /// Before the rules have had their say: go on with [`Self::ruled`], [`Self::outcomes`] or [`Self::at_best`].
    pub fn new(policy: &'a Policy, action: &'a Action, name: Option<&'a Name>, agent: &'a Agent) -> Self {
        Self { policy, action, caller: Caller::agent(agent), rule: None, agent: name, connection: None, project: None }
    }

    /// The same call in a project that has these pauses.
    #[must_use]
    pub fn under(self, pauses: &'a [Pause]) -> Self {
        Self { caller: Caller { pause: Pause::covering(pauses, self.agent, self.connection), ..self.caller }, ..self }
    }

    pub fn decide(&self) -> Decision {
        decide(self.action, self.caller, self.rule.map(|verdict| verdict.kind), &self.policy.settings)
    }

    /// The same call, with what the rules say of it.
    #[must_use]
    pub fn ruled(self, rule: Option<RuleVerdict<'a>>) -> Self {
        Self { rule, ..self }
    }

    /// Where the call runs, for rules on paths.
    pub fn site(&self, machine: &'a dyn Machine) -> Site<'a> {
        let server = self.policy.connectors.get(&self.action.id.connector).and_then(|it| it.server.as_ref());
        Site { machine, server_folder: server.and_then(Server::folder) }
    }

    /// The call once for each verdict that some arguments could get. See [`RuleSet::possible_verdicts`].
    pub fn with_any_arguments(
        self,
        rules: &RuleSet<'a>,
        usage: Option<&Usage>,
    ) -> impl Iterator<Item = Self> + use<'a> {
        rules.possible_verdicts(usage).into_iter().map(move |rule| Self { rule, ..self })
    }

    /// The decisions that some call could get, the strictest first.
    pub fn outcomes(self, rules: &RuleSet<'a>) -> BTreeSet<Ruling> {
        self.with_any_arguments(rules, None).map(|case| case.decide().ruling()).collect()
    }

    /// The call that gets furthest. A tool is listed, and worth asking scopes for, if some call of it could run.
    #[must_use]
    pub fn at_best(self, rules: &RuleSet<'a>) -> Self {
        self.with_any_arguments(rules, None).max_by_key(|case| case.decide().ruling()).unwrap_or(self)
    }

    pub fn deciding_rule(&self, decision: Decision) -> Option<&'a Name> {
        self.rule.filter(|_| matches!(decision.row.step(), Step::Rule | Step::Limit)).map(|verdict| verdict.name)
    }

    pub fn report(&self, decision: Decision) -> Report {
        let action = self.action;
        let at_wall = decision.row == Reason::Wall;
        let missing = if at_wall { self.caller.missing_scopes(action) } else { Vec::new() };
        Report {
            decision: decision.ruling(),
            step: decision.row.step(),
            tool: action.id.text(),
            state: action.state,
            source: action.source,
            money: Some(action.money),
            signer: decision.signer,
            rule: self.deciding_rule(decision).cloned(),
            reason: self.reason(decision),
            note: self.note(),
            project: self.project.filter(|_| at_wall).cloned(),
            attempting: at_wall.then(|| action.id.clone()),
            missing_scopes: missing.iter().map(|scope| WantedScope::new(self.policy, scope)).collect(),
        }
    }

    fn agent_in_words(&self) -> String {
        self.agent.map_or_else(|| "the agent".to_owned(), |name| format!("agent {name}"))
    }

    fn state_in_words(&self) -> String {
        let action = self.action;
        match (action.state, action.source, &action.inherited) {
            (Some(state), Some(Source::Set), _) => ["it is set to ", state.as_str()].concat(),
            (Some(state), Some(Source::Inherited), Some((_, from))) => format!("it inherits {state} from {from}"),
            (_, Some(Source::Unreviewed), _) => "its definition is new or changed, and not yet accepted".to_owned(),
            (Some(state), _, _) => [action.section().as_str(), " tools are ", state.as_str(), " by default"].concat(),
            (None, _, _) => "it has no state".to_owned(),
        }
    }

    pub fn reason(&self, decision: Decision) -> String {
        let mut reason = match decision.row {
            Reason::Paused => listed(self.caller.pause, "and"),
            Reason::Protected => "no rule lets an agent touch the store, the hook or its own permissions".to_owned(),
            Reason::Forbidden => {
                format!("{} forbids {}", self.agent_in_words(), listed(self.caller.forbidding(self.action), "and"))
            }
            Reason::Off | Reason::Ask | Reason::Allow => self.state_in_words(),
            Reason::RuleOff | Reason::RuleAsk | Reason::Limit | Reason::RuleAllow => {
                listed(self.rule.map(|it| it.reason()), "and")
            }
            Reason::Wall => format!("the connection lacks {}", listed(self.caller.missing_scopes(self.action), "and")),
            Reason::Declined => "a signer declined this very call".to_owned(),
            Reason::Signed => "a signer approved this very call".to_owned(),
            Reason::SafeVerb => "its name ends in a safe verb".to_owned(),
            Reason::Autonomous => format!("{} is autonomous, and it moves no money", self.agent_in_words()),
            Reason::Signature if self.caller.agent.is_autonomous() => "it has no state".to_owned(),
            Reason::Signature => format!("it has no state, and {} is not autonomous", self.agent_in_words()),
        };
        if let Some(signer) = decision.signer {
            let money = if self.action.money { "it moves money, so " } else { "" };
            reason.extend(["; ", money, signer.in_words(), " must sign"]);
        }
        reason
    }

    fn note(&self) -> Option<String> {
        let server = &self.action.id.connector;
        match self.action.standing {
            Standing::Unverified => Some(format!("{server} has no known tools, so nothing can verify this name")),
            Standing::Gone => Some(format!("{server} no longer lists this tool")),
            Standing::Listed | Standing::App => None,
        }
    }

    /// The checks that come before the one that decided. Those on a signature are left out, since only a real call has one.
    pub fn tried(&self, decision: Decision, rules: &RuleSet) -> Vec<Tried> {
        let wall = match self.caller.scopes {
            Some(_) => format!("the connection has {}", listed(self.action.scopes(), "and")),
            None => "no connection is calling".to_owned(),
        };
        let verb = match self.action.standing {
            Standing::App => "its name does not end in a safe verb",
            _ => "only app/ actions have safe verbs",
        };
        let autonomy = match self.caller.agent.autonomy {
            _ if self.caller.agent.is_autonomous() => "it moves money".to_owned(),
            autonomy => format!("the autonomy of {} is {autonomy}", self.agent_in_words()),
        };
        let rows = [
            (Reason::Forbidden, format!("{} does not forbid it", self.agent_in_words())),
            (Reason::Off, "it is not off".to_owned()),
            (Reason::RuleOff, "no off rule applies".to_owned()),
            (Reason::Wall, wall),
            (Reason::RuleAsk, "no rule asks".to_owned()),
            (Reason::Limit, "it passes no limit".to_owned()),
            (Reason::RuleAllow, "no allow rule applies".to_owned()),
            (Reason::Allow, self.state_in_words()),
            (Reason::SafeVerb, verb.to_owned()),
            (Reason::Autonomous, autonomy),
        ];
        let bears_on = |row: Reason| match row {
            Reason::RuleOff => rules.iter().any(|(_, rule)| rule.state == State::Off),
            Reason::RuleAsk => rules.iter().any(|(_, rule)| rule.is_restriction()),
            Reason::Limit => rules.iter().any(|(_, rule)| rule.limit.is_some()),
            Reason::RuleAllow => rules.iter().any(|(_, rule)| !rule.is_restriction()),
            _ => true,
        };
        // A default of ask decides only after the allow rules have been tried.
        let is_default = decision.row == Reason::Ask && !self.action.ask_is_set && !self.action.unreviewed;
        let end = if is_default { Reason::Allow } else { decision.row };
        let passed = rows.into_iter().filter(|(row, _)| *row < end && bears_on(*row));
        passed.map(|(row, why_not)| Tried { step: row.step(), why_not }).collect()
    }

    /// The command that would change the answer, without the program's name.
    pub fn remedy(&self, decision: Decision, rules: &RuleSet) -> Option<String> {
        let action = self.action;
        let allowance = rules.iter().find(|(_, rule)| !rule.is_restriction()).filter(|_| !action.unreviewed);
        let agent = self.agent.map(shell_word);
        let set = |state: State| {
            let held_back = action.inherited.as_ref().filter(|(inherited, _)| *inherited < state);
            format!("set {} {state}", shell_word(held_back.map_or(&action.id, |(_, from)| from)))
        };
        Some(match decision.row {
            Reason::Paused => match &self.caller.pause?.target {
                PauseTarget::Project => "resume".to_owned(),
                PauseTarget::Agent(name) => format!("resume --agent {}", shell_word(name)),
                PauseTarget::Connection(name) => format!("resume --connection {}", shell_word(name)),
            },
            Reason::Forbidden => {
                format!("agent set {} --unforbid {}", agent?, shell_word(self.caller.forbidding(action)?))
            }
            Reason::Wall => {
                let missing = self.caller.missing_scopes(action);
                let flags: String = missing.iter().map(|scope| format!(" --add {}", shell_word(scope))).collect();
                format!("connection set {}{flags}", shell_word(self.connection?))
            }
            Reason::Protected | Reason::Declined | Reason::Signed => return None,
            Reason::RuleOff | Reason::RuleAsk | Reason::Limit | Reason::RuleAllow => {
                format!("rule set {} ...", shell_word(self.rule?.name))
            }
            // Widening the rule is the smaller step than allowing every call.
            Reason::Ask | Reason::Signature if allowance.is_some() && !action.ask_is_set => {
                format!("rule set {} ...", shell_word(allowance?.0))
            }
            Reason::Ask if self.rule.is_some() && !action.unreviewed => {
                let holder = action.inherited.as_ref().filter(|_| action.own != Some(State::Ask));
                format!("reset {}", shell_word(holder.map_or(&action.id, |(_, from)| from)))
            }
            Reason::Ask if action.unreviewed => {
                format!("server sync {} --accept", shell_word(action.id.connector.name()))
            }
            Reason::Off | Reason::Ask if action.standing == Standing::App => {
                format!("reset {}", shell_word(&action.inherited.as_ref()?.1))
            }
            Reason::Signature if action.standing == Standing::App && action.money => return None,
            Reason::Signature if action.standing == Standing::App => {
                format!("agent set {} --autonomy autonomous", agent?)
            }
            _ if action.standing == Standing::App => {
                format!("agent set {} --forbid {}", agent?, shell_word(&action.id))
            }
            _ if self.policy.known_connector(&action.id.connector).is_none() => {
                format!("server add {} --tool-list FILE", shell_word(action.id.connector.name()))
            }
            Reason::Ask | Reason::Signature => set(State::Allow),
            Reason::Off | Reason::Allow | Reason::SafeVerb | Reason::Autonomous => set(State::Ask),
        })
    }
}
