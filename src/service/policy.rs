//! Reading and saving a project's policy.

use super::actor::Owner;
use super::rules::RuleView;
use super::{Commit, Saved, Service, Who};
use crate::analysis::{Change, Edit, Proposal, Review, SetByHand, compare};
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::model::text::{listed, shell_word};
use crate::model::{ConnectorId, Definition, Digest, Mode, Name, ScopeKind, ScopeName, Time, ToolList, limits};
use crate::policy::Agent;
use crate::policy_file;
use crate::store::{Link, Project, ProjectId, Tx};

#[derive(Debug, Clone, Copy, Default)]
pub struct ApplyOptions {
    /// Remove nothing that the file leaves out.
    pub merge: bool,
    /// Loosen even what was set by hand.
    pub force: bool,
}

/// A project's configuration as it is and as it should be.
pub(super) struct PolicyUpdate<'a> {
    pub before: Config,
    pub after: Config,
    /// The definitions of the tools that `after` reports or pins anew.
    pub lists: Vec<(&'a ConnectorId, &'a ToolList)>,
}

/// The named agent, else `default`, with its name as the project spells it.
pub(super) fn agent(tx: &Tx, project: ProjectId, name: Option<&Name>) -> Result<(Name, Agent)> {
    tx.policy(project)?.agent(name).map(|(name, agent)| (name, agent.clone()))
}

impl Service {
    /// Only owners see how a server is reached.
    pub fn config(&mut self, who: &Who) -> Result<Config> {
        self.read(|tx| {
            let actor = who.actor(tx)?;
            let mut config = tx.config(actor.project.id)?;
            if !actor.is_owner() {
                config.credentials.clear();
                for server in config.policy.connectors.values_mut().filter_map(|connector| connector.server.as_mut()) {
                    server.transport = None;
                }
            }
            Ok(config)
        })
    }

    /// What applying a policy file would change. Any member may ask.
    pub fn diff(&mut self, who: &Who, proposal: &Proposal, merge: bool) -> Result<Review> {
        self.read(|tx| {
            let actor = who.actor(tx)?;
            let before = tx.config(actor.project.id)?;
            let mut review =
                Review::new(&before, &proposal.over(&before, merge)?, &tx.distinct_grants(actor.project.id)?);
            if !actor.is_owner() {
                review.diff.changes = review.diff.changes.into_iter().map(Change::without_transport).collect();
            }
            Ok(review)
        })
    }

    /// The project as it is now; its revision tells whether anything has changed.
    pub fn project(&mut self, who: &Who) -> Result<Project> {
        self.read(|tx| Ok(who.actor(tx)?.project))
    }

    /// A server's definitions as it last reported them.
    pub fn reported_definitions(&mut self, who: &Who, server: &ConnectorId) -> Result<Vec<Definition>> {
        self.read(|tx| {
            let project = who.actor(tx)?.project.id;
            let config = tx.config(project)?;
            config.policy.server(server)?;
            let reported = config.inventory.get(server).into_iter().flatten();
            reported
                .filter_map(|(name, digest)| tx.definition(project, &server.tool(name), *digest).transpose())
                .collect()
        })
    }

    /// Makes the project match a policy file, in one save.
    pub fn apply(&mut self, who: &Who, proposal: &Proposal, how: ApplyOptions, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| {
            let actor = who.actor(tx)?;
            let owner = actor.owner("apply a policy")?;
            let before = tx.config(owner.project.id)?;
            let after = proposal.over(&before, how.merge)?;
            if how.merge {
                policy_file::check_merged(&after)?;
            }
            let update = PolicyUpdate { before, after, lists: proposal.lists.iter().collect() };
            update.save_with(tx, owner, commit, |by_hand, changes| {
                let held = by_hand.loosened_by(changes);
                if !held.is_empty() && !how.force {
                    let more = if held.len() > 5 { format!(" (of {} in all)", held.len()) } else { String::new() };
                    let held = listed(held.iter().take(5), "and");
                    let message = format!("nothing was saved: this would loosen what was set by hand on {held}{more}");
                    return Err(Error::refused(Code::SetByHand, message)
                        .hint("put that state in the file, or apply with --force"));
                }
                by_hand.remove_applied(&update.before, &update.after, changes);
                Ok(())
            })
        })
    }

    pub fn edit(&mut self, who: &Who, edit: &Edit, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| {
            let actor = who.actor(tx)?;
            let owner = actor.owner("change permissions")?;
            let before = tx.config(owner.project.id)?;
            let ((after, mut notes), named) = (edit.apply(&before)?, edit.named_keys(&before)?);
            let update = PolicyUpdate { before, after, lists: edit.tool_list().into_iter().collect() };
            let saved = update.save_with(tx, owner, commit, |by_hand, changes| {
                by_hand.add_edit(&update.before, &update.after, changes);
                named.iter().for_each(|key| by_hand.add_key(key));
                Ok(())
            })?;
            if let Edit::Rule(edit) = edit {
                notes
                    .extend(RuleView::stored(tx, owner.project.id, &update.after, &edit.name)?.warnings(&update.after));
            }
            Ok(saved.and(Saved::new(Vec::new(), notes)))
        })
    }
}

impl PolicyUpdate<'_> {
    /// Saves what a command did.
    pub fn save(&self, tx: &Tx, owner: Owner, commit: Commit) -> Result<Saved> {
        self.save_with(tx, owner, commit, |by_hand, changes| {
            by_hand.add_edit(&self.before, &self.after, changes);
            Ok(())
        })
    }

    /// `track` updates the record of what was set by hand, or refuses the changes on account of it.
    fn save_with(
        &self,
        tx: &Tx,
        owner: Owner,
        commit: Commit,
        track: impl FnOnce(&mut SetByHand, &[Change]) -> Result<()>,
    ) -> Result<Saved> {
        let project = owner.project.id;
        self.refuse_removing_agent_in_use(tx, project)?;
        let changes = compare(&self.before, &self.after, &tx.distinct_grants(project)?).changes;
        let was_by_hand = SetByHand(tx.set_by_hand(project)?);
        let mut by_hand = was_by_hand.clone();
        track(&mut by_hand, &changes)?;
        tx.save_set_by_hand(project, &was_by_hand.0, &by_hand.0)?;
        if !commit.is_dry() && changes.iter().any(|change| change.tool.is_some()) {
            count_save(tx, project)?;
        }
        let notes = self.connections_left_behind(tx, project)?;
        self.write(tx, project)?;
        let saved = owner.record_changes(tx, changes, None)?;
        Ok(saved.and(self.settle_scopes(tx, owner)?).and(Saved::new(Vec::new(), notes)))
    }

    /// Writes the rows, then reads them back: what is shown is what is stored.
    pub fn write(&self, tx: &Tx, project: ProjectId) -> Result<()> {
        let Self { before, after, .. } = self;
        if after.tool_count() > before.tool_count() {
            limits::check_tool_count(after.tool_count())?;
        }
        tx.save_config(project, before, after)?;
        // Even if History gets no row: a gateway keeps its tool list for as long as the revision is the same.
        if before != after {
            tx.bump_revision(project)?;
        }
        self.write_definitions(tx, project)?;
        if tx.config(project)? != *after {
            return Err(
                Error::failed(Code::StoreDamaged, "the store did not keep what was written").hint("restore a backup")
            );
        }
        Ok(())
    }

    /// Keeps exactly the definitions that are reported or accepted.
    fn write_definitions(&self, tx: &Tx, project: ProjectId) -> Result<()> {
        let is_used = |server, name: &Name, digest: Digest| {
            self.after.tool(server, name).is_some_and(|tool| tool.definitions().any(|used| used == digest))
        };
        for (server, list) in &self.lists {
            for tool in list.iter().filter(|tool| is_used(server, &tool.name, tool.digest)) {
                tx.add_definition(project, server, tool)?;
            }
        }
        for (server, _) in self.before.policy.servers() {
            for tool in self.before.tools(server) {
                for digest in tool.definitions().filter(|digest| !is_used(server, tool.name, *digest)) {
                    tx.remove_definition(project, server, tool.name, digest)?;
                }
            }
        }
        Ok(())
    }

    fn refuse_removing_agent_in_use(&self, tx: &Tx, project: ProjectId) -> Result<()> {
        let is_gone =
            |name: &Name| self.before.policy.agents.contains_key(name) && self.after.policy.agent(Some(name)).is_err();
        if !self.before.policy.agents.keys().any(is_gone) {
            return Ok(());
        }
        let Some((agent, link)) = tx.ties(project)?.into_iter().find(|(agent, _)| is_gone(agent)) else {
            return Ok(());
        };
        Err(Error::refused(Code::AgentInUse, format!("the agent {agent} is in use by the connection {link}"))
            .hint(format!("untie it first: permitctl connection set {} --no-agent", shell_word(&link))))
    }

    /// A connection stores scopes, not a mode, so it does not get a new server's scopes. These notes say how to add them.
    fn connections_left_behind(&self, tx: &Tx, project: ProjectId) -> Result<Vec<String>> {
        let added: Vec<_> =
            self.after.policy.connectors.keys().filter(|id| self.before.policy.known_connector(id).is_none()).collect();
        if added.is_empty() {
            return Ok(Vec::new());
        }
        let scopes = self.before.policy.all_scopes();
        let fixes = tx.each_grant(project, None, |member, granted| match member.access.mode_of(&granted, &scopes) {
            Mode::Custom => format!("--add {}", shell_word(ScopeName::of(added[0], ScopeKind::View))),
            mode => format!("--mode {mode}"),
        })?;
        let added = listed(added.iter().take(5), "and");
        let note = |(link, fix): (Link, String)| {
            let (name, person) = (&link.name, &link.member.person.name);
            let command = format!("permitctl connection set {} {fix}", shell_word(name));
            format!("the connection {name} lacks the scopes of {added}; {person} can run: {command}")
        };
        Ok(fixes.into_iter().map(note).collect())
    }

    /// Takes scopes that are gone, or that their holders no longer hold, out of members and connections.
    fn settle_scopes(&self, tx: &Tx, owner: Owner) -> Result<Saved> {
        let (before, after) = (&self.before.policy, &self.after.policy);
        if before.scopes == after.scopes && before.connectors.keys().all(|id| after.known_connector(id).is_some()) {
            return Ok(Saved::default());
        }
        for mut member in tx.members(owner.project.id)? {
            // An exception that removes a scope is kept, so the person still lacks it if the scope is declared again.
            member.access.exceptions.retain(|scope, added| !*added || after.known_scope(scope).is_some());
            tx.put_member(owner.project.id, &member)?;
        }
        owner.drop_lost_scopes(tx, None, &after.all_scopes())
    }
}

fn count_save(tx: &Tx, project: ProjectId) -> Result<()> {
    let over_at = |time: &Time| time.plus_minutes(1);
    let mut recent = tx.recent_saves(project)?;
    recent.retain(|time| over_at(time) > tx.now);
    if recent.len() >= limits::SAVES_PER_MINUTE {
        let wait = tx.now.seconds_until(over_at(&recent[0]));
        let message =
            format!("nothing was saved: the project has had {} saves in the last minute", limits::SAVES_PER_MINUTE);
        return Err(Error::too_many(Code::RateLimited, message)
            .hint(format!("try again in {wait} seconds, or put many changes in one `set` or `apply`")));
    }
    recent.push(tx.now);
    tx.set_recent_saves(project, &recent)
}
