//! One request, read in full.

use super::cookies::CookiePolicy;
use super::paths;
use crate::error::{Code, Error, Result};
use crate::model::Secret;
use cookie::Cookie;
use http_body_util::{BodyExt, Limited};
use hyper::Request;
use hyper::body::Incoming;
use hyper::http::{HeaderMap, Method, Uri, header};
use std::net::IpAddr;
use std::time::Duration;

/// Room for a form with a few thousand scopes.
const BODY_BYTES: usize = 256 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct PageRequest {
    pub method: Method,
    pub uri: Uri,
    headers: HeaderMap,
    peer: IpAddr,
    pub cookie_policy: CookiePolicy,
    pub query: Fields,
    pub form: Fields,
}

/// The fields of a query or a form. One that is missing reads as empty.
pub struct Fields(Vec<(String, String)>);

impl Fields {
    fn parse(bytes: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(bytes).into_owned().collect())
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn iter(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.iter()
    }

    pub fn get(&self, name: &'static str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    /// From the field for digits, else the one for a recovery code.
    pub fn code(&self) -> &str {
        Some(self.get("code")).filter(|code| !code.trim().is_empty()).unwrap_or(self.get("recovery"))
    }
}

impl PageRequest {
    pub async fn read(request: Request<Incoming>, peer: IpAddr, cookie_policy: CookiePolicy) -> Result<Self> {
        let (head, body) = request.into_parts();
        let body = tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, BODY_BYTES).collect()).await;
        let body = body
            .map_err(|_| Error::input(Code::TooSlow, "the form took too long to arrive"))?
            .map_err(|_| Error::input(Code::BodyTooLarge, "the form was too large, or was cut off"))?;
        Ok(Self {
            peer,
            cookie_policy,
            query: Fields::parse(head.uri.query().unwrap_or_default().as_bytes()),
            form: Fields::parse(&body.to_bytes()),
            method: head.method,
            uri: head.uri,
            headers: head.headers,
        })
    }

    pub fn is_post(&self) -> bool {
        self.method == Method::POST
    }

    pub fn segment(&self, index: usize) -> &str {
        paths::segments(self.uri.path()).get(index).copied().unwrap_or_default()
    }

    /// Empty if it is there but is not text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap_or_default())
    }

    pub fn cookie(&self, name: &str) -> Option<Secret> {
        // Other programs on this host set cookies too, and not all of theirs are ASCII.
        let lines = self.headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
        let found = lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name);
        found.filter(|cookie| !cookie.value().is_empty()).map(|cookie| Secret::new(cookie.value()))
    }

    /// The visitor's address. A proxy on this machine appends it to `X-Forwarded-For`; earlier entries can be forged.
    pub fn client(&self) -> IpAddr {
        let forwarded = || {
            let line = self.headers.get_all("x-forwarded-for").iter().next_back()?;
            line.to_str().ok()?.rsplit(',').next()?.trim().parse().ok()
        };
        forwarded().filter(|_| self.peer.to_canonical().is_loopback()).unwrap_or(self.peer)
    }
}
