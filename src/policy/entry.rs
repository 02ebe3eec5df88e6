//! A connector, and what the owner wrote about each of its tools.

use super::Server;
use crate::error::{Error, Result};
use crate::model::{Digest, Level, Name, ScopeName, State, ToolId, text_form};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Connector {
    /// Present exactly for `mcp:` connectors.
    pub server: Option<Server>,
    pub tools: BTreeMap<Name, Entry>,
}

/// The rules for one tool.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    /// Without one, read tools are allow, and write and critical tools are ask.
    pub state: Option<State>,
    pub level: Option<Level>,
    /// Whether it moves money. Without it, a word of the name decides.
    pub money: Option<bool>,
    /// The scopes that it needs, in place of its connector's own.
    pub scopes: BTreeSet<ScopeName>,
    /// For a server's tool: the connector's tool whose job it does.
    pub like: Option<Box<ToolId>>,
    /// For a server's tool: the digest of the accepted definition, or "unreviewed".
    pub pin: Option<Pin>,
    /// Warnings accepted for this tool: each code, with the reason.
    pub accept: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pin {
    Accepted(Digest),
    /// Lets a file, which holds no live definitions, say that a tool awaits review.
    Withheld,
}

impl Entry {
    pub const EMPTY: Self = Self {
        state: None,
        level: None,
        money: None,
        scopes: BTreeSet::new(),
        like: None,
        pin: None,
        accept: BTreeMap::new(),
    };
}

impl Pin {
    pub fn accepted(self) -> Option<Digest> {
        if let Self::Accepted(digest) = self { Some(digest) } else { None }
    }
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Accepted(digest) => digest.fmt(f),
            Self::Withheld => f.write_str("unreviewed"),
        }
    }
}

impl FromStr for Pin {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("unreviewed") {
            Ok(Self::Withheld)
        } else {
            text.parse().map(Self::Accepted)
        }
    }
}

text_form!(Pin);
