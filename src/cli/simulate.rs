//! `simulate`, for one call.

use super::batch;
use super::shared::{BOLD, Context, DIM, Done, Exit, Format, Output, complete, or_blank, tone, words};
use crate::error::Result;
use crate::guard::{Case, Report, Resolver};
use crate::model::{Autonomy, Name, Ruling, ToolRef};
use crate::service::{Query, simulate};
use clap::builder::styling::Style;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A tool, or app/NAME
    #[arg(required_unless_present = "batch", add = complete::tools())]
    action: Option<ToolRef>,
    /// The calling agent
    #[arg(long, add = complete::agents())]
    agent: Option<Name>,
    /// In place of an agent: one with this autonomy that forbids nothing
    #[arg(long, conflicts_with = "agent", value_parser = words::<Autonomy>(Autonomy::WORDS))]
    autonomy: Option<Autonomy>,
    /// The calling connection
    #[arg(long, add = complete::connections())]
    connection: Option<Name>,
    /// Exit 1 unless this is the decision
    #[arg(long, value_name = "DECISION", value_parser = words::<Ruling>(Ruling::WORDS))]
    expect: Option<Ruling>,
    /// Decide each JSON line of a file, or of standard input for -: {"tool", "agent", "autonomy", "connection"}
    #[arg(long, value_name = "FILE", conflicts_with_all = ["action", "agent", "autonomy", "connection", "expect"])]
    batch: Option<PathBuf>,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let Some(tool) = self.action else {
            return batch::run(cx, &self.batch.unwrap_or_default());
        };
        let query = Query { tool, agent: self.agent, autonomy: self.autonomy, connection: self.connection };
        let (report, tried, remedy) = explain(cx, &query)?;
        show_decision(&mut cx.out, &report, &report);
        if cx.out.format == Format::Table {
            cx.out.line("");
            for row in tried {
                cx.out.styled(&[(DIM, &format!("  {:10}  no   {}", row.step, row.why_not))]);
            }
            cx.out.styled(&[(BOLD, &format!("> {:10}  yes  ", report.step)), (Style::new(), &report.reason)]);
            // The way to change any answer but `execute` loosens something, and a model must not be handed that.
            if let Some(remedy) = remedy.filter(|_| !cx.out.is_for_model || report.decision == Ruling::Execute) {
                cx.out.line("");
                cx.out.line(format!("To change it: permitctl {remedy}"));
            }
        }
        let missed = self.expect.filter(|expected| *expected != report.decision);
        if let Some(expected) = missed {
            cx.out.note(format!("expected {expected}, but the decision is {}", report.decision));
        }
        Ok(Exit::found_if(missed.is_some()))
    }
}

fn explain(cx: &mut Context, query: &Query) -> Result<(Report, Vec<crate::guard::Tried>, Option<String>)> {
    let explain = |case: &Case| {
        let decision = case.decide();
        (case.report(decision), case.tried(decision), case.remedy(decision))
    };
    match cx.config_without_store()? {
        Some(_) if query.connection.is_some() => Err(batch::connection_needs_store()),
        Some(policy) => simulate(&Resolver::new(&policy), query, None, &[], explain),
        None => {
            let (service, who) = cx.service()?;
            service.simulate(who, query, explain)
        }
    }
}

/// The decision's first line for people, or all of it in another format. `whole` is its JSON.
pub fn show_decision(out: &mut Output, report: &Report, whole: &impl serde::Serialize) {
    let Report { decision, step, tool, state, source, signer, reason, note, .. } = report;
    if out.format == Format::Table {
        let style = tone(decision.as_str()).map_or(BOLD, |colour| colour.on_default().bold());
        out.styled(&[(style, decision.as_str()), (Style::new(), "  "), (BOLD, tool)]);
    } else {
        let values = [
            decision.to_string(),
            step.to_string(),
            tool.clone(),
            or_blank(*state),
            or_blank(*source),
            or_blank(*signer),
            reason.clone(),
        ];
        let headers = ["Decision", "Step", "Tool", "State", "Source", "Signer", "Reason"];
        out.show(whole, &headers.into_iter().zip(values).collect::<Vec<_>>());
    }
    if let Some(note) = note {
        out.note(note);
    }
}
