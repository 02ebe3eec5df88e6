//! `diff`.

use super::shared::{BOLD, Context, Done, Exit, Format, Output, count_changes, markdown_text, words};
use crate::analysis::{DecisionChange, Review};
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::model::text::{counted, joined};
use crate::model::{Ruling, Signer, keyword};
use crate::policy_file::{self, Depth};
use std::path::{Path, PathBuf};

keyword! {
    FailOn, "choice", Usage { Widening = "widening", Change = "change" }
}

/// In a row for people. One long cell would widen every row; JSON has them all.
const MOST_AGENTS_NAMED: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// [OLD] NEW. NEW is permitctl.toml unless given, and OLD is the store
    #[arg(value_name = "FILE", num_args = 0..=2)]
    files: Vec<PathBuf>,
    /// Take OLD, with its tool lists and included files, from this git revision
    #[arg(long, value_name = "GIT_REF")]
    base: Option<String>,
    /// Exit 1 on a change that widens, or on any change
    #[arg(long, value_name = "WHAT", value_parser = words::<FailOn>(FailOn::WORDS))]
    fail_on: Option<FailOn>,
    /// Text, such as a pull request's description. If it holds the id of these widenings, --fail-on widening passes
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        env = "PERMITCTL_ACKNOWLEDGE",
        hide_env_values = true
    )]
    acknowledge: Option<String>,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let review = self.compare(cx)?;
        let widening_id = review.widening_id();
        let acknowledged =
            widening_id.as_ref().zip(self.acknowledge.as_ref()).is_some_and(|(id, text)| text.contains(id));
        let report = Report { review, widening_id, acknowledged };
        show(&mut cx.out, &report, self.fail_on == Some(FailOn::Widening));
        let diff = &report.review.diff;
        Ok(Exit::found_if(match self.fail_on {
            Some(FailOn::Widening) => diff.widens && !acknowledged,
            Some(FailOn::Change) => !diff.changes.is_empty(),
            None => false,
        }))
    }

    fn compare(&self, cx: &mut Context) -> Result<Review> {
        let (old, new) = match self.files.as_slice() {
            [old, new] => (Some(old.as_path()), new.as_path()),
            [new] => (None, new.as_path()),
            _ => (None, Path::new(policy_file::DEFAULT_NAME)),
        };
        let read = |path| policy_file::read(path, Depth::Errors)?.into_proposal();
        let proposal = read(new)?;
        let flagged = cx.take_policy_flag();
        if old.is_some() && flagged.is_some() {
            return Err(Error::input(Code::Usage, "OLD and --policy both name the old policy").hint("give one"));
        }
        let before = match (&self.base, old.or(flagged.as_deref())) {
            (Some(revision), old) => match policy_file::read_at_revision(old.unwrap_or(new), revision)? {
                Some(checked) => checked.into_proposal()?.config,
                None => {
                    cx.out.note(format!("{revision} has no such file, so this is against the built-in defaults"));
                    Config::default()
                }
            },
            (None, Some(old)) => read(old)?.config,
            (None, None) => match cx.config_without_store()? {
                Some(defaults) => defaults,
                None => return cx.service().and_then(|(service, who)| service.diff(who, &proposal, false)),
            },
        };
        Ok(Review::new(&before, &proposal.config, &[]))
    }
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    #[serde(flatten)]
    review: Review,
    widening_id: Option<String>,
    acknowledged: bool,
}

fn show(out: &mut Output, report: &Report, fails_on_widening: bool) {
    let diff = &report.review.diff;
    let changes = &diff.changes;
    // The decisions are those that hold for any arguments, so "0 decisions" beside a changed rule would mislead.
    let count = match diff.decisions.len() {
        0 if changes.iter().any(|change| change.key.starts_with("rules.") || change.key.ends_with(".rules")) => {
            format!("{}.", count_changes(changes))
        }
        decisions => format!("{}; {} changed.", count_changes(changes), counted(decisions, "decision")),
    };
    match out.format {
        Format::Json => out.json(report),
        Format::Csv => out.changes(changes),
        _ if changes.is_empty() => out.line("No changes."),
        format => {
            let is_markdown = format == Format::Markdown;
            if is_markdown {
                out.line(if diff.widens {
                    "### This widens what agents may do"
                } else {
                    "### Nothing here widens what agents may do"
                });
                out.line("");
            }
            out.changes(changes);
            out.line("");
            show_decisions(out, &diff.decisions);
            show_examples(out, &report.review);
            out.styled(&[(BOLD, &count)]);
            match &report.widening_id {
                Some(id) if report.acknowledged => out.line(format!("This is acknowledged as {id}.")),
                // A model must not be handed the way past a check.
                Some(id) if fails_on_widening && !out.is_for_model => {
                    out.line(format!("If this is intended, acknowledge it by its id: {id}"));
                }
                _ => {}
            }
        }
    }
}

pub fn show_decisions(out: &mut Output, decisions: &[DecisionChange]) {
    if decisions.is_empty() {
        return;
    }
    out.list(decisions, &["Tool", "Agents", "Before", "After", "Widens"], |change| {
        let signs = change.before == change.after;
        let side = |ruling: Ruling, signer: Option<Signer>| {
            signer.filter(|_| signs).map_or(ruling.to_string(), |signer| format!("ask an {signer}"))
        };
        let agents = match change.agents.split_at_checked(MOST_AGENTS_NAMED) {
            Some((named, rest @ [_, _, ..])) => format!("{} and {} more", joined(named), rest.len()),
            _ => Some(joined(&change.agents)).filter(|names| names != "*").unwrap_or_else(|| "every agent".to_owned()),
        };
        let widens = if change.widens { "widens" } else { "" };
        vec![
            change.tool.to_string(),
            agents,
            side(change.before, change.signer_before),
            side(change.after, change.signer_after),
            widens.into(),
        ]
    });
    out.line("");
}

/// The calls that get further through a rule. For any other widening, the table of decisions says the same.
pub fn show_examples(out: &mut Output, review: &Review) {
    let examples: Vec<_> =
        review.examples.iter().filter(|example| example.change != example.tool.to_string()).collect();
    if !examples.is_empty() {
        let has_past = examples.iter().any(|example| example.given.is_some());
        let headers = ["Example call", "Arguments", "Agent", "Before", "After", "Because of", "Once"];
        let columns = headers.len() - usize::from(!has_past);
        out.list(examples, &headers[..columns], |it| {
            let cells: [&dyn ToString; 6] = [&it.tool, &it.args, &it.agent, &it.before, &it.after, &it.change];
            cells
                .map(ToString::to_string)
                .into_iter()
                .chain([it.given.clone().unwrap_or_default()])
                .take(columns)
                .collect()
        });
        out.line("");
    }
    for key in &review.without_example {
        let key = if out.format == Format::Markdown { markdown_text(key) } else { key.clone() };
        out.line(format!("{key} may widen: it could not be proved not to, but no call was found that gets further."));
        out.line("");
    }
}
