//! A project's rules, and the index by which a call finds its own.

use super::values::Json;
use super::{ProjectId, Tx};
use crate::error::Result;
use crate::model::{Name, Pattern, ToolId, matches_stars};
use crate::policy::Rule;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use std::collections::{BTreeMap, BTreeSet};

impl FromSql for Rule {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Self::from_stored(value.as_str()?).ok_or_else(|| FromSqlError::Other("a rule cannot be read".into()))
    }
}

/// The rows of `rule_patterns` for one rule: the bucket, the connector and the tool.
fn index_rows(rule: &Rule) -> BTreeSet<(String, &str, &str)> {
    let patterns = rule.tools.iter().chain(rule.after.iter().flat_map(|after| &after.tools));
    let row = |(connector, tool): (&str, &str)| match (connector.contains('*'), tool.contains('*')) {
        (_, false) => tool.to_owned(),
        (false, true) => format!("{connector}/"),
        (true, true) => String::new(),
    };
    patterns.map(Pattern::parts).map(|(connector, tool)| (row((connector, tool)), connector, tool)).collect()
}

impl Tx<'_> {
    pub(super) fn all_rules(&self, project: ProjectId) -> Result<BTreeMap<Name, Rule>> {
        self.all("SELECT name, body FROM rules WHERE project = ?1", [project], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Every rule whose `tool` or `after` may match this tool. Reading all of 1,000 rules would take several times as
    /// long as the rest of a decision.
    pub(super) fn rules_naming(&self, project: ProjectId, id: &ToolId) -> Result<BTreeMap<Name, Rule>> {
        let (connector, tool) = (id.connector.name().key(), id.name.key());
        let sql =
            "SELECT rule, connector, tool FROM rule_patterns WHERE project = ?1 AND bucket IN (?2, ?3 || '/', '')";
        let keys: BTreeSet<Option<String>> = self.all(sql, (project, tool, connector), |row| {
            let fits =
                matches_stars(row.get_ref(1)?.as_str()?, connector) && matches_stars(row.get_ref(2)?.as_str()?, tool);
            fits.then(|| row.get(0)).transpose()
        })?;
        let sql = "SELECT name, body FROM rules WHERE project = ?1 AND key = ?2";
        keys.into_iter()
            .flatten()
            .map(|key| self.one(sql, (project, key), |row| Ok((row.get(0)?, row.get(1)?))))
            .collect()
    }

    pub(super) fn save_rules(
        &self,
        project: ProjectId,
        before: &BTreeMap<Name, Rule>,
        after: &BTreeMap<Name, Rule>,
    ) -> Result<()> {
        for (name, rule) in before.iter().filter(|(name, rule)| after.get(name) != Some(rule)) {
            self.run("DELETE FROM rules WHERE project = ?1 AND key = ?2", (project, name.key()))?;
            for (bucket, ..) in index_rows(rule) {
                self.run(
                    "DELETE FROM rule_patterns WHERE project = ?1 AND bucket = ?2 AND rule = ?3",
                    (project, bucket, name.key()),
                )?;
            }
        }
        for (name, rule) in after.iter().filter(|(name, rule)| before.get(name) != Some(rule)) {
            self.run("INSERT INTO rules VALUES (?, ?, ?, ?)", (project, name.key(), name, Json(rule.to_json())))?;
            for (bucket, connector, tool) in index_rows(rule) {
                self.run(
                    "INSERT INTO rule_patterns VALUES (?, ?, ?, ?, ?)",
                    (project, bucket, name.key(), connector, tool),
                )?;
            }
        }
        if before != after {
            self.drop_old_usage(project)?;
        }
        Ok(())
    }
}
