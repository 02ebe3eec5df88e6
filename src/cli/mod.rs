//! The command line: typed arguments, one service call, one output call.

/// The examples that close a command's help.
macro_rules! examples {
    ($($line:literal),+ $(,)?) => {
        concat!("Examples:", $("\n  permitctl ", $line),+)
    };
}

mod agent;
mod apply;
mod args;
mod backup;
mod batch;
mod check;
mod check_formats;
mod classify;
mod commands;
mod complete;
mod connection;
mod connection_config;
mod connectors;
mod context;
mod diff;
mod edit;
mod enroll;
mod exit;
mod guard;
mod history;
mod matrix;
mod member;
mod output;
mod pause;
mod project;
mod prompt;
mod request;
mod scopes;
mod serve;
mod server;
mod server_import;
mod server_sync;
mod set;
mod simulate;
mod table;
mod token;
mod tools;

pub use complete::{SHELLS, completion_script};

use crate::error::Error;
use args::Global;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use commands::{Cli, Command};
use context::Context;
use exit::Exit;
use output::{Format, Output};
use std::process::ExitCode;

/// What a command ends with.
type Done = anyhow::Result<Exit>;

/// The whole command tree, for man pages and completions.
pub fn command() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    complete::answer_if_asked();
    let cli = match parse_one_command().map_or_else(Cli::try_parse, Ok) {
        Ok(cli) => cli,
        Err(error) => return usage_error(&error).into(),
    };
    let mut cx = Context::new(cli.global);
    let exit = cli.command.run(&mut cx).unwrap_or_else(|error| {
        let error = error.downcast().unwrap_or_else(|other| Error::failed("failed", format!("{other:#}")));
        cx.out.error(&error)
    });
    cx.out.finish(exit).into()
}

/// Parses against just the command that the line names: clap would otherwise copy the global options into every one.
/// What parses here parses the same against the whole tree, which gives the help and the errors.
fn parse_one_command() -> Option<Cli> {
    let name = std::env::args_os()
        .skip(1)
        .filter_map(|word| word.into_string().ok())
        .find(|word| Command::has_subcommand(word))?;
    let named =
        Command::augment_subcommands(clap::Command::new("permitctl")).find_subcommand_mut(name).map(std::mem::take)?;
    let mut matches = Global::augment_args(clap::Command::new("permitctl")).subcommand(named).try_get_matches().ok()?;
    Cli::from_arg_matches_mut(&mut matches).ok()
}

fn usage_error(error: &clap::Error) -> Exit {
    if !error.use_stderr() {
        // Help or the version. A closed pipe is no failure.
        let _ = error.print();
        return Exit::Done;
    }
    // The arguments did not parse, so the wish for JSON is read off the raw words.
    let words: Vec<_> = std::env::args_os().take_while(|word| word != "--").collect();
    let wants_json = words.iter().any(|word| ["--json", "-ojson", "--output=json"].iter().any(|flag| word == flag))
        || words.windows(2).any(|pair| (pair[0] == "-o" || pair[0] == "--output") && pair[1] == "json");
    let mut out = Output::new(if wants_json { Format::Json } else { Format::Table });
    let text = error.to_string();
    match text.trim_end().strip_prefix("error: ") {
        Some(message) => out.error(&Error::input("usage", message)),
        None if wants_json => out.error(&Error::input("usage", "a command is missing").hint("see --help")),
        None => {
            out.status_lines(text.trim_end());
            Exit::BadInput
        }
    }
}
