//! What `diff` shows: the comparison of two policies, with a call for each widening.

use super::compare::{Diff, compare};
use super::rules::{Example, Shown, examples};
use crate::config::Config;
use crate::model::{Digest, ScopeName};
use crate::policy::Agent;
use serde::Serialize;
use std::collections::BTreeSet;

/// Where no rule is involved, the changed decisions already say which calls get through. A few examples will do.
const MOST_PLAIN_EXAMPLES: usize = 100;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    #[serde(flatten)]
    pub diff: Diff,
    pub examples: Vec<Example>,
    /// The keys of the changes to rules that may widen, although no call was found that shows it.
    pub without_example: Vec<String>,
}

impl Review {
    pub fn new(before: &Config, after: &Config, grants: &[BTreeSet<ScopeName>]) -> Self {
        let diff = compare(before, after, grants);
        let wider = diff.decisions.iter().filter(|it| it.after > it.before && !it.tool.name.as_str().contains('*'));
        let calls = wider.take(MOST_PLAIN_EXAMPLES).map(|decision| {
            let agent = decision.agents.first().filter(|agent| agent.as_str() != "*");
            (decision.tool.clone(), agent.cloned().unwrap_or_else(Agent::default_name))
        });
        let Shown { examples, without_example } = examples(before, after, calls);
        Self { diff, examples, without_example }
    }

    /// Names exactly this set of widenings, so that acknowledging them cannot cover one that is added later.
    pub fn widening_id(&self) -> Option<String> {
        let widenings: Vec<_> = self.diff.changes.iter().filter(|change| change.widens).collect();
        let json = serde_json::to_vec(&widenings).ok().filter(|_| !widenings.is_empty())?;
        Some(format!("widening-{}", Digest::of(&json).short()))
    }
}
