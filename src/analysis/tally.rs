//! How many tools a connector has, and of what kinds.

use crate::guard::{Resolver, Standing};
use crate::model::{ConnectorId, Name, Section};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tally {
    /// Tools that are gone are not counted.
    pub levels: BTreeMap<Section, usize>,
    pub unreviewed: Vec<Name>,
    pub gone: Vec<Name>,
    /// The connectors that its tools are linked to with `like`.
    pub likes: BTreeSet<ConnectorId>,
}

impl Tally {
    pub fn of(resolver: &Resolver, id: &ConnectorId) -> Self {
        let levels = Section::ALL.iter().map(|section| (*section, 0)).collect();
        let mut tally = Self { levels, unreviewed: Vec::new(), gone: Vec::new(), likes: BTreeSet::new() };
        for tool in resolver.tools_of(id) {
            if tool.standing == Standing::Gone {
                tally.gone.push(tool.id.name);
                continue;
            }
            *tally.levels.entry(tool.section()).or_default() += 1;
            tally.likes.extend(tool.like.map(|like| like.connector));
            tally.unreviewed.extend(tool.unreviewed.then_some(tool.id.name));
        }
        tally
    }

    pub fn tools(&self) -> usize {
        self.levels.values().sum()
    }
}
