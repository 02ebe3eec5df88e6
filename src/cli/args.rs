//! Arguments that several commands share.

use super::complete;
use super::output::Format;
use crate::error::{Error, Result};
use crate::model::{Arguments, Name, limits};
use crate::os;
use crate::service::Commit;
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::str::FromStr;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options", next_display_order = 900)]
pub struct Global {
    /// The store's file [default: in your data folder]
    #[arg(long, global = true, env = "PERMITCTL_STORE", hide_env_values = true, value_name = "FILE")]
    pub store: Option<PathBuf>,
    /// The project, where more than one fits
    #[arg(long, global = true, env = "PERMITCTL_PROJECT", hide_env_values = true, value_name = "NAME", add = complete::projects())]
    pub project: Option<String>,
    /// Who acts [default: the person tied to this OS account]
    #[arg(long = "as", global = true, env = "PERMITCTL_AS", hide_env_values = true, value_name = "PERSON", add = complete::members())]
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

#[derive(clap::Args)]
pub struct CallArgs {
    /// A tool, or app/NAME
    #[arg(add = complete::tools())]
    pub action: crate::model::ToolRef,
    /// The call's arguments: a JSON object, @FILE, or @- for standard input
    #[arg(long, value_name = "JSON|@FILE", default_value = "{}")]
    args: String,
    /// The calling agent
    #[arg(long, add = complete::agents())]
    pub agent: Option<Name>,
    /// The calling connection
    #[arg(long, add = complete::connections())]
    pub connection: Option<Name>,
}

impl DryRun {
    pub fn commit(self) -> Commit<'static> {
        if self.dry_run { Commit::DryRun } else { Commit::Now }
    }
}

impl CallArgs {
    pub fn arguments(&self) -> Result<Arguments> {
        match self.args.strip_prefix('@') {
            Some("-") => os::read_text_from(std::io::stdin(), limits::MESSAGE_BYTES)?.parse(),
            Some(path) => {
                os::read_text(path.as_ref(), limits::MESSAGE_BYTES)?.parse().map_err(|error: Error| error.at(path))
            }
            None => self.args.parse(),
        }
    }
}

/// Parses a keyword with its own `FromStr`, while help and completions list the words.
#[derive(Clone)]
pub struct Words<T>(&'static [&'static str], PhantomData<T>);

pub fn words<T>(offered: &'static [&'static str]) -> Words<T> {
    Words(offered, PhantomData)
}

impl<T: FromStr<Err = Error> + Clone + Send + Sync + 'static> TypedValueParser for Words<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<T, clap::Error> {
        StringValueParser::new().try_map(|text| text.parse::<T>()).parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.0.iter().map(PossibleValue::new)))
    }
}
