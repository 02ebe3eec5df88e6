//! JSON-RPC envelopes.

use super::{Object, quote};
use serde::Deserialize;
use serde_json::{Value, json};
use std::borrow::Cow;

/// Ids, params and results are JSON text.
#[derive(Debug)]
pub enum Message<'a> {
    Request { id: Cow<'a, str>, method: String, params: Option<Cow<'a, str>> },
    Notification { method: String, params: Option<Cow<'a, str>> },
    Reply { id: Cow<'a, str>, answer: Answer },
}

/// A result's JSON, or an error.
pub type Answer = Result<String, Fault>;

/// A JSON-RPC error.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub code: i64,
    pub message: String,
    /// The whole error object.
    json: String,
}

/// The error reply to input that is not a valid message.
#[derive(Debug)]
pub struct Malformed {
    pub id: Option<String>,
    pub fault: Fault,
}

impl Fault {
    pub const BAD_JSON: i64 = -32700;
    pub const BAD_REQUEST: i64 = -32600;
    pub const UNKNOWN_METHOD: i64 = -32601;
    pub const BAD_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;

    pub fn new(code: i64, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code, json: json!({ "code": code, "message": message }).to_string(), message }
    }

    #[must_use]
    pub fn with_data(self, data: &Value) -> Self {
        Self { json: json!({ "code": self.code, "message": self.message, "data": data }).to_string(), ..self }
    }

    /// The same error, with its JSON changed by `rewrite`.
    #[must_use]
    pub fn rewritten(&self, rewrite: impl FnOnce(&str) -> String) -> Self {
        Self::parse(&rewrite(&self.json)).unwrap_or_else(|| Self::new(self.code, "the server's error cannot be shown"))
    }

    fn parse(json: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Fields {
            code: i64,
            message: String,
        }
        let Fields { code, message } = serde_json::from_str(json).ok().filter(|_| json.starts_with('{'))?;
        Some(Self { code, message, json: json.to_owned() })
    }
}

impl Malformed {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { id: None, fault: Fault::new(code, message) }
    }

    /// If the id is unknown, the reply has none. MCP does not allow the null id of plain JSON-RPC.
    pub fn into_reply(self) -> String {
        match self.id {
            Some(id) => reply(&id, &Err(self.fault)),
            None => [r#"{"jsonrpc":"2.0","error":"#, &self.fault.json, "}"].concat(),
        }
    }
}

fn is_id(json: &str) -> bool {
    json.starts_with('"') || json.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
}

impl<'a> Message<'a> {
    /// No error repeats any of the input, which may hold secrets.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let text = str::from_utf8(bytes).map_err(|_| Malformed::new(Fault::BAD_JSON, "the message is not UTF-8"))?;
        let text = text.trim_start_matches('\u{feff}').trim_ascii_start();
        let mut object =
            Object::parse(text).map_err(|cause| match serde_json::from_str::<serde::de::IgnoredAny>(text) {
                Err(cause) => Malformed::new(Fault::BAD_JSON, format!("the message is not valid JSON: {cause}")),
                Ok(_) if text.starts_with('[') => {
                    Malformed::new(Fault::BAD_REQUEST, "batches are not supported; send one message at a time")
                }
                Ok(_) if text.starts_with('{') => Malformed::new(Fault::BAD_REQUEST, cause.to_string()),
                Ok(_) => Malformed::new(Fault::BAD_REQUEST, "the message is not a JSON object"),
            })?;
        let id = object.take("id");
        let invalid = |problem: &str| Malformed {
            id: id.as_deref().filter(|id| is_id(id)).map(str::to_owned),
            fault: Fault::new(Fault::BAD_REQUEST, problem),
        };
        if object.get("jsonrpc") != Some(r#""2.0""#) {
            return Err(invalid(r#"the message lacks "jsonrpc": "2.0""#));
        }
        if object.get("method").is_some() {
            let method = object.read("method").ok_or_else(|| invalid("the method is not text"))?;
            let params = object.take("params").filter(|params| params != "null");
            return match id {
                None => Ok(Self::Notification { method, params }),
                Some(id) if is_id(&id) => Ok(Self::Request { id, method, params }),
                Some(_) => Err(invalid("the id is neither text nor a whole number")),
            };
        }
        let answer = match (object.get("result"), object.get("error").filter(|error| *error != "null")) {
            (Some(result), None) => Ok(result.to_owned()),
            (None | Some("null"), Some(error)) => {
                Err(Fault::parse(error).ok_or_else(|| invalid("the error lacks a code or a message"))?)
            }
            _ => return Err(invalid("the message needs exactly one of method, result and error")),
        };
        Ok(Self::Reply { id: id.unwrap_or("null".into()), answer })
    }
}

pub fn request(id: u64, method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"method":{},"params":{params}}}"#, quote(method))
}

pub fn notification(method: &str, params: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0","method":{},"params":{params}}}"#, quote(method))
}

pub fn reply(id: &str, answer: &Answer) -> String {
    match answer {
        Ok(result) => format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#),
        Err(fault) => format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{}}}"#, fault.json),
    }
}
