//! The built-in connectors. Every policy has them, without storing a copy.

use super::{Connector, Entry};
use crate::model::{ConnectorId, Name, ScopeName, ScopeSpec};
use serde::Deserialize;
use std::{collections::BTreeMap, sync::LazyLock};

pub struct Catalogue {
    pub connectors: BTreeMap<ConnectorId, Connector>,
    pub scopes: BTreeMap<ScopeName, ScopeSpec>,
}

pub fn catalogue() -> &'static Catalogue {
    static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(load);
    &CATALOGUE
}

fn load() -> Catalogue {
    #[derive(Deserialize)]
    struct File {
        connectors: BTreeMap<ConnectorId, Tools>,
        scopes: BTreeMap<ScopeName, ScopeSpec>,
    }
    #[derive(Deserialize)]
    struct Tools {
        tools: BTreeMap<Name, Entry>,
    }
    let file: File = toml::from_str(include_str!("catalogue.toml")).expect("the built-in catalogue is valid");
    let connectors =
        file.connectors.into_iter().map(|(id, Tools { tools })| (id, Connector { tools, ..Connector::default() }));
    Catalogue { connectors: connectors.collect(), scopes: file.scopes }
}
