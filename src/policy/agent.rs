//! An agent's profile.

use crate::error::{Code, Error, Result};
use crate::model::{Autonomy, Name, Pattern};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, sync::LazyLock};

/// A profile that callers act under.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    /// Decides only what has no state: unclassified tools and app/ actions.
    pub autonomy: Autonomy,
    /// Actions that it may never call, with * as wildcard.
    pub forbids: BTreeSet<Pattern>,
}

impl Agent {
    pub const DEFAULT: Self = Self::with(Autonomy::Signature);

    /// An agent that forbids nothing.
    pub const fn with(autonomy: Autonomy) -> Self {
        Self { autonomy, forbids: BTreeSet::new() }
    }

    pub fn default_name() -> Name {
        static NAME: LazyLock<Name> = LazyLock::new(|| Name::fixed("default"));
        NAME.clone()
    }

    pub fn check_name(name: &Name) -> Result<()> {
        if name.key().contains('*') {
            return Err(Error::input(Code::InvalidName, format!("an agent cannot be named '{name}'"))
                .hint("leave out '*', which stands for every agent in a test"));
        }
        Ok(())
    }

    pub(super) fn unedited() -> &'static Self {
        static AGENT: Agent = Agent::DEFAULT;
        &AGENT
    }

    pub fn is_autonomous(&self) -> bool {
        self.autonomy == Autonomy::Autonomous
    }

    /// Whether it could do anything that `other` could not.
    pub fn is_wider_than(&self, other: &Self) -> bool {
        (self.is_autonomous() && !other.is_autonomous()) || !other.forbids.is_subset(&self.forbids)
    }
}

impl Default for Agent {
    fn default() -> Self {
        Self::DEFAULT
    }
}
