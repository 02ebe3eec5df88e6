//! A problem, at its place in a file.

use super::reader::{Problem, Reader, Severity, Span};
use super::sources::{Included, tidy};
use crate::credentials::looks_secret;
use crate::error::Code;
use serde::Serialize;
use std::path::Path;

/// How much of a long line is shown on each side of a problem.
const CONTEXT_BYTES: usize = 200;

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    /// The cause, then the fix.
    pub message: String,
    pub file: String,
    /// Both count from 1; a column counts characters.
    pub line: usize,
    pub column: usize,
    #[serde(skip)]
    pub cause: String,
    #[serde(skip)]
    pub fix: Option<String>,
    /// The source line before the problem, the problem, and the rest. Values that may be secret are masked.
    #[serde(skip)]
    pub excerpt: [String; 3],
}

impl Finding {
    pub fn place(&self) -> String {
        format!("{}:{}:{}", self.file, self.line, self.column)
    }
}

/// The main file's findings, then those of each included file.
pub(super) fn locate_all(file: &str, text: &str, included: &[Included], mut reader: Reader) -> Vec<Finding> {
    let mut findings = Vec::new();
    for Included { path, text, shift } in included.iter().rev() {
        let back = |span: &Span| span.start - shift..span.end.saturating_sub(*shift);
        let own = reader.problems.extract_if(.., |problem| problem.span.start >= *shift);
        let own = own.map(|problem| Problem { span: back(&problem.span), ..problem }).collect();
        let sensitive: Vec<_> =
            reader.sensitive.extract_if(.., |span| span.start >= *shift).map(|span| back(&span)).collect();
        let name = tidy(&Path::new(file).with_file_name("").join(path));
        findings.push(locate(&name.to_string_lossy(), text, own, &sensitive));
    }
    findings.push(locate(file, text, reader.problems, &reader.sensitive));
    findings.into_iter().rev().flatten().collect()
}

/// One pass over the text, however many problems there are.
fn locate(file: &str, text: &str, mut problems: Vec<Problem>, sensitive: &[Span]) -> Vec<Finding> {
    problems.sort_by_key(|problem| problem.span.start);
    let (mut at, mut line, mut column, mut line_start) = (0, 1, 1, 0);
    let mut findings: Vec<(bool, Finding)> = Vec::new();
    for Problem { span, severity, error } in problems {
        let start = text.floor_char_boundary(span.start);
        for (offset, c) in text[at..start].char_indices() {
            (line, column, line_start) =
                if c == '\n' { (line + 1, 1, at + offset + 1) } else { (line, column + 1, line_start) };
        }
        at = start;
        let from = text.ceil_char_boundary(start.saturating_sub(CONTEXT_BYTES).max(line_start));
        let rest = &text[start..text.floor_char_boundary(start + CONTEXT_BYTES)];
        let to = start + rest.find(['\r', '\n']).unwrap_or(rest.len());
        let end = text.floor_char_boundary(span.end).clamp(start, to);
        let is_syntax = error.code == Code::Syntax;
        // A line that did not parse has no known values, so its words decide whether it may hold a secret.
        let may_be_secret = sensitive.iter().any(|secret| secret.start <= to && from <= secret.end)
            || (is_syntax && (looks_secret(&text[from..to]) || text[from..to].contains("://")));
        let mut shown = !may_be_secret
            || (from == line_start
                && text[from..to].split_once('=').is_some_and(|(key, _)| !key.contains(['"', '\''])));
        let excerpt = [&text[from..start], &text[start..end], &text[end..to]].map(|part| {
            let mask = |c: char| {
                let kept = shown || " ={}[],\"'".contains(c);
                shown &= !(may_be_secret && c == '=');
                if kept { c } else { '*' }
            };
            part.chars().map(mask).collect()
        });
        let message = error.to_string();
        let (file, cause, fix) = (file.to_owned(), error.message, error.hint);
        findings.push((
            is_syntax,
            Finding { code: error.code, severity, message, file, line, column, cause, fix, excerpt },
        ));
    }
    // Other findings on a line with a syntax error are caused by that error, so they are dropped.
    let lines = findings.chunk_by(|a, b| a.1.line == b.1.line).flat_map(|same_line| {
        let syntax = same_line.iter().find(|(is_syntax, _)| *is_syntax);
        syntax.map_or(same_line, std::slice::from_ref).iter().map(|(_, finding)| finding.clone())
    });
    let mut findings: Vec<Finding> = lines.collect();
    findings.dedup_by(|a, b| (a.line, a.column, &a.message) == (b.line, b.column, &b.message));
    findings
}
