//! How each rule met a call: every condition, with the value that settled it.

use super::output::{BOLD, DIM, Output};
use crate::guard::{Answer, RuleReport, Tested};
use crate::model::text::listed;
use crate::model::{Json, Name, State};
use crate::policy::{Clause, Condition};
use crate::policy_file::toml_value;
use clap::builder::styling::Style;
use serde::Serialize;

/// A value can be a whole file. People see its start.
const VALUE_BYTES: usize = 120;

#[derive(Serialize)]
pub struct RuleExplanation {
    name: Name,
    state: State,
    applies: &'static str,
    conditions: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    condition: String,
    /// `None` for a limit, which is not a reason for the rule to apply.
    result: Option<&'static str>,
    value: Option<Json<'static>>,
    #[serde(skip)]
    words: String,
}

impl Line {
    fn of(clause: Clause, condition: &Condition, tested: Tested) -> Self {
        let field =
            if condition.selector.is_every_string() { "a value".to_owned() } else { condition.selector.to_string() };
        let shown = tested.value.map(Json::to_string).map(|value| match value.len() {
            ..=VALUE_BYTES => value,
            _ => format!("{}...", &value[..value.floor_char_boundary(VALUE_BYTES)]),
        });
        let words = match (tested.answer, shown) {
            (Answer::No, _) if condition.selector.is_every_string() && tested.value.is_none() => {
                "the call has no text".to_owned()
            }
            (Answer::CannotTell(doubt), Some(value)) => format!("{value} {doubt}"),
            (_, Some(value)) => format!("found {value}"),
            (_, None) => format!("{field} is missing"),
        };
        Self {
            condition: format!("{clause}.{} = {}", condition.selector, toml_value(&condition.to_json())),
            result: Some(tested.answer.as_str()),
            value: tested.value.map(Json::to_owned_tree),
            words,
        }
    }
}

impl RuleExplanation {
    pub fn of(report: &RuleReport) -> Self {
        let conditions =
            report.conditions.iter().map(|(clause, condition, tested)| Line::of(*clause, condition, *tested));
        let after = report.rule.after.iter().map(|after| Line {
            condition: format!("after {} within {}", listed(&after.tools, "or"), after.within),
            result: Some(Answer::from(report.is_triggered).as_str()),
            value: None,
            words: String::new(),
        });
        let limit = report.rule.limit.iter().map(|limit| Line {
            condition: format!("limit of {limit}"),
            result: None,
            value: Some(Json::number(&report.spent)),
            words: format!("{} used", report.spent),
        });
        let conditions = conditions.chain(after).chain(limit).collect();
        Self { name: report.name.clone(), state: report.rule.state, applies: report.applies.as_str(), conditions }
    }

    pub fn show(&self, out: &mut Output) {
        let verb = match self.applies {
            "yes" => "applies",
            "no" => "does not apply",
            doubt => doubt,
        };
        out.line("");
        out.styled(&[(BOLD, &format!("The rule {} ({}) {verb}", self.name, self.state))]);
        for line in &self.conditions {
            let start = format!("  {:11}  {}", line.result.unwrap_or_default(), line.condition);
            let words = if line.words.is_empty() { String::new() } else { format!("  ({})", line.words) };
            out.styled(&[(Style::new(), &start), (DIM, &words)]);
        }
    }
}
