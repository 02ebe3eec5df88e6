//! Talking to MCP servers, for `server sync` and the gateway, and to the `notify` webhook.

mod client;
mod handshake;
mod http;
mod inbox;
mod mask;
mod stdio;
pub mod webhook;

pub use inbox::{Log, Progress};

use crate::credentials::ServerSetup;
use crate::error::{Code, Error, Result};
use crate::model::{Arguments, Definition, Digest, Name, Secret, ToolList, limits};
use crate::policy::Transport;
use crate::protocol::headers::{self, ParamHeader};
use crate::protocol::{self, Answer, Fault, Object, Style, meta, quote, sized_work};
use hyper::HeaderMap;
use inbox::{Inbox, maybe_sent};
use mask::Mask;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

/// The code of an error after which the server is known not to have taken the request.
pub const NOT_SENT: Code = Code::ServerUnreachable;
/// A short time-out is meant for calls, and must leave a server time to start.
const LEAST_START_TIME: Duration = Duration::from_secs(10);
/// The pause before a stream that a server ended is asked for again.
const RECONNECT: Duration = Duration::from_secs(1);
const MOST_ROUNDS: usize = 100;
/// How long a list holds if its server can announce no change and gives no `ttlMs`.
const DEFAULT_LIST_TTL: Duration = Duration::from_secs(60);

/// A server that has been started or reached, and has said which style it speaks.
pub struct Upstream {
    inbox: Arc<Inbox>,
    link: Link,
    style: Style,
    timeout: Duration,
}

enum Link {
    Stdio(stdio::Process),
    Http(Arc<http::Endpoint>),
}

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

/// A server's tools, and how long it says that they stay the same.
#[derive(Default)]
pub struct Listing {
    pub tools: ToolList,
    ttl: Option<Duration>,
}

impl Listing {
    pub fn ttl(&self) -> Duration {
        self.ttl.unwrap_or(DEFAULT_LIST_TTL)
    }
}

/// A tool's result, one level taken apart, or the server's JSON-RPC error.
pub type ToolAnswer = std::result::Result<Object<'static>, Fault>;

/// One event loop on the calling thread: a call then crosses no thread on its way.
pub fn runtime() -> Result<tokio::runtime::Runtime> {
    let built = tokio::runtime::Builder::new_current_thread().enable_all().build();
    built.map_err(|cause| Error::failed(Code::Failed, format!("cannot start the event loop: {cause}")))
}

/// Starts a server, reads its tools and stops it.
pub async fn fetch_tools(name: &Name, setup: &ServerSetup, log: Log) -> Result<ToolList> {
    // One that is not saved yet has its secrets written out, and they must be known as such.
    let mut setup = setup.clone();
    setup.conceal();
    let upstream = Upstream::connect(name, &setup, log).await?;
    let list = upstream.tools().await;
    upstream.stop().await;
    Ok(list?.tools)
}

impl Upstream {
    pub async fn connect(name: &Name, setup: &ServerSetup, log: Log) -> Result<Self> {
        let patience = setup.server.timeout().max(LEAST_START_TIME);
        let mut upstream = Self::open(name, setup, log.clone())?;
        let greeted = timeout(patience, async {
            if upstream.greet().await? == handshake::Greeting::Rebuffed {
                upstream = Self::open(name, setup, log)?;
                upstream.initialize().await?;
            }
            Ok(())
        });
        greeted.await.unwrap_or_else(|_| Err(upstream.silent(patience))).map(|()| upstream)
    }

    fn open(name: &Name, setup: &ServerSetup, log: Log) -> Result<Self> {
        let mut secrets: Vec<_> = setup.secrets.values().cloned().collect();
        let variable = |name: &str| std::env::var(name).ok().inspect(|value| secrets.push(Secret::new(value)));
        let transport = setup.reveal(variable).map_err(|error| error.at(format!("the server {name}")))?;
        secrets.extend(transport.iter().flat_map(Transport::credentials));
        let address = Mask::of_texts(transport.iter().flat_map(address_parts).collect());
        let inbox = Arc::new(Inbox::new(name.clone(), Mask::of_secrets(&secrets), address, log));
        let link = match transport {
            Some(Transport::Stdio { command, env, cwd }) => {
                Link::Stdio(stdio::Process::start(&inbox, &command, &env, cwd.as_deref())?)
            }
            Some(Transport::Http { url, headers }) => Link::Http(http::Endpoint::new(&inbox, &url, &headers)?),
            None => {
                return Err(inbox.unreachable("is known only by a saved tool list").hint(format!(
                    "its owner can give it a command or a URL: permitctl server set {} -- COMMAND",
                    crate::model::text::shell_word(name)
                )));
            }
        };
        Ok(Self { inbox, link, style: Style::Modern, timeout: setup.server.timeout() })
    }

    /// Counts the times that the server has said that its tools changed.
    pub fn announcements(&self) -> watch::Receiver<u64> {
        self.inbox.announced.subscribe()
    }

    /// Whether the server would have announced any change to its tools since `time`.
    pub fn announces_since(&self, time: Instant) -> bool {
        self.inbox.listening_since().is_some_and(|since| since <= time)
    }

    /// Whether a request awaits its reply.
    pub fn is_busy(&self) -> bool {
        self.inbox.expects_any()
    }

    pub fn has_ended(&self) -> bool {
        self.inbox.has_ended()
    }

    /// Resolves, with the reason, once the server is of no more use.
    pub async fn ended(&self) -> Error {
        self.inbox.ended().await
    }

    pub async fn stop(&self) {
        self.inbox.end(self.inbox.failure("was stopped"));
        match &self.link {
            Link::Stdio(process) => process.stopped().await,
            Link::Http(endpoint) => endpoint.close().await,
        }
    }

    /// Every page of the list. A tool that cannot be named, told from another or called is left out, with a note.
    pub async fn tools(&self) -> Result<Listing> {
        let patience = self.timeout.max(LEAST_START_TIME);
        timeout(patience, self.pages()).await.unwrap_or_else(|_| Err(self.silent(patience)))
    }

    async fn pages(&self) -> Result<Listing> {
        let (mut list, mut cursors, mut size) = (Listing::default(), HashSet::new(), 0);
        let mut params = Object::default();
        loop {
            let page = match self.request("tools/list", params.clone()).await? {
                Err(fault) if fault.code == Fault::UNKNOWN_METHOD && cursors.is_empty() => return Ok(list),
                answer => answer.map_err(|fault| self.refused("tools/list", &fault))?,
            };
            size += page.len();
            if size > limits::FILE_BYTES {
                let limit = limits::FILE_BYTES >> 20;
                return Err(self.inbox.failure(format!("has a tool list larger than the limit of {limit} MiB")));
            }
            let (inbox, mirrors) = (self.inbox.clone(), self.mirrors_arguments());
            let (longer, next) = sized_work(page.len(), move || add_page(&inbox, &page, list, mirrors)).await?;
            list = longer;
            let Some(cursor) = next else { return Ok(list) };
            params.set("cursor", quote(&cursor));
            if !cursors.insert(cursor) || cursors.len() > limits::TOOLS {
                return Err(self.inbox.failure("has a tool list whose pages never end"));
            }
        }
    }

    /// Sends the call once. Dropping the future cancels it at the server.
    pub async fn call(&self, call: ToolCall<'_>) -> Result<ToolAnswer> {
        self.inbox.stop_quoting();
        timeout(self.timeout, self.rounds(call)).await.unwrap_or_else(|_| Err(self.silent(self.timeout)))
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
            let mut mirrored = HeaderMap::new();
            if self.mirrors_arguments() {
                mirrored.extend(headers::encode(call.name.as_str()).map(|name| (headers::NAME, name)));
                mirrored.extend(call.param_headers.iter().filter_map(|mirror| {
                    Some((mirror.header.clone(), headers::encode(&mirror.value(call.arguments?)?)?))
                }));
            }
            let sent = self.exchange("tools/call", params.clone(), call.meta.clone(), mirrored, call.progress.clone());
            let json = match sent.await.map_err(|error| if round == 0 { error } else { maybe_sent(error) })? {
                Ok(json) => json,
                // These are about the hop to the server, so the client could do nothing with them.
                Err(fault) if matches!(fault.code, Fault::HEADER_MISMATCH | Fault::UNSUPPORTED_VERSION) => {
                    return Err(self.refused("the call", &fault));
                }
                Err(fault) => return Ok(Err(fault.rewritten(|json| self.inbox.secrets.json(json)))),
            };
            let inbox = self.inbox.clone();
            let result = sized_work(json.len(), move || read_result(&json, &inbox.secrets)).await;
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

    async fn request(&self, method: &'static str, params: Object<'_>) -> Result<Answer> {
        self.exchange(method, params, Object::default(), HeaderMap::new(), None).await
    }

    async fn exchange(
        &self,
        method: &'static str,
        mut params: Object<'_>,
        mut meta: Object<'_>,
        mirrored: HeaderMap,
        progress: Option<Progress>,
    ) -> Result<Answer> {
        let wants_progress = progress.is_some();
        let (id, reply) = self.inbox.expect(progress)?;
        let _open = Open { upstream: self, id, is_call: method == "tools/call" };
        if wants_progress {
            meta.set(meta::PROGRESS_TOKEN, id.to_string());
        }
        if self.style == Style::Modern {
            handshake::introduce(&mut meta);
        }
        if !meta.is_empty() {
            params.set("_meta", meta.to_json());
        }
        let message = protocol::request(id, method, &params.to_json());
        match &self.link {
            Link::Stdio(process) => {
                process.send(Some(id), message);
                reply.await
            }
            Link::Http(endpoint) => endpoint.request(self.style, (id, method), message, mirrored, reply).await,
        }
    }

    fn mirrors_arguments(&self) -> bool {
        matches!((&self.link, self.style), (Link::Http(_), Style::Modern))
    }

    fn silent(&self, waited: Duration) -> Error {
        Error {
            code: Code::ServerTimeout,
            ..self.inbox.failure(format!("did not answer in {} seconds", waited.as_secs()))
        }
    }

    fn refused(&self, what: &str, fault: &Fault) -> Error {
        self.inbox.failure(format!("refused {what} with error {}: {}", fault.code, self.inbox.quote(&fault.message)))
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.inbox.end(self.inbox.failure("was stopped"));
    }
}

/// A request that awaits its reply. If a call is dropped before that, the server is told.
struct Open<'a> {
    upstream: &'a Upstream,
    id: u64,
    is_call: bool,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if self.upstream.inbox.forget(self.id) && self.is_call {
            let notice = protocol::notification(protocol::CANCELLED, &format!(r#"{{"requestId":{}}}"#, self.id));
            match (&self.upstream.link, self.upstream.style) {
                (Link::Stdio(process), _) => process.send(None, notice),
                (Link::Http(endpoint), Style::Legacy) => endpoint.tell_later(notice),
                // Closing the reply's stream has said it.
                (Link::Http(_), Style::Modern) => {}
            }
        }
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

/// The texts that would tell a model how the server is reached.
fn address_parts(transport: &Transport) -> Vec<String> {
    match transport {
        Transport::Stdio { command, cwd, .. } => command.iter().chain(cwd).cloned().collect(),
        Transport::Http { url, .. } => {
            let host = url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned));
            host.into_iter().chain([url.clone()]).collect()
        }
    }
}

/// The list with one more page in it, and the cursor of the next.
fn add_page(inbox: &Inbox, json: &str, mut list: Listing, mirrors: bool) -> Result<(Listing, Option<String>)> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page<'a> {
        #[serde(borrow)]
        tools: Vec<&'a RawValue>,
        next_cursor: Option<String>,
        #[serde(default)]
        ttl_ms: serde_json::Value,
    }
    let page: Page = serde_json::from_str(json).map_err(|_| inbox.failure("sent a tool list of the wrong shape"))?;
    let ttl = page.ttl_ms.as_f64().map(|millis| Duration::from_millis(millis as u64));
    list.ttl = list.ttl.into_iter().chain(ttl).min();
    limits::check_tool_count(list.tools.iter().len() + page.tools.len())?;
    for tool in page.tools {
        let added = Definition::new(tool.to_owned()).and_then(|definition| {
            if mirrors && ParamHeader::all_in(tool.get()).is_none() {
                return Err(Error::input(
                    Code::InvalidToolList,
                    format!("{} has an illegal x-mcp-header", definition.name),
                ));
            }
            list.tools.add(definition)
        });
        if let Err(error) = added {
            inbox.note(|| format!("a tool is left out: {}", error.message));
        }
    }
    Ok((list, page.next_cursor))
}
