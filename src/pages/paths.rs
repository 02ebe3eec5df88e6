//! Reading and making the pages' addresses.

use crate::approval::TokenText;

pub fn segments(path: &str) -> Vec<&str> {
    path.split('/').skip(1).collect()
}

/// The token in an approval link. Unlike the command line, the pages need the whole token.
pub fn token_in(address: &str) -> Option<TokenText> {
    address.strip_prefix("/connect/approve/")?.parse().ok().filter(TokenText::is_whole)
}

/// Where to go after signing in: `wanted` if it is a page that needs a sign-in, else the start page.
pub fn destination(wanted: &str) -> &str {
    let is_plain = wanted.starts_with('/') && wanted.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    let is_page = |uri: hyper::Uri| {
        matches!(
            segments(uri.path())[..],
            [""] | ["connect", "approve", _] | ["connections" | "connection"] | ["connection", "history"]
        )
    };
    if is_plain && wanted.parse().is_ok_and(is_page) { wanted } else { "/" }
}

/// A path with a query.
pub fn address(path: &str, query: &[(&str, &str)]) -> String {
    format!("{path}?{}", url::form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish())
}
