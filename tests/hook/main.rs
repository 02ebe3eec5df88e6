//! Coding agents' hooks, with the real binary started as each client starts it. `tests/agents` has the real clients.

#![cfg(unix)]

#[path = "../common/mod.rs"]
mod common;

mod calls;
mod doctor;
mod import;
mod install;
mod lines;

use common::{Run, Sandbox, text};
use serde_json::{Value, json};
use std::process::Command;

const CLIENTS: [&str; 5] = ["claude-code", "codex", "gemini", "copilot", "cursor"];

fn settings_file(client: &str) -> &'static str {
    match client {
        "claude-code" => ".claude/settings.json",
        "codex" => ".codex/hooks.json",
        "gemini" => ".gemini/settings.json",
        "copilot" => ".copilot/hooks/permitctl.json",
        _ => ".cursor/hooks.json",
    }
}

impl Sandbox {
    /// A repository `~/shop` with a secret in it, and hooks for these clients.
    fn with_hooks(clients: &[&str]) -> Self {
        let sandbox = Self::empty();
        for file in ["shop/.git/HEAD", "shop/.env", "shop/.env.example", "shop/src/main.rs", "notes.txt"] {
            sandbox.write(file, "text");
        }
        sandbox.write("shop/.gitignore", ".env\n");
        for client in clients {
            sandbox.ok(&format!("hook install {client} --yes"));
        }
        sandbox
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// "decision step" for a shell line in the repository.
    #[track_caller]
    fn judges(&self, line: &str) -> String {
        let mut command = self.command("simulate --json --shell");
        let report = Run::of(command.arg(line).current_dir(self.path("shop")), b"").exits(0).json();
        format!("{} {}", text(&report["decision"]), text(&report["step"]))
    }

    /// A call in the shape that this client sends.
    fn payload(&self, client: &str, tool: &str, input: Value) -> Value {
        let cwd = self.path("shop");
        let mut payload = json!({ "session_id": "s", "cwd": cwd, "tool_name": tool, "tool_input": input });
        let more = match client {
            "claude-code" => {
                json!({ "hook_event_name": "PreToolUse", "permission_mode": "default", "tool_use_id": "1" })
            }
            "codex" => json!({ "hook_event_name": "PreToolUse", "permission_mode": "default", "turn_id": "t" }),
            "gemini" => json!({ "hook_event_name": "BeforeTool", "timestamp": "2027-01-01T00:00:00Z" }),
            "cursor" => json!({ "hook_event_name": "preToolUse", "cursor_version": "3", "workspace_roots": [cwd] }),
            _ => return json!({ "sessionId": "s", "timestamp": 1, "cwd": cwd, "toolName": tool, "toolArgs": input }),
        };
        payload.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        payload
    }

    fn shell_payload(&self, client: &str, line: &str) -> Value {
        let tool = match client {
            "gemini" => "run_shell_command",
            "copilot" => "bash",
            "cursor" => "Shell",
            _ => "Bash",
        };
        self.payload(client, tool, json!({ "command": line }))
    }

    /// The installed command for an event, or for the first one, which comes before a call.
    fn hook_command(&self, client: &str, event: Option<&str>) -> Command {
        let settings: Value = serde_json::from_str(&self.read(settings_file(client))).unwrap();
        let events = &settings["hooks"];
        let entry =
            &event.and_then(|event| events.get(event)).or(events.as_object().unwrap().values().next()).unwrap()[0];
        let mut shell = self.program("sh");
        shell.arg("-c").arg(text(entry.get("command").unwrap_or(&entry["hooks"][0]["command"])));
        shell.current_dir(self.path("shop"));
        shell
    }

    fn hook(&self, client: &str, payload: &Value) -> Run {
        Run::of(&mut self.hook_command(client, payload["hook_event_name"].as_str()), payload.to_string().as_bytes())
    }

    /// The hook's decision and its reason, read from where this client reads them. Both are empty for no opinion.
    #[track_caller]
    fn answer(&self, client: &str, payload: &Value) -> (String, String) {
        let run = self.hook(client, payload).exits(0);
        let reply = if run.stdout.is_empty() { Value::Null } else { run.json() };
        let nested = &reply["hookSpecificOutput"];
        let (decision, reason) = match client {
            "gemini" => (&reply["decision"], &reply["reason"]),
            "cursor" => (&reply["permission"], &reply["agent_message"]),
            "copilot" => (&reply["permissionDecision"], &reply["permissionDecisionReason"]),
            _ => (&nested["permissionDecision"], &nested["permissionDecisionReason"]),
        };
        (decision.as_str().unwrap_or_default().to_owned(), reason.as_str().unwrap_or_default().to_owned())
    }

    #[track_caller]
    fn shell(&self, client: &str, line: &str) -> (String, String) {
        self.answer(client, &self.shell_payload(client, line))
    }
}
