//! permitctl decides what an AI agent may do with each tool, and gets a person's approval where it may not act alone.
//!
//! Dependencies point one way, down this list:
//!
//! - [`cli`], [`http`], [`mcp`], [`pages`]: the fronts. [`pending`] is the waiting and notifying that they share.
//! - [`service`]: the use cases, one transaction each.
//! - [`store`], [`policy_file`], [`upstream`], [`clients`]: SQLite, TOML, MCP servers and MCP clients' configs.
//! - [`protocol`]: MCP's messages and framing, for the gateway and for servers alike.
//! - [`analysis`]: edits, changes, checks and policy tests. Pure, like all below it.
//! - [`guard`], [`approval`]: the decision, and the life of a token.
//! - [`config`]: a project's [`policy`] (what the owner wrote), [`inventory`] (what servers reported) and [`credentials`].
//! - [`shell`]: the commands of a shell line, and what each reads, writes and runs.
//! - [`model`]: validated names and values.
//!
//! The command line is the product's contract; this library's items may change in any release.

pub mod analysis;
pub mod approval;
pub mod cli;
pub mod clients;
pub mod config;
pub mod credentials;
pub mod error;
pub mod guard;
pub mod http;
pub mod inventory;
pub mod mcp;
pub mod model;
pub mod os;
pub mod pages;
pub mod pending;
pub mod policy;
pub mod policy_file;
pub mod protocol;
pub mod service;
pub mod shell;
pub mod store;
pub mod upstream;
