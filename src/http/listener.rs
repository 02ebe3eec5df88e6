//! Accepts connections, and hands each request to the MCP endpoint or to the pages.

use super::endpoint::Endpoint;
use super::hosts::{Nearness, OwnAddresses};
use super::response::{self, Refusal, Response};
use crate::error::{Code, Error, Result};
use crate::mcp::{self, StoreHandle};
use crate::pages::{self, PageRequest, Pages};
use hyper::body::Incoming;
use hyper::header::ORIGIN;
use hyper::{Request, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::convert::Infallible;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;

const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    store: Arc<StoreHandle>,
    pages: Arc<Pages>,
    /// `None` beside a stdio gateway, which serves only the pages.
    mcp: Option<Endpoint>,
}

/// Serves MCP and the pages until the process is told to stop. `on_ready` gets the address once it is bound.
pub fn serve(options: mcp::Options, address: SocketAddr, on_ready: impl FnOnce(SocketAddr)) -> Result<()> {
    mcp::run(options, |gateway| {
        let public_url = gateway.store.try_once(|service| service.public_url())?;
        // Keys and passwords must not cross a network in the clear.
        if !address.ip().is_loopback() && !public_url.is_some_and(|url| url.starts_with("https://")) {
            let message = format!("{address} is not a loopback address, and public_url is not https");
            return Err(Error::input(Code::InsecureListen, message)
                .hint("put a TLS proxy in front, then run: permitctl project set public_url https://HOST"));
        }
        let listener = Listener::bind(address, &gateway.store, Some(Endpoint::new(gateway.clone())))?;
        let _ = gateway.pages_address.set(listener.address);
        on_ready(listener.address);
        Ok(listener.accept_forever())
    })
}

/// Serves the pages alone on a free loopback port, for as long as the current event loop runs.
pub fn serve_pages(store: &Arc<StoreHandle>) -> Result<SocketAddr> {
    let listener = Listener::bind((Ipv4Addr::LOCALHOST, 0).into(), store, None)?;
    let address = listener.address;
    tokio::spawn(listener.accept_forever());
    Ok(address)
}

impl Listener {
    fn bind(address: SocketAddr, store: &Arc<StoreHandle>, mcp: Option<Endpoint>) -> Result<Arc<Self>> {
        let bound = std::net::TcpListener::bind(address).and_then(|socket| {
            socket.set_nonblocking(true)?;
            Ok((socket.local_addr()?, TcpListener::from_std(socket)?))
        });
        let (address, socket) = bound.map_err(|cause| {
            Error::failed(Code::CannotListen, format!("cannot listen on {address}: {cause}"))
                .hint("choose another address with --listen")
        })?;
        Ok(Arc::new(Self { socket, address, store: store.clone(), pages: Pages::new(store.path())?, mcp }))
    }

    async fn accept_forever(self: Arc<Self>) {
        loop {
            let Ok((stream, peer)) = self.socket.accept().await else {
                // The likely cause is a lack of file descriptors, so wait for some to close.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let listener = self.clone();
            let service = hyper::service::service_fn(move |request| {
                let listener = listener.clone();
                async move { Ok::<_, Infallible>(listener.answer(request, peer).await) }
            });
            let mut http = hyper::server::conn::http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
            tokio::spawn(http.serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn answer(&self, request: Request<Incoming>, peer: SocketAddr) -> Response {
        match self.mcp.as_ref().filter(|_| request.uri().path().starts_with("/mcp/")) {
            Some(endpoint) => self.answer_mcp(endpoint, request).await.unwrap_or_else(Refusal::into_response),
            None => {
                let page = self.answer_page(request, peer).await;
                page.unwrap_or_else(|error| pages::error_response(&error)).map(response::whole_body)
            }
        }
    }

    async fn own_addresses(&self) -> Result<OwnAddresses> {
        Ok(OwnAddresses::new(self.store.run(|service| service.public_url()).await?.as_deref(), self.address))
    }

    async fn answer_mcp(&self, endpoint: &Endpoint, request: Request<Incoming>) -> Result<Response, Refusal> {
        let headers = request.headers();
        let admits = |own: OwnAddresses| own.host(headers).min(own.origin(headers)) >= Nearness::OtherPort;
        // Loopback is admitted whatever the public URL is, so the store is read only for other hosts.
        if !admits(OwnAddresses::new(None, self.address)) && !admits(self.own_addresses().await?) {
            let message = "the Host or Origin is neither loopback nor the public_url";
            return Err(Refusal::new(StatusCode::FORBIDDEN, message));
        }
        endpoint.answer(request).await
    }

    async fn answer_page(&self, request: Request<Incoming>, peer: SocketAddr) -> Result<hyper::Response<String>> {
        let (own, headers) = (self.own_addresses().await?, request.headers());
        if own.host(headers) < Nearness::Own {
            return Err(Error::refused(Code::WrongHost, "these pages are not served under this address")
                .hint("an owner sets it with: permitctl project set public_url https://HOST"));
        }
        // The pages send no referrer, so browsers give their forms the origin `null`. The form token covers that case.
        let is_own_origin =
            own.origin(headers) == Nearness::Own || headers.get(ORIGIN).is_some_and(|origin| origin == "null");
        let is_own_site = headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin" || site == "none");
        if request.method() == hyper::Method::POST && !(is_own_origin && is_own_site) {
            return Err(pages::foreign_form());
        }
        let cookies = own.cookie_policy(headers);
        self.pages.answer(PageRequest::read(request, peer.ip(), cookies).await?).await
    }
}
