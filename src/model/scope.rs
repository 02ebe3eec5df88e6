//! Scopes: the permissions that a person holds and can pass to an assistant.

use super::name::{checked, fold};
use super::{ConnectorId, limits};
use crate::error::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr, sync::Arc};

keyword! {
    ScopeKind, "kind of scope", UnknownKind { View = "view", Edit = "edit", Admin = "admin" }
}

keyword! {
    #[derive(Default)]
    Tier, "tier", UnknownTier { #[default] Project = "project", Builder = "builder", Platform = "platform" }
}

keyword! {
    /// A scope in one of these areas must be granted by name: no mode and no editor gets it by default.
    Area, "area", UnknownArea {
        Refunds = "refunds", WholesaleCosts = "wholesale-costs", Permissions = "permissions",
        Invitations = "invitations", Security = "security", Billing = "billing", Payouts = "payouts",
        Domains = "domains", Mailboxes = "mailboxes", AiAgents = "ai-agents", DataMigration = "data-migration",
    }
}

/// Always lower case.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScopeName(Arc<str>);

/// A permission that tools can need and people can hold.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ScopeSpec {
    /// What a person reads when asked to grant it.
    pub label: String,
    pub kind: ScopeKind,
    #[serde(default)]
    pub tier: Tier,
    /// A reserved area keeps an edit scope from editors and from the `changes` mode.
    pub area: Option<Area>,
}

impl ScopeName {
    /// One of the three scopes that every connector has.
    pub fn of(connector: &ConnectorId, kind: ScopeKind) -> Self {
        Self([&connector.key(), ":", kind.as_str()].concat().into())
    }

    /// The reverse of [`Self::of`], whether or not that connector exists.
    pub fn parts(&self) -> Option<(ConnectorId, ScopeKind)> {
        let (connector, kind) = self.0.rsplit_once(':')?;
        let parts = (connector.parse().ok()?, *ScopeKind::ALL.iter().find(|known| known.as_str() == kind)?);
        (Self::of(&parts.0, parts.1) == *self).then_some(parts)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl ScopeSpec {
    pub fn of(connector: &ConnectorId, kind: ScopeKind) -> Self {
        let place = if connector.is_app() { "the application" } else { connector.name().as_str() };
        let label = match kind {
            ScopeKind::View => format!("Read from {place}"),
            ScopeKind::Edit => format!("Make changes in {place}"),
            ScopeKind::Admin => format!("Take critical actions in {place}"),
        };
        Self { label, kind, tier: Tier::Project, area: None }
    }

    pub fn can_make_changes(&self) -> bool {
        self.kind != ScopeKind::View
    }
}

impl FromStr for ScopeName {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        // The limit fits the longest connector name (lower-casing can lengthen it) plus what `of` adds.
        Ok(Self(fold(checked(text, 2 * limits::NAME_BYTES)?).into()))
    }
}

impl fmt::Display for ScopeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

text_form!(ScopeName);
