//! Pausing and resuming a project, an agent or a connection.

use super::actor::Actor;
use super::{Commit, Saved, Service, Who, policy};
use crate::analysis::Change;
use crate::error::{Code, Error, Result};
use crate::guard::{Pause, PauseTarget};
use crate::model::{Role, limits};
use crate::store::Tx;

impl Service {
    pub fn pauses(&mut self, who: &Who) -> Result<Vec<Pause>> {
        self.read(|tx| tx.pauses(who.actor(tx)?.project.id))
    }

    /// Takes no code and has no rate limit, so that nothing stands in its way during an incident.
    pub fn pause(&mut self, who: &Who, target: &PauseTarget, reason: Option<&str>, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| {
            let actor = who.actor(tx)?;
            let by = actor.member.person.name.clone();
            if actor.member.access.role < Role::Editor {
                return Err(Error::refused(
                    Code::NotAnEditor,
                    format!("only an owner or editor can pause, and {by} is a viewer"),
                )
                .hint("ask one of them; `permitctl member list` names them"));
            }
            // A long reason is cut rather than refused, for the same reason.
            let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
            let reason = reason.map(|reason| reason[..reason.floor_char_boundary(limits::NOTE_BYTES)].to_owned());
            let pause = Pause { target: actor.existing(tx, target)?, by, at: tx.now, reason };
            if !tx.add_pause(actor.project.id, &pause)? {
                return Ok(Saved::default());
            }
            let change = Change::new(key(&pause.target), "running", "paused", false);
            actor.record_pause(tx, &pause.target, change.detail(pause.reason.unwrap_or_default()))
        })
    }

    /// Lifts that one pause, and names any others that still hold.
    pub fn resume(&mut self, who: &Who, target: &PauseTarget, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| {
            let actor = who.actor(tx)?;
            let project = actor.owner("resume it")?.project.id;
            let saved = match tx.remove_pause(project, target)? {
                true => actor.record_pause(tx, target, Change::new(key(target), "paused", "running", true))?,
                false => actor.existing(tx, target).map(|_| Saved::default())?,
            };
            let others = tx.pauses(project)?.into_iter().map(|pause| format!("{} is still paused", pause.target));
            Ok(saved.and(Saved::new(Vec::new(), others.collect())))
        })
    }
}

impl Actor<'_> {
    /// The target as the project spells it. A misspelt name must be an error, or it would pause nothing.
    fn existing(&self, tx: &Tx, target: &PauseTarget) -> Result<PauseTarget> {
        Ok(match target {
            PauseTarget::Project => PauseTarget::Project,
            PauseTarget::Agent(name) => PauseTarget::Agent(policy::agent(tx, self.project.id, Some(name))?.0),
            PauseTarget::Connection(name) => PauseTarget::Connection(self.link(tx, name)?.name),
        })
    }

    fn record_pause(&self, tx: &Tx, target: &PauseTarget, change: Change) -> Result<Saved> {
        let connection = if let PauseTarget::Connection(name) = target { Some(name) } else { None };
        self.record_changes(tx, vec![change], connection)
    }
}

fn key(target: &PauseTarget) -> String {
    match target {
        PauseTarget::Project => "pause".to_owned(),
        PauseTarget::Agent(name) => format!("agents.{name}.pause"),
        PauseTarget::Connection(name) => format!("connections.{name}.pause"),
    }
}
