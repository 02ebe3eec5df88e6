//! The `notify` webhook, in the form that Slack and Mattermost both take.

use super::client::Client;
use crate::error::{Code, Error, Result};
use crate::model::Secret;
use crate::model::text::harmless;
use crate::protocol::headers;
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::json;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(3);

/// Tells the webhook of a request that waits at `link`.
pub async fn announce(url: &Secret, summary: &str, link: &str) -> Result<()> {
    let failed = |cause: String| Error::failed(Code::NotifyFailed, format!("the notify webhook failed: {cause}"));
    let body = json!({ "text": format!("A signature is needed: {}\n{link}", as_code(summary)) });
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(headers::JSON))]);
    let client = Client::new(url.expose(), HeaderMap::new()).map_err(failed)?;
    match tokio::time::timeout(TIMEOUT, client.send(Method::POST, headers, body.to_string())).await {
        Ok(Ok(response)) if response.status().is_success() => Ok(()),
        Ok(Ok(response)) => Err(failed(format!("it answered HTTP {}", response.status()))),
        Ok(Err(failure)) => Err(failed(failure.cause)),
        Err(_) => Err(failed(format!("it did not answer in {} seconds", TIMEOUT.as_secs()))),
    }
}

/// Names come from agents and servers. In a code span, with Slack's three escapes, none is a link or a mention.
fn as_code(text: &str) -> String {
    format!("`{}`", harmless(text).replace('`', "'").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}
