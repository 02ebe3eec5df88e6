//! Sending a tool call to a server.

use super::inbox::{Progress, maybe_sent};
use super::mask::Mask;
use super::peer::Upstream;
use crate::error::Result;
use crate::model::{Arguments, Digest, Name};
use crate::protocol::headers::{self, ParamHeader};
use crate::protocol::{Fault, Object, Style, off_thread_if_large, quote};
use hyper::HeaderMap;
use std::collections::HashSet;
use tokio::time::timeout;

const MOST_ROUNDS: usize = 100;

/// A `tools/call`, under the server's own name for the tool.
pub struct ToolCall<'a> {
    pub name: &'a Name,
    /// `None` if the client gave none.
    pub arguments: Option<&'a Arguments>,
    /// The other params, and the `_meta`, that travel with it.
    pub extras: &'a Object<'a>,
    pub meta: &'a Object<'a>,
    pub param_headers: &'a [ParamHeader],
    pub progress: Option<Progress>,
    /// It runs on a signature, so no message of it may be sent twice.
    pub is_signed: bool,
}

/// A tool's result, parsed one level deep, or the server's JSON-RPC error.
pub type ToolAnswer = std::result::Result<Object<'static>, Fault>;

impl Upstream {
    /// Sends the call once. Dropping the future cancels it at the server.
    pub async fn call(&self, call: ToolCall<'_>) -> Result<ToolAnswer> {
        self.inbox.stop_quoting();
        timeout(self.timeout, self.rounds(call)).await.unwrap_or_else(|_| Err(self.timed_out(self.timeout)))
    }

    /// A modern server may answer with a state to be handed back, and go on from there.
    async fn rounds(&self, call: ToolCall<'_>) -> Result<ToolAnswer> {
        let mut params = call.extras.clone();
        params.set("name", quote(call.name.as_str()));
        if let Some(arguments) = call.arguments {
            params.set("arguments", arguments.raw().get());
        }
        let mut states = HashSet::new();
        for round in 0..MOST_ROUNDS {
            let mut extra_headers = HeaderMap::new();
            if self.needs_param_headers() {
                extra_headers.extend(headers::encode(call.name.as_str()).map(|name| (headers::NAME, name)));
                extra_headers.extend(call.param_headers.iter().filter_map(|param| {
                    Some((param.header.clone(), headers::encode(&param.value(call.arguments?)?)?))
                }));
            }
            let sent =
                self.exchange("tools/call", params.clone(), call.meta.clone(), extra_headers, call.progress.clone());
            let json = match sent.await.map_err(|error| if round == 0 { error } else { maybe_sent(error) })? {
                Ok(json) => json,
                // These errors are about our own request, so the client could do nothing with them.
                Err(fault) if matches!(fault.code, Fault::HEADER_MISMATCH | Fault::UNSUPPORTED_VERSION) => {
                    return Err(self.refused("the call", &fault));
                }
                Err(fault) => return Ok(Err(fault.rewritten(|json| self.inbox.secrets.json(json)))),
            };
            let inbox = self.inbox.clone();
            let result = off_thread_if_large(json.len(), move || read_result(&json, &inbox.secrets)).await;
            let result = result.map_err(|_| self.inbox.failure("sent a result that is not a plain JSON object"))?;
            // The older revisions have no rounds, so there `resultType` is a field like any other.
            let kind = result.read::<String>("resultType").filter(|_| self.style == Style::Modern);
            if kind.as_ref().is_none_or(|kind| kind == "complete") {
                return Ok(Ok(result));
            }
            let wants_only_its_state = kind.is_some_and(|kind| kind == "input_required")
                && result.get("inputRequests").is_none_or(|asked| matches!(asked, "{}" | "null"));
            let Some(state) = result.read::<String>("requestState").filter(|_| wants_only_its_state) else {
                return Err(self.inbox.failure("asked the client for input or a task, which is not relayed"));
            };
            if call.is_signed && (state.is_empty() || !states.insert(Digest::of(state.as_bytes()))) {
                return Err(self.inbox.failure("asked for the same signed call again"));
            }
            params.set("requestState", quote(&state));
        }
        Err(self.inbox.failure(format!("did not finish the call in {MOST_ROUNDS} rounds")))
    }
}

/// Takes a result apart by one level. If it reports an error, the server's secrets are masked in it.
fn read_result(json: &str, secrets: &Mask) -> serde_json::Result<Object<'static>> {
    let result = Object::parse(json)?;
    match result.get("isError") {
        None | Some("false" | "null") => Ok(result.into_owned()),
        Some(_) => Object::parse(&secrets.json(json)).map(Object::into_owned),
    }
}
