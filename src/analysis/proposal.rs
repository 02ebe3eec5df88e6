//! What a policy file asks for, and what that makes of a stored policy.

use super::section_tools;
use crate::config::Config;
use crate::error::Result;
use crate::guard::Resolver;
use crate::model::{ConnectorId, Name, ScopeName, Section, State, ToolId, ToolList};
use crate::policy::{Entry, Pin, Policy, Server, Transport};
use std::collections::{BTreeMap, BTreeSet};

/// A line of a `sections` table.
pub type SectionState = (ConnectorId, Section, State);

#[derive(Debug, Clone, Default)]
pub struct Proposal {
    /// What the file means by itself, with its sections applied.
    pub config: Config,
    pub sections: Vec<SectionState>,
    /// The tools whose state is their section's and not their own line's.
    pub by_section: Vec<ToolId>,
    pub given_settings: Vec<String>,
    /// The agents and scopes that leave `autonomy` or `tier` to its default. A merge keeps the stored one.
    pub without_autonomy: BTreeSet<Name>,
    pub without_tier: BTreeSet<ScopeName>,
    pub lists: BTreeMap<ConnectorId, ToolList>,
}

impl Proposal {
    /// What applying this leaves in the store. With `merge`, nothing is removed.
    pub fn over(&self, stored: &Config, merge: bool) -> Result<Config> {
        let mut config = self.config.clone();
        // The store may know tools that the file does not, so sections are applied again below.
        for tool in &self.by_section {
            config.policy.entry_mut(tool).state = None;
        }
        for (id, _) in self.config.policy.servers().filter(|(id, _)| stored.policy.connectors.contains_key(id)) {
            keep_reported_tools(&mut config, stored, id, self.lists.contains_key(id));
        }
        if merge {
            config.policy = self.merged(&stored.policy, config.policy)?;
            config.inventory = stored.inventory.clone().into_iter().chain(config.inventory).collect();
        }
        self.apply_sections(&mut config)?;
        // A reference in the file goes on meaning the stored secret of that name.
        for id in Vec::from_iter(config.policy.servers().map(|(id, _)| id.clone())) {
            let mut setup = config.server(&id)?;
            setup.secrets = stored.credentials.get(&id).cloned().into_iter().flatten().chain(setup.secrets).collect();
            config.put_server(&id, setup);
        }
        config.policy.tidy();
        Ok(config)
    }

    /// A tool's own line in the file wins over its section.
    fn apply_sections(&self, config: &mut Config) -> Result<()> {
        let resolver = Resolver::new(config);
        let mut states = Vec::new();
        for (connector, section, state) in &self.sections {
            states
                .extend(section_tools(&resolver, connector, *section, *state)?.into_iter().map(|tool| (tool, *state)));
        }
        let by_section: foldhash::HashSet<_> = self.by_section.iter().collect();
        for (tool, state) in states {
            if by_section.contains(&tool) || self.config.policy.entry(&tool).is_none_or(|entry| entry.state.is_none()) {
                config.policy.entry_mut(&tool).state = Some(state);
            }
        }
        Ok(())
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
        policy.rules.extend(written.rules);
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
            kept.server = match (connector.server, kept.server.take()) {
                (Some(new), Some(old)) => Some(Server {
                    transport: merged_transport(new.transport, old.transport),
                    prefix: new.prefix.or(old.prefix),
                    timeout_seconds: new.timeout_seconds.or(old.timeout_seconds),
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

/// A file does not hold a server's live list. So the stored list stays, and so do the pins that the file leaves out.
fn keep_reported_tools(written: &mut Config, stored: &Config, id: &ConnectorId, has_list: bool) {
    let stored_list = stored.inventory.get(id);
    let is_live = written.policy.server(id).is_ok_and(|server| server.transport.is_some()) && stored_list.is_some();
    let has_nothing_new = written
        .tools(id)
        .filter(|tool| tool.reported.is_some())
        .all(|tool| stored.tool(id, tool.name).is_some_and(|stored| stored.entry.pin == tool.entry.pin));
    // A saved list with nothing new in it must not hide that the live server has since changed.
    let list_is_current = has_list && !(is_live && has_nothing_new);
    if !list_is_current {
        written.inventory.extend(stored_list.map(|list| (id.clone(), list.clone())));
    }
    let entries = &mut written.policy.connectors.entry(id.clone()).or_default().tools;
    for old in stored.tools(id) {
        let (spelled, mut entry) = entries.remove_entry(old.name).unwrap_or_else(|| (old.name.clone(), Entry::EMPTY));
        if (entry.pin.is_none() && !has_list)
            || (entry.pin == Some(Pin::Withheld) && old.is_unreviewed() && !list_is_current)
        {
            entry.pin = old.entry.pin;
        }
        // The stored spelling is the server's own, and decides whether the tool moves money.
        entries.insert(if list_is_current { spelled } else { old.name.clone() }, entry);
    }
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
    }
}
