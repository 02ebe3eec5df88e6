//! The HTTP headers that repeat parts of a modern request's body.

use super::Object;
use crate::model::Arguments;
use data_encoding::BASE64;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, value::RawValue};
use std::collections::HashMap;

pub const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
pub const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");

pub const JSON: &str = "application/json";
pub const EVENTS: &str = "text/event-stream";

const MARK: &str = "x-mcp-header";

pub fn has_type(headers: &HeaderMap, wanted: &str) -> bool {
    let given = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    given.is_some_and(|given| given.trim().eq_ignore_ascii_case(wanted))
}

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

pub fn encode(text: &str) -> Option<HeaderValue> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text && wrapped(text).is_none() {
        return text.parse().ok();
    }
    format!("=?base64?{}?=", BASE64.encode(text.as_bytes())).parse().ok()
}

pub fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    wrapped(text).map_or(Some(text.to_owned()), |inner| String::from_utf8(BASE64.decode(inner.as_bytes()).ok()?).ok())
}

/// An argument that a tool's schema says must also travel as a header.
#[derive(Debug, Clone)]
pub struct ParamHeader {
    pub header: HeaderName,
    path: Vec<String>,
    is_integer: bool,
}

impl ParamHeader {
    /// One for each `x-mcp-header` mark in a tool's definition. `None` if any of them is illegal.
    pub fn all_in(definition: &str) -> Option<Vec<Self>> {
        let mut found = Vec::new();
        if definition.contains(MARK)
            && let Some(schema) = Object::parse(definition).ok().and_then(|tool| tool.read::<Value>("inputSchema"))
        {
            Self::collect(&schema, &[], &mut found);
            return (found.len() == count_marks(&schema)).then_some(found);
        }
        Some(found)
    }

    /// Collects the marks that are legal.
    fn collect(schema: &Value, above: &[String], found: &mut Vec<Self>) {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let path = [above, std::slice::from_ref(name)].concat();
            Self::collect(property, &path, found);
            let header = property[MARK].as_str().filter(|mark| !mark.is_empty());
            let types = property["type"].as_array().map_or(std::slice::from_ref(&property["type"]), Vec::as_slice);
            if let Some(header) = header.and_then(|mark| format!("mcp-param-{mark}").parse().ok())
                && types.iter().all(|kind| matches!(kind.as_str(), Some("string" | "integer" | "boolean" | "null")))
                && found.iter().all(|other| other.header != header)
            {
                found.push(Self { header, path, is_integer: types.iter().any(|kind| kind == "integer") });
            }
        }
    }

    /// `None` if the argument is null or absent.
    pub fn value(&self, arguments: &Arguments) -> Option<String> {
        let json = self.path.iter().try_fold(arguments.raw(), |json, key| {
            serde_json::from_str::<HashMap<String, &RawValue>>(json.get()).ok()?.remove(key)
        })?;
        match json.get().as_bytes().first()? {
            b'"' => serde_json::from_str(json.get()).ok(),
            b'n' | b'{' | b'[' => None,
            _ => Some(self.plain(json.get().to_owned())),
        }
    }

    /// Whether a request's headers say what its arguments do.
    pub fn agrees(&self, given: &HeaderMap, arguments: &Arguments) -> bool {
        let said = given.get(&self.header).map(|value| decode(value).map(|text| self.plain(text)));
        said == self.value(arguments).map(|text| Some(self.plain(text)))
    }

    /// `42.0` is the integer 42.
    fn plain(&self, text: String) -> String {
        const EXACT_BELOW: f64 = (1_u64 << 53) as f64;
        match text.parse::<f64>() {
            Ok(number) if self.is_integer && number.fract() == 0.0 && number.abs() < EXACT_BELOW => number.to_string(),
            _ => text,
        }
    }
}

/// Counts every mark, legal or not. It skips sample values, and a property that is itself named like the mark.
fn count_marks(schema: &Value) -> usize {
    let in_field = |(key, value): (&String, &Value)| match (key.as_str(), value) {
        (MARK, _) => 1,
        ("const" | "default" | "enum" | "examples", _) => 0,
        ("properties", Value::Object(properties)) => properties.values().map(count_marks).sum(),
        _ => count_marks(value),
    };
    match schema {
        Value::Object(fields) => fields.iter().map(in_field).sum(),
        Value::Array(items) => items.iter().map(count_marks).sum(),
        _ => 0,
    }
}
