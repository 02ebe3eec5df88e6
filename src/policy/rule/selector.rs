//! Which values of a call's arguments a condition is about.

use super::pattern_list::invalid;
use crate::error::{Error, Result};
use crate::model::{Json, limits, text::normalised, text::quoted};
use std::{borrow::Cow, fmt, str::FromStr};

/// Dotted paths joined by commas, or `*` for every string at any depth.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector {
    /// As written. Empty for `*`.
    paths: Vec<String>,
    /// The same paths in one letter case, sorted.
    keys: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
pub enum Selected<'j> {
    Value(&'j Json<'j>),
    /// An item of a list lacks the field.
    Missing,
}

/// Text in one letter case and Unicode form. Going through upper case also joins letters such as `ſ` and `s`, as some JSON readers do.
pub fn fold_case(text: &str) -> Cow<'_, str> {
    if !text.is_ascii() {
        normalised(text).chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
    } else if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        text.to_ascii_lowercase().into()
    } else {
        text.into()
    }
}

impl Selector {
    pub fn is_every_string(&self) -> bool {
        self.paths.is_empty()
    }

    pub fn paths(&self) -> &[String] {
        &self.paths
    }

    /// Equal for selectors that select the same values.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// Calls `visit` for each selected value. Lists are opened, and `null` counts as no value.
    pub fn select<'j>(&self, arguments: &'j Json<'j>, visit: &mut impl FnMut(Selected<'j>)) {
        if self.is_every_string() {
            every_string(arguments, visit);
        }
        for path in &self.keys {
            follow(arguments, path, visit);
        }
    }
}

fn every_string<'j>(value: &'j Json<'j>, visit: &mut impl FnMut(Selected<'j>)) {
    match value {
        Json::Text(_) | Json::Unknown => visit(Selected::Value(value)),
        Json::List(items) => items.iter().for_each(|item| every_string(item, visit)),
        Json::Object(members) => members.iter().for_each(|(_, member)| every_string(member, visit)),
        Json::Null | Json::Bool(_) | Json::Number(_) => {}
    }
}

/// Returns whether the path led to anything.
fn follow<'j>(value: &'j Json<'j>, path: &str, visit: &mut impl FnMut(Selected<'j>)) -> bool {
    match value {
        Json::Null => return false,
        Json::List(items) => {
            for item in items {
                if !follow(item, path, visit) {
                    visit(Selected::Missing);
                }
            }
            return !items.is_empty();
        }
        _ if path.is_empty() => visit(Selected::Value(value)),
        Json::Object(members) => {
            let mut found = false;
            for (key, member) in members {
                // A key may itself hold dots, so it is compared with the start of the path.
                let rest = path.strip_prefix(&*fold_case(key));
                if let Some(rest) =
                    rest.and_then(|rest| if rest.is_empty() { Some(rest) } else { rest.strip_prefix('.') })
                {
                    found |= follow(member, rest, visit);
                }
            }
            return found;
        }
        // Text in place of an object may be JSON that the server will decode.
        _ => visit(Selected::Value(&Json::Unknown)),
    }
    true
}

impl FromStr for Selector {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        if text.trim() == "*" {
            return Ok(Self { paths: Vec::new(), keys: Vec::new() });
        }
        let paths: Vec<String> = text.split(',').map(|path| path.trim().to_owned()).collect();
        let is_field =
            |field: &str| !field.is_empty() && !field.contains(['*', '[', ']']) && !field.contains(char::is_control);
        if !paths.iter().all(|path| path.len() <= limits::NAME_BYTES && path.split('.').all(is_field)) {
            return Err(invalid(format!("{} does not select a field", quoted(text))).hint(
                r#"write a name, a path such as "items.price" (lists need no index), several like "to,cc", or "*" alone"#,
            ));
        }
        let mut keys: Vec<String> = paths.iter().map(|path| fold_case(path).into_owned()).collect();
        keys.sort_unstable();
        if keys.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(invalid(format!("{} names a field twice", quoted(text))).hint("name each field once"));
        }
        Ok(Self { paths, keys })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_every_string() { f.write_str("*") } else { f.write_str(&self.paths.join(",")) }
    }
}
