//! Arguments that several commands share.

use super::complete;
use crate::error::{Error, Result};
use crate::model::{Arguments, Name, limits};
use crate::os;

#[derive(clap::Args)]
pub struct NamedConnection {
    /// The connection
    #[arg(add = complete::connections())]
    pub name: Name,
}

#[derive(clap::Args)]
pub struct CallArgs {
    /// A tool, or app/NAME
    #[arg(add = complete::tools())]
    pub action: crate::model::ToolRef,
    /// The call's arguments: a JSON object, @FILE, or @- for standard input
    #[arg(long, value_name = "JSON|@FILE", default_value = "{}")]
    args: String,
    /// The caller's folder, for rules on paths [default: the current one]
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<std::path::PathBuf>,
    /// The calling agent
    #[arg(long, add = complete::agents())]
    pub agent: Option<Name>,
    /// The calling connection
    #[arg(long, add = complete::connections())]
    pub connection: Option<Name>,
}

impl CallArgs {
    pub fn arguments(&self) -> Result<Arguments> {
        read_arguments(&self.args)
    }
}

/// The value of `--args`.
pub fn read_arguments(given: &str) -> Result<Arguments> {
    match given.strip_prefix('@') {
        Some("-") => os::read_text_from(std::io::stdin(), limits::MESSAGE_BYTES)?.parse(),
        Some(path) => {
            os::read_text(path.as_ref(), limits::MESSAGE_BYTES)?.parse().map_err(|error: Error| error.at(path))
        }
        None => given.parse(),
    }
}
