//! The servers' tools as one connection sees them.

use super::Seat;
use crate::error::Result;
use crate::guard::{Action, Case, Rules, Standing};
use crate::model::{Digest, ToolId, ToolRef};
use crate::policy::Reach;
use crate::service::simulate::{Situation, calling_agent, case};
use crate::service::{Assistant, Service};
use crate::store::{Namespace, ProjectId, Tx};
use serde_json::value::RawValue;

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

impl Service {
    /// Visits the named tools that come after `after`, in a stable order, until `visit` answers `false`.
    pub fn offers(
        &mut self,
        seat: Seat,
        after: Option<&ToolId>,
        mut visit: impl FnMut(&Offer) -> Result<bool>,
    ) -> Result<()> {
        if after.is_none() {
            self.name_tools(seat.project)?;
        }
        self.read(|tx| {
            let (project, link) = seat.place(tx)?;
            let frame = tx.policy(project.id, &Reach::Agent(calling_agent(Some(&link), None)))?;
            let assistant = Assistant::new(&project, &link, &frame, tx.granted(&link)?);
            let (name, agent) = frame.agent(link.agent.as_ref())?;
            for (server, reached) in frame.servers().filter(|(id, _)| after.is_none_or(|after| **id >= after.connector))
            {
                let space = Namespace { project: project.id, server, prefix: &reached.prefix_for(server) };
                let mut last = after.filter(|after| after.connector == *server).map(|after| after.name.clone());
                while let chunk @ [.., (end, _)] = tx.wire_names(space, last.as_ref(), CHUNK)?.as_slice() {
                    let tools: Vec<ToolRef> = chunk.iter().map(|(name, _)| server.tool(name).into()).collect();
                    let policy = tx.policy_around(project.id, &tools)?;
                    let rules = Rules::new(&policy);
                    for (tool, (_, wire)) in tools.iter().zip(chunk) {
                        let Some(action) = rules.find(tool) else { continue };
                        let case = case(&frame, &action, Some(&name), agent, Some(&assistant));
                        if !Offer::new(tx, project.id, wire, case).map_or(Ok(true), |offer| visit(&offer))? {
                            return Ok(());
                        }
                    }
                    last = Some(end.clone());
                }
            }
            Ok(())
        })
    }

    /// The definition that the tool's server last reported.
    pub fn definition_of(&mut self, seat: Seat, tool: &ToolId) -> Result<Option<Box<RawValue>>> {
        self.read(|tx| {
            let digest =
                tx.policy_around(seat.project, &[tool.clone().into()])?.entry(tool).and_then(|entry| entry.reported);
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
            let server = &found.action.id.connector;
            let prefix = found.policy.server(server)?.prefix_for(server);
            let wire = tx.wire_name(Namespace { project: project.id, server, prefix: &prefix }, &tool.name)?;
            let case = found.case()?;
            wire.and_then(|wire| Offer::new(tx, project.id, &wire, case).as_ref().map(show)).transpose()
        })
    }
}
