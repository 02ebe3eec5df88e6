//! `enroll`.

use super::{Context, Done, Exit, prompt};
use crate::approval::Authenticator;
use crate::model::Secret;
use crate::os;
use crate::service::{Proof, Service};
use qrcode::{EcLevel, QrCode, render::unicode::Dense1x2};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// Read the password from standard input; then confirm with `enroll --code`
    #[arg(long)]
    password_stdin: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        if self.password_stdin {
            let typed = os::read_text_from(std::io::stdin(), 1 << 20)?;
            let password = Secret::new(typed.trim_end_matches(['\r', '\n']));
            let login = cx.with_code(|service, who| service.begin_enrolment(who, &password))?;
            let fields = [
                ("Authenticator", login.authenticator.otpauth_url.clone()),
                ("Recovery codes", login.recovery_codes.join(" ")),
            ];
            cx.out.show(&login, &fields);
            cx.out.note("confirm with the authenticator's first code: permitctl enroll --code N");
            return Ok(Exit::Done);
        }
        let code = cx.code();
        let (service, who) = cx.service()?;
        match code.map(|code| service.confirm_enrolment(who, &code)) {
            // With nothing to confirm, the code is the one that enrolling again takes.
            Some(Err(error)) if error.code == "not_enrolling" && prompt::is_possible() => interactively(cx)?,
            Some(confirmed) => confirmed?,
            None => interactively(cx)?,
        };
        let (service, who) = cx.service()?;
        let (name, enrolled) = service.enrolment(who)?;
        if cx.out.is_json() {
            cx.out.json(&json!({ "name": name, "enrolled": enrolled }))
        } else {
            cx.out.status(format!("{name} is enrolled."))
        }
        Ok(Exit::Done)
    }
}

/// The confirming code is also the proof for the command that is running.
pub fn interactively(cx: &mut Context) -> anyhow::Result<Proof> {
    prompt::require_terminal("use --password-stdin, then confirm with --code")?;
    let password =
        dialoguer::Password::new().with_prompt("New password").with_confirmation("The same again", "They differ.");
    let password = Secret::new(password.interact()?);
    let login = cx.with_code(|service, who| service.begin_enrolment(who, &password))?;
    show(cx, &login.authenticator)?;
    let proof = prompt::code(cx, Service::confirm_enrolment)?;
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
