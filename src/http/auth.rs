//! Finds the connection that a request's bearer token belongs to.

use super::response::Refusal;
use crate::error::Result;
use crate::mcp::{Gateway, StoreHandle};
use crate::model::{Digest, Name};
use crate::service::ConnectionRef;
use hyper::StatusCode;
use hyper::header::{AUTHORIZATION, HeaderMap};

/// The project that a request names, and the digest of the key that it shows.
#[derive(Clone)]
pub struct Credentials {
    project: Name,
    pub key: Digest,
}

impl Credentials {
    /// `project` is as it stands in the path. An unknown project and an unknown key get the same refusal.
    pub async fn check(
        store: &StoreHandle,
        project: &str,
        headers: &HeaderMap,
    ) -> Result<(Self, ConnectionRef), Refusal> {
        let unauthorized =
            || Refusal::new(StatusCode::UNAUTHORIZED, "send a key of this project as: Authorization: Bearer KEY");
        let credentials = Self::read(project, headers).ok_or_else(unauthorized)?;
        let connection = credentials.connection(store).await?.ok_or_else(unauthorized)?;
        Ok((credentials, connection))
    }

    /// Resolves once the key no longer works, so that a stream which it opened can be ended.
    pub async fn until_revoked(&self, gateway: &Gateway) {
        let mut saves = gateway.saves();
        // The key may have been revoked since it was checked.
        saves.mark_changed();
        while saves.changed().await.is_ok() && !matches!(self.connection(&gateway.store).await, Ok(None)) {}
    }

    fn read(project: &str, headers: &HeaderMap) -> Option<Self> {
        let project = percent_encoding::percent_decode_str(project).decode_utf8().ok()?.parse().ok()?;
        let (scheme, key) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| Self { project, key: Digest::of(key.trim().as_bytes()) })
    }

    async fn connection(&self, store: &StoreHandle) -> Result<Option<ConnectionRef>> {
        store.run(|service| service.connection_with_key(&self.project, self.key)).await
    }
}
