//! JSON as a tree that keeps every number exactly as it was written.

use super::decimal::Decimal;
use super::json::{Tokens, text_of};
use super::limits;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, value::RawValue};
use std::borrow::Cow;
use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Json<'a> {
    Null,
    Bool(bool),
    Number(Cow<'a, str>),
    Text(Cow<'a, str>),
    List(Vec<Json<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
    /// A value that cannot be read, such as text with half a surrogate pair. No condition can tell anything about it.
    Unknown,
}

impl<'a> Json<'a> {
    pub const NO_ARGUMENTS: Json<'static> = Json::Object(Vec::new());

    pub fn of(raw: &'a RawValue) -> Self {
        let mut tokens = Tokens(raw.get());
        tokens.next().map_or(Self::Unknown, |first| Self::read(first, &mut tokens, 1))
    }

    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok().map(Self::of)
    }

    fn read(token: &'a str, tokens: &mut Tokens<'a>, depth: usize) -> Self {
        match token {
            "[" | "{" if depth > limits::NESTING => {
                *tokens = Tokens("");
                Self::Unknown
            }
            "[" => {
                let mut items = Vec::new();
                while let Some(item) = tokens.next().filter(|token| *token != "]") {
                    items.push(Self::read(item, tokens, depth + 1));
                }
                Self::List(items)
            }
            "{" => {
                let mut members = Vec::new();
                while let Some(key) = tokens.next().filter(|token| *token != "}") {
                    let value = Self::read(tokens.next().unwrap_or("null"), tokens, depth + 1);
                    members.push((text_of(key).unwrap_or(key.into()), value));
                }
                Self::Object(members)
            }
            "null" => Self::Null,
            "true" | "false" => Self::Bool(token == "true"),
            _ if token.starts_with('"') => text_of(token).map_or(Self::Unknown, Self::Text),
            _ => Self::Number(token.into()),
        }
    }

    pub fn text(text: impl fmt::Display) -> Self {
        Self::Text(text.to_string().into())
    }

    pub fn number(number: &Decimal) -> Self {
        Self::Number(number.to_string().into())
    }

    pub fn object<K: Into<Cow<'a, str>>>(members: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Object(members.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// Text such as `"890"` counts as a number, since some clients send numbers that way.
    pub fn as_decimal(&self) -> Option<Decimal> {
        if let Self::Number(text) | Self::Text(text) = self { Decimal::parse(text) } else { None }
    }

    /// The items of a list. Any other value stands for a list of itself alone.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { std::slice::from_ref(self) }
    }

    pub fn members(&self) -> &[(Cow<'a, str>, Self)] {
        if let Self::Object(members) = self { members } else { &[] }
    }

    pub fn to_owned_tree(&self) -> Json<'static> {
        match self {
            Self::Null => Json::Null,
            Self::Unknown => Json::Unknown,
            Self::Bool(flag) => Json::Bool(*flag),
            Self::Number(text) => Json::Number(text.to_string().into()),
            Self::Text(text) => Json::text(text),
            Self::List(items) => Json::List(items.iter().map(Self::to_owned_tree).collect()),
            Self::Object(members) => {
                Json::object(members.iter().map(|(key, value)| (key.to_string(), value.to_owned_tree())))
            }
        }
    }

    /// For display. A number that `Value` would round becomes text.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Null | Self::Unknown => Value::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Text(text) => text.as_ref().into(),
            Self::Number(text) => {
                let is_exact = |number: &serde_json::Number| Decimal::parse(&number.to_string()) == self.as_decimal();
                text.parse().ok().filter(is_exact).map_or_else(|| text.as_ref().into(), Value::Number)
            }
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(members) => members.iter().map(|(key, value)| (key.to_string(), value.to_value())).collect(),
        }
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null | Self::Unknown => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(text) => {
                RawValue::from_string(text.to_string()).map_err(S::Error::custom)?.serialize(serializer)
            }
            Self::Text(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Object(members) => serializer.collect_map(members.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl<'de> Deserialize<'de> for Json<'static> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        Ok(Json::of(&Box::<RawValue>::deserialize(source)?).to_owned_tree())
    }
}
