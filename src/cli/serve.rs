//! `serve` and `mcp`: the gateway, on HTTP and on stdio.

use super::shared::{Context, Done, Exit, complete};
use crate::error::Result;
use crate::model::Name;
use crate::{http, mcp};
use serde_json::json;
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Serve {
    /// The address and port; any but a loopback address needs an https public_url
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7464", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct Mcp {
    /// The assistant that this process speaks for
    #[arg(long, add = complete::connections())]
    connection: Name,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    /// Stop a server that has had no call for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    idle: u32,
}

impl Common {
    fn options(&self, cx: &Context) -> Result<mcp::Options> {
        Ok(mcp::Options {
            store: cx.store_path()?,
            idle: Duration::from_secs(self.idle.into()),
            serve_pages: http::serve_pages,
        })
    }
}

impl Mcp {
    pub fn run(self, cx: &mut Context) -> Done {
        let (service, who) = cx.service()?;
        let connection = service.connection_named(who, &self.connection)?;
        if std::io::stdin().is_terminal() {
            cx.out.note(
                "this speaks MCP on its input and output; `permitctl connection config` shows how a client starts it",
            );
        }
        mcp::serve_stdio(self.common.options(cx)?, connection)?;
        Ok(Exit::Done)
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:").parse().map_err(|_| "write an IP address and a port, like 127.0.0.1:7464")
}

impl Serve {
    pub fn run(self, cx: &mut Context) -> Done {
        cx.service()?;
        http::serve(self.common.options(cx)?, self.listen, |address| {
            let url = format!("http://{address}");
            if cx.out.is_json() {
                cx.out.json(&json!({ "url": url }));
            }
            cx.out.status(format!("Listening on {url}"));
        })?;
        Ok(Exit::Done)
    }
}
