//! `hook run`: the process that a client starts for each call.
//!
//! Most clients run the call when their hook fails in any way but one: exit code 2, with plain text on standard error.

use crate::cli::guard::notify;
use crate::cli::shared::{Context, Exit, words};
use crate::clients::hook::{self, Answer, CodingClient, Event, Moment, SettingsFile};
use crate::error::{Code, Error, Result};
use crate::guard::{CodingCall, Judgement};
use crate::model::text::harmless;
use crate::model::{Ruling, Step, limits};
use crate::os::{self, LocalFiles, LocalMachine};
use crate::service::{Authorization, Call, HookCall, Origin, Ticket};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

/// Well within the time that the installed settings give the hook.
const PATIENCE: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    /// The coding agent whose settings name this hook
    #[arg(value_parser = words::<CodingClient>(CodingClient::WORDS))]
    client: CodingClient,
    /// Leave the client's own prompts in place for calls that the rules allow
    #[arg(long)]
    no_lift: bool,
    /// Ask by an approval link, never by the client's prompt
    #[arg(long)]
    no_prompt: bool,
    /// Answer as the rules say, but record nothing and make no request
    #[arg(long)]
    dry_run: bool,
}

fn block(why: &str) -> ! {
    let _ = writeln!(std::io::stderr(), "permitctl could not check this call, so it is blocked: {}", harmless(why));
    std::process::exit(Exit::BadInput as i32)
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Exit {
        std::panic::set_hook(Box::new(|_| block("it met an internal error")));
        std::thread::spawn(|| {
            std::thread::sleep(PATIENCE);
            block("it took too long")
        });
        let replied = self.reply(cx).and_then(|reply| {
            let written = std::io::stdout().write_all(reply.as_bytes()).and_then(|()| std::io::stdout().flush());
            written.map_err(|cause| Error::failed(Code::OutputFailed, cause.to_string()))
        });
        replied.map_or_else(|error| block(&format!("{}; tell your person", error.message)), |()| Exit::Done)
    }

    fn reply(&self, cx: &mut Context) -> Result<String> {
        let event = Event::parse(&os::read_text_from(std::io::stdin(), limits::FILE_BYTES)?, self.client)?;
        // Cursor and Copilot load Claude Code's hooks beside their own, and one call must not be judged twice.
        let has_own_hook = || SettingsFile::read(event.client).is_ok_and(|file| file.hook.is_some());
        let answer = match event.moment {
            _ if event.gets_no_opinion() || event.client != self.client && event.is_borrowed() && has_own_hook() => {
                Answer::NoOpinion
            }
            Moment::After { succeeded } => {
                let (service, who) = cx.service()?;
                (!self.dry_run).then(|| service.record_hook_outcome(who, event.key(), succeeded)).transpose()?;
                Answer::NoOpinion
            }
            Moment::Before | Moment::Prompt => self.decide(cx, &event)?,
        };
        Ok(hook::reply(&event, &answer))
    }

    fn decide(&self, cx: &mut Context, event: &Event) -> Result<Answer> {
        let (home, machine) = (hook::home()?, LocalMachine::new(Some(&session_folder(event)?)));
        let protected = hook::protected(Some(&cx.store_path()?), &machine)?;
        let (service, who) = cx.service()?;
        let (subject, arguments) = event.subject(&home, &LocalFiles, || service.server_names(who))?;
        let call = CodingCall { subject, arguments, machine: &machine, protected };
        let (agent, tools) = (self.client.as_str().parse()?, call.tools()?);
        // Codex prompts before a command leaves its sandbox, which is all that contains a program.
        if event.moment == Moment::Prompt && call.runs_a_program() {
            return Ok(Answer::NoOpinion);
        }
        let can_prompt = !self.no_prompt && event.can_prompt() && !is_unattended(event);
        let hook = HookCall { call, client: self.client, key: event.key(), can_prompt };
        let authorization = if self.dry_run || event.moment == Moment::Prompt {
            service.simulate_coding_call(who, Some(&agent), &hook.call, unrecorded)?
        } else {
            let (tool, arguments) = (&tools[0], &hook.call.arguments);
            let call = Call { tool, arguments, agent: Some(&agent), cwd: None, relay: None, hook: Some(&hook) };
            service.authorize(Origin::Person { who, connection: None }, call)?
        };
        if let Some(ticket) = &authorization.ticket {
            notify(cx, ticket);
        }
        Ok(self.answer(&authorization, can_prompt))
    }

    fn answer(&self, Authorization { report, summary, ticket, .. }: &Authorization, can_prompt: bool) -> Answer {
        let what = format!("permitctl: {}", summary.as_deref().unwrap_or(&report.tool));
        match (report.decision, ticket) {
            (Ruling::Execute, _) if self.no_lift => Answer::NoOpinion,
            (Ruling::Execute, _) => Answer::Allow(what),
            (Ruling::Ask, None) if can_prompt => Answer::Ask(what),
            (Ruling::Ask, None) => Answer::Deny(format!("{what}, which needs approval")),
            (_, Some(Ticket { approval_url, .. })) => Answer::Deny(format!(
                "{what}, which needs approval. Give your person this link, and once they approve, make the same call \
                 again: {approval_url}"
            )),
            (_, None) if report.step == Step::Protected => {
                Answer::Deny(format!("{what}, which is protected from agents. Ask your person."))
            }
            (_, None) => Answer::Deny(format!("{what}, but {}", harmless(&report.reason))),
        }
    }
}

fn unrecorded(judgement: &Judgement) -> Authorization {
    let strictest = judgement.strictest();
    let report = strictest.case.report(strictest.decision);
    Authorization { report, ticket: None, allowed: None, summary: Some(judgement.summary()) }
}

/// Where the session started, which decides the workspace. An agent must not move that with `cd`.
fn session_folder(event: &Event) -> Result<PathBuf> {
    let start = match event.client {
        // Codex has no variable for it, but starts its hooks there.
        CodingClient::Codex => std::env::current_dir().ok(),
        client => event.project.clone().or_else(|| hook::folder_in(client.project_variable()?)),
    };
    // The whole home folder is more of a workspace than a call inside it needs.
    let home = hook::home()?;
    let is_too_wide = |start: &PathBuf| home.starts_with(start) && event.folder.starts_with(start);
    Ok(start.filter(|start| !is_too_wide(start)).unwrap_or_else(|| event.folder.clone()))
}

/// With `-p`, Claude Code refuses what it is asked about, so only a link lets a person approve.
fn is_unattended(event: &Event) -> bool {
    let variable = |name| std::env::var(name).ok();
    let is_same_session = event.session.is_some() && variable("CLAUDE_CODE_SESSION_ID") == event.session;
    is_same_session && variable("CLAUDE_CODE_ENTRYPOINT").as_deref() == Some("sdk-cli")
}
