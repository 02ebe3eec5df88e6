//! Running a save, and showing its changes.

use super::context::Context;
use super::exit::{Done, Exit};
use super::global::{Confirmed, DryRun};
use super::output::{DIM, Format, Output, WARNING, paint};
use super::prompt;
use crate::analysis::{Change, Edit, transition};
use crate::error::{Code, Error, Result};
use crate::model::text::counted;
use crate::service::{Commit, Saved, Service, Who};
use clap::builder::styling::Style;
use dialoguer::console::Term;

impl Context {
    pub fn edit(&mut self, edit: &Edit, dry: DryRun) -> Done {
        self.save(dry, |service, who, commit| service.edit(who, edit, commit))
    }

    pub fn save(&mut self, dry: DryRun, work: impl Fn(&mut Service, &Who, Commit) -> Result<Saved>) -> Done {
        let saved = self.with_code(|service, who| work(service, who, dry.commit()))?;
        self.out.saved(&saved, dry);
        Ok(Exit::Done)
    }

    /// Shows the plan, asks, and saves only if the plan is still the same.
    pub fn save_confirmed(
        &mut self,
        how: Confirmed,
        work: impl Fn(&mut Service, &Who, Commit) -> Result<Saved>,
    ) -> Done {
        if how.yes || how.dry.dry_run {
            return self.save(how.dry, work);
        }
        let (service, who) = self.service()?;
        let plan = work(service, who, Commit::DryRun)?;
        if !plan.changes.is_empty() {
            self.out.plan(&plan);
            if !prompt::confirm("Save this?", "--yes")? {
                return Err(Error::refused(Code::NotConfirmed, "nothing was saved").into());
            }
        }
        let saved = self.with_code(|service, who| work(service, who, Commit::IfStill(&plan.changes)))?;
        match self.out.format {
            Format::Table if !plan.changes.is_empty() => self.out.tally(&saved, how.dry),
            _ => self.out.saved(&saved, how.dry),
        }
        Ok(Exit::Done)
    }
}

impl Output {
    pub fn changes(&mut self, changes: &[Change]) {
        if self.format == Format::Table {
            let text = change_lines(changes, self.has_colour(), &Term::stdout());
            return self.raw(text);
        }
        self.list(changes, &["Key", "Change", "Widens", "Detail"], |change| {
            let widens = if change.widens { "widens" } else { "" };
            vec![
                change.key.clone(),
                transition(&change.before, &change.after),
                widens.into(),
                change.detail.clone().unwrap_or_default(),
            ]
        });
    }

    pub fn saved(&mut self, saved: &Saved, dry: DryRun) {
        if self.is_json() {
            self.json(saved)
        } else {
            self.changes(&saved.changes)
        }
        self.notes(saved);
        self.tally(saved, dry);
    }

    /// What a person is about to confirm. It is not yet data, so it goes to standard error.
    pub fn plan(&mut self, plan: &Saved) {
        if !self.is_json() || prompt::is_possible() {
            self.raw_aside(&change_lines(&plan.changes, Self::aside_has_colour(), &Term::stderr()));
            self.notes(plan);
        }
    }

    pub fn notes(&mut self, saved: &Saved) {
        for note in &saved.notes {
            self.note(note);
        }
    }

    pub fn tally(&mut self, saved: &Saved, dry: DryRun) {
        let count = count_changes(&saved.changes);
        match (saved.changes.is_empty(), dry.dry_run) {
            _ if self.is_json() => {}
            (true, _) => self.status("Nothing to change."),
            (false, true) => self.status(format!("Dry run: {count}. Nothing was saved.")),
            (false, false) => self.status(format!("Saved {count}.")),
        }
    }
}

pub fn count_changes(changes: &[Change]) -> String {
    match changes.iter().filter(|change| change.widens).count() {
        0 => counted(changes.len(), "change"),
        wider => format!("{}, {wider} widening", counted(changes.len(), "change")),
    }
}

/// On a terminal, a line is padded only as far as still fits.
fn change_lines(changes: &[Change], colour: bool, stream: &Term) -> String {
    let columns = stream.size_checked().map(|(_, columns)| usize::from(columns));
    let width = changes.iter().map(|change| change.key.chars().count()).filter(|width| *width <= 56).max().unwrap_or(0);
    let line = |change: &Change| {
        let step = format!("  {}", transition(&change.before, &change.after));
        let detail = change.detail.as_ref().map(|detail| format!("  ({detail})")).unwrap_or_default();
        let widens = if change.widens { "  widens" } else { "" };
        let rest = step.chars().count() + detail.chars().count() + widens.len();
        let width = columns.map_or(width, |columns| width.min(columns.saturating_sub(rest)));
        paint(&[(Style::new(), &format!("{:width$}{step}", change.key)), (DIM, &detail), (WARNING, widens)], colour)
    };
    changes.iter().map(line).collect()
}
