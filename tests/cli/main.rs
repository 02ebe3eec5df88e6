//! The command line, driven as its users drive it.

#[path = "../common/mod.rs"]
mod common;

mod agent_shell;
mod batch;
mod by_hand;
mod check;
mod codes;
mod connections;
mod faults;
mod generated;
mod guard_order;
mod habits;
mod history;
mod limits;
mod manual;
mod names;
mod parts;
mod pause;
mod people;
mod permissions;
mod policy_files;
mod released_stores;
mod server_privacy;
mod servers;
mod size;
mod terminal;
mod tokens;

use common::{Sandbox, text};
use serde_json::Value;

impl Sandbox {
    /// "decision step" for a `simulate` line.
    #[track_caller]
    fn decides(&self, line: &str) -> String {
        let report = self.json(&format!("simulate {line}"));
        format!("{} {}", text(&report["decision"]), text(&report["step"]))
    }

    /// "state source" of a tool.
    #[track_caller]
    fn state(&self, tool: &str) -> String {
        let report = self.json(&format!("simulate {tool}"));
        ["state", "source"].map(|field| report[field].as_str().unwrap_or("none")).join(" ")
    }

    /// The token of a real call that must end with `exit`.
    #[track_caller]
    fn token_for(&self, line: &str, exit: i32) -> String {
        text(&self.run(&format!("--json {line}")).exits(exit).json()["token"])
    }

    #[track_caller]
    fn status(&self, token: &str) -> String {
        text(&self.json(&format!("token inspect {token}"))["status"])
    }

    /// Applies a policy, given without its version line.
    #[track_caller]
    fn apply(&self, policy: &str) -> Value {
        self.write("applied.toml", format!("version = 1\n{policy}"));
        self.json("apply applied.toml --yes --force")
    }

    /// All that a failed save must leave alone.
    fn contents(&self) -> String {
        self.ok("export").stdout + &self.ok("history verify").stdout
    }
}

/// One field of each row of a listing.
fn column(rows: &Value, field: &str) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap_or("none").to_owned()).collect()
}
