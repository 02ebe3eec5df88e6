//! Talking to MCP servers, for `server sync` and the gateway, and to the `notify` webhook.

mod call;
mod client;
mod handshake;
mod http;
mod inbox;
mod listing;
mod mask;
mod peer;
mod stdio;
pub mod webhook;

pub use call::ToolCall;
pub use inbox::{Log, NOT_SENT, Progress};
pub use listing::fetch_tools;
pub use peer::Upstream;

use crate::error::{Code, Error, Result};

/// An event loop that runs on the calling thread.
pub fn runtime() -> Result<tokio::runtime::Runtime> {
    let built = tokio::runtime::Builder::new_current_thread().enable_all().build();
    built.map_err(|cause| Error::failed(Code::Failed, format!("cannot start the event loop: {cause}")))
}
