//! `backup`.

use super::shared::{Context, Done, Exit};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The new file. Requests that are open are closed in it
    file: PathBuf,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        cx.with_code(|service, who| service.backup(who, &self.file))?;
        let file = self.file.display().to_string();
        cx.out.show(&serde_json::json!({ "file": file }), &[("Backup", file.clone())]);
        Ok(Exit::Done)
    }
}
