//! `apply`, `export` and `schema`.

use super::args::Confirmed;
use super::output::Format;
use super::{Context, Done, Exit, check, diff};
use crate::analysis::decision_changes;
use crate::error::Error;
use crate::policy::Reach;
use crate::policy_file::{self, Depth};
use crate::service::Applying;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The policy file
    #[arg(default_value = policy_file::DEFAULT_NAME)]
    file: PathBuf,
    /// Remove nothing that the file leaves out
    #[arg(long)]
    merge: bool,
    /// Also loosen states that were set by hand, such as an emergency off
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    how: Confirmed,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        cx.refuse_policy_flag()?;
        let checked = policy_file::read(&self.file, Depth::Everything)?;
        check::show_aside(&mut cx.out, &checked);
        let proposal = checked.into_proposal().map_err(|error| match cx.out.is_json() {
            true => error,
            false => Error::input(error.code, "the file has errors, so nothing was saved"),
        })?;
        if cx.out.format == Format::Table && !self.how.yes {
            let (service, who) = cx.service()?;
            let (_, stored) = service.policy(who, &Reach::All)?;
            diff::show_decisions(&mut cx.out, &decision_changes(&stored, &proposal.over(&stored, self.merge)?));
        }
        let how = Applying { merge: self.merge, force: self.force };
        let done = cx.save_confirmed(self.how, |service, who, commit| service.apply(who, &proposal, how, commit));
        super::context::leave(proposal);
        done
    }
}

pub fn export(cx: &mut Context) -> Done {
    let text = policy_file::print(&cx.policy(&Reach::All)?);
    if cx.out.is_json() {
        cx.out.json(&toml::from_str::<toml::Table>(&text)?)
    } else {
        cx.out.raw(text)
    }
    Ok(Exit::Done)
}

pub fn schema(cx: &mut Context) -> Done {
    cx.out.raw(format!("{:#}\n", policy_file::schema()));
    Ok(Exit::Done)
}
