//! A project's settings, and the range of each.

use crate::error::{Code, Error, Result};
use crate::model::{Name, Signer, unknown};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::{collections::BTreeSet, ops::RangeInclusive, sync::LazyLock};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Lets editors sign calls that move money.
    pub editors_sign_money: bool,
    /// How long a grant link lasts, and how long a signer's decision holds.
    #[schemars(range(min = 5, max = 60))]
    pub link_minutes: u32,
    /// How long a request waits for its signature.
    #[schemars(range(min = 5, max = 10080))]
    pub signature_minutes: u32,
    /// How long the gateway holds a retried call while its signature is pending.
    #[schemars(range(min = 0, max = 55))]
    pub hold_seconds: u32,
    /// An app/ action whose last dotted part is one of these runs unsigned.
    pub safe_verbs: BTreeSet<Name>,
}

impl Default for Settings {
    fn default() -> Self {
        static SAFE_VERBS: LazyLock<BTreeSet<Name>> =
            LazyLock::new(|| ["read", "list", "get", "search", "describe"].map(Name::fixed).into());
        Self {
            editors_sign_money: false,
            link_minutes: 20,
            signature_minutes: 1440,
            hold_seconds: 25,
            safe_verbs: SAFE_VERBS.clone(),
        }
    }
}

impl Settings {
    pub fn signer(&self, moves_money: bool) -> Signer {
        if moves_money && !self.editors_sign_money { Signer::Owner } else { Signer::Editor }
    }

    pub fn values(&self) -> Map<String, Value> {
        serde_json::to_value(self).and_then(serde_json::from_value).unwrap_or_default()
    }

    pub fn set(&mut self, key: &str, value: &Value) -> Result<()> {
        let wrong = |wanted: &str| {
            Error::input(Code::InvalidSetting, format!("{key} cannot be {value}")).hint(format!("give {wanted}"))
        };
        let within = |range: RangeInclusive<u32>| {
            let number = value.as_u64().and_then(|number| u32::try_from(number).ok());
            let wanted = || wrong(&format!("a whole number from {} to {}", range.start(), range.end()));
            number.filter(|number| range.contains(number)).ok_or_else(wanted)
        };
        match key {
            "editors_sign_money" => self.editors_sign_money = value.as_bool().ok_or_else(|| wrong("true or false"))?,
            "link_minutes" => self.link_minutes = within(5..=60)?,
            "signature_minutes" => self.signature_minutes = within(5..=10_080)?,
            // Common MCP clients give up after a minute.
            "hold_seconds" => self.hold_seconds = within(0..=55)?,
            "safe_verbs" => {
                let single = |verbs: &BTreeSet<Name>| !verbs.iter().any(|verb| verb.key().contains(['.', '*', ' ']));
                let words = Vec::<String>::deserialize(value).ok();
                let verbs = words.and_then(|words| words.iter().map(|word| word.parse().ok()).collect()).filter(single);
                self.safe_verbs = verbs.ok_or_else(|| wrong("a list of single words, such as read and list"))?;
            }
            _ => return Err(unknown(Code::UnknownKey, "setting", key, self.values().keys())),
        }
        Ok(())
    }

    /// As [`Self::set`], for a value typed on a command line.
    pub fn set_typed(&mut self, key: &str, text: &str) -> Result<()> {
        let text = text.trim().to_lowercase();
        let value = match (self.values().get(key), text.as_str()) {
            (Some(Value::Bool(_)), "on" | "off") => (text == "on").into(),
            (Some(Value::Array(_)), words) if !words.starts_with('[') => {
                words.split([',', ' ']).filter(|word| !word.is_empty()).collect()
            }
            _ => serde_json::from_str(&text).unwrap_or(Value::String(text)),
        };
        self.set(key, &value)
    }
}
