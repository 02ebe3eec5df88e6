//! The HTTP listener. It checks `Host` and `Origin`, and mounts the MCP endpoint and the pages.

mod auth;
mod endpoint;
mod hosts;
mod listener;
mod response;

pub use listener::{serve, serve_pages};
