//! Testing one condition on a call's arguments.

use super::answer::{Answer, Doubt};
use super::machine::Site;
use super::paths::{self, Source};
use super::{addresses, command, sql};
use crate::model::Json;
use crate::policy::{Condition, Matcher, Scalar, Selected, Side};

#[derive(Debug, Clone, Copy)]
pub struct Tested<'j> {
    pub answer: Answer,
    /// The value that settled it. `None` where it was missing.
    pub value: Option<&'j Json<'j>>,
}

/// What favours the agent needs every value to match. What goes against it needs any one.
fn outweighs(side: Side, new: Answer, old: Answer) -> bool {
    if side == Side::Favours { new < old } else { new > old }
}

pub fn test_condition<'j>(condition: &Condition, side: Side, arguments: &'j Json<'j>, site: Site) -> Tested<'j> {
    let Condition { selector, matcher, if_missing } = condition;
    let missing = || {
        let stand_in = if_missing.as_ref().and_then(|value| test_value(matcher, &value.to_json(), side, site));
        // `*` names no field, so none can be missing.
        let otherwise = if selector.is_every_string() { Answer::No } else { Answer::CannotTell(Doubt::Missing) };
        Tested { answer: stand_in.unwrap_or(otherwise), value: None }
    };
    let mut result: Option<Tested> = None;
    selector.select(arguments, &mut |selected| {
        if result.is_some_and(|result| result.answer == Answer::from(side == Side::Against)) {
            return;
        }
        let tested = match selected {
            Selected::Missing => missing(),
            Selected::Value(value) => match test_selected(condition, value, side, site) {
                None => return,
                // Most strings of a call are not URLs or numbers. That is no reason to ask.
                Some(Answer::CannotTell(Doubt::IsNot(_))) if selector.is_every_string() => {
                    Tested { answer: Answer::No, value: Some(value) }
                }
                Some(answer) => Tested { answer, value: Some(value) },
            },
        };
        if result.is_none_or(|result| outweighs(side, tested.answer, result.answer)) {
            result = Some(tested);
        }
    });
    result.unwrap_or_else(missing)
}

fn test_selected(condition: &Condition, value: &Json, side: Side, site: Site) -> Option<Answer> {
    match (&condition.matcher, value) {
        (Matcher::Path(list), Json::Text(text)) if condition.selector.is_every_string() && !looks_like_list(text) => {
            Some(paths::test(list, text, side, site, Source::AnyString))
        }
        (matcher, _) => test_value(matcher, value, side, site),
    }
}

fn looks_like_list(text: &str) -> bool {
    text.trim_start().starts_with('[')
}

/// `None` where the value holds nothing to match, as an empty list of addresses does.
pub fn test_value(matcher: &Matcher, value: &Json, side: Side, site: Site) -> Option<Answer> {
    let mut result = None;
    let mut answer = |new: Answer| {
        if result.is_none_or(|old| outweighs(side, new, old)) {
            result = Some(new);
        }
    };
    // Some clients send a list as JSON text. A server may or may not decode it, so a restriction sees it both ways.
    let is_email = matches!(matcher, Matcher::Email(_));
    let encoded = value.as_text().filter(|text| (is_email || side == Side::Against) && looks_like_list(text));
    let list = encoded.and_then(Json::parse);
    for item in list.iter().flat_map(Json::items) {
        test_plain(matcher, item, side, site, &mut answer);
    }
    if !(is_email && list.is_some()) {
        test_plain(matcher, value, side, site, &mut answer);
    }
    result
}

fn test_plain(matcher: &Matcher, value: &Json, side: Side, site: Site, answer: &mut dyn FnMut(Answer)) {
    let single = match (matcher, value) {
        (_, Json::Unknown) => Answer::unclear("cannot be read"),
        (Matcher::Equals(wanted), _) => equals(wanted, value),
        (Matcher::Range { min, max }, _) => value.as_decimal().map_or(Answer::is_not("a plain number"), |number| {
            (min.as_ref().is_none_or(|min| *min <= number) && max.as_ref().is_none_or(|max| number <= *max)).into()
        }),
        (Matcher::Glob(list), Json::Text(text)) => list.matches(side, |glob, _| glob.matches(text)).into(),
        (Matcher::Regex(list), Json::Text(text)) => list.matches(side, |regex, side| regex.matches(text, side)).into(),
        (Matcher::Path(list), Json::Text(text)) => paths::test(list, text, side, site, Source::NamedField),
        (Matcher::Host(list), Json::Text(text)) => addresses::test_url(list, text, side),
        (Matcher::SqlRead, Json::Text(text)) => sql::test(text),
        (Matcher::Email(list), Json::Text(text)) => return addresses::test_addresses(list, text, side, answer),
        (Matcher::Command(list), Json::Text(text)) => return command::test_line(list, text, side, answer),
        _ => Answer::is_not("text"),
    };
    answer(single);
}

/// A value of a type that the list does not have cannot tell: a server may well read `"true"` as `true`.
fn equals(wanted: &[Scalar], value: &Json) -> Answer {
    // The list is sorted by type, so each type is one run of it.
    let (flags, rest) = wanted.split_at(wanted.partition_point(|known| matches!(known, Scalar::Bool(_))));
    let (numbers, texts) = rest.split_at(rest.partition_point(|known| matches!(known, Scalar::Number(_))));
    let among = |run: &[Scalar], read: &dyn Fn() -> Option<Scalar>| {
        if run.is_empty() { None } else { read().map(|value| run.binary_search(&value).is_ok()) }
    };
    let found = [
        among(flags, &|| if let Json::Bool(flag) = value { Some(Scalar::Bool(*flag)) } else { None }),
        among(numbers, &|| value.as_decimal().map(Scalar::Number)),
        among(texts, &|| value.as_text().map(|text| Scalar::Text(text.to_owned()))),
    ];
    let expected = match wanted.first() {
        Some(Scalar::Bool(_)) => "true or false",
        Some(Scalar::Number(_)) => "a plain number",
        _ => "text",
    };
    found.into_iter().flatten().max().map_or(Answer::is_not(expected), Answer::from)
}
