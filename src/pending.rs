//! What every front does with a request that waits for a person: it tells the webhook, and may wait for the decision.

use crate::approval::Status;
use crate::error::{Code, Result};
use crate::service::{Service, Ticket};
use crate::upstream::webhook;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The work of telling the project's webhook about `ticket`. `None` if there is no webhook, or nothing new to tell.
///
/// Its failure changes no decision, so a front only reports it.
pub fn notification(
    service: &mut Service,
    ticket: &Ticket,
) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
    let notice = if ticket.is_new { service.notice(&ticket.token)? } else { None };
    let link = ticket.approval_url.clone();
    Ok(notice.map(|notice| async move { webhook::announce(&notice.url, &notice.summary, &link).await }))
}

/// Polls `settled_status`, which should call [`Service::settled_status`]. `None` if `deadline` comes first.
pub async fn wait_for_decision(
    deadline: Instant,
    mut settled_status: impl FnMut() -> Result<Option<Status>>,
) -> Result<Option<Status>> {
    while Instant::now() < deadline {
        sleep_until(deadline.min(Instant::now() + POLL_INTERVAL)).await;
        match settled_status() {
            Ok(None) => {}
            Err(error) if error.code == Code::StoreLocked => {}
            settled => return settled,
        }
    }
    Ok(None)
}
