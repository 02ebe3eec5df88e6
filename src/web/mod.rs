//! The approval pages.

use crate::error::Result;
use std::net::SocketAddr;
use std::path::Path;

/// The pages of the store at `store`, for a listener on `address`.
///
/// Each request must carry its peer as the extension `axum::extract::ConnectInfo<SocketAddr>`.
pub fn router(_store: &Path, _address: SocketAddr) -> Result<axum::Router> {
    Ok(axum::Router::new())
}
