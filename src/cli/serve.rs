//! `serve`.

use super::{Context, Done, Exit};
use crate::gateway;
use serde_json::json;
use std::net::SocketAddr;

#[derive(clap::Args)]
pub struct Args {
    /// The address and port; any but a loopback address needs an https public_url
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7464", value_parser = address)]
    listen: SocketAddr,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:").parse().map_err(|_| "write an IP address and a port, like 127.0.0.1:7464")
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        cx.service()?;
        gateway::serve(&cx.store_path()?, self.listen, |address| {
            let url = format!("http://{address}");
            if cx.out.is_json() {
                cx.out.json(&json!({ "url": url }));
            }
            cx.out.status(format!("Listening on {url}"));
        })?;
        Ok(Exit::Done)
    }
}
