//! History: one hash chain for each project.

use super::values::text_column;
use super::{ProjectId, Tx};
use crate::error::Result;
use crate::model::{Digest, Time, keyword};
use rusqlite::Row;
use serde::Serialize;
use std::borrow::Borrow;

const SEQ_BITS: u32 = 40;
const LAST_SEQ: i64 = (1 << SEQ_BITS) - 1;
/// How many of a tool's latest rows are searched for an unsigned run. Signed runs have an index.
const RECENT_ROWS: u32 = 200;

keyword! {
    EventKind, "event", UnknownEvent {
        Change = "change", Request = "request", Approved = "approved", Declined = "declined", Closed = "closed",
        Call = "call", Outcome = "outcome", Login = "login", Pruned = "pruned",
    }
}
text_column!(EventKind);

/// Something that happened. It never holds an argument's value, a secret or a whole token.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub kind: EventKind,
    pub person: String,
    /// The OS account of the process that wrote the row.
    pub account: String,
    pub connection: Option<String>,
    pub tool: Option<String>,
    pub token: Option<String>,
    /// A keyed digest.
    pub arguments: Option<Digest>,
    /// The call was let through.
    pub ran: bool,
    /// A JSON object.
    pub detail: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HistoryRow {
    pub seq: i64,
    pub at: Time,
    pub event: Event,
    pub hash: Digest,
}

/// A point in a chain: a row's number and its hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Chain {
    pub seq: i64,
    pub hash: Digest,
}

#[derive(Debug, Clone, Default)]
pub struct HistoryFilter {
    pub connection: Option<String>,
    pub tool: Option<String>,
    /// Only rows after this number.
    pub after: i64,
    /// Only rows before this number.
    pub before: Option<i64>,
    pub oldest_first: bool,
}

impl Chain {
    /// The point that follows this one, once `event` is added at `at`.
    #[must_use]
    pub fn then(self, at: Time, event: &Event) -> Self {
        let Event { kind, person, account, connection, tool, token, arguments, ran, detail } = event;
        let [connection, tool, token] =
            [connection, tool, token].map(|text| text.as_deref().unwrap_or("\0").as_bytes());
        let seq = self.seq + 1;
        let hash = Digest::of_parts(&[
            &self.hash.0,
            &seq.to_le_bytes(),
            &at.0.to_le_bytes(),
            kind.as_str().as_bytes(),
            person.as_bytes(),
            account.as_bytes(),
            connection,
            tool,
            token,
            arguments.as_ref().map_or(&[], |digest| &digest.0),
            &[u8::from(*ran)],
            detail.as_bytes(),
        ]);
        Self { seq, hash }
    }
}

fn row_id(project: ProjectId, seq: i64) -> i64 {
    (project.0 << SEQ_BITS) + seq.clamp(0, LAST_SEQ)
}

fn all_rows(project: ProjectId) -> (i64, i64) {
    (row_id(project, 0), row_id(project, LAST_SEQ))
}

const COLUMNS: &str = "id, at, event, person, account, connection, tool, token, arguments, ran, detail, hash";

fn history_row(row: &Row) -> rusqlite::Result<HistoryRow> {
    let event = Event {
        kind: row.get(2)?,
        person: row.get(3)?,
        account: row.get(4)?,
        connection: row.get(5)?,
        tool: row.get(6)?,
        token: row.get(7)?,
        arguments: row.get(8)?,
        ran: row.get(9)?,
        detail: row.get(10)?,
    };
    Ok(HistoryRow { seq: row.get::<_, i64>(0)? & LAST_SEQ, at: row.get(1)?, event, hash: row.get(11)? })
}

fn chain(row: &Row) -> rusqlite::Result<Chain> {
    Ok(Chain { seq: row.get(0)?, hash: row.get(1)? })
}

impl Tx<'_> {
    pub fn history_head(&self, project: ProjectId) -> Result<Chain> {
        self.one("SELECT head_seq, head_hash FROM projects WHERE id = ?1", [project], chain)
    }

    /// The last row that was pruned: where verifying starts.
    pub fn history_base(&self, project: ProjectId) -> Result<Chain> {
        self.one("SELECT base_seq, base_hash FROM projects WHERE id = ?1", [project], chain)
    }

    /// Appends the events, and gives the number of the last one.
    pub fn record(&self, project: ProjectId, events: impl IntoIterator<Item: Borrow<Event>>) -> Result<i64> {
        let mut head = self.history_head(project)?;
        for event in events {
            head = head.then(self.now, event.borrow());
            let Event { kind, person, account, connection, tool, token, arguments, ran, detail } = event.borrow();
            let id = row_id(project, head.seq);
            self.run(
                "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (id, self.now, kind, person, account, connection, tool, token, arguments, ran, detail, head.hash),
            )?;
        }
        self.run("UPDATE projects SET head_seq = ?2, head_hash = ?3 WHERE id = ?1", (project, head.seq, head.hash))?;
        Ok(head.seq)
    }

    /// Visits rows until `visit` answers `false`. A row that cannot be read is handed over as its error.
    pub fn history(
        &self,
        project: ProjectId,
        filter: &HistoryFilter,
        mut visit: impl FnMut(Result<HistoryRow>) -> Result<bool>,
    ) -> Result<()> {
        let test = |value: &Option<String>, column, slot| match value {
            Some(_) => format!("{column} = ?{slot}"),
            None => format!("?{slot} IS NULL"),
        };
        let (connection, tool) = (test(&filter.connection, "connection", 3), test(&filter.tool, "tool", 4));
        let order = if filter.oldest_first { "ASC" } else { "DESC" };
        let sql = format!(
            "SELECT {COLUMNS} FROM history WHERE id > ?1 AND id < ?2 AND {connection} AND {tool} ORDER BY id {order}"
        );
        let params = (
            row_id(project, filter.after),
            row_id(project, filter.before.unwrap_or(LAST_SEQ)),
            &filter.connection,
            &filter.tool,
        );
        self.each(&sql, params, |row| visit(history_row(row).map_err(Into::into)))
    }

    /// The latest row that says a call with these arguments was let through, or how it ended.
    pub fn last_run(&self, project: ProjectId, tool: &str, arguments: Digest) -> Result<Option<HistoryRow>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM history WHERE id = (SELECT max(id) FROM (
               SELECT max(id) AS id FROM history INDEXED BY history_signed_runs
                 WHERE ran AND token IS NOT NULL AND arguments = ?4 AND tool = ?3 AND id > ?1 AND id < ?2
               UNION ALL SELECT id FROM (
                 SELECT id, ran, arguments FROM history INDEXED BY history_by_tool
                   WHERE tool = ?3 AND id > ?1 AND id < ?2 ORDER BY id DESC LIMIT {RECENT_ROWS}
               ) WHERE ran AND arguments = ?4))"
        );
        self.maybe(&sql, (row_id(project, 0), row_id(project, LAST_SEQ), tool, arguments), history_row)
    }

    /// Removes the rows up to `base`, which verifying then starts from.
    pub fn prune_history(&self, project: ProjectId, base: Chain) -> Result<()> {
        self.run("DELETE FROM history WHERE id BETWEEN ?1 AND ?2", (row_id(project, 0), row_id(project, base.seq)))?;
        self.run("UPDATE projects SET base_seq = ?2, base_hash = ?3 WHERE id = ?1", (project, base.seq, base.hash))
            .map(drop)
    }

    /// Removes up to `most` rows of projects that are gone, and says whether there were any.
    pub fn remove_orphaned_history(&self, most: u32) -> Result<bool> {
        let mut done = 0;
        let next_project = format!("SELECT id >> {SEQ_BITS} FROM history WHERE id > ?1 ORDER BY id LIMIT 1");
        while let Some(project) = self.maybe(&next_project, [done], |row| row.get(0))? {
            if self.project(project)?.is_none() {
                let sql = "DELETE FROM history WHERE id IN (SELECT id FROM history WHERE id > ?1 AND id < ?2 LIMIT ?3)";
                let (first, last) = all_rows(project);
                return Ok(self.run(sql, (first, last, most))? > 0);
            }
            done = row_id(project, LAST_SEQ);
        }
        Ok(false)
    }
}
