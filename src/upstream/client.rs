//! HTTP and HTTPS requests to one address. No error names the address, which may hold a secret.

use data_encoding::BASE64;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderValue, LOCATION, USER_AGENT};
use hyper::{Method, Request, Response, StatusCode};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::{self, connect::HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use percent_encoding::percent_decode_str;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use url::Url;

/// Shorter than the five seconds after which common servers close a connection, so no call races that.
const KEEP_IDLE: Duration = Duration::from_secs(4);
const MOST_REDIRECTS: usize = 3;

pub(super) struct Client {
    pool: Pool,
    /// Where the last redirect led, so that a request which must not be repeated goes straight there.
    url: Mutex<Url>,
    headers: HeaderMap,
}

/// Plain HTTP does not pay for reading the system's certificates.
enum Pool {
    Plain(legacy::Client<HttpConnector, Full<Bytes>>),
    Secure(legacy::Client<HttpsConnector<HttpConnector>, Full<Bytes>>),
}

pub(super) struct Failure {
    pub cause: String,
    pub maybe_sent: bool,
}

impl Client {
    pub fn new(url: &str, mut headers: HeaderMap) -> Result<Self, String> {
        let mut url = Url::parse(url).map_err(|cause| format!("its URL is not valid: {cause}"))?;
        if !url.username().is_empty() || url.password().is_some() {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let basic = format!("Basic {}", BASE64.encode(&percent_decode_str(&login).collect::<Vec<_>>()));
            headers.entry(AUTHORIZATION).or_insert(basic.parse().map_err(|_| "its login is not valid")?);
            let _ = (url.set_username(""), url.set_password(None));
        }
        headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(concat!("permitctl/", env!("CARGO_PKG_VERSION"))));
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(Duration::from_secs(60)));
        tcp.enforce_http(false);
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(KEEP_IDLE);
        let pool = match url.scheme() {
            "http" => Pool::Plain(builder.build(tcp)),
            "https" => {
                #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
                let provider = rustls::crypto::ring::default_provider();
                let roots = HttpsConnectorBuilder::new().with_provider_and_native_roots(provider);
                let roots = roots.map_err(|cause| format!("the system's certificates cannot be read: {cause}"))?;
                Pool::Secure(builder.build(roots.https_only().enable_http1().wrap_connector(tcp)))
            }
            _ => return Err("its URL is not an http or https address".to_owned()),
        };
        Ok(Self { pool, url: url.into(), headers })
    }

    /// Sends a request that is safe to repeat. It follows a redirect only within the origin, so that no credential
    /// goes elsewhere.
    pub async fn send(&self, method: Method, headers: HeaderMap, body: Bytes) -> Result<Response<Incoming>, Failure> {
        let mut url = self.url();
        for hops in 0..=MOST_REDIRECTS {
            let response = self.send_to(&url, method.clone(), headers.clone(), body.clone()).await?;
            let target = matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
                .then(|| url.join(response.headers().get(LOCATION)?.to_str().ok()?).ok());
            let Some(target) = target.flatten().filter(|target| target.origin() == url.origin()) else {
                if hops > 0 && method == Method::POST {
                    *self.url.lock().unwrap_or_else(PoisonError::into_inner) = url;
                }
                return Ok(response);
            };
            url = target;
        }
        Err(Failure { cause: "it redirects in a circle".to_owned(), maybe_sent: true })
    }

    /// Posts a request exactly once. A redirect is not followed, since the server may have acted before it.
    pub async fn post_once(&self, headers: HeaderMap, body: Bytes) -> Result<Response<Incoming>, Failure> {
        self.send_to(&self.url(), Method::POST, headers, body).await
    }

    fn url(&self) -> Url {
        self.url.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn send_to(
        &self,
        url: &Url,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Incoming>, Failure> {
        let mut request = Request::new(Full::new(body));
        *request.method_mut() = method;
        *request.uri_mut() = url.as_str().parse().map_err(|cause| Failure::of(&cause, false))?;
        *request.headers_mut() = self.headers.clone();
        request.headers_mut().extend(headers);
        let response = match &self.pool {
            Pool::Plain(pool) => pool.request(request),
            Pool::Secure(pool) => pool.request(request),
        };
        response.await.map_err(|cause| Failure::of(&cause, !cause.is_connect()))
    }
}

impl Failure {
    fn of(error: &dyn std::error::Error, maybe_sent: bool) -> Self {
        match error.source() {
            Some(deeper) => Self::of(deeper, maybe_sent),
            None => Self { cause: error.to_string(), maybe_sent },
        }
    }
}
