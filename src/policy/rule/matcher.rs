//! A condition: which values it is about, and what they must be.

use super::command::CommandPattern;
use super::glob::Glob;
use super::host::{EmailPattern, HostPattern};
use super::path::PathPattern;
use super::pattern_list::PatternList;
use super::regex::Regex;
use super::selector::Selector;
use crate::model::{Decimal, Json};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    pub selector: Selector,
    pub matcher: Matcher,
    /// Stands in for a value that the call does not give.
    pub if_missing: Option<Scalar>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Matcher {
    /// Sorted, and never empty.
    Equals(Vec<Scalar>),
    /// Ends are included, and at least one is given.
    Range {
        min: Option<Decimal>,
        max: Option<Decimal>,
    },
    Glob(PatternList<Glob>),
    Regex(PatternList<Regex>),
    Path(PatternList<PathPattern>),
    Host(PatternList<HostPattern>),
    Email(PatternList<EmailPattern>),
    Command(PatternList<CommandPattern>),
    SqlRead,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scalar {
    Bool(bool),
    Number(Decimal),
    Text(String),
}

impl Scalar {
    pub fn of(value: &Json) -> Option<Self> {
        match value {
            Json::Bool(flag) => Some(Self::Bool(*flag)),
            Json::Number(_) => value.as_decimal().map(Self::Number),
            Json::Text(text) => Some(Self::Text(text.to_string())),
            Json::Null | Json::List(_) | Json::Object(_) | Json::Unknown => None,
        }
    }

    pub fn to_json(&self) -> Json<'static> {
        match self {
            Self::Bool(flag) => Json::Bool(*flag),
            Self::Number(number) => Json::number(number),
            Self::Text(text) => Json::text(text),
        }
    }

    /// Its type, as JSON Schema names it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Bool(_) => "boolean",
            Self::Number(_) => "number",
            Self::Text(_) => "string",
        }
    }
}

impl Matcher {
    /// The types of value that it can say yes or no to, as JSON Schema names them.
    pub fn types(&self) -> Vec<&'static str> {
        match self {
            Self::Equals(values) => {
                let mut types: Vec<_> = values.iter().map(Scalar::type_name).collect();
                types.dedup();
                types
            }
            Self::Range { .. } => vec!["number"],
            _ => vec!["string"],
        }
    }
}
