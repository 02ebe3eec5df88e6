//! The saved tool lists that a policy file names.

use super::document::Draft;
use super::reader::Node;
use crate::error::{Code, Error, Result};
use crate::model::{ToolList, limits};
use std::collections::BTreeMap;

/// The lists read so far. Servers that name the same file share one copy.
#[derive(Default)]
pub struct ToolLists {
    by_path: BTreeMap<String, Result<ToolList>>,
    bytes: usize,
}

impl Draft<'_> {
    pub fn tool_list(&mut self, node: Option<&Node>) -> Option<ToolList> {
        let path = self.reader.text(node)?;
        let listed_so_far = self.proposal.lists.values().map(|list| list.iter().len()).sum();
        let ToolLists { by_path, bytes } = &mut self.tool_lists;
        let read = || {
            check_total(*bytes)?;
            let text = (self.read_list)(path.as_ref())?;
            *bytes += text.len();
            check_total(*bytes)?;
            ToolList::parse(&text).map_err(|error| error.at(path))
        };
        let list = limits::check_tool_count(listed_so_far)
            .and_then(|()| by_path.entry(path.to_owned()).or_insert_with(read).clone());
        self.reader.keep(node?.span(), list.map_err(|error| Error { code: Code::InvalidToolList, ..error }))
    }
}

fn check_total(bytes: usize) -> Result<()> {
    if bytes > limits::TOOL_LISTS_BYTES {
        let limit = limits::TOOL_LISTS_BYTES >> 20;
        return Err(Error::input(Code::TooLarge, format!("the tool lists together pass the limit of {limit} MiB"))
            .hint("split the servers over several projects"));
    }
    Ok(())
}
