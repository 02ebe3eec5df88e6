//! What keeps other sites out: headers, the checks on Host and Origin, cookies and form tokens.

use super::visit::Visit;
use crate::error::{Code, Error, Result};
use crate::model::{Digest, Secret};
use cookie::{Cookie, SameSite, time::Duration};
use std::net::SocketAddr;
use subtle::ConstantTimeEq;
use url::{Host, Url};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'; frame-ancestors 'none'";

/// On every response. Browsers heed the last only over https.
pub const HEADERS: [(&str, &str); 9] = [
    ("content-security-policy", POLICY),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-robots-tag", "noindex"),
    ("strict-transport-security", "max-age=31536000"),
];

/// The origins at which these pages are meant to be opened.
pub struct Origins {
    allowed: Vec<Url>,
    is_secure: bool,
}

#[derive(Clone, Copy)]
pub enum Jar {
    Session,
    /// Ties the forms that come before a sign-in to one browser.
    Browser,
    /// The page key, on a host whose cookies reach no other program.
    Key,
}

impl Origins {
    pub fn new(public_url: Option<&str>, bound: SocketAddr) -> Self {
        let mut allowed: Vec<String> = public_url.into_iter().map(str::to_owned).collect();
        if bound.ip().is_loopback() || bound.ip().is_unspecified() {
            allowed.extend(["localhost", "127.0.0.1", "[::1]"].map(|host| format!("http://{host}:{}", bound.port())));
            allowed.push(format!("http://{bound}"));
        }
        Self {
            allowed: allowed.iter().filter_map(|origin| origin.parse().ok()).collect(),
            is_secure: public_url.is_some_and(|url| url.starts_with("https://")),
        }
    }

    fn allows(&self, origin: &str) -> bool {
        origin.parse().is_ok_and(|origin: Url| self.allowed.contains(&origin))
    }

    pub fn check(&self, visit: &Visit) -> Result<()> {
        // Any other name that leads here may be a stranger's, pointed at this address.
        let host = visit.header("host").unwrap_or_default();
        if !["http", "https"].iter().any(|scheme| self.allows(&format!("{scheme}://{host}"))) {
            return Err(Error::refused(Code::WrongHost, "these pages are not served under this address")
                .hint("an owner sets it with: permitctl project set public_url https://HOST"));
        }
        // With no referrer, browsers give our own forms the origin `null`; the form token stands behind both checks.
        let is_ours = visit.header("origin").is_none_or(|origin| origin == "null" || self.allows(origin))
            && visit.header("sec-fetch-site").is_none_or(|site| matches!(site, "same-origin" | "none"));
        if visit.is_post() && !is_ours { Err(foreign_form()) } else { Ok(()) }
    }

    /// Whether a cookie that is set in answer to `visit` reaches only us. Browsers send a host's cookies to all its
    /// ports, but a secure one only to a port that has the host's certificate. Loopback needs no certificate.
    pub fn keeps_cookies_private(&self, visit: &Visit) -> bool {
        let is_remote = |url: &Url| match url.host() {
            Some(Host::Domain(name)) => name.trim_end_matches('.').rsplit('.').next() != Some("localhost"),
            Some(Host::Ipv4(address)) => !address.is_loopback(),
            Some(Host::Ipv6(address)) => !address.is_loopback(),
            None => false,
        };
        let origin = format!("https://{}", visit.header("host").unwrap_or_default());
        self.allows(&origin) && origin.parse().is_ok_and(|url| is_remote(&url))
    }

    /// The prefix keeps a sibling domain from planting the cookie.
    pub fn cookie_name(&self, jar: Jar) -> String {
        let name = match jar {
            Jar::Session => "permitctl-session",
            Jar::Browser => "permitctl-browser",
            Jar::Key => "permitctl-key",
        };
        [if self.is_secure { "__Host-" } else { "" }, name].concat()
    }

    /// A `Set-Cookie` value. With no secret, it removes the cookie.
    pub fn cookie(&self, jar: Jar, secret: Option<&Secret>) -> String {
        let cookie = Cookie::build((self.cookie_name(jar), secret.map_or("", Secret::expose)));
        let cookie = cookie.path("/").http_only(true).same_site(SameSite::Strict).secure(self.is_secure);
        if secret.is_some() { cookie } else { cookie.max_age(Duration::ZERO) }.to_string()
    }
}

/// Only a page served to the holder of the cookie can know it.
pub fn form_token(cookie: &Secret) -> String {
    data_encoding::HEXLOWER.encode(&Digest::of_parts(&[b"form", cookie.expose().as_bytes()]).0)
}

pub fn check_form(visit: &Visit, cookie: Option<&Secret>) -> Result<()> {
    let fits = |cookie| is_same(&form_token(cookie), visit.form.get("csrf"));
    if visit.is_post() && !cookie.is_some_and(fits) { Err(foreign_form()) } else { Ok(()) }
}

pub fn is_same(secret: &str, given: &str) -> bool {
    secret.as_bytes().ct_eq(given.as_bytes()).into()
}

fn foreign_form() -> Error {
    Error::refused(
        Code::ForeignForm,
        "this form is out of date, or did not come from this site, so nothing was changed",
    )
    .hint("open the page again, with cookies allowed")
}
