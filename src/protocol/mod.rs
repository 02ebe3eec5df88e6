//! MCP's messages and framing, for both sides of the gateway. Relayed values stay raw JSON, so that no digit changes.

mod events;
pub mod headers;
mod lines;
mod message;
pub mod names;
mod object;

pub use events::Events;
pub use lines::{Line, Lines, one_line};
pub use message::{Answer, Fault, Malformed, Message, notification, reply, request};
pub use object::{Object, quote};

use crate::model::limits;
use serde_json::{Value, json};

/// The revision with no handshake.
pub const MODERN: &str = "2026-07-28";
/// The revisions that open with `initialize`, newest first.
pub const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub const LIST_CHANGED: &str = "notifications/tools/list_changed";
pub const PROGRESS: &str = "notifications/progress";
pub const CANCELLED: &str = "notifications/cancelled";

/// Keys of `_meta`.
pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const CLIENT: &str = "io.modelcontextprotocol/clientInfo";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SERVER: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
    pub const PROGRESS_TOKEN: &str = "progressToken";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Style {
    Legacy,
    Modern,
}

/// How permitctl names itself to clients and to servers.
pub fn identity() -> Value {
    json!({ "name": "permitctl", "version": env!("CARGO_PKG_VERSION") })
}

pub fn too_large() -> String {
    format!("a message larger than the limit of {} MiB", limits::MESSAGE_BYTES >> 20)
}

/// Runs `work` on a message of `size` bytes. A large one goes to another thread, so that it holds up no other call.
pub async fn off_thread_if_large<T: Send + 'static>(size: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if size < 128 << 10 { work() } else { off_thread(work).await }
}

pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(done) => done,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task.
        Err(Err(_)) => std::future::pending().await,
    }
}
