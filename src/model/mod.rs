//! Validated values: names, keywords, arguments, digests and times. Each is parsed once, where it enters the program.

/// Gives a type with `Display` and `FromStr` the same text form in serde and in the JSON Schema.
macro_rules! text_form {
    ($name:ident) => {
        $crate::model::text_form!($name, { "type": "string" }, |value, serializer| serializer.collect_str(value));
    };
    ($name:ident, $schema:tt, |$value:ident, $serializer:ident| $write:expr) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                let ($value, $serializer) = (self, serializer);
                $write
            }
        }
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(source: D) -> std::result::Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(source)?;
                $crate::model::text::without_invisible(&text).parse().map_err(serde::de::Error::custom)
            }
        }
        impl schemars::JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use text_form;

/// An enum of fixed words, read in any letter case. A wrong word gets the list and a suggestion.
macro_rules! keyword {
    ($(#[$doc:meta])* $name:ident, $noun:literal, $code:ident { $($(#[$note:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$note])* $variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];
            pub const WORDS: &[&str] = &[$($word),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
        impl std::str::FromStr for $name {
            type Err = $crate::error::Error;
            fn from_str(text: &str) -> $crate::error::Result<Self> {
                let found = Self::ALL.iter().find(|known| known.as_str().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| $crate::model::unknown($crate::error::Code::$code, $noun, text, Self::WORDS))
            }
        }
        $crate::model::text_form!($name, { "type": "string", "enum": [$($word),+] }, |word, serializer| serializer.serialize_str(word.as_str()));
    };
}
pub(crate) use keyword;

mod arguments;
mod decimal;
mod digest;
mod json;
mod json_tree;
mod keywords;
pub mod limits;
mod name;
mod pattern;
mod period;
mod scope;
mod secret;
mod suggest;
pub mod text;
mod time;
mod tool_id;
mod tool_list;

pub use arguments::Arguments;
pub use decimal::Decimal;
pub use digest::Digest;
pub use json::OutlineRow;
pub use json_tree::Json;
pub use keywords::{Autonomy, Level, Mode, Role, Ruling, Section, Signer, State, Step};
pub use name::Name;
pub use pattern::{AgentPattern, Pattern, matches_stars};
pub use period::Period;
pub use scope::{Area, ScopeKind, ScopeName, ScopeSpec, Tier};
pub use secret::Secret;
pub use suggest::{Typo, did_you_mean, unknown};
pub use time::Time;
pub use tool_id::{ConnectorId, ToolId, ToolRef};
pub use tool_list::{Definition, ToolList};
