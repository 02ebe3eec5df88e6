//! What every save shares: all or nothing, History in the same transaction, dry runs and confirmation.

use super::actor::Actor;
use super::{Service, Who};
use crate::analysis::Change;
use crate::error::{Code, Error, ErrorKind, Result};
use crate::model::Name;
use crate::store::{Durability, Event, EventKind, Tx};
use serde::Serialize;

#[derive(Debug, Clone, Copy)]
pub enum Commit<'a> {
    Now,
    /// Does all that a save does, then rolls it back.
    DryRun,
    /// Saves only if the changes are still the ones that were shown.
    IfStill(&'a [Change]),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Saved {
    pub widens: bool,
    pub changes: Vec<Change>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

impl Saved {
    pub fn new(changes: Vec<Change>, notes: Vec<String>) -> Self {
        Self { widens: changes.iter().any(|change| change.widens), changes, notes }
    }

    pub(super) fn and(mut self, more: Self) -> Self {
        self.widens |= more.widens;
        self.changes.extend(more.changes);
        self.notes.extend(more.notes);
        self
    }
}

impl Commit<'_> {
    pub fn is_dry(self) -> bool {
        matches!(self, Self::DryRun)
    }
}

impl Service {
    /// Fails as a widening save would, for a front that must know before it starts a server.
    pub fn require_person(&mut self, who: &Who, purpose: &str) -> Result<()> {
        self.read(|tx| who.actor(tx)?.require_person(tx, purpose))
    }

    pub(super) fn save(&mut self, commit: Commit, work: impl FnOnce(&Tx) -> Result<Saved>) -> Result<Saved> {
        self.transact(commit, |tx| {
            let saved = work(tx)?;
            if matches!(commit, Commit::IfStill(shown) if shown != saved.changes) {
                return Err(Error::refused(Code::PlanChanged, "the project changed after this plan was shown")
                    .hint("run the command again to see the new plan"));
            }
            Ok(saved)
        })
    }

    pub(super) fn transact<T>(&mut self, commit: Commit, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let done = if commit.is_dry() {
            self.begin_write(Durability::PowerCut).and_then(|mut tx| {
                tx.is_dry_run = true;
                work(&tx)
            })
        } else {
            self.write(work)
        };
        done.map_err(|error: Error| if error.kind == ErrorKind::Failed { error.at("nothing was saved") } else { error })
    }
}

impl Actor<'_> {
    /// Writes one History row for each change, and tells running gateways to look again.
    pub fn record_changes(&self, tx: &Tx, changes: Vec<Change>, connection: Option<&Name>) -> Result<Saved> {
        if let Some(widening) = changes.iter().find(|change| change.widens) {
            self.require_person(tx, &format!("widening {}", widening.key))?;
        }
        if !changes.is_empty() {
            let events = changes.iter().map(|change| Event {
                tool: change.tool.as_ref().map(ToString::to_string),
                connection: connection.map(ToString::to_string),
                ..self.event(EventKind::Change, change.clone().without_transport())
            });
            tx.record(self.project.id, events)?;
            tx.bump_revision(self.project.id)?;
        }
        Ok(Saved::new(changes, Vec::new()))
    }
}
