//! The MCP gateway. It answers a client's requests, asks the service about each tool call, and relays those that may
//! run. The HTTP transport is in [`crate::http`].
//!
//! One thread runs the event loop and the store's short transactions. Longer work goes to other threads.

mod call;
mod connection;
mod definitions;
mod exchange;
mod gateway;
mod list_version;
mod listing;
mod log;
mod own_tools;
mod recorder;
pub mod request;
mod servers;
mod session;
mod stdio;
mod store_handle;
mod wording;

pub use connection::Connection;
pub use exchange::{HttpDetails, Outgoing};
pub use gateway::{Gateway, Options, run};
pub use session::Session;
pub use stdio::serve_stdio;
pub use store_handle::StoreHandle;
