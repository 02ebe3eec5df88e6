//! JSON with every number and key kept exactly: its canonical form, and an outline for people.
//!
//! `serde_json::Value` rounds large numbers and drops repeated keys, so two different calls could
//! look alike. These walk the text of a `RawValue`, which serde_json has already found well formed.

use super::{limits, text::quoted};
use crate::error::{Code, Error, Result};
use serde::Serialize;
use serde_json::value::RawValue;
use std::borrow::Cow;

/// The tokens of well-formed JSON, without its commas and colons.
pub(super) struct Tokens<'a>(pub &'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let separator = |byte: &u8| matches!(byte, b',' | b':' | b' ' | b'\t' | b'\r' | b'\n');
        let rest = &self.0[self.0.bytes().position(|byte| !separator(&byte))?..];
        let bytes = rest.as_bytes();
        let length = match bytes[0] {
            b'{' | b'}' | b'[' | b']' => 1,
            b'"' => {
                let mut end = 1;
                loop {
                    end += memchr::memchr2(b'"', b'\\', bytes.get(end..)?)?;
                    if bytes[end] == b'"' {
                        break end + 1;
                    }
                    end += 2;
                }
            }
            _ => bytes.iter().position(|byte| separator(byte) || b"]}".contains(byte)).unwrap_or(bytes.len()),
        };
        let token;
        (token, self.0) = rest.split_at(length);
        Some(token)
    }
}

/// The text of a string token. `None` for any other token, and for half a surrogate pair.
pub(super) fn text_of(token: &str) -> Option<Cow<'_, str>> {
    let inside = token.strip_prefix('"')?.strip_suffix('"')?;
    if inside.contains('\\') { serde_json::from_str(token).ok().map(Cow::Owned) } else { Some(inside.into()) }
}

/// The same bytes for the same value, whatever its key order, spacing and escapes. Numbers stay as written.
pub(super) fn canonical(json: &RawValue) -> Result<Vec<u8>> {
    let mut out = Vec::with_capacity(json.get().len());
    let mut tokens = Tokens(json.get());
    if let Some(first) = tokens.next() {
        write_value(first, &mut tokens, 1, &mut out)?;
    }
    Ok(out)
}

fn write_value(token: &str, tokens: &mut Tokens, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    match token {
        "[" | "{" if depth > limits::NESTING => {
            let message = format!("the JSON is nested deeper than the limit of {}", limits::NESTING);
            return Err(Error::input(Code::TooDeep, message));
        }
        "[" => {
            out.push(b'[');
            while let Some(item) = tokens.next().filter(|token| *token != "]") {
                write_value(item, tokens, depth + 1, out)?;
                out.push(b',');
            }
            out.push(b']');
        }
        "{" => write_object(tokens, depth, out)?,
        _ => match text_of(token) {
            Some(Cow::Owned(text)) => out.extend(serde_json::Value::String(text).to_string().bytes()),
            _ => out.extend_from_slice(token.as_bytes()),
        },
    }
    Ok(())
}

fn write_object(tokens: &mut Tokens, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    out.push(b'{');
    let start = out.len();
    let mut members = Vec::new();
    while let Some(key) = tokens.next().filter(|token| *token != "}") {
        let from = out.len() - start;
        write_value(key, tokens, depth, out)?;
        write_value(tokens.next().unwrap_or_default(), tokens, depth + 1, out)?;
        out.push(b',');
        let name = text_of(key)
            .ok_or_else(|| Error::input(Code::InvalidJson, format!("the key {} is not Unicode text", quoted(key))))?;
        members.push((name, from..out.len() - start));
    }
    if !members.is_sorted_by(|a, b| a.0 < b.0) {
        members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        if let Some(pair) = members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let message = format!("the key {} appears twice in one object", quoted(&pair[0].0));
            return Err(Error::input(Code::RepeatedKey, message).hint("give each key once"));
        }
        let written = out.split_off(start);
        for (_, range) in members {
            out.extend_from_slice(&written[range]);
        }
    }
    out.push(b'}');
    Ok(())
}

/// One line of a JSON object as a person reads it. Nothing in it is escaped yet.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct OutlineRow {
    pub depth: usize,
    /// The key, or `[1]` for the first item of a list.
    pub label: String,
    /// `None` where the rows below hold the contents.
    pub value: Option<String>,
    /// Tells the string `"5"` from the number 5.
    pub is_text: bool,
}

pub(super) fn outline(object: &RawValue, most: usize) -> Vec<OutlineRow> {
    let mut tokens = Tokens(object.get()).skip(1).peekable();
    let mut rows = Vec::new();
    // For each open container: the items so far in a list, or `None` in an object.
    let mut open: Vec<Option<usize>> = vec![None];
    while let Some(mut token) = tokens.next().filter(|_| rows.len() < most) {
        let depth = open.len().saturating_sub(1);
        let label = match open.last_mut() {
            Some(_) if matches!(token, "}" | "]") => {
                open.pop();
                continue;
            }
            Some(Some(items)) => {
                *items += 1;
                format!("[{items}]")
            }
            _ => {
                let key = std::mem::replace(&mut token, tokens.next().unwrap_or_default());
                text_of(key).unwrap_or(key.into()).into_owned()
            }
        };
        let text = text_of(token);
        let is_text = text.is_some();
        let value = if !matches!(token, "{" | "[") {
            Some(text.unwrap_or(token.into()).into_owned())
        } else if let Some(close) = tokens.next_if(|next| matches!(*next, "}" | "]")) {
            Some([token, close].concat())
        } else {
            open.push((token == "[").then_some(0));
            None
        };
        rows.push(OutlineRow { depth, label, value, is_text });
    }
    rows
}
