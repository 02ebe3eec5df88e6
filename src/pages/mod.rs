//! The approval pages. They are rendered on the server, load nothing from outside, and work without script.
//!
//! A request is read on the event loop. All the rest, from the store to the HTML, is blocking code on a worker thread,
//! so that no page holds up a gateway call.

mod approval;
mod arguments;
mod confirm;
mod connection;
mod context;
mod cookies;
mod enroll;
mod paths;
mod render;
mod request;
mod routes;
mod sign_in;
mod throttle;
mod workers;

pub use context::foreign_form;
pub use cookies::CookiePolicy;
pub use request::PageRequest;

use crate::error::{Error, Result};
use context::{Context, Site};
use hyper::Response;
use routes::Route;
use std::path::Path;
use std::sync::Arc;
use workers::Workers;

/// The pages of one listener.
pub struct Pages {
    site: Site,
    workers: Workers,
}

impl Pages {
    /// The store is not opened until the first visitor comes.
    pub fn new(store: &Path) -> Result<Arc<Self>> {
        let site = Site { throttle: Default::default(), salt: crate::os::random()? };
        Ok(Arc::new(Self { site, workers: Workers::new(store) }))
    }

    pub async fn answer(self: &Arc<Self>, request: PageRequest) -> Result<Response<String>> {
        let (route, pages) = (Route::of(&request.method, request.uri.path()), self.clone());
        let rendering = self.workers.run(route.queue(), move |service| {
            let mut cx = Context::new(&pages.site, service, &request);
            let reply = route.follow(&mut cx);
            Ok(cx.finish(reply))
        });
        let reply = rendering.await?;
        if let Some(moment) = reply.not_before {
            tokio::time::sleep_until(moment.into()).await;
        }
        Ok(reply.into_response())
    }
}

/// The page for an error that comes before any session is known.
pub fn error_response(error: &Error) -> Response<String> {
    render::failure(Default::default(), error).into_response()
}
