//! Getting an authenticator code from the person at the terminal, and enrolling them if they have none.

use super::context::Context;
use super::prompt::{confirm, require_terminal, text};
use crate::approval::Authenticator;
use crate::error::{Code, Error, Result};
use crate::model::Secret;
use crate::service::{Proof, Service, Who};
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};

impl Context {
    /// As [`Service::with_code`], but on a terminal it asks for a code that is not given, or offers to enrol.
    pub fn with_code<T>(&mut self, work: impl Fn(&mut Service, &Who) -> Result<T>) -> anyhow::Result<T> {
        let given = self.code().unwrap_or_default();
        let (service, who) = self.service()?;
        let lacking = match service.with_code(who, &given, &work) {
            Err(error) if matches!(error.code, Code::CodeRequired | Code::NotEnrolled) => error,
            done => return Ok(done?),
        };
        let proof = match lacking.code {
            // Some agents run their commands on a terminal, and must be refused there too.
            _ if self.out.is_for_model || require_terminal("").is_err() => return Err(lacking.into()),
            Code::CodeRequired => ask_for_code(self, Service::verify_code)?,
            _ => {
                self.out.note(&lacking.message);
                if !confirm("Enrol now?", "")? {
                    return Err(lacking.into());
                }
                enroll_interactively(self)?
            }
        };
        let (service, who) = self.service()?;
        who.proof = proof;
        Ok(work(service, who)?)
    }
}

/// Asks until `check` takes a code, or fails for a reason other than a wrong code.
fn ask_for_code(cx: &mut Context, check: impl Fn(&mut Service, &Who, &str) -> Result<Proof>) -> anyhow::Result<Proof> {
    loop {
        let typed = text("Code from your authenticator")?;
        if typed.trim().is_empty() {
            return Err(Error::refused(Code::CodeRequired, "no code was given, so nothing was saved").into());
        }
        let (service, who) = cx.service()?;
        match check(service, who, &typed) {
            Err(error) if error.code == Code::WrongCode => cx.out.status(error.to_string()),
            checked => return Ok(checked?),
        }
    }
}

/// The confirming code is also the proof for the command that is running.
pub fn enroll_interactively(cx: &mut Context) -> anyhow::Result<Proof> {
    require_terminal("use --password-stdin, then confirm with --code")?;
    let password =
        dialoguer::Password::new().with_prompt("New password").with_confirmation("The same again", "They differ.");
    let password = Secret::new(password.interact()?);
    let login = cx.with_code(|service, who| service.begin_enrolment(who, &password))?;
    show(cx, &login.authenticator)?;
    let proof = ask_for_code(cx, Service::confirm_enrolment)?;
    cx.out.status("Keep these recovery codes. Each works once, wherever a code does:");
    for code in &login.recovery_codes {
        cx.out.status(format!("  {code}"));
    }
    Ok(proof)
}

fn show(cx: &mut Context, authenticator: &Authenticator) -> anyhow::Result<()> {
    let code = QrCode::with_error_correction_level(&authenticator.otpauth_url, EcLevel::L)?;
    // Most terminals are light on dark, so the light squares are the ones to draw.
    let picture = code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    cx.out.status_lines(&picture);
    cx.out.status("Scan this with an authenticator app, or type in the key:");
    cx.out.status(format!("  {}", authenticator.setup_key));
    Ok(())
}
