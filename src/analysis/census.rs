//! How many tools each connector has, and of what kinds.

use crate::guard::{Resolver, Standing};
use crate::model::{ConnectorId, Name, Section};
use crate::policy::Policy;
use std::collections::{BTreeMap, BTreeSet};

/// A policy in which one tool may stand for many that are counted alike.
#[derive(Debug)]
pub struct Census {
    pub policy: Policy,
    /// How many tools each of these stands for. A connector that is not here has all its tools in the policy.
    pub samples: BTreeMap<ConnectorId, BTreeMap<Name, usize>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tally {
    /// Those that are gone are not counted.
    pub levels: BTreeMap<Section, usize>,
    pub unreviewed: Vec<Name>,
    pub gone: Vec<Name>,
    /// The connectors whose tools its own are like.
    pub likes: BTreeSet<ConnectorId>,
}

impl Census {
    pub fn of(policy: Policy) -> Self {
        Self { policy, samples: BTreeMap::new() }
    }

    pub fn tallies(&self) -> BTreeMap<&ConnectorId, Tally> {
        let rules = Resolver::new(&self.policy);
        self.policy.connector_ids().into_iter().map(|id| (id, self.tally(&rules, id))).collect()
    }

    fn tally(&self, rules: &Resolver, id: &ConnectorId) -> Tally {
        let levels = Section::ALL.iter().map(|section| (*section, 0)).collect();
        let mut tally = Tally { levels, unreviewed: Vec::new(), gone: Vec::new(), likes: BTreeSet::new() };
        for tool in rules.tools_of(id) {
            // A tool that is no sample is there only because another is like it.
            let count = self.samples.get(id).map_or(Some(&1), |samples| samples.get(&tool.id.name));
            let Some(count) = count else { continue };
            if tool.standing == Standing::Gone {
                tally.gone.push(tool.id.name);
                continue;
            }
            *tally.levels.entry(tool.section()).or_default() += count;
            tally.likes.extend(tool.like.map(|like| like.connector));
            tally.unreviewed.extend(tool.unreviewed.then_some(tool.id.name));
        }
        tally
    }
}

impl Tally {
    pub fn tools(&self) -> usize {
        self.levels.values().sum()
    }
}
