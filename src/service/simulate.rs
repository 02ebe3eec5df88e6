//! Decisions that write nothing, and the rows that any one decision reads.

use super::{Service, Who};
use crate::config::Config;
use crate::credentials::ServerSetup;
use crate::error::{Code, Error, Result};
use crate::guard::{Action, CallPolicy, Case, Pause, Resolver};
use crate::model::{Autonomy, Digest, Name, ScopeName, ToolRef};
use crate::policy::{Agent, Policy, Settings};
use crate::store::{Link, Member, Project, ProjectId, Tx};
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
    pub policy: CallPolicy,
    pub action: Action,
    pub agent: Name,
    pub assistant: Option<ConnectionAccess>,
    pub pauses: Vec<Pause>,
}

/// A project at one moment, for many decisions.
pub struct Snapshot {
    pub revision: i64,
    pub config: Config,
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
    let what_if = query.what_if(assistant)?;
    let action = rules.resolve(&query.tool)?;
    let tie = assistant.and_then(|assistant| assistant.agent.as_ref());
    let (name, agent) = rules.policy.agent(tie.or(query.agent.as_ref()))?;
    let (name, agent) = what_if.as_ref().map_or((Some(&name), agent), |agent| (None, agent));
    Ok(show(&through(Case::new(rules.policy, &action, name, agent), assistant).under(pauses)))
}

impl Query {
    /// The made-up agent of `autonomy`. A connection's own agent wins over it.
    fn what_if(&self, assistant: Option<&ConnectionAccess>) -> Result<Option<Agent>> {
        if self.agent.is_some() && self.autonomy.is_some() {
            let error = Error::input(Code::ConflictingInput, "both an agent and an autonomy are given");
            return Err(error.hint("give one of them"));
        }
        Ok(self.autonomy.filter(|_| assistant.is_none_or(|assistant| assistant.agent.is_none())).map(Agent::with))
    }
}

/// The same call, made through a connection.
pub(super) fn through<'a>(mut case: Case<'a>, assistant: Option<&'a ConnectionAccess>) -> Case<'a> {
    case.caller.scopes = assistant.map(|assistant| &*assistant.usable);
    case.connection = assistant.map(|assistant| &assistant.name);
    case.project = assistant.map(|assistant| &assistant.project);
    case
}

pub(super) fn is_unknown_name(error: &Error) -> bool {
    matches!(error.code, Code::UnknownTool | Code::UnknownAgent)
}

/// Looks up an unknown name again in the whole project, which can suggest the name that was meant.
pub(super) fn suggest(tx: &Tx, project: ProjectId, tool: &ToolRef, agent: Option<&Name>, error: Error) -> Error {
    let look_up = || {
        let config = tx.config(project)?;
        Resolver::new(&config).resolve(tool).and_then(|_| config.policy.agent(agent).map(drop))
    };
    if is_unknown_name(&error) { look_up().err().unwrap_or(error) } else { error }
}

impl ConnectionAccess {
    pub(super) fn new(project: &Project, link: &Link, policy: &Policy, granted: BTreeSet<ScopeName>) -> Self {
        Self::with(project, link, usable(&link.member, policy, granted))
    }

    fn with(project: &Project, link: &Link, usable: Arc<BTreeSet<ScopeName>>) -> Self {
        Self { name: link.name.clone(), project: project.name.clone(), agent: link.agent.clone(), usable }
    }
}

/// Whether the person holds the scope now.
pub(super) fn holds(member: &Member, policy: &Policy, scope: &ScopeName) -> bool {
    policy.known_scope(scope).is_some_and(|scope| member.access.holds(&scope))
}

fn usable(member: &Member, policy: &Policy, mut granted: BTreeSet<ScopeName>) -> Arc<BTreeSet<ScopeName>> {
    granted.retain(|scope| holds(member, policy, scope));
    granted.into()
}

/// The agent of a call: the one that its connection is tied to, else the named one, else `default`.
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
        let policy = tx.policy_for_call(project.id, tool, &agent)?;
        let mut action = policy.action()?;
        if let Some(running) = live {
            action = action.as_served(running);
        }
        let agent = policy.agent()?.0;
        let mut assistant = None;
        if let Some(link) = link {
            let held = policy.scopes(&action).into_iter().filter(|scope| link.member.access.holds(scope));
            let usable = tx.granted_among(link, &Vec::from_iter(held.map(|scope| scope.name)))?;
            assistant = Some(ConnectionAccess::with(project, link, usable.into()));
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
        Self::load(tx, project, link, tool, agent, None)
            .map_err(|error| suggest(tx, project.id, tool, Some(&calling_agent(link, agent)), error))
    }

    /// The server of the tool that is called.
    pub fn server(&self) -> Result<ServerSetup> {
        self.policy.server(&self.action)
    }

    pub fn settings(&self) -> &Settings {
        self.policy.settings()
    }

    pub fn case(&self) -> Result<Case<'_>> {
        Ok(self.case_of(Some(&self.agent), self.policy.agent()?.1))
    }

    fn case_of<'a>(&'a self, name: Option<&'a Name>, agent: &'a Agent) -> Case<'a> {
        through(self.policy.case(&self.action, name, agent), self.assistant.as_ref()).under(&self.pauses)
    }
}

impl Service {
    pub fn simulate<T>(&mut self, who: &Who, query: &Query, show: impl FnOnce(&Case) -> T) -> Result<T> {
        self.read(|tx| {
            let actor = who.actor(tx)?;
            let link = query.connection.as_ref().map(|name| actor.link(tx, name)).transpose()?;
            let found =
                CallContext::load_or_suggest(tx, &actor.project, link.as_ref(), &query.tool, query.agent.as_ref())?;
            Ok(match query.what_if(found.assistant.as_ref())? {
                Some(agent) => show(&found.case_of(None, &agent)),
                None => show(&found.case()?),
            })
        })
    }

    /// The whole policy and every connection as of one moment, for many decisions at once.
    pub fn snapshot(&mut self, who: &Who, with_assistants: bool) -> Result<Snapshot> {
        self.read(|tx| {
            let project = who.actor(tx)?.project;
            let config = tx.config(project.id)?;
            let usable = |member: &Member, granted| usable(member, &config.policy, granted);
            let links = if with_assistants { tx.each_grant(project.id, None, usable)? } else { Vec::new() };
            let assistants =
                links.into_iter().map(|(link, usable)| ConnectionAccess::with(&project, &link, usable)).collect();
            Ok(Snapshot { revision: project.revision, config, assistants, pauses: tx.pauses(project.id)? })
        })
    }
}
