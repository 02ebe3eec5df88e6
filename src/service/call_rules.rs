//! Rules on a real call: what they say of it, and what must be counted if it runs.

use super::origin::Requester;
use super::simulate::CallContext;
use super::usage::read_usage;
use crate::error::Result;
use crate::guard::{CallFacts, Charge, Ruled};
use crate::model::{Arguments, Json};
use crate::os::LocalMachine;
use crate::store::{Runner, Tx};
use std::path::Path;

pub(super) fn runner<'a>(requester: &Requester, context: &'a CallContext) -> Runner<'a> {
    Runner { project: requester.project.id, person: requester.member.person.id, agent: Some(&context.agent) }
}

pub(super) fn apply_rules<'c>(
    tx: &Tx,
    requester: &Requester,
    context: &'c CallContext,
    arguments: &Arguments,
    cwd: Option<&Path>,
) -> Result<Ruled<'c>> {
    let (rules, machine) = (context.rules(), LocalMachine::new(cwd));
    let usage = read_usage(tx, runner(requester, context), rules.iter())?;
    // Arguments can be large, and most tools have no rule that would read them.
    let arguments = if rules.is_empty() { Json::NO_ARGUMENTS } else { arguments.tree() };
    Ok(rules.evaluate(&CallFacts { arguments: &arguments, site: context.case(None)?.site(&machine), usage: &usage }))
}

/// It is written in the transaction that decided, so no other process can use up the same part of a limit.
pub(super) fn record_run(tx: &Tx, requester: &Requester, context: &CallContext, charges: &[Charge]) -> Result<()> {
    for Charge { name, limit, amount } in charges.iter().filter(|charge| !charge.amount.is_zero()) {
        tx.spend(requester.project.id, name, limit, amount)?;
    }
    let action = &context.action;
    if context.policy.is_watched(action) {
        tx.note_run(runner(requester, context), &action.id, action.like.as_ref())?;
    }
    Ok(())
}
