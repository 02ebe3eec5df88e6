//! Reading shell lines: their commands, and what those read, write, fetch and run.

mod commands;
mod fuzz;
mod parts;
