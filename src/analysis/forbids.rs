//! Whether a `forbids` entry can ever apply.

use crate::error::{Error, Result};
use crate::guard::Resolver;
use crate::model::{Pattern, ToolRef};

/// An error for a plain name that is unknown, and a warning for a wildcard that matches nothing yet.
pub fn check_forbids(resolver: &Resolver, pattern: &Pattern) -> Result<Option<String>> {
    if pattern.is_for_app() {
        return Ok(None);
    }
    let Some(typed) = pattern.literal() else {
        let idle = !resolver.policy.connector_ids().into_iter().any(|id| pattern.matches_in(id, resolver.names_of(id)));
        return Ok(idle.then(|| {
            format!(
                "the forbids entry '{pattern}' matches no known tool yet; \
                 forbids match the names of tools, so a file or another argument takes a rule: see `permitctl rule add --help`"
            )
        }));
    };
    if names_a_known_tool(resolver, &typed) {
        return Ok(None);
    }
    let message = format!("the forbids entry '{pattern}' names nothing known");
    Err(Error { message, ..resolver.unknown(&typed) })
}

pub(super) fn names_a_known_tool(resolver: &Resolver, typed: &ToolRef) -> bool {
    match typed {
        ToolRef::Full(id) => resolver.policy.known_connector(&id.connector).is_some() && resolver.action(id).is_some(),
        ToolRef::Bare(name) => {
            let on_server =
                || resolver.policy.servers().any(|(server, _)| resolver.config.tool(server, name).is_some());
            !resolver.holders(name).is_empty() || on_server()
        }
    }
}
