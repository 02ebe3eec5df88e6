//! A pattern for files, in gitignore's syntax. It also matches everything under a folder that it matches.

use super::glob::Glob;
use super::pattern_list::{Side, TextPattern, invalid};
use super::selector::fold_case;
use crate::error::Result;
use crate::model::text::quoted;

/// Where a pattern starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    Root,
    Home,
    Workspace,
    /// In any folder.
    Anywhere,
}

#[derive(Debug, Clone)]
pub struct PathPattern {
    text: String,
    pub anchor: Anchor,
    /// The names between one `**` and the next. The first run starts at the anchor.
    runs: Vec<Vec<Segment>>,
    /// It ends in `/**`, so it is about what is in a folder and not the folder itself.
    only_inside: bool,
}

#[derive(Debug, Clone)]
struct Segment {
    exact: Glob,
    folded: Glob,
}

impl Segment {
    fn matches(&self, name: &str, side: Side) -> bool {
        self.exact.matches(name) || (side == Side::Against && self.folded.matches(&fold_case(name)))
    }
}

/// Finds each run in turn, the first at the very start. Gives the number of items after the last.
fn place_runs<T>(
    runs: &[Vec<Segment>],
    skip: usize,
    items: &[T],
    fits: impl Fn(&Segment, &T) -> bool,
) -> Option<usize> {
    let mut rest = items;
    for (index, run) in runs.iter().enumerate() {
        let run = if index == 0 { &run[skip..] } else { run };
        let last_start = rest.len().checked_sub(run.len())?;
        let starts_at = |at: &usize| run.iter().zip(&rest[*at..]).all(|(segment, item)| fits(segment, item));
        let start = (0..=if index == 0 { 0 } else { last_start }).find(starts_at)?;
        rest = &rest[start + run.len()..];
    }
    Some(rest.len())
}

impl PathPattern {
    /// The names at its start that have no wildcard.
    pub fn fixed_names(&self) -> impl Iterator<Item = &str> {
        self.runs[0].iter().take_while(|segment| segment.exact.is_literal()).map(|segment| segment.exact.as_str())
    }

    /// `names` are the parts of a path after the anchor and the first `skip` of the fixed names.
    ///
    /// Against the agent, `secrets/**` also matches `secrets`, since moving a folder moves what is in it.
    pub fn matches(&self, skip: usize, names: &[&str], side: Side) -> bool {
        let left = place_runs(&self.runs, skip, names, |segment, name| segment.matches(name, side));
        left.is_some_and(|left| left > 0 || !self.only_inside || side == Side::Against)
    }

    pub fn globs(&self) -> impl Iterator<Item = &Glob> {
        self.runs.iter().flatten().map(|segment| &segment.exact)
    }

    pub fn verify(&self) -> Result<()> {
        self.runs.iter().flatten().try_for_each(|segment| segment.exact.verify().and(segment.folded.verify()))
    }
}

impl TextPattern for PathPattern {
    fn parse(text: &str) -> Result<Self> {
        let wrong = |problem: &str, fix: &str| Err(invalid(format!("the path {} {problem}", quoted(text))).hint(fix));
        let first = text.split('/').next().unwrap_or_default();
        let (anchor, rest) = match first {
            _ if text.trim().is_empty() => return wrong("is empty", "write ./ for the whole workspace"),
            _ if first.starts_with('$') => {
                return wrong("starts with a variable", "write ~/ for home, or ./ for the workspace");
            }
            "" => (Anchor::Root, text),
            "~" => (Anchor::Home, &text[1..]),
            "." => (Anchor::Workspace, &text[1..]),
            _ if first == "**" || !text.trim_end_matches('/').contains('/') => (Anchor::Anywhere, text),
            _ => (Anchor::Workspace, text),
        };
        let mut runs = vec![Vec::new(); if anchor == Anchor::Anywhere { 2 } else { 1 }];
        let mut only_inside = false;
        for name in rest.split('/').filter(|name| !matches!(*name, "" | ".")) {
            only_inside = name == "**";
            match (name, runs.last_mut()) {
                ("..", _) => return wrong("holds ..", "write it from /, ~/ or ./ without going up"),
                ("**", _) | (_, None) => runs.push(Vec::new()),
                (_, Some(run)) => {
                    run.push(Segment { exact: Glob::parse(name)?, folded: Glob::parse(&fold_case(name))? })
                }
            }
        }
        Ok(Self { text: text.to_owned(), anchor, runs, only_inside })
    }

    fn as_str(&self) -> &str {
        &self.text
    }

    /// It holds wherever the workspace and the home folder are. It compares names, and knows of no links.
    fn includes(&self, other: &Self) -> bool {
        let is_everything = matches!(self.anchor, Anchor::Root | Anchor::Anywhere) && self.globs().next().is_none();
        if is_everything && (!self.only_inside || other.only_inside || other.globs().next().is_some()) {
            return true;
        }
        if self.anchor != other.anchor && (self.anchor, other.anchor) != (Anchor::Anywhere, Anchor::Workspace) {
            return false;
        }
        // `None` stands for a `**` of the other pattern, which only a `**` of this one can pass over.
        let mut names: Vec<Option<&Segment>> = Vec::new();
        for (index, run) in other.runs.iter().enumerate() {
            names.extend((index > 0).then_some(None).into_iter().chain(run.iter().map(Some)));
        }
        let fits = |wide: &Segment, narrow: &Option<&Segment>| {
            narrow.is_some_and(|narrow| wide.exact.includes(&narrow.exact) && wide.folded.includes(&narrow.folded))
        };
        place_runs(&self.runs, 0, &names, fits).is_some_and(|left| left > 0 || !self.only_inside)
    }
}
