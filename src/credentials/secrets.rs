//! Moves written-out secrets out of a server's settings, and leaves references in their place.

use super::detect::{AUTH_SCHEMES, Found, looks_secret};
use crate::model::Secret;
use crate::policy::references::{Fallback, Reference, references};
use std::collections::BTreeMap;
use std::ops::Range;

const LONGEST_NAME: usize = 64;

/// One server's secrets, while its settings are searched for more.
#[derive(Default)]
pub struct Secrets {
    /// Every name that a reference uses. The value is `None` where the environment gives it.
    names: BTreeMap<String, Option<Secret>>,
    /// The labels of the new secrets that look like credentials.
    credentials: Vec<String>,
}

impl Secrets {
    /// Starts with those of the `stored` secrets that `texts` refer to.
    pub fn used_by<'a>(texts: impl Iterator<Item = &'a str>, stored: &BTreeMap<String, Secret>) -> Self {
        let mut secrets = Self::default();
        for Reference { name, fallback, .. } in texts.flat_map(references) {
            let other = if let Some(Fallback::Variable(other)) = fallback { Some(other) } else { None };
            secrets
                .names
                .extend([name].into_iter().chain(other).map(|name| (name.to_owned(), stored.get(name).cloned())));
        }
        secrets
    }

    /// The secrets by name, and the labels of the new ones that look like credentials.
    pub fn finish(self) -> (BTreeMap<String, Secret>, Vec<String>) {
        (self.names.into_iter().filter_map(|(name, secret)| Some((name, secret?))).collect(), self.credentials)
    }

    /// Hides every literal part of the value of a variable or header.
    pub fn hide_value(&mut self, label: &str, value: &mut String) {
        let has_login = url::Url::parse(value).is_ok_and(|url| url.password().is_some());
        let is_credential = references(value).next().is_none() && (looks_secret(label) || has_login);
        let hidden = self.hide_fallbacks(value, |_, _| true);
        let hidden = self.hide_spans(&hidden, vec![Found { span: 0..hidden.len(), label: label.to_owned() }], false);
        if hidden != *value && is_credential {
            self.credentials.push(label.to_owned());
        }
        *value = hidden;
    }

    /// Hides the parts of an argument or a URL that `find` points to.
    pub fn hide_found(&mut self, text: &mut String, find: impl Fn(&str) -> Vec<Found>) {
        // Hiding one part can change how the rest reads. Going on until nothing changes makes this idempotent.
        loop {
            let found = find(&without_references(text));
            let hidden = self.hide_fallbacks(text, |Reference { span, name, .. }, fallback| {
                let next = found.get(found.partition_point(|part| part.span.end <= span.start));
                next.is_some_and(|part| part.span.start < span.end) || looks_secret(name) || !find(fallback).is_empty()
            });
            let hidden = self.hide_spans(&hidden, find(&without_references(&hidden)), true);
            if hidden == *text {
                return;
            }
            *text = hidden;
        }
    }

    /// Turns `${NAME:-text}` into `${NAME:-${NAME_DEFAULT}}` where `is_secret` holds of the reference and its text.
    fn hide_fallbacks(&mut self, text: &str, is_secret: impl Fn(&Reference, &str) -> bool) -> String {
        let (mut hidden, mut done) = (String::new(), 0);
        for reference in references(text) {
            if let Some(Fallback::Text(fallback)) = reference.fallback
                && !is_filler(fallback)
                && is_secret(&reference, fallback)
            {
                let Reference { span, name, .. } = reference;
                let reference = self.store(&format!("{name}_DEFAULT"), fallback);
                hidden.extend([&text[done..span.start], "${", name, ":-", &reference, "}"]);
                done = span.end;
            }
        }
        hidden + &text[done..]
    }

    /// Replaces the literal text in each span. References stay, and so do the separators between them.
    fn hide_spans(&mut self, text: &str, spans: Vec<Found>, reports: bool) -> String {
        let kept: Vec<Range<usize>> = references(text).map(|reference| reference.span).collect();
        let (mut hidden, mut done) = (String::new(), 0);
        for Found { span, label } in spans {
            let first = kept.partition_point(|reference| reference.end <= span.start);
            let inside = &kept[first..kept.partition_point(|reference| reference.start < span.end).max(first)];
            let starts = [span.start].into_iter().chain(inside.iter().map(|reference| reference.end));
            let ends = inside.iter().map(|reference| reference.start).chain([span.end]);
            for (start, end) in starts.zip(ends).filter(|(start, end)| start < end) {
                if !inside.is_empty() && is_filler(&text[start..end]) {
                    continue;
                }
                if reports && inside.is_empty() && looks_secret(&label) {
                    self.credentials.push(label.clone());
                }
                hidden.extend([&text[done..start], &self.store(&label, &text[start..end])]);
                done = end;
            }
        }
        hidden + &text[done..]
    }

    /// Keeps `value` under an unused name that is made from `label`, and returns a reference to it.
    fn store(&mut self, label: &str, value: &str) -> String {
        let letters = label.trim_start_matches('-').chars().take(LONGEST_NAME);
        let stem: String =
            letters.map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' }).collect();
        let numbered = (self.names.len()..).map(|number| format!("{stem}_{number}"));
        let mut candidates = [stem.clone(), format!("{stem}_"), format!("{stem}__")].into_iter().chain(numbered);
        let name = candidates.find(|name| !name.is_empty() && !self.names.contains_key(name)).unwrap_or_default();
        let reference = format!("${{{name}}}");
        self.names.insert(name, Some(Secret::new(value)));
        reference
    }
}

/// `text` with each reference overwritten by as many NUL bytes, so that a reference's name points to nothing.
fn without_references(text: &str) -> String {
    let mut blanked = text.to_owned();
    for Reference { span, .. } in references(text) {
        blanked.replace_range(span.clone(), &"\0".repeat(span.len()));
    }
    blanked
}

/// Whether text beside a reference says nothing: a separator, or the `Bearer` of `Bearer ${TOKEN}`.
fn is_filler(text: &str) -> bool {
    let is_separator = text.len() <= 3 && text.chars().all(|c| " :;,/\\@=-_.${}\"'".contains(c));
    is_separator || (text.ends_with(' ') && AUTH_SCHEMES.contains(&&*text.trim().to_ascii_lowercase()))
}
