//! `hook`: permitctl in front of a coding agent's own shell, file and web tools.

mod import;
mod install;
mod run;

use super::shared::{Context, Done};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Guard a client's own tools; makes the store, the connector coding and the starter rules if need be
    #[command(after_help = examples!("hook install claude-code", "hook install copilot --no-prompt --yes"))]
    Install(install::Install),
    /// Take the hook out of a client's settings; rules and History stay
    #[command(after_help = examples!("hook uninstall claude-code"))]
    Uninstall(install::Uninstall),
    /// Turn the permissions in a Claude Code settings file into rules
    #[command(after_help = examples!("hook import .claude/settings.json", "hook import ~/.claude/settings.json --agent claude-code"))]
    Import(import::Args),
    /// Answer a client about the call on standard input; hook install sets this up
    #[command(after_help = examples!("hook run claude-code --dry-run < call.json"))]
    Run(run::Args),
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Done {
        cx.refuse_policy_flag()?;
        match self {
            Self::Install(args) => args.run(cx),
            Self::Uninstall(args) => args.run(cx),
            Self::Import(args) => args.run(cx),
            Self::Run(args) => Ok(args.run(cx)),
        }
    }
}
