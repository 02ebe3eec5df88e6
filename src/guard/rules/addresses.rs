//! The `host` and `email` matchers.

use super::answer::Answer;
use crate::policy::{EmailPattern, HostPattern, PatternList, Side, normal_host};
use url::Url;

pub(super) fn test_url(list: &PatternList<HostPattern>, text: &str, side: Side) -> Answer {
    let matches = |text: &str| {
        let url = Url::parse(text).ok()?;
        let host = normal_host(url.host_str()?)?;
        Some(list.matches(side, |pattern, side| pattern.matches(url.scheme(), &host, side)))
    };
    let Some(matched) = matches(text) else {
        // Many tools fetch `example.com/page` as if it began with a scheme.
        let would_match = matches(&format!("https://{text}")) == Some(true);
        return if would_match { Answer::unclear("is a URL without a scheme") } else { Answer::is_not("a URL") };
    };
    // Browsers read `https://a.example\@b.example` as a.example, and many libraries as b.example.
    let authority = text.trim().split_once("://").and_then(|(_, rest)| rest.split(['/', '?', '#']).next());
    let is_plain = authority.is_some_and(|authority| {
        !authority.contains(|c: char| c == '\\' || c.is_whitespace()) && authority.matches('@').count() < 2
    });
    if is_plain || matched == (side == Side::Against) {
        matched.into()
    } else {
        Answer::unclear("is a URL whose host programs read differently")
    }
}

/// Gives an answer for each address of a list such as `Ana <ana@example.com>, bo@example.com`.
pub(super) fn test_addresses(list: &PatternList<EmailPattern>, text: &str, side: Side, answer: &mut dyn FnMut(Answer)) {
    let mut test = |address: &str| {
        answer(match split_address(address) {
            Some((mailbox, host)) => list.matches(side, |pattern, side| pattern.matches(&mailbox, &host, side)).into(),
            None => Answer::is_not("a mail address"),
        });
    };
    let mut in_quotes = false;
    let entries = text.split(|c| {
        in_quotes ^= c == '"';
        !in_quotes && matches!(c, ',' | ';' | '\n')
    });
    for entry in entries.map(str::trim) {
        match entry.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')) {
            Some((name, address)) if is_display_name(name.trim()) => test(address.trim()),
            _ => entry.split_whitespace().for_each(&mut test),
        }
    }
}

/// A name must not hold what a careless mailer would take for another address or a header.
fn is_display_name(name: &str) -> bool {
    let is_quoted = name.len() > 1 && name.starts_with('"') && name.ends_with('"');
    let inside = if is_quoted { &name[1..name.len() - 1] } else { name };
    let is_list = inside.contains('@') && (!is_quoted || inside.contains([',', ';']));
    !is_list && !inside.contains(['"', '\\', '<', '>']) && !inside.contains(char::is_control)
}

/// `%`, `!` and quotes can route mail on to another domain, so such an address is not understood.
fn split_address(address: &str) -> Option<(String, String)> {
    let (mailbox, host) = address.split_once('@')?;
    let is_plain =
        !mailbox.is_empty() && mailbox.chars().all(|c| c.is_alphanumeric() || "#$&'*+-/=?^_`{}~.".contains(c));
    let is_host = host.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '-' | '_'));
    (is_plain && is_host).then(|| Some((mailbox.to_lowercase(), normal_host(host)?)))?
}
