//! HTTP and HTTPS requests to one address. No error names the address, which may hold a secret.

use crate::os::lock;
use data_encoding::BASE64;
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap};
use reqwest::redirect::{Attempt, Policy};
use reqwest::{Method, Response, StatusCode, Url};
use std::sync::Mutex;
use std::time::Duration;

/// Common servers close an idle connection after five seconds. Closing it first keeps a call from racing that.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const MOST_REDIRECTS: usize = 3;

pub(super) struct Client {
    with_redirects: reqwest::Client,
    without_redirects: reqwest::Client,
    /// Where the last redirect led, so that a request which must not be repeated goes straight there.
    url: Mutex<Url>,
}

pub(super) struct Failure {
    pub cause: String,
    pub maybe_sent: bool,
}

impl Client {
    /// `headers` go with every request.
    pub fn new(url: &str, mut headers: HeaderMap) -> Result<Self, String> {
        let mut url = Url::parse(url).map_err(|cause| format!("its URL is not valid: {cause}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("its URL is not an http or https address".to_owned());
        }
        // As a header, the login survives a redirect, and gives way to an `Authorization` of the owner's.
        if !url.username().is_empty() || url.password().is_some() {
            let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
            let basic = format!("Basic {}", BASE64.encode(&percent_decode_str(&login).collect::<Vec<_>>()));
            headers.entry(AUTHORIZATION).or_insert(basic.parse().map_err(|_| "its login is not valid")?);
            let _ = (url.set_username(""), url.set_password(None));
        }
        let tls = tls_config(url.scheme() == "https")?;
        let build = |redirects| {
            let builder = reqwest::Client::builder().user_agent(concat!("permitctl/", env!("CARGO_PKG_VERSION")));
            let builder = builder.default_headers(headers.clone()).tls_backend_preconfigured(tls.clone()).no_proxy();
            let builder = builder.redirect(redirects).referer(false).retry(reqwest::retry::never());
            builder.pool_idle_timeout(IDLE_TIMEOUT).build().map_err(|cause| Failure::from(cause).cause)
        };
        let with_redirects = build(Policy::custom(follow_within_origin))?;
        Ok(Self { with_redirects, without_redirects: build(Policy::none())?, url: url.into() })
    }

    /// Sends a request that is safe to repeat, and follows redirects.
    pub async fn send(&self, method: Method, headers: HeaderMap, body: String) -> Result<Response, Failure> {
        let url = lock(&self.url).clone();
        let response =
            self.with_redirects.request(method.clone(), url.clone()).headers(headers).body(body).send().await?;
        if method == Method::POST && *response.url() != url {
            lock(&self.url).clone_from(response.url());
        }
        Ok(response)
    }

    /// Posts a request exactly once. A redirect is not followed, since the server may have acted before it.
    pub async fn post_once(&self, headers: HeaderMap, body: String) -> Result<Response, Failure> {
        let url = lock(&self.url).clone();
        Ok(self.without_redirects.post(url).headers(headers).body(body).send().await?)
    }
}

/// Follows only redirects that keep the method and the origin, so that no credential goes elsewhere.
fn follow_within_origin(attempt: Attempt) -> reqwest::redirect::Action {
    let keeps_method = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    if !keeps_method || attempt.previous().iter().any(|url| url.origin() != attempt.url().origin()) {
        attempt.stop()
    } else if attempt.previous().len() > MOST_REDIRECTS {
        attempt.error("it redirects in a circle")
    } else {
        attempt.follow()
    }
}

/// Trusts the system's certificates, or those in `SSL_CERT_FILE`. Plain HTTP works on a machine that has none.
fn tls_config(needs_certificates: bool) -> Result<rustls::ClientConfig, String> {
    let mut roots = rustls::RootCertStore::empty();
    if needs_certificates && roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs).0 == 0 {
        return Err("the system's certificates cannot be read".to_owned());
    }
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = rustls::ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions();
    Ok(builder.map_err(|cause| cause.to_string())?.with_root_certificates(roots).with_no_client_auth())
}

impl From<reqwest::Error> for Failure {
    /// Keeps only the innermost cause, which says the most.
    fn from(error: reqwest::Error) -> Self {
        let (maybe_sent, error) = (!error.is_connect(), error.without_url());
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        Self { cause: causes.last().map(ToString::to_string).unwrap_or_default(), maybe_sent }
    }
}
