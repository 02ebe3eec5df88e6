//! `apply`, `export` and `schema`.

use super::shared::{Confirmed, Context, Done, Exit, Format};
use super::{check, diff};
use crate::error::Error;
use crate::model::Role;
use crate::policy_file::{self, Depth};
use crate::service::ApplyOptions;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The policy file
    #[arg(default_value = policy_file::DEFAULT_NAME)]
    file: PathBuf,
    /// Keep all that the file leaves out, then check and test the merged policy
    #[arg(long)]
    merge: bool,
    /// Also loosen what was tightened by hand, such as an emergency off or a forbid
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    how: Confirmed,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        cx.refuse_policy_flag()?;
        let checked = policy_file::read(&self.file, if self.merge { Depth::Fragment } else { Depth::Everything })?;
        check::show_aside(&mut cx.out, &checked);
        let proposal = checked.into_proposal().map_err(|error| match cx.out.is_json() {
            true => error,
            false => Error::input(error.code, "the file has errors, so nothing was saved"),
        })?;
        if cx.out.format == Format::Table && !self.how.yes {
            let (service, who) = cx.service()?;
            let review = service.diff(who, &proposal, self.merge)?;
            diff::show_decisions(&mut cx.out, &review.diff.decisions);
            diff::show_examples(&mut cx.out, &review);
        }
        let how = ApplyOptions { merge: self.merge, force: self.force };
        cx.save_confirmed(self.how, |service, who, commit| service.apply(who, &proposal, how, commit))
    }
}

pub fn export(cx: &mut Context) -> Done {
    let config = cx.config()?;
    let mut text = policy_file::print(&config);
    if config.policy.servers().next().is_some() && cx.role()?.is_some_and(|role| role != Role::Owner) {
        const OMITTED: &str = "only owners see how servers are reached, so their commands and URLs are left out";
        text += &format!("\n# This is not the whole policy: {OMITTED}.\n");
        cx.out.note(OMITTED);
    }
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
