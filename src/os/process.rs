//! Child processes that end, with all that they started, when permitctl does.

use std::io;
use std::process::Stdio;
use std::time::Duration;
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// The variables that a server inherits, along with [`TRUST`].
const INHERITED: &[&str] = if cfg!(windows) {
    &["PATH", "PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "TEMP", "USERNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"]
} else {
    &["PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "LANG", "LC_ALL", "TMPDIR", "TZ"]
};
/// Where trusted certificates are. Without them `npx` and `uvx` fail on a network with its own authority.
const TRUST: &[&str] = &["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"];

/// Set for every stdio server, so that a permitctl command run by one counts as an agent's.
pub const AGENT_MARK: &str = "PERMITCTL_AGENT";

/// A child and its descendants. Dropping it kills them.
pub struct ProcessGroup {
    pub child: Child,
    #[cfg(unix)]
    group: Option<rustix::process::Pid>,
    #[cfg(unix)]
    _watchdog: Option<Child>,
}

/// A command with a minimal environment, and pipes for its three streams.
pub fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(INHERITED.iter().chain(TRUST).filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    command
}

impl ProcessGroup {
    /// Stops a child whose input is already closed: waits, sends SIGTERM, waits, then kills it. This takes a second at
    /// most, since an MCP client gives the gateway itself only two.
    pub async fn stop(mut self) {
        let _ = timeout(Duration::from_millis(400), self.child.wait()).await;
        #[cfg(unix)]
        self.signal(rustix::process::Signal::TERM);
        let _ = timeout(Duration::from_millis(600), self.child.wait()).await;
    }
}

#[cfg(not(unix))]
impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self { child: command.spawn()? })
    }
}

#[cfg(unix)]
impl ProcessGroup {
    /// A shell leads the process group and waits on a pipe from this process. If this process is killed
    /// outright, the pipe closes and the shell ends the group.
    pub fn spawn(child: &mut Command) -> io::Result<Self> {
        const WATCH: &str = "trap '' TERM; read -r line; kill -s TERM 0; sleep 1; kill -s KILL 0";
        let mut watchdog = command("/bin/sh");
        watchdog.args(["-c", WATCH]).current_dir("/").stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        let watchdog = watchdog.spawn().ok();
        let id = |process: &Child| i32::try_from(process.id()?).ok();
        let leader = watchdog.as_ref().and_then(id);
        let child = child.process_group(leader.unwrap_or(0)).spawn()?;
        Ok(Self { group: leader.or(id(&child)).and_then(rustix::process::Pid::from_raw), child, _watchdog: watchdog })
    }

    fn signal(&self, signal: rustix::process::Signal) {
        if let Some(group) = self.group {
            let _ = rustix::process::kill_process_group(group, signal);
        }
    }
}

#[cfg(unix)]
impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.signal(rustix::process::Signal::KILL);
    }
}

/// Resolves when this process is told to stop. It listens from the moment of the call.
#[cfg(unix)]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    Ok(std::future::poll_fn(move |cx| match signals.iter_mut().any(|signal| signal.poll_recv(cx).is_ready()) {
        true => std::task::Poll::Ready(()),
        false => std::task::Poll::Pending,
    }))
}

#[cfg(not(unix))]
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
