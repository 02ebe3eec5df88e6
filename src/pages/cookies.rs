//! The pages' cookies, and the form tokens that are made from them.

use crate::model::{Digest, Secret};
use cookie::{Cookie, SameSite, time::Duration};
use subtle::ConstantTimeEq;

/// How far the address of a request lets its cookies be protected.
#[derive(Clone, Copy)]
pub struct CookiePolicy {
    /// The `public_url` is https.
    pub is_secure: bool,
    /// The browser sends a cookie that is set now to no other program.
    pub is_private: bool,
}

#[derive(Clone, Copy)]
pub enum CookieKind {
    Session,
    /// Ties the forms that come before a sign-in to one browser.
    Browser,
    /// The page key. It is set only where cookies are private.
    Key,
}

impl CookiePolicy {
    /// The prefix `__Host-` keeps a sibling domain from planting the cookie.
    pub fn name(self, kind: CookieKind) -> String {
        let name = match kind {
            CookieKind::Session => "permitctl-session",
            CookieKind::Browser => "permitctl-browser",
            CookieKind::Key => "permitctl-key",
        };
        [if self.is_secure { "__Host-" } else { "" }, name].concat()
    }

    /// A `Set-Cookie` value. With no secret, it removes the cookie.
    pub fn header(self, kind: CookieKind, secret: Option<&Secret>) -> String {
        let cookie = Cookie::build((self.name(kind), secret.map_or("", Secret::expose)));
        let cookie = cookie.path("/").http_only(true).same_site(SameSite::Strict).secure(self.is_secure);
        if secret.is_some() { cookie } else { cookie.max_age(Duration::ZERO) }.to_string()
    }
}

/// The token that forms carry. Another site cannot know it, since it cannot read the cookie.
pub fn form_token(cookie: &Secret) -> String {
    data_encoding::HEXLOWER.encode(&Digest::of_parts(&[b"form", cookie.expose().as_bytes()]).0)
}

/// Compares in constant time.
pub fn is_same(secret: &str, given: &str) -> bool {
    secret.as_bytes().ct_eq(given.as_bytes()).into()
}
