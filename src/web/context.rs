//! What a page works with: the store, the request and its cookies.

use super::protect::{self, Jar, Origins};
use super::render::{self, Frame, Reply};
use super::routes::Route;
use super::visit::Visit;
use super::{Site, sign_in};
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
        let reply = self.dispatch(route).unwrap_or_else(|error| render::failure(self.frame(), &error));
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
                let Some((session, cookie)) = self.session()? else {
                    return sign_in::instead(self);
                };
                self.frame = Frame { person: Some(session.person().clone()), csrf: protect::form_token(&cookie) };
                protect::check_form(self.visit, Some(&cookie))?;
                page(self, &session)
            }
            Route::Asset { .. } | Route::Missing => Err(render::no_page()),
        }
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
        Ok((Frame { person: None, csrf: protect::form_token(&secret) }, secret))
    }

    /// Ends any session that the browser has, and gives it the new one.
    pub fn switch_session(&mut self, secret: Option<&Secret>) -> Result<()> {
        if let Some((old, _)) = self.session()? {
            self.service.sign_out(&old)?;
        }
        self.set_cookie(Jar::Session, secret);
        Ok(())
    }

    fn cookie(&self, jar: Jar) -> Option<Secret> {
        self.visit.cookie(&self.origins.cookie_name(jar))
    }

    fn set_cookie(&mut self, jar: Jar, secret: Option<&Secret>) {
        self.new_cookies.push(self.origins.cookie(jar, secret));
    }
}
