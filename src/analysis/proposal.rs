//! What a policy file asks for, and what that makes of a stored policy.

use super::press_section;
use crate::error::Result;
use crate::guard::Rules;
use crate::model::{ConnectorId, Section, State, ToolId, ToolList};
use crate::policy::{Connector, Entry, Pin, Policy, Server};
use std::collections::BTreeMap;

pub type Button = (ConnectorId, Section, State);

#[derive(Debug, Clone, Default)]
pub struct Proposal {
    /// As it decides with no store, its sections pressed.
    pub policy: Policy,
    pub sections: Vec<Button>,
    /// The tools whose state is their section's and not their own line's.
    pub by_section: Vec<ToolId>,
    pub given_settings: Vec<String>,
    pub lists: BTreeMap<ConnectorId, ToolList>,
}

impl Proposal {
    /// The policy that applying this leaves in the store. With `merge`, nothing is removed.
    pub fn over(&self, stored: &Policy, merge: bool) -> Result<Policy> {
        let mut written = self.policy.clone();
        // The store may know tools that the file does not, so sections are pressed again at the end.
        for tool in &self.by_section {
            written.entry_mut(tool).state = None;
        }
        for (id, connector) in &mut written.connectors {
            if let Some(stored) = stored.connectors.get(id).filter(|_| id.is_server()) {
                keep_what_the_server_said(connector, stored, self.lists.contains_key(id));
            }
        }
        let mut policy = if merge { self.merged(stored, written)? } else { written };
        let rules = Rules::new(&policy);
        let mut pressed = Vec::new();
        for (connector, section, state) in &self.sections {
            pressed.extend(press_section(&rules, connector, *section, *state)?.into_iter().map(|tool| (tool, *state)));
        }
        let by_section: foldhash::HashSet<_> = self.by_section.iter().collect();
        for (tool, state) in pressed {
            if by_section.contains(&tool) || self.policy.entry(&tool).is_none_or(|entry| entry.state.is_none()) {
                policy.entry_mut(&tool).state = Some(state);
            }
        }
        for (id, connector) in &mut policy.connectors {
            let stored = stored.connectors.get(id);
            for (name, entry) in &mut connector.tools {
                let was = stored.and_then(|stored| stored.tools.get(name));
                entry.by_hand = was.is_some_and(|was| was.by_hand && was.state == entry.state);
            }
            if let Some(server) = &mut connector.server {
                keep_secrets(server, stored.and_then(|stored| stored.server.as_ref()));
            }
        }
        policy.tidy();
        Ok(policy)
    }

    fn merged(&self, stored: &Policy, written: Policy) -> Result<Policy> {
        let mut policy = stored.clone();
        for (key, value) in written.settings.values().iter().filter(|(key, _)| self.given_settings.contains(key)) {
            policy.settings.set(key, value)?;
        }
        policy.scopes.extend(written.scopes);
        policy.tests.extend(written.tests);
        for (name, agent) in written.agents {
            let kept = policy.agents.entry(name).or_default();
            kept.autonomy = agent.autonomy;
            kept.forbids.extend(agent.forbids);
        }
        for (id, connector) in written.connectors {
            let kept = policy.connectors.entry(id).or_default();
            kept.synced = connector.synced;
            kept.server = match (connector.server, kept.server.take()) {
                (Some(new), Some(old)) => Some(Server {
                    transport: new.transport.or(old.transport),
                    prefix: new.prefix.or(old.prefix),
                    timeout_seconds: new.timeout_seconds.or(old.timeout_seconds),
                    secrets: new.secrets,
                }),
                (new, old) => new.or(old),
            };
            for (name, entry) in connector.tools {
                let old = kept.tools.remove(&name).unwrap_or_default();
                kept.tools.insert(name, merged_entry(entry, old));
            }
        }
        Ok(policy)
    }
}

/// A file holds rules, not a server's live list: that stays, and so do pins that the file is silent on.
fn keep_what_the_server_said(written: &mut Connector, stored: &Connector, has_list: bool) {
    let is_live = written.server.as_ref().is_some_and(|server| server.transport.is_some()) && stored.synced;
    let was_accepted = |(name, entry): (_, &Entry)| {
        entry.reported.is_none() || stored.tools.get(name).is_some_and(|stored| stored.pin == entry.pin)
    };
    // A saved list with nothing new in it must not hide that the live server has since changed.
    let list_is_current = has_list && !(is_live && written.tools.iter().all(was_accepted));
    written.synced |= stored.synced;
    if !list_is_current {
        written.tools.values_mut().for_each(|entry| entry.reported = None);
    }
    for (name, old) in &stored.tools {
        let (spelled, mut entry) = written.tools.remove_entry(name).unwrap_or_else(|| (name.clone(), Entry::EMPTY));
        if !list_is_current {
            entry.reported = old.reported;
        }
        if (entry.pin.is_none() && !has_list)
            || (entry.pin == Some(Pin::Withheld) && old.is_unreviewed() && !list_is_current)
        {
            entry.pin = old.pin;
        }
        // Capitals end words, so the server's own spelling decides what moves money.
        written.tools.insert(if list_is_current { spelled } else { name.clone() }, entry);
    }
}

/// A reference in the file goes on meaning the stored secret of that name.
fn keep_secrets(server: &mut Server, stored: Option<&Server>) {
    for (name, secret) in stored.iter().flat_map(|stored| &stored.secrets) {
        server.secrets.entry(name.clone()).or_insert_with(|| secret.clone());
    }
    server.conceal();
}

fn merged_entry(new: Entry, mut old: Entry) -> Entry {
    // A tool has a link or traits of its own, never both.
    if new.like.is_some() {
        (old.level, old.money) = (None, None);
        old.scopes.clear();
    } else if new.level.is_some() || new.money.is_some() || !new.scopes.is_empty() {
        old.like = None;
    }
    old.accept.extend(new.accept);
    Entry {
        state: new.state.or(old.state),
        level: new.level.or(old.level),
        money: new.money.or(old.money),
        scopes: if new.scopes.is_empty() { old.scopes } else { new.scopes },
        like: new.like.or(old.like),
        pin: new.pin.or(old.pin),
        accept: old.accept,
        ..new
    }
}

/// The tools whose state was set by a command, and that `after` would loosen.
pub fn loosened_by_hand(before: &Policy, after: &Policy) -> Vec<ToolId> {
    let rules = Rules::new(after);
    let entries =
        before.connectors.iter().flat_map(|(id, connector)| connector.tools.iter().map(move |tool| (id, tool)));
    let by_hand =
        entries.filter(|(_, (_, entry))| entry.by_hand).map(|(id, (name, entry))| (id.tool(name), entry.state));
    let loosened = by_hand.filter(|(id, held)| {
        // With no state at all, an autonomous agent runs it.
        rules.action(id).is_some_and(|now| now.own.or(now.state).or(Some(State::Allow)) > *held)
    });
    loosened.map(|(id, _)| id).collect()
}
