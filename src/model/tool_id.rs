//! The names of connectors and tools.

use super::{Name, text::quoted};
use crate::error::{Code, Error, Result};
use std::{fmt, str::FromStr};

const APP: &str = "app";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ConnectorId {
    /// Built in, declared by the project, or `app`.
    Plain(Name),
    Server(Name),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ToolId {
    pub connector: ConnectorId,
    pub name: Name,
}

/// A tool as someone typed it, not yet looked up.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ToolRef {
    Full(ToolId),
    Bare(Name),
}

pub(super) fn after_mcp(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once(':')?;
    scheme.trim().eq_ignore_ascii_case("mcp").then_some(rest)
}

/// A connector's name cannot contain the characters that separate it from a tool's name.
fn connector_name(text: &str) -> Result<Name> {
    let name: Name = text.parse()?;
    if name.key().contains([':', '/', '*']) {
        let message = format!("a connector or server cannot be named {}", quoted(text));
        return Err(Error::input(Code::InvalidName, message).hint("leave out ':', '/' and '*'"));
    }
    Ok(name)
}

impl ConnectorId {
    pub fn app() -> Self {
        Self::Plain(Name::fixed(APP))
    }

    pub fn plain(text: &str) -> Result<Self> {
        connector_name(text).map(Self::Plain)
    }

    /// Takes `NAME` or `mcp:NAME`.
    pub fn server(text: &str) -> Result<Self> {
        connector_name(after_mcp(text).unwrap_or(text)).map(Self::Server)
    }

    pub fn name(&self) -> &Name {
        let (Self::Plain(name) | Self::Server(name)) = self;
        name
    }

    /// The whole name, in the form in which names are compared.
    pub fn key(&self) -> String {
        [if self.is_server() { "mcp:" } else { "" }, self.name().key()].concat()
    }

    pub fn is_server(&self) -> bool {
        matches!(self, Self::Server(_))
    }

    pub fn is_app(&self) -> bool {
        matches!(self, Self::Plain(name) if name.key() == APP)
    }

    pub fn tool(&self, name: &Name) -> ToolId {
        ToolId { connector: self.clone(), name: name.clone() }
    }
}

impl ToolId {
    fn pieces(&self) -> [&str; 4] {
        let (scheme, separator) = if self.connector.is_server() { ("mcp:", ":") } else { ("", "/") };
        [scheme, self.connector.name().as_str(), separator, self.name.as_str()]
    }

    /// As `to_string`, in one allocation.
    pub fn text(&self) -> String {
        self.pieces().concat()
    }
}

impl ToolRef {
    pub fn name(&self) -> &Name {
        let (Self::Full(ToolId { name, .. }) | Self::Bare(name)) = self;
        name
    }

    /// The names to look for when suggesting: as typed, and without a client's prefix such as `files__`.
    pub fn meanings(&self) -> impl Iterator<Item = &str> {
        let key = self.name().key();
        [key].into_iter().chain(key.rsplit_once("__").map(|(_, bare)| bare))
    }
}

impl From<ToolId> for ToolRef {
    fn from(id: ToolId) -> Self {
        Self::Full(id)
    }
}

impl FromStr for ConnectorId {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        if after_mcp(text).is_some() { Self::server(text) } else { Self::plain(text) }
    }
}

impl FromStr for ToolRef {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let (connector, name) = if let Some(rest) = after_mcp(text) {
            let (server, name) = rest.split_once(':').ok_or_else(|| not_full(text))?;
            (ConnectorId::Server(connector_name(server)?), name)
        } else if let Some((connector, name)) = text.split_once('/') {
            (ConnectorId::plain(connector)?, name)
        } else {
            return text.parse().map(Self::Bare);
        };
        Ok(Self::Full(ToolId { connector, name: name.parse()? }))
    }
}

impl FromStr for ToolId {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        match text.parse()? {
            ToolRef::Full(id) => Ok(id),
            ToolRef::Bare(_) => Err(not_full(text)),
        }
    }
}

fn not_full(text: &str) -> Error {
    Error::input(Code::InvalidName, format!("{} does not name one tool", quoted(text)))
        .hint("write CONNECTOR/TOOL or mcp:SERVER:TOOL")
}

impl fmt::Display for ConnectorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_server() {
            f.write_str("mcp:")?;
        }
        f.write_str(self.name().as_str())
    }
}

impl fmt::Display for ToolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pieces().into_iter().try_for_each(|piece| f.write_str(piece))
    }
}

impl fmt::Display for ToolRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(id) => id.fmt(f),
            Self::Bare(name) => name.fmt(f),
        }
    }
}

text_form!(ConnectorId);
text_form!(ToolId);
text_form!(ToolRef);
