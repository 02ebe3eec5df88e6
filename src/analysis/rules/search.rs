//! Looking for arguments that have some effect. Whatever it proposes, the caller confirms with the guard.

use super::samples::samples;
use crate::guard::{Answer, ImaginaryMachine, Site, test_condition};
use crate::model::{Decimal, Json};
use crate::policy::{Clause, Matcher, Rule, Selector, fold_case};
use std::collections::{BTreeMap, BTreeSet};

/// For [`find_arguments`]. Most searches succeed at the first try.
const MOST_TRIES: usize = 3_000;

/// A rule that bears on the search. The first try makes those with a positive weight apply, and the others not.
pub(super) type Weighted<'r> = (i32, &'r Rule);

/// A field, with one value for each way in which the rules can answer. The most promising is first.
struct Field<'r> {
    path: &'r str,
    /// `None` leaves it out.
    values: Vec<Option<Json<'static>>>,
}

/// Arguments that `accept` takes, for a tool that these rules reach.
pub fn find_arguments<'r>(
    rules: impl Iterator<Item = &'r Rule>,
    mut accept: impl FnMut(&Json) -> bool,
) -> Option<Json<'static>> {
    let rules: Vec<_> = rules.map(|rule| (-1, rule)).collect();
    search(&rules, MOST_TRIES, &mut |arguments| Some(accept(arguments).then_some(()))).map(|(arguments, ())| arguments)
}

/// `judge` gives `None` to stop, and `Some(None)` to go on. The arguments hold no field that the result does not need.
pub(super) fn search<T: PartialEq>(
    rules: &[Weighted],
    most_tries: usize,
    judge: &mut dyn FnMut(&Json) -> Option<Option<T>>,
) -> Option<(Json<'static>, T)> {
    let fields = fields(rules);
    let mut chosen: Vec<_> = fields.iter().map(|field| field.values.first().and_then(Option::as_ref)).collect();
    let mut tries = 0..most_tries;
    let mut attempt = |chosen: &[Option<&Json<'static>>]| tries.next().and_then(|_| judge(&assemble(&fields, chosen)));
    let mut rounds = (0..=fields.len()).map(|changes| vary(&fields, &mut chosen, 0, changes, &mut attempt));
    let result = rounds.find(|round| !matches!(round, Some(None)))???;
    for index in (0..chosen.len()).rev() {
        let value = chosen[index].take();
        if value.is_some() && judge(&assemble(&fields, &chosen)).flatten().as_ref() != Some(&result) {
            chosen[index] = value;
        }
    }
    Some((assemble(&fields, &chosen), result))
}

type Attempt<'a, T> = dyn FnMut(&[Option<&Json<'static>>]) -> Option<Option<T>> + 'a;

/// Tries each way to change exactly `changes` of the fields from `from` on. On success `chosen` holds the values.
fn vary<'f, T>(
    fields: &'f [Field],
    chosen: &mut [Option<&'f Json<'static>>],
    from: usize,
    changes: usize,
    attempt: &mut Attempt<T>,
) -> Option<Option<T>> {
    if changes == 0 {
        return attempt(chosen);
    }
    for index in from..=fields.len() - changes {
        let first = chosen[index];
        for value in fields[index].values.iter().skip(1) {
            chosen[index] = value.as_ref();
            if let Some(found) = vary(fields, chosen, index + 1, changes - 1, attempt)? {
                return Some(Some(found));
            }
        }
        chosen[index] = first;
    }
    Some(None)
}

fn assemble(fields: &[Field], chosen: &[Option<&Json<'static>>]) -> Json<'static> {
    let mut arguments = Json::NO_ARGUMENTS;
    for (field, value) in fields.iter().zip(chosen) {
        if let Some(value) = value {
            insert(&mut arguments, field.path, value);
        }
    }
    arguments
}

fn insert(object: &mut Json<'static>, path: &str, value: &Json<'static>) {
    let Json::Object(members) = object else { return };
    let (key, rest) = path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest)));
    let position = members.iter().position(|(known, _)| known == key).unwrap_or_else(|| {
        members.push((key.to_owned().into(), Json::NO_ARGUMENTS));
        members.len() - 1
    });
    match rest {
        Some(rest) => insert(&mut members[position].1, rest, value),
        None => members[position].1 = value.clone(),
    }
}

/// The name of the field that an example gives to a condition on `*`.
fn usual_name(matcher: &Matcher) -> &'static str {
    match matcher {
        Matcher::Path(_) => "path",
        Matcher::Host(_) => "url",
        Matcher::Email(_) => "to",
        Matcher::Command(_) => "command",
        Matcher::SqlRead => "query",
        _ => "value",
    }
}

/// Those of the first rules come first, and so are varied first.
fn fields<'r>(rules: &[Weighted<'r>]) -> Vec<Field<'r>> {
    let mut paths: Vec<&str> = Vec::new();
    let mut users: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
    let mut on_every_field = BTreeSet::new();
    for (position, (_, rule)) in rules.iter().enumerate() {
        let summed =
            rule.limit.iter().filter_map(|limit| limit.sum.as_ref()).flat_map(Selector::paths).map(String::as_str);
        let tested = rule.conditions().flat_map(|(_, condition)| {
            let any = condition.selector.is_every_string().then(|| usual_name(&condition.matcher));
            on_every_field.extend(any.map(|_| position));
            condition.selector.paths().iter().map(String::as_str).chain(any)
        });
        for path in tested.chain(summed) {
            let users = users.entry(fold_case(path).into_owned()).or_default();
            paths.extend(users.is_empty().then_some(path));
            users.insert(position);
        }
    }
    let field = |path: &'r str| {
        let users: Vec<_> = users[&*fold_case(path)].union(&on_every_field).map(|position| rules[*position]).collect();
        Field { path, values: ranked_values(path, &users) }
    };
    paths.into_iter().map(field).collect()
}

fn ranked_values(path: &str, rules: &[Weighted]) -> Vec<Option<Json<'static>>> {
    let key = fold_case(path);
    let selects = |selector: &Selector| selector.is_every_string() || selector.keys().iter().any(|known| *known == key);
    let conditions: Vec<_> = rules
        .iter()
        .flat_map(|(weight, rule)| {
            rule.conditions().map(move |(clause, condition)| (*weight, clause, rule.side(clause), condition))
        })
        .filter(|(.., condition)| selects(&condition.selector))
        .collect();
    let limits = rules
        .iter()
        .filter_map(|(_, rule)| rule.limit.as_ref())
        .filter(|limit| limit.sum.as_ref().is_some_and(selects));
    let mut amounts: Vec<Decimal> = limits.map(|limit| limit.max.clone()).collect();
    amounts.extend((!amounts.is_empty()).then(Decimal::default));
    let mut matchers: Vec<_> = conditions.iter().map(|(.., condition)| &condition.matcher).collect();
    matchers.dedup();
    // Every value is tested on every condition. With very many, only those of the first rules are tried.
    matchers.truncate(16);
    let mut seen = BTreeSet::new();
    let mut ranked = Vec::new();
    for value in samples(&matchers, &amounts).into_iter().map(Some).chain([None]) {
        let mut arguments = Json::NO_ARGUMENTS;
        value.iter().for_each(|value| insert(&mut arguments, path, value));
        let levels = conditions.iter().map(|(_, clause, side, condition)| {
            let answer = test_condition(condition, *side, &arguments, Site::new(&ImaginaryMachine)).answer;
            match if *clause == Clause::When { answer } else { !answer } {
                Answer::No => 0,
                Answer::CannotTell(_) => 1,
                Answer::Yes => 2,
            }
        });
        let levels: Vec<i32> = levels.collect();
        let score: i32 = levels.iter().zip(&conditions).map(|(level, (weight, ..))| level * weight).sum();
        let number = value.as_ref().and_then(Json::as_decimal);
        let size: Vec<_> = amounts.iter().map(|amount| number.as_ref().map(|number| number.cmp(amount))).collect();
        if seen.insert((levels, size, value.is_some())) {
            ranked.push((score, value));
        }
    }
    ranked.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    ranked.into_iter().map(|(_, value)| value).collect()
}
