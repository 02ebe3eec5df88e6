//! Reading a policy: all of it, or only the rows that a piece of work needs.

use super::policy_save::ConnectorBody;
use super::values::{json, json_or_empty};
use super::{ProjectId, Tx};
use crate::error::Result;
use crate::model::text::without_invisible;
use crate::model::{ConnectorId, Name, Pattern, ScopeName, ToolId, ToolRef};
use crate::policy::{Agent, Entry, Policy, Reach, catalogue};
use foldhash::HashMap;
use rusqlite::{Params, Row};
use std::collections::BTreeSet;

macro_rules! select_tools {
    ($rest:literal) => {
        concat!(
            "SELECT served, connector, name, state, level, money, scopes, like_connector, like_key, pin, reported, accept
             FROM tools ",
            $rest
        )
    };
}
pub(super) use select_tools;

fn entry(row: &Row) -> rusqlite::Result<Entry> {
    let like = row.get::<_, Option<Name>>(7)?.zip(row.get(8)?);
    Ok(Entry {
        state: row.get(3)?,
        level: row.get(4)?,
        money: row.get(5)?,
        scopes: json_or_empty(row, 6)?,
        like: like.map(|(connector, name)| Box::new(ToolId { connector: ConnectorId::Plain(connector), name })),
        pin: row.get(9)?,
        reported: row.get(10)?,
        accept: json_or_empty(row, 11)?,
    })
}

fn connector(row: &Row) -> rusqlite::Result<ConnectorId> {
    Ok(if row.get(0)? { ConnectorId::Server(row.get(1)?) } else { ConnectorId::Plain(row.get(1)?) })
}

/// A policy being filled from one project's rows.
pub(super) struct Loader<'t> {
    pub tx: &'t Tx<'t>,
    pub project: ProjectId,
    pub policy: Policy,
}

impl Tx<'_> {
    pub fn policy(&self, project: ProjectId, reach: &Reach) -> Result<Policy> {
        let mut loader = Loader::new(self, project)?;
        loader.every("connector")?;
        loader.every("scope")?;
        loader.part("agent", Agent::default_name().key())?;
        loader.reach(reach)?;
        Ok(loader.policy)
    }

    /// Just what one decision reads, however large the project is.
    pub fn policy_for_call(&self, project: ProjectId, tool: &ToolRef, agent: &Name) -> Result<Policy> {
        let mut loader = Loader::new(self, project)?;
        loader.part("agent", agent.key())?;
        match tool {
            ToolRef::Full(id) if id.connector.is_app() => loader.plain_namesakes(&id.name)?,
            ToolRef::Full(id) if id.connector.is_server() => {
                if !loader.connector(&id.connector)? {
                    // Whether there is any server decides how an unknown one is read.
                    let sql = "SELECT kind, name, body FROM parts WHERE project = ?1 AND kind = 'connector' AND key > 'mcp:' AND key < 'mcp;' LIMIT 1";
                    loader.parts(sql, [project])?;
                    loader.plain_namesakes(&id.name)?;
                } else {
                    loader.around(tool)?;
                }
            }
            ToolRef::Full(id) => loader.exact(id)?,
            ToolRef::Bare(name) => loader.plain_namesakes(name)?,
        }
        loader.complete(std::slice::from_ref(tool))?;
        Ok(loader.policy)
    }

    /// These tools and what they inherit from, without the frame.
    pub fn policy_around(&self, project: ProjectId, tools: &[ToolRef]) -> Result<Policy> {
        let mut loader = Loader::new(self, project)?;
        loader.all_around(tools)?;
        Ok(loader.policy)
    }

    /// Adds to such a policy what it takes to know these scopes.
    pub fn add_scopes(&self, project: ProjectId, policy: Policy, scopes: &[ScopeName]) -> Result<Policy> {
        let mut loader = Loader { tx: self, project, policy };
        for scope in scopes {
            if loader.policy.known_scope(scope).is_none() {
                loader.part("scope", scope.as_str())?;
                scope.parts().map(|(connector, _)| loader.connector(&connector)).transpose()?;
            }
        }
        Ok(loader.policy)
    }

    pub fn tool_count(&self, project: ProjectId) -> Result<usize> {
        let sql = "SELECT count(*) FROM tools WHERE project = ?1 AND (served OR level IS NOT NULL)";
        Ok(self.one(sql, [project], |row| row.get::<_, u32>(0))? as usize)
    }
}

impl<'t> Loader<'t> {
    fn new(tx: &'t Tx<'t>, project: ProjectId) -> Result<Self> {
        Ok(Self { tx, project, policy: Policy { settings: tx.settings(project)?, ..Policy::default() } })
    }

    /// What the reach has beyond the frame.
    fn reach(&mut self, reach: &Reach) -> Result<()> {
        match reach {
            Reach::Frame => Ok(()),
            Reach::Tools(tools) => self.all_around(tools),
            Reach::Connector(typed) => {
                self.policy.connector(typed).cloned().map_or(Ok(()), |id| self.whole_connector(&id))
            }
            Reach::Match(pattern) => self.first_match(pattern),
            Reach::Near(typed) => self.near(typed),
            Reach::Forbidders(id) => self.forbidders(id),
            Reach::Agent(name) => self.part("agent", name.key()),
            Reach::Agents => self.every("agent"),
            Reach::Tests => self.every("test"),
            Reach::Each(several) => several.iter().try_for_each(|reach| self.reach(reach)),
            Reach::All => {
                self.reach(&Reach::Agents.and(Reach::Tests))?;
                self.every_tool()
            }
        }
    }

    fn every(&mut self, kind: &str) -> Result<()> {
        self.parts("SELECT kind, name, body FROM parts WHERE project = ?1 AND kind = ?2", (self.project, kind))
    }

    fn parts(&mut self, sql: &str, params: impl Params) -> Result<()> {
        let policy = &mut self.policy;
        self.tx.each(sql, params, |row| {
            match row.get_ref(0)?.as_str().unwrap_or_default() {
                "connector" => drop(policy.connectors.insert(
                    without_invisible(&row.get::<_, String>(1)?).parse()?,
                    json::<ConnectorBody>(row, 2)?.into(),
                )),
                "scope" => drop(policy.scopes.insert(row.get(1)?, json(row, 2)?)),
                "agent" => drop(policy.agents.insert(row.get(1)?, json(row, 2)?)),
                _ => drop(policy.tests.insert(row.get(1)?, json(row, 2)?)),
            }
            Ok(true)
        })
    }

    fn part(&mut self, kind: &str, key: &str) -> Result<()> {
        self.parts(
            "SELECT kind, name, body FROM parts WHERE project = ?1 AND kind = ?2 AND key = ?3",
            (self.project, kind, key),
        )
    }

    /// Whether the connector exists, loading it if need be.
    fn connector(&mut self, id: &ConnectorId) -> Result<bool> {
        if self.policy.known_connector(id).is_none() {
            self.part("connector", &id.key())?;
        }
        Ok(self.policy.known_connector(id).is_some())
    }

    pub fn tools(&mut self, sql: &str, params: impl Params) -> Result<()> {
        let tx = self.tx;
        tx.each(sql, params, |row| {
            let id = connector(row)?;
            if !self.policy.connectors.contains_key(&id) {
                self.connector(&id)?;
            }
            self.policy.connectors.entry(id).or_default().tools.insert(row.get(2)?, entry(row)?);
            Ok(true)
        })
    }

    /// Each connector's come in order of name, and a map is quickest built from all of them at once.
    fn every_tool(&mut self) -> Result<()> {
        let mut connectors: HashMap<_, Vec<(Name, Entry)>> = HashMap::default();
        self.tx.each(select_tools!("WHERE project = ?1"), [self.project], |row| {
            connectors.entry(connector(row)?).or_default().push((row.get(2)?, entry(row)?));
            Ok(true)
        })?;
        for (id, tools) in connectors {
            self.policy.connectors.entry(id).or_default().tools = tools.into_iter().collect();
        }
        Ok(())
    }

    fn plain_namesakes(&mut self, name: &Name) -> Result<()> {
        self.tools(select_tools!("WHERE project = ?1 AND key = ?2 AND served = 0"), (self.project, name.key()))
    }

    pub fn exact(&mut self, id: &ToolId) -> Result<()> {
        let key = (self.project, id.name.key(), id.connector.is_server(), id.connector.name().key());
        self.tools(select_tools!("WHERE project = ?1 AND key = ?2 AND served = ?3 AND connector = ?4"), key)
    }

    /// A server's tool with those that it may inherit from; any other tool with those that may inherit from it.
    fn around(&mut self, tool: &ToolRef) -> Result<()> {
        let ToolRef::Full(id) = tool else { return self.namesakes(tool.name()) };
        self.exact(id)?;
        if id.connector.is_server() { self.plain_namesakes(&id.name) } else { self.heirs(&id.name) }
    }

    fn namesakes(&mut self, name: &Name) -> Result<()> {
        self.tools(select_tools!("WHERE project = ?1 AND key = ?2"), (self.project, name.key()))?;
        self.likes(name)
    }

    fn likes(&mut self, name: &Name) -> Result<()> {
        let sql = select_tools!("INDEXED BY tools_by_like WHERE project = ?1 AND like_key = ?2");
        self.tools(sql, (self.project, name.key()))
    }

    /// Other connectors' tools of this name matter only to a server's, which inherits from the strictest.
    fn heirs(&mut self, name: &Name) -> Result<()> {
        let sql = "SELECT EXISTS (SELECT 1 FROM tools WHERE project = ?1 AND key = ?2 AND served = 1)";
        let is_served = self.tx.one(sql, (self.project, name.key()), |row| row.get(0))?;
        if is_served { self.namesakes(name) } else { self.likes(name) }
    }

    pub fn all_around(&mut self, tools: &[ToolRef]) -> Result<()> {
        tools.iter().try_for_each(|tool| self.around(tool))?;
        self.complete(tools)
    }

    fn whole_connector(&mut self, id: &ConnectorId) -> Result<()> {
        let key = (self.project, id.is_server(), id.name().key());
        self.tools(
            select_tools!("INDEXED BY tools_by_connector WHERE project = ?1 AND served = ?2 AND connector = ?3"),
            key,
        )?;
        let declared = catalogue().connectors.get(id).or(self.policy.connectors.get(id));
        let names: Vec<Name> = declared.iter().flat_map(|connector| connector.tools.keys().cloned()).collect();
        for name in names {
            if id.is_server() { self.plain_namesakes(&name)? } else { self.heirs(&name)? }
        }
        self.complete(&[])
    }

    fn forbidders(&mut self, id: &ConnectorId) -> Result<()> {
        self.reach(&Reach::Connector(id.clone()).and(Reach::Agents))?;
        let literals = self.policy.agents.values().flat_map(|agent| &agent.forbids).filter_map(Pattern::literal);
        let bare = literals.filter_map(|typed| if let ToolRef::Bare(name) = typed { Some(name) } else { None });
        let own: BTreeSet<Name> = bare.filter(|name| self.policy.entry(&id.tool(name)).is_some()).collect();
        self.all_around(&own.into_iter().map(ToolRef::Bare).collect::<Vec<_>>())
    }

    /// Adds what the loaded tools lean on: a tool that shows how much is known of each server, and each `like`.
    pub fn complete(&mut self, asked: &[ToolRef]) -> Result<()> {
        let is_asked = |server: &ConnectorId| {
            asked.iter().any(|tool| matches!(tool, ToolRef::Full(id) if id.connector == *server))
        };
        let in_doubt = self.policy.connectors.iter().filter(|(id, connector)| {
            id.is_server() && !connector.has_reported_tools() && (!connector.tools.is_empty() || is_asked(id))
        });
        for server in in_doubt.map(|(id, _)| id.name().clone()).collect::<Vec<_>>() {
            let sql = select_tools!(
                "INDEXED BY tools_by_connector WHERE project = ?1 AND served = 1 AND connector = ?2
                 ORDER BY reported IS NULL, pin IS NULL LIMIT 1"
            );
            self.tools(sql, (self.project, server.key()))?;
        }
        let entries = self.policy.connectors.values().flat_map(|connector| connector.tools.values());
        let likes: BTreeSet<ToolId> = entries.filter_map(|entry| entry.like.as_deref().cloned()).collect();
        likes.iter().try_for_each(|like| self.exact(like))
    }
}
