//! The page of an invitation: a password, then an authenticator, then the recovery codes.

use super::context::Context;
use super::render::{Layout, Problem, Reply};
use crate::approval::{Authenticator, PASSWORD_LENGTH};
use crate::error::{Code, Error, Result};
use crate::model::Secret;
use crate::os;
use crate::service::pages::InvitationView;
use askama::Template;
use qrcode::{Color, EcLevel, QrCode};

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "enroll_password.html")]
struct PasswordStep<'a> {
    layout: Layout,
    address: String,
    view: &'a InvitationView,
    shortest: usize,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "enroll_code.html")]
struct CodeStep<'a> {
    layout: Layout,
    address: String,
    authenticator: &'a Authenticator,
    picture: Picture,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(config = "src/pages/askama.toml", path = "enroll_done.html")]
struct Done {
    layout: Layout,
    recovery_codes: Vec<String>,
}

/// A QR code, as the side of an SVG and the path of its dark squares.
struct Picture {
    side: usize,
    path: String,
}

impl Picture {
    const MARGIN: usize = 4;

    fn of(text: &str) -> Result<Self> {
        let code = QrCode::with_error_correction_level(text, EcLevel::L)
            .map_err(|cause| Error::failed(Code::PageFailed, cause.to_string()))?;
        let width = code.width();
        let dark = code.into_colors().into_iter().enumerate().filter(|(_, colour)| *colour == Color::Dark);
        let square = |(at, _)| format!("M{} {}h1v1h-1z", at % width + Self::MARGIN, at / width + Self::MARGIN);
        Ok(Self { side: width + 2 * Self::MARGIN, path: dark.map(square).collect() })
    }
}

fn link(cx: &Context) -> Secret {
    Secret::new(cx.request.segment(1))
}

fn address(cx: &Context) -> String {
    format!("/enroll/{}", cx.request.segment(1))
}

fn step(cx: &mut Context, start_over: bool, problem: Option<&Problem>) -> Result<Reply> {
    let ((layout, browser), address) = (cx.anonymous()?, address(cx));
    let view = &cx.service.invitation(&link(cx), &browser)?;
    match &view.authenticator {
        Some(authenticator) if !start_over => {
            let picture = Picture::of(&authenticator.otpauth_url)?;
            Reply::form(&CodeStep { layout, address, authenticator, picture, problem }, problem)
        }
        _ => Reply::form(&PasswordStep { layout, address, view, shortest: *PASSWORD_LENGTH.start(), problem }, problem),
    }
}

pub fn show(cx: &mut Context) -> Result<Reply> {
    step(cx, cx.request.query.get("step") == "password", None)
}

pub fn choose_password(cx: &mut Context) -> Result<Reply> {
    let (fields, browser) = (&cx.request.form, cx.anonymous()?.1);
    let chosen = if fields.get("password") == fields.get("again") {
        cx.service.begin_invited(&link(cx), &browser, &Secret::new(fields.get("password")))
    } else {
        Err(Error::input(Code::PasswordsDiffer, "the two passwords differ").hint("type the same one twice"))
    };
    match chosen {
        Ok(()) => Ok(Reply::redirect(&address(cx))),
        Err(error) => step(cx, true, Some(&Problem::of(error)?)),
    }
}

pub fn confirm(cx: &mut Context) -> Result<Reply> {
    let browser = cx.anonymous()?.1;
    match cx.service.confirm_invited(&os::account(), &link(cx), &browser, cx.request.form.code()) {
        Ok((session, recovery_codes)) => {
            cx.switch_session(Some(&session))?;
            Reply::page(&Done { layout: cx.layout(), recovery_codes })
        }
        Err(error) => step(cx, false, Some(&Problem::of(error)?)),
    }
}
