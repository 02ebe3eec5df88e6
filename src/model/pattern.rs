//! Names with `*` as wildcard, for `forbids` and policy tests.

use super::name::{checked, fold};
use super::tool_id::after_mcp;
use super::{ConnectorId, Name, ToolId, ToolRef, limits};
use crate::error::{Error, Result};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pattern {
    written: Name,
    place: Place,
    tool: Box<str>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Place {
    Anywhere,
    Connector(Box<str>),
    Server(Box<str>),
}

impl Pattern {
    pub fn has_wildcard(&self) -> bool {
        let in_place = matches!(&self.place, Place::Connector(name) | Place::Server(name) if name.contains('*'));
        in_place || self.tool.contains('*')
    }

    /// Whether it is just a tool's name, with no connector and no wildcard.
    pub fn is_bare_name(&self) -> bool {
        self.place == Place::Anywhere && !self.has_wildcard()
    }

    /// The tool that the pattern names, if it has no wildcard.
    pub fn literal(&self) -> Option<ToolRef> {
        if self.has_wildcard() { None } else { self.written.as_str().parse().ok() }
    }

    /// Whether it is about the application's own actions, which no connector lists.
    pub fn is_for_app(&self) -> bool {
        matches!(&self.place, Place::Connector(name) if &**name == "app")
    }

    pub fn matches(&self, id: &ToolId) -> bool {
        self.matches_in(&id.connector, [&id.name])
    }

    /// Whether it matches any of these tools of one connector.
    pub fn matches_in<'a>(&self, connector: &ConnectorId, names: impl IntoIterator<Item = &'a Name>) -> bool {
        self.covers(connector) && names.into_iter().any(|name| self.fits(name.key()))
    }

    /// Whether it matches every tool that `other` does, those that do not exist yet included.
    pub fn includes(&self, other: &Self) -> bool {
        let in_place = match (&self.place, &other.place) {
            (Place::Anywhere, _) => true,
            (Place::Server(wide), Place::Server(narrow)) => matches_stars(wide, narrow),
            (Place::Connector(wide), Place::Connector(narrow)) => matches_stars(wide, narrow),
            (Place::Connector(wide), Place::Server(narrow)) => self.has_wildcard() && matches_stars(wide, narrow),
            (Place::Connector(wide), Place::Anywhere) => &**wide == "*",
            (Place::Server(_), _) => false,
        };
        in_place && matches_stars(&self.tool, &other.tool)
    }

    /// The folded patterns for the connector's name and the tool's, by which rules are indexed.
    pub fn parts(&self) -> (&str, &str) {
        match &self.place {
            Place::Anywhere => ("*", &self.tool),
            Place::Connector(name) | Place::Server(name) => (name, &self.tool),
        }
    }

    /// Whether it can match tools of this connector.
    pub fn covers(&self, connector: &ConnectorId) -> bool {
        let key = connector.name().key();
        match &self.place {
            Place::Anywhere => true,
            Place::Server(name) => connector.is_server() && matches_stars(name, key),
            // `NAME/*` also covers the server's tools, `mcp:NAME:*`. A name without a wildcard means just that one tool.
            Place::Connector(name) => matches_stars(name, key) && (!connector.is_server() || self.has_wildcard()),
        }
    }

    /// Whether it matches a tool of this folded name, in a connector that it covers.
    pub fn fits(&self, key: &str) -> bool {
        matches_stars(&self.tool, key)
    }
}

/// Whether `pattern`, in which only `*` is special, matches the whole text. It takes linear time.
pub fn matches_stars(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(between) = text.strip_prefix(first).and_then(|tail| tail.strip_suffix(last)) else {
        return false;
    };
    middle.split('*').try_fold(between, |tail, part| Some(tail.split_once(part)?.1)).is_some()
}

impl FromStr for Pattern {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        if !text.contains('*') {
            text.parse::<ToolRef>()?;
        }
        let part = |text| checked(text, limits::NAME_BYTES).map(|text| fold(text).into_boxed_str());
        let (place, tool) = if let Some(rest) = after_mcp(text) {
            let (server, tool) = rest.split_once(':').unwrap_or((rest, "*"));
            (Place::Server(part(server)?), tool)
        } else if let Some((connector, tool)) = text.split_once('/') {
            (Place::Connector(part(connector)?), tool)
        } else {
            (Place::Anywhere, text)
        };
        Ok(Self { written: Name::fixed(text.trim()), place, tool: part(tool)? })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.written.fmt(f)
    }
}

text_form!(Pattern);

/// An agent's name, with `*` as wildcard.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AgentPattern(Name);

impl AgentPattern {
    /// A what-if agent has no name, so only `*` matches it.
    pub fn matches(&self, agent: Option<&Name>) -> bool {
        matches_stars(self.0.key(), agent.map_or("", Name::key))
    }

    /// Whether it matches every agent that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        self.matches(Some(&other.0))
    }

    pub fn literal(&self) -> Option<&Name> {
        Some(&self.0).filter(|name| !name.key().contains('*'))
    }
}

impl FromStr for AgentPattern {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self)
    }
}

impl fmt::Display for AgentPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
