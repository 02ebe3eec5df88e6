//! `connectors`.

use super::table::yes_or_blank;
use super::{Context, Done, Exit};
use crate::guard::{Rules, Standing};
use crate::model::{ConnectorId, Section};
use crate::policy::{Reach, catalogue};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
struct Row<'a> {
    name: &'a ConnectorId,
    kind: &'static str,
    tools: usize,
    levels: BTreeMap<Section, usize>,
    /// A server's tool is like one of its tools.
    linked: bool,
}

pub fn run(cx: &mut Context) -> Done {
    let policy = cx.policy(&Reach::All)?;
    let rules = Rules::new(&policy);
    let mut linked = BTreeSet::new();
    let mut rows = Vec::new();
    for name in policy.connector_ids() {
        let mut levels: BTreeMap<_, _> = Section::ALL.iter().map(|section| (*section, 0)).collect();
        for tool in rules.tools_of(name).filter(|tool| tool.standing != Standing::Gone) {
            *levels.entry(tool.section()).or_default() += 1;
            linked.extend(tool.like.map(|like| like.connector));
        }
        let kind = match name {
            ConnectorId::Server(_) => "server",
            _ if catalogue().connectors.contains_key(name) => "built-in",
            _ => "own",
        };
        rows.push(Row { name, kind, tools: levels.values().sum(), levels, linked: false });
    }
    let rows = rows.into_iter().map(|row| Row { linked: linked.contains(row.name), ..row });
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
