//! Decisions that write nothing, and the rows that any one decision reads.

use super::connections::holds;
use super::policy::suggest;
use super::{Service, Who};
use crate::error::{Code, Error, Result};
use crate::guard::{Action, Caller, Case, Pause, Resolver};
use crate::model::{Autonomy, Digest, Name, ScopeName, ToolRef};
use crate::policy::{Agent, Policy, Reach, ServerSetup, Settings};
use crate::store::{Link, Member, Project, Tx};
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Query {
    pub tool: ToolRef,
    pub agent: Option<Name>,
    /// A what-if agent that forbids nothing.
    pub autonomy: Option<Autonomy>,
    pub connection: Option<Name>,
}

/// A connection as the guard sees it.
#[derive(Debug, Clone)]
pub struct ConnectionAccess {
    pub name: Name,
    pub project: Name,
    pub agent: Option<Name>,
    /// What it was granted and its person holds now.
    pub usable: Arc<BTreeSet<ScopeName>>,
}

/// All that one decision reads from the store.
pub(super) struct CallContext {
    pub policy: Policy,
    pub action: Action,
    pub agent: Name,
    pub assistant: Option<ConnectionAccess>,
    pub pauses: Vec<Pause>,
}

/// A project at one moment, for many decisions.
pub struct Snapshot {
    pub revision: i64,
    pub policy: Policy,
    pub assistants: Vec<ConnectionAccess>,
    pub pauses: Vec<Pause>,
}

/// Puts a query to rules that are already loaded, and hands the case to `show`.
pub fn simulate<T>(
    rules: &Resolver,
    query: &Query,
    assistant: Option<&ConnectionAccess>,
    pauses: &[Pause],
    show: impl FnOnce(&Case) -> T,
) -> Result<T> {
    if query.agent.is_some() && query.autonomy.is_some() {
        return Err(
            Error::input(Code::ConflictingInput, "both an agent and an autonomy are given").hint("give one of them")
        );
    }
    let action = rules.resolve(&query.tool)?;
    let tie = assistant.and_then(|assistant| assistant.agent.as_ref());
    let what_if = query.autonomy.filter(|_| tie.is_none()).map(Agent::with);
    let (name, agent) = rules.policy.agent(tie.or(query.agent.as_ref()))?;
    let (name, agent) = what_if.as_ref().map_or((Some(&name), agent), |agent| (None, agent));
    Ok(show(&case(rules.policy, &action, name, agent, assistant).under(pauses)))
}

pub(super) fn case<'a>(
    policy: &'a Policy,
    action: &'a Action,
    name: Option<&'a Name>,
    agent: &'a Agent,
    assistant: Option<&'a ConnectionAccess>,
) -> Case<'a> {
    Case {
        policy,
        action,
        caller: Caller { scopes: assistant.map(|assistant| &*assistant.usable), ..Caller::agent(agent) },
        agent: name,
        connection: assistant.map(|assistant| &assistant.name),
        project: assistant.map(|assistant| &assistant.project),
    }
}

impl ConnectionAccess {
    pub(super) fn new(project: &Project, link: &Link, policy: &Policy, granted: BTreeSet<ScopeName>) -> Self {
        Self::with(project, link, usable(&link.member, policy, granted))
    }

    fn with(project: &Project, link: &Link, usable: Arc<BTreeSet<ScopeName>>) -> Self {
        Self { name: link.name.clone(), project: project.name.clone(), agent: link.agent.clone(), usable }
    }
}

fn usable(member: &Member, policy: &Policy, mut granted: BTreeSet<ScopeName>) -> Arc<BTreeSet<ScopeName>> {
    granted.retain(|scope| holds(member, policy, scope));
    granted.into()
}

/// A connection's tie wins over the agent that is named.
pub(super) fn calling_agent(link: Option<&Link>, named: Option<&Name>) -> Name {
    link.and_then(|link| link.agent.as_ref()).or(named).cloned().unwrap_or_else(Agent::default_name)
}

impl CallContext {
    /// `live` is the definition that a running server has for the tool, which may differ from the one on record.
    pub fn load(
        tx: &Tx,
        project: &Project,
        link: Option<&Link>,
        tool: &ToolRef,
        agent: Option<&Name>,
        live: Option<Digest>,
    ) -> Result<Self> {
        let agent = calling_agent(link, agent);
        let mut policy = tx.policy_for_call(project.id, tool, &agent)?;
        let mut action = Resolver::new(&policy).resolve(tool)?;
        if let Some(running) = live {
            action = action.as_served(running);
        }
        let agent = policy.agent(Some(&agent))?.0;
        let mut assistant = None;
        if let Some(link) = link {
            let needed = action.scopes();
            policy = tx.add_scopes(project.id, policy, &needed)?;
            assistant = Some(ConnectionAccess::new(project, link, &policy, tx.granted_among(link, &needed)?));
        }
        Ok(Self { policy, action, agent, assistant, pauses: tx.pauses(project.id)? })
    }

    pub fn load_or_suggest(
        tx: &Tx,
        project: &Project,
        link: Option<&Link>,
        tool: &ToolRef,
        agent: Option<&Name>,
    ) -> Result<Self> {
        Self::load(tx, project, link, tool, agent, None).map_err(|error| {
            let agent = calling_agent(link, agent);
            let reach = Reach::Tools(vec![tool.clone()]).and(Reach::Agent(agent.clone()));
            suggest(tx, (project.id, reach), error, |wider| {
                Resolver::new(wider).resolve(tool).and_then(|_| wider.agent(Some(&agent)).map(drop))
            })
        })
    }

    /// The server of the tool that is called.
    pub fn server(&self) -> Result<ServerSetup> {
        self.policy.server(&self.action.id.connector).cloned()
    }

    pub fn settings(&self) -> &Settings {
        &self.policy.settings
    }

    pub fn case(&self) -> Result<Case<'_>> {
        let (_, agent) = self.policy.agent(Some(&self.agent))?;
        Ok(case(&self.policy, &self.action, Some(&self.agent), agent, self.assistant.as_ref()).under(&self.pauses))
    }
}

impl Service {
    pub fn simulate<T>(&mut self, who: &Who, query: &Query, show: impl FnOnce(&Case) -> T) -> Result<T> {
        self.read(|tx| {
            let actor = who.actor(tx)?;
            let link = query.connection.as_ref().map(|name| actor.link(tx, name)).transpose()?;
            let found =
                CallContext::load_or_suggest(tx, &actor.project, link.as_ref(), &query.tool, query.agent.as_ref())?;
            simulate(&Resolver::new(&found.policy), query, found.assistant.as_ref(), &found.pauses, show)
        })
    }

    /// The whole policy and every connection as of one moment, for many decisions at once.
    pub fn snapshot(&mut self, who: &Who, with_assistants: bool) -> Result<Snapshot> {
        self.read(|tx| {
            let project = who.actor(tx)?.project;
            let policy = tx.policy(project.id, &Reach::All)?;
            let usable = |member: &Member, granted| usable(member, &policy, granted);
            let links = if with_assistants { tx.each_grant(project.id, None, usable)? } else { Vec::new() };
            let assistants =
                links.into_iter().map(|(link, usable)| ConnectionAccess::with(&project, &link, usable)).collect();
            Ok(Snapshot { revision: project.revision, policy, assistants, pauses: tx.pauses(project.id)? })
        })
    }
}
