//! The policy file: TOML to a policy, with spans, and back. Reading one needs no store and runs no command.

mod baseline;
mod document;
mod finding;
mod git;
mod includes;
mod print;
mod reader;
mod references;
mod rules;
mod schema;
mod servers;
mod sources;
mod tool_lists;
mod tools;
mod values;

pub use document::Depth;
pub use finding::Finding;
pub use git::read_at_revision;
pub use print::{print, print_rule, toml_value};
pub use reader::Severity;
pub use schema::schema;
pub use values::parse_fragment;

use crate::analysis::Proposal;
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::model::limits;
use crate::model::text::{counted, harmless, shell_word};
use crate::os;
use crate::policy::Policy;
use std::path::Path;

pub const DEFAULT_NAME: &str = "permitctl.toml";

pub struct Checked {
    pub file: String,
    /// In the order of the file.
    pub findings: Vec<Finding>,
    /// Each test's name, and whether it passed.
    pub tests: Vec<(String, bool)>,
    /// Not to be used if there are errors.
    proposal: Proposal,
}

pub fn read(path: &Path, depth: Depth) -> Result<Checked> {
    let text = os::read_text(path, limits::FILE_BYTES)?;
    Ok(check(path.display().to_string(), &text, &beside(path), depth))
}

/// The connector `coding` and the starter rules.
pub fn starter() -> Result<Policy> {
    let no_list = |_: &Path| Ok(String::new());
    Ok(check("starter.toml".to_owned(), include_str!("starter.toml"), &no_list, Depth::Errors)
        .into_proposal()?
        .config
        .policy)
}

fn beside(path: &Path) -> impl Fn(&Path) -> Result<String> {
    |other| os::read_regular(&path.with_file_name("").join(other), limits::FILE_BYTES)
}

/// `read_list` gives the text of a `tool_list` or an included file, by its path from this file's folder.
pub fn check(file: String, text: &str, read_list: &dyn Fn(&Path) -> Result<String>, depth: Depth) -> Checked {
    let mut draft = document::read(Path::new(&file), text, read_list, depth);
    let tests = references::settle(&mut draft);
    let findings = finding::locate_all(&file, text, &draft.included, draft.reader);
    Checked { file, findings, tests, proposal: draft.proposal }
}

/// Checks the result of a merge as a whole file would be checked, by printing it and reading it back.
pub fn check_merged(config: &Config) -> Result<()> {
    let no_list = |_: &Path| Ok(String::new());
    let checked = check(String::new(), &print(config), &no_list, Depth::Everything);
    let errors: Vec<_> = checked.errors().map(|error| harmless(&error.message)).collect();
    if errors.is_empty() {
        return Ok(());
    }
    let (count, first) = (counted(errors.len(), "error"), errors[..errors.len().min(5)].join("\n"));
    Err(Error::input(Code::InvalidPolicy, format!("nothing was saved: the merged policy has {count}:\n{first}"))
        .hint("correct the file, or apply a whole policy without --merge"))
}

impl Checked {
    /// Adds an error for each rule and test of the baseline that this policy lacks or has changed.
    pub fn hold_to(&mut self, baseline: &Path) -> Result<()> {
        let (text, read_beside) = (os::read_text(baseline, limits::FILE_BYTES)?, beside(baseline));
        let mut draft = document::read(baseline, &text, &read_beside, Depth::Fragment);
        draft.require_in(&self.proposal.config.policy, &self.file);
        self.findings.extend(finding::locate_all(&baseline.to_string_lossy(), &text, &draft.included, draft.reader));
        Ok(())
    }

    pub fn errors(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity == Severity::Error)
    }

    /// A file with any error is never used, not even in part.
    pub fn into_proposal(self) -> Result<Proposal> {
        let lines: Vec<_> = self
            .errors()
            .take(5)
            .map(|error| harmless(&format!("{}: {}", error.place(), error.message)).into_owned())
            .collect();
        if lines.is_empty() {
            return Ok(self.proposal);
        }
        let count = counted(self.errors().count(), "error");
        Err(Error::input(Code::InvalidPolicy, format!("{} has {count}:\n{}", harmless(&self.file), lines.join("\n")))
            .hint(format!("see each in its place with: permitctl check {}", shell_word(&self.file))))
    }
}
