//! Takes a server's secrets out of what it says, also where it has encoded them.

use crate::model::Secret;
use crate::protocol::quote;
use data_encoding::{BASE64, BASE64_NOPAD, BASE64URL_NOPAD};
use memchr::memmem;
use percent_encoding::percent_decode_str;
use std::collections::BTreeSet;
use std::ops::Range;

/// Hiding a shorter value, such as the `1` of `DEBUG=1`, would only garble the text.
const SHORTEST_SECRET: usize = 4;
/// A shorter secret is hidden only where it is a whole word, and is not looked for in base64.
const SHORTEST_DISTINCTIVE: usize = 8;
/// A setting such as `FORMAT=text` is a secret too, but a reply without these words would not be MCP.
const PROTOCOL_WORDS: [&str; 16] = [
    "code",
    "message",
    "data",
    "content",
    "structuredContent",
    "isError",
    "resultType",
    "complete",
    "type",
    "text",
    "image",
    "audio",
    "resource",
    "resource_link",
    "mimeType",
    "name",
];

pub struct Mask {
    patterns: BTreeSet<Vec<u8>>,
    replacement: &'static str,
}

impl Mask {
    /// Hides each secret, its parts, and their base64 forms.
    pub fn of_secrets(secrets: &[Secret]) -> Self {
        let mut patterns = BTreeSet::new();
        for part in secrets.iter().flat_map(|secret| parts(secret.expose())) {
            let decoded: Vec<u8> = percent_decode_str(&part).collect();
            patterns.extend(base64_forms(&decoded));
            patterns.extend([part.replace(' ', "+").into_bytes(), part.into_bytes(), decoded]);
        }
        patterns.retain(|pattern| pattern.len() >= SHORTEST_SECRET);
        Self { patterns, replacement: "[secret]" }
    }

    /// Hides exactly these texts.
    pub fn of_texts(texts: Vec<String>) -> Self {
        let patterns = texts.into_iter().filter(|text| text.len() >= SHORTEST_SECRET).map(String::into_bytes);
        Self { patterns: patterns.collect(), replacement: "[hidden]" }
    }

    pub fn text(&self, text: &str) -> String {
        let mut spans = self.find(text.as_bytes());
        if text.contains(['%', '\\']) && !self.patterns.is_empty() {
            let (plain, offsets) = unescaped(text);
            spans.extend(self.find(&plain).into_iter().map(|span| offsets[span.start]..offsets[span.end]));
        }
        spans.sort_by_key(|span| span.start);
        let (mut masked, mut done) = (String::new(), 0);
        for span in spans {
            if span.start >= done {
                masked.extend([&text[done..text.floor_char_boundary(span.start).max(done)], self.replacement]);
            }
            done = done.max(text.ceil_char_boundary(span.end));
        }
        masked + &text[done..]
    }

    /// Masks each string of a well-formed JSON text. All else stays as it is, to the byte.
    pub fn json(&self, json: &str) -> String {
        let (mut masked, mut rest) = (String::new(), json);
        while let Some(start) = rest.find('"') {
            let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<serde::de::IgnoredAny>();
            strings.next();
            let (before, literal) = rest[..start + strings.byte_offset().max(1)].split_at(start);
            // A string with half a surrogate pair does not decode, so it is read with its escapes.
            let text = serde_json::from_str::<String>(literal).unwrap_or_else(|_| literal.trim_matches('"').to_owned());
            let hidden = Some(self.text(&text)).filter(|hidden| *hidden != text && !PROTOCOL_WORDS.contains(&&*text));
            masked.extend([before, hidden.map(|hidden| quote(&hidden)).as_deref().unwrap_or(literal)]);
            rest = &rest[before.len() + literal.len()..];
        }
        masked + rest
    }

    fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let is_word_part = |at: Option<usize>| at.and_then(|at| text.get(at)).is_some_and(u8::is_ascii_alphanumeric);
        let stands_alone =
            |span: &Range<usize>| !is_word_part(span.start.checked_sub(1)) && !is_word_part(Some(span.end));
        let spans =
            self.patterns.iter().flat_map(|pattern| memmem::find_iter(text, pattern).map(|at| at..at + pattern.len()));
        spans.filter(|span| span.len() >= SHORTEST_DISTINCTIVE || stands_alone(span)).collect()
    }
}

/// A secret, and the parts of it that a server may repeat alone: the token of `Bearer TOKEN`, one line of a key
/// file, the login behind `Basic`, and the password of a login.
fn parts(secret: &str) -> Vec<String> {
    let mut parts = vec![secret.trim().to_owned()];
    parts.extend(secret.split_whitespace().filter(|word| word.len() > "Bearer".len()).map(str::to_owned));
    if let Some((scheme, credential)) = secret.trim().split_once(' ') {
        let login = BASE64.decode(credential.as_bytes()).ok().and_then(|login| String::from_utf8(login).ok());
        parts.extend(login.filter(|_| scheme.eq_ignore_ascii_case("basic")));
        parts.extend(scheme.eq_ignore_ascii_case("bearer").then(|| credential.to_owned()));
    }
    let passwords = parts.iter().filter_map(|part| Some(part.split_once(':')?.1.to_owned()));
    let passwords: Vec<_> = passwords.filter(|password| !password.starts_with('/')).collect();
    [parts, passwords].concat()
}

/// How `secret` reads in base64: alone, and at each of the three places where it can start inside a longer text.
fn base64_forms(secret: &[u8]) -> Vec<Vec<u8>> {
    let mut forms = vec![BASE64.encode(secret)];
    if secret.len() >= SHORTEST_DISTINCTIVE {
        for tail in (0..3).map(|skipped| &secret[skipped..]) {
            let whole_groups = &tail[..tail.len() / 3 * 3];
            forms.extend([BASE64_NOPAD.encode(whole_groups), BASE64URL_NOPAD.encode(whole_groups)]);
        }
    }
    forms.into_iter().map(String::into_bytes).collect()
}

/// `text` with its `%2F`, `\/` and `\u002f` decoded, and the offset in `text` of each byte and of the end.
fn unescaped(text: &str) -> (Vec<u8>, Vec<usize>) {
    let (mut plain, mut offsets, mut at) = (Vec::new(), Vec::new(), 0);
    while let Some(&byte) = text.as_bytes().get(at) {
        let percent = || Some((3, vec![u8::from_str_radix(text.get(at + 1..at + 3)?, 16).ok()?]));
        let json = |length: usize| {
            let decoded: String = serde_json::from_str(&format!("\"{}\"", text.get(at..at + length)?)).ok()?;
            Some((length, decoded.into_bytes()))
        };
        let escape = match byte {
            b'%' => percent(),
            b'\\' => [2, 6, 12].into_iter().find_map(json),
            _ => None,
        };
        match &escape {
            Some((_, bytes)) => plain.extend(bytes),
            None => plain.push(byte),
        }
        offsets.resize(plain.len(), at);
        at += escape.map_or(1, |(length, _)| length);
    }
    offsets.push(text.len());
    (plain, offsets)
}
