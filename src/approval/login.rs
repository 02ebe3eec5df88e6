//! Authenticator codes, recovery codes and the delay after wrong tries.

use crate::error::{Code, Error, Result};
use crate::model::{Digest, Name, Time};
use serde::Serialize;
use subtle::ConstantTimeEq;
use totp_rs::{Builder, Totp};

const FREE_TRIES: u32 = 5;
const FIRST_DELAY_SECONDS: i64 = 30;
const LONGEST_DELAY_SECONDS: i64 = 15 * 60;
const RECOVERY_CODES: usize = 8;
/// 120 bits each, too many to guess from a plain digest.
const RECOVERY_BYTES: usize = 15;

#[derive(Clone)]
pub struct Login {
    pub password_hash: String,
    pub seed: Vec<u8>,
    /// The last 30-second step whose code was used. It and all before it are spent.
    pub last_step: i64,
    pub recovery: Vec<Digest>,
}

/// What an authenticator app needs.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Authenticator {
    pub otpauth_url: String,
    /// For typing into an authenticator that cannot scan.
    pub setup_key: String,
}

/// What a person is shown once, when they enrol.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NewLogin {
    #[serde(flatten)]
    pub authenticator: Authenticator,
    pub recovery_codes: Vec<String>,
}

/// Wrong tries since the last right one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tries {
    pub wrong: u32,
    pub last: Time,
}

pub(super) fn crypto_failed(cause: impl std::fmt::Display) -> Error {
    Error::failed(Code::LoginFailed, format!("the login could not be set up: {cause}"))
}

/// Codes are read without the spaces, dashes and letter case that people type them with.
fn plain(code: &str) -> String {
    code.chars().filter(|c| !c.is_whitespace() && *c != '-').map(|c| c.to_ascii_lowercase()).collect()
}

impl Login {
    /// It has no recovery codes yet.
    pub fn new(password_hash: String, seed: [u8; 20]) -> Self {
        Self { password_hash, seed: seed.to_vec(), last_step: 0, recovery: Vec::new() }
    }

    /// Gives the codes, and keeps only their digests.
    pub fn issue_recovery_codes(&mut self, random: [u8; RECOVERY_CODES * RECOVERY_BYTES]) -> Vec<String> {
        let in_groups = |bytes: &[u8]| {
            let groups = bytes.chunks(5).map(|group| data_encoding::BASE32_NOPAD.encode(group).to_ascii_lowercase());
            groups.collect::<Vec<_>>().join("-")
        };
        let codes: Vec<String> = random.chunks(RECOVERY_BYTES).map(in_groups).collect();
        self.recovery = codes.iter().map(|code| Digest::of(plain(code).as_bytes())).collect();
        codes
    }

    pub fn authenticator(&self, person: &Name) -> Result<Authenticator> {
        // A colon separates the issuer from the account in an otpauth URL.
        let totp = self.totp(&person.as_str().replace(':', " "))?;
        Ok(Authenticator { otpauth_url: totp.to_url().map_err(crypto_failed)?, setup_key: totp.secret().to_base32() })
    }

    /// SHA-1, six digits and 30 seconds: what every authenticator supports.
    fn totp(&self, account: &str) -> Result<Totp> {
        let builder = Builder::new().with_secret(self.seed.clone()).with_skew(1);
        builder.with_issuer(Some("permitctl")).with_account_name(account).build().map_err(crypto_failed)
    }

    /// Spends an authenticator or recovery code. `false` if it is wrong or already spent.
    pub fn spend(&mut self, code: &str, now: Time) -> Result<bool> {
        let code = plain(code);
        let step = self.totp("check")?.check(&code, Time::default().seconds_until(Time(now.0 - now.0 % 1000)));
        if let Some(step) = step.and_then(|step| i64::try_from(step).ok()).filter(|step| *step > self.last_step) {
            self.last_step = step;
            return Ok(true);
        }
        let digest = Digest::of(code.as_bytes());
        let found = self.recovery.iter().position(|known| known.0.ct_eq(&digest.0).into());
        Ok(found.map(|index| self.recovery.remove(index)).is_some())
    }
}

impl Tries {
    /// Counts a try as wrong before it is checked, or refuses it during a delay.
    pub fn count(self, now: Time) -> Result<Self> {
        if let Some(doublings) = self.wrong.checked_sub(FREE_TRIES) {
            let delay = (FIRST_DELAY_SECONDS << doublings.min(10)).min(LONGEST_DELAY_SECONDS);
            let wait = now.seconds_until(self.last.plus_seconds(delay));
            if wait > 0 {
                return Err(Error::too_many(Code::TooManyTries, "too many wrong tries")
                    .hint(format!("try again in {wait} seconds")));
            }
        }
        Ok(Self { wrong: self.wrong.saturating_add(1), last: now })
    }
}
