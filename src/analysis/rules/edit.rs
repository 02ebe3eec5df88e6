//! `rule add`, `rule set` and `rule remove`, as pure edits.

use super::lints::RuleChecker;
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::guard::Resolver;
use crate::model::text::{quoted, shell_word};
use crate::model::{Json, Name, Pattern};
use crate::policy::{Rule, Selector};
use std::borrow::Cow;

/// Changes to a rule, in the form in which a policy file writes it.
#[derive(Debug, Clone)]
pub struct RuleEdit {
    pub name: Name,
    pub is_new: bool,
    /// Keys to remove first, such as `limit` or `when.amount`.
    pub unset: Vec<String>,
    /// Each replaces the key of its name. Under `when` and `unless`, each condition replaces the one on its field.
    pub set: Vec<(&'static str, Json<'static>)>,
}

type Members = Vec<(Cow<'static, str>, Json<'static>)>;

fn is_same_field(first: &str, second: &str) -> bool {
    let [first, second] = [first, second].map(|text| text.trim_matches('"').parse::<Selector>().ok());
    first.zip(second).is_some_and(|(first, second)| first.keys() == second.keys())
}

fn conditions<'m>(members: &'m mut Members, clause: &str) -> Option<&'m mut Members> {
    members.iter_mut().find_map(|(key, value)| match value {
        Json::Object(conditions) if key == clause && matches!(clause, "when" | "unless") => Some(conditions),
        _ => None,
    })
}

impl RuleEdit {
    /// The rule as it is after the edit.
    pub fn apply(&self, config: &Config) -> Result<Rule> {
        let (name, policy) = (&self.name, &config.policy);
        if self.is_new && policy.rules.contains_key(name) {
            let fix = format!("change it with: permitctl rule set {}", shell_word(name));
            return Err(Error::input(Code::AlreadyExists, format!("there is already a rule named {name}")).hint(fix));
        }
        let mut members = if self.is_new { Vec::new() } else { policy.rule(name)?.1.to_json().members().to_vec() };
        for path in &self.unset {
            unset(&mut members, path).ok_or_else(|| {
                Error::input(Code::UnknownKey, format!("the rule {name} has no {}", quoted(path)))
                    .hint("name a key such as limit or when.amount, as `rule show` prints it")
            })?;
        }
        for (key, value) in &self.set {
            if let Some(kept) = conditions(&mut members, key) {
                kept.retain(|(field, _)| !value.members().iter().any(|(new, _)| is_same_field(field, new)));
                kept.extend_from_slice(value.members());
            } else {
                members.retain(|(known, _)| known != key);
                members.push(((*key).into(), value.clone()));
            }
        }
        members.retain(|(key, value)| *value != Json::NO_ARGUMENTS || self.set.iter().any(|(given, _)| given == key));
        let rule = Rule::from_json(&Json::Object(members)).map_err(|mut faults| faults.remove(0).into_error())?;
        RuleChecker::new(config).errors(&rule).into_iter().next().map_or(Ok(rule), |fault| Err(fault.into_error()))
    }
}

/// `None` if there is no such key.
fn unset(members: &mut Members, path: &str) -> Option<()> {
    let (members, position) = match path.split_once('.') {
        Some((clause, field)) => {
            let conditions = conditions(members, &clause.to_ascii_lowercase())?;
            let position = conditions.iter().position(|(known, _)| is_same_field(known, field))?;
            (conditions, position)
        }
        None => {
            let position = members.iter().position(|(key, _)| key.eq_ignore_ascii_case(path))?;
            (members, position)
        }
    };
    members.remove(position);
    Some(())
}

/// A note for a rule that is only about connectors' tools, in a project whose assistants call servers' tools.
pub fn misses_gateway(resolver: &Resolver, rule: &Rule) -> Option<String> {
    let mut served = resolver.policy.servers().flat_map(|(server, _)| resolver.tools_of(server)).peekable();
    let is_connectors = |pattern: &Pattern| {
        pattern.literal().and_then(|typed| resolver.find(&typed)).is_some_and(|tool| tool.is_connectors())
    };
    let misses =
        served.peek().is_some() && rule.tools.iter().all(is_connectors) && !served.any(|tool| tool.is_reached_by(rule));
    let why = if rule.is_restriction() {
        "no server tool is like its tools"
    } else {
        "an allow rule does not cover the tools that are like its own"
    };
    misses.then(|| format!("this rule governs nothing in the gateway: {why}"))
}

/// An agent or a server cannot go while a rule names it: the policy could no longer be exported and read back.
pub fn refuse_orphaned_rules(before: &Config, after: &Config) -> Result<()> {
    let [old, new] = [before, after].map(RuleChecker::new);
    let Some((name, _)) = after.policy.rules.iter().find(|(_, rule)| new.errors(rule).len() > old.errors(rule).len())
    else {
        return Ok(());
    };
    Err(Error::refused(Code::NamedByRule, format!("nothing was saved: the rule {name} names what this would remove"))
        .hint("change or remove that rule first"))
}
