//! The changes to rules between two policies, each marked if it may widen.

use super::widenings::{Cause, Comparison, Effect};
use crate::analysis::change::{Change, differing};
use crate::config::Config;
use std::collections::BTreeSet;

pub fn rule_changes(before: &Config, after: &Config) -> Vec<Change> {
    let widenings = Comparison::new(before, after).widenings();
    let (direct, indirect): (Vec<_>, Vec<_>) = widenings.iter().partition(|it| matches!(it.cause, Cause::Rule(_)));
    let widened: BTreeSet<_> = direct.iter().map(|widening| widening.name).collect();
    let edited = differing(&before.policy.rules, &after.policy.rules).map(|(name, old, new)| {
        let [old, new] = [old, new].map(|rule| rule.map(|rule| rule.to_json().to_value()));
        Change::new(format!("rules.{name}"), old, new, widened.contains(name))
    });
    let indirect = indirect.into_iter().map(|widening| {
        let (name, key) = (widening.name, widening.key());
        match widening.effect {
            Effect::AllowsMore => Change::new(key, (), name, true).detail("this allow rule now applies"),
            Effect::RestrictsLess => Change::new(key, name, (), true).detail("this restriction does not hold for it"),
            Effect::LimitsLess => Change::new(key, name, (), true).detail("this limit does not count it"),
        }
    });
    edited.chain(indirect).collect()
}
