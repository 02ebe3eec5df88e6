//! What a policy file asks for, and what that makes of a stored policy.

use super::section_tools;
use crate::error::Result;
use crate::guard::Resolver;
use crate::model::{ConnectorId, Name, ScopeName, Section, State, ToolId, ToolList};
use crate::policy::{Connector, Entry, Pin, Policy, Server, Transport};
use std::collections::{BTreeMap, BTreeSet};

pub type Button = (ConnectorId, Section, State);

#[derive(Debug, Clone, Default)]
pub struct Proposal {
    /// As it decides with no store, its sections pressed.
    pub policy: Policy,
    pub sections: Vec<Button>,
    /// The tools whose state is their section's and not their own line's.
    pub by_section: Vec<ToolId>,
    pub given_settings: Vec<String>,
    /// The agents and scopes that leave `autonomy` or `tier` to its default. A merge keeps the stored one.
    pub without_autonomy: BTreeSet<Name>,
    pub without_tier: BTreeSet<ScopeName>,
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
        let rules = Resolver::new(&policy);
        let mut pressed = Vec::new();
        for (connector, section, state) in &self.sections {
            pressed.extend(section_tools(&rules, connector, *section, *state)?.into_iter().map(|tool| (tool, *state)));
        }
        let by_section: foldhash::HashSet<_> = self.by_section.iter().collect();
        for (tool, state) in pressed {
            if by_section.contains(&tool) || self.policy.entry(&tool).is_none_or(|entry| entry.state.is_none()) {
                policy.entry_mut(&tool).state = Some(state);
            }
        }
        for (id, connector) in &mut policy.connectors {
            if let Some(server) = &mut connector.server {
                keep_secrets(server, stored.connectors.get(id).and_then(|stored| stored.server.as_ref()));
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
        for (name, mut scope) in written.scopes {
            if let Some(kept) = stored.scopes.get(&name) {
                scope.area = scope.area.or(kept.area);
                scope.tier = if self.without_tier.contains(&name) { kept.tier } else { scope.tier };
            }
            policy.scopes.insert(name, scope);
        }
        policy.tests.extend(written.tests);
        for (name, agent) in written.agents {
            let kept = policy.agents.entry(name.clone()).or_default();
            if !self.without_autonomy.contains(&name) {
                kept.autonomy = agent.autonomy;
            }
            kept.forbids.extend(agent.forbids);
        }
        for (id, connector) in written.connectors {
            let kept = policy.connectors.entry(id).or_default();
            kept.synced = connector.synced;
            kept.server = match (connector.server, kept.server.take()) {
                (Some(new), Some(old)) => Some(Server {
                    transport: merged_transport(new.transport, old.transport),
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

fn merged_transport(new: Option<Transport>, old: Option<Transport>) -> Option<Transport> {
    let joined = |kept: BTreeMap<_, _>, given| kept.into_iter().chain(given).collect();
    match (new, old) {
        (Some(Transport::Stdio { command, env, cwd }), Some(Transport::Stdio { env: kept, cwd: kept_cwd, .. })) => {
            Some(Transport::Stdio { command, env: joined(kept, env), cwd: cwd.or(kept_cwd) })
        }
        (Some(Transport::Http { url, headers }), Some(Transport::Http { headers: kept, .. })) => {
            Some(Transport::Http { url, headers: joined(kept, headers) })
        }
        (new, old) => new.or(old),
    }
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
