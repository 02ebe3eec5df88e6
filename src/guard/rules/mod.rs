//! Evaluating rules: which ones reach a call, and what they say of its arguments.

mod addresses;
mod answer;
mod command;
mod condition;
mod index;
mod machine;
mod paths;
mod rule_set;
mod sql;
mod verdict;

pub use answer::{Answer, Doubt};
pub use condition::{Tested, test_condition, test_value};
pub use index::RuleIndex;
pub use machine::{ImaginaryMachine, Lookup, Machine, Site};
pub(super) use paths::spellings_of_path;
pub use rule_set::{CallFacts, RuleReport, RuleSet, Ruled, amount_of};
pub use verdict::{Charge, RuleVerdict, Usage, VerdictKind};
