//! Asking a person. A prompt appears only on a terminal; elsewhere the error names the flag.

use crate::error::{Code, Error, Result};
use crate::model::text::harmless;
use dialoguer::console::Term;
use std::io::{IsTerminal, stderr, stdin};

pub fn is_possible() -> bool {
    stdin().is_terminal() && stderr().is_terminal()
}

/// Call before any prompt. `instead` tells a script what to do.
pub fn require_terminal(instead: &str) -> Result<()> {
    if !is_possible() {
        return Err(
            Error::input(Code::NoTerminal, "this needs an answer, and there is no terminal to ask on").hint(instead)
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
