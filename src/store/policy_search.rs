//! The reads of a policy that look through many tools to load a few.

use super::policy_load::{Loader, connector, select_tools};
use super::{ProjectId, Tx};
use crate::analysis::Census;
use crate::error::Result;
use crate::model::{ConnectorId, Name, Pattern, Slip, ToolRef};
use crate::policy::{Reach, catalogue};

macro_rules! of_connector {
    () => {
        " INDEXED BY tools_by_connector WHERE project = ?1 AND served = ?2 AND connector = ?3"
    };
}

impl Tx<'_> {
    /// One tool for each kind, but every tool of a server whose definition is not the accepted one.
    pub fn census(&self, project: ProjectId) -> Result<Census> {
        let mut loader = Loader { tx: self, project, policy: self.policy(project, &Reach::Frame)? };
        let mut census = Census::default();
        let sql = "SELECT served, connector, min(key), count(*), reported IS NULL, pin IS reported
                   FROM tools INDEXED BY tools_by_connector WHERE project = ?1
                   GROUP BY served, connector, reported IS NULL, pin IS NULL, pin IS reported, level, like_connector, like_key";
        let mut in_doubt = std::collections::BTreeSet::new();
        self.each(sql, [project], |row| {
            let (id, name) = (connector(row)?, row.get(2)?);
            if id.is_server() && (row.get(4)? || !row.get(5)?) {
                in_doubt.insert(id);
            } else if !catalogue().connectors.contains_key(&id) {
                loader.exact(&id.tool(&name))?;
                census.samples.entry(id).or_default().insert(name, row.get::<_, u32>(3)? as usize);
            }
            Ok(true)
        })?;
        for server in in_doubt {
            let sql = concat!(select_tools!(""), of_connector!(), " AND (reported IS NULL OR NOT pin IS reported)");
            loader.tools(sql, (project, true, server.name().key()))?;
            let samples = census.samples.entry(server.clone()).or_default();
            for name in loader.policy.connectors.get(&server).iter().flat_map(|connector| connector.tools.keys()) {
                samples.entry(name.clone()).or_insert(1);
            }
        }
        loader.complete(&[])?;
        Ok(Census { policy: loader.policy, ..census })
    }
}

impl Loader<'_> {
    /// The first `most` of a connector's tools whose folded names `fit`.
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
            let slip = Slip::new(id.name.key());
            let names = self.names_in(&id.connector, usize::MAX, |key| slip.distance(key).is_some())?;
            if !names.is_empty() {
                return names.iter().try_for_each(|name| self.exact(&id.connector.tool(name)));
            }
        }
        let (tx, slips) = (self.tx, Vec::from_iter(typed.meanings().map(Slip::new)));
        // For each meaning, the nearest names so far.
        let mut nearest = vec![(usize::MAX, Vec::new()); slips.len()];
        tx.each("SELECT DISTINCT key FROM tools WHERE project = ?1", [self.project], |row| {
            let key = row.get_ref(0)?.as_str().unwrap_or_default();
            for (slip, (least, keys)) in slips.iter().zip(&mut nearest) {
                if let Some(distance) = slip.distance(key).filter(|distance| distance <= least) {
                    keys.truncate(if std::mem::replace(least, distance) == distance { usize::MAX } else { 0 });
                    keys.push(key.to_owned());
                }
            }
            Ok(true)
        })?;
        let mut keys = nearest.into_iter().flat_map(|(_, keys)| keys);
        keys.try_for_each(|key| self.tools(select_tools!("WHERE project = ?1 AND key = ?2"), (self.project, key)))
    }
}
