//! Numbers each connection's tool lists, so that its clients can tell whether theirs is the latest.

use super::lock;
use super::session::Caller;
use crate::error::Result;
use crate::service::gateway::{ToolIndex, View, lists_differ};
use crate::store::ProjectId;
use foldhash::HashMap;
use std::sync::{Arc, Mutex, Weak};

/// Each project's latest. Its connections take turns, so only the first reads what a save has changed.
#[derive(Default)]
pub struct Rosters(Mutex<HashMap<ProjectId, Arc<tokio::sync::Mutex<Arc<ToolIndex>>>>>);

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Edition(u64);

/// While this is held, the next look can tell exactly whether the list has changed.
pub struct Look {
    pub edition: Edition,
    pub revision: i64,
    pub roster: Arc<ToolIndex>,
}

pub struct LastLook {
    edition: Edition,
    /// A connection that no one listens to keeps no old roster alive. Without it, its list counts as changed.
    roster: Weak<ToolIndex>,
    view: View,
}

impl Caller {
    pub async fn look(&self) -> Result<Look> {
        let (mut last, seat, desk) = (self.last_look.clone().lock_owned().await, self.seat, &self.gateway.desk);
        let revision = desk.quick(|service| service.revision(seat)).await?;
        let old_roster = last.as_ref().and_then(|last| last.roster.upgrade());
        if let Some((last, roster)) = last.as_ref().zip(old_roster.as_ref())
            && last.view.revision == revision
        {
            return Ok(Look { edition: last.edition, revision, roster: roster.clone() });
        }
        let shared = lock(&self.gateway.rosters.0).entry(seat.project).or_default().clone();
        let mut latest = shared.lock_owned().await;
        let look = desk.slow(move |service| {
            let (view, roster) = (service.view(seat, &mut latest)?, latest.clone());
            drop(latest);
            let next = |last: &LastLook| {
                let differs = old_roster.is_none_or(|old| lists_differ((&old, &last.view), (&roster, &view)));
                Edition(last.edition.0 + u64::from(differs))
            };
            let (edition, revision) = (last.as_ref().map(next).unwrap_or_default(), view.revision);
            *last = Some(LastLook { edition, roster: Arc::downgrade(&roster), view });
            Ok(Look { edition, revision, roster })
        });
        look.await
    }
}
