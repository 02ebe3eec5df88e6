//! How long a sign-in lasts, and what its code covers.

use super::{Kind, TokenText};
use crate::model::Time;

const COVER_MINUTES: u32 = 5;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SessionLifecycle {
    pub started_at: Time,
    /// The request whose link led the person to sign in.
    pub opened_for: Option<TokenText>,
}

impl SessionLifecycle {
    pub const SECONDS: i64 = 12 * 60 * 60;

    pub fn is_over(&self, now: Time) -> bool {
        now >= self.started_at.plus_seconds(Self::SECONDS)
    }

    /// Whether the code of the sign-in also counts as the code for deciding this request.
    pub fn covers(&self, token: &TokenText, now: Time) -> bool {
        self.opened_for.as_ref() == Some(token) && now < self.started_at.plus_minutes(COVER_MINUTES)
    }
}

/// Why an approval needs a fresh code, even from someone who is signed in.
pub fn beyond_sign_in(kind: Kind, money: bool) -> Option<&'static str> {
    match kind {
        Kind::Grant => Some("approving a grant"),
        Kind::Signature => money.then_some("signing a call that moves money"),
    }
}
