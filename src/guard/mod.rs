//! The guard, free of I/O: [`Resolver`] turns a name into an [`Action`], and [`decide`] rules on it.
//!
//! Only `resolve` knows defaults, inheritance and pins. Only `decide` knows the order.

mod action;
mod call_policy;
mod coding;
mod decide;
mod explain;
mod money;
mod pause;
mod resolve;
mod rules;

pub use action::{Action, Source, Standing};
pub use call_policy::{CallPolicy, Rows};
pub use coding::{CodingCall, Judged, Judgement, Protected, Subject};
pub use decide::{Caller, Decision, Reason, Verdict, decide};
pub use explain::{Case, Report, Tried, WantedScope};
pub use pause::{Pause, PauseTarget};
pub use resolve::Resolver;
pub use rules::*;
