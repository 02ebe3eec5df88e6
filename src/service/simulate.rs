//! Decisions that write nothing, and the rows that any one decision reads.

use super::actor::Actor;
use super::usage::read_usage;
use super::{Service, Who};
use crate::config::Config;
use crate::credentials::ServerSetup;
use crate::error::{Code, Error, Result};
use crate::guard::{Action, CallFacts, CallPolicy, Case, Machine, Pause, Resolver, RuleSet, RuleVerdict, Usage};
use crate::model::{Arguments, Autonomy, Digest, Json, Name, ScopeName, ToolRef};
use crate::policy::{Agent, Policy, Settings};
use crate::store::{Link, Member, Project, ProjectId, Runner, Tx};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

#[derive(Debug, Clone)]
pub struct Query {
    pub tool: ToolRef,
    pub agent: Option<Name>,
    /// A what-if agent that forbids nothing.
    pub autonomy: Option<Autonomy>,
    pub connection: Option<Name>,
    /// Without them, the call has none.
    pub arguments: Option<Arguments>,
}

/// A decided query, with all that its explanation needs.
pub struct Simulated<'a> {
    pub case: Case<'a>,
    pub rules: &'a RuleSet<'a>,
    pub facts: CallFacts<'a>,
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

/// Puts a query to a policy that is already loaded. `usage` is asked, with the agent's name, only if a rule needs it.
pub fn simulate<T>(
    resolver: &Resolver,
    query: &Query,
    assistant: Option<&ConnectionAccess>,
    pauses: &[Pause],
    machine: &dyn Machine,
    usage: impl FnOnce(Option<&Name>) -> Result<Rc<Usage>>,
    show: impl FnOnce(&Simulated) -> T,
) -> Result<T> {
    let what_if = query.what_if(assistant)?;
    let action = resolver.resolve(&query.tool)?;
    let tie = assistant.and_then(|assistant| assistant.agent.as_ref());
    let (name, agent) = resolver.policy.agent(tie.or(query.agent.as_ref()))?;
    let (name, agent) = what_if.as_ref().map_or((Some(&name), agent), |agent| (None, agent));
    let rules = resolver.rules().reaching(&action, name);
    let usage = rules.needs_usage().then(|| usage(name)).transpose()?;
    let case = through(Case::new(resolver.policy, &action, name, agent), assistant).under(pauses);
    Ok(query.put_to(case, &rules, machine, usage.as_deref().unwrap_or(Usage::NONE), show))
}

impl Query {
    fn put_to<T>(
        &self,
        case: Case,
        rules: &RuleSet,
        machine: &dyn Machine,
        usage: &Usage,
        show: impl FnOnce(&Simulated) -> T,
    ) -> T {
        let arguments = self.arguments.as_ref().map_or(Json::NO_ARGUMENTS, Arguments::tree);
        let facts = CallFacts { arguments: &arguments, site: case.site(machine), usage };
        show(&Simulated { case: case.ruled(rules.evaluate(&facts).verdict), rules, facts })
    }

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

    pub fn rules(&self) -> RuleSet<'_> {
        self.policy.rules(&self.action, Some(&self.agent))
    }

    /// `rule` is what the rules say of the call's arguments.
    pub fn case<'a>(&'a self, rule: Option<RuleVerdict<'a>>) -> Result<Case<'a>> {
        Ok(self.case_of(Some(&self.agent), self.policy.agent()?.1).ruled(rule))
    }

    /// Where there are no arguments yet: the call of this tool that would get furthest.
    pub fn best_case(&self) -> Result<Case<'_>> {
        Ok(self.case(None)?.at_best(&self.rules()))
    }

    fn case_of<'a>(&'a self, name: Option<&'a Name>, agent: &'a Agent) -> Case<'a> {
        through(self.policy.case(&self.action, name, agent), self.assistant.as_ref()).under(&self.pauses)
    }
}

impl Actor<'_> {
    /// A call through a connection is its person's, whoever asks about it.
    fn runner<'a>(&self, link: Option<&Link>, agent: Option<&'a Name>) -> Runner<'a> {
        Runner { project: self.project.id, person: link.map_or(&self.member, |link| &link.member).person.id, agent }
    }
}

impl Service {
    pub fn simulate<T>(
        &mut self,
        who: &Who,
        query: &Query,
        machine: &dyn Machine,
        show: impl FnOnce(&Simulated) -> T,
    ) -> Result<T> {
        self.read(|tx| {
            let actor = who.actor(tx)?;
            let link = query.connection.as_ref().map(|name| actor.link(tx, name)).transpose()?;
            let found =
                CallContext::load_or_suggest(tx, &actor.project, link.as_ref(), &query.tool, query.agent.as_ref())?;
            let what_if = query.what_if(found.assistant.as_ref())?;
            let case = what_if.as_ref().map_or_else(|| found.case(None), |agent| Ok(found.case_of(None, agent)))?;
            let rules = found.policy.rules(&found.action, case.agent);
            let usage = read_usage(tx, actor.runner(link.as_ref(), case.agent), rules.iter())?;
            Ok(query.put_to(case, &rules, machine, &usage, show))
        })
    }

    /// What all of a policy's limits and `after` conditions stand at, for one caller.
    pub fn usage(
        &mut self,
        who: &Who,
        connection: Option<&Name>,
        agent: Option<&Name>,
        policy: &Policy,
    ) -> Result<Usage> {
        self.read(|tx| {
            let actor = who.actor(tx)?;
            let link = connection.map(|name| actor.link(tx, name)).transpose()?;
            read_usage(tx, actor.runner(link.as_ref(), agent), &policy.rules)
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
