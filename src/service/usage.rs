//! Reading what limits and `after` go by, in the transaction that decides the call.

use crate::error::Result;
use crate::guard::Usage;
use crate::model::Name;
use crate::policy::Rule;
use crate::store::{Runner, Tx};

pub(super) fn read_usage<'r>(
    tx: &Tx,
    runner: Runner,
    rules: impl IntoIterator<Item = (&'r Name, &'r Rule)>,
) -> Result<Usage> {
    let mut usage = Usage::default();
    for (name, rule) in rules {
        if let Some(limit) = &rule.limit {
            usage.spent.insert(name.clone(), tx.spent(runner.project, name, limit)?);
        }
        if let Some(after) = &rule.after
            && tx.runs_within(runner, after.within)?.iter().any(|(tool, like)| rule.is_set_off_by(tool, like.as_ref()))
        {
            usage.triggered.insert(name.clone());
        }
    }
    Ok(usage)
}
