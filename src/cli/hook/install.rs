//! `hook install` and `hook uninstall`.

use crate::analysis::Change;
use crate::cli::shared::{Confirmed, Context, Done, DryRun, Exit, Format, prompt, words};
use crate::clients::hook::{self, CodingClient, HookCommand, SettingsFile};
use crate::error::{Code, Error, Result};
use crate::model::Name;
use crate::os;
use crate::service::{Commit, Saved, Service, first_install};
use std::path::{Path, PathBuf};

/// The name of the project that is made where there is none, unless `--project` gives another.
const FIRST_PROJECT: &str = "personal";
const STARTER_RULES: &str = "in short: reading and editing in the workspace run, secret files are refused, and other \
    programs, the web, the rest of your home folder and deleting a tree ask";

#[derive(clap::Args)]
pub struct Install {
    /// The coding agent
    #[arg(value_parser = words::<CodingClient>(CodingClient::WORDS))]
    client: CodingClient,
    /// Leave the client's own prompts in place for calls that the rules allow
    #[arg(long)]
    no_lift: bool,
    /// Ask by an approval link, never by the client's prompt; for a client that runs unattended
    #[arg(long)]
    no_prompt: bool,
    #[command(flatten)]
    how: Confirmed,
}

#[derive(clap::Args)]
pub struct Uninstall {
    /// The coding agent
    #[arg(value_parser = words::<CodingClient>(CodingClient::WORDS))]
    client: CodingClient,
    #[command(flatten)]
    how: Confirmed,
}

impl Install {
    pub fn run(self, cx: &mut Context) -> Done {
        if cfg!(windows) {
            let error =
                Error::input(Code::Usage, "the hook reads POSIX shell lines and paths, so it does not work on Windows");
            return Err(error.hint("run the client and permitctl in WSL").into());
        }
        let (client, store, mut who) = (self.client, std::path::absolute(cx.store_path()?)?, cx.who()?);
        let file = SettingsFile::read(client)?;
        let first_project = who.project.clone().map_or_else(|| FIRST_PROJECT.parse(), Ok)?;
        let install =
            |service: &mut Service, who: &_, commit: Commit| service.install_hook(who, &first_project, client, commit);
        let mut plan = match store.exists() {
            true => cx.service().and_then(|(service, who)| install(service, who, Commit::DryRun))?,
            false => first_install(&first_project, client)?,
        };
        // The hook names its project, so that adding another later does not leave it with a choice.
        who.project = match plan.changes.iter().any(|change| change.key == "project") {
            true => Some(first_project.clone()),
            false => cx.service().and_then(|(service, who)| service.project(who)).map(|project| Some(project.name))?,
        };
        let command = self.command(&store, who.project.as_ref(), who.person.as_ref())?;
        let edited = hook::install(client, &file.text, &command).map_err(|error| error.at(file.path.display()))?;
        let replaces_hook = file.hook.as_ref().is_some_and(|hook| *hook != command);
        if replaces_hook {
            refuse_to_agent(cx, "replacing a hook")?;
        }
        let settings_change = (edited != file.text).then(|| settings_change(&file, Some(&command)));
        plan.changes.extend(settings_change.clone());
        plan.notes.extend(
            plan.changes.iter().any(|change| change.key == "connectors.coding").then(|| STARTER_RULES.to_owned()),
        );
        if confirm(cx, &plan, self.how)? {
            Service::create(&store)?;
            let mut saved = cx.with_code(|service, who| install(service, who, Commit::Now))?;
            save_settings(&file, &edited)?;
            saved.changes.extend(settings_change);
            report(cx, &saved, self.how);
            if !cx.out.is_json() && edited != file.text {
                let trust = if client == CodingClient::Codex {
                    ", and trust the hook in /hooks: until then Codex skips it"
                } else {
                    ""
                };
                cx.out.status(format!("Restart {client}{trust}. Then check the set-up with: permitctl doctor"));
            }
        }
        Ok(Exit::Done)
    }

    fn command(&self, store: &Path, project: Option<&Name>, person: Option<&Name>) -> Result<HookCommand> {
        let text = |path: &Path| {
            let not_text = || Error::input(Code::NotUtf8, "the path is not UTF-8 text").at(path.display());
            path.to_str().map(str::to_owned).ok_or_else(not_text)
        };
        let mut words = vec![text(&own_path()?)?, "hook".into(), "run".into(), self.client.to_string()];
        words.extend(["--store".to_owned(), text(store)?]);
        for (option, name) in [("--project", project), ("--as", person)] {
            words.extend(name.into_iter().flat_map(|name| [option.to_owned(), name.to_string()]));
        }
        words.extend(
            [(self.no_lift, "--no-lift"), (self.no_prompt, "--no-prompt")]
                .iter()
                .filter(|(on, _)| *on)
                .map(|(_, flag)| flag.to_string()),
        );
        Ok(HookCommand(words))
    }
}

impl Uninstall {
    pub fn run(self, cx: &mut Context) -> Done {
        let (client, file) = (self.client, SettingsFile::read(self.client)?);
        let edited = hook::uninstall(client, &file.text)?;
        let mut plan = Saved::default();
        if edited != file.text {
            refuse_to_agent(cx, "removing a hook")?;
            plan = Saved::new(vec![settings_change(&file, None)], Vec::new());
        }
        if confirm(cx, &plan, self.how)? {
            save_settings(&file, &edited)?;
            // A damaged store blocks every call, so taking the hook out must not depend on it.
            if let Some(hook) = &file.hook {
                let recorded = cx
                    .open_hooks_store(hook)
                    .and_then(|(mut service, who)| service.uninstall_hook(&who, client, Commit::Now));
                match recorded {
                    Ok(saved) => plan.changes.extend(saved.changes),
                    Err(error) => {
                        plan.notes.push(format!("the hook is gone, but History does not say so: {}", error.message))
                    }
                }
            }
            report(cx, &plan, self.how);
        }
        Ok(Exit::Done)
    }
}

/// The hook may belong to any store, so no code can vouch for this.
fn refuse_to_agent(cx: &Context, purpose: &str) -> Result<()> {
    let Some(mark) = cx.who()?.agent_mark else { return Ok(()) };
    let message =
        format!("nothing was saved: an AI agent runs this shell ({mark} is set), and {purpose} is for a person");
    Err(Error::refused(Code::Refused, message)
        .hint("do not look for another way; ask your person, who can do this in their own terminal"))
}

/// The entry on `PATH` that leads to this binary, since a package manager moves the binary itself on each upgrade.
fn own_path() -> Result<PathBuf> {
    let binary = std::env::current_exe().map_err(os::unreadable)?;
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut entries =
        std::env::split_paths(&folders).filter(|folder| folder.is_absolute()).map(|folder| folder.join("permitctl"));
    Ok(entries
        .find(|entry| entry.canonicalize().is_ok_and(|real| binary.canonicalize().is_ok_and(|own| own == real)))
        .unwrap_or(binary))
}

fn settings_change(file: &SettingsFile, command: Option<&HookCommand>) -> Change {
    let [before, after] = [file.hook.as_ref(), command].map(|hook| hook.map(HookCommand::words));
    Change::new(file.path.display().to_string(), before, after, command.is_none())
        .detail("the hook, before and after each call")
}

/// Shows the plan and asks, unless told not to. False for a dry run.
fn confirm(cx: &mut Context, plan: &Saved, how: Confirmed) -> anyhow::Result<bool> {
    if how.dry.dry_run {
        cx.out.saved(plan, how.dry);
    } else if !how.yes && !plan.changes.is_empty() {
        cx.out.plan(plan);
        if !prompt::confirm("Save this?", "--yes")? {
            return Err(Error::refused(Code::NotConfirmed, "nothing was saved").into());
        }
    }
    Ok(!how.dry.dry_run)
}

fn report(cx: &mut Context, saved: &Saved, how: Confirmed) {
    let done = DryRun { dry_run: false };
    if cx.out.format == Format::Table && !how.yes {
        cx.out.notes(saved);
        cx.out.tally(saved, done);
    } else {
        cx.out.saved(saved, done);
    }
}

fn save_settings(file: &SettingsFile, edited: &str) -> Result<()> {
    if edited == file.text {
        return Ok(());
    }
    // The client may have saved a setting of its own while the person read the plan.
    if SettingsFile::text_at(&file.path)? != file.text {
        let error = Error::refused(Code::PlanChanged, "it changed after this plan was shown, and was left as it is");
        return Err(error.at(file.path.display()).hint("run the command again"));
    }
    os::replace_file(&file.path, edited).map_err(|cause| {
        let error = Error::failed(Code::CannotWrite, format!("cannot write it, so it was left as it is: {cause}"));
        error.at(file.path.display()).hint("check its folder's permissions, and run the command again")
    })
}
