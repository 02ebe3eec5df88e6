//! A server that is a child process.

use super::inbox::{Inbox, RECONNECT_DELAY};
use crate::error::{Error, Result};
use crate::model::limits;
use crate::os::process::{self, ProcessGroup};
use crate::protocol::{self, Line, Lines};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

/// How long the last output of a process, and its exit status, may lag behind each other.
const LAG: Duration = Duration::from_millis(200);

/// A message, with its id if it is a request that may be withdrawn before it is written.
type Outgoing = (Option<u64>, String);

/// The process is stopped when its inbox ends.
pub(super) struct Process {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    /// Closes when the process is gone.
    running: watch::Sender<()>,
}

impl Process {
    pub fn start(
        inbox: &Arc<Inbox>,
        words: &[String],
        env: &BTreeMap<String, String>,
        cwd: Option<&str>,
    ) -> Result<Self> {
        let program = words.first().map_or("", String::as_str);
        let mut command = process::command(program);
        command.args(words.iter().skip(1)).envs(env).env(process::AGENT_MARK, "1");
        if let Some(cwd) = cwd {
            if !std::path::Path::new(cwd).is_dir() {
                inbox.note(|| format!("there is no folder {}", inbox.quote_for_log(cwd)));
                return Err(inbox.unreachable("cannot start: its folder does not exist"));
            }
            command.current_dir(cwd);
        }
        let group = ProcessGroup::spawn(&mut command).map_err(|cause| {
            inbox.note(|| format!("cannot run {}", inbox.quote_for_log(program)));
            let error = inbox.unreachable(format!("cannot start: its program cannot be run: {cause}"));
            error.hint("check that the program is installed and on the PATH, or give its full path")
        })?;
        let ((outgoing, queue), (running, alive)) = (mpsc::unbounded_channel(), watch::channel(()));
        let supervising = supervise(inbox.clone(), group, outgoing.clone(), queue);
        tokio::spawn(async move {
            supervising.await;
            drop(alive);
        });
        Ok(Self { outgoing, running })
    }

    pub fn send(&self, id: Option<u64>, message: String) {
        let _ = self.outgoing.send((id, message));
    }

    /// Asks for announcements, and again whenever the server ends that request.
    pub fn listen(&self, inbox: Arc<Inbox>, request: impl Fn(u64) -> String + Send + 'static) {
        self.send(None, request(inbox.new_subscription()));
        let outgoing = self.outgoing.clone();
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    _ = inbox.ended() => return,
                    () = inbox.unsubscribed.notified() => tokio::time::sleep(RECONNECT_DELAY).await,
                }
                let _ = outgoing.send((None, request(inbox.new_subscription())));
                // An announcement may have been missed in between.
                inbox.announce();
            }
        });
    }

    pub async fn stopped(&self) {
        self.running.closed().await;
    }
}

/// Moves messages both ways until the process or its inbox ends, then stops the process.
async fn supervise(
    inbox: Arc<Inbox>,
    mut group: ProcessGroup,
    outgoing: mpsc::UnboundedSender<Outgoing>,
    queue: mpsc::UnboundedReceiver<Outgoing>,
) {
    let child = &mut group.child;
    let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return inbox.end(inbox.failure("has no pipes"));
    };
    let writer = tokio::spawn(write(inbox.clone(), stdin, queue));
    let mut reader = tokio::spawn(read(inbox.clone(), stdout, outgoing));
    let mut stderr_reader = tokio::spawn(read_stderr(inbox.clone(), stderr));
    let ending = tokio::select! {
        _ = inbox.ended() => None,
        _ = &mut reader => Some(timeout(LAG, child.wait()).await.ok().and_then(|status| status.ok())),
        status = child.wait() => {
            let _ = timeout(LAG, &mut reader).await;
            Some(status.ok())
        }
    };
    if let Some(status) = ending {
        let how = status.map_or_else(|| "closed its output".to_owned(), |status| format!("ended ({status})"));
        let words = timeout(LAG, &mut stderr_reader).await.ok().and_then(|words| words.ok()?);
        inbox.end(inbox.failure(how + &words.map(|words| format!(", after printing: {words}")).unwrap_or_default()));
    }
    // This closes its input, which is the polite way to stop it.
    writer.abort();
    group.stop().await;
    reader.abort();
    stderr_reader.abort();
}

async fn write(inbox: Arc<Inbox>, mut stdin: ChildStdin, mut queue: mpsc::UnboundedReceiver<Outgoing>) {
    while let Some((id, message)) = queue.recv().await {
        // A request that was cancelled while it waited is not sent.
        if id.is_none_or(|id| inbox.expects(id)) && stdin.write_all(&protocol::one_line(&message)).await.is_err() {
            // Wait a moment: if the process has died, its exit status is the better explanation.
            tokio::time::sleep(LAG * 3).await;
            return inbox.end(inbox.failure("closed its input"));
        }
    }
}

async fn read(inbox: Arc<Inbox>, stdout: ChildStdout, outgoing: mpsc::UnboundedSender<Outgoing>) {
    let mut lines = Lines::new(stdout, limits::MESSAGE_BYTES);
    let breach: Error = loop {
        match lines.next().await {
            Ok(Some(Line::Whole(line))) => match inbox.receive(line).await {
                Ok(Some(reply)) => drop(outgoing.send((None, reply))),
                Ok(None) => {}
                Err(breach) => break breach,
            },
            Ok(Some(Line::TooLong)) => break inbox.failure(format!("sent {}", protocol::too_large())),
            Ok(None) | Err(_) => return,
        }
    };
    inbox.end(breach);
}

/// Passes on what the server logs while it starts, and gives the line that best explains a failure to start.
async fn read_stderr(inbox: Arc<Inbox>, stderr: ChildStderr) -> Option<String> {
    let (mut lines, mut best_line) = (Lines::new(stderr, 8 << 10), None::<String>);
    let is_error = |line: &str| line.to_ascii_lowercase().contains("error");
    while let Ok(Some(line)) = lines.next().await {
        if let Line::Whole(line) = line
            && inbox.may_quote()
            && !line.trim_ascii().is_empty()
        {
            let line = String::from_utf8_lossy(&line);
            inbox.note(|| inbox.quote_for_log(&line));
            if is_error(&line) || !best_line.as_deref().is_some_and(is_error) {
                best_line = Some(inbox.quote(&line));
            }
        }
    }
    best_line.filter(|_| inbox.may_quote())
}
