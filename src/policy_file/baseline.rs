//! `check --baseline`: whether a policy holds every rule and test of another file, unchanged.

use super::document::Draft;
use crate::error::{Code, Error};
use crate::policy::Policy;

impl Draft<'_> {
    /// This draft is the baseline. What `policy` lacks is reported at its place here.
    pub(super) fn require_in(&mut self, policy: &Policy, file: &str) {
        let Self { reader, proposal, places, .. } = self;
        // A baseline is most often an included file, which needs no version.
        reader.problems.retain(|problem| problem.error.code != Code::MissingVersion);
        if places.rules.is_empty() && places.tests.is_empty() && reader.problems.is_empty() {
            let error = Error::input(Code::EmptyList, "the baseline has no rule and no test, so it requires nothing");
            reader.error(0..0, error.hint("name the file that holds the shared rules"));
        }
        let mut report = |span, has_namesake: bool, what: String| {
            let message =
                if has_namesake { format!("{file} has changed {what}") } else { format!("{file} lacks {what}") };
            reader.error(
                span,
                Error::input(Code::Baseline, message).hint("add this file to its include, in place of any copy"),
            );
        };
        for (name, spans) in
            places.rules.iter().filter(|(name, _)| policy.rules.get(name) != proposal.config.policy.rules.get(name))
        {
            report(spans.own.clone(), policy.rules.contains_key(name), format!("the rule {name}"));
        }
        for (name, place) in &places.tests {
            // A test whose name is taken gets a number added, so tests are compared without their names.
            if !policy
                .tests
                .get(name)
                .into_iter()
                .chain(policy.tests.values())
                .any(|test| *test == proposal.config.policy.tests[name])
            {
                report(place.tool.clone(), policy.tests.contains_key(name), format!("the test '{name}'"));
            }
        }
    }
}
