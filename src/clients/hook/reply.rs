//! The hook's answer, in the one shape that its client obeys. Most clients run a call whose refusal has another shape.

use super::client::CodingClient;
use super::event::{Event, Moment};
use serde_json::json;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    /// The client's own rules decide.
    NoOpinion,
    Allow(String),
    Ask(String),
    Deny(String),
}

/// What to print, with exit code 0. An answer that the client would misread becomes a safer one.
pub fn reply(event: &Event, answer: &Answer) -> String {
    let (decision, reason) = match answer {
        Answer::Allow(reason) if event.can_lift_prompt() => ("allow", reason),
        // Under `failClosed`, Cursor may count no output as a failure.
        Answer::NoOpinion | Answer::Allow(_) if event.client == CodingClient::Cursor => return "{}\n".to_owned(),
        Answer::NoOpinion | Answer::Allow(_) => return String::new(),
        Answer::Ask(reason) if event.can_prompt() => ("ask", reason),
        Answer::Ask(reason) | Answer::Deny(reason) => ("deny", reason),
    };
    let output = match (event.client, event.moment) {
        (_, Moment::Prompt) if decision == "allow" => {
            json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": { "behavior": "allow" } } })
        }
        (_, Moment::Prompt | Moment::After { .. }) => return String::new(),
        (CodingClient::ClaudeCode | CodingClient::Codex, _) => json!({ "hookSpecificOutput": {
            "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason,
        } }),
        (CodingClient::Copilot, _) => json!({ "permissionDecision": decision, "permissionDecisionReason": reason }),
        (CodingClient::Gemini, _) => json!({ "decision": decision, "reason": reason }),
        (CodingClient::Cursor, _) => json!({ "permission": decision, "user_message": reason, "agent_message": reason }),
    };
    format!("{output}\n")
}
