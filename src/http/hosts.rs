//! The rule for `Host` and `Origin`. It keeps a web page from reaching the listener through a visitor's browser,
//! whether directly or by pointing its own DNS name at this address.

use crate::pages::CookiePolicy;
use hyper::header::{HOST, HeaderMap, ORIGIN};
use url::{Host, Url};

/// How close a `Host` or `Origin` is to this listener, from far to near.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nearness {
    Foreign,
    /// Our own host, or this machine, on another port. That is enough for a request with a key, which no browser adds
    /// by itself. It is not enough for one with a cookie.
    OtherPort,
    Own,
}

/// The addresses under which the listener is meant to be reached.
pub struct OwnAddresses {
    public_url: Option<Url>,
    /// The port, if the listener can be reached on loopback.
    loopback_port: Option<u16>,
}

impl OwnAddresses {
    pub fn new(public_url: Option<&str>, bound: std::net::SocketAddr) -> Self {
        let is_local = bound.ip().is_loopback() || bound.ip().is_unspecified();
        Self {
            public_url: public_url.and_then(|url| url.parse().ok()),
            loopback_port: is_local.then_some(bound.port()),
        }
    }

    /// A `Host` has no scheme, since a proxy may have taken TLS off, so either scheme will do.
    pub fn host(&self, headers: &HeaderMap) -> Nearness {
        let nearness = |scheme| self.nearness(&format!("{scheme}://{}", host_header(headers)));
        nearness("http").max(nearness("https"))
    }

    /// A request with no `Origin` comes from no web page, and counts as our own.
    pub fn origin(&self, headers: &HeaderMap) -> Nearness {
        let origins = headers.get_all(ORIGIN).iter().map(|origin| self.nearness(origin.to_str().unwrap_or_default()));
        origins.min().unwrap_or(Nearness::Own)
    }

    /// Browsers send a host's cookies to all its ports, but a secure one only to a port that has the host's
    /// certificate. On loopback they ask for no certificate.
    pub fn cookie_policy(&self, headers: &HeaderMap) -> CookiePolicy {
        let secure_url = self.public_url.as_ref().filter(|url| url.scheme() == "https");
        let asked = format!("https://{}", host_header(headers)).parse::<Url>().ok();
        let is_under_localhost =
            |url: &Url| url.domain().is_some_and(|name| name.trim_end_matches('.').ends_with(".localhost"));
        let is_private =
            secure_url.is_some_and(|url| asked.as_ref() == Some(url) && !is_loopback(url) && !is_under_localhost(url));
        CookiePolicy { is_secure: secure_url.is_some(), is_private }
    }

    fn nearness(&self, origin: &str) -> Nearness {
        // Anything beyond a scheme, a host and a port, such as a login, makes it no origin at all.
        let is_origin = |url: &Url| url.as_str().strip_suffix('/') == Some(&url.origin().ascii_serialization());
        let Some(url) = origin.parse().ok().filter(is_origin) else { return Nearness::Foreign };
        let public =
            self.public_url.as_ref().filter(|public| (public.scheme(), public.host()) == (url.scheme(), url.host()));
        let is_own_port = url.scheme() == "http" && url.port_or_known_default() == self.loopback_port;
        if public.is_some_and(|public| public.port() == url.port()) || (is_loopback(&url) && is_own_port) {
            Nearness::Own
        } else if public.is_some() || is_loopback(&url) {
            Nearness::OtherPort
        } else {
            Nearness::Foreign
        }
    }
}

fn host_header(headers: &HeaderMap) -> &str {
    headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default()
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name.trim_end_matches('.') == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
