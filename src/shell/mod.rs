//! What a shell line would do, worked out without running it. There is no I/O here: see [`Files`].
//!
//! [`commands`] lists a line's simple commands. [`parts`] goes on to what they read, write, fetch and run, using the
//! table of programs in `programs/`. Whatever is in doubt comes out as an error, an unknown word or a run.

mod arguments;
mod builtins;
mod command;
mod error;
mod expand;
mod files;
mod find;
mod glob;
mod languages;
mod part;
mod parts;
mod selection;
mod state;
mod syntax;
mod table;
mod usage;
mod variables;
mod walk;
mod word;
mod wrappers;

pub use command::{Command, Redirect};
pub use error::{MAX_BYTES, MAX_DEPTH, MAX_WORDS, ParseError};
pub use files::{Files, Kind, MAX_FILES, Search, Surroundings};
pub use part::{Action, Basis, Change, Part};
pub use parts::{parts, parts_or_run, search_parts};
pub use table::examples;
pub use walk::commands;
pub use word::{Unknown, Word};
