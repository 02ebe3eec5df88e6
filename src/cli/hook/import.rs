//! `hook import`.

use crate::cli::shared::{Confirmed, Context, Done, Exit, complete};
use crate::clients::hook::{self, CodingClient, SettingsFile};
use crate::error::{Code, Error};
use crate::guard::Resolver;
use crate::model::{Name, limits};
use crate::os;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A Claude Code settings file; it is only read
    file: PathBuf,
    /// Give the rules to this agent alone [default: every agent]
    #[arg(long, add = complete::agents())]
    agent: Option<Name>,
    #[command(flatten)]
    how: Confirmed,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let in_file = |error: Error| error.at(self.file.display());
        let text = os::read_text(&self.file, limits::FILE_BYTES)?;
        let settings = hook::parse_settings(CodingClient::ClaudeCode, &text).map_err(in_file)?;
        let config = cx.service().and_then(|(service, who)| service.config(who))?;
        if Resolver::new(&config).find(&"coding/run".parse()?).is_none() {
            let error =
                Error::input(Code::UnknownConnector, "the project has no connector coding for these rules to be about");
            return Err(error.hint("first run: permitctl hook install claude-code").into());
        }
        let is_user_file =
            self.file.canonicalize().ok() == SettingsFile::path(CodingClient::ClaudeCode)?.canonicalize().ok();
        let is_known_server = |name: &str| config.policy.servers().any(|(id, _)| id.name().as_str() == name);
        let mut translation = hook::translate(&settings, is_user_file, &is_known_server).map_err(in_file)?;
        if let Some(agent) = &self.agent {
            translation.rules.values_mut().for_each(|rule| rule["agent"] = agent.as_str().into());
        }
        cx.save_confirmed(self.how, |service, who, commit| {
            let mut saved = service.import_rules(who, &translation, commit)?;
            saved.notes.extend(translation.inexact.iter().map(ToString::to_string));
            Ok(saved)
        })?;
        Ok(Exit::Done)
    }
}
