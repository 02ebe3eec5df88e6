//! `completions`. The scripts call the program back, so they offer the store's own names.

use super::shared::{Context, Done, Exit};
use clap_complete::env::Shells;

/// A completion script sets this when it runs the program.
pub const VARIABLE: &str = "PERMITCTL_COMPLETE";
pub const SHELLS: [&str; 4] = ["bash", "zsh", "fish", "powershell"];

#[derive(clap::Args)]
pub struct Args {
    /// Your shell
    #[arg(value_parser = SHELLS, ignore_case = true)]
    shell: String,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let script = completion_script(&self.shell.to_lowercase())?;
        if cx.out.is_json() {
            cx.out.json(&serde_json::json!({ "script": script }))
        } else {
            cx.out.raw(script)
        }
        Ok(Exit::Done)
    }
}

pub fn completion_script(shell: &str) -> anyhow::Result<String> {
    if shell == "bash" {
        return Ok(include_str!("completions.bash").to_owned());
    }
    let mut script = Vec::new();
    let shells = Shells::builtins();
    let completer = shells.completer(shell).ok_or_else(|| anyhow::anyhow!("there are no completions for {shell}"))?;
    completer.write_registration(VARIABLE, "permitctl", "permitctl", "permitctl", &mut script)?;
    if shell == "zsh" {
        // Loaded from `fpath`, the file is itself the first completion, which would otherwise offer nothing.
        script.extend(b"if [[ $funcstack[1] == _permitctl ]]; then _clap_dynamic_completer_permitctl; fi\n");
    }
    Ok(String::from_utf8(script)?)
}
