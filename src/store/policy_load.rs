//! Reading a project's configuration: all of it, or the rows that one call asks for.

use super::policy_save::ConnectorBody;
use super::values::{json, json_or_empty};
use super::{ProjectId, Tx};
use crate::config::Config;
use crate::error::Result;
use crate::guard::{CallPolicy, Rows};
use crate::inventory::ReportedTools;
use crate::model::text::without_invisible;
use crate::model::{ConnectorId, Digest, Name, ToolId, ToolRef};
use crate::policy::{Entry, Policy};
use rusqlite::{Params, Row};

const PARTS: &str = "SELECT kind, name, body FROM parts WHERE project = ?1";
const TOOLS: &str = "SELECT served, connector, name, state, level, money, scopes, like_connector, like_key, pin, reported, accept FROM tools";

fn entry(row: &Row) -> rusqlite::Result<Entry> {
    let like = row.get::<_, Option<Name>>(7)?.zip(row.get(8)?);
    Ok(Entry {
        state: row.get(3)?,
        level: row.get(4)?,
        money: row.get(5)?,
        scopes: json_or_empty(row, 6)?,
        like: like.map(|(connector, name)| Box::new(ToolId { connector: ConnectorId::Plain(connector), name })),
        pin: row.get(9)?,
        accept: json_or_empty(row, 11)?,
    })
}

impl Tx<'_> {
    pub fn config(&self, project: ProjectId) -> Result<Config> {
        let mut config = Config::default();
        self.fetch(project, Rows::Settings, &mut config)?;
        self.add_parts(&mut config, "", [project])?;
        self.add_tools(&mut config, project, "WHERE project = ?1", [project])?;
        config.policy.rules = self.all_rules(project)?;
        Ok(config)
    }

    pub fn policy(&self, project: ProjectId) -> Result<Policy> {
        Ok(self.config(project)?.policy)
    }

    pub fn policy_for_call(&self, project: ProjectId, tool: &ToolRef, agent: &Name) -> Result<CallPolicy> {
        CallPolicy::load(tool, agent, |rows, config| self.fetch(project, rows, config))
    }

    /// One server's part of the inventory.
    pub fn reported_tools(&self, project: ProjectId, server: &ConnectorId) -> Result<ReportedTools> {
        let sql = "SELECT name, reported FROM tools INDEXED BY tools_by_connector
                   WHERE project = ?1 AND served = 1 AND connector = ?2 AND reported IS NOT NULL";
        self.all(sql, (project, server.name().key()), |row| row.try_into())
    }

    pub fn reported_digest(&self, project: ProjectId, tool: &ToolId) -> Result<Option<Digest>> {
        let sql = "SELECT reported FROM tools WHERE project = ?1 AND key = ?2 AND served = 1 AND connector = ?3";
        Ok(self.maybe(sql, (project, tool.name.key(), tool.connector.name().key()), |row| row.get(0))?.flatten())
    }

    fn fetch(&self, project: ProjectId, rows: Rows, config: &mut Config) -> Result<()> {
        const BY_KEY: &str = "AND kind = ?2 AND key = ?3";
        match rows {
            Rows::Settings => self.settings(project).map(|settings| config.policy.settings = settings),
            Rows::Agent(name) => self.add_parts(config, BY_KEY, (project, "agent", name.key())),
            Rows::Scope(name) => self.add_parts(config, BY_KEY, (project, "scope", name.as_str())),
            Rows::Connector(id) if config.policy.known_connector(id).is_some() => Ok(()),
            Rows::Connector(id) => self.add_parts(config, BY_KEY, (project, "connector", id.key())),
            Rows::AnyServer => {
                self.add_parts(config, "AND kind = 'connector' AND key > 'mcp:' AND key < 'mcp;' LIMIT 1", [project])
            }
            Rows::Tool(ToolId { connector, name }) => {
                let filter = "WHERE project = ?1 AND key = ?2 AND served = ?3 AND connector = ?4";
                self.add_tools(
                    config,
                    project,
                    filter,
                    (project, name.key(), connector.is_server(), connector.name().key()),
                )
            }
            Rows::ConnectorToolsNamed(name) => {
                self.add_tools(config, project, "WHERE project = ?1 AND key = ?2 AND served = 0", (project, name.key()))
            }
            Rows::RulesNaming(tool) => self.rules_naming(project, tool).map(|rules| config.policy.rules.extend(rules)),
            Rows::SampleTool(server) => {
                let filter = "INDEXED BY tools_by_connector WHERE project = ?1 AND served = 1 AND connector = ?2
                              ORDER BY reported IS NULL, pin IS NULL LIMIT 1";
                self.add_tools(config, project, filter, (project, server.name().key()))
            }
        }
    }

    fn add_parts(&self, config: &mut Config, filter: &str, params: impl Params) -> Result<()> {
        self.each(&format!("{PARTS} {filter}"), params, |row| {
            match row.get_ref(0)?.as_str().unwrap_or_default() {
                "connector" => {
                    let id = without_invisible(&row.get::<_, String>(1)?).parse()?;
                    json::<ConnectorBody>(row, 2)?.add_to(config, id);
                }
                "scope" => drop(config.policy.scopes.insert(row.get(1)?, json(row, 2)?)),
                "agent" => drop(config.policy.agents.insert(row.get(1)?, json(row, 2)?)),
                _ => drop(config.policy.tests.insert(row.get(1)?, json(row, 2)?)),
            }
            Ok(true)
        })
    }

    /// A row holds both what the owner wrote about a tool and what its server reported.
    fn add_tools(&self, config: &mut Config, project: ProjectId, filter: &str, params: impl Params) -> Result<()> {
        self.each(&format!("{TOOLS} {filter}"), params, |row| {
            let id = if row.get(0)? { ConnectorId::Server(row.get(1)?) } else { ConnectorId::Plain(row.get(1)?) };
            let (name, entry): (Name, _) = (row.get(2)?, entry(row)?);
            self.fetch(project, Rows::Connector(&id), config)?;
            if let Some(digest) = row.get(10)? {
                config.inventory.entry(id.clone()).or_default().insert(name.clone(), digest);
            }
            if entry != Entry::EMPTY {
                config.policy.connectors.entry(id).or_default().tools.insert(name, entry);
            }
            Ok(true)
        })
    }
}
