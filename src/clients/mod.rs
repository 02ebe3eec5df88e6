//! The config files of MCP clients: writing the entry for permitctl, and reading the entries for other servers.

pub mod hook;
mod import;

pub use import::{Found, Imported, Places, read_config};

use crate::error::{Code, Error, Result};
use crate::model::keyword;
use crate::policy::Transport;
use serde_json::{Value, json};
use std::path::Path;

/// The variable from which a client on HTTP takes the connection's key.
pub const KEY_VARIABLE: &str = "PERMITCTL_KEY";

keyword! {
    Client, "client", UnknownClient {
        ClaudeCode = "claude-code", ClaudeDesktop = "claude-desktop", Cursor = "cursor", VsCode = "vscode", Codex = "codex",
    }
}

/// How a client reaches the gateway.
pub enum Way {
    Stdio { program: String, args: Vec<String>, path: Option<String> },
    Http { url: String },
}

impl Client {
    /// Where its entry goes, in words.
    pub fn file(self) -> &'static str {
        match self {
            Self::ClaudeCode => ".mcp.json in your project, or ~/.claude.json",
            Self::ClaudeDesktop => "claude_desktop_config.json (Settings, Developer, Edit Config), and restart the app",
            Self::Cursor => "~/.cursor/mcp.json, or .cursor/mcp.json in your project",
            Self::VsCode => ".vscode/mcp.json in your project, or the mcp.json of your profile",
            Self::Codex => "~/.codex/config.toml",
        }
    }

    /// A whole config, with permitctl as its one server.
    pub fn config(self, way: &Way) -> Result<Value> {
        let mut entry = json!({});
        if matches!((self, way), (Self::ClaudeCode | Self::VsCode, _) | (Self::Cursor, Way::Stdio { .. })) {
            entry["type"] = if matches!(way, Way::Http { .. }) { "http" } else { "stdio" }.into();
        }
        match (way, self) {
            (Way::Stdio { program, args, path }, _) => {
                (entry["command"], entry["args"]) = (json!(program), json!(args));
                // It starts servers with almost none of the shell's environment, so `npx` would not be found.
                if let (Self::ClaudeDesktop, Some(path)) = (self, path) {
                    entry["env"] = json!({ "PATH": path });
                }
            }
            (Way::Http { .. }, Self::ClaudeDesktop) => {
                return Err(Error::input(Code::Usage, "Claude Desktop's config takes only stdio servers")
                    .hint("leave out --http"));
            }
            (Way::Http { url }, Self::Codex) => entry = json!({ "url": url, "bearer_token_env_var": KEY_VARIABLE }),
            (Way::Http { url }, _) => {
                let scheme = if self == Self::ClaudeCode { "" } else { "env:" };
                entry["url"] = json!(url);
                entry["headers"] = json!({ "Authorization": format!("Bearer ${{{scheme}{KEY_VARIABLE}}}") });
            }
        }
        let key = match self {
            Self::VsCode => "servers",
            Self::Codex => "mcp_servers",
            _ => "mcpServers",
        };
        Ok(json!({ key: { "permitctl": entry } }))
    }

    /// The config in the client's own syntax.
    pub fn render(self, config: &Value) -> String {
        match self {
            Self::Codex => toml::to_string(config).unwrap_or_default(),
            _ => format!("{config:#}\n"),
        }
    }
}

/// Makes a command mean the same from any folder, since a gateway runs wherever its client starts it.
pub fn anchor(transport: &mut Transport, folder: &Path) {
    let Transport::Stdio { command, cwd, .. } = transport else { return };
    let is_relative = |text: &str| !text.is_empty() && !text.starts_with("${") && Path::new(text).is_relative();
    let anchored = |text: &str| folder.join(text).components().collect::<std::path::PathBuf>().display().to_string();
    if let Some(program) =
        command.first_mut().filter(|word| is_relative(word) && word.contains(std::path::is_separator))
    {
        *program = anchored(program);
    }
    match cwd {
        Some(cwd) if is_relative(cwd) => *cwd = anchored(cwd),
        None if command.iter().skip(1).any(|word| is_relative(word) && folder.join(word).exists()) => {
            *cwd = Some(anchored("."));
        }
        _ => {}
    }
}
