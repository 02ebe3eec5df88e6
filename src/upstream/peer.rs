//! One MCP server that is started or reached, and single requests to it over either transport.

use super::inbox::{Inbox, Log, Progress};
use super::mask::Mask;
use super::{http, stdio};
use crate::credentials::ServerSetup;
use crate::error::{Code, Error, Result};
use crate::model::{Name, Secret};
use crate::policy::Transport;
use crate::protocol::{self, Answer, Fault, MODERN, Object, Style, meta, quote};
use hyper::HeaderMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::Instant;

/// A short time-out is meant for calls, and must still leave a server time to start.
const LEAST_START_TIME: Duration = Duration::from_secs(10);

/// A server that [`Upstream::connect`] has started or reached.
pub struct Upstream {
    pub(super) inbox: Arc<Inbox>,
    pub(super) link: Link,
    pub(super) style: Style,
    /// How long a call may take.
    pub(super) timeout: Duration,
}

pub(super) enum Link {
    Stdio(stdio::Process),
    Http(Arc<http::Endpoint>),
}

/// Adds what each modern request says about its sender. No capability is declared, since none is relayed.
pub(super) fn add_client_meta(meta: &mut Object) {
    meta.set(meta::VERSION, quote(MODERN));
    meta.set(meta::CAPABILITIES, "{}");
    meta.set(meta::CLIENT, protocol::identity().to_string());
}

impl Upstream {
    pub(super) fn open(name: &Name, setup: &ServerSetup, log: Log) -> Result<Self> {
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

    /// How long starting and listing may take.
    pub(super) fn start_timeout(&self) -> Duration {
        self.timeout.max(LEAST_START_TIME)
    }

    pub(super) async fn request(&self, method: &'static str, params: Object<'_>) -> Result<Answer> {
        self.exchange(method, params, Object::default(), HeaderMap::new(), None).await
    }

    pub(super) async fn exchange(
        &self,
        method: &'static str,
        mut params: Object<'_>,
        mut meta: Object<'_>,
        extra_headers: HeaderMap,
        progress: Option<Progress>,
    ) -> Result<Answer> {
        let wants_progress = progress.is_some();
        let (id, reply) = self.inbox.expect(progress)?;
        let _open = OpenRequest { upstream: self, id, is_call: method == "tools/call" };
        if wants_progress {
            meta.set(meta::PROGRESS_TOKEN, id.to_string());
        }
        if self.style == Style::Modern {
            add_client_meta(&mut meta);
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
            Link::Http(endpoint) => endpoint.request(self.style, (id, method), message, extra_headers, reply).await,
        }
    }

    pub(super) fn needs_param_headers(&self) -> bool {
        matches!((&self.link, self.style), (Link::Http(_), Style::Modern))
    }

    pub(super) fn timed_out(&self, waited: Duration) -> Error {
        Error {
            code: Code::ServerTimeout,
            ..self.inbox.failure(format!("did not answer in {} seconds", waited.as_secs()))
        }
    }

    pub(super) fn refused(&self, what: &str, fault: &Fault) -> Error {
        self.inbox.failure(format!("refused {what} with error {}: {}", fault.code, self.inbox.quote(&fault.message)))
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        self.inbox.end(self.inbox.failure("was stopped"));
    }
}

/// A request that awaits its reply. If a call is dropped before that, the server is told.
struct OpenRequest<'a> {
    upstream: &'a Upstream,
    id: u64,
    is_call: bool,
}

impl Drop for OpenRequest<'_> {
    fn drop(&mut self) {
        if self.upstream.inbox.forget(self.id) && self.is_call {
            let notice = protocol::notification(protocol::CANCELLED, &format!(r#"{{"requestId":{}}}"#, self.id));
            match (&self.upstream.link, self.upstream.style) {
                (Link::Stdio(process), _) => process.send(None, notice),
                (Link::Http(endpoint), Style::Legacy) => endpoint.notify_in_background(notice),
                // Here, closing the reply's stream is the cancellation.
                (Link::Http(_), Style::Modern) => {}
            }
        }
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
