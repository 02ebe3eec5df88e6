//! `enroll`.

use super::shared::{Context, Done, Exit, enroll_interactively, prompt};
use crate::error::Code;
use crate::model::Secret;
use crate::os;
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
            Some(Err(error)) if error.code == Code::NotEnrolling && prompt::is_possible() => enroll_interactively(cx)?,
            Some(confirmed) => confirmed?,
            None => enroll_interactively(cx)?,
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
