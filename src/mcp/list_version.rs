//! Numbers a connection's tool lists, so that its clients can be told when theirs has changed.

use super::store_handle::StoreHandle;
use crate::error::Result;
use crate::os::lock;
use crate::service::ConnectionRef;
use crate::service::gateway::{ToolIndex, View, lists_differ};
use crate::store::ProjectId;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use tokio::sync::Mutex as AsyncMutex;

/// Each project's latest index. Its connections take turns, so only the first one reads what a save has changed.
#[derive(Default)]
pub struct ToolIndexes(Mutex<HashMap<ProjectId, Arc<AsyncMutex<Arc<ToolIndex>>>>>);

/// Goes up whenever the connection's list changes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct ListVersion(u64);

/// A connection's list as it is now. While this is held, the next check can tell exactly whether the list changed.
pub struct CurrentList {
    pub version: ListVersion,
    pub index: Arc<ToolIndex>,
}

/// Remembers the last check of one connection's list.
#[derive(Default)]
pub struct ListTracker(Arc<AsyncMutex<Option<LastCheck>>>);

struct LastCheck {
    version: ListVersion,
    /// Weak, so that an idle connection keeps no old index in memory. If it is gone, the list counts as changed.
    index: Weak<ToolIndex>,
    view: View,
}

impl ListTracker {
    pub async fn check(
        &self,
        store: &Arc<StoreHandle>,
        indexes: &ToolIndexes,
        id: ConnectionRef,
    ) -> Result<CurrentList> {
        let mut last = self.0.clone().lock_owned().await;
        let revision = store.run(|service| service.revision(id)).await?;
        let old_index = last.as_ref().and_then(|last| last.index.upgrade());
        if let Some((last, index)) = last.as_ref().zip(old_index.as_ref())
            && last.view.revision == revision
        {
            return Ok(CurrentList { version: last.version, index: index.clone() });
        }
        let shared = lock(&indexes.0).entry(id.project).or_default().clone();
        let mut latest = shared.lock_owned().await;
        let check = store.run_off_thread(move |service| {
            let (view, index) = (service.view(id, &mut latest)?, latest.clone());
            drop(latest);
            let next = |last: &LastCheck| {
                let differs = old_index.is_none_or(|old| lists_differ((&old, &last.view), (&index, &view)));
                ListVersion(last.version.0 + u64::from(differs))
            };
            let version = last.as_ref().map(next).unwrap_or_default();
            *last = Some(LastCheck { version, index: Arc::downgrade(&index), view });
            Ok(CurrentList { version, index })
        });
        check.await
    }
}
