//! A request on the terminal, read like its approval page.

use super::output::{BOLD, DIM, Format, Output, WARNING, tone};
use crate::approval::{Kind, Status};
use crate::guard::WantedScope;
use crate::model::text::{harmless_json, listed};
use crate::model::{Arguments, OutlineRow};
use crate::service::{Ticket, TokenView};
use clap::builder::styling::Style;

const PLAIN: Style = Style::new();

/// The link, and the command that approves. In any format but the table, they are not data.
pub fn show_ticket(out: &mut Output, ticket: &Ticket) {
    let command = format!("permitctl token approve {}", ticket.token);
    match out.format {
        Format::Table if ticket.status == Status::Pending => {
            out.line("");
            if out.is_for_model {
                out.line("Only a person can approve this. Give your person the link, and do not open it yourself.");
                out.styled(&[(BOLD, "Link     "), (PLAIN, &ticket.approval_url)]);
            } else {
                out.styled(&[(BOLD, "Approve  "), (PLAIN, &command)]);
                out.styled(&[(BOLD, "or open  "), (PLAIN, &ticket.approval_url)]);
            }
            out.styled(&[(BOLD, "Expires  "), (PLAIN, &ticket.expires_at.to_string())]);
        }
        Format::Csv | Format::Markdown => out.status(format!("Approve with: {command}")),
        _ => {}
    }
}

pub fn show_scopes(out: &mut Output, scopes: &[WantedScope]) {
    for wanted in scopes {
        let mark = if wanted.can_make_changes { "  can make changes" } else { "" };
        out.styled(&[
            (PLAIN, &format!("  - {} ", wanted.label)),
            (DIM, &format!("({})", wanted.scope)),
            (WARNING, mark),
        ]);
    }
}

pub fn show(out: &mut Output, view: &TokenView) {
    let ticket = &view.ticket;
    out.styled(&[(BOLD, &view.summary)]);
    match (view.money, view.can_make_changes, ticket.kind) {
        (true, _, Kind::Grant) => out.styled(&[(WARNING, "That tool moves money.")]),
        (true, ..) => out.styled(&[(WARNING, "This call moves money.")]),
        (_, true, Kind::Signature) => out.styled(&[(WARNING, "This call can make changes.")]),
        _ => {}
    }
    if let Some(run) = &view.last_run {
        out.styled(&[(WARNING, &run.in_words(view.now))]);
    }
    out.line("");
    match (&view.arguments, ticket.kind) {
        (Some(arguments), _) => show_arguments(out, arguments),
        (None, Kind::Signature) => {
            out.line("The arguments are not shown: they are for the caller and signers, and kept for a week.")
        }
        (None, Kind::Grant) => {
            out.line("It wants to:");
            show_scopes(out, &view.scopes);
        }
    }
    if !view.not_held.is_empty() {
        out.styled(&[(WARNING, &format!("You do not hold {}. Ask an admin.", listed(&view.not_held, "or")))]);
    }
    out.line("");
    let style = tone(ticket.status.as_str()).map_or(PLAIN, |colour| colour.on_default());
    out.styled(&[(BOLD, "Status   "), (style, ticket.status.as_str())]);
    let expires = format!("{} ({})", ticket.expires_at.relative_to(view.now), ticket.expires_at);
    let facts = [
        ("Expires", ticket.status.is_open().then_some(expires)),
        ("Signer", view.signer.filter(|_| ticket.status == Status::Pending).map(|signer| signer.in_words().to_owned())),
        ("By", view.decided_by.as_ref().map(ToString::to_string)),
        ("Note", view.note.clone()),
        ("Token", Some(ticket.token.to_string())),
    ];
    for (label, value) in facts.iter().filter_map(|(label, value)| Some((label, value.as_ref()?))) {
        out.styled(&[(BOLD, &format!("{label:9}")), (PLAIN, value)]);
    }
    out.line(view.message);
}

/// All of them: nothing is cut. Each line of a long text is behind a bar, so none can pass for another field.
fn show_arguments(out: &mut Output, arguments: &Arguments) {
    let Some(rows) = arguments.short_outline() else {
        out.line("With exactly these arguments, as JSON:");
        return out.raw(format!("{}\n", harmless_json(&arguments.raw().get().replace(['\r', '\n'], " "))));
    };
    out.line(if rows.is_empty() { "It has no arguments." } else { "With exactly these arguments:" });
    for OutlineRow { depth, label, value, is_text } in rows {
        let indent = "  ".repeat(depth + 1);
        let is_plain = !label.is_empty() && !label.contains([':', '"', ' ', '|']);
        let label = if is_plain { format!("{indent}{label}:") } else { format!("{indent}{label:?}:") };
        match value {
            Some(text) if is_text && text.contains('\n') => {
                out.styled(&[(BOLD, &label)]);
                for line in text.split('\n') {
                    out.styled(&[(DIM, &format!("{indent}  | ")), (PLAIN, line)]);
                }
            }
            Some(text) if is_text => out.styled(&[(BOLD, &label), (PLAIN, &format!(" \"{text}\""))]),
            Some(literal) => out.styled(&[(BOLD, &label), (PLAIN, &format!(" {literal}"))]),
            None => out.styled(&[(BOLD, &label)]),
        }
    }
}
