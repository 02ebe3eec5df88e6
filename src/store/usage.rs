//! What limits have counted, and which tools have lately run. It is kept apart from History, which can be pruned.

use super::values::{Json, json};
use super::{PersonId, ProjectId, Tx};
use crate::error::Result;
use crate::model::{Decimal, Name, Period, Time, ToolId};
use crate::policy::Limit;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};

impl FromSql for Decimal {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::from_stored(value.as_str()?).ok_or_else(|| FromSqlError::Other("a count cannot be read".into()))
    }
}

/// Whose runs an `after` goes by.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub project: ProjectId,
    pub person: PersonId,
    /// `None` for a what-if agent, which has run nothing.
    pub agent: Option<&'a Name>,
}

const ONE_COUNT: &str = "FROM limit_counts WHERE project = ?1 AND rule = ?2 AND measure = ?3";

impl Tx<'_> {
    fn start_of(&self, window: Period) -> Time {
        self.now.plus_seconds(-window.seconds())
    }

    fn last_total(&self, project: ProjectId, rule: &Name, limit: &Limit) -> Result<(Time, Decimal)> {
        let sql = format!("SELECT at, total_after {ONE_COUNT} ORDER BY at DESC LIMIT 1");
        let last = self.maybe(&sql, (project, rule.key(), limit.measure()), |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(last.unwrap_or_default())
    }

    /// How much of a limit is used now.
    pub fn spent(&self, project: ProjectId, rule: &Name, limit: &Limit) -> Result<Decimal> {
        let sql = format!("SELECT total_before {ONE_COUNT} AND at > ?4 ORDER BY at LIMIT 1");
        let window = (project, rule.key(), limit.measure(), self.start_of(limit.per));
        let Some(first) = self.maybe(&sql, window, |row| row.get(0))? else { return Ok(Decimal::default()) };
        Ok(&self.last_total(project, rule, limit)?.1 - &first)
    }

    pub fn spend(&self, project: ProjectId, rule: &Name, limit: &Limit, amount: &Decimal) -> Result<()> {
        let (key, measure) = (rule.key(), limit.measure());
        self.run(&format!("DELETE {ONE_COUNT} AND at <= ?4"), (project, key, &measure, self.start_of(limit.per)))?;
        let (last, total) = self.last_total(project, rule, limit)?;
        // The totals must rise with `at`, even if the clock has gone back.
        let row = (project, key, measure, last.max(self.now), total.to_string(), (&total + amount).to_string());
        let sql = "INSERT INTO limit_counts VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET total_after = excluded.total_after";
        self.run(sql, row).map(drop)
    }

    /// Each tool that ran within the window, with the tool that it was like.
    pub fn runs_within(&self, runner: Runner, window: Period) -> Result<Vec<(ToolId, Option<ToolId>)>> {
        let sql =
            "SELECT tool, like_tool FROM recent_runs WHERE project = ?1 AND person = ?2 AND agent = ?3 AND at > ?4";
        let Runner { project, person, agent } = runner;
        self.all(sql, (project, person, agent.map(Name::key), self.start_of(window)), |row| {
            Ok((json(row, 0)?, json(row, 1)?))
        })
    }

    pub fn note_run(&self, runner: Runner, tool: &ToolId, like: Option<&ToolId>) -> Result<()> {
        let sql = "INSERT INTO recent_runs VALUES (?, ?, ?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET like_tool = excluded.like_tool, at = max(at, excluded.at)";
        self.run(sql, (runner.project, runner.person, runner.agent.map(Name::key), Json(tool), Json(like), self.now))
            .map(drop)
    }

    /// Counts outlive their rule, so that removing it and adding it again resets nothing. They go once no window could reach them.
    pub(super) fn drop_old_usage(&self, project: ProjectId) -> Result<()> {
        for table in ["limit_counts", "recent_runs"] {
            self.run(
                &format!("DELETE FROM {table} WHERE project = ?1 AND at <= ?2"),
                (project, self.start_of(Period::LONGEST)),
            )?;
        }
        Ok(())
    }
}
