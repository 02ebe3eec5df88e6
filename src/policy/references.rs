//! `${NAME}` references in a server's command, URL, environment and headers.

use std::ops::Range;

/// `${NAME}`, `${NAME:-text}` or `${NAME:-${OTHER}}`.
pub struct Reference<'a> {
    /// Where the whole reference stands in its text.
    pub span: Range<usize>,
    pub name: &'a str,
    pub fallback: Option<Fallback<'a>>,
}

/// What a reference means when its name is unset or empty.
#[derive(Clone, Copy)]
pub enum Fallback<'a> {
    Text(&'a str),
    Variable(&'a str),
}

/// The references in `text`, in order. A `${` that starts none is ordinary text.
pub fn references(text: &str) -> impl Iterator<Item = Reference<'_>> {
    let mut done = 0;
    text.match_indices("${").filter_map(move |(start, _)| {
        let (name, fallback, rest) = parse(&text[start..]).filter(|_| start >= done)?;
        done = text.len() - rest.len();
        Some(Reference { span: start..done, name, fallback })
    })
}

/// Reads a reference at the start of `text`, and also returns the text after it.
fn parse(text: &str) -> Option<(&str, Option<Fallback<'_>>, &str)> {
    let (name, rest) = opening(text)?;
    if let Some(rest) = rest.strip_prefix('}') {
        return Some((name, None, rest));
    }
    let rest = rest.strip_prefix(":-")?;
    if let Some((other, rest)) = opening(rest) {
        return Some((name, Some(Fallback::Variable(other)), rest.strip_prefix("}}")?));
    }
    let before_next = rest.split("${").next()?;
    let end = before_next.find('}')?;
    Some((name, Some(Fallback::Text(&rest[..end])), &rest[end + 1..]))
}

/// Splits `${NAME` off the start of `text`.
fn opening(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix("${")?;
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
    (end > 0).then(|| text.split_at(end))
}
