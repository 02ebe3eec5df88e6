//! `Host` and `Origin`, which keep a web page from reaching the endpoint through a browser.
//!
//! Looser than the pages' rule on purpose: a key is no cookie, so an MCP client on any local port may call.

use hyper::header::{HOST, HeaderMap, ORIGIN};
use url::Url;

/// Whether both name this machine's loopback or `public_url`, which is read only if it is needed.
pub fn are_ours(headers: &HeaderMap, public_url: impl Fn() -> Option<String>) -> bool {
    let public = || Url::parse(&public_url()?).ok();
    let host_fits = |authority: &str| {
        let host = authority.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        let host = host.map_or(authority, |(host, _)| host);
        is_loopback(host)
            || public().is_some_and(|url| url.host_str().is_some_and(|ours| ours.eq_ignore_ascii_case(host)))
    };
    let origin_fits = |origin: Url| {
        origin.host_str().is_some_and(is_loopback) || public().is_some_and(|url| url.origin() == origin.origin())
    };
    headers.get(HOST).is_some_and(|host| host.to_str().is_ok_and(host_fits))
        && headers
            .get_all(ORIGIN)
            .iter()
            .all(|origin| origin.to_str().ok().and_then(|origin| Url::parse(origin).ok()).is_some_and(origin_fits))
}

fn is_loopback(host: &str) -> bool {
    let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
    host.eq_ignore_ascii_case("localhost")
        || bare.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}
