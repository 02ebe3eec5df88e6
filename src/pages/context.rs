//! What a page works with: the store, the request and its cookies.

use super::cookies::{self, CookieKind};
use super::render::{self, Layout, Reply};
use super::request::PageRequest;
use super::throttle::Throttle;
use crate::error::{Code, Error, Result};
use crate::model::Secret;
use crate::os;
use crate::service::Service;
use crate::service::pages::Session;
use hyper::http::header;

/// What one listener's pages keep between requests.
pub struct Site {
    pub throttle: Throttle,
    /// Ties page keys to this listener, so that a program which takes over the port later can use none of them.
    pub salt: [u8; 32],
}

pub struct Context<'a> {
    pub site: &'a Site,
    pub service: &'a mut Service,
    pub request: &'a PageRequest,
    layout: Layout,
    new_cookies: Vec<String>,
}

pub fn foreign_form() -> Error {
    Error::refused(
        Code::ForeignForm,
        "this form is out of date, or did not come from this site, so nothing was changed",
    )
    .hint("open the page again, with cookies allowed")
}

impl<'a> Context<'a> {
    pub fn new(site: &'a Site, service: &'a mut Service, request: &'a PageRequest) -> Self {
        Self { site, service, request, layout: Layout::default(), new_cookies: Vec::new() }
    }

    /// Turns an error into its page, and adds any new cookies and the page key to the reply.
    pub fn finish(self, reply: Result<Reply>) -> Reply {
        let reply = reply.unwrap_or_else(|error| {
            // An error page has no form, so after a POST it has no use for the key.
            let key = if self.request.is_post() { String::new() } else { self.layout.key.clone() };
            render::failure(Layout { key, ..self.layout() }, &error)
        });
        let reply = self.with_key_in_location(reply);
        self.new_cookies.iter().fold(reply, |reply, cookie| reply.with(header::SET_COOKIE, cookie))
    }

    pub fn check_anonymous_form(&self) -> Result<()> {
        self.check_form(self.cookie(CookieKind::Browser).as_ref())
    }

    /// A POST must carry the form token of `cookie`.
    fn check_form(&self, cookie: Option<&Secret>) -> Result<()> {
        let fits = |cookie| cookies::is_same(&cookies::form_token(cookie), self.request.form.get("csrf"));
        if self.request.is_post() && !cookie.is_some_and(fits) { Err(foreign_form()) } else { Ok(()) }
    }

    /// Makes the page show the pauses in the person's projects.
    pub fn load_pauses(&mut self, session: &Session) -> Result<()> {
        self.layout.pauses = self.service.pauses_everywhere(&session.who(None))?;
        Ok(())
    }

    /// The session, once the form's token is checked against it.
    pub fn signed_in(&mut self) -> Result<Option<Session>> {
        let Some((session, cookie)) = self.session()? else { return Ok(None) };
        let (person, csrf) = (Some(session.person().clone()), cookies::form_token(&cookie));
        self.layout = Layout { person, csrf, ..Layout::default() };
        self.check_form(Some(&cookie))?;
        Ok(Some(session))
    }

    /// Whether the request has the page key, which only the browser that gave a code was told.
    pub fn shows_key(&self, session: &Session) -> bool {
        let fields = if self.request.is_post() { &self.request.form } else { &self.request.query };
        cookies::is_same(session.key(&self.site.salt).expose(), fields.get("key"))
            || self
                .cookie(CookieKind::Key)
                .is_some_and(|given| cookies::is_same(session.key(b"").expose(), given.expose()))
    }

    /// The key goes into a cookie where that is safe. Elsewhere the page carries it, and a script keeps it in the
    /// browser's storage, which other ports cannot read.
    pub fn give_key(&mut self, session: &Session) {
        if !self.request.cookie_policy.is_private {
            self.layout.key = session.key(&self.site.salt).expose().to_owned();
        } else if self.request.is_post() {
            self.set_cookie(CookieKind::Key, Some(&session.key(b"")));
        }
    }

    /// Hands the page key on to the page that a redirect leads to.
    fn with_key_in_location(&self, mut reply: Reply) -> Reply {
        let location = reply.headers.get(header::LOCATION).and_then(|location| location.to_str().ok());
        let Some(location) = location.filter(|_| !self.layout.key.is_empty()) else { return reply };
        let (path, query) = location.split_once('?').unwrap_or((location, ""));
        let others = query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("key="));
        let location =
            format!("{path}?{}key={}", String::from_iter(others.flat_map(|pair| [pair, "&"])), self.layout.key);
        reply.headers.remove(header::LOCATION);
        reply.with(header::LOCATION, &location)
    }

    pub fn session(&mut self) -> Result<Option<(Session, Secret)>> {
        let Some(cookie) = self.cookie(CookieKind::Session) else {
            return Ok(None);
        };
        Ok(self.service.session(&os::account(), &cookie)?.zip(Some(cookie)))
    }

    pub fn layout(&self) -> Layout {
        self.layout.clone()
    }

    /// For a form that comes before a sign-in: its layout, and the browser's secret. A browser with none gets one.
    pub fn anonymous(&mut self) -> Result<(Layout, Secret)> {
        let secret = match self.cookie(CookieKind::Browser) {
            Some(secret) => secret,
            None => {
                let secret = Secret::new(data_encoding::HEXLOWER.encode(&os::random::<32>()?));
                self.set_cookie(CookieKind::Browser, Some(&secret));
                secret
            }
        };
        Ok((Layout { csrf: cookies::form_token(&secret), ..Layout::default() }, secret))
    }

    /// Ends any session that the browser has, and gives it the new one.
    pub fn switch_session(&mut self, secret: Option<&Secret>) -> Result<()> {
        if let Some((old, _)) = self.session()? {
            self.service.sign_out(&old)?;
        }
        self.set_cookie(CookieKind::Session, secret);
        if let Some(new) = secret.map(|secret| self.service.session(&os::account(), secret)).transpose()?.flatten() {
            self.give_key(&new);
        }
        Ok(())
    }

    fn cookie(&self, kind: CookieKind) -> Option<Secret> {
        self.request.cookie(&self.request.cookie_policy.name(kind))
    }

    fn set_cookie(&mut self, kind: CookieKind, secret: Option<&Secret>) {
        self.new_cookies.push(self.request.cookie_policy.header(kind, secret));
    }
}
