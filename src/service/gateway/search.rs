//! Finding servers' tools by the words in their names and descriptions.

use super::ConnectionRef;
use super::offers::{Offer, wire_name};
use crate::error::Result;
use crate::guard::{Case, Resolver};
use crate::model::{Digest, Name, Ruling, ToolId};
use crate::policy::Policy;
use crate::service::simulate::through;
use crate::service::{ConnectionAccess, Service};
use crate::store::{ProjectId, Tx};
use serde::Deserialize;
use std::borrow::Cow;
use std::cmp::Reverse;

const MOST_WORDS: usize = 16;

struct Query<'q> {
    whole: &'q str,
    words: Vec<&'q str>,
    /// The tool that has the whole query as its wire name.
    named: Option<ToolId>,
}

struct Match {
    score: usize,
    tool: ToolId,
    /// A tool has two definitions while one awaits review, and only one of them is offered.
    digest: Digest,
}

/// Empty unless the definition has one that is text.
pub fn description(definition: &str) -> Cow<'_, str> {
    #[derive(Deserialize)]
    struct Described<'a> {
        #[serde(borrow)]
        description: Cow<'a, str>,
    }
    serde_json::from_str::<Described>(definition).map(|tool| tool.description).unwrap_or_default()
}

impl Service {
    /// The `most` best matches among the tools that the guard does not refuse outright.
    pub fn search<T>(
        &mut self,
        connection: ConnectionRef,
        query: &str,
        most: usize,
        show: impl Fn(&Offer) -> Result<T>,
    ) -> Result<Vec<T>> {
        let query = query.trim().to_lowercase();
        let words = query.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).take(MOST_WORDS);
        let query =
            Query { whole: &query, words: words.collect(), named: self.tool_named(connection.project, &query)? };
        self.with_names(connection.project, |tx| best(tx, connection, &query, most, &show))
    }
}

/// `None` if one of them has no wire name yet.
fn best<T>(
    tx: &Tx,
    connection: ConnectionRef,
    query: &Query,
    most: usize,
    show: impl Fn(&Offer) -> Result<T>,
) -> Result<Option<Vec<T>>> {
    let (project, link) = connection.load(tx)?;
    let config = tx.config(project.id)?;
    let (resolver, policy) = (Resolver::new(&config), &config.policy);
    let access = ConnectionAccess::new(&project, &link, policy, tx.granted(&link)?);
    let (name, agent) = policy.agent(access.agent.as_ref())?;
    let mut found = Vec::new();
    for Match { tool, digest, .. } in query.matches(tx, project.id, policy)? {
        if found.len() == most {
            break;
        }
        let is_reported = config.tool(&tool.connector, &tool.name).is_some_and(|tool| tool.reported == Some(digest));
        let Some(action) = resolver.action(&tool).filter(|_| is_reported) else { continue };
        let case = through(Case::new(policy, &action, Some(&name), agent), Some(&access));
        let case = case.at_best(&resolver.rules().reaching(&action, Some(&name)));
        if case.decide().ruling() != Ruling::Refuse {
            let Some(wire) = wire_name(tx, project.id, policy.server(&tool.connector)?, &tool)? else {
                return Ok(None);
            };
            found.extend(Offer::new(tx, project.id, &wire, case).as_ref().map(&show).transpose()?);
        }
    }
    Ok(Some(found))
}

impl Query<'_> {
    /// Best first, and otherwise in the order of the tool list.
    fn matches(&self, tx: &Tx, project: ProjectId, policy: &Policy) -> Result<Vec<Match>> {
        let mut matches = Vec::new();
        for (server, reached) in policy.servers() {
            let prefix = reached.prefix_for(server).to_lowercase();
            tx.each_definition(project, server, |name: Name, digest, json| {
                let tool = ToolId { connector: server.clone(), name };
                let score = self.score(&prefix, &tool, &description(json));
                if score > 0 || self.words.is_empty() {
                    matches.push(Match { score, tool, digest });
                }
            })?;
        }
        matches.sort_by_key(|found| Reverse(found.score));
        Ok(matches)
    }

    /// A tool that is asked for by name comes before those whose names only hold its words.
    fn score(&self, prefix: &str, tool: &ToolId, description: &str) -> usize {
        let name = [prefix, tool.name.key()].concat();
        if [&name, tool.name.key()].contains(&self.whole) || self.named.as_ref() == Some(tool) {
            return usize::MAX;
        }
        let about = description.to_lowercase();
        self.words.iter().map(|word| 3 * usize::from(name.contains(word)) + usize::from(about.contains(word))).sum()
    }
}
