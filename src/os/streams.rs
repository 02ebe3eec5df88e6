//! Standard input and output for an event loop.
//!
//! Tokio's own go through a thread for each read and write. A pipe or a socket, which is what MCP clients give,
//! can be polled directly.

use tokio::io::{AsyncRead, AsyncWrite};
#[cfg(unix)]
use {
    std::os::fd::{AsFd, BorrowedFd},
    tokio::net::{UnixStream, unix::pipe},
};

pub fn input() -> Box<dyn AsyncRead + Send + Unpin> {
    #[cfg(unix)]
    {
        let stdin = std::io::stdin();
        if let Ok(pipe) = stdin.as_fd().try_clone_to_owned().and_then(pipe::Receiver::from_owned_fd) {
            return Box::new(pipe);
        }
        if let Some(socket) = socket(stdin.as_fd()) {
            return Box::new(socket);
        }
    }
    Box::new(tokio::io::stdin())
}

pub fn output() -> Box<dyn AsyncWrite + Send + Unpin> {
    #[cfg(unix)]
    {
        let stdout = std::io::stdout();
        if let Ok(pipe) = stdout.as_fd().try_clone_to_owned().and_then(pipe::Sender::from_owned_fd) {
            return Box::new(pipe);
        }
        if let Some(socket) = socket(stdout.as_fd()) {
            return Box::new(socket);
        }
    }
    Box::new(tokio::io::stdout())
}

#[cfg(unix)]
fn socket(stream: BorrowedFd) -> Option<UnixStream> {
    let socket = std::os::unix::net::UnixStream::from(stream.try_clone_to_owned().ok()?);
    socket.local_addr().ok()?;
    socket.set_nonblocking(true).ok()?;
    UnixStream::from_std(socket).ok()
}
