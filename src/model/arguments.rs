//! The arguments of a call: the caller's own JSON, with a digest of its values.

use super::{Digest, Json, OutlineRow, json};
use crate::error::{Code, Error, Result};
use serde_json::value::RawValue;
use std::{fmt, str::FromStr};

#[derive(Clone)]
pub struct Arguments {
    raw: Box<RawValue>,
    digest: Digest,
}

impl Arguments {
    pub fn new(raw: Box<RawValue>) -> Result<Self> {
        if !raw.get().starts_with('{') {
            return Err(Error::input(Code::InvalidArguments, "the arguments are not a JSON object")
                .hint(r#"write them like {"order": 7}"#));
        }
        let digest = Digest::of(&json::canonical(&raw)?);
        Ok(Self { raw, digest })
    }

    pub fn raw(&self) -> &RawValue {
        &self.raw
    }

    /// Equal for the same values in any key order and spacing.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn tree(&self) -> Json<'_> {
        Json::of(&self.raw)
    }

    pub fn outline(&self) -> Vec<OutlineRow> {
        json::outline(&self.raw, usize::MAX)
    }

    /// `None` if the outline would be too long to read: indentation can make it many times the size of the JSON.
    pub fn short_outline(&self) -> Option<Vec<OutlineRow>> {
        const MOST_ROWS: usize = 5_000;
        let rows = json::outline(&self.raw, MOST_ROWS + 1);
        (rows.len() <= MOST_ROWS).then_some(rows)
    }
}

impl FromStr for Arguments {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        Self::new(serde_json::from_str(text).map_err(|cause| {
            Error::input(Code::InvalidArguments, format!("the arguments are not valid JSON: {cause}"))
                .hint(r#"write them like {"order": 7}"#)
        })?)
    }
}

/// Prints no values, since they may be secret.
impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Arguments(..)")
    }
}

impl serde::Serialize for Arguments {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.raw.serialize(serializer)
    }
}
