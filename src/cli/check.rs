//! `check`.

use super::check_formats;
use super::shared::{Context, Done, Exit, Format, Output};
use crate::model::text::{counted, harmless};
use crate::policy_file::{self, Checked, Depth, Finding, Severity};
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// Policy files [default: permitctl.toml]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Fail unless each policy holds every rule and test of this file, unchanged
    #[arg(long, value_name = "FILE")]
    baseline: Vec<PathBuf>,
}

impl Args {
    pub fn run(mut self, cx: &mut Context) -> Done {
        self.files.extend(cx.take_policy_flag());
        if self.files.is_empty() {
            self.files.push(policy_file::DEFAULT_NAME.into());
        }
        let check = |path: &PathBuf| {
            let mut checked = policy_file::read(path, Depth::Everything)?;
            self.baseline.iter().try_for_each(|baseline| checked.hold_to(baseline)).map(|()| checked)
        };
        let checked = self.files.iter().map(check).collect::<Result<Vec<_>, _>>()?;
        let findings: Vec<&Finding> = checked.iter().flat_map(|file| &file.findings).collect();
        let tests = || checked.iter().flat_map(|file| &file.tests);
        let passed = tests().filter(|(_, passed)| *passed).count();
        let failed = tests().count() - passed;
        let out = &mut cx.out;
        match out.format {
            Format::Json => out.json(&json!({ "findings": findings, "tests": { "passed": passed, "failed": failed } })),
            Format::Sarif => out.json(&check_formats::sarif(&findings)),
            Format::Junit => out.raw(check_formats::junit(&checked, self.strict)?),
            Format::Github => findings.iter().for_each(|finding| out.line(check_formats::github(finding))),
            Format::Table => findings.iter().for_each(|finding| out.raw(render(finding, out.has_colour()))),
            Format::Csv | Format::Markdown => {
                out.list(&findings, &["Place", "Severity", "Code", "Message"], |finding| {
                    vec![
                        finding.place(),
                        finding.severity.to_string(),
                        finding.code.to_string(),
                        finding.message.clone(),
                    ]
                })
            }
        }
        let errors: usize = checked.iter().map(|file| file.errors().count()).sum();
        if !out.is_json() {
            let (errors, warnings) = (counted(errors, "error"), counted(findings.len() - errors, "warning"));
            out.status(format!("{errors}, {warnings}; {} passed, {failed} failed.", counted(passed, "test")));
        }
        Ok(Exit::found_if(errors > 0 || (self.strict && !findings.is_empty())))
    }
}

/// For a command whose data is something else. In JSON, errors are left to the one error object.
pub fn show_aside(out: &mut Output, checked: &Checked) {
    for finding in checked.findings.iter().filter(|_| !out.is_json()).collect::<Vec<_>>() {
        out.raw_aside(&render(finding, Output::aside_has_colour()));
    }
}

fn render(finding: &Finding, colour: bool) -> String {
    let [before, marked, after] =
        finding.excerpt.each_ref().map(|part| harmless(&part.replace('\t', " ")).into_owned());
    let marks = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
    let source = Snippet::source([before, marked, after].concat())
        .line_start(finding.line)
        .path(harmless(&finding.file))
        .annotation(marks);
    let level = if finding.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
    let help = finding.fix.iter().map(|fix| Level::HELP.message(harmless(fix)));
    let report = level.primary_title(harmless(&finding.cause)).id(finding.code.as_str()).element(source).elements(help);
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    renderer.render(&[report]) + "\n\n"
}
