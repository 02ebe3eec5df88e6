//! Keys: who is let in.

use super::response::Refusal;
use crate::error::Result;
use crate::gateway::desk::Desk;
use crate::gateway::{Gateway, lock};
use crate::model::{Digest, Name};
use crate::service::gateway::ConnectionRef;
use crate::store::Project;
use foldhash::HashMap;
use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HeaderMap};
use std::sync::{Arc, Mutex};
use tokio::sync::watch;

pub struct Door {
    desk: Arc<Desk>,
    admitted: Mutex<Admitted>,
}

/// The passes that were good, forgotten whenever a project is seen to change.
struct Admitted {
    seats: HashMap<Pass, ConnectionRef>,
    revisions: watch::Receiver<Vec<Project>>,
}

/// What a request showed to be let in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Pass {
    project: Name,
    pub key: Digest,
}

fn unauthorized() -> Refusal {
    Refusal::new(StatusCode::UNAUTHORIZED, "send a key of this project as: Authorization: Bearer KEY")
}

impl Door {
    pub fn new(gateway: &Gateway) -> Self {
        let admitted = Admitted { seats: HashMap::default(), revisions: gateway.projects.subscribe() };
        Self { desk: gateway.desk.clone(), admitted: admitted.into() }
    }

    /// Asks the store.
    pub async fn admit(&self, pass: &Pass) -> Result<ConnectionRef, Refusal> {
        let seat = pass.seat(&self.desk).await;
        let seat = seat.map_err(|error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error.to_string()))?;
        let seat = seat.ok_or_else(unauthorized)?;
        lock(&self.admitted).seats.insert(pass.clone(), seat);
        Ok(seat)
    }

    /// Whose pass it was when it was last checked. It may since have been withdrawn.
    pub fn last_seat(&self, pass: &Pass) -> Option<ConnectionRef> {
        let Admitted { seats, revisions } = &mut *lock(&self.admitted);
        if revisions.borrow_and_update().has_changed() {
            seats.clear();
        }
        seats.get(pass).copied()
    }
}

impl Pass {
    pub fn shown(path: &str, given: &HeaderMap) -> Result<Self, Refusal> {
        let read = || {
            let project = percent_encoding::percent_decode_str(path.strip_prefix("/mcp/")?.trim_end_matches('/'));
            let (scheme, key) = given.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
            let key = scheme.eq_ignore_ascii_case("bearer").then(|| Digest::of(key.trim().as_bytes()))?;
            Some(Self { project: project.decode_utf8().ok()?.parse().ok()?, key })
        };
        read().ok_or_else(unauthorized)
    }

    async fn seat(&self, desk: &Desk) -> Result<Option<ConnectionRef>> {
        desk.quick(|service| service.seat_with_key(&self.project, self.key)).await
    }

    /// Resolves once the key no longer works.
    pub async fn withdrawn(&self, gateway: &Gateway) {
        let mut revisions = gateway.projects.subscribe();
        while revisions.changed().await.is_ok() && !matches!(self.seat(&gateway.desk).await, Ok(None)) {}
    }
}
