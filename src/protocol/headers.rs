//! The HTTP headers that mirror parts of a modern request's body.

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
pub struct Mirror {
    pub header: HeaderName,
    path: Vec<String>,
}

impl Mirror {
    /// The legal marks in a tool's definition.
    pub fn all_in(definition: &str) -> Vec<Self> {
        let mut found = Vec::new();
        if definition.contains(MARK)
            && let Some(schema) = Object::parse(definition).ok().and_then(|tool| tool.read::<Value>("inputSchema"))
        {
            Self::collect(&schema, &[], &mut found);
        }
        found
    }

    fn collect(schema: &Value, above: &[String], found: &mut Vec<Self>) {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let path = [above, std::slice::from_ref(name)].concat();
            Self::collect(property, &path, found);
            let header = property[MARK].as_str().filter(|mark| !mark.is_empty());
            if let Some(header) = header.and_then(|mark| format!("mcp-param-{mark}").parse().ok())
                && matches!(property["type"].as_str(), Some("string" | "integer" | "boolean"))
                && found.iter().all(|other| other.header != header)
            {
                found.push(Self { header, path });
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
            _ => Some(json.get().to_owned()),
        }
    }
}
