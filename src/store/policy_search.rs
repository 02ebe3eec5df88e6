//! The reads of a policy that look through many tools to load a few.

use super::policy_load::{Loader, select_tools};
use super::{ProjectId, Tx};
use crate::analysis::Census;
use crate::error::Result;
use crate::model::{ConnectorId, Name, Pattern, ToolRef, Typo};
use crate::policy::{Reach, catalogue};
use std::collections::BTreeMap;

macro_rules! of_connector {
    () => {
        " INDEXED BY tools_by_connector WHERE project = ?1 AND served = ?2 AND connector = ?3"
    };
}

macro_rules! of_kind {
    () => {
        concat!(of_connector!(), " AND (reported IS NULL) = ?4 AND (pin IS NULL) = ?5 AND (pin IS reported) = ?6")
    };
}

/// All that can be true of a tool's two digests: it is not reported, it has no pin, and the two are the same.
const KINDS: [[bool; 3]; 5] = [ACCEPTED, UNLISTED, [false, false, false], [false, true, false], [true, false, false]];
const ACCEPTED: [bool; 3] = [false, false, true];
const UNLISTED: [bool; 3] = [true, true, true];

impl Tx<'_> {
    pub fn census(&self, project: ProjectId) -> Result<Census> {
        let mut loader = Loader { tx: self, project, policy: self.policy(project, &Reach::Frame)? };
        let own = Vec::from_iter(loader.policy.connectors.keys().cloned());
        let samples = own.into_iter().map(|id| Ok((id.clone(), loader.samples(&id)?))).collect::<Result<_>>()?;
        loader.complete(&[])?;
        Ok(Census { policy: loader.policy, samples })
    }
}

impl Loader<'_> {
    /// Of its ordinary tools, one for each level and link. The others are named in a tally, so each is loaded.
    fn samples(&mut self, id: &ConnectorId) -> Result<BTreeMap<Name, usize>> {
        let (project, ordinary) = (self.project, if id.is_server() { ACCEPTED } else { UNLISTED });
        let of = |[unreported, unpinned, same]: [bool; 3]| {
            (project, id.is_server(), id.name().key(), unreported, unpinned, same)
        };
        for kind in KINDS.into_iter().filter(|kind| *kind != ordinary) {
            self.tools(concat!(select_tools!(""), of_kind!()), of(kind))?;
        }
        let others = self.policy.connectors.get(id).into_iter().flat_map(|connector| connector.tools.keys());
        let mut samples: BTreeMap<Name, usize> = others.map(|name| (name.clone(), 1)).collect();
        let sql =
            concat!("SELECT min(key), count(*) FROM tools", of_kind!(), " GROUP BY level, like_connector, like_key");
        for (name, count) in self.tx.all::<(Name, u32), Vec<_>>(sql, of(ordinary), |row| row.try_into())? {
            self.exact(&id.tool(&name))?;
            samples.insert(name, count as usize);
        }
        Ok(samples)
    }

    /// Up to `most` of a connector's tools whose folded names `fit`.
    fn names_in(&self, id: &ConnectorId, most: usize, fit: impl Fn(&str) -> bool) -> Result<Vec<Name>> {
        let (mut names, place) = (Vec::new(), (self.project, id.is_server(), id.name().key()));
        self.tx.each(concat!("SELECT key FROM tools", of_connector!()), place, |row| {
            if fit(row.get_ref(0)?.as_str().unwrap_or_default()) {
                names.push(row.get(0)?);
            }
            Ok(names.len() < most)
        })?;
        Ok(names)
    }

    pub(super) fn first_match(&mut self, pattern: &Pattern) -> Result<()> {
        let own = self.policy.connectors.keys().filter(|id| !catalogue().connectors.contains_key(id));
        for id in own.filter(|id| pattern.covers(id)).cloned().collect::<Vec<_>>() {
            if let Some(name) = self.names_in(&id, 1, |key| pattern.fits(key))?.first() {
                return self.all_around(&[id.tool(name).into()]);
            }
        }
        Ok(())
    }

    /// A suggestion from the tool's own connector comes before any other.
    pub(super) fn near(&mut self, typed: &ToolRef) -> Result<()> {
        if let ToolRef::Full(id) = typed {
            let slip = Typo::new(id.name.key());
            let names = self.names_in(&id.connector, usize::MAX, |key| slip.distance(key).is_some())?;
            if !names.is_empty() {
                return names.iter().try_for_each(|name| self.exact(&id.connector.tool(name)));
            }
        }
        let (tx, slips) = (self.tx, Vec::from_iter(typed.meanings().map(Typo::new)));
        // For each meaning, the nearest names so far.
        let mut nearest = vec![(usize::MAX, Vec::new()); slips.len()];
        tx.each("SELECT DISTINCT key FROM tools WHERE project = ?1", [self.project], |row| {
            let key = row.get_ref(0)?.as_str().unwrap_or_default();
            for (slip, (least, keys)) in slips.iter().zip(&mut nearest) {
                if let Some(distance) = slip.distance(key).filter(|distance| distance <= least) {
                    if distance < *least {
                        (*least, *keys) = (distance, Vec::new());
                    }
                    keys.push(key.to_owned());
                }
            }
            Ok(true)
        })?;
        let mut keys = nearest.into_iter().flat_map(|(_, keys)| keys);
        keys.try_for_each(|key| self.tools(select_tools!("WHERE project = ?1 AND key = ?2"), (self.project, key)))
    }
}
