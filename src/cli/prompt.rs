//! Asking a person. A prompt appears only on a terminal; elsewhere the error names the flag.

use super::{Context, enroll};
use crate::error::{Error, Result};
use crate::model::text::harmless;
use crate::service::{Proof, Service, Who};
use dialoguer::console::Term;
use std::io::{IsTerminal, stderr, stdin};

pub fn is_possible() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

/// Call before any prompt. `instead` tells a script what to do.
pub fn require_terminal(instead: &str) -> Result<()> {
    if !is_possible() {
        return Err(
            Error::input("no_terminal", "this needs an answer, and there is no terminal to ask on").hint(instead)
        );
    }
    // Menus hide the cursor. Setting the handler again fails, harmlessly.
    let _ = ctrlc::set_handler(|| {
        let _ = Term::stderr().show_cursor();
        std::process::exit(130);
    });
    Ok(())
}

pub fn confirm(question: &str, flag: &str) -> anyhow::Result<bool> {
    require_terminal(&format!("confirm with {flag}"))?;
    Ok(dialoguer::Confirm::new().with_prompt(harmless(question)).default(false).interact()?)
}

/// `None` on Escape.
pub fn choose(question: &str, choices: &[String], default: usize) -> anyhow::Result<Option<usize>> {
    let menu =
        dialoguer::Select::new().with_prompt(fitted(question)).items(choices.iter().map(|choice| fitted(choice)));
    Ok(menu.default(default).report(false).interact_opt()?)
}

/// As [`choose`], for a long list: typing filters it.
pub fn search(question: &str, choices: &[String], default: usize) -> anyhow::Result<Option<usize>> {
    // The menu finds the chosen line by its text, so lines that were cut to look alike get a number.
    let mut seen = std::collections::BTreeSet::new();
    let lines = choices.iter().enumerate().map(|(index, choice)| match fitted(choice) {
        line if seen.insert(line.clone()) => line,
        _ => fitted(&format!("#{index} {choice}")),
    });
    let menu = dialoguer::FuzzySelect::new().with_prompt(fitted(question)).items(lines);
    let rows = usize::from(Term::stderr().size().0).saturating_sub(5).max(3);
    Ok(menu.default(default).max_length(rows).highlight_matches(false).report(false).interact_opt()?)
}

pub fn text(question: &str) -> anyhow::Result<String> {
    Ok(dialoguer::Input::new().with_prompt(question).allow_empty(true).interact_text()?)
}

/// A menu line that wraps would be left behind when the menu is redrawn.
fn fitted(line: &str) -> String {
    let width = usize::from(Term::stderr().size().1).saturating_sub(3);
    dialoguer::console::truncate_str(&harmless(line), width, "...").into_owned()
}

/// Asks until `check` takes a code, or fails for a reason other than a slip.
pub fn code(cx: &mut Context, check: impl Fn(&mut Service, &Who, &str) -> Result<Proof>) -> anyhow::Result<Proof> {
    loop {
        let typed = text("Code from your authenticator")?;
        if typed.trim().is_empty() {
            return Err(Error::refused("code_required", "no code was given, so nothing was saved").into());
        }
        let (service, who) = cx.service()?;
        match check(service, who, &typed) {
            Err(error) if error.code == "wrong_code" => cx.out.status(error.to_string()),
            checked => return Ok(checked?),
        }
    }
}

impl Context {
    /// As [`Service::with_code`], but on a terminal it asks for a code that is not given, or offers to enrol.
    pub fn with_code<T>(&mut self, work: impl Fn(&mut Service, &Who) -> Result<T>) -> anyhow::Result<T> {
        let given = self.code().unwrap_or_default();
        let (service, who) = self.service()?;
        let lacking = match service.with_code(who, &given, &work) {
            Err(error) if matches!(error.code, "code_required" | "not_enrolled") => error,
            done => return Ok(done?),
        };
        let proof = match lacking.code {
            // Some agents run their commands on a terminal, and must be refused there too.
            _ if self.out.is_for_model || require_terminal("").is_err() => return Err(lacking.into()),
            "code_required" => code(self, Service::verify_code)?,
            _ => {
                self.out.note(&lacking.message);
                if !confirm("Enrol now?", "")? {
                    return Err(lacking.into());
                }
                enroll::interactively(self)?
            }
        };
        let (service, who) = self.service()?;
        who.proof = proof;
        Ok(work(service, who)?)
    }
}
