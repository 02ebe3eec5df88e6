//! What the commands share: their options, the store, prompts and output.

mod args;
mod codes;
pub mod complete;
mod context;
mod exit;
mod global;
mod output;
pub mod prompt;
pub mod request;
mod rule_report;
mod save;
mod table;
mod words;

pub use args::{CallArgs, NamedConnection, read_arguments};
pub use codes::enroll_interactively;
pub use context::Context;
pub use exit::{Done, EXIT_CODES, Exit};
pub use global::{Confirmed, DryRun, Global};
pub use output::{BOLD, DIM, Format, Output, WARNING, error_json, tone};
pub use rule_report::RuleExplanation;
pub use save::count_changes;
pub use table::{markdown_text, or_blank, yes_or_blank};
pub use words::words;
