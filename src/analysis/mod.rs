//! Pure questions about whole policies: what an edit does to one, what is wrong with one, and what differs between two.

mod census;
mod changes;
mod decisions;
mod edit;
mod forbids;
mod lints;
mod policy_tests;
mod proposal;
mod tool_changes;

pub use census::{Census, Tally};
pub use changes::{Change, changes, transition};
pub use decisions::{DecisionChange, decision_changes};
pub use edit::{Edit, check_like, press_section};
pub use forbids::check_forbids;
pub use lints::{ACCEPTABLE, Lint, Subject, lints};
pub use policy_tests::TestRunner;
pub use proposal::{Button, Proposal, loosened_by_hand};
