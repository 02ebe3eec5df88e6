//! What a page works with: the store, the request and its cookies.

use super::protect::{self, Jar, Origins};
use super::render::{self, Frame, Problem, Reply};
use super::routes::Route;
use super::visit::Visit;
use super::{Site, confirm, sign_in};
use crate::error::Result;
use crate::model::Secret;
use crate::os;
use crate::service::Service;
use crate::service::pages::Session;
use axum::http::header;

pub struct Context<'a> {
    pub site: &'a Site,
    pub service: &'a mut Service,
    pub visit: &'a Visit,
    origins: Origins,
    frame: Frame,
    new_cookies: Vec<String>,
}

impl<'a> Context<'a> {
    pub fn enter(site: &'a Site, service: &'a mut Service, visit: &'a Visit) -> Result<Self> {
        let origins = Origins::new(service.public_url()?.as_deref(), site.address);
        origins.check(visit)?;
        Ok(Self { site, service, visit, origins, frame: Frame::default(), new_cookies: Vec::new() })
    }

    pub fn follow(mut self, route: Route) -> Reply {
        let reply = self.dispatch(route).unwrap_or_else(|error| {
            // An error page has no form, so after a POST it has no use for the key.
            let key = if self.visit.is_post() { String::new() } else { self.frame.key.clone() };
            render::failure(Frame { key, ..self.frame() }, &error)
        });
        let reply = self.with_key_in_location(reply);
        self.new_cookies.iter().fold(reply, |reply, cookie| reply.with(header::SET_COOKIE, cookie))
    }

    /// No page is reached without passing here, so none can forget the session or the form token.
    fn dispatch(&mut self, route: Route) -> Result<Reply> {
        match route {
            Route::Open(page) | Route::Password(page) => {
                protect::check_form(self.visit, self.cookie(Jar::Browser).as_ref())?;
                page(self)
            }
            Route::SignedIn(page) => {
                let Some(mut session) = self.signed_in()? else { return sign_in::instead(self) };
                if self.shows_key(&session) {
                    self.give_key(&session);
                } else if self.visit.is_post() {
                    // Any local program may have been sent the cookie, so the cookie alone changes nothing.
                    let code = self.visit.form.code();
                    if code.trim().is_empty() {
                        return confirm::page(self, None);
                    }
                    if let Err(error) = self.service.confirm_session(&mut session, code) {
                        return confirm::page(self, Some(&Problem::of(error)?));
                    }
                    self.give_key(&session);
                }
                self.frame.pauses = self.service.pauses_everywhere(&session.who(None))?;
                page(self, &session)
            }
            Route::SignOut => match self.signed_in()? {
                Some(_) => self.switch_session(None).map(|()| Reply::redirect("/sign-in")),
                None => sign_in::instead(self),
            },
            Route::Asset { .. } | Route::Missing => Err(render::no_page()),
        }
    }

    /// The session, once the form's token is checked against it.
    fn signed_in(&mut self) -> Result<Option<Session>> {
        let Some((session, cookie)) = self.session()? else { return Ok(None) };
        let (person, csrf) = (Some(session.person().clone()), protect::form_token(&cookie));
        self.frame = Frame { person, csrf, ..Frame::default() };
        protect::check_form(self.visit, Some(&cookie))?;
        Ok(Some(session))
    }

    /// Whether the request has the page key, which only the browser that gave a code was told.
    fn shows_key(&self, session: &Session) -> bool {
        let fields = if self.visit.is_post() { &self.visit.form } else { &self.visit.query };
        protect::is_same(session.key(&self.site.salt).expose(), fields.get("key"))
            || self.cookie(Jar::Key).is_some_and(|given| protect::is_same(session.key(b"").expose(), given.expose()))
    }

    /// The key goes into a cookie where that is safe. Elsewhere the page carries it, and a script keeps it in the
    /// browser's storage, which other ports cannot read.
    fn give_key(&mut self, session: &Session) {
        if !self.origins.keeps_cookies_private(self.visit) {
            self.frame.key = session.key(&self.site.salt).expose().to_owned();
        } else if self.visit.is_post() {
            self.set_cookie(Jar::Key, Some(&session.key(b"")));
        }
    }

    /// Hands the page key on to the page that a redirect leads to.
    fn with_key_in_location(&self, mut reply: Reply) -> Reply {
        let location = reply.headers.get(header::LOCATION).and_then(|location| location.to_str().ok());
        let Some(location) = location.filter(|_| !self.frame.key.is_empty()) else { return reply };
        let (path, query) = location.split_once('?').unwrap_or((location, ""));
        let others = query.split('&').filter(|pair| !pair.is_empty() && !pair.starts_with("key="));
        let location =
            format!("{path}?{}key={}", String::from_iter(others.flat_map(|pair| [pair, "&"])), self.frame.key);
        reply.headers.remove(header::LOCATION);
        reply.with(header::LOCATION, &location)
    }

    pub fn session(&mut self) -> Result<Option<(Session, Secret)>> {
        let Some(cookie) = self.cookie(Jar::Session) else {
            return Ok(None);
        };
        Ok(self.service.session(&os::account(), &cookie)?.zip(Some(cookie)))
    }

    pub fn frame(&self) -> Frame {
        self.frame.clone()
    }

    /// For a form that comes before a sign-in: its frame, and the browser's secret, made now if it has none.
    pub fn stranger(&mut self) -> Result<(Frame, Secret)> {
        let secret = match self.cookie(Jar::Browser) {
            Some(secret) => secret,
            None => {
                let secret = Secret::new(data_encoding::HEXLOWER.encode(&os::random::<32>()?));
                self.set_cookie(Jar::Browser, Some(&secret));
                secret
            }
        };
        Ok((Frame { csrf: protect::form_token(&secret), ..Frame::default() }, secret))
    }

    /// Ends any session that the browser has, and gives it the new one.
    pub fn switch_session(&mut self, secret: Option<&Secret>) -> Result<()> {
        if let Some((old, _)) = self.session()? {
            self.service.sign_out(&old)?;
        }
        self.set_cookie(Jar::Session, secret);
        if let Some(new) = secret.map(|secret| self.service.session(&os::account(), secret)).transpose()?.flatten() {
            self.give_key(&new);
        }
        Ok(())
    }

    fn cookie(&self, jar: Jar) -> Option<Secret> {
        self.visit.cookie(&self.origins.cookie_name(jar))
    }

    fn set_cookie(&mut self, jar: Jar, secret: Option<&Secret>) {
        self.new_cookies.push(self.origins.cookie(jar, secret));
    }
}
