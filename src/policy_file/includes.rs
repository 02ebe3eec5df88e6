//! `include`: files of rules and tests that become part of a policy.

use super::document::Draft;
use super::reader::{Node, position};
use super::sources::{Included, tidy};
use crate::error::{Code, Error};
use crate::model::limits;
use crate::model::text::quoted;
use std::path::PathBuf;

const KEYS: [&str; 4] = ["version", "include", "rules", "test"];

impl Draft<'_> {
    /// `chain` is the main file, then each file on the way to the one that holds `node`.
    pub(super) fn includes(&mut self, node: Option<&Node>, chain: &mut Vec<PathBuf>) {
        let Some(node) = node else { return };
        let folder = chain.last().map(|file| file.with_file_name("")).unwrap_or_default();
        for item in node.get_ref().as_array().map_or(std::slice::from_ref(node), |items| items) {
            let Some(written) = self.reader.text(Some(item)) else { continue };
            let path = folder.join(written);
            let is_same = |other: &PathBuf| tidy(&self.folder.join(other)) == tidy(&self.folder.join(&path));
            if chain.iter().any(is_same) {
                let error =
                    Error::input(Code::IncludeCycle, format!("{} includes the file that includes it", quoted(written)));
                self.reader.error(item.span(), error.hint("remove one of the includes; two files can share a third"));
            } else if !self.included.iter().any(|file| is_same(&file.path)) {
                let shift = self.included.last().map_or(self.text.len(), |last| last.shift + last.text.len()) + 1;
                let text = (self.read_list)(&path).and_then(|text| {
                    if self.included.len() < limits::INCLUDED_FILES && shift + text.len() <= limits::FILE_BYTES {
                        return Ok(text);
                    }
                    let message = format!(
                        "a policy has at most {} included files, and {} MiB in all",
                        limits::INCLUDED_FILES,
                        limits::FILE_BYTES >> 20
                    );
                    Err(Error::input(Code::TooLarge, message).hint("join or shorten the files"))
                });
                let Some(text) = self.reader.keep(item.span(), text) else { continue };
                self.included.push(Included { path: path.clone(), text: text.clone(), shift });
                chain.push(path);
                self.included_file(&text, shift, chain);
                chain.pop();
            }
        }
    }

    fn included_file(&mut self, text: &str, shift: usize, chain: &mut Vec<PathBuf>) {
        let outer_shift = std::mem::replace(&mut self.reader.shift, shift);
        let (mut fields, problems) = ([None; KEYS.len()], self.reader.problems.len());
        let root = self.parse_toml(text).unwrap_or_default();
        for (key, value) in &root {
            if position(&KEYS, key.get_ref()).is_some() {
                self.reader.file_under(&mut fields, &KEYS, key, value);
            } else {
                self.reader.sensitive.push(self.reader.place(value.span()));
                let error =
                    Error::input(Code::UnknownKey, format!("an included file cannot have {}", quoted(key.get_ref())));
                self.reader.error(key.span(), error.hint("it holds only rules, tests and further includes"));
            }
        }
        let [version, include, rules, tests] = fields;
        // A failed download leaves such a file, and the rules that it should hold would be gone without a word.
        if root.is_empty() && self.reader.problems.len() == problems {
            let error = Error::input(Code::EmptyList, "this included file is empty");
            self.reader.error(0..0, error.hint("restore it, or write version = 1 in it if it has no rules yet"));
        }
        if version.is_some() {
            self.version(version);
        }
        self.includes(include, chain);
        self.rules(rules);
        for test in self.reader.items(tests) {
            self.test(test);
        }
        self.reader.shift = outer_shift;
    }
}
