//! The pages, over HTTP against the real binary. What only a browser can show is in `tests/browser`.

#[path = "../common/mod.rs"]
mod common;

mod approving;
mod client;
mod connections;
mod invitations;
mod protection;
mod signing_in;
mod time;
