//! Patterns for the host of a URL and for mail addresses. Both compare whole labels, never suffixes.

use super::pattern_list::{Side, TextPattern, invalid};
use crate::error::Result;
use crate::model::text::quoted;
use url::Host;

/// One spelling for each host: lower case, Punycode, no final dot, and addresses in their usual form.
pub fn normal_host(text: &str) -> Option<String> {
    Some(match Host::parse(text).ok()? {
        Host::Domain(name) => Some(name.trim_end_matches('.').to_owned()).filter(|name| !name.is_empty())?,
        Host::Ipv6(address) => address.to_ipv4_mapped().map_or_else(|| format!("[{address}]"), |v4| v4.to_string()),
        Host::Ipv4(address) => address.to_string(),
    })
}

/// A host, or with a leading dot any host under it. Empty for any host at all.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Domain(String);

impl Domain {
    fn parse(text: &str) -> Option<Self> {
        let (dot, name) = text.strip_prefix("*.").map_or(("", text), |name| (".", name));
        match text {
            "*" => Some(Self(String::new())),
            _ if name.contains(['*', ',']) || name.starts_with('.') => None,
            _ => Some(Self([dot, &normal_host(name)?].concat())),
        }
    }

    fn has_wildcard(&self) -> bool {
        self.0.is_empty() || self.0.starts_with('.')
    }

    fn matches(&self, host: &str) -> bool {
        if self.has_wildcard() { host.ends_with(&self.0) } else { host == self.0 }
    }

    fn example(&self) -> String {
        match self.0.as_str() {
            "" => "any.example".to_owned(),
            name if self.has_wildcard() => format!("any{name}"),
            name => name.to_owned(),
        }
    }
}

#[derive(Debug, Clone)]
pub struct HostPattern {
    text: String,
    scheme: Option<String>,
    domain: Domain,
}

impl HostPattern {
    /// Without a scheme of its own, a pattern helps the agent only on the web: `file://example.com/etc` is a local file.
    pub fn matches(&self, scheme: &str, host: &str, side: Side) -> bool {
        let usual = || side == Side::Against || matches!(scheme, "https" | "http" | "wss" | "ws");
        self.domain.matches(host) && self.scheme.as_ref().map_or_else(usual, |own| own == scheme)
    }

    pub fn example(&self) -> String {
        format!("{}://{}/", self.scheme.as_deref().unwrap_or("https"), self.domain.example())
    }
}

impl TextPattern for HostPattern {
    fn parse(text: &str) -> Result<Self> {
        let (scheme, host) = text.split_once("://").map_or((None, text), |(scheme, host)| (Some(scheme), host));
        let is_scheme = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
        let domain = Domain::parse(host.trim()).filter(|_| scheme.is_none_or(is_scheme)).ok_or_else(|| {
            invalid(format!("{} is not a host", quoted(text)))
                .hint("write it like example.com, *.example.com or https://example.com, with no port or path")
        })?;
        Ok(Self { text: text.to_owned(), scheme: scheme.map(str::to_ascii_lowercase), domain })
    }

    fn as_str(&self) -> &str {
        &self.text
    }

    fn includes(&self, other: &Self) -> bool {
        match &other.scheme {
            Some(scheme) => self.matches(scheme, &other.domain.0, Side::Favours),
            None => self.scheme.is_none() && self.domain.matches(&other.domain.0),
        }
    }
}

#[derive(Debug, Clone)]
pub struct EmailPattern {
    text: String,
    /// In lower case. `None` for anyone in the domain.
    mailbox: Option<String>,
    domain: Domain,
}

impl EmailPattern {
    /// Against the agent, `ceo+news@` counts as `ceo@`, since most mail servers deliver it there.
    pub fn matches(&self, mailbox: &str, host: &str, side: Side) -> bool {
        let is_tagged = |own: &str| mailbox.strip_prefix(own).is_some_and(|tag| tag.starts_with('+'));
        let is_own = |own: &String| own == mailbox || (side == Side::Against && is_tagged(own));
        self.domain.matches(host) && self.mailbox.as_ref().is_none_or(is_own)
    }

    pub fn example(&self) -> String {
        format!("{}@{}", self.mailbox.as_deref().unwrap_or("someone"), self.domain.example())
    }
}

impl TextPattern for EmailPattern {
    fn parse(text: &str) -> Result<Self> {
        let (mailbox, host) = text.trim().split_once('@').unwrap_or(("", text.trim()));
        let mailbox = Some(mailbox.to_lowercase()).filter(|mailbox| !matches!(mailbox.as_str(), "" | "*"));
        let is_plain = mailbox.as_ref().is_none_or(|mailbox| !mailbox.contains(['*', ' ', '<', ',', '"']));
        let domain = Domain::parse(host).filter(|_| is_plain).ok_or_else(|| {
            invalid(format!("{} is not a mail address or a domain", quoted(text)))
                .hint("write it like ana@example.com, example.com or *.example.com")
        })?;
        Ok(Self { text: text.to_owned(), mailbox, domain })
    }

    fn as_str(&self) -> &str {
        &self.text
    }

    fn includes(&self, other: &Self) -> bool {
        self.domain.matches(&other.domain.0) && (self.mailbox.is_none() || self.mailbox == other.mailbox)
    }
}
