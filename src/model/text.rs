//! Escaping untrusted text for display, and small helpers for building sentences.

use std::borrow::Cow;
use std::fmt::{Display, Write};

/// Whether a character is a control, a direction override, or has no width.
fn is_hidden(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    let blank = matches!(c, '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{3164}' | '\u{ffa0}');
    let selector = matches!(c, '\u{fe00}'..='\u{fe0e}' | '\u{e0100}'..='\u{e01ef}');
    // The standard library knows what is printable. It escapes a combining accent unless a letter comes first.
    blank || selector || String::from_iter(['a', c]).escape_debug().nth(1) == Some('\\')
}

/// Whether a character could make two names look alike. Prose may hold a few of these, such as an emoji's selector.
pub fn is_invisible(c: char) -> bool {
    is_hidden(c) || matches!(c, '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{2800}' | '\u{fe0f}')
}

/// A stored name as it is read. Older releases let invisible characters into names, and their stores must still open.
pub fn without_invisible(name: &str) -> Cow<'_, str> {
    if name.is_ascii() {
        return name.into();
    }
    let spaced = name.chars().map(|c| if c.is_whitespace() { ' ' } else { c });
    let visible: String = spaced.filter(|c| !is_invisible(*c)).collect();
    if visible.trim().is_empty() { "(unnamed)".into() } else { visible.into() }
}

/// Unicode's NFKC, in which the different ways to encode one letter are the same.
pub fn normalised(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { icu_normalizer::ComposingNormalizerBorrowed::new_nfkc().normalize(text) }
}

fn escape<'a>(text: &'a str, keep: &[char], write: impl Fn(&mut String, char)) -> Cow<'a, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) && !keep.contains(&c) { write(&mut shown, c) } else { shown.push(c) }
    }
    Cow::Owned(shown)
}

/// One line, with every escape, line break and direction override spelled out.
pub fn harmless(text: &str) -> Cow<'_, str> {
    escape(text, &[], |shown, c| shown.extend(c.escape_default()))
}

/// As [`harmless`], but line breaks stay.
pub fn harmless_lines(text: &str) -> Cow<'_, str> {
    escape(text, &['\n'], |shown, c| shown.extend(c.escape_default()))
}

/// The same JSON value, with hidden characters written as `\u` escapes.
pub fn harmless_json(json: &str) -> Cow<'_, str> {
    escape(json, &['\n', '\r', '\t'], |shown, c| {
        for unit in c.encode_utf16(&mut [0; 2]) {
            let _ = write!(shown, "\\u{unit:04x}");
        }
    })
}

/// Whether every MCP client accepts this character in a tool's name.
pub fn is_legal_on_wire(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-')
}

/// User input, quoted for an error message.
pub fn quoted(text: &str) -> String {
    let end = text.floor_char_boundary(300);
    format!("'{}{}'", harmless(&text[..end]), if end < text.len() { "..." } else { "" })
}

/// One argument of a command that a person will paste into a shell.
pub fn shell_word(word: impl Display) -> String {
    let word = word.to_string();
    shlex::try_quote(&word).map_or_else(|_| quoted(&word), Cow::into_owned)
}

/// "a, b and c".
pub fn listed(items: impl IntoIterator<Item = impl Display>, conjunction: &str) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.pop() {
        Some(last) if items.is_empty() => last,
        Some(last) => format!("{} {conjunction} {last}", items.join(", ")),
        None => String::new(),
    }
}

/// "a, b, c".
pub fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// "1 tool", "2 tools".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
