//! Reading a server's tool list, page by page.

use super::inbox::{Inbox, Log};
use super::peer::Upstream;
use crate::credentials::ServerSetup;
use crate::error::{Code, Error, Result};
use crate::model::{Definition, Name, ToolList, limits};
use crate::protocol::headers::ParamHeader;
use crate::protocol::{Fault, Object, off_thread_if_large, quote};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::collections::HashSet;
use std::time::Duration;
use tokio::time::timeout;

/// How long a list holds if its server can announce no change and gives no `ttlMs`.
const DEFAULT_LIST_TTL: Duration = Duration::from_secs(60);

/// A server's tools, and how long it says that they stay the same.
#[derive(Default)]
pub struct Listing {
    pub tools: ToolList,
    ttl: Option<Duration>,
}

impl Listing {
    pub fn ttl(&self) -> Duration {
        self.ttl.unwrap_or(DEFAULT_LIST_TTL)
    }
}

/// Starts a server, reads its tools and stops it.
pub async fn fetch_tools(name: &Name, setup: &ServerSetup, log: Log) -> Result<ToolList> {
    // A server that is not saved yet still has its secrets written out. They must be found, to be masked.
    let mut setup = setup.clone();
    setup.conceal();
    let upstream = Upstream::connect(name, &setup, log).await?;
    let list = upstream.tools().await;
    upstream.stop().await;
    Ok(list?.tools)
}

impl Upstream {
    /// Every page of the list. A tool with an illegal or repeated name, or an illegal header mark, is left out, with
    /// a note.
    pub async fn tools(&self) -> Result<Listing> {
        let limit = self.start_timeout();
        timeout(limit, self.pages()).await.unwrap_or_else(|_| Err(self.timed_out(limit)))
    }

    async fn pages(&self) -> Result<Listing> {
        let (mut list, mut cursors, mut size) = (Listing::default(), HashSet::new(), 0);
        let mut params = Object::default();
        loop {
            let page = match self.request("tools/list", params.clone()).await? {
                Err(fault) if fault.code == Fault::UNKNOWN_METHOD && cursors.is_empty() => return Ok(list),
                answer => answer.map_err(|fault| self.refused("tools/list", &fault))?,
            };
            size += page.len();
            if size > limits::FILE_BYTES {
                let limit = limits::FILE_BYTES >> 20;
                return Err(self.inbox.failure(format!("has a tool list larger than the limit of {limit} MiB")));
            }
            let (inbox, checks_headers) = (self.inbox.clone(), self.needs_param_headers());
            let (longer, next) =
                off_thread_if_large(page.len(), move || add_page(&inbox, &page, list, checks_headers)).await?;
            list = longer;
            let Some(cursor) = next else { return Ok(list) };
            params.set("cursor", quote(&cursor));
            if !cursors.insert(cursor) || cursors.len() > limits::TOOLS {
                return Err(self.inbox.failure("has a tool list whose pages never end"));
            }
        }
    }
}

/// The list with one more page in it, and the cursor of the next.
fn add_page(inbox: &Inbox, json: &str, mut list: Listing, checks_headers: bool) -> Result<(Listing, Option<String>)> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Page<'a> {
        #[serde(borrow)]
        tools: Vec<&'a RawValue>,
        next_cursor: Option<String>,
        #[serde(default)]
        ttl_ms: serde_json::Value,
    }
    let page: Page = serde_json::from_str(json).map_err(|_| inbox.failure("sent a tool list of the wrong shape"))?;
    let ttl = page.ttl_ms.as_f64().map(|millis| Duration::from_millis(millis as u64));
    list.ttl = list.ttl.into_iter().chain(ttl).min();
    limits::check_tool_count(list.tools.iter().len() + page.tools.len())?;
    for tool in page.tools {
        let added = Definition::new(tool.to_owned()).and_then(|definition| {
            if checks_headers && ParamHeader::all_in(tool.get()).is_none() {
                return Err(Error::input(
                    Code::InvalidToolList,
                    format!("{} has an illegal x-mcp-header", definition.name),
                ));
            }
            list.tools.add(definition)
        });
        if let Err(error) = added {
            inbox.note(|| format!("a tool is left out: {}", error.message));
        }
    }
    Ok((list, page.next_cursor))
}
