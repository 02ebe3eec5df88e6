//! The servers' tools as one connection sees them.

use super::ConnectionRef;
use crate::error::Result;
use crate::guard::{Action, Case, Decision, Standing};
use crate::model::{Digest, Ruling, ToolId};
use crate::policy::Server;
use crate::service::Service;
use crate::service::simulate::CallContext;
use crate::store::{Namespace, ProjectId, Tx};
use serde_json::value::RawValue;

/// One tool, with all that the guard would read for a call to it.
pub struct Offer<'a> {
    pub wire: &'a str,
    pub case: Case<'a>,
    pub digest: Digest,
    tx: &'a Tx<'a>,
    project: ProjectId,
}

impl<'a> Offer<'a> {
    pub(super) fn new(tx: &'a Tx, project: ProjectId, wire: &'a str, case: Case<'a>) -> Option<Self> {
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

pub(super) fn wire_name(tx: &Tx, project: ProjectId, server: &Server, tool: &ToolId) -> Result<Option<String>> {
    let prefix = server.prefix_for(&tool.connector);
    tx.wire_name(Namespace { project, server: &tool.connector, prefix: &prefix }, &tool.name)
}

impl Service {
    /// The definition that the tool's server last reported.
    pub fn definition_of(&mut self, connection: ConnectionRef, tool: &ToolId) -> Result<Option<Box<RawValue>>> {
        self.read(|tx| {
            let digest = tx.reported_digest(connection.project, tool)?;
            let definition = digest.map(|digest| tx.definition(connection.project, tool, digest)).transpose()?;
            Ok(definition.flatten().map(|definition| definition.json))
        })
    }

    /// `None` if the tool's server does not list it.
    pub fn offer<T>(
        &mut self,
        connection: ConnectionRef,
        tool: &ToolId,
        show: impl Fn(&Offer) -> Result<T>,
    ) -> Result<Option<T>> {
        self.with_names(connection.project, |tx| {
            let (project, link) = connection.load(tx)?;
            let found = CallContext::load(tx, &project, Some(&link), &tool.clone().into(), None, None)?;
            Ok(match wire_name(tx, project.id, &found.server()?.server, &found.action.id)? {
                Some(wire) => {
                    Some(Offer::new(tx, project.id, &wire, found.best_case()?).as_ref().map(&show).transpose()?)
                }
                None => tx.reported_digest(project.id, tool)?.is_none().then_some(None),
            })
        })
    }
}
