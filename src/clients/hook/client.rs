//! The clients that have a hook, and where each keeps its settings.

use crate::model::keyword;
use std::path::{Path, PathBuf};

keyword! {
    CodingClient, "client", UnknownClient {
        ClaudeCode = "claude-code", Codex = "codex", Gemini = "gemini", Copilot = "copilot", Cursor = "cursor",
    }
}

impl CodingClient {
    /// The folder of the user's settings. `variable` looks one up in the environment, where most clients let it be moved.
    pub fn folder(self, home: &Path, variable: impl Fn(&str) -> Option<PathBuf>) -> PathBuf {
        match self {
            Self::ClaudeCode => variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude")),
            Self::Codex => variable("CODEX_HOME").unwrap_or_else(|| home.join(".codex")),
            Self::Gemini => variable("GEMINI_CLI_HOME").as_deref().unwrap_or(home).join(".gemini"),
            Self::Copilot => variable("COPILOT_HOME").unwrap_or_else(|| home.join(".copilot")),
            Self::Cursor => home.join(".cursor"),
        }
    }

    /// The file in that folder that holds the hook.
    pub fn hook_file(self) -> &'static str {
        match self {
            Self::ClaudeCode | Self::Gemini => "settings.json",
            Self::Codex | Self::Cursor => "hooks.json",
            Self::Copilot => "hooks/permitctl.json",
        }
    }

    /// What in that folder can remove the hook, switch it off or change its answer.
    pub fn controlling_files(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &["settings.json", "settings.local.json"],
            Self::Codex => &["hooks.json", "config.toml"],
            Self::Gemini => &["settings.json"],
            Self::Copilot => &["hooks", "config.json", "settings.json"],
            Self::Cursor => &["hooks.json"],
        }
    }

    /// The same in any project, or for the whole machine.
    pub fn controlling_paths(self) -> &'static [&'static str] {
        match self {
            Self::ClaudeCode => &[".claude/settings.json", ".claude/settings.local.json", "/etc/claude-code"],
            Self::Codex => &[".codex/hooks.json", ".codex/config.toml", "/etc/codex"],
            Self::Gemini => &[".gemini/settings.json", "/etc/gemini-cli"],
            Self::Copilot => &[
                ".github/hooks",
                ".github/copilot/settings.json",
                ".github/copilot/settings.local.json",
                "/etc/github-copilot",
            ],
            Self::Cursor => &[".cursor/hooks.json", "/etc/cursor"],
        }
    }

    /// The user's and the project's lists of MCP servers. `own` is the client's folder.
    pub fn server_lists(self, home: &Path, own: &Path, project: &Path) -> [PathBuf; 2] {
        match self {
            Self::ClaudeCode if own == home.join(".claude") => [home.join(".claude.json"), project.join(".mcp.json")],
            Self::ClaudeCode => [own.join(".claude.json"), project.join(".mcp.json")],
            Self::Codex => [own.join("config.toml"), project.join(".codex/config.toml")],
            Self::Gemini => [own.join("settings.json"), project.join(".gemini/settings.json")],
            Self::Copilot => [own.join("mcp-config.json"), project.join(".mcp.json")],
            Self::Cursor => [own.join("mcp.json"), project.join(".cursor/mcp.json")],
        }
    }

    pub fn program(self) -> &'static str {
        if self == Self::ClaudeCode { "claude" } else { self.as_str() }
    }

    /// The variable in which it tells a hook where the session started. The folder of a call moves with `cd`.
    pub fn project_variable(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode => Some("CLAUDE_PROJECT_DIR"),
            Self::Gemini => Some("GEMINI_PROJECT_DIR"),
            Self::Copilot => Some("COPILOT_PROJECT_DIR"),
            Self::Codex | Self::Cursor => None,
        }
    }
}
