//! A rule as a JSON tree. The policy file, the store and `rule show` all write this one form.

use super::definition::{After, Limit, Rule};
use super::matcher::{Condition, Matcher, Scalar};
use crate::model::Json;
use std::fmt::Display;

type Member = (&'static str, Option<Json<'static>>);

fn table(members: impl IntoIterator<Item = Member>) -> Json<'static> {
    Json::object(members.into_iter().filter_map(|(key, value)| Some((key, value?))))
}

fn one_or_list(mut items: Vec<Json<'static>>) -> Json<'static> {
    if items.len() == 1 { items.remove(0) } else { Json::List(items) }
}

fn texts(items: impl IntoIterator<Item = impl Display>) -> Json<'static> {
    one_or_list(items.into_iter().map(Json::text).collect())
}

fn conditions(all: &[Condition]) -> Option<Json<'static>> {
    let members = all.iter().map(|condition| (condition.selector.to_string(), condition.to_json()));
    (!all.is_empty()).then(|| Json::object(members))
}

impl Rule {
    pub fn to_json(&self) -> Json<'static> {
        let Self { tools, agents, when, unless, after, state, limit, reason } = self;
        let after = after
            .as_ref()
            .map(|After { tools, within }| Json::object([("tool", texts(tools)), ("within", Json::text(within))]));
        let limit = limit.as_ref().map(|Limit { sum, max, per }| {
            table([
                ("sum", sum.as_ref().map(Json::text)),
                (if sum.is_some() { "max" } else { "calls" }, Some(Json::number(max))),
                ("per", Some(Json::text(per))),
            ])
        });
        table([
            ("tool", Some(texts(tools))),
            ("agent", agents.as_ref().map(texts)),
            ("when", conditions(when)),
            ("unless", conditions(unless)),
            ("after", after),
            ("state", Some(Json::text(state))),
            ("limit", limit),
            ("reason", reason.as_ref().map(Json::text)),
        ])
    }
}

impl Condition {
    /// What stands after the selector.
    pub fn to_json(&self) -> Json<'static> {
        let if_missing = ("if_missing", self.if_missing.as_ref().map(Scalar::to_json));
        let (key, value) = match &self.matcher {
            Matcher::Range { min, max } => {
                let [min, max] = [min, max].map(|end| end.as_ref().map(Json::number));
                return table([("min", min), ("max", max), if_missing]);
            }
            Matcher::Equals(values) => ("equals", one_or_list(values.iter().map(Scalar::to_json).collect())),
            Matcher::Glob(list) => ("glob", texts(list.texts())),
            Matcher::Regex(list) => ("regex", texts(list.texts())),
            Matcher::Path(list) => ("path", texts(list.texts())),
            Matcher::Host(list) => ("host", texts(list.texts())),
            Matcher::Email(list) => ("email", texts(list.texts())),
            Matcher::Command(list) => ("command", texts(list.texts())),
            Matcher::SqlRead => ("sql", Json::text("read")),
        };
        if key == "equals" && self.if_missing.is_none() { value } else { table([(key, Some(value)), if_missing]) }
    }
}
