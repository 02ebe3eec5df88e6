//! Values worth trying on a field: those at the edges of its conditions, and some that match none.

use crate::model::{Decimal, Json};
use crate::policy::{Anchor, Glob, Matcher, PathPattern, Regex, Scalar, Side, TextPattern};
use regex_syntax::hir::{Class, Hir, HirKind};
use std::collections::BTreeSet;

/// How many different texts are drawn from one pattern.
const VARIANTS: usize = 8;
/// How many of a field's path patterns are combined with each other.
const COMBINED_PATHS: usize = 24;

/// The most natural come first, since the first that serves is the one that a person reads.
pub(super) fn samples(matchers: &[&Matcher], amounts: &[Decimal]) -> Vec<Json<'static>> {
    let mut texts = Vec::new();
    let mut numbers: BTreeSet<Decimal> = amounts.iter().cloned().collect();
    let mut paths = Vec::new();
    for matcher in matchers {
        match matcher {
            Matcher::Equals(values) => values.iter().for_each(|value| match value {
                Scalar::Number(number) => _ = numbers.insert(number.clone()),
                Scalar::Text(text) => texts.push(text.clone()),
                Scalar::Bool(_) => {}
            }),
            Matcher::Range { min, max } => numbers.extend(min.iter().chain(max).cloned()),
            Matcher::Glob(list) => texts.extend(list.all().flat_map(from_glob)),
            Matcher::Regex(list) => texts.extend(list.all().flat_map(from_regex)),
            Matcher::Path(list) => paths.extend(list.all()),
            Matcher::Host(list) => {
                texts.extend(list.all().map(|host| host.example()).chain(["https://other.example/".into()]))
            }
            Matcher::Email(list) => {
                texts.extend(list.all().map(|it| it.example()).chain(["someone@other.example".into()]))
            }
            Matcher::Command(list) => {
                let line = |words: &[String]| {
                    let words: Vec<_> = words.iter().map(|word| word.replace('*', "x")).collect();
                    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
                };
                texts.extend(list.all().map(|command| line(command.words())).chain(["$COMMAND".into()]));
            }
            Matcher::SqlRead => texts.extend(["SELECT 1", "DELETE FROM t"].map(String::from)),
        }
    }
    texts.extend(from_paths(&paths));
    let numbers = around(&numbers).map(|number| Json::number(&number)).collect::<Vec<_>>();
    let others =
        [Json::text("other"), Json::Bool(true), Json::Bool(false), Json::Number("0".into()), Json::NO_ARGUMENTS];
    numbers.into_iter().chain(texts.into_iter().map(Json::text)).chain(others).collect()
}

/// The numbers themselves, their neighbours, and one between each two.
fn around(numbers: &BTreeSet<Decimal>) -> impl Iterator<Item = Decimal> {
    let one = Decimal::from(1);
    let neighbours = numbers.iter().flat_map(move |number| [number + &one, number - &one]);
    let between = numbers.iter().zip(numbers.iter().skip(1)).map(|(low, high)| low.midpoint(high));
    numbers.iter().cloned().chain(neighbours).chain(between)
}

fn from_paths(patterns: &[&PathPattern]) -> Vec<String> {
    let names = |pattern: &PathPattern, variant: usize| {
        let name = |glob: &Glob| from_glob(glob).into_iter().cycle().nth(variant).unwrap_or_default();
        pattern.globs().map(name).collect::<Vec<_>>().join("/")
    };
    let whole = |pattern: &PathPattern, variant| {
        let start = match pattern.anchor {
            Anchor::Root => "/",
            Anchor::Home => "~/",
            Anchor::Workspace | Anchor::Anywhere => "./",
        };
        [start, &names(pattern, variant)].concat()
    };
    let inside = |folder: &str, name: &str| format!("{}/{name}", folder.trim_end_matches('/'));
    let mut paths = Vec::new();
    for pattern in patterns {
        let variants = if pattern.globs().all(Glob::is_literal) { 1 } else { VARIANTS };
        for path in (0..variants).map(|variant| whole(pattern, variant)) {
            let deeper = path.rsplit_once('/').map(|(folder, name)| format!("{folder}/folder/{name}"));
            let mut near = [path.clone(), inside(&path, "file")];
            if pattern.as_str().ends_with("**") {
                near.reverse();
            }
            paths.extend(near.into_iter().chain(deeper));
        }
    }
    let some = || patterns.iter().take(COMBINED_PATHS);
    for folder in some().map(|pattern| whole(pattern, 0)).chain(["/other".to_owned()]) {
        let anywhere = some().filter(|pattern| pattern.anchor == Anchor::Anywhere);
        paths.extend(anywhere.map(|pattern| inside(&folder, &names(pattern, 0))));
    }
    paths.extend((!patterns.is_empty()).then(|| "/other/file".to_owned()));
    paths
}

fn from_glob(glob: &Glob) -> Vec<String> {
    if glob.is_literal() {
        vec![glob.as_str().to_owned()]
    } else {
        glob.to_regex().iter().flat_map(from_regex).collect()
    }
}

fn from_regex(regex: &Regex) -> Vec<String> {
    let Ok(syntax) = regex.syntax(Side::Favours) else { return Vec::new() };
    let text = |variant| {
        let mut text = String::new();
        write_match(&syntax, variant, &mut text);
        text
    };
    (0..VARIANTS).map(text).collect()
}

/// Writes a text that the expression matches. Each variant takes other branches, counts and letters.
fn write_match(syntax: &Hir, variant: usize, text: &mut String) {
    match syntax.kind() {
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => {}
        HirKind::Literal(literal) => *text += &String::from_utf8_lossy(&literal.0),
        HirKind::Class(Class::Unicode(class)) => {
            let holds = |c: &char| class.ranges().iter().any(|range| (range.start()..=range.end()).contains(c));
            let ends =
                class.ranges().iter().flat_map(|range| [range.start(), range.end()]).filter(char::is_ascii_graphic);
            let readable = "x1Z-".chars().filter(holds).chain(ends).cycle().nth(variant.div_ceil(2));
            text.extend(readable.or(class.ranges().first().map(|range| range.start())));
        }
        HirKind::Repetition(repetition) => {
            let most = repetition.max.unwrap_or(u32::MAX);
            let wanted = [1, 0, 2, repetition.max.unwrap_or(12)][variant % 4].clamp(repetition.min, most);
            (0..wanted).for_each(|_| write_match(&repetition.sub, variant, text));
        }
        HirKind::Capture(capture) => write_match(&capture.sub, variant, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write_match(part, variant, text)),
        HirKind::Alternation(choices) => write_match(&choices[variant % choices.len()], variant, text),
    }
}
