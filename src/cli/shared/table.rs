//! Listings, in each format.

use super::output::{BOLD, Format, Output, tone};
use crate::model::text::{harmless, harmless_json};
use clap::builder::styling::{AnsiColor, Style};
use comfy_table::{Attribute, Cell, Color, ContentArrangement, Table, presets};
use serde::Serialize;

impl Output {
    /// Every format but the table, whose columns must be measured, is written as the rows come.
    pub fn list<T: Serialize>(
        &mut self,
        rows: impl IntoIterator<Item = T>,
        headers: &[&str],
        cells: impl Fn(&T) -> Vec<String>,
    ) {
        let header_cells = || headers.iter().map(ToString::to_string).collect();
        let write_row = match self.format {
            Format::Json => return self.json_array(rows),
            Format::Csv => csv_row,
            Format::Markdown => markdown_row,
            _ => return self.table(headers, rows.into_iter().map(|row| cells(&row))),
        };
        self.raw(write_row(header_cells()));
        if self.format == Format::Markdown {
            self.raw(format!("|{}\n", "---|".repeat(headers.len())));
        }
        for row in rows {
            self.raw(write_row(cells(&row)));
            if self.is_closed() {
                break;
            }
        }
    }

    /// One thing: a field a line for people, and one row otherwise.
    pub fn show(&mut self, thing: &impl Serialize, fields: &[(&str, String)]) {
        match self.format {
            Format::Json => self.json(thing),
            Format::Table => {
                let width = fields.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
                for (label, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
                    self.styled(&[(BOLD, &format!("{label:width$}  ")), (Style::new(), value)]);
                }
            }
            _ => {
                let (headers, values): (Vec<_>, Vec<_>) = fields.iter().cloned().unzip();
                self.list([values], &headers, Clone::clone);
            }
        }
    }

    fn json_array<T: Serialize>(&mut self, rows: impl IntoIterator<Item = T>) {
        let mut opened = false;
        for row in rows {
            self.raw(if std::mem::replace(&mut opened, true) { ",\n" } else { "[\n" });
            self.raw(harmless_json(&serde_json::to_string(&row).unwrap_or_default()).as_bytes());
            if self.is_closed() {
                break;
            }
        }
        self.raw(if opened { "\n]\n" } else { "[]\n" });
    }

    pub fn table(&mut self, headers: &[&str], rows: impl Iterator<Item = Vec<String>>) {
        let colour = self.has_colour();
        let cell = |text: String| match tone(&text).filter(|_| colour) {
            Some(AnsiColor::Green) => Cell::new(text).fg(Color::DarkGreen),
            Some(AnsiColor::Red) => Cell::new(text).fg(Color::DarkRed),
            Some(_) => Cell::new(text).fg(Color::DarkYellow),
            None => Cell::new(harmless(&text)),
        };
        let heading = |text: &&str| {
            Cell::new(harmless(text)).add_attributes(colour.then_some(Attribute::Dim).into_iter().collect())
        };
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(headers.iter().map(heading));
        if self.on_terminal {
            table.set_content_arrangement(ContentArrangement::Dynamic).style_text_only();
        }
        if table.add_rows(rows.map(|row| row.into_iter().map(cell))).is_empty() {
            return self.status("There is none.");
        }
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        for line in table.lines() {
            self.raw(line.trim_end());
            self.raw("\n");
        }
    }
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn csv_row(cells: Vec<String>) -> Vec<u8> {
    let inert = cells.iter().map(|cell| {
        let mark = if cell.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        [mark, &harmless(cell)].concat()
    });
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    writer.write_record(inert).ok().and_then(|()| writer.into_inner().ok()).unwrap_or_default()
}

fn markdown_row(cells: Vec<String>) -> Vec<u8> {
    let cells: Vec<String> = cells.iter().map(|cell| markdown_text(cell)).collect();
    format!("| {} |\n", cells.join(" | ")).into_bytes()
}

/// Anything but plain words goes in a code span, where no markup, link, mention or emoji takes effect.
pub fn markdown_text(text: &str) -> String {
    let text = harmless(text);
    if text.chars().all(|c| c.is_alphanumeric() || matches!(c, ' ' | ',' | '-' | '\'')) {
        return text.into_owned();
    }
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    // A backslash before a bar would undo the bar's escape in some renderers.
    format!("{fence}{pad}{}{pad}{fence}", text.replace("\\|", "\\ |").replace('|', "\\|"))
}

pub fn yes_or_blank(yes: bool) -> String {
    if yes { "yes" } else { "" }.to_owned()
}

pub fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
