//! What a command works with: the store or a policy file, who acts, and the output.

use super::global::Global;
use super::output::{Format, Output};
use crate::clients::hook::HookCommand;
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::guard::Pause;
use crate::model::{Name, Role, ToolId};
use crate::os;
use crate::policy::Agent;
use crate::policy_file::{self, Depth};
use crate::service::{RuleView, Service, Who};
use std::path::PathBuf;

pub struct Context {
    pub out: Output,
    global: Global,
    opened: Option<(Service, Who)>,
}

impl Context {
    pub fn new(global: Global) -> Self {
        let format = if global.json { Format::Json } else { global.output.unwrap_or(Format::Table) };
        Self { out: Output::new(format), global, opened: None }
    }

    /// Without notes, which would break into a line being completed.
    pub fn quiet(mut self) -> Self {
        self.out.quiet = true;
        self
    }

    pub fn store_path(&self) -> Result<PathBuf> {
        let default = || Some(directories::ProjectDirs::from("", "", "permitctl")?.data_dir().join("permitctl.db"));
        self.global.store.clone().or_else(default).ok_or_else(|| {
            Error::input(Code::NoStore, "this account has no home folder to keep the store in")
                .hint("name a file with --store")
        })
    }

    /// Who acts, as the flags and the environment say it.
    pub fn who(&self) -> Result<Who> {
        // An exported but empty variable means nothing was chosen.
        let name =
            |text: &Option<String>| text.as_deref().filter(|text| !text.is_empty()).map(str::parse::<Name>).transpose();
        Ok(Who {
            project: name(&self.global.project)?,
            person: name(&self.global.person)?,
            agent_mark: os::agent_mark(),
            ..Who::on_account(os::account())
        })
    }

    pub fn code(&self) -> Option<String> {
        self.global.code.clone()
    }

    /// No store was named, and there is none at the default place.
    pub fn has_no_store(&self) -> bool {
        self.global.store.is_none()
            && self.store_path().map_or(true, |path| path.try_exists().is_ok_and(|exists| !exists))
    }

    /// For a command that takes `--policy` as one of its files.
    pub fn take_policy_flag(&mut self) -> Option<PathBuf> {
        self.global.policy.take()
    }

    pub fn refuse_policy_flag(&self) -> Result<()> {
        if self.global.policy.is_some() {
            return Err(Error::input(
                Code::Usage,
                "this works on the store, and --policy reads only tools, rules, scopes, agents and servers from a file",
            )
            .hint("leave out --policy; `permitctl apply FILE` saves a file into the store"));
        }
        Ok(())
    }

    /// The store, opened on first use.
    pub fn service(&mut self) -> Result<(&mut Service, &mut Who)> {
        let opened = match self.opened.take() {
            Some(opened) => opened,
            None if self.has_no_store() => {
                self.refuse_policy_flag()?;
                return Err(
                    Error::input(Code::NoStore, "there is no store yet").hint("make one with: permitctl init PROJECT")
                );
            }
            None => {
                self.refuse_policy_flag()?;
                (Service::open(&self.store_path()?)?, self.who()?)
            }
        };
        let (service, who) = self.opened.insert(opened);
        Ok((service, who))
    }

    /// The store that an installed hook decides by, which need not be this command's.
    pub fn open_hooks_store(&self, hook: &HookCommand) -> Result<(Service, Who)> {
        let name = |option| hook.option(option).map(str::parse::<Name>).transpose();
        let who = Who { project: name("--project")?, person: name("--as")?, ..self.who()? };
        Ok((Service::open(hook.option("--store").unwrap_or_default().as_ref())?, who))
    }

    /// The policy to read in place of the store: the file of `--policy`, or the defaults where there is no store.
    pub fn config_without_store(&mut self) -> Result<Option<Config>> {
        if let Some(path) = &self.global.policy {
            return Ok(Some(policy_file::read(path, Depth::Errors)?.into_proposal()?.config));
        }
        // A project or a person that was asked for cannot be among the defaults.
        let unnamed =
            [&self.global.project, &self.global.person].iter().all(|name| name.as_deref().is_none_or(str::is_empty));
        if unnamed && self.has_no_store() {
            self.out
                .note("there is no store yet, so these are the built-in defaults; `permitctl init PROJECT` makes one");
            return Ok(Some(Config::default()));
        }
        Ok(None)
    }

    pub fn config(&mut self) -> Result<Config> {
        if let Some(config) = self.config_without_store()? {
            return Ok(config);
        }
        let (service, who) = self.service()?;
        service.config(who)
    }

    pub fn agent(&mut self, name: Option<&Name>) -> Result<(Name, Agent)> {
        self.config()?.policy.agent(name).map(|(name, agent)| (name, agent.clone()))
    }

    pub fn rule(&mut self, name: &Name) -> Result<RuleView> {
        if let Some(path) = &self.global.policy {
            let proposal = policy_file::read(path, Depth::Errors)?.into_proposal()?;
            let definition =
                |tool: &ToolId| Ok(proposal.lists.get(&tool.connector).and_then(|list| list.get(&tool.name)).cloned());
            return RuleView::new(&proposal.config, name, definition);
        }
        let (service, who) = self.service()?;
        service.rule(who, name)
    }

    /// Those of the store that this command has read. A policy file has none.
    pub fn pauses(&mut self) -> Result<Vec<Pause>> {
        self.opened.as_mut().map_or(Ok(Vec::new()), |(service, who)| service.pauses(who))
    }

    /// The actor's, if this command has read the store.
    pub fn role(&mut self) -> Result<Option<Role>> {
        self.opened.as_mut().map(|(service, who)| service.role(who)).transpose()
    }

    /// A listing that spans several projects has no one project to ask about, and gets no note.
    pub fn note_pauses(&mut self) {
        for pause in self.pauses().unwrap_or_default() {
            self.out.note(format!("calls are refused, since {pause}"));
        }
    }
}
