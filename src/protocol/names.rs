//! Tool names that every client accepts.

use crate::model::text::is_legal_on_wire;
use crate::model::{Digest, ToolId};

pub const SEARCH_TOOLS: &str = "search_tools";
pub const DESCRIBE_TOOL: &str = "describe_tool";
pub const REQUEST_PERMISSIONS: &str = "request_permissions";
pub const RUN_APPROVED: &str = "run_approved";
/// The gateway's own tools, whose names no server's tool gets.
pub const OWN: [&str; 4] = [SEARCH_TOOLS, DESCRIBE_TOOL, REQUEST_PERMISSIONS, RUN_APPROVED];

/// Model APIs take 64 characters, and clients put up to 16 of their own in front.
pub const LONGEST: usize = 48;
const TAG: usize = 6;

/// An endless list of names that a tool could have, best first.
pub fn candidates(prefix: &str, tool: &ToolId) -> impl Iterator<Item = String> {
    let plain = [prefix, tool.name.as_str()].concat().replace(|c| !is_legal_on_wire(c), "_");
    let stem = plain[..plain.len().min(LONGEST - TAG - 1)].to_owned();
    let tagged = (0_u64..).map(move |round| {
        let tag =
            Digest::of_parts(&[tool.connector.key().as_bytes(), tool.name.key().as_bytes(), &round.to_le_bytes()]);
        format!("{stem}_{}", &tag.short()[..TAG])
    });
    let is_free = plain.len() <= LONGEST && !OWN.iter().any(|own| own.eq_ignore_ascii_case(&plain));
    is_free.then_some(plain).into_iter().chain(tagged)
}
