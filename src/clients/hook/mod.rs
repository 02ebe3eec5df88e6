//! Coding agents' hooks: what each client sends, how it must be answered, and its settings.

mod client;
mod event;
mod import;
mod patch;
mod places;
mod reply;
mod settings;
mod tools;

pub use client::CodingClient;
pub use event::{Event, Moment};
pub use import::{Translation, Untranslated, translate};
pub use places::{SettingsFile, folder_in, home, protected};
pub use reply::{Answer, reply};
pub use settings::{HookCommand, install, parse_settings, uninstall};
