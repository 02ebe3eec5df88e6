//! Suggestions for a mistyped name.

use super::text::{listed, quoted};
use crate::error::{Code, Error};
use std::fmt::Display;

const LISTED_IN_FULL: usize = 12;

/// A name as it was typed, to be compared with the names that may have been meant.
pub struct Typo {
    typed: String,
    allowed: usize,
}

impl Typo {
    pub fn new(typed: &str) -> Self {
        let typed = typed.trim().to_lowercase();
        Self { allowed: (typed.len() / 3).clamp(1, 4), typed }
    }

    /// `None` if `text`, in lower case, is too far off to suggest.
    pub fn distance(&self, text: &str) -> Option<usize> {
        let Self { typed, allowed } = self;
        let slips = (text.len().abs_diff(typed.len()) <= *allowed).then(|| strsim::osa_distance(typed, text));
        slips.filter(|slips| slips <= allowed).or((typed.len() > 2 && text.contains(typed)).then_some(allowed + 1))
    }
}

/// "did you mean …?" for the candidates nearest to `typed`, each given as (the text to compare, what to show).
pub fn did_you_mean<T: Display>(
    typed: &str,
    candidates: impl IntoIterator<Item = (impl AsRef<str>, T)>,
) -> Option<String> {
    let slip = Typo::new(typed);
    let mut near: Vec<(usize, T)> =
        candidates.into_iter().filter_map(|(text, shown)| Some((slip.distance(text.as_ref())?, shown))).collect();
    let best = near.iter().map(|(distance, _)| *distance).min()?;
    near.retain(|(distance, _)| *distance == best);
    let shown = near.iter().take(3).map(|(_, shown)| format!("'{shown}'"));
    Some(format!("did you mean {}?", listed(shown, "or")))
}

/// The error for a name that is not among `known`.
pub fn unknown(code: Code, noun: &str, typed: &str, known: impl IntoIterator<Item = impl Display>) -> Error {
    let known: Vec<String> = known.into_iter().map(|name| name.to_string()).collect();
    let near = did_you_mean(typed, known.iter().map(|name| (name.to_lowercase(), name)));
    let choices = match known.len() {
        0 => "there is none yet".to_owned(),
        1..=LISTED_IN_FULL => format!("use {}", listed(&known, "or")),
        count => format!("there are {count}, such as {}", listed(&known[..3], "and")),
    };
    let hint = near.map_or_else(|| choices.clone(), |near| format!("{near} ({choices})"));
    Error::input(code, format!("unknown {noun} {}", quoted(typed))).hint(hint)
}
