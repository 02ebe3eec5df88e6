//! How an MCP server is reached, with its secrets kept apart from what may be shown.

use crate::error::{Error, Result};
use crate::model::text::is_legal_on_wire;
use crate::model::{ConnectorId, Secret, text::quoted};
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
    /// The values of the transport's `${NAME}` references, where the store has them.
    #[serde(skip)]
    pub secrets: BTreeMap<String, Secret>,
}

/// Any text in it may hold `${NAME}` references.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Transport {
    Stdio { command: Vec<String>, env: BTreeMap<String, String>, cwd: Option<String> },
    Http { url: String, headers: BTreeMap<String, String> },
}

/// Whether the name of a variable, header or flag says that its value is a credential.
pub fn looks_secret(name: &str) -> bool {
    const ENDINGS: [&str; 9] =
        ["token", "key", "secret", "password", "passwd", "credentials", "authorization", "auth", "cookie"];
    let name = name.to_ascii_lowercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    words.any(|word| word == "pat" || ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

/// `${NAME}`, or `${NAME:-default}`.
struct Reference<'a> {
    name: &'a str,
    default: Option<&'a str>,
}

/// Splits at the first reference: the text before it, the reference, and the rest.
fn split_reference(text: &str) -> Option<(&str, Reference<'_>, &str)> {
    text.match_indices("${").find_map(|(at, _)| {
        let tail = &text[at + 2..];
        let (name, rest) = tail.split_at(tail.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?);
        let (default, rest) = rest.split_once('}').filter(|_| !name.is_empty())?;
        let default = if default.is_empty() { None } else { Some(default.strip_prefix(":-")?) };
        Some((&text[..at], Reference { name, default }, rest))
    })
}

fn invalid(message: String) -> Error {
    Error::input("invalid_server", message)
}

impl Transport {
    fn texts_mut(&mut self) -> Vec<&mut String> {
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
                if !is_http && split_reference(url).is_none() {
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

    /// Turns written-out values into secrets, leaving references in their place: each value of
    /// `env` and `headers`, a URL's credentials and query values, and the value of a flag such as `--api-key`.
    ///
    /// Returns the names of those that look like credentials. Secrets that nothing refers to are dropped.
    pub fn conceal(&mut self) -> Vec<String> {
        let mut vault = Vault { kept: std::mem::take(&mut self.secrets), ..Vault::default() };
        let Some(transport) = &mut self.transport else {
            return Vec::new();
        };
        for text in transport.texts_mut() {
            let mut rest = text.as_str();
            while let Some((_, Reference { name, .. }, tail)) = split_reference(rest) {
                vault.taken.insert(name.to_owned(), vault.kept.get(name).cloned());
                rest = tail;
            }
        }
        match transport {
            Transport::Stdio { command, env, .. } => {
                for (name, value) in env {
                    *value = vault.hide(name, value);
                }
                let mut previous = String::new();
                for word in command.iter_mut().skip(1) {
                    let hidden = vault.hide_in_argument(&previous, word);
                    previous = std::mem::replace(word, hidden);
                }
            }
            Transport::Http { url, headers } => {
                for (name, value) in headers {
                    *value = vault.hide(name, value);
                }
                *url = vault.hide_in_url(url);
            }
        }
        self.secrets = vault.taken.into_iter().filter_map(|(name, secret)| Some((name, secret?))).collect();
        vault.credentials
    }

    /// The transport with each reference filled in, from the secrets or else from `environment`.
    pub fn reveal(&self, mut environment: impl FnMut(&str) -> Option<String>) -> Result<Option<Transport>> {
        let mut transport = self.transport.clone();
        for text in transport.iter_mut().flat_map(Transport::texts_mut) {
            let (mut filled, mut rest) = (String::new(), text.as_str());
            while let Some((before, Reference { name, default }, tail)) = split_reference(rest) {
                let stored = self.secrets.get(name).map(|secret| secret.expose().to_owned());
                let value = stored.or_else(|| environment(name)).filter(|value| default.is_none() || !value.is_empty());
                let value = value.or(default.map(str::to_owned)).ok_or_else(|| {
                    Error::failed("missing_secret", format!("${{{name}}} has no value")).hint(format!(
                        "set {name} in the environment, or store it: permitctl server set NAME --secret {name}=VALUE"
                    ))
                })?;
                filled.extend([before, &value]);
                rest = tail;
            }
            *text = filled + rest;
        }
        Ok(transport)
    }
}

#[derive(Default)]
struct Vault {
    kept: BTreeMap<String, Secret>,
    /// Every name in use; `None` where the environment gives the value.
    taken: BTreeMap<String, Option<Secret>>,
    credentials: Vec<String>,
}

impl Vault {
    fn hide(&mut self, label: &str, value: &str) -> String {
        if value.is_empty() || split_reference(value).is_some() {
            return value.to_owned();
        }
        if looks_secret(label) || url::Url::parse(value).is_ok_and(|url| url.password().is_some()) {
            self.credentials.push(label.to_owned());
        }
        let mut name =
            label.trim_start_matches('-').to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while name.is_empty() || self.taken.contains_key(&name) {
            name.push('_');
        }
        let reference = format!("${{{name}}}");
        self.taken.insert(name, Some(Secret::new(value)));
        reference
    }

    fn hide_in_argument(&mut self, previous: &str, word: &str) -> String {
        let secret_flag = |flag: &str| flag.starts_with('-') && !flag.contains('=') && looks_secret(flag);
        let secret_name = |name: &str| !name.contains(['/', ' ']) && looks_secret(name);
        if secret_flag(previous) && !word.starts_with('-') {
            return self.hide(previous, word);
        }
        if word.contains("://") {
            return self.hide_in_url(word);
        }
        // `--api-key=VALUE`, `TOKEN=VALUE` and `Authorization: VALUE`.
        match word.find(['=', ':']).filter(|at| secret_name(&word[..*at])) {
            Some(at) => word[..=at].to_owned() + &self.hide(&word[..at], &word[at + 1..]),
            None => word.to_owned(),
        }
    }

    fn hide_in_url(&mut self, url: &str) -> String {
        let (address, query) = url.split_once('?').map_or((url, None), |(address, query)| (address, Some(query)));
        let login = address.split_once("://").and_then(|(scheme, rest)| {
            let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
            Some(format!("{scheme}://{}{}", self.hide("URL_AUTH", login), &rest[login.len()..]))
        });
        let mut hidden = login.unwrap_or_else(|| address.to_owned());
        for (index, pair) in query.into_iter().flat_map(|query| query.split('&')).enumerate() {
            hidden.push(if index == 0 { '?' } else { '&' });
            hidden += &match pair.split_once('=') {
                Some((key, value)) => format!("{key}={}", self.hide(&format!("URL_{key}"), value)),
                None => pair.to_owned(),
            };
        }
        hidden
    }
}
