//! A connection's tool list, and whether it has changed, at a cost that grows with the change and not with the project.
//!
//! No call is decided on any of this.

use super::ConnectionRef;
use super::offers::{Viewer, is_listed};
use crate::error::Result;
use crate::guard::{Action, Caller, decide};
use crate::model::{ConnectorId, Digest, ScopeName, ToolId};
use crate::policy::{Agent, Settings};
use crate::service::Service;
use crate::store::{Stamp, Tx};
use serde_json::value::RawValue;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// What a project's servers offer at one moment, to whichever connection.
#[derive(Default)]
pub struct ToolIndex(BTreeMap<ConnectorId, (Stamp, Arc<Stock>)>);

/// One server's tools with their wire names, and every scope that any of them needs.
#[derive(Default, PartialEq)]
struct Stock {
    tools: Vec<(Box<str>, Action)>,
    scopes: BTreeSet<ScopeName>,
    has_reported: bool,
}

/// What the guard reads of one connection at one moment.
pub struct View {
    pub revision: i64,
    agent: Agent,
    usable: Arc<BTreeSet<ScopeName>>,
    settings: Settings,
}

impl Service {
    /// Brings `roster` up to the same moment.
    pub fn view(&mut self, seat: ConnectionRef, roster: &mut Arc<ToolIndex>) -> Result<View> {
        self.with_names(seat.project, |tx| View::take(tx, seat, roster))
    }

    /// Visits the listed tools that come after `last`, each with its wire name and its server's JSON, until `visit`
    /// answers `false`. Gives the revision at which they are so.
    pub fn list(
        &mut self,
        seat: ConnectionRef,
        mut roster: Arc<ToolIndex>,
        last: Option<&ToolId>,
        mut visit: impl FnMut(&ToolId, &str, &RawValue) -> bool,
    ) -> Result<i64> {
        self.with_names(seat.project, |tx| {
            let Some(view) = View::take(tx, seat, &mut roster)? else { return Ok(None) };
            for tool @ (_, Action { id, .. }) in roster.tools_after(last) {
                if let Some((wire, Some(digest))) = view.entry(tool)
                    && let Some(definition) = tx.definition(seat.project, id, digest)?
                    && !visit(id, wire, &definition.json)
                {
                    break;
                }
            }
            Ok(Some(view.revision))
        })
    }
}

impl ToolIndex {
    /// Whether any server has yet to say what its tools are.
    pub fn has_gaps(&self) -> bool {
        self.0.values().any(|(_, stock)| !stock.has_reported)
    }

    fn tools_after(&self, last: Option<&ToolId>) -> impl Iterator<Item = &(Box<str>, Action)> {
        self.0.values().flat_map(move |(_, stock)| {
            &stock.tools[stock.tools.partition_point(|(_, action)| Some(&action.id) <= last)..]
        })
    }

    /// `None` if a tool has no wire name yet.
    fn renewed(&self, viewer: &Viewer, stamps: BTreeMap<ConnectorId, Stamp>) -> Result<Option<Self>> {
        let mut servers = BTreeMap::new();
        for (id, stamp) in stamps {
            let stock = match self.0.get(&id) {
                Some((known, stock)) if *known == stamp => stock.clone(),
                _ if viewer.has_unnamed_tools(&id)? => return Ok(None),
                old => {
                    let stock = Arc::new(Stock::of(viewer, &id)?);
                    old.map(|(_, old)| old.clone()).filter(|old| *old == stock).unwrap_or(stock)
                }
            };
            servers.insert(id, (stamp, stock));
        }
        Ok(Some(Self(servers)))
    }
}

impl Stock {
    fn of(viewer: &Viewer, server: &ConnectorId) -> Result<Self> {
        let mut stock = Self { has_reported: viewer.tx.has_reported_tools(viewer.project, server)?, ..Self::default() };
        viewer.walk(server, |offer| {
            stock.scopes.extend(offer.case.action.scopes());
            stock.tools.push((offer.wire.into(), offer.case.action.clone()));
        })?;
        stock.tools.shrink_to_fit();
        Ok(stock)
    }
}

impl View {
    /// `None` if a tool has no wire name yet.
    fn take(tx: &Tx, seat: ConnectionRef, roster: &mut Arc<ToolIndex>) -> Result<Option<Self>> {
        let viewer = Viewer::new(tx, seat)?;
        let stamps = tx.stamps(seat.project)?;
        if !stamps.iter().eq(roster.0.iter().map(|(id, (stamp, _))| (id, stamp))) {
            let Some(renewed) = roster.renewed(&viewer, stamps)? else { return Ok(None) };
            *roster = Arc::new(renewed);
        }
        let agent = viewer.agent()?.1.clone();
        let Viewer { revision, assistant, frame, .. } = viewer;
        Ok(Some(Self { revision, agent, usable: assistant.usable, settings: frame.settings }))
    }

    fn entry<'t>(&self, (wire, action): &'t (Box<str>, Action)) -> Option<(&'t str, Option<Digest>)> {
        let caller = Caller { scopes: Some(&self.usable), ..Caller::agent(&self.agent) };
        is_listed(decide(action, caller, &self.settings)).then_some((wire, action.definition))
    }
}

/// The guard is asked only about tools that differ, or that a scope or `forbids` entry of just one view bears on.
pub fn lists_differ((old_roster, old): (&ToolIndex, &View), (new_roster, new): (&ToolIndex, &View)) -> bool {
    let scopes = Vec::from_iter(old.usable.symmetric_difference(&new.usable));
    let patterns = Vec::from_iter(old.agent.forbids.symmetric_difference(&new.agent.forbids));
    let none = Arc::default();
    let differs = |id: &ConnectorId| {
        let [was, is] = [old_roster, new_roster].map(|roster| roster.0.get(id).map_or(&none, |(_, stock)| stock));
        if Arc::ptr_eq(was, is) && !scopes.iter().any(|scope| is.scopes.contains(scope)) {
            let covered = |pattern| is.tools.iter().filter(move |(_, action)| action.is_covered_by(pattern));
            return patterns.iter().copied().flat_map(covered).any(|tool| old.entry(tool) != new.entry(tool));
        }
        !was.tools.iter().filter_map(|tool| old.entry(tool)).eq(is.tools.iter().filter_map(|tool| new.entry(tool)))
    };
    old_roster.0.keys().chain(new_roster.0.keys().filter(|id| !old_roster.0.contains_key(id))).any(differs)
}
