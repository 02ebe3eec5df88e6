//! Questions about rules that no single call answers: whether a change widens, which call shows it, and what is wrong.

mod changes;
mod edit;
mod examples;
mod implication;
mod lints;
mod past;
mod samples;
mod schema;
mod search;
mod tool_table;
mod widenings;

pub use changes::rule_changes;
pub use edit::{RuleEdit, misses_gateway, refuse_orphaned_rules};
pub use examples::{Example, Shown, examples};
pub use lints::RuleChecker;
pub use schema::free_fields;
pub use search::find_arguments;
