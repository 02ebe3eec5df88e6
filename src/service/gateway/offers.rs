//! The servers' tools as one connection sees them.

use super::ConnectionRef;
use crate::error::Result;
use crate::guard::{Action, Case, Decision, Resolver, Standing};
use crate::model::{ConnectorId, Digest, Name, Ruling, ToolId};
use crate::policy::{Agent, Policy, Reach};
use crate::service::simulate::{CallContext, calling_agent, case};
use crate::service::{ConnectionAccess, Service};
use crate::store::{Namespace, ProjectId, Tx};
use serde_json::value::RawValue;

/// Tools are read so many at a time, so that little is held beside what is kept.
const CHUNK: u32 = 500;

/// One tool, with all that the guard would read for a call to it.
pub struct Offer<'a> {
    pub wire: &'a str,
    pub case: Case<'a>,
    pub digest: Digest,
    tx: &'a Tx<'a>,
    project: ProjectId,
}

impl<'a> Offer<'a> {
    fn new(tx: &'a Tx, project: ProjectId, wire: &'a str, case: Case<'a>) -> Option<Self> {
        let Action { standing, definition, .. } = *case.action;
        Some(Self { wire, case, digest: definition.filter(|_| standing == Standing::Listed)?, tx, project })
    }

    pub fn is_listed(&self) -> bool {
        is_listed(self.case.decide())
    }

    /// The server's own JSON for the tool.
    pub fn definition(&self) -> Result<Option<Box<RawValue>>> {
        Ok(self.tx.definition(self.project, &self.case.action.id, self.digest)?.map(|definition| definition.json))
    }
}

pub(super) fn is_listed(decision: Decision) -> bool {
    matches!(decision.ruling(), Ruling::Execute | Ruling::Ask)
}

/// What the guard reads of one connection, whichever tool it is asked about.
pub(super) struct Viewer<'t> {
    pub tx: &'t Tx<'t>,
    pub project: ProjectId,
    pub frame: Policy,
    pub revision: i64,
    pub assistant: ConnectionAccess,
}

impl<'t> Viewer<'t> {
    pub fn new(tx: &'t Tx<'t>, seat: ConnectionRef) -> Result<Self> {
        let (project, link) = seat.place(tx)?;
        let frame = tx.policy(project.id, &Reach::Agent(calling_agent(Some(&link), None)))?;
        let assistant = ConnectionAccess::new(&project, &link, &frame, tx.granted(&link)?);
        Ok(Self { tx, project: project.id, revision: project.revision, frame, assistant })
    }

    /// Visits those on offer among tools with their wire names, each with its place, until `visit` answers `false`.
    pub fn visit(
        &self,
        tools: &[(ToolId, String)],
        mut visit: impl FnMut(usize, &Offer) -> Result<bool>,
    ) -> Result<()> {
        let policy =
            self.tx.policy_around(self.project, &Vec::from_iter(tools.iter().map(|(id, _)| id.clone().into())))?;
        let (rules, (name, agent)) = (Resolver::new(&policy), self.agent()?);
        for (place, (tool, wire)) in tools.iter().enumerate() {
            let Some(action) = rules.action(tool) else { continue };
            let case = case(&self.frame, &action, Some(&name), agent, Some(&self.assistant));
            if !Offer::new(self.tx, self.project, wire, case).map_or(Ok(true), |offer| visit(place, &offer))? {
                break;
            }
        }
        Ok(())
    }

    pub fn agent(&self) -> Result<(Name, &Agent)> {
        self.frame.agent(self.assistant.agent.as_ref())
    }

    pub fn has_unnamed_tools(&self, server: &ConnectorId) -> Result<bool> {
        let prefix = &self.frame.server(server)?.prefix_for(server);
        Ok(!self.tx.unnamed_tools(Namespace { project: self.project, server, prefix })?.is_empty())
    }

    /// Visits a server's named tools, in order.
    pub fn walk(&self, server: &ConnectorId, mut visit: impl FnMut(&Offer)) -> Result<()> {
        let space = Namespace { project: self.project, server, prefix: &self.frame.server(server)?.prefix_for(server) };
        let mut last = None;
        while let chunk @ [.., (end, _)] = self.tx.wire_names(space, last.as_ref(), CHUNK)?.as_slice() {
            self.visit(chunk, |_, offer| {
                visit(offer);
                Ok(true)
            })?;
            last = Some(end.name.clone());
        }
        Ok(())
    }
}

pub(super) fn wire_name(tx: &Tx, project: ProjectId, policy: &Policy, tool: &ToolId) -> Result<Option<String>> {
    let server = &tool.connector;
    let prefix = policy.server(server)?.prefix_for(server);
    tx.wire_name(Namespace { project, server, prefix: &prefix }, &tool.name)
}

pub(super) fn reported(tx: &Tx, project: ProjectId, tool: &ToolId) -> Result<Option<Digest>> {
    Ok(tx.policy_around(project, &[tool.clone().into()])?.entry(tool).and_then(|entry| entry.reported))
}

impl Service {
    /// The definition that the tool's server last reported.
    pub fn definition_of(&mut self, seat: ConnectionRef, tool: &ToolId) -> Result<Option<Box<RawValue>>> {
        self.read(|tx| {
            let digest = reported(tx, seat.project, tool)?;
            let definition = digest.map(|digest| tx.definition(seat.project, tool, digest)).transpose()?;
            Ok(definition.flatten().map(|definition| definition.json))
        })
    }

    /// `None` if the tool's server does not list it.
    pub fn offer<T>(
        &mut self,
        seat: ConnectionRef,
        tool: &ToolId,
        show: impl Fn(&Offer) -> Result<T>,
    ) -> Result<Option<T>> {
        self.with_names(seat.project, |tx| {
            let (project, link) = seat.place(tx)?;
            let found = CallContext::load(tx, &project, Some(&link), &tool.clone().into(), None, None)?;
            Ok(match wire_name(tx, project.id, &found.policy, &found.action.id)? {
                Some(wire) => Some(Offer::new(tx, project.id, &wire, found.case()?).as_ref().map(&show).transpose()?),
                None => reported(tx, project.id, tool)?.is_none().then_some(None),
            })
        })
    }
}
