//! What the gateway says to a model: what happened, what to tell its person, and what to do next.
//!
//! Nothing here names a command or a file. A model with a shell must not learn from it how to approve by itself.

use crate::error::{Code, Error};
use crate::guard::Pause;
use crate::model::text::{harmless, harmless_json, listed};
use crate::model::{Ruling, Step};
use crate::protocol::names::RUN_APPROVED;
use crate::protocol::{self, Style, meta};
use crate::service::{Authorization, Ticket};
use serde_json::{Value, json};

pub const INSTRUCTIONS: &str = "\
These tools are guarded by permitctl. A call may come back as signature_required or permission_required with a link. \
Then show the user that link and wait: only a person can approve, so never open the link or try another way round. \
After a signature, call run_approved with the token. If a tool that you need is not listed, look for it with \
search_tools, and ask for it with request_permissions.";

const LEAVE_IT: &str = "Only a person can approve: do not open the link yourself, and do not try another way.";
const NO_WAY_ROUND: &str = "Do not retry it, and do not try to get the same effect another way.";

/// A tool result that the gateway makes itself.
pub struct OwnResult {
    text: String,
    data: Value,
    is_error: bool,
}

impl OwnResult {
    pub fn success(text: String, data: Value) -> Self {
        Self { text, data, is_error: false }
    }

    fn error(code: &str, words: &str, mut data: Value) -> Self {
        data["error"] = code.into();
        Self { text: format!("{code}: {words}"), data, is_error: true }
    }

    /// Many clients show a model only the text, and some only `structuredContent`, so each stands alone.
    pub fn into_json(self, style: Style, structured: bool) -> String {
        let text = format!("{}\n\n{}", self.text, harmless_json(&self.data.to_string()));
        let mut result = json!({ "content": [{ "type": "text", "text": text }], "isError": self.is_error });
        if self.is_error {
            result["_meta"]["dev.permitctl/decision"] = self.data.clone();
        }
        if structured {
            result["structuredContent"] = self.data;
            result["structuredContent"]["instructions"] = self.text.into();
        }
        if style == Style::Modern { complete(result) } else { result }.to_string()
    }
}

fn with_ticket(mut data: Value, ticket: &Ticket) -> Value {
    data["token"] = json!(ticket.token);
    data["approvalUrl"] = json!(ticket.approval_url);
    data["expiresAt"] = json!(ticket.expires_at);
    data
}

/// A call that the guard did not let through.
pub fn decision(Authorization { report, ticket, .. }: &Authorization) -> OwnResult {
    let (tool, reason) = (harmless(&report.tool), harmless(&report.reason));
    match (report.decision, ticket) {
        (Ruling::Ask, Some(ticket @ Ticket { token, approval_url, is_new, .. })) => {
            let state = if *is_new { "needs a person's approval" } else { "is still waiting for a person's approval" };
            let words = format!(
                "{tool} has not run. It {state} ({reason}).\n\
                 Tell the user: \"This needs your approval. Please review it at {approval_url}\"\n\
                 When they say that it is approved, call {RUN_APPROVED} with {{\"token\":\"{token}\"}}. \
                 It runs this very call, once. {LEAVE_IT}"
            );
            OwnResult::error("signature_required", &words, with_ticket(json!(report), ticket))
        }
        (Ruling::PermissionRequired, Some(ticket)) => {
            let wanted = listed(report.missing_scopes.iter().map(|wanted| harmless(&wanted.label)), "and");
            let words = format!("{tool} has not run. This connection lacks: {wanted}.\n{}", ask_for_grant(ticket));
            OwnResult::error("permission_required", &words, with_ticket(json!(report), ticket))
        }
        _ => {
            let next = match report.step {
                Step::NotRecorded => {
                    "Tell the user that permitctl cannot use its store. You may try again later.".into()
                }
                Step::Paused => format!("Tell the user that calls are paused, and wait for them. {NO_WAY_ROUND}"),
                Step::Declined => format!("Tell the user that it was declined, and why. {NO_WAY_ROUND}"),
                _ => format!("Tell the user that the project's owner does not allow it. {NO_WAY_ROUND}"),
            };
            OwnResult::error("refused", &format!("{tool} has not run: {reason}.\n{next}"), json!(report))
        }
    }
}

fn ask_for_grant(ticket: &Ticket) -> String {
    format!(
        "Tell the user: \"I need more permission for this. You can grant it at {}\"\n\
         When they say that it is granted, call the tool again; if it is still not among your tools, \
         ask them to restart this session. {LEAVE_IT}",
        ticket.approval_url
    )
}

/// The answer of `request_permissions`.
pub fn grant(ticket: Option<&Ticket>) -> OwnResult {
    match ticket {
        Some(ticket) => OwnResult::success(ask_for_grant(ticket), with_ticket(json!({ "needed": true }), ticket)),
        None => {
            OwnResult::success("This connection has that already. Call the tool.".into(), json!({ "needed": false }))
        }
    }
}

/// The error in words for a model, without any hint that names a command.
fn cause(error: &Error) -> String {
    harmless(error.clone().for_model().to_string().trim_end_matches('.')).into_owned()
}

pub fn not_run(error: &Error) -> OwnResult {
    let cause = cause(error);
    // A closed token may have run its call earlier.
    let ran = if error.code == Code::TokenClosed { "Nothing was sent this time" } else { "Nothing ran" };
    let words = format!("{cause}.\n{ran}. If you cannot put this right, tell the user.");
    OwnResult::error(error.code.as_str(), &words, json!({ "message": cause }))
}

/// A signed call that its server did not take.
pub fn not_run_yet(error: &Error) -> OwnResult {
    let cause = cause(error);
    let words = format!("{cause}.\nNothing ran, and the approval is still good: you may make the same call again.");
    OwnResult::error(error.code.as_str(), &words, json!({ "message": cause }))
}

/// A call that was under way when a pause came.
pub fn cancelled_by(pause: &Pause) -> OwnResult {
    let cause = harmless(&pause.to_string()).into_owned();
    let words = format!(
        "This call was cancelled, since {cause}.\nThe outcome is unknown: it was sent, and may have taken effect. \
         Tell the user that calls are paused, and wait for them. {NO_WAY_ROUND}"
    );
    OwnResult::error("paused", &words, json!({ "message": cause, "step": Step::Paused, "outcome": "unknown" }))
}

pub fn outcome_unknown(error: &Error) -> OwnResult {
    let cause = cause(error);
    let words = format!(
        "{cause}.\nThe outcome is unknown: the call was sent, and may have taken effect. It was not sent again. \
         Tell the user, and check what happened before you repeat it."
    );
    OwnResult::error(error.code.as_str(), &words, json!({ "message": cause, "outcome": "unknown" }))
}

/// Adds the fields that every modern result has.
fn complete(mut result: Value) -> Value {
    result["resultType"] = "complete".into();
    result["_meta"][meta::SERVER] = protocol::identity();
    result
}

/// The same, for a result that no client may cache, since it depends on the policy.
pub fn uncached(mut result: Value) -> Value {
    (result["ttlMs"], result["cacheScope"]) = (0.into(), "private".into());
    complete(result)
}
