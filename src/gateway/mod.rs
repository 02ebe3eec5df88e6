//! The MCP gateway: MCP in, a service call, MCP out.

mod listen;

use crate::error::{Error, Result};
use crate::service::Service;
use std::net::SocketAddr;
use std::path::Path;

/// Serves until the process is told to stop. `ready` hears the address once it is bound.
pub fn serve(store: &Path, address: SocketAddr, ready: impl FnOnce(SocketAddr)) -> Result<()> {
    listen::check_exposure(address, Service::open(store)?.public_url()?.as_deref())?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|cause| Error::failed("failed", cause.to_string()))?.block_on(async {
        let (listener, address) = listen::bind(address)?;
        let pages = crate::web::router(store, address)?;
        ready(address);
        listen::accept(listener, move |request, peer| listen::page(pages.clone(), request, peer)).await;
        Ok(())
    })
}
