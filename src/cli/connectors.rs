//! `connectors`.

use super::shared::{Context, Done, Exit, yes_or_blank};
use crate::analysis::Tally;
use crate::guard::Resolver;
use crate::model::{ConnectorId, Section};
use crate::policy::catalogue;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
struct Row<'a> {
    name: &'a ConnectorId,
    kind: &'static str,
    tools: usize,
    levels: &'a BTreeMap<Section, usize>,
    /// A server's tool is like one of its tools.
    linked: bool,
}

pub fn run(cx: &mut Context) -> Done {
    let config = cx.config()?;
    let resolver = Resolver::new(&config);
    let tallies: BTreeMap<_, _> =
        config.policy.connector_ids().into_iter().map(|id| (id, Tally::of(&resolver, id))).collect();
    let linked: BTreeSet<_> = tallies.values().flat_map(|tally| &tally.likes).collect();
    let rows = tallies.iter().map(|(&name, tally)| {
        let kind = match name {
            ConnectorId::Server(_) => "server",
            _ if catalogue().connectors.contains_key(name) => "built-in",
            _ => "own",
        };
        Row { name, kind, tools: tally.tools(), levels: &tally.levels, linked: linked.contains(name) }
    });
    cx.out.list(rows, &["Connector", "Kind", "Read", "Write", "Critical", "Unclassified", "Linked"], |row| {
        let counts = row.levels.values().map(ToString::to_string);
        [row.name.to_string(), row.kind.to_owned()]
            .into_iter()
            .chain(counts)
            .chain([yes_or_blank(row.linked)])
            .collect()
    });
    Ok(Exit::Done)
}
