//! What servers report, and the wire names of their tools.

use super::ConnectionRef;
use crate::analysis::changes;
use crate::config::Config;
use crate::credentials::ServerSetup;
use crate::error::Result;
use crate::inventory::{ReportedTools, reported_tools};
use crate::model::text::is_legal_on_wire;
use crate::model::{ConnectorId, Digest, ToolId, ToolList};
use crate::protocol::names;
use crate::service::Service;
use crate::service::policy::PolicyUpdate;
use crate::store::{Event, EventKind, Namespace, ProjectId, Tx};

impl Service {
    /// The servers that can be reached and have reported no tool, as after `apply` with no tool list.
    pub fn unlisted_servers(&mut self, project: ProjectId) -> Result<Vec<(ConnectorId, ServerSetup)>> {
        let config = self.read(|tx| tx.config(project))?;
        let unlisted =
            config.policy.servers().filter(|(id, server)| server.transport.is_some() && !config.has_reported_tools(id));
        unlisted.map(|(id, _)| Ok((id.clone(), config.server(id)?))).collect()
    }

    /// A digest of the list that the server last reported.
    pub fn report_digest(&mut self, project: ProjectId, id: &ConnectorId) -> Result<Digest> {
        self.read(|tx| Ok(report_digest(&tx.reported_tools(project, id)?)))
    }

    /// Takes in the list of a server that was started as `server` says. Only its first list is accepted.
    ///
    /// `earlier` is the [`Self::report_digest`] from before the list was asked for. A report that was saved since
    /// may be newer than this list, so it stays.
    pub fn report_tools(
        &mut self,
        connection: ConnectionRef,
        account: &str,
        (id, server): (&ConnectorId, &ServerSetup),
        list: &ToolList,
        earlier: Digest,
    ) -> Result<()> {
        let known = self.read(|tx| tx.reported_tools(connection.project, id))?;
        // An empty list may be the first, and that must be recorded.
        if !known.is_empty() && known == reported_tools(list) {
            return Ok(());
        }
        self.write(|tx| {
            let requester = connection.requester(tx, account)?;
            let before = tx.config(connection.project)?;
            // The owner may have replaced the command that gave this list.
            if before.server(id).ok().as_ref() != Some(server)
                || report_digest(&tx.reported_tools(connection.project, id)?) != earlier
            {
                return Ok(());
            }
            let mut after = before.clone();
            after.report(id, list);
            let events = changes(&before, &after).into_iter().map(|change| Event {
                tool: change.tool.as_ref().map(ToString::to_string),
                ..requester.event(EventKind::Change, change)
            });
            tx.record(connection.project, events)?;
            let update = PolicyUpdate { before, after, lists: vec![(id, list)] };
            update.write(tx, connection.project)?;
            name_tools(tx, connection.project, &update.after)
        })
    }

    /// Gives a wire name to each tool that lacks one. It writes only if there is such a tool.
    pub fn name_tools(&mut self, project: ProjectId) -> Result<()> {
        let all_named = self.read(|tx| Ok(unnamed(tx, project, &tx.config(project)?)?.is_empty()))?;
        if all_named { Ok(()) } else { self.write(|tx| name_tools(tx, project, &tx.config(project)?)) }
    }

    /// `read` gives `None` when it meets a tool that has no wire name yet. Then the tools are named, and it runs again.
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

fn report_digest(list: &ReportedTools) -> Digest {
    Digest::of(&Vec::from_iter(list.values().flat_map(|digest| digest.0)))
}

/// The reported tools that have no wire name yet, each with its server's prefix.
fn unnamed(tx: &Tx, project: ProjectId, config: &Config) -> Result<Vec<(ToolId, String)>> {
    let mut tools = Vec::new();
    for (server, list) in &config.inventory {
        let prefix = config.policy.server(server)?.prefix_for(server);
        let named = tx.wire_names(Namespace { project, server, prefix: &prefix })?;
        tools.extend(
            list.keys().filter(|name| !named.contains_key(name)).map(|name| (server.tool(name), prefix.clone())),
        );
    }
    Ok(tools)
}

pub(super) fn name_tools(tx: &Tx, project: ProjectId, config: &Config) -> Result<()> {
    let mut tools = unnamed(tx, project, config)?;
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
