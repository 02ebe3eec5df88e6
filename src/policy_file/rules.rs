//! The `[rules]` of a policy file, and the checks on them that need the whole policy.

use super::document::{Depth, Draft};
use super::reader::Node;
use super::values::Spans;
use crate::analysis::RuleChecker;
use crate::error::{Code, Error};
use crate::model::{Definition, Name, ToolId};
use crate::policy::Rule;
use foldhash::HashMap;
use std::cell::OnceCell;
use std::rc::Rc;

impl Draft<'_> {
    pub(super) fn rules(&mut self, node: Option<&Node>) {
        for (key, node) in self.reader.entries(node) {
            let problems = self.reader.problems.len();
            let tree = self.reader.json(node);
            let Some(name) = self.reader.key::<Name>(key).filter(|_| self.reader.problems.len() == problems) else {
                continue;
            };
            match Rule::from_json(&tree) {
                Err(faults) => {
                    let spans = Spans::of(node, key.span(), 0);
                    faults.into_iter().for_each(|fault| self.reader.error(spans.at(&fault.at), fault.error));
                }
                Ok(_) if self.proposal.config.policy.rules.contains_key(&name) => {
                    let error = Error::input(Code::Duplicate, format!("the rule {name} is given twice"));
                    self.reader
                        .error(key.span(), error.hint("rename one; a rule of an included file cannot be replaced"));
                }
                Ok(rule) => {
                    self.places.rules.push((name.clone(), Spans::of(node, key.span(), self.reader.shift)));
                    self.proposal.config.policy.rules.insert(name, rule);
                }
            }
        }
    }

    pub(super) fn check_rules(&mut self) {
        let Self { reader, proposal, places, depth, .. } = self;
        if places.rules.is_empty() {
            return;
        }
        let checker = RuleChecker::new(&proposal.config);
        let listed = proposal.lists.iter().filter(|_| *depth == Depth::Everything);
        let definitions = listed
            .flat_map(|(server, list)| list.iter().map(|tool| (server.tool(&tool.name), (tool, OnceCell::new()))));
        let definitions: HashMap<ToolId, (&Definition, OnceCell<_>)> = definitions.collect();
        let schema_of = |id: &ToolId| {
            definitions
                .get(id)
                .and_then(|(tool, schema)| schema.get_or_init(|| tool.input_schema().map(Rc::new)).clone())
        };
        for (name, spans) in &places.rules {
            let rule = &proposal.config.policy.rules[name];
            let errors = checker.errors(rule);
            if errors.is_empty() && *depth == Depth::Everything {
                checker
                    .warnings(name, rule, &schema_of)
                    .into_iter()
                    .for_each(|it| reader.warn(spans.at(&it.at), it.error));
            }
            errors.into_iter().for_each(|problem| reader.error(spans.at(&problem.at), problem.error));
        }
    }
}
