//! What the store knows about a rule beyond its text: its tools' schemas, and how much of its limit is used.

use super::{Service, Who};
use crate::analysis::RuleChecker;
use crate::config::Config;
use crate::error::Result;
use crate::model::{Decimal, Definition, Name, ToolId};
use crate::policy::Rule;
use crate::store::{ProjectId, Tx};
use serde_json::Value;
use std::collections::BTreeMap;
use std::rc::Rc;

/// A rule on `*` reaches every tool. Only this many definitions are read for it.
const MOST_SCHEMAS: usize = 200;

pub struct RuleView {
    pub name: Name,
    pub rule: Rule,
    /// How much of its limit is used now. A policy file has no count.
    pub used: Option<Decimal>,
    /// The input schemas of the tools that it reaches.
    pub schemas: BTreeMap<ToolId, Rc<Value>>,
}

impl RuleView {
    pub fn new(
        config: &Config,
        name: &Name,
        definition: impl Fn(&ToolId) -> Result<Option<Definition>>,
    ) -> Result<Self> {
        let (name, rule) = config.policy.rule(name)?;
        let mut schemas = BTreeMap::new();
        for tool in RuleChecker::new(config)
            .tools(rule)
            .into_iter()
            .filter(|tool| tool.connector.is_server())
            .take(MOST_SCHEMAS)
        {
            schemas.extend(definition(&tool)?.and_then(|it| it.input_schema()).map(|schema| (tool, Rc::new(schema))));
        }
        Ok(Self { name: name.clone(), rule: rule.clone(), used: None, schemas })
    }

    pub(super) fn stored(tx: &Tx, project: ProjectId, config: &Config, name: &Name) -> Result<Self> {
        let view = Self::new(config, name, |tool| {
            match config.tool(&tool.connector, &tool.name).and_then(|tool| tool.reported) {
                Some(digest) => tx.definition(project, tool, digest),
                None => Ok(None),
            }
        })?;
        let used = view.rule.limit.as_ref().map(|limit| tx.spent(project, name, limit)).transpose()?;
        Ok(Self { used, ..view })
    }

    /// What `check` would warn of.
    pub(super) fn warnings(&self, config: &Config) -> Vec<String> {
        let faults = RuleChecker::new(config).warnings(&self.name, &self.rule, &|tool| self.schemas.get(tool).cloned());
        faults.into_iter().map(|fault| fault.error.to_string()).collect()
    }
}

impl Service {
    pub fn rule(&mut self, who: &Who, name: &Name) -> Result<RuleView> {
        self.read(|tx| {
            let project = who.actor(tx)?.project.id;
            RuleView::stored(tx, project, &tx.config(project)?, name)
        })
    }
}
