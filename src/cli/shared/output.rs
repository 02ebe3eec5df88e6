//! Standard output for data, standard error for all else. Control characters are escaped here.

use super::exit::Exit;
use crate::error::{Code, Error, Result, suggests_loosening};
use crate::model::keyword;
use crate::model::text::{harmless, harmless_json, harmless_lines};
use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;
use serde_json::json;
use std::io::{self, BufWriter, IsTerminal, Write};

keyword! {
    Format, "format", UnknownFormat {
        Table = "table", Json = "json", Csv = "csv", Markdown = "markdown", Sarif = "sarif", Junit = "junit", Github = "github",
    }
}

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

pub struct Output {
    pub format: Format,
    stdout: BufWriter<io::Stdout>,
    pub on_terminal: bool,
    /// Nothing goes to standard error.
    pub quiet: bool,
    /// An AI agent runs the command, and its model reads the output.
    pub is_for_model: bool,
    /// The first write that failed. Writing stops, but the command keeps its exit code: a closed pipe must not turn a refusal into 0.
    failure: Option<io::Error>,
}

fn colour_wanted() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// The colour of a state, a decision or a status.
pub fn tone(word: &str) -> Option<AnsiColor> {
    match word {
        "allow" | "execute" | "approved" => Some(AnsiColor::Green),
        "ask" | "pending" | "permission_required" | "widens" => Some(AnsiColor::Yellow),
        "off" | "refuse" | "declined" => Some(AnsiColor::Red),
        _ => None,
    }
}

impl Output {
    pub fn new(format: Format) -> Self {
        Self {
            format,
            quiet: false,
            is_for_model: crate::os::agent_mark().is_some(),
            on_terminal: io::stdout().is_terminal(),
            stdout: BufWriter::with_capacity(1 << 16, io::stdout()),
            failure: None,
        }
    }

    pub fn allow_report_formats(&self, allowed: bool) -> Result<()> {
        if self.format >= Format::Sarif && !allowed {
            return Err(Error::input(Code::Usage, format!("only check has the format {}", self.format))
                .hint("use table, json, csv or markdown"));
        }
        Ok(())
    }

    pub fn is_json(&self) -> bool {
        self.format == Format::Json
    }

    pub fn is_closed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn has_colour(&self) -> bool {
        self.on_terminal && colour_wanted()
    }

    /// For text that is already escaped.
    pub fn raw(&mut self, text: impl AsRef<[u8]>) {
        if self.failure.is_none() {
            self.failure = self.stdout.write_all(text.as_ref()).err();
        }
    }

    pub fn flush(&mut self) {
        if self.failure.is_none() {
            self.failure = self.stdout.flush().err();
        }
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        self.styled(&[(Style::new(), text.as_ref())]);
    }

    /// One line, from parts.
    pub fn styled(&mut self, parts: &[(Style, &str)]) {
        let line = paint(parts, self.has_colour());
        self.raw(line);
    }

    pub fn json(&mut self, value: &impl Serialize) {
        let text = if self.on_terminal { serde_json::to_string_pretty(value) } else { serde_json::to_string(value) };
        self.raw(harmless_json(&text.unwrap_or_default()).as_bytes());
        self.raw("\n");
    }

    /// One line on standard error, from parts.
    pub fn aside(&mut self, parts: &[(Style, &str)]) {
        self.raw_aside(&paint(parts, Self::aside_has_colour()));
    }

    pub fn aside_has_colour() -> bool {
        io::stderr().is_terminal() && colour_wanted()
    }

    /// For text that is already escaped.
    pub fn raw_aside(&mut self, text: &str) {
        // So that the two streams keep their order on a shared terminal.
        self.flush();
        if !self.quiet {
            let _ = io::stderr().write_all(text.as_bytes());
        }
    }

    pub fn status(&mut self, text: impl AsRef<str>) {
        self.advise(&[], text.as_ref());
    }

    fn advise(&mut self, label: &[(Style, &str)], text: &str) {
        if !(self.is_for_model && suggests_loosening(text)) {
            self.aside(&[label, &[(Style::new(), text)]].concat());
        }
    }

    pub fn status_lines(&mut self, text: &str) {
        self.raw_aside(&format!("{}\n", harmless_lines(text)));
    }

    pub fn note(&mut self, text: impl AsRef<str>) {
        self.advise(&[(WARNING, "note: ")], text.as_ref());
    }

    pub fn error(&mut self, error: &Error) -> Exit {
        let error = &if self.is_for_model { error.clone().for_model() } else { error.clone() };
        if self.is_json() {
            self.raw_aside(&format!("{}\n", harmless_json(&error_json(error).to_string())));
            return error.into();
        }
        let (first, rest) = error.message.split_once('\n').unwrap_or((&error.message, ""));
        self.aside(&[(AnsiColor::Red.on_default().bold(), "error: "), (Style::new(), first)]);
        if !rest.is_empty() {
            self.status_lines(rest);
        }
        if let Some(hint) = &error.hint {
            self.aside(&[(BOLD, "help: "), (Style::new(), hint)]);
        }
        error.into()
    }

    pub fn finish(mut self, exit: Exit) -> Exit {
        self.flush();
        match self.failure.as_ref().filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe) {
            Some(cause) => self.error(&Error::failed(Code::OutputFailed, format!("cannot write the output: {cause}"))),
            None => exit,
        }
    }
}

pub fn error_json(error: &Error) -> serde_json::Value {
    json!({ "error": { "code": error.code, "message": error.to_string() } })
}

pub(super) fn paint(parts: &[(Style, &str)], colour: bool) -> String {
    let mut line = String::new();
    for (style, text) in parts {
        if colour { line += &format!("{style}{}{style:#}", harmless(text)) } else { line += &harmless(text) }
    }
    line + "\n"
}
