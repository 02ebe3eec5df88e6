//! The approval pages: rendered on the server, with nothing from outside. They work without script.
//!
//! A request is read on the runtime's thread. All the rest, from the store to the HTML, is plain blocking code on a
//! worker, so that no page holds up a gateway call.

mod arguments;
mod confirm;
mod connection;
mod context;
mod enroll;
mod protect;
mod render;
mod requests;
mod routes;
mod sign_in;
mod throttle;
mod visit;
mod workers;

use crate::error::Result;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use context::Context;
use render::{Frame, Reply};
use routes::Route;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use throttle::Throttle;
use visit::Visit;
use workers::Workers;

struct Site {
    address: SocketAddr,
    workers: Workers,
    throttle: Throttle,
    /// Ties page keys to this listener. A program that takes over the port later reads only keys that are dead.
    salt: [u8; 32],
}

/// The pages of the store at `store`, for a listener on `address`. The store is first opened for the first visitor.
///
/// Each request must carry its peer as the extension `axum::extract::ConnectInfo<SocketAddr>`.
pub fn router(store: &Path, address: SocketAddr) -> Result<axum::Router> {
    let site =
        Site { address, workers: Workers::new(store), throttle: Throttle::default(), salt: crate::os::random()? };
    Ok(axum::Router::new().fallback(serve).with_state(Arc::new(site)))
}

async fn serve(State(site): State<Arc<Site>>, request: Request) -> Response {
    let reply = answer(site, request).await.unwrap_or_else(|error| render::failure(Frame::default(), &error));
    if let Some(moment) = reply.not_before {
        tokio::time::sleep_until(moment.into()).await;
    }
    (reply.status, protect::HEADERS, reply.headers, reply.body).into_response()
}

async fn answer(site: Arc<Site>, request: Request) -> Result<Reply> {
    let route = Route::of(request.method(), request.uri().path());
    if let Route::Asset { media_type, text } = route {
        return Ok(Reply::text(media_type, text.to_owned()));
    }
    let visit = Visit::read(request).await?;
    let shared = site.clone();
    site.workers.run(route.lane(), move |service| Ok(Context::enter(&shared, service, &visit)?.follow(route))).await
}
