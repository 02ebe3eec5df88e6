//! Every address, and who may open it.

use super::context::Context;
use super::render::Reply;
use super::workers::Lane;
use super::{connection, enroll, requests, sign_in};
use crate::approval::TokenText;
use crate::error::Result;
use crate::service::pages::Session;
use axum::http::{Method, Uri};

#[derive(Clone, Copy)]
pub enum Route {
    Asset {
        media_type: &'static str,
        text: &'static str,
    },
    Open(fn(&mut Context) -> Result<Reply>),
    /// Open too, and it hashes a password.
    Password(fn(&mut Context) -> Result<Reply>),
    SignedIn(fn(&mut Context, &Session) -> Result<Reply>),
    SignOut,
    Missing,
}

impl Route {
    /// Only a POST changes anything.
    pub fn of(method: &Method, path: &str) -> Self {
        let method = if method == Method::HEAD { "GET" } else { method.as_str() };
        match (method, segments(path).as_slice()) {
            ("GET", ["style.css"]) => Self::asset("text/css; charset=utf-8", include_str!("assets/style.css")),
            ("GET", ["key.js"]) => Self::asset("text/javascript; charset=utf-8", include_str!("assets/key.js")),
            ("GET", ["icon.svg"]) => Self::asset("image/svg+xml", include_str!("assets/icon.svg")),
            ("GET", ["sign-in"]) => Self::Open(sign_in::show),
            ("POST", ["sign-in"]) => Self::Password(sign_in::submit),
            ("POST", ["sign-out"]) => Self::SignOut,
            ("GET", ["enroll", _]) => Self::Open(enroll::show),
            ("POST", ["enroll", _]) => Self::Password(enroll::choose_password),
            ("POST", ["enroll", _, "confirm"]) => Self::Open(enroll::confirm),
            ("GET", [""]) => Self::SignedIn(requests::waiting),
            ("GET", ["connect", "approve", _]) => Self::SignedIn(requests::show),
            ("POST", ["connect", "approve", _]) => Self::SignedIn(requests::decide),
            // A connection is named in the query: in a path, a name such as `..` would not survive the browser.
            ("GET", ["connections"]) => Self::SignedIn(connection::list),
            ("GET", ["connection"]) => Self::SignedIn(connection::show),
            ("POST", ["connection"]) => Self::SignedIn(connection::save),
            ("GET", ["connection", "history"]) => Self::SignedIn(connection::history),
            ("POST", ["connection", "disconnect"]) => Self::SignedIn(connection::disconnect),
            _ => Self::Missing,
        }
    }

    fn asset(media_type: &'static str, text: &'static str) -> Self {
        Self::Asset { media_type, text }
    }

    pub fn lane(self) -> Lane {
        if matches!(self, Self::Password(_)) { Lane::Hashing } else { Lane::Quick }
    }
}

pub fn segments(path: &str) -> Vec<&str> {
    path.split('/').skip(1).collect()
}

/// The token in an approval link. Unlike the command line, the pages take no mere start of one.
pub fn token_in(address: &str) -> Option<TokenText> {
    address.strip_prefix("/connect/approve/")?.parse().ok().filter(TokenText::is_whole)
}

/// Where to go after signing in: `wanted` if it is one of our own pages, else home.
pub fn destination(wanted: &str) -> &str {
    let is_plain = wanted.starts_with('/') && wanted.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let is_page = |uri: Uri| matches!(Route::of(&Method::GET, uri.path()), Route::SignedIn(_));
    if is_plain && wanted.parse().is_ok_and(is_page) { wanted } else { "/" }
}

/// A path with a query.
pub fn address(path: &str, query: &[(&str, &str)]) -> String {
    format!("{path}?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish())
}
