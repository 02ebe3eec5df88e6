//! The options that every command takes, and those that every save takes.

use super::output::Format;
use super::words::words;
use crate::service::Commit;
use std::path::PathBuf;

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Global options", next_display_order = 900)]
pub struct Global {
    /// The store's file [default: in your data folder]
    #[arg(long, global = true, env = "PERMITCTL_STORE", hide_env_values = true, value_name = "FILE")]
    pub store: Option<PathBuf>,
    /// The project, where more than one fits
    #[arg(long, global = true, env = "PERMITCTL_PROJECT", hide_env_values = true, value_name = "NAME")]
    pub project: Option<String>,
    /// Who acts [default: the person tied to this OS account]
    #[arg(long = "as", global = true, env = "PERMITCTL_AS", hide_env_values = true, value_name = "PERSON")]
    pub person: Option<String>,
    /// An authenticator or recovery code, where one is needed; on a terminal it is asked for
    #[arg(long, global = true)]
    pub code: Option<String>,
    /// Read a policy file in place of the store
    #[arg(long, global = true, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// table, json, csv or markdown; check also has sarif, junit and github
    #[arg(short, long, global = true, value_name = "FORMAT", value_parser = words::<Format>(Format::WORDS), hide_possible_values = true)]
    pub output: Option<Format>,
    /// Short for --output json
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(clap::Args, Clone, Copy)]
pub struct DryRun {
    /// Show what would change, and save nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(clap::Args, Clone, Copy)]
pub struct Confirmed {
    /// Save without asking
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub dry: DryRun,
}

impl DryRun {
    pub fn commit(self) -> Commit<'static> {
        if self.dry_run { Commit::DryRun } else { Commit::Now }
    }
}
