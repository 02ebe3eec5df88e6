//! What servers have reported: each tool's name, and the digest of its definition.

use crate::model::{ConnectorId, Digest, Name, ToolList};
use crate::policy::{Entry, Pin};
use std::collections::BTreeMap;

/// One server's last list, with the names as the server spells them.
pub type ReportedTools = BTreeMap<Name, Digest>;

/// A server is here once it has reported a list, even an empty one.
pub type Inventory = BTreeMap<ConnectorId, ReportedTools>;

pub fn reported_tools(list: &ToolList) -> ReportedTools {
    list.iter().map(|tool| (tool.name.clone(), tool.digest)).collect()
}

/// One tool: what the owner wrote about it, beside what its server reported.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ToolRecord<'a> {
    /// The server's spelling wins, because capitals split a name into the words that mark money.
    pub name: &'a Name,
    pub entry: &'a Entry,
    pub reported: Option<Digest>,
}

impl<'a> ToolRecord<'a> {
    /// A tool about which nothing is written or reported.
    pub fn blank(name: &'a Name) -> Self {
        static EMPTY: Entry = Entry::EMPTY;
        Self { name, entry: &EMPTY, reported: None }
    }

    /// Joins a tool's row in the policy with its row in the inventory. `None` if it has neither.
    pub fn join(written: Option<(&'a Name, &'a Entry)>, reported: Option<(&'a Name, &Digest)>) -> Option<Self> {
        let blank = Self::blank(reported.map(|(name, _)| name).or(written.map(|(name, _)| name))?);
        let entry = written.map_or(blank.entry, |(_, entry)| entry);
        Some(Self { entry, reported: reported.map(|(_, digest)| *digest), ..blank })
    }

    pub fn is_blank(self) -> bool {
        self == Self::blank(self.name)
    }

    pub fn is_unreviewed(self) -> bool {
        match self.reported {
            Some(reported) => self.entry.pin != Some(Pin::Accepted(reported)),
            None => self.entry.pin == Some(Pin::Withheld),
        }
    }

    /// Whether a server has ever listed this name.
    pub fn is_verified(self) -> bool {
        self.reported.is_some() || self.entry.pin.is_some()
    }

    /// The definitions that the store must keep: the reported one, then the accepted one.
    pub fn definitions(self) -> impl Iterator<Item = Digest> + use<> {
        self.reported.into_iter().chain(self.entry.pin.and_then(Pin::accepted))
    }
}
