//! Finds the credentials in an argument or a URL: by the name before them, their place in a URL, or their randomness.

use super::randomness::{random_parts, runs};
use std::ops::Range;

/// Words that come before a credential in an `Authorization` header.
pub const AUTH_SCHEMES: [&str; 5] = ["bearer", "basic", "token", "bot", "apikey"];

/// A part of a text that must not be shown.
pub struct Found {
    pub span: Range<usize>,
    /// The name that pointed to it, from which its secret is named.
    pub label: String,
}

/// Whether the name of a variable, header or flag says that its value is a credential.
pub fn looks_secret(name: &str) -> bool {
    const ENDINGS: [&str; 14] = [
        "token",
        "key",
        "keys",
        "secret",
        "secrets",
        "password",
        "passwd",
        "passphrase",
        "passcode",
        "credential",
        "credentials",
        "authorization",
        "auth",
        "cookie",
    ];
    const WORDS: [&str; 8] = ["pat", "pass", "pw", "pwd", "jwt", "bearer", "sig", "dsn"];
    let name = name.to_ascii_lowercase();
    let mut words = name.split(|c: char| !c.is_ascii_alphanumeric());
    words.any(|word| {
        let word = word.trim_end_matches(|c: char| c.is_ascii_digit());
        WORDS.contains(&word) || ENDINGS.iter().any(|ending| word.ends_with(ending))
    })
}

/// The credentials in one argument of a command, which follows the argument `previous`.
pub fn in_argument(previous: &str, text: &str) -> Vec<Found> {
    let is_flag = text.starts_with("--") || (text.starts_with('-') && text.len() == 2);
    if !is_flag && (takes_secret(previous) || takes_login(previous, text)) {
        return vec![Found { span: 0..text.len(), label: previous.to_owned() }];
    }
    let mut found = Vec::new();
    // In `--api-key=VALUE` and `Authorization: VALUE`, the value is the whole rest of the argument.
    if let Some(at) =
        text.find(['=', ':']).filter(|at| text[..*at].chars().all(is_name_char) && looks_secret(&text[..*at]))
    {
        found.push(Found { span: at + 1..text.len(), label: text[..at].to_owned() });
    }
    let is_one_url = text.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(is_boundary));
    for word in runs(text, 0..text.len(), |c| is_one_url || !is_boundary(c)) {
        match text[word.clone()].contains("://") {
            true => url_parts(text, word, &mut found),
            false => found.extend(bare_login(text, word)),
        }
    }
    completed(text, found, false)
}

pub fn in_url(text: &str) -> Vec<Found> {
    let mut found = Vec::new();
    url_parts(text, 0..text.len(), &mut found);
    completed(text, found, true)
}

/// Adds what names and randomness point to. The result is in order, and no two of its spans overlap.
fn completed(text: &str, mut found: Vec<Found>, is_url: bool) -> Vec<Found> {
    found.extend(named_values(text));
    found.extend(random_parts(text, is_url).into_iter().map(|span| Found { span, label: "KEY".to_owned() }));
    found.retain(|part| !part.span.is_empty());
    found.sort_by_key(|part| part.span.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.span.start < kept.span.end;
        if overlaps {
            kept.span.end = kept.span.end.max(next.span.end);
        }
        overlaps
    });
    found
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

fn is_boundary(c: char) -> bool {
    c.is_whitespace() || "\"'`".contains(c)
}

fn takes_secret(flag: &str) -> bool {
    flag.starts_with('-') && flag.chars().all(is_name_char) && looks_secret(flag)
}

/// `--user name:password`, but not Docker's `--user 1000:1000`.
fn takes_login(flag: &str, value: &str) -> bool {
    (flag == "-u" || (flag.starts_with("--") && (flag.ends_with("user") || flag.ends_with("login"))))
        && value.split_once(':').is_some_and(|(_, password)| {
            !password.starts_with("//") && !password.bytes().all(|byte| byte.is_ascii_digit())
        })
}

/// The login, each query value, and a path segment that follows one such as `/token/`.
fn url_parts(text: &str, url: Range<usize>, found: &mut Vec<Found>) {
    let mut start = url.start;
    if let Some(scheme) = text[url.clone()].find("://") {
        start += scheme + "://".len();
        if let Some(length) = login_length(&text[start..url.end]) {
            found.push(Found { span: start..start + length, label: "URL_AUTH".to_owned() });
            start += length;
        }
    }
    let query = text[start..url.end].find('?').map_or(url.end, |at| start + at);
    let segments: Vec<_> = runs(text, start..query, |c| c != '/').skip(1).collect();
    for pair in segments.windows(2) {
        let (name, value) = (&text[pair[0].clone()], &text[pair[1].clone()]);
        if looks_secret(name) && value.len() >= 6 && value.contains(|c: char| c.is_ascii_digit()) {
            found.push(Found { span: pair[1].clone(), label: format!("URL_{name}") });
        }
    }
    for pair in runs(text, (query + 1).min(url.end)..url.end, |c| c != '&') {
        if let Some((name, _)) = text[pair.clone()].split_once('=') {
            found.push(Found { span: pair.start + name.len() + 1..pair.end, label: format!("URL_{name}") });
        }
    }
}

/// The length of the login at the start of what follows a URL's `://`.
fn login_length(rest: &str) -> Option<usize> {
    let authority = rest.split(['/', '?']).next()?;
    // A password may hold a `/` or `?` that was not encoded. What follows the colon is then no port.
    let (_, port) = authority.rsplit_once(':').unwrap_or_default();
    let has_port = port.bytes().all(|byte| byte.is_ascii_digit() || matches!(byte, b']' | b'\0'));
    authority.rfind('@').or_else(|| rest.rfind('@').filter(|_| !has_port))
}

/// The password in `user:password@host`, which database drivers take with no scheme.
fn bare_login(text: &str, word: Range<usize>) -> Option<Found> {
    const PACKAGE_SOURCES: [&str; 5] = ["npm", "jsr", "pypi", "github", "gitlab"];
    let (login, host) = text[word.clone()].rsplit_once('@')?;
    let (user, _) = login.split_once(':')?;
    let is_package = host.starts_with("sha256:") || PACKAGE_SOURCES.iter().any(|source| user.ends_with(source));
    let is_path = user.len() == 1 || user.contains('/');
    let span = word.start + user.len() + 1..word.start + login.len();
    (!is_package && !is_path).then(|| Found { span, label: "PASSWORD".to_owned() })
}

/// The values that follow a credential's name anywhere in `text`, as in JSON, a connection string or a shell line.
fn named_values(text: &str) -> Vec<Found> {
    let (mut found, mut done) = (Vec::new(), 0);
    for name in runs(text, 0..text.len(), is_name_char) {
        if name.start >= done
            && let Some(span) = value_after(text, name.clone())
        {
            done = span.end;
            found.push(Found { span, label: text[name].to_owned() });
        }
    }
    found
}

fn value_after(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    let (before, label, after) = (&text[..name.start], &text[name.clone()], &text[name.end..]);
    let is_scheme = label.eq_ignore_ascii_case("bearer") || label == "Basic";
    let follows_login_flag = || takes_login(label, after.trim_start().split(' ').next().unwrap_or_default());
    if !(looks_secret(label) || is_scheme || (after.starts_with(' ') && follows_login_flag())) {
        return None;
    }
    let unquoted = after.trim_start_matches(['\\', '"', '\'']);
    // In `ghcr.io/acme/auth:1.2` and `user@auth.example:22` the colon starts a tag or a port. `/pass:x` is a flag.
    let is_windows_flag = before == "/" || before.ends_with(" /");
    let is_address = before.ends_with(['/', '@', '\\']) && (!is_windows_flag || after.starts_with(":/"));
    let value = match unquoted.trim_start().split_at_checked(1)? {
        ("=", value) => value.trim_start_matches('>'),
        (":", value) if !is_address => value,
        (">", value) if before.ends_with('<') => return Some(span_until(text, value, |c| c == '<')),
        (",", value) if label.starts_with('-') => value,
        _ if unquoted.starts_with(' ') && (is_scheme || label.starts_with('-')) => unquoted,
        _ => return None,
    };
    let value = value.trim_start();
    if value.starts_with("--") {
        return None;
    }
    let opening = value.trim_start_matches('\\');
    Some(match (opening.chars().next()?, before.chars().next_back()) {
        (quote @ ('"' | '\''), _) => quoted_span(text, &opening[1..], quote, value.len() - opening.len()),
        // A list or an object of credentials goes with all that follows it.
        ('{' | '[', _) => text.len() - value.len()..text.len(),
        (_, Some(quote @ ('"' | '\''))) if unquoted.len() == after.len() => span_until(text, value, |c| c == quote),
        (_, Some(';')) => span_until(text, value, |c| c == ';'),
        (_, Some('?' | '&')) => span_until(text, value, |c| c == '&' || is_boundary(c)),
        _ => {
            let scheme = value.split_once(' ').filter(|(word, _)| AUTH_SCHEMES.contains(&&*word.to_ascii_lowercase()));
            let value = scheme.map_or(value, |(_, credential)| credential.trim_start());
            let in_connection_string = before.trim_end().ends_with(';');
            span_until(text, value, |c| if in_connection_string { c == ';' } else { c.is_whitespace() })
        }
    })
}

/// The span in `text` of its tail `value`, up to the first character that ends it.
fn span_until(text: &str, value: &str, ends: impl Fn(char) -> bool) -> Range<usize> {
    let start = text.len() - value.len();
    start..start + value.find(ends).unwrap_or(value.len())
}

/// As [`span_until`], up to a quote that has as many backslashes before it as the opening one had.
fn quoted_span(text: &str, value: &str, quote: char, backslashes: usize) -> Range<usize> {
    let closes = |at: &usize| at - value[..*at].trim_end_matches('\\').len() == backslashes;
    let end = value.match_indices(quote).map(|(at, _)| at).find(closes);
    let start = text.len() - value.len();
    start..start + end.map_or(value.len(), |end| end - backslashes)
}
