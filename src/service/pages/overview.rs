//! The connections that a person manages, across their projects.

use crate::error::Result;
use crate::guard::{Pause, WantedScope};
use crate::model::Name;
use crate::service::actor::Actor;
use crate::service::{ConnectionView, Service, Who};
use crate::store::{Link, Tx};
use std::collections::hash_map::{Entry, HashMap};

/// A connection in one project.
pub struct ConnectionDetails {
    pub view: ConnectionView,
    /// Every scope of the project.
    pub permissions: Vec<Permission>,
}

pub struct Permission {
    pub scope: WantedScope,
    pub granted: bool,
    /// Whether the connection's person holds it.
    pub held: bool,
}

impl Service {
    /// The person's own connections, and all those in projects that they own, by name and then project.
    /// Returns `count` of them, starting at index `from`, and the total.
    pub fn managed_connections(
        &mut self,
        who: &Who,
        from: usize,
        count: usize,
    ) -> Result<(Vec<ConnectionView>, usize)> {
        self.read(|tx| {
            let (actors, mut links) = (who.actors(tx)?, Vec::new());
            for actor in &actors {
                let managed = tx.links(actor.project.id, None)?.into_iter().filter(|link| actor.manages(link));
                links.extend(managed.map(|link| (actor, link)));
            }
            links.sort_by(|(a, one), (b, other)| (&one.name, &a.project.name).cmp(&(&other.name, &b.project.name)));
            let (mut views, mut scopes) = (Vec::new(), HashMap::new());
            for (actor, link) in links.iter().skip(from).take(count) {
                let all = match scopes.entry(link.project) {
                    Entry::Occupied(read) => read.into_mut(),
                    Entry::Vacant(place) => place.insert(tx.policy(link.project)?.all_scopes()),
                };
                views.push(actor.view(tx, link, all)?);
            }
            Ok((views, links.len()))
        })
    }

    /// The pauses in each of the person's projects, with the project's name.
    pub fn pauses_everywhere(&mut self, who: &Who) -> Result<Vec<(Name, Pause)>> {
        self.read(|tx| {
            let mut pauses = Vec::new();
            for Actor { project, .. } in who.actors(tx)? {
                pauses.extend(tx.pauses(project.id)?.into_iter().map(|pause| (project.name.clone(), pause)));
            }
            Ok(pauses)
        })
    }

    pub fn manages_connection(&mut self, who: &Who, name: &Name) -> Result<bool> {
        self.read(|tx| Ok(!managed(tx, who, name)?.is_empty()))
    }

    /// Empty alike for a connection that does not exist and for one that the person does not manage.
    pub fn connection_details(&mut self, who: &Who, name: &Name) -> Result<Vec<ConnectionDetails>> {
        self.read(|tx| {
            let mut all_details = Vec::new();
            for (actor, link) in managed(tx, who, name)? {
                let policy = tx.policy(actor.project.id)?;
                let scopes = policy.all_scopes();
                let view = actor.view(tx, &link, &scopes)?;
                let permissions = scopes.iter().map(|scope| Permission {
                    scope: WantedScope::new(&policy, &scope.name),
                    granted: view.scopes.contains(&scope.name),
                    held: link.member.access.holds(scope),
                });
                all_details.push(ConnectionDetails { permissions: permissions.collect(), view });
            }
            all_details.sort_by(|a, b| a.view.project.cmp(&b.view.project));
            Ok(all_details)
        })
    }
}

fn managed<'w>(tx: &Tx, who: &'w Who, name: &Name) -> Result<Vec<(Actor<'w>, Link)>> {
    let mut found = Vec::new();
    for actor in who.actors(tx)? {
        let link = tx.link_named(actor.project.id, name)?.filter(|link| actor.manages(link));
        found.extend(link.map(|link| (actor, link)));
    }
    Ok(found)
}
