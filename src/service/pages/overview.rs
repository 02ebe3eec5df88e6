//! The connections that a person manages, across their projects.

use crate::error::Result;
use crate::guard::WantedScope;
use crate::model::Name;
use crate::policy::Reach;
use crate::service::actor::Actor;
use crate::service::{ConnectionView, Service, Who};
use crate::store::{Link, Tx};

/// A connection in one project.
pub struct Standing {
    pub view: ConnectionView,
    /// Every scope of the project.
    pub permissions: Vec<Permission>,
}

pub struct Permission {
    pub scope: WantedScope,
    pub granted: bool,
    /// By the connection's person.
    pub held: bool,
}

impl Service {
    /// The person's own, and all in the projects that they own: one for each connection and project.
    pub fn managed_connections(&mut self, who: &Who) -> Result<Vec<ConnectionView>> {
        self.read(|tx| {
            let mut views = Vec::new();
            for actor in who.actors(tx)? {
                let scopes = tx.policy(actor.project.id, &Reach::Frame)?.all_scopes();
                for link in tx.links(actor.project.id)?.iter().filter(|link| actor.manages(link)) {
                    views.push(actor.view(tx, link, &scopes)?);
                }
            }
            views.sort_by(|a, b| (&a.name, &a.project).cmp(&(&b.name, &b.project)));
            Ok(views)
        })
    }

    pub fn manages_connection(&mut self, who: &Who, name: &Name) -> Result<bool> {
        self.read(|tx| Ok(!managed(tx, who, name)?.is_empty()))
    }

    /// Empty alike for a connection that does not exist and for one that the person does not manage.
    pub fn standings(&mut self, who: &Who, name: &Name) -> Result<Vec<Standing>> {
        self.read(|tx| {
            let mut standings = Vec::new();
            for (actor, link) in managed(tx, who, name)? {
                let policy = tx.policy(actor.project.id, &Reach::Frame)?;
                let scopes = policy.all_scopes();
                let view = actor.view(tx, &link, &scopes)?;
                let permissions = scopes.iter().map(|scope| Permission {
                    scope: WantedScope::new(&policy, &scope.name),
                    granted: view.scopes.contains(&scope.name),
                    held: link.member.access.holds(scope),
                });
                standings.push(Standing { permissions: permissions.collect(), view });
            }
            standings.sort_by(|a, b| a.view.project.cmp(&b.view.project));
            Ok(standings)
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
