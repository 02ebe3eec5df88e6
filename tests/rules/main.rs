//! Rules on arguments: the matchers, the file, limits, `diff`, and the commands.

#[path = "../common/mod.rs"]
mod common;

mod commands;
mod counts;
mod files;
mod findings;
mod fuzz;
mod matchers;
mod model;
mod ordinary_input;
mod properties;
mod support;
mod widening;
