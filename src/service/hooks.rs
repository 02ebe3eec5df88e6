//! Setting a project up for coding agents' hooks, and recording how their calls ended.

use super::actor::Actor;
use super::policy::PolicyUpdate;
use super::projects::add_first_project;
use super::{Commit, HistoryEntry, Saved, Service, Who};
use crate::analysis::{Change, RuleEdit, compare};
use crate::clients::hook::{CodingClient, Translation};
use crate::config::Config;
use crate::error::Result;
use crate::model::{Digest, Json, Name, Time};
use crate::policy_file;
use crate::store::{Durability, Event, EventKind, HistoryFilter, HistoryRow, ProjectId, Tx};
use serde_json::json;

/// How far back History is searched for a call whose outcome has come, or for a client's latest call.
const RECENT_ROWS: usize = 5_000;

/// The policy with an agent for this client, and with the starter rules unless it already has the connector `coding`.
fn with_client(config: &Config, client: CodingClient) -> Result<Config> {
    let (starter, policy, mut after) = (policy_file::starter()?, &config.policy, config.policy.clone());
    let is_new = starter.connectors.keys().all(|id| !policy.connectors.contains_key(id));
    for (id, connector) in starter.connectors {
        let tools = &mut after.connectors.entry(id).or_default().tools;
        for (name, entry) in connector.tools {
            tools.entry(name).or_insert(entry);
        }
    }
    for (name, rule) in starter.rules.into_iter().filter(|_| is_new) {
        after.rules.entry(name).or_insert(rule);
    }
    after.agents.entry(client.as_str().parse()?).or_default();
    Ok(Config { policy: after, ..config.clone() })
}

fn hook_change(client: CodingClient, is_installed: bool) -> Change {
    let (before, after) = if is_installed { (None, Some("installed")) } else { (Some("installed"), None) };
    Change::new(format!("hooks.{client}"), before, after, !is_installed)
}

/// What [`Service::install_hook`] saves where there is no store yet.
pub fn first_install(project: &Name, client: CodingClient) -> Result<Saved> {
    let before = Config::default();
    let mut changes = vec![Change::new("project", (), project, false)];
    changes.extend(compare(&before, &with_client(&before, client)?, &[]).changes);
    changes.push(hook_change(client, true));
    Ok(Saved::new(changes, Vec::new()))
}

impl Actor<'_> {
    fn update_policy(&self, tx: &Tx, commit: Commit, edit: impl FnOnce(&Config) -> Result<Config>) -> Result<Saved> {
        let before = tx.config(self.project.id)?;
        let after = edit(&before)?;
        if after == before {
            return Ok(Saved::default());
        }
        PolicyUpdate { before, after, lists: Vec::new() }.save(tx, self.owner("change permissions")?, commit)
    }

    fn set_hook(&self, tx: &Tx, client: CodingClient, is_installed: bool) -> Result<Saved> {
        let has_changed = tx.set_hook(self.project.id, client.as_str(), is_installed)?;
        self.record_changes(tx, has_changed.then(|| hook_change(client, is_installed)).into_iter().collect(), None)
    }
}

impl Service {
    /// Adds what a client's hook needs. A store with no project gets one named `first_project`.
    pub fn install_hook(
        &mut self,
        who: &Who,
        first_project: &Name,
        client: CodingClient,
        commit: Commit,
    ) -> Result<Saved> {
        self.save(commit, |tx| {
            let made = if tx.projects()?.is_empty() {
                add_first_project(tx, who, first_project, None)?
            } else {
                Saved::default()
            };
            let actor = who.actor(tx)?;
            let saved = actor.update_policy(tx, commit, |config| with_client(config, client))?;
            Ok(made.and(saved).and(actor.set_hook(tx, client, true)?))
        })
    }

    pub fn uninstall_hook(&mut self, who: &Who, client: CodingClient, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| who.actor(tx)?.set_hook(tx, client, false))
    }

    /// Adds imported rules beside those that the project has. None replaces another, and none is added twice.
    pub fn import_rules(&mut self, who: &Who, translation: &Translation, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| {
            who.actor(tx)?.update_policy(tx, commit, |before| {
                let mut after = before.clone();
                for (name, rule) in &translation.rules {
                    let numbered = |number| if number == 1 { name.parse() } else { format!("{name}-{number}").parse() };
                    let free = (1..)
                        .map(numbered)
                        .find(|name| !name.as_ref().is_ok_and(|name| after.policy.rules.contains_key(name)));
                    let name: Name = free.unwrap_or_else(|| name.parse())?;
                    let member = |key| Some((key, Json::parse(&rule.get(key)?.to_string())?.to_owned_tree()));
                    let set = ["tool", "agent", "when", "state"].into_iter().filter_map(member).collect();
                    let rule = RuleEdit { name: name.clone(), is_new: true, unset: Vec::new(), set }.apply(&after)?;
                    if !before.policy.rules.values().any(|known| *known == rule) {
                        after.policy.rules.insert(name, rule);
                    }
                }
                Ok(after)
            })
        })
    }

    /// Records how a call ended, if History has that call and no outcome for it yet.
    pub fn record_hook_outcome(&mut self, who: &Who, call_key: Digest, succeeded: bool) -> Result<()> {
        let tx = self.begin_write(Durability::KilledProcess)?;
        let project = who.actor(&tx)?.project.id;
        let key = shown_key(call_key, &tx.digest_key()?);
        // Without ids from the client, equal calls have equal keys, and each outcome belongs to one of them.
        let mut ended = Vec::new();
        let call = latest_row(&tx, project, &key, |row| {
            let entry = HistoryEntry::from(row.clone());
            ended.extend(entry.detail.get("call").and_then(serde_json::Value::as_i64));
            let may_have_run = row.event.ran || entry.detail.contains_key("askedBy");
            row.event.kind == EventKind::Call && may_have_run && !ended.contains(&row.seq)
        })?;
        if let Some(HistoryRow { seq, event, .. }) = call {
            let detail = json!({ "outcome": if succeeded { "ok" } else { "error" }, "call": seq, "callKey": key });
            tx.record(project, [Event { kind: EventKind::Outcome, ran: true, detail: detail.to_string(), ..event }])?;
        }
        tx.commit()
    }

    /// When this client's hook was last asked about a call, if that was lately.
    pub fn last_hook_call(&mut self, who: &Who, client: CodingClient) -> Result<Option<Time>> {
        self.read(|tx| {
            let mark = format!(r#""client":"{client}""#);
            let row = latest_row(tx, who.actor(tx)?.project.id, &mark, |row| row.event.kind == EventKind::Call)?;
            Ok(row.map(|row| row.at))
        })
    }
}

/// The form in which History holds what pairs a call with its outcome. It is keyed, since it can stand for arguments.
pub(super) fn shown_key(call_key: Digest, digest_key: &[u8; 64]) -> String {
    data_encoding::HEXLOWER.encode(&call_key.keyed(digest_key).0[..8])
}

fn latest_row(
    tx: &Tx,
    project: ProjectId,
    in_detail: &str,
    mut fits: impl FnMut(&HistoryRow) -> bool,
) -> Result<Option<HistoryRow>> {
    let (mut found, mut seen) = (None, 0);
    tx.history(project, &HistoryFilter::default(), |row| {
        found = Some(row?).filter(|row| row.event.detail.contains(in_detail) && fits(row));
        seen += 1;
        Ok(found.is_none() && seen < RECENT_ROWS)
    })?;
    Ok(found)
}
