//! Reading, verifying and pruning History.

use super::simulate::suggest;
use super::{Commit, Service, Who};
use crate::analysis::{hide_transport, transition};
use crate::error::{Code, Error, Result};
use crate::model::text::quoted;
use crate::model::{Digest, Name, Signer, Time, ToolRef};
use crate::policy::Agent;
use crate::store::{Chain, EventKind, HistoryFilter, HistoryRow, ProjectId, Tx};
use serde::Serialize;
use serde_json::{Map, Value, json};
use std::time::Duration;

/// How many rows one transaction removes. It is small, since calls wait for that transaction.
const PRUNE_BATCH: u32 = 2_000;
/// The pause between two batches, in which a waiting writer gets its turn.
const BATCH_PAUSE: Duration = Duration::from_millis(2);

#[derive(Debug, Clone, Default)]
pub struct HistoryQuery {
    pub connection: Option<Name>,
    pub tool: Option<ToolRef>,
    pub since: Option<Time>,
    /// Only rows after, or before, this number.
    pub after: Option<i64>,
    pub before: Option<i64>,
    /// Keeps only this many of the latest rows that match.
    pub limit: Option<usize>,
    /// Add the arguments of the calls that a client asked about, where the reader may see them.
    pub with_arguments: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct HistoryEntry {
    pub seq: i64,
    pub at: Time,
    pub event: EventKind,
    pub person: String,
    pub account: String,
    pub connection: Option<String>,
    pub tool: Option<String>,
    pub token: Option<String>,
    #[serde(rename = "argumentsDigest")]
    pub arguments: Option<Digest>,
    #[serde(flatten)]
    pub detail: Map<String, Value>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Verification {
    pub ok: bool,
    pub rows: i64,
    /// The last good row's number and hash, to keep elsewhere.
    pub head: String,
    pub problem: Option<String>,
}

impl From<HistoryRow> for HistoryEntry {
    fn from(HistoryRow { seq, at, event, .. }: HistoryRow) -> Self {
        let mut detail: Map<String, Value> = serde_json::from_str(&event.detail).unwrap_or_default();
        detail.shift_remove("tool");
        // Older releases recorded a server's command or URL. The hash chain keeps those rows from being rewritten.
        if let Some(key) = detail.get("key").and_then(Value::as_str).map(str::to_owned) {
            let [mut before, mut after] =
                ["before", "after"].map(|side| detail.get_mut(side).map(Value::take).unwrap_or_default());
            hide_transport(&key, &mut before, &mut after);
            detail.extend([("before".to_owned(), before), ("after".to_owned(), after)]);
        }
        let crate::store::Event { kind, person, account, connection, tool, token, arguments, .. } = event;
        Self { seq, at, event: kind, person, account, connection, tool, token, arguments, detail }
    }
}

impl HistoryEntry {
    /// What happened, on one line. Not yet escaped.
    pub fn in_words(&self) -> String {
        let field = |name: &str| self.detail.get(name).unwrap_or(&Value::Null);
        let text = |name: &str| field(name).as_str().unwrap_or_default();
        let tool = self.tool.as_deref().unwrap_or("more permission");
        let token = self.token.as_ref().map(|token| format!(" [{token}]")).unwrap_or_default();
        let with = |label: &str, value: &str| if value.is_empty() { String::new() } else { format!("{label}{value}") };
        let hook = match (self.detail.get("askedBy"), self.detail.get("arguments")) {
            (Some(_), Some(arguments)) => format!("; {} asked its person about {}", text("client"), arguments["input"]),
            (Some(_), None) => format!("; {} asked its person", text("client")),
            (None, _) => with("; by ", text("client")),
        };
        match self.event {
            EventKind::Change => {
                let widens = if field("widens") == true { " (widens)" } else { "" };
                format!("{}: {}{widens}", text("key"), transition(field("before"), field("after")))
            }
            EventKind::Call => {
                let (rule, error) = (with(" ", text("rule")), with(", ", text("error")));
                format!("{} {tool} ({}{rule}{error}){token}{hook}", text("decision"), text("step"))
            }
            EventKind::Outcome => format!("{tool}: {}{token}", text("outcome")),
            EventKind::Request | EventKind::Approved | EventKind::Declined => {
                format!("{} for {tool}{}{token}", text("kind"), with(": ", text("note")))
            }
            EventKind::Closed => format!("{tool}: {}{token}", text("reason")),
            EventKind::Login => text("what").to_owned(),
            EventKind::Pruned => format!("rows up to {}", field("through")),
        }
    }
}

impl Service {
    /// The matching rows, oldest first. Also returns the number of the project's latest row, for `--follow`.
    pub fn history(&mut self, who: &Who, query: &HistoryQuery) -> Result<(Vec<HistoryEntry>, i64)> {
        self.read(|tx| {
            let actor = who.actor(tx)?;
            let project = actor.project.id;
            let mut filter =
                HistoryFilter { after: query.after.unwrap_or(0), before: query.before, ..HistoryFilter::default() };
            // A removed connection or tool keeps its rows, so an unknown name is an error only if it has no rows.
            if let Some(name) = &query.connection {
                let link = tx.link_named(project, name)?;
                filter.connection = Some(link.as_ref().map_or(name, |link| &link.name).to_string());
                if link.is_none()
                    && !has_rows(
                        tx,
                        project,
                        HistoryFilter { connection: filter.connection.clone(), ..HistoryFilter::default() },
                    )?
                {
                    actor.link(tx, name)?;
                }
            }
            if let Some(typed) = &query.tool {
                let found = tx.policy_for_call(project, typed, &Agent::default_name())?.action();
                filter.tool = Some(found.as_ref().map_or_else(|_| typed.to_string(), |action| action.id.to_string()));
                if let Err(error) = found
                    && !has_rows(tx, project, HistoryFilter { tool: filter.tool.clone(), ..HistoryFilter::default() })?
                {
                    return Err(suggest(tx, project, typed, None, error));
                }
            }
            let mut entries = Vec::new();
            tx.history(project, &filter, |row| {
                let row = row?;
                let fits = query.since.is_none_or(|since| row.at >= since);
                entries.extend(fits.then(|| HistoryEntry::from(row)));
                Ok(fits && query.limit.is_none_or(|limit| entries.len() < limit))
            })?;
            if query.with_arguments {
                let may_sign = Signer::Editor.admits(actor.member.access.role);
                for entry in
                    entries.iter_mut().filter(|entry| may_sign || entry.person == actor.member.person.name.as_str())
                {
                    entry
                        .detail
                        .extend(tx.prompt_arguments(project, entry.seq)?.map(|kept| ("arguments".to_owned(), kept)));
                }
            }
            entries.reverse();
            Ok((entries, tx.history_head(project)?.seq))
        })
    }

    /// Walks the chain. `kept` is a head printed earlier, which must still be on it.
    pub fn verify_history(&mut self, who: &Who, kept: Option<&str>) -> Result<Verification> {
        let kept = kept.map(parse_head).transpose()?;
        self.read(|tx| {
            let project = who.actor(tx)?.project.id;
            let base = tx.history_base(project)?;
            let (mut at, mut problem, mut pruned_through) = (base, None, 0);
            let mut kept_found = kept.is_none_or(|kept| kept == base);
            tx.history(project, &HistoryFilter { oldest_first: true, ..HistoryFilter::default() }, |row| {
                match row {
                    Ok(row) if row.seq != at.seq + 1 => problem = Some(format!("row {} is missing", at.seq + 1)),
                    Ok(row) if at.then(row.at, &row.event).hash == row.hash => {
                        at = Chain { seq: row.seq, hash: row.hash };
                        kept_found |= kept == Some(at);
                        if row.event.kind == EventKind::Pruned {
                            let through = HistoryEntry::from(row).detail.get("through").and_then(Value::as_i64);
                            pruned_through = pruned_through.max(through.unwrap_or(0));
                        }
                    }
                    _ => problem = Some(format!("row {} was edited", at.seq + 1)),
                }
                Ok(problem.is_none())
            })?;
            let head = tx.history_head(project)?;
            let problem = problem.or_else(|| match kept {
                _ if at != head => Some(format!("the rows after {} were removed or replaced", at.seq.min(head.seq))),
                _ if base.seq > pruned_through => {
                    Some(format!("the rows up to {} were removed, and not by pruning", base.seq))
                }
                Some(kept) if kept.seq < base.seq => {
                    Some(format!("row {} has been pruned, so that head cannot be checked", kept.seq))
                }
                Some(kept) if !kept_found => Some(format!("row {} is not the one that the kept head names", kept.seq)),
                _ => None,
            });
            let head = format!("{}:{}", at.seq, data_encoding::HEXLOWER.encode(&at.hash.0));
            Ok(Verification { ok: problem.is_none(), rows: at.seq - base.seq, head, problem })
        })
    }

    /// Removes the oldest rows, up to the first that is not before `before`, and says how many.
    pub fn prune_history(&mut self, who: &Who, before: Time, commit: Commit) -> Result<i64> {
        let (project, base, cuts) = self.read(|tx| {
            let actor = who.actor(tx)?;
            let project = actor.owner("prune History")?.project.id;
            if !commit.is_dry() {
                actor.require_person(tx, "pruning History")?;
            }
            let (mut cuts, mut rows) = (Vec::new(), 0);
            tx.history(project, &HistoryFilter { oldest_first: true, ..HistoryFilter::default() }, |row| {
                let row = row?;
                if row.at < before {
                    cuts.truncate(rows / PRUNE_BATCH as usize);
                    cuts.push(Chain { seq: row.seq, hash: row.hash });
                    rows += 1;
                }
                Ok(row.at < before)
            })?;
            Ok((project, tx.history_base(project)?, cuts))
        })?;
        let through = cuts.last().map_or(base.seq, |last| last.seq);
        if !commit.is_dry() {
            self.erase_remains()?;
        }
        if commit.is_dry() || cuts.is_empty() {
            return Ok(through - base.seq);
        }
        // The pruning is recorded before any row goes, so that the chain verifies after every batch.
        self.write(|tx| {
            let actor = who.actor(tx)?;
            tx.record(project, [actor.owner("prune History")?.event(EventKind::Pruned, json!({ "through": through }))])
        })?;
        for cut in cuts {
            self.write(
                |tx| if tx.history_base(project)?.seq < cut.seq { tx.prune_history(project, cut) } else { Ok(()) },
            )?;
            std::thread::sleep(BATCH_PAUSE);
        }
        Ok(through - base.seq)
    }

    /// Erases what removed projects left, a batch at a time, so that other projects' calls go on.
    pub(super) fn erase_remains(&mut self) -> Result<()> {
        let mut done = 0;
        while let Some(last) = self.write(|tx| tx.erase_removed_projects(done, PRUNE_BATCH))? {
            done = last;
            std::thread::sleep(BATCH_PAUSE);
        }
        while self.write(|tx| tx.remove_orphaned_history(PRUNE_BATCH))? {
            std::thread::sleep(BATCH_PAUSE);
        }
        Ok(())
    }
}

fn has_rows(tx: &Tx, project: ProjectId, filter: HistoryFilter) -> Result<bool> {
    let mut any = false;
    tx.history(project, &filter, |_| {
        any = true;
        Ok(false)
    })?;
    Ok(any)
}

fn parse_head(text: &str) -> Result<Chain> {
    let head = text
        .trim()
        .split_once(':')
        .and_then(|(seq, hash)| Some(Chain { seq: seq.parse().ok()?, hash: hash.parse().ok()? }));
    head.ok_or_else(|| {
        Error::input(Code::InvalidHead, format!("{} is not a head", quoted(text)))
            .hint("give it as `history verify` printed it: ROW:HASH")
    })
}
