//! All SQL. It fetches and constrains; it never decides.

mod connections;
mod definitions;
mod history;
mod hooks;
mod open;
pub mod pages;
mod pauses;
mod people;
mod policy_load;
mod policy_save;
mod projects;
mod rules;
mod shared;
mod tokens;
mod transaction;
mod usage;
mod values;
mod wire_names;

pub use connections::{ConnectionId, Link};
pub use history::{Chain, Event, EventKind, HistoryFilter, HistoryRow};
pub use open::{Durability, LOCK_PATIENCE, Store};
pub use people::{Member, Person, PersonId};
pub use projects::{Project, ProjectId};
pub use tokens::Token;
pub use transaction::Tx;
pub use usage::Runner;
pub use wire_names::Namespace;
