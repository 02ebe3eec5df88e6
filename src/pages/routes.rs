//! Every address, and who may open it.

use super::context::Context;
use super::paths::segments;
use super::render::{self, Problem, Reply};
use super::workers::Queue;
use super::{approval, confirm, connection, enroll, sign_in};
use crate::error::Result;
use crate::service::pages::Session;
use hyper::http::Method;

#[derive(Clone, Copy)]
pub enum Route {
    Asset {
        media_type: &'static str,
        text: &'static str,
    },
    /// Needs no sign-in.
    Open(fn(&mut Context) -> Result<Reply>),
    /// Needs no sign-in, and hashes a password.
    Password(fn(&mut Context) -> Result<Reply>),
    SignedIn(fn(&mut Context, &Session) -> Result<Reply>),
    SignOut,
    Missing,
}

impl Route {
    /// No route but a POST changes anything.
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
            ("GET", [""]) => Self::SignedIn(approval::waiting),
            ("GET", ["connect", "approve", _]) => Self::SignedIn(approval::show),
            ("POST", ["connect", "approve", _]) => Self::SignedIn(approval::decide),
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

    pub fn queue(self) -> Queue {
        if matches!(self, Self::Password(_)) { Queue::Hashing } else { Queue::Quick }
    }

    /// Every page is reached through here, so none can forget to check the session, the form token or the page key.
    pub fn follow(self, cx: &mut Context) -> Result<Reply> {
        match self {
            Self::Open(page) | Self::Password(page) => cx.check_anonymous_form().and_then(|()| page(cx)),
            Self::SignedIn(page) => {
                let Some(mut session) = cx.signed_in()? else { return sign_in::in_place_of_page(cx) };
                if cx.shows_key(&session) {
                    cx.give_key(&session);
                } else if cx.request.is_post() {
                    // Any local program may have been sent the cookie, so the cookie alone changes nothing.
                    let code = cx.request.form.code();
                    if code.trim().is_empty() {
                        return confirm::page(cx, None);
                    }
                    if let Err(error) = cx.service.confirm_session(&mut session, code) {
                        return confirm::page(cx, Some(&Problem::of(error)?));
                    }
                    cx.give_key(&session);
                }
                cx.load_pauses(&session)?;
                page(cx, &session)
            }
            Self::SignOut => match cx.signed_in()? {
                Some(_) => cx.switch_session(None).map(|()| Reply::redirect("/sign-in")),
                None => sign_in::in_place_of_page(cx),
            },
            Self::Asset { media_type, text } => Ok(Reply::text(media_type, text.to_owned())),
            Self::Missing => Err(render::no_page()),
        }
    }
}
