//! One state machine for grants and signatures.

use crate::error::{Code, Result};
use crate::guard::WantedScope;
use crate::model::{Name, Time, ToolId, keyword, text_form};
use crate::policy::Settings;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

pub const ARGUMENTS_KEPT_MINUTES: u32 = 7 * 24 * 60;

keyword! {
    Kind, "kind of token", UnknownKind { Signature = "signature", Grant = "grant" }
}

keyword! {
    Status, "status", UnknownStatus {
        Pending = "pending", Approved = "approved", Used = "used", Declined = "declined",
        Expired = "expired", Disconnected = "disconnected",
    }
}

/// A token, or the start of one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenText(String);

/// Who asks, by the names that they had then.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestedBy {
    pub person: Name,
    pub connection: Option<Name>,
    pub agent: Name,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Request {
    Signature { tool: ToolId, money: bool, can_make_changes: bool, asked_by: Option<AskedBy> },
    Grant { tool: Option<ToolId>, scopes: Vec<WantedScope> },
}

/// The rule that made a call ask.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AskedBy {
    pub rule: Name,
    /// A sentence that names the rule. It holds no value of the call.
    pub why: String,
}

/// Where a token is in its life.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lifecycle {
    /// As last written. Expiry is not written: see [`Lifecycle::status`].
    pub written: Status,
    /// When the wait ends; after a decision, when the decision stops holding.
    pub expires_at: Time,
    pub closed_at: Option<Time>,
}

impl Status {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Approved)
    }
}

impl From<Status> for Code {
    /// The code of the error for a request that cannot be decided because it has this status.
    fn from(status: Status) -> Self {
        match status {
            Status::Pending => Self::Pending,
            Status::Approved => Self::Approved,
            Status::Used => Self::Used,
            Status::Declined => Self::Declined,
            Status::Expired => Self::Expired,
            Status::Disconnected => Self::Disconnected,
        }
    }
}

impl Lifecycle {
    pub fn begin(kind: Kind, settings: &Settings, now: Time) -> Self {
        let minutes = match kind {
            Kind::Grant => settings.link_minutes,
            Kind::Signature => settings.signature_minutes,
        };
        Self { written: Status::Pending, expires_at: now.plus_minutes(minutes), closed_at: None }
    }

    pub fn status(self, now: Time) -> Status {
        if self.written.is_open() && now >= self.expires_at { Status::Expired } else { self.written }
    }

    /// A grant takes effect at once; a signature waits to be used. The error is the status that prevents it.
    pub fn approve(self, kind: Kind, settings: &Settings, now: Time) -> Result<Self, Status> {
        match (self.status(now), kind) {
            (Status::Pending, Kind::Grant) => Ok(self.close(Status::Used, now)),
            (Status::Pending, Kind::Signature) => {
                Ok(Self { written: Status::Approved, expires_at: now.plus_minutes(settings.link_minutes), ..self })
            }
            (other, _) => Err(other),
        }
    }

    /// Also withdraws a signature that has not run.
    pub fn decline(self, settings: &Settings, now: Time) -> Result<Self, Status> {
        match self.status(now) {
            Status::Pending | Status::Approved => {
                Ok(Self { expires_at: now.plus_minutes(settings.link_minutes), ..self.close(Status::Declined, now) })
            }
            other => Err(other),
        }
    }

    /// Whether identical calls are still refused.
    pub fn refuses(self, now: Time) -> bool {
        self.written == Status::Declined && now < self.expires_at
    }

    #[must_use]
    pub fn close(self, status: Status, now: Time) -> Self {
        Self { written: status, closed_at: Some(now), ..self }
    }

    pub fn erase_arguments_at(self) -> Time {
        self.closed_at.unwrap_or(self.expires_at).plus_minutes(ARGUMENTS_KEPT_MINUTES)
    }
}

impl Request {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Signature { .. } => Kind::Signature,
            Self::Grant { .. } => Kind::Grant,
        }
    }

    pub fn tool(&self) -> Option<&ToolId> {
        match self {
            Self::Signature { tool, .. } => Some(tool),
            Self::Grant { tool, .. } => tool.as_ref(),
        }
    }
}

impl TokenText {
    /// 160 bits, so that 128 stay unknown to someone who reads the start in History.
    pub fn from_random(bytes: [u8; 20]) -> Self {
        Self(data_encoding::HEXLOWER.encode(&bytes))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_whole(&self) -> bool {
        self.0.len() == 40
    }

    pub fn short(&self) -> &str {
        &self.0[..self.0.floor_char_boundary(8)]
    }

    pub fn link(&self, public_url: &str) -> String {
        format!("{public_url}/connect/approve/{self}")
    }
}

/// Takes a token, its start or its link. Any other text is a token that does not exist.
impl FromStr for TokenText {
    type Err = crate::error::Error;
    fn from_str(text: &str) -> Result<Self> {
        let path = text.trim().split(['?', '#']).next().unwrap_or_default();
        Ok(Self(path.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_ascii_lowercase()))
    }
}

impl fmt::Display for TokenText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

text_form!(TokenText);
