//! The use cases that every front shares. Each is one transaction, History included.
//!
//! The service is synchronous. It holds no transaction across a prompt, a password hash or a call to a server.

mod actor;
mod authorize;
mod backup;
mod call_rules;
mod clock;
mod closing;
mod coding;
mod connections;
pub mod gateway;
mod handle;
mod history;
mod hooks;
mod login;
mod members;
mod origin;
mod outcomes;
pub mod pages;
mod pauses;
mod policy;
mod pool;
mod projects;
mod requests;
mod rules;
mod save;
mod simulate;
mod token_view;
mod tokens;
mod usage;

pub use actor::{Proof, Verified, Who};
pub use authorize::{Authorization, Authorized, Call, Relay};
pub use coding::{HookCall, simulate_coding_call};
pub use connections::{ConnectionEdit, ConnectionView};
pub use handle::Service;
pub use history::{HistoryEntry, HistoryQuery, Verification};
pub use hooks::first_install;
pub use members::{MemberEdit, MemberView};
pub use origin::{ConnectionRef, Origin};
pub use outcomes::{AllowedCall, Ending, Outcome};
pub use policy::ApplyOptions;
pub use pool::Pool;
pub use projects::{ProjectSummary, ProjectView};
pub use requests::{DEFAULT_PUBLIC_URL, Ticket, Wanted, token_closed};
pub use rules::RuleView;
pub use save::{Commit, Saved};
pub use simulate::{ConnectionAccess, Query, Simulated, Snapshot, simulate};
pub use token_view::{LastRun, TokenView};
pub use tokens::Answer;
