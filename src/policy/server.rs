//! How an MCP server is reached. Secrets appear here only as `${NAME}` references.

use super::references::references;
use crate::error::{Code, Error, Result};
use crate::model::ConnectorId;
use crate::model::text::{is_legal_on_wire, quoted};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const LONGEST_TIMEOUT_SECONDS: u32 = 86_400;
const DEFAULT_TIMEOUT_SECONDS: u32 = 120;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Server {
    /// `None` for a server known only by a saved tool list.
    pub transport: Option<Transport>,
    /// Put before each tool's name on the wire, in place of `SERVER__`.
    pub prefix: Option<String>,
    pub timeout_seconds: Option<u32>,
}

/// Any text in it may hold `${NAME}` references.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Transport {
    Stdio { command: Vec<String>, env: BTreeMap<String, String>, cwd: Option<String> },
    Http { url: String, headers: BTreeMap<String, String> },
}

fn invalid(message: String) -> Error {
    Error::input(Code::InvalidServer, message)
}

impl Transport {
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Stdio { command, env, cwd } => command.iter_mut().chain(env.values_mut()).chain(cwd).collect(),
            Self::Http { url, headers } => headers.values_mut().chain([url]).collect(),
        }
    }

    /// The command line or the URL.
    pub fn summary(&self) -> String {
        match self {
            Self::Stdio { command, .. } => {
                command.iter().map(crate::model::text::shell_word).collect::<Vec<_>>().join(" ")
            }
            Self::Http { url, .. } => url.clone(),
        }
    }

    /// Error messages name keys and never values, which may be secret.
    fn validate(&self) -> Result<()> {
        match self {
            Self::Stdio { command, env, .. } => {
                if command.first().is_none_or(|program| program.trim().is_empty()) {
                    return Err(invalid("the command is empty".into()).hint("give the program and its arguments"));
                }
                if let Some(name) = env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
                    return Err(invalid(format!("{} cannot name an environment variable", quoted(name))));
                }
            }
            Self::Http { url, headers } => {
                let is_http = url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
                if !is_http && references(url).next().is_none() {
                    return Err(invalid("the URL is not a valid http or https address".into())
                        .hint("write it like https://example.com/mcp"));
                }
                let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
                for (name, value) in headers {
                    if name.is_empty() || !name.bytes().all(legal) || value.contains(char::is_control) {
                        return Err(invalid(format!("the header {} has an illegal name or value", quoted(name)))
                            .hint("a name has no spaces or colons, and a value has no line breaks"));
                    }
                }
            }
        }
        Ok(())
    }
}

impl Server {
    /// The `cwd` of a stdio server.
    pub fn folder(&self) -> Option<&str> {
        if let Some(Transport::Stdio { cwd, .. }) = &self.transport { cwd.as_deref() } else { None }
    }

    pub fn timeout(&self) -> std::time::Duration {
        std::time::Duration::from_secs(self.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).into())
    }

    /// What goes before each tool's name on the wire.
    pub fn prefix_for(&self, id: &ConnectorId) -> String {
        self.prefix.clone().unwrap_or_else(|| format!("{}__", id.name()))
    }

    pub fn validate(&self) -> Result<()> {
        if let Some(prefix) =
            self.prefix.as_ref().filter(|prefix| prefix.len() > 32 || !prefix.chars().all(is_legal_on_wire))
        {
            return Err(invalid(format!("{} cannot be a prefix", quoted(prefix)))
                .hint("use at most 32 letters, digits, '_' and '-', which every client accepts"));
        }
        if self.timeout_seconds.is_some_and(|seconds| !(1..=LONGEST_TIMEOUT_SECONDS).contains(&seconds)) {
            return Err(invalid("the time-out is out of range".into())
                .hint(format!("give 1 to {LONGEST_TIMEOUT_SECONDS} seconds")));
        }
        self.transport.as_ref().map_or(Ok(()), Transport::validate)
    }
}
