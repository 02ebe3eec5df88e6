//! Pure questions about whole policies: what an edit does to one, what is wrong with one, and what differs between two.

mod by_hand;
mod change;
mod compare;
mod decisions;
mod edit;
mod forbids;
mod lints;
mod policy_tests;
mod proposal;
mod review;
mod rules;
mod tally;
mod tool_changes;

pub use by_hand::SetByHand;
pub use change::{Change, hide_transport, transition};
pub use compare::{Diff, changes, compare};
pub use decisions::DecisionChange;
pub use edit::{Edit, check_like, section_tools};
pub use forbids::check_forbids;
pub use lints::{ACCEPTABLE, Lint, Subject, lints};
pub use policy_tests::TestRunner;
pub use proposal::Proposal;
pub use review::Review;
pub use rules::{Example, RuleChecker, RuleEdit, Shown, examples, free_fields};
pub use tally::Tally;
