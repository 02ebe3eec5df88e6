//! `simulate --shell`.

use super::shared::{BOLD, Context, Format, tone};
use crate::clients::hook;
use crate::error::{Code, Error, Result};
use crate::guard::{CodingCall, Judged, Judgement, Machine, Report, Subject};
use crate::model::{Name, Ruling};
use crate::os::{LocalFiles, LocalMachine};
use crate::service::simulate_coding_call;
use crate::shell::{self, Surroundings};
use clap::builder::styling::Style;
use serde::Serialize;
use serde_json::{Value, json};
use std::path::Path;

#[derive(Serialize)]
struct Answer {
    /// That of the strictest part.
    #[serde(flatten)]
    report: Report,
    summary: String,
    parts: Vec<PartAnswer>,
}

#[derive(Serialize)]
struct PartAnswer {
    #[serde(flatten)]
    report: Report,
    what: String,
    args: Value,
}

fn answer(judgement: &Judgement) -> Answer {
    let report = |part: &Judged| part.case.report(part.decision);
    let part =
        |part: &Judged| PartAnswer { report: report(part), what: part.what.clone(), args: part.arguments.to_value() };
    Answer {
        report: report(judgement.strictest()),
        summary: judgement.summary(),
        parts: judgement.parts.iter().map(part).collect(),
    }
}

/// Shows each part of the line with its answer, and returns the line's.
pub fn run(cx: &mut Context, line: &str, agent: Option<&Name>, cwd: Option<&Path>) -> Result<Ruling> {
    let (machine, home) = (LocalMachine::new(cwd), hook::home()?);
    let no_folder =
        || Error::input(Code::UnreadableFile, "the current folder is not known").hint("name one with --cwd");
    let folder = Path::new(machine.folder().ok_or_else(no_folder)?);
    let call = CodingCall {
        subject: Subject::Parts(shell::parts_or_run(
            line,
            Surroundings { folder, home: Some(&home), files: &LocalFiles },
        )),
        arguments: json!({ "command": line }).to_string().parse()?,
        machine: &machine,
        protected: hook::protected(cx.store_path().ok().as_deref(), &machine)?,
    };
    let answered = match cx.config_without_store()? {
        Some(config) => simulate_coding_call(&config, agent, &call, answer),
        None => cx.service().and_then(|(service, who)| service.simulate_coding_call(who, agent, &call, answer)),
    };
    let answer = answered.map_err(|error| match error.code {
        Code::UnknownTool | Code::UnknownConnector => {
            Error::input(error.code, "a shell line is judged by the connector coding, which is not set up")
                .hint("add it and the starter rules with: permitctl hook install CLIENT")
        }
        _ => error,
    })?;
    let decision = answer.report.decision;
    if cx.out.is_json() {
        cx.out.json(&answer);
        return Ok(decision);
    }
    if cx.out.format == Format::Table {
        let style = tone(decision.as_str()).map_or(BOLD, |colour| colour.on_default().bold());
        cx.out.styled(&[(style, decision.as_str()), (Style::new(), "  "), (BOLD, &answer.summary)]);
        cx.out.line("");
    }
    cx.out.list(&answer.parts, &["Decision", "Tool", "Part", "Reason"], |PartAnswer { report, what, .. }| {
        vec![report.decision.to_string(), report.tool.clone(), what.clone(), report.reason.clone()]
    });
    Ok(decision)
}
