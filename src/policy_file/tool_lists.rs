//! The saved tool lists that a policy file names.

use crate::error::{Code, Error, Result};
use crate::model::{ToolList, limits};
use std::collections::BTreeMap;
use std::path::Path;

/// The lists read so far. Servers that name the same file share one copy.
#[derive(Default)]
pub struct ToolLists {
    by_path: BTreeMap<String, Result<ToolList>>,
    bytes: usize,
    tools: usize,
}

impl ToolLists {
    pub fn get(&mut self, path: &str, read_list: &dyn Fn(&Path) -> Result<String>) -> Result<ToolList> {
        let Self { by_path, bytes, tools } = self;
        let read = || {
            check_total(*bytes)?;
            let text = read_list(path.as_ref())?;
            *bytes += text.len();
            check_total(*bytes)?;
            ToolList::parse(&text).map_err(|error| error.at(path))
        };
        limits::check_tool_count(*tools)
            .and_then(|()| by_path.entry(path.to_owned()).or_insert_with(read).clone())
            .inspect(|list| *tools += list.iter().len())
            .map_err(|error| Error { code: Code::InvalidToolList, ..error })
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
