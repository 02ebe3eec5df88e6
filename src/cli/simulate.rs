//! `simulate`, for one call.

use super::shared::{
    BOLD, Context, DIM, Done, Exit, Format, Output, RuleExplanation, complete, or_blank, read_arguments, tone, words,
};
use super::{batch, simulate_shell};
use crate::error::Result;
use crate::guard::{Report, Resolver, Tried};
use crate::model::text::listed;
use crate::model::{Autonomy, Name, Ruling, ToolRef};
use crate::os::LocalMachine;
use crate::service::{Query, Simulated, simulate};
use clap::builder::styling::Style;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

#[derive(clap::Args)]
pub struct Args {
    /// A tool, or app/NAME
    #[arg(required_unless_present_any = ["batch", "shell"], add = complete::tools())]
    action: Option<ToolRef>,
    /// The call's arguments: a JSON object, @FILE, or @- for standard input [default: none]
    #[arg(long, value_name = "JSON|@FILE")]
    args: Option<String>,
    /// The caller's folder, for rules on paths [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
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
    /// In place of a tool: show the parts of a coding agent's shell line, and each one's answer
    #[arg(long, value_name = "LINE", allow_hyphen_values = true, conflicts_with_all = ["action", "args", "autonomy", "connection", "batch"])]
    shell: Option<String>,
    /// Decide each JSON line of a file, or of standard input for -: {"tool", "args", "cwd", "agent", "autonomy", "connection"}
    #[arg(long, value_name = "FILE", conflicts_with_all = ["action", "args", "cwd", "agent", "autonomy", "connection", "expect"])]
    batch: Option<PathBuf>,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        if let Some(line) = &self.shell {
            let decision = simulate_shell::run(cx, line, self.agent.as_ref(), self.cwd.as_deref())?;
            return Ok(check_expectation(cx, self.expect, decision));
        }
        let Some(tool) = self.action else {
            return batch::run(cx, &self.batch.unwrap_or_default());
        };
        let arguments = self.args.as_deref().map(read_arguments).transpose()?;
        let query = Query { tool, agent: self.agent, autonomy: self.autonomy, connection: self.connection, arguments };
        let explanation = explain(cx, &query, &LocalMachine::new(self.cwd.as_deref()))?;
        let Explanation { report, tried, remedy, rules, outcomes } = &explanation;
        show_decision(&mut cx.out, report, &explanation);
        if cx.out.format == Format::Table {
            cx.out.line("");
            for row in tried {
                cx.out.styled(&[(DIM, &format!("  {:10}  no   {}", row.step, row.why_not))]);
            }
            cx.out.styled(&[(BOLD, &format!("> {:10}  yes  ", report.step)), (Style::new(), &report.reason)]);
            rules.iter().for_each(|rule| rule.show(&mut cx.out));
            if outcomes.len() > 1 {
                cx.out.line("");
                cx.out.line(format!(
                    "That is for a call with no arguments. With --args it may be {}.",
                    listed(outcomes, "or")
                ));
            }
            // The way to change any answer but `execute` loosens something, and a model must not be handed that.
            if let Some(remedy) = remedy.as_ref().filter(|_| !cx.out.is_for_model || report.decision == Ruling::Execute)
            {
                cx.out.line("");
                cx.out.line(format!("To change it: permitctl {remedy}"));
            }
        }
        Ok(check_expectation(cx, self.expect, report.decision))
    }
}

fn check_expectation(cx: &mut Context, expected: Option<Ruling>, decision: Ruling) -> Exit {
    let missed = expected.filter(|expected| *expected != decision);
    if let Some(expected) = missed {
        cx.out.note(format!("expected {expected}, but the decision is {decision}"));
    }
    Exit::found_if(missed.is_some())
}

#[derive(serde::Serialize)]
struct Explanation {
    #[serde(flatten)]
    report: Report,
    /// Each rule that reaches the call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rules: Vec<RuleExplanation>,
    /// Where rules reach the tool and no arguments were given: the decisions that other calls of it could get.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    outcomes: BTreeSet<Ruling>,
    #[serde(skip)]
    tried: Vec<Tried>,
    #[serde(skip)]
    remedy: Option<String>,
}

fn explain(cx: &mut Context, query: &Query, machine: &LocalMachine) -> Result<Explanation> {
    let explain = |Simulated { case, rules, facts }: &Simulated| {
        let decision = case.decide();
        let is_open = query.arguments.is_none() && rules.iter().any(|(_, rule)| rule.conditions().next().is_some());
        Explanation {
            report: case.report(decision),
            rules: rules.explain(facts).iter().map(RuleExplanation::of).collect(),
            outcomes: if is_open { case.outcomes(rules) } else { BTreeSet::new() },
            tried: case.tried(decision, rules),
            remedy: case.remedy(decision, rules),
        }
    };
    match cx.config_without_store()? {
        Some(_) if query.connection.is_some() => Err(batch::connection_needs_store()),
        Some(policy) => simulate(&Resolver::new(&policy), query, None, &[], machine, |_| Ok(Rc::default()), explain),
        None => {
            let (service, who) = cx.service()?;
            service.simulate(who, query, machine, explain)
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
