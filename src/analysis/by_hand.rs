//! What commands have tightened, so that `apply` does not undo it without `--force`.

use super::change::Change;
use super::compare::changes;
use crate::config::Config;
use crate::model::Name;
use crate::policy::Policy;
use std::collections::BTreeSet;

/// Keys, as [`Change::loosened`] gives them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SetByHand(pub BTreeSet<String>);

impl SetByHand {
    /// Those of its keys that these changes would loosen.
    pub fn loosened_by(&self, changes: &[Change]) -> BTreeSet<String> {
        changes.iter().flat_map(Change::loosened).filter(|key| self.0.contains(key)).collect()
    }

    /// After a command's edit. Each state that it set counts, even one that equals the default.
    pub fn add_edit(&mut self, before: &Config, after: &Config, made: &[Change]) {
        self.remove_loosened(before, after, made);
        self.0.extend(changed_states(&after.policy, &before.policy));
        // A tool that awaits review was tightened by its server, and a file's newer tool list may accept it.
        if !made.iter().any(|change| change.tool.is_some() && change.key.ends_with(".definition")) {
            self.0.extend(tightened(before, after, made));
        }
    }

    /// Records a restriction that a command named, although it was already in force.
    pub fn add_key(&mut self, key: &str) {
        self.0.insert(Name::fixed(key).key().to_owned());
    }

    /// After `apply`. Whatever the file changed, in either direction, is now the file's.
    pub fn remove_applied(&mut self, before: &Config, after: &Config, made: &[Change]) {
        self.remove_loosened(before, after, made);
        if !self.0.is_empty() {
            self.0 = &self.0 - &tightened(before, after, made);
        }
    }

    fn remove_loosened(&mut self, before: &Config, after: &Config, made: &[Change]) {
        for key in made.iter().flat_map(Change::loosened).chain(changed_states(&before.policy, &after.policy)) {
            self.0.remove(&key);
        }
    }
}

/// The keys that undoing the change would loosen. A change that widens both ways, such as a new URL, does not count.
fn tightened(before: &Config, after: &Config, made: &[Change]) -> BTreeSet<String> {
    let loosened = |changes: &[Change]| changes.iter().flat_map(Change::loosened).collect::<BTreeSet<_>>();
    &loosened(&changes(after, before)) - &loosened(made)
}

/// The tools that have a state in `policy`, and another or none in `other`.
fn changed_states<'p>(policy: &'p Policy, other: &'p Policy) -> impl Iterator<Item = String> {
    policy.connectors.iter().flat_map(move |(id, connector)| {
        let set = connector.tools.iter().filter_map(move |(name, entry)| Some((id.tool(name), entry.state?)));
        let changed = set.filter(|(tool, state)| other.entry(tool).and_then(|entry| entry.state) != Some(*state));
        changed.map(|(tool, _)| Name::fixed(&tool.text()).key().to_owned())
    })
}
