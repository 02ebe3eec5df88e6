//! The HTTP listener that the MCP endpoint and the pages share.

use crate::error::{Code, Error, Result};
use axum::extract::ConnectInfo;
use hyper::body::Incoming;
use hyper::service::Service as _;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::TcpListener;

const HEADER_PATIENCE: Duration = Duration::from_secs(30);

pub type Request = hyper::Request<Incoming>;
pub type Response = hyper::Response<axum::body::Body>;

/// Keys and passwords must not cross a network in the clear.
pub fn check_exposure(address: SocketAddr, public_url: Option<&str>) -> Result<()> {
    if address.ip().is_loopback() || public_url.is_some_and(|url| url.starts_with("https://")) {
        return Ok(());
    }
    Err(Error::input(Code::InsecureListen, format!("{address} is not a loopback address, and public_url is not https"))
        .hint("put a TLS proxy in front, then run: permitctl project set public_url https://HOST"))
}

pub fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr)> {
    let bound = std::net::TcpListener::bind(address).and_then(|listener| {
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        Ok((TcpListener::from_std(listener)?, address))
    });
    bound.map_err(|cause| {
        Error::failed(Code::CannotListen, format!("cannot listen on {address}: {cause}"))
            .hint("choose another address with --listen")
    })
}

/// Never returns. Each connection is a task of its own.
pub async fn accept<F>(listener: TcpListener, answer: impl Fn(Request, SocketAddr) -> F + Clone + Send + 'static)
where
    F: Future<Output = Response> + Send + 'static,
{
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of file handles, most likely: wait for some to close.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let answer = answer.clone();
        let service = hyper::service::service_fn(move |request| {
            let response = answer(request, peer);
            async { Ok::<_, Infallible>(response.await) }
        });
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE);
        tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
    }
}

pub async fn page(pages: axum::Router, mut request: Request, peer: SocketAddr) -> Response {
    request.extensions_mut().insert(ConnectInfo(peer));
    let Ok(response) = TowerToHyperService::new(pages).call(request).await;
    response
}
