//! A connector, and what is on record about each of its tools.

use super::Server;
use crate::error::{Error, Result};
use crate::model::{Digest, Level, Name, ScopeName, State, ToolId, ToolList, text_form};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Connector {
    /// Present exactly for `mcp:` connectors.
    pub server: Option<Server>,
    /// The server has reported a list before, if only an empty one.
    pub synced: bool,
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
    /// The definition that the server last reported.
    #[serde(skip)]
    pub reported: Option<Digest>,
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
        reported: None,
    };

    pub fn is_unreviewed(&self) -> bool {
        match self.reported {
            Some(reported) => self.pin != Some(Pin::Accepted(reported)),
            None => self.pin == Some(Pin::Withheld),
        }
    }

    /// Whether a server has ever vouched for this name.
    pub fn is_verified(&self) -> bool {
        self.reported.is_some() || self.pin.is_some()
    }
}

impl Connector {
    pub fn has_verified_tools(&self) -> bool {
        self.tools.values().any(Entry::is_verified)
    }

    pub fn has_reported_tools(&self) -> bool {
        self.tools.values().any(|entry| entry.reported.is_some())
    }

    /// Takes in the server's current list. Only its first list is accepted unseen.
    pub fn report(&mut self, list: &ToolList) {
        let is_first = !std::mem::replace(&mut self.synced, true) && !self.has_verified_tools();
        for entry in self.tools.values_mut() {
            entry.reported = None;
        }
        for definition in list.iter() {
            // Taken out and put back, so that the key has the server's spelling.
            let entry = self.tools.remove(&definition.name).unwrap_or_default();
            self.tools.insert(definition.name.clone(), Entry { reported: Some(definition.digest), ..entry });
        }
        if is_first {
            self.accept_reported();
        }
    }

    /// Accepts every definition as last reported. What is on record for tools that are gone stays.
    pub fn accept_reported(&mut self) {
        for entry in self.tools.values_mut() {
            entry.pin = entry.reported.map(Pin::Accepted).or(entry.pin);
        }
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
