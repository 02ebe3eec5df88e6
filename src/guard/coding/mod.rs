//! A coding agent's call, judged as the reads, writes, fetches and runs that it is made of.

mod judge;
mod protected;
mod wording;

pub use judge::{CodingCall, Judged, Judgement, Subject};
pub use protected::Protected;
