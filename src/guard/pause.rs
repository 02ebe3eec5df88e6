//! The stop switch. A pause is not part of the policy, so no policy file can lift it.

use crate::model::{Name, Time};
use serde::Serialize;
use std::fmt;

/// Whose calls a pause refuses.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "name", rename_all = "lowercase")]
pub enum PauseTarget {
    Project,
    Agent(Name),
    Connection(Name),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Pause {
    #[serde(flatten)]
    pub target: PauseTarget,
    pub by: Name,
    pub at: Time,
    pub reason: Option<String>,
}

impl Pause {
    /// The first of `pauses` that covers this caller. A what-if agent has no name.
    pub fn covering<'p>(pauses: &'p [Self], agent: Option<&Name>, connection: Option<&Name>) -> Option<&'p Self> {
        pauses.iter().find(|pause| match &pause.target {
            PauseTarget::Project => true,
            PauseTarget::Agent(name) => agent == Some(name),
            PauseTarget::Connection(name) => connection == Some(name),
        })
    }
}

impl fmt::Display for PauseTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project => f.write_str("the project"),
            Self::Agent(name) => write!(f, "agent {name}"),
            Self::Connection(name) => write!(f, "connection {name}"),
        }
    }
}

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} paused {}", self.by, self.target)?;
        self.reason.as_ref().map_or(Ok(()), |reason| write!(f, ": {reason}"))
    }
}
