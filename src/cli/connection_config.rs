//! `connection config`.

use super::shared::{Context, Done, Exit, NamedConnection, words};
use crate::clients::{Client, KEY_VARIABLE, Way};
use crate::error::{Code, Error, Result};
use crate::model::text::harmless_json;
use crate::os;
use crate::service::{ConnectionView, DEFAULT_PUBLIC_URL};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use std::path::PathBuf;

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    named: NamedConnection,
    /// The MCP client
    #[arg(long, value_parser = words::<Client>(Client::WORDS))]
    client: Client,
    /// Connect to `permitctl serve` with the connection's key, in place of starting `permitctl mcp`
    #[arg(long)]
    http: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let store = cx.store_path()?;
        let (service, who) = cx.service()?;
        let view = service.connection(who, &self.named.name)?;
        let way = if self.http {
            let base = service.public_url()?.unwrap_or_else(|| DEFAULT_PUBLIC_URL.to_owned());
            Way::Http { url: format!("{base}/mcp/{}", utf8_percent_encode(view.project.as_str(), ESCAPED_IN_PATH)) }
        } else {
            stdio(&view, store)?
        };
        let config = self.client.config(&way)?;
        if cx.out.is_json() {
            cx.out.json(&config);
            return Ok(Exit::Done);
        }
        cx.out.raw(harmless_json(&self.client.render(&config)).as_bytes());
        cx.out.status(format!("Add this to {}.", self.client.file()));
        if self.http {
            cx.out.status(format!(
                "Keep `permitctl serve` running, and give the client the connection's key in {KEY_VARIABLE}."
            ));
        }
        Ok(Exit::Done)
    }
}

/// Everything is spelled out, since a client starts it from any folder and with little of the environment.
fn stdio(view: &ConnectionView, store: PathBuf) -> Result<Way> {
    let text = |path: std::io::Result<PathBuf>| {
        path.map_err(os::unreadable)?.into_os_string().into_string().map_err(|path| {
            Error::input(Code::NotUtf8, format!("a client's config cannot hold the path {}", path.display()))
                .hint("move it to a path that is UTF-8 text")
        })
    };
    let store = text(std::path::absolute(store))?;
    let flags = [
        ("--connection", view.name.as_str()),
        ("--project", view.project.as_str()),
        ("--as", view.person.as_str()),
        ("--store", &store),
    ];
    let flags = flags.into_iter().flat_map(|(flag, value)| match value.starts_with('-') {
        true => vec![format!("{flag}={value}")],
        false => vec![flag.to_owned(), value.to_owned()],
    });
    let args = ["mcp".to_owned()].into_iter().chain(flags).collect();
    Ok(Way::Stdio { program: text(std::env::current_exe())?, args, path: std::env::var("PATH").ok() })
}
