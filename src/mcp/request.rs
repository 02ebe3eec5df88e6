//! What a client sends, read and checked.

use crate::model::Arguments;
use crate::model::text::quoted;
use crate::protocol::{self, Fault, LEGACY, MODERN, Malformed, Message, Object, Style, meta};
use serde_json::{Value, json, value::RawValue};
use std::sync::Arc;

pub enum Incoming {
    Request(Request),
    /// With the id of the request to cancel.
    Cancel(String),
    /// Any other notification, or a reply.
    Ignored,
}

pub struct Request {
    /// The request's id, as JSON.
    pub id: String,
    pub method_name: String,
    /// The protocol revision in its `_meta`. Only a modern request has one.
    pub version: Option<String>,
    pub method: Result<Method, Fault>,
}

pub enum Method {
    Initialize { version: &'static str },
    Ping,
    Discover,
    List { cursor: Option<String> },
    Listen { to_tools: bool },
    Call(ToolCall),
}

pub struct ToolCall {
    pub name: String,
    pub arguments: Arc<Arguments>,
    pub has_arguments: bool,
    /// The client's own token for progress, as JSON.
    pub progress_token: Option<String>,
    /// The other params and `_meta` values, which the gateway passes on unread.
    pub extras: Object<'static>,
    pub meta: Object<'static>,
}

pub fn bad_params(message: impl Into<String>) -> Fault {
    Fault::new(Fault::BAD_PARAMS, message)
}

pub fn missing_meta() -> Fault {
    bad_params(format!("send initialize first, or put {} and {} in params._meta", meta::VERSION, meta::CAPABILITIES))
}

pub fn supported_versions() -> Vec<&'static str> {
    [MODERN].into_iter().chain(LEGACY).collect()
}

pub fn unsupported(version: &str) -> Fault {
    Fault::new(Fault::UNSUPPORTED_VERSION, format!("the protocol version {} is not supported here", quoted(version)))
        .with_data(&json!({ "supported": supported_versions(), "requested": version }))
}

pub fn too_large() -> Malformed {
    Malformed::new(Fault::BAD_REQUEST, format!("refused {}", protocol::too_large()))
}

impl Incoming {
    pub async fn read(bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Self, Malformed> {
        protocol::off_thread_if_large(bytes.as_ref().len(), move || Self::parse(bytes.as_ref())).await
    }

    fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        Ok(match Message::parse(bytes)? {
            Message::Request { id, method, params } => {
                let mut version = None;
                let parsed = parse_method(&method, params.as_deref().unwrap_or("{}"), &mut version);
                Self::Request(Request { id: id.into_owned(), method_name: method, version, method: parsed })
            }
            Message::Notification { method, params: Some(params) } if method == protocol::CANCELLED => {
                let id = Object::parse(&params).ok().and_then(|mut params| params.take("requestId"));
                id.map_or(Self::Ignored, |id| Self::Cancel(id.into_owned()))
            }
            Message::Notification { .. } | Message::Reply { .. } => Self::Ignored,
        })
    }
}

impl Request {
    pub fn style(&self) -> Style {
        if self.version.is_some() { Style::Modern } else { Style::Legacy }
    }
}

/// Says what is wrong without repeating the value.
fn object<'a>(json: &'a str, what: &str) -> Result<Object<'a>, Fault> {
    Object::parse(json).map_err(|_| bad_params(format!("{what} must be a JSON object that has each key once")))
}

fn parse_method(method: &str, params: &str, version: &mut Option<String>) -> Result<Method, Fault> {
    let mut params = object(params, "params")?;
    let meta = params.take("_meta").filter(|meta| meta != "null");
    let mut meta = object(meta.as_deref().unwrap_or("{}"), "params._meta")?;
    if let Some(named) = meta.take(meta::VERSION) {
        let named = version.insert(serde_json::from_str(&named).unwrap_or_else(|_| named.into_owned()));
        if named != MODERN {
            return Err(unsupported(named));
        }
        meta.take(meta::CAPABILITIES).filter(|capabilities| capabilities.starts_with('{')).ok_or_else(missing_meta)?;
    }
    Ok(match (method, version.is_some()) {
        ("initialize", false) => {
            let asked = params.read::<String>("protocolVersion");
            let known = LEGACY.into_iter().find(|version| Some(*version) == asked.as_deref());
            Method::Initialize { version: known.unwrap_or(LEGACY[0]) }
        }
        ("ping", false) => Method::Ping,
        ("server/discover", true) => Method::Discover,
        ("subscriptions/listen", true) => {
            let kinds = params.read::<Value>("notifications").unwrap_or_default();
            Method::Listen { to_tools: kinds["toolsListChanged"] == true }
        }
        ("server/discover" | "subscriptions/listen", false) => return Err(missing_meta()),
        ("tools/list", _) => {
            let cursor = serde_json::from_str(params.get("cursor").unwrap_or("null"));
            Method::List { cursor: cursor.map_err(|_| bad_params("the cursor is not text"))? }
        }
        ("tools/call", _) => Method::Call(ToolCall::new(params, meta)?),
        _ => {
            let message = format!("{} is not offered; permitctl relays only tools", quoted(method));
            return Err(Fault::new(Fault::UNKNOWN_METHOD, message));
        }
    })
}

impl ToolCall {
    fn new(mut params: Object, mut meta: Object) -> Result<Self, Fault> {
        let name = params.take("name").and_then(|name| serde_json::from_str(&name).ok());
        let name = name.ok_or_else(|| bad_params("params.name must be the tool's name"))?;
        let given = params.take("arguments").filter(|arguments| arguments != "null");
        let has_arguments = given.is_some();
        let raw = RawValue::from_string(given.unwrap_or("{}".into()).into_owned());
        let arguments = Arguments::new(raw.map_err(|cause| bad_params(cause.to_string()))?);
        let arguments = arguments.map_err(|error| bad_params(error.to_string()))?.into();
        // The gateway hands out no state and no task, so a client could use these only to get round the guard.
        params.retain(|key, _| !matches!(key, "requestState" | "inputResponses" | "task"));
        if let Some(key) = params.keys().find(|key| could_pass_for_a_known_param(key)) {
            return Err(bad_params(format!("a server could take the param {} for another", quoted(key))));
        }
        meta.retain(|key, _| !matches!(key, meta::CAPABILITIES | meta::CLIENT | meta::LOG_LEVEL));
        let progress_token = meta.take(meta::PROGRESS_TOKEN).filter(|token| token != "null").map(Into::into);
        Ok(Self {
            name,
            arguments,
            has_arguments,
            progress_token,
            extras: params.into_owned(),
            meta: meta.into_owned(),
        })
    }
}

/// Some JSON readers match keys without regard to case or punctuation, so `Name` could override `name`.
fn could_pass_for_a_known_param(key: &str) -> bool {
    let letters = key.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
    !key.is_ascii()
        || matches!(letters.as_str(), "name" | "arguments" | "meta" | "requeststate" | "inputresponses" | "task")
}
