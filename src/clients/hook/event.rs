//! What a client sends to its hook.

use super::client::CodingClient;
use crate::error::{Code, Error, Result};
use crate::model::Digest;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use std::path::PathBuf;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Before,
    /// Codex is about to ask its person, and the hook may spare them that.
    Prompt,
    After {
        succeeded: bool,
    },
}

#[derive(Debug)]
pub struct Event {
    /// Who sent it. Cursor and others also load Claude Code's hooks, so this is read from the payload.
    pub client: CodingClient,
    /// It has Claude Code's shape but comes from VS Code or Copilot, which give `allow` more weight.
    pub is_imitation: bool,
    pub moment: Moment,
    pub tool: String,
    /// The tool's arguments, exactly as they were sent.
    pub input: Box<RawValue>,
    pub folder: PathBuf,
    /// The folder that is open in the editor, where the payload says.
    pub project: Option<PathBuf>,
    pub session: Option<String>,
    /// Gemini and Copilot send none.
    pub call_id: Option<String>,
    pub mode: Option<String>,
    /// The MCP server and its own name for the tool, as far as the payload has them.
    pub server: Option<String>,
    pub server_tool: Option<String>,
}

#[derive(Deserialize)]
struct Payload {
    hook_event_name: Option<String>,
    #[serde(rename = "hookEventName")]
    vs_code_event: Option<String>,
    tool_name: Option<String>,
    #[serde(rename = "toolName")]
    copilot_tool: Option<String>,
    #[serde(alias = "toolArgs")]
    tool_input: Option<Box<RawValue>>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    workspace_roots: Vec<PathBuf>,
    session_id: Option<String>,
    #[serde(rename = "sessionId")]
    copilot_session: Option<String>,
    tool_use_id: Option<String>,
    permission_mode: Option<String>,
    #[serde(alias = "mcp_context")]
    mcp_server: Option<Server>,
    /// Cursor's `beforeShellExecution` has the command here.
    command: Option<String>,
    tool_response: Option<Box<RawValue>>,
    #[serde(rename = "toolResult")]
    copilot_result: Option<ToolResult>,
    error: Option<IgnoredAny>,
    cursor_version: Option<IgnoredAny>,
    turn_id: Option<IgnoredAny>,
    timestamp: Option<IgnoredAny>,
}

#[derive(Deserialize, Default)]
struct Server {
    #[serde(alias = "server_name")]
    name: Option<String>,
    tool_name: Option<String>,
}

#[derive(Deserialize)]
struct ToolResult {
    #[serde(rename = "resultType")]
    kind: Option<String>,
    error: Option<IgnoredAny>,
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::input(Code::InvalidHookInput, format!("the client's message to the hook {problem}"))
}

impl Event {
    /// `installed_for` is the client whose settings named this hook.
    pub fn parse(text: &str, installed_for: CodingClient) -> Result<Self> {
        let payload: Payload = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| invalid(format!("cannot be read ({cause})")))?;
        let (client, is_imitation) = payload.sender(installed_for);
        let moment = payload.moment()?;
        let (tool, input) = match (payload.tool_name.or(payload.copilot_tool), payload.command) {
            (Some(tool), _) => (tool, payload.tool_input),
            (None, Some(line)) => ("Shell".to_owned(), to_raw(&serde_json::json!({ "command": line }))),
            (None, None) => return Err(invalid("names no tool")),
        };
        let project =
            payload.workspace_roots.iter().find(|root| payload.cwd.as_ref().is_some_and(|cwd| cwd.starts_with(root)));
        let project = project.or(payload.workspace_roots.first()).cloned();
        let folder = payload.cwd.filter(|folder| folder.is_absolute()).or_else(|| project.clone());
        let server = payload.mcp_server.unwrap_or_default();
        Ok(Self {
            client,
            is_imitation,
            moment,
            tool,
            input: input
                .map(decoded)
                .or_else(|| to_raw(&serde_json::json!({})))
                .ok_or_else(|| invalid("has no input"))?,
            folder: folder.filter(|folder| folder.is_absolute()).ok_or_else(|| invalid("has no absolute folder"))?,
            project,
            session: payload.session_id.or(payload.copilot_session),
            call_id: payload.tool_use_id,
            mode: payload.permission_mode,
            server: server.name,
            server_tool: server.tool_name,
        })
    }

    /// The same before and after a call, and different for other calls as far as the client lets them be told apart.
    pub fn key(&self) -> Digest {
        let call = self.call_id.as_deref().unwrap_or(self.input.get());
        Digest::of_parts(&[self.session.as_deref().unwrap_or_default(), &self.tool, call].map(str::as_bytes))
    }

    /// Whether its sender also loads other clients' hooks.
    pub fn is_borrowed(&self) -> bool {
        matches!(self.client, CodingClient::Cursor | CodingClient::Copilot)
    }

    /// Whether an `ask` from the hook reaches a person as the client's own prompt.
    ///
    /// Codex runs the call, Gemini overrides its own denials, and Cursor ignores it. Claude Code has modes that never prompt.
    pub fn can_prompt(&self) -> bool {
        match self.client {
            CodingClient::ClaudeCode => !matches!(self.mode.as_deref(), Some("dontAsk" | "bypassPermissions")),
            CodingClient::Copilot => true,
            CodingClient::Codex | CodingClient::Gemini | CodingClient::Cursor => false,
        }
    }

    /// Whether an `allow` from the hook spares the person a prompt, and overrides nothing else.
    pub fn can_lift_prompt(&self) -> bool {
        #[derive(Deserialize)]
        struct Input {
            #[serde(rename = "dangerouslyDisableSandbox", default)]
            leaves_sandbox: bool,
            description: Option<String>,
        }
        let Ok(input) = serde_json::from_str::<Input>(self.input.get()) else { return false };
        let opens_network = input.description.is_some_and(|text| text.starts_with("network-access"));
        let lifts = match (self.client, self.moment) {
            (CodingClient::ClaudeCode, Moment::Before) => !self.is_imitation && !input.leaves_sandbox,
            (CodingClient::Codex, Moment::Prompt) => !opens_network,
            _ => false,
        };
        lifts && self.mode.as_deref() != Some("plan")
    }
}

impl Payload {
    fn sender(&self, installed_for: CodingClient) -> (CodingClient, bool) {
        match self.hook_event_name.as_deref() {
            _ if self.cursor_version.is_some() => (CodingClient::Cursor, false),
            _ if self.copilot_tool.is_some() => (CodingClient::Copilot, false),
            Some("BeforeTool" | "AfterTool") => (CodingClient::Gemini, false),
            _ if self.turn_id.is_some() => (CodingClient::Codex, false),
            _ if self.vs_code_event.is_some() => (CodingClient::ClaudeCode, true),
            Some("PreToolUse" | "PostToolUse") if installed_for != CodingClient::Codex => {
                (CodingClient::ClaudeCode, self.timestamp.is_some() || installed_for != CodingClient::ClaudeCode)
            }
            _ => (installed_for, false),
        }
    }

    fn moment(&self) -> Result<Moment> {
        let response = self.tool_response.as_deref().and_then(|raw| serde_json::from_str::<ToolResult>(raw.get()).ok());
        let result = self.copilot_result.as_ref().or(response.as_ref());
        let has_failed = |result: &ToolResult| {
            result.error.is_some() || result.kind.as_deref().is_some_and(|kind| kind != "success")
        };
        let after = Moment::After { succeeded: self.error.is_none() && !result.is_some_and(has_failed) };
        match self.hook_event_name.as_deref().or(self.vs_code_event.as_deref()) {
            Some("PreToolUse" | "preToolUse" | "BeforeTool" | "beforeShellExecution") => Ok(Moment::Before),
            Some("PermissionRequest") => Ok(Moment::Prompt),
            Some("PostToolUse" | "postToolUse" | "AfterTool") => Ok(after),
            Some("PostToolUseFailure" | "postToolUseFailure") => Ok(Moment::After { succeeded: false }),
            Some(other) => Err(invalid(format!("is for the unknown event {other:?}"))),
            None if self.copilot_result.is_some() || self.error.is_some() => Ok(after),
            None => Ok(Moment::Before),
        }
    }
}

fn to_raw(value: &serde_json::Value) -> Option<Box<RawValue>> {
    serde_json::value::to_raw_value(value).ok()
}

/// Some versions of Copilot and Cursor send the arguments as JSON inside a string.
fn decoded(input: Box<RawValue>) -> Box<RawValue> {
    let text = serde_json::from_str::<String>(input.get()).ok().filter(|text| text.starts_with('{'));
    text.and_then(|text| RawValue::from_string(text).ok()).unwrap_or(input)
}
