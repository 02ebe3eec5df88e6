//! A request in plain words, the same in the terminal, on the page and to an assistant.

use super::{Kind, Request, RequestedBy, Status};
use crate::model::Name;

pub fn summary(asking: &RequestedBy, project: &Name, request: &Request) -> String {
    let RequestedBy { person, connection, agent } = asking;
    let asker = match connection {
        Some(connection) => format!("{person}'s assistant \"{connection}\""),
        None => format!("{person}'s agent \"{agent}\""),
    };
    match request {
        Request::Signature { tool, asked_by, .. } => {
            let why = asked_by.as_ref().map(|by| format!(" It needs a signature because {}.", by.why));
            format!("{asker} asks to run {tool} once in {project}.{}", why.unwrap_or_default())
        }
        Request::Grant { tool: Some(tool), .. } => {
            format!("{asker} was trying to use {tool} in {project}, and asks for more permission.")
        }
        Request::Grant { tool: None, .. } => format!("{asker} asks for more permission in {project}."),
    }
}

/// What a status means, and what to do next.
pub fn next_step(kind: Kind, status: Status) -> &'static str {
    match (status, kind) {
        (Status::Pending, _) => "This request is waiting for a decision.",
        (Status::Approved, _) => "This request is approved. Repeat the very same call, and it runs once.",
        (Status::Used, Kind::Grant) => {
            "This link was already used, and the permissions were added. Ask the assistant to try again."
        }
        (Status::Used, Kind::Signature) => {
            "This signature was already used. To run the call again, repeat it for a new request."
        }
        (Status::Declined, Kind::Grant) => {
            "This request was declined, and nothing was added. The assistant can ask for a new link."
        }
        (Status::Declined, Kind::Signature) => {
            "This request was declined, and the call did not run. A signer can mint a new one, or it can be asked again later."
        }
        (Status::Expired, Kind::Grant) => {
            "This link has expired, and nothing was added. Ask the assistant to try again for a new link."
        }
        (Status::Expired, Kind::Signature) => {
            "This request has expired, and the call did not run. Repeat the call for a new request."
        }
        (Status::Disconnected, _) => {
            "The assistant was disconnected, so this request is closed. Connect it again, then ask again."
        }
    }
}
