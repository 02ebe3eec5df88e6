//! A coding agent's call is made of parts. Each is judged here, and the strictest then stands for the call in `authorize`.

use super::call_rules::{record_run, runner};
use super::hooks::shown_key;
use super::origin::{Origin, Requester};
use super::simulate::CallContext;
use super::usage::read_usage;
use super::{Service, Who};
use crate::approval::ARGUMENTS_KEPT_MINUTES;
use crate::clients::hook::CodingClient;
use crate::config::Config;
use crate::error::Result;
use crate::guard::{Case, CodingCall, Judgement, Resolver, Ruled, Usage};
use crate::model::{Digest, Name, Ruling, limits};
use crate::store::Tx;
use serde::Serialize;
use std::collections::BTreeSet;
use std::rc::Rc;

/// A call that a coding agent's hook brings.
pub struct HookCall<'a> {
    pub call: CodingCall<'a>,
    pub client: CodingClient,
    /// Pairs the call with its outcome, which another process reports.
    pub key: Digest,
    /// The client can ask its own person.
    pub can_prompt: bool,
}

/// What a hook's call adds to its row in History.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct HookDetail {
    client: CodingClient,
    call_key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    asked_by: Option<&'static str>,
}

/// A hook's call with the answer to each part.
pub(super) struct JudgedCall<'a> {
    hook: &'a HookCall<'a>,
    contexts: &'a [Rc<CallContext>],
    pub judgement: Judgement<'a>,
    /// If the call asks, the client's own prompt settles it: its person may sign alone.
    pub client_prompts: bool,
}

/// What each of the call's tools is decided by.
pub(super) fn load_tools(
    tx: &Tx,
    requester: &Requester,
    agent: Option<&Name>,
    call: &CodingCall,
) -> Result<Vec<Rc<CallContext>>> {
    let load = |tool| CallContext::load(tx, &requester.project, None, tool, agent, None).map(Rc::new);
    call.tools()?.iter().map(load).collect()
}

fn judge<'a>(
    tx: &Tx,
    requester: &Requester,
    contexts: &'a [Rc<CallContext>],
    call: &CodingCall,
) -> Result<Judgement<'a>> {
    let loaded =
        contexts.iter().map(|context| Ok((context.case(None)?, context.rules()))).collect::<Result<Vec<_>>>()?;
    let usage = read_usage(tx, runner(requester, &contexts[0]), loaded.iter().flat_map(|(_, rules)| rules.iter()))?;
    Ok(call.judge(&loaded, &usage))
}

impl<'a> JudgedCall<'a> {
    pub fn new(tx: &Tx, requester: &Requester, contexts: &'a [Rc<CallContext>], hook: &'a HookCall) -> Result<Self> {
        let judgement = judge(tx, requester, contexts, &hook.call)?;
        let may_sign =
            judgement.strictest().decision.signer.is_some_and(|signer| signer.admits(requester.member.access.role));
        Ok(Self { hook, contexts, judgement, client_prompts: hook.can_prompt && may_sign })
    }

    pub fn strictest_context(&self) -> Rc<CallContext> {
        self.contexts[self.judgement.strictest().tool].clone()
    }

    /// The strictest part's case, and what the rules say of it. [`Self::record`] charges the limits.
    pub fn case(&self) -> (Case<'a>, Ruled<'a>) {
        let case = self.judgement.strictest().case;
        (case, Ruled { verdict: case.rule, charges: Vec::new() })
    }

    pub fn detail(&self, tx: &Tx, decision: Ruling) -> Result<HookDetail> {
        let asked_by = (decision == Ruling::Ask && self.client_prompts).then_some("client");
        Ok(HookDetail { client: self.hook.client, call_key: shown_key(self.hook.key, &tx.digest_key()?), asked_by })
    }

    /// Counts every part toward limits and `after`, and keeps the arguments of a call that the client asks about.
    pub fn record(&self, tx: &Tx, requester: &Requester, decision: Ruling, seq: i64) -> Result<()> {
        let (is_prompted, arguments) = (decision == Ruling::Ask && self.client_prompts, &self.hook.call.arguments);
        if is_prompted && arguments.raw().get().len() <= limits::SIGNATURE_ARGUMENT_BYTES {
            tx.add_prompt_arguments(requester.project.id, seq, arguments, tx.now.plus_minutes(ARGUMENTS_KEPT_MINUTES))?;
        }
        // A prompted call counts as run, since the next call can come before its outcome does.
        if is_prompted || decision == Ruling::Execute {
            let is_allowed_by_policy = self.judgement.strictest().decision.ruling() == Ruling::Execute;
            let mut charges = if is_allowed_by_policy { &self.judgement.charges[..] } else { &[] };
            for tool in self.judgement.parts.iter().map(|part| part.tool).collect::<BTreeSet<_>>() {
                record_run(tx, requester, &self.contexts[tool], std::mem::take(&mut charges))?;
            }
        }
        Ok(())
    }
}

/// Judges a call by a policy that is already loaded, as if nothing had run before.
pub fn simulate_coding_call<T>(
    config: &Config,
    agent: Option<&Name>,
    call: &CodingCall,
    show: impl FnOnce(&Judgement) -> T,
) -> Result<T> {
    let (resolver, (name, agent)) = (Resolver::new(config), config.policy.agent(agent)?);
    let actions = call.tools()?.iter().map(|tool| resolver.resolve(tool)).collect::<Result<Vec<_>>>()?;
    let load = |action| {
        (Case::new(&config.policy, action, Some(&name), agent), resolver.rules().reaching(action, Some(&name)))
    };
    Ok(show(&call.judge(&Vec::from_iter(actions.iter().map(load)), Usage::NONE)))
}

impl Service {
    pub fn simulate_coding_call<T>(
        &mut self,
        who: &Who,
        agent: Option<&Name>,
        call: &CodingCall,
        show: impl FnOnce(&Judgement) -> T,
    ) -> Result<T> {
        self.read(|tx| {
            let requester = Origin::Person { who, connection: None }.requester(tx)?;
            Ok(show(&judge(tx, &requester, &load_tools(tx, &requester, agent, call)?, call)?))
        })
    }

    pub fn server_names(&mut self, who: &Who) -> Result<Vec<Name>> {
        self.read(|tx| tx.server_names(who.actor(tx)?.project.id))
    }
}
