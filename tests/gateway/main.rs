//! The gateway, driven as clients drive it: the real binary, between a raw MCP client and a scripted server.

#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod client;
mod fixture;
mod rig;

mod approvals;
mod configs;
mod definitions;
mod faults;
mod framing;
mod http;
mod manual;
mod pauses;
mod permissions;
mod relay;
mod remote;
mod rules;
mod search;
mod secrets;
mod signatures;
mod soak;
