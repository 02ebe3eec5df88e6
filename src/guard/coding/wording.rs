//! A part of a call in a few words, for a prompt or a denial.

use crate::guard::rules::{Machine, spellings_of_path};
use crate::model::text::{harmless, listed};
use crate::shell::{Action, Basis, Change, Part};
use std::path::Path;

const MOST_NAMED: usize = 3;
const LONGEST_NAME: usize = 120;

pub(super) fn describe(part: &Part, machine: &dyn Machine) -> String {
    let on_file = |verb: &str, path: &Path| match place(path, machine) {
        (name, _) if part.basis == Basis::Mentioned => format!("names {name}"),
        (name, true) => format!("{verb} {name}"),
        (name, false) => format!("{verb} outside the workspace ({name})"),
    };
    match &part.action {
        Action::Read(path) => on_file("reads", path),
        Action::Write(path, Change::Edit) => on_file("writes", path),
        Action::Write(path, Change::Delete) => on_file("deletes", path),
        Action::Write(path, Change::DeleteTree) => on_file("deletes the tree", path),
        Action::Fetch(address) => {
            let host = url::Url::parse(address).ok().and_then(|url| url.host_str().map(str::to_owned));
            format!("fetches from {}", shown(host.as_deref().unwrap_or(address)))
        }
        Action::Run { name, .. } => format!("runs {}", shown(name)),
        Action::UnknownFiles { what, .. } if part.basis == Basis::Mentioned => {
            format!("may use any file through {}", shown(what))
        }
        Action::UnknownFiles { what, writes } => {
            format!("{} {}", if *writes { "writes" } else { "reads" }, shown(what))
        }
    }
}

pub(super) fn tool_use(name: &str) -> String {
    format!("uses {}", shown(name))
}

/// The file that a path leads to, as a person would write it, and whether it is in the workspace.
fn place(path: &Path, machine: &dyn Machine) -> (String, bool) {
    let resolved = |path: &str| spellings_of_path(path, machine).pop().unwrap_or_default();
    let file = resolved(&path.to_string_lossy());
    let below = |base: Option<&str>| Path::new(&file).strip_prefix(resolved(base?)).ok()?.to_str();
    match (below(machine.workspace()), below(machine.home())) {
        (Some(""), _) => ("the workspace".to_owned(), true),
        (Some(inside), _) => (shown(inside), true),
        (None, Some(inside)) => (shown(&format!("~/{inside}")), false),
        (None, None) => (shown(if file.is_empty() { "/" } else { &file }), false),
    }
}

fn shown(text: &str) -> String {
    let end = text.floor_char_boundary(LONGEST_NAME);
    format!("{}{}", harmless(&text[..end]), if end < text.len() { "..." } else { "" })
}

pub(super) fn in_one_line(parts: impl Iterator<Item = String>) -> String {
    let mut seen = std::collections::BTreeSet::new();
    let mut parts: Vec<String> = parts.filter(|part| seen.insert(part.clone())).collect();
    if parts.len() > MOST_NAMED {
        let more = parts.len() - MOST_NAMED;
        parts.truncate(MOST_NAMED);
        parts.push(format!("{more} more"));
    }
    listed(parts, "and")
}
