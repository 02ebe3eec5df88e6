//! What servers report, and the wire names of their tools.

use super::ConnectionRef;
use crate::analysis::changes;
use crate::error::Result;
use crate::model::text::is_legal_on_wire;
use crate::model::{ConnectorId, Digest, Name, ToolId, ToolList};
use crate::policy::{Policy, Reach, Server};
use crate::protocol::names;
use crate::service::Service;
use crate::service::policy::PolicyUpdate;
use crate::store::{Event, EventKind, Namespace, ProjectId, Tx};

impl Service {
    /// Whether a process that was started as `server` says is still the one to use. It is not once the owner has
    /// changed the server, or accepted a definition that the process lacks, as after an upgrade.
    pub fn still_wants(
        &mut self,
        seat: ConnectionRef,
        (id, server): (&ConnectorId, &Server),
        has: impl Fn(&Name, Digest) -> bool,
    ) -> Result<bool> {
        self.read(|tx| {
            Ok(tx.link(seat.project, seat.connection)?.is_some()
                && tx.policy(seat.project, &Reach::Frame)?.server(id).is_ok_and(|now| now == server)
                && tx.all_accepted(seat.project, id, has)?)
        })
    }

    /// The servers that can be reached and have reported no tool, as after `apply` with no tool list.
    pub fn unlisted_servers(&mut self, project: ProjectId) -> Result<Vec<(ConnectorId, Server)>> {
        self.read(|tx| {
            let mut unlisted = Vec::new();
            for (id, server) in tx.policy(project, &Reach::Frame)?.servers() {
                if server.transport.is_some() && !tx.has_reported_tools(project, id)? {
                    unlisted.push((id.clone(), server.clone()));
                }
            }
            Ok(unlisted)
        })
    }

    /// Stands for the list that the server last reported.
    pub fn report_digest(&mut self, project: ProjectId, id: &ConnectorId) -> Result<Digest> {
        self.read(|tx| Ok(report_digest(&tx.policy(project, &Reach::Connector(id.clone()))?, id)))
    }

    /// Takes in the list of a server that was started as `server` says. Only its first list is accepted.
    ///
    /// `earlier` is the [`Self::report_digest`] from before the list was asked for. A report that was saved since
    /// may be newer than this list, so it stays.
    pub fn report_tools(
        &mut self,
        seat: ConnectionRef,
        account: &str,
        (id, server): (&ConnectorId, &Server),
        list: &ToolList,
        earlier: Digest,
    ) -> Result<()> {
        if self.read(|tx| tx.reports_exactly(seat.project, id, list))? {
            return Ok(());
        }
        self.write(|tx| {
            let asker = seat.asker(tx, account)?;
            let reach = Reach::server(id, Some(list));
            let before = tx.policy(seat.project, &reach)?;
            if report_digest(&before, id) != earlier {
                return Ok(());
            }
            let mut after = before.clone();
            match after.connectors.get_mut(id) {
                Some(connector) if connector.server.as_ref() == Some(server) => connector.report(list),
                // The list is that of a command which the owner has since replaced.
                _ => return Ok(()),
            }
            after.tidy();
            let events = changes(&before, &after).into_iter().map(|change| Event {
                tool: change.tool.as_ref().map(ToString::to_string),
                ..asker.event(EventKind::Change, change)
            });
            tx.record(seat.project, events)?;
            PolicyUpdate { reach, before, after, lists: vec![(id, list)] }.write(tx, seat.project)?;
            name_tools(tx, seat.project, |server| server == id)
        })
    }

    /// Gives a wire name to each tool that lacks one. It writes only if there is such a tool.
    pub fn name_tools(&mut self, project: ProjectId) -> Result<()> {
        let all_named = self.read(|tx| Ok(unnamed(tx, project, |_| true)?.is_empty()))?;
        if all_named { Ok(()) } else { self.write(|tx| name_tools(tx, project, |_| true)) }
    }

    /// Reads until `read` misses no wire name, and so gives `Some`. Naming looks at every tool, so it waits for a miss.
    pub(super) fn with_names<T>(
        &mut self,
        project: ProjectId,
        mut read: impl FnMut(&Tx) -> Result<Option<T>>,
    ) -> Result<T> {
        loop {
            match self.read(&mut read)? {
                Some(found) => return Ok(found),
                None => self.name_tools(project)?,
            }
        }
    }

    pub fn tool_named(&mut self, project: ProjectId, wire: &str) -> Result<Option<ToolId>> {
        let holder = self.read(|tx| tx.wire_name_holder(project, wire.trim()))?;
        Ok(holder.and_then(|(tool, exists)| exists.then_some(tool)))
    }
}

fn report_digest(policy: &Policy, id: &ConnectorId) -> Digest {
    let tools = policy.connectors.get(id).into_iter().flat_map(|server| server.tools.values());
    Digest::of(&Vec::from_iter(tools.filter_map(|entry| entry.reported).flat_map(|digest| digest.0)))
}

/// Each with its server's prefix.
fn unnamed(tx: &Tx, project: ProjectId, of: impl Fn(&ConnectorId) -> bool) -> Result<Vec<(ToolId, String)>> {
    let mut tools = Vec::new();
    for (server, reached) in tx.policy(project, &Reach::Frame)?.servers().filter(|(server, _)| of(server)) {
        let prefix = reached.prefix_for(server);
        let names = tx.unnamed_tools(Namespace { project, server, prefix: &prefix })?;
        tools.extend(names.iter().map(|name| (server.tool(name), prefix.clone())));
    }
    Ok(tools)
}

pub(super) fn name_tools(tx: &Tx, project: ProjectId, of: impl Fn(&ConnectorId) -> bool) -> Result<()> {
    let mut tools = unnamed(tx, project, of)?;
    // A tool whose name is legal as it stands has the first claim to it.
    tools.sort_by_key(|(tool, _)| !tool.name.as_str().chars().all(is_legal_on_wire));
    for (tool, prefix) in &tools {
        for wire in names::candidates(prefix, tool) {
            if tx.wire_name_holder(project, &wire)?.is_none_or(|(holder, _)| holder == *tool) {
                tx.add_wire_name(Namespace { project, server: &tool.connector, prefix }, &tool.name, &wire)?;
                break;
            }
        }
    }
    Ok(())
}
