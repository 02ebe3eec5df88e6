//! The servers' tools as one connection sees them.

use super::Seat;
use crate::error::Result;
use crate::guard::{Action, Case, Rules, Standing};
use crate::model::{ConnectorId, Digest, Name, Pattern, ScopeName, ToolId};
use crate::policy::{Policy, Reach};
use crate::service::simulate::{Situation, calling_agent, case};
use crate::service::{Assistant, Service};
use crate::store::{Namespace, ProjectId, Tx};
use serde_json::value::RawValue;
use std::collections::BTreeSet;
use std::sync::Arc;

/// Tools are read so many at a time, so that memory does not grow with the project.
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

    /// The server's own JSON for the tool.
    pub fn definition(&self) -> Result<Option<Box<RawValue>>> {
        Ok(self.tx.definition(self.project, &self.case.action.id, self.digest)?.map(|definition| definition.json))
    }
}

/// What the guard reads of one connection, whichever tool it is asked about.
pub(super) struct Viewer<'t> {
    pub tx: &'t Tx<'t>,
    pub project: ProjectId,
    pub frame: Policy,
    revision: i64,
    assistant: Assistant,
}

/// Connections with equal views list the same tools: autonomy tells only whether a listed one asks.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct View {
    pub project: ProjectId,
    pub revision: i64,
    forbids: BTreeSet<Pattern>,
    usable: Arc<BTreeSet<ScopeName>>,
}

/// Where a walk through the tools starts: at a server, and perhaps after one of its tools.
type Start = Option<(ConnectorId, Option<Name>)>;

impl<'t> Viewer<'t> {
    pub fn new(tx: &'t Tx<'t>, seat: Seat) -> Result<Self> {
        let (project, link) = seat.place(tx)?;
        let frame = tx.policy(project.id, &Reach::Agent(calling_agent(Some(&link), None)))?;
        let assistant = Assistant::new(&project, &link, &frame, tx.granted(&link)?);
        Ok(Self { tx, project: project.id, revision: project.revision, frame, assistant })
    }

    /// Visits those on offer among tools with their wire names, each with its place, until `visit` answers `false`.
    pub fn visit(
        &self,
        tools: &[(ToolId, String)],
        mut visit: impl FnMut(usize, &Offer) -> Result<bool>,
    ) -> Result<bool> {
        let policy =
            self.tx.policy_around(self.project, &Vec::from_iter(tools.iter().map(|(id, _)| id.clone().into())))?;
        let (rules, (name, agent)) = (Rules::new(&policy), self.frame.agent(self.assistant.agent.as_ref())?);
        for (place, (tool, wire)) in tools.iter().enumerate() {
            let Some(action) = rules.action(tool) else { continue };
            let case = case(&self.frame, &action, Some(&name), agent, Some(&self.assistant));
            if !Offer::new(self.tx, self.project, wire, case).map_or(Ok(true), |offer| visit(place, &offer))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Stops at a server that has tools without wire names, and gives the place to go on from.
    fn walk(&self, start: &Start, mut visit: impl FnMut(&Offer) -> Result<bool>) -> Result<Start> {
        let servers = self.frame.servers().filter(|(id, _)| start.as_ref().is_none_or(|(first, _)| *id >= first));
        for (server, reached) in servers {
            let space = Namespace { project: self.project, server, prefix: &reached.prefix_for(server) };
            let mut last = start.clone().filter(|(first, _)| first == server).and_then(|(_, after)| after);
            if last.is_none() && !self.tx.unnamed_tools(space)?.is_empty() {
                return Ok(Some((server.clone(), None)));
            }
            while let chunk @ [.., (end, _)] = self.tx.wire_names(space, last.as_ref(), CHUNK)?.as_slice() {
                if !self.visit(chunk, |_, offer| visit(offer))? {
                    return Ok(None);
                }
                last = Some(end.name.clone());
            }
        }
        Ok(None)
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
    /// Visits the tools that come after `after`, in a stable order, until `visit` answers `false`.
    pub fn offers(
        &mut self,
        seat: Seat,
        after: Option<&ToolId>,
        mut visit: impl FnMut(&Offer) -> Result<bool>,
    ) -> Result<()> {
        let mut start = after.map(|after| (after.connector.clone(), Some(after.name.clone())));
        while let unnamed @ Some(_) = self.read(|tx| Viewer::new(tx, seat)?.walk(&start, &mut visit))? {
            self.name_tools(seat.project)?;
            start = unnamed;
        }
        Ok(())
    }

    pub fn view(&mut self, seat: Seat) -> Result<View> {
        self.read(|tx| {
            let Viewer { project, revision, frame, assistant, .. } = Viewer::new(tx, seat)?;
            let forbids = frame.agent(assistant.agent.as_ref())?.1.forbids.clone();
            Ok(View { project, revision, forbids, usable: assistant.usable })
        })
    }

    /// The definition that the tool's server last reported.
    pub fn definition_of(&mut self, seat: Seat, tool: &ToolId) -> Result<Option<Box<RawValue>>> {
        self.read(|tx| {
            let digest = reported(tx, seat.project, tool)?;
            let definition = digest.map(|digest| tx.definition(seat.project, tool, digest)).transpose()?;
            Ok(definition.flatten().map(|definition| definition.json))
        })
    }

    /// `None` if the tool's server does not list it.
    pub fn offer<T>(&mut self, seat: Seat, tool: &ToolId, show: impl Fn(&Offer) -> Result<T>) -> Result<Option<T>> {
        // Naming looks at every tool of the project, so it waits until a name is missed.
        match self.named_offer(seat, tool, &show)? {
            None => self.name_tools(seat.project).and_then(|()| self.named_offer(seat, tool, &show)),
            found => Ok(found),
        }
    }

    fn named_offer<T>(&mut self, seat: Seat, tool: &ToolId, show: impl Fn(&Offer) -> Result<T>) -> Result<Option<T>> {
        self.read(|tx| {
            let (project, link) = seat.place(tx)?;
            let found = Situation::load(tx, &project, Some(&link), &tool.clone().into(), None, None)?;
            let wire = wire_name(tx, project.id, &found.policy, &found.action.id)?;
            let case = found.case()?;
            wire.and_then(|wire| Offer::new(tx, project.id, &wire, case).as_ref().map(show)).transpose()
        })
    }
}
