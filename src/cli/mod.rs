//! The command line: typed arguments, one service call, one output call.

/// The examples that close a command's help.
macro_rules! examples {
    ($($line:literal),+ $(,)?) => {
        concat!("Examples:", $("\n  permitctl ", $line),+)
    };
}

mod agent;
mod apply;
mod backup;
mod batch;
mod check;
mod check_formats;
mod classify;
mod commands;
mod completions;
mod connection;
mod connection_config;
mod connectors;
mod diff;
mod doctor;
mod edit;
mod enroll;
mod guard;
mod history;
mod hook;
mod matrix;
mod member;
mod pause;
mod project;
mod rule;
mod scopes;
mod serve;
mod server;
mod server_import;
mod server_sync;
mod set;
mod shared;
mod simulate;
mod simulate_shell;
mod token;
mod tools;

pub use completions::{SHELLS, completion_script};

use crate::error::{Code, Error};
use clap::{CommandFactory, FromArgMatches, Parser};
use commands::Cli;
use shared::{Context, Exit, Format, Global, Output, complete};
use std::process::ExitCode;

/// The whole command tree, for man pages and completions.
pub fn command() -> clap::Command {
    Cli::command()
}

pub fn main() -> ExitCode {
    complete_if_asked();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage_error(&error).into(),
    };
    let mut cx = Context::new(cli.global);
    let exit = cli.command.run(&mut cx).unwrap_or_else(|error| {
        let error = error.downcast().unwrap_or_else(|other| Error::failed(Code::Failed, format!("{other:#}")));
        cx.out.error(&error)
    });
    cx.out.finish(exit).into()
}

/// Prints the candidates and exits, if it is a completion script that runs the program.
fn complete_if_asked() {
    let command_with_options = || {
        let typed = std::env::args_os().skip_while(|word| word != "--").skip(1).filter(|word| !word.is_empty());
        let matches = command().ignore_errors(true).try_get_matches_from(typed);
        if let Ok(global) = matches.and_then(|matches| Global::from_arg_matches(&matches)) {
            let _ = complete::TYPED_OPTIONS.set(global);
        }
        command()
    };
    clap_complete::CompleteEnv::with_factory(command_with_options).var(completions::VARIABLE).complete();
}

fn usage_error(error: &clap::Error) -> Exit {
    if !error.use_stderr() {
        // Help or the version. A closed pipe is no failure.
        let _ = error.print();
        return Exit::Done;
    }
    // The arguments did not parse, so `--json` is looked for in the raw arguments.
    let words: Vec<_> = std::env::args_os().take_while(|word| word != "--").collect();
    let wants_json = words.iter().any(|word| ["--json", "-ojson", "--output=json"].iter().any(|flag| word == flag))
        || words.windows(2).any(|pair| (pair[0] == "-o" || pair[0] == "--output") && pair[1] == "json");
    let mut out = Output::new(if wants_json { Format::Json } else { Format::Table });
    let text = error.to_string();
    match text.trim_end().strip_prefix("error: ") {
        Some(message) => out.error(&Error::input(Code::Usage, message)),
        None if wants_json => out.error(&Error::input(Code::Usage, "a command is missing").hint("see --help")),
        None => {
            out.status_lines(text.trim_end());
            Exit::BadInput
        }
    }
}
