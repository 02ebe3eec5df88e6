//! SHA-256 digests, plain and keyed.

use super::text::quoted;
use crate::error::{Code, Error, Result};
use data_encoding::HEXLOWER_PERMISSIVE as HEX;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest as _, Sha256};
use std::{fmt, str::FromStr};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Each part is prefixed with its length, so that different lists of parts cannot give the same bytes.
    pub fn of_parts(parts: &[&[u8]]) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }

    /// A digest that cannot be checked against guesses without the key.
    #[must_use]
    pub fn keyed(self, key: &[u8; 64]) -> Self {
        Self(Hmac::<Sha256>::new(key.into()).chain_update(self.0).finalize().into_bytes().into())
    }

    /// Enough for a person to tell two apart.
    pub fn short(&self) -> String {
        HEX.encode(&self.0[..6])
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sha256:")?;
        HEX.encode_write(&self.0, f)
    }
}

impl FromStr for Digest {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let digits = text.trim().strip_prefix("sha256:").unwrap_or(text.trim());
        let bytes = HEX.decode(digits.as_bytes()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| {
            Error::input(Code::InvalidDigest, format!("{} is not a digest", quoted(text)))
                .hint("write sha256: and 64 hexadecimal digits")
        })
    }
}

text_form!(Digest);
