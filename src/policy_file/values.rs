//! TOML values as JSON trees, the form in which rules and a test's arguments are read. Numbers stay exact.

use super::reader::{Node, Reader, Span};
use crate::error::{Code, Error, Result};
use crate::model::text::quoted;
use crate::model::{Decimal, Json};
use toml::de::DeValue;

impl Reader {
    /// What JSON cannot hold is reported, and becomes `Unknown`.
    pub fn json(&mut self, node: &Node) -> Json<'static> {
        let number = match node.get_ref() {
            DeValue::String(text) => return Json::text(text),
            DeValue::Boolean(flag) => return Json::Bool(*flag),
            DeValue::Array(items) => return Json::List(items.iter().map(|item| self.json(item)).collect()),
            DeValue::Table(table) => {
                return Json::object(table.iter().map(|(key, node)| (key.get_ref().to_string(), self.json(node))));
            }
            DeValue::Integer(number) if number.radix() == 10 => number.as_str().to_owned(),
            DeValue::Integer(number) => {
                u128::from_str_radix(number.as_str(), number.radix()).map(|it| it.to_string()).unwrap_or_default()
            }
            DeValue::Float(number) => number.as_str().to_owned(),
            DeValue::Datetime(_) => String::new(),
        };
        let number = number.strip_prefix('+').unwrap_or(&number);
        let exact = Decimal::parse(number).filter(|_| number.parse().is_ok_and(f64::is_finite));
        let wrong = || {
            Error::input(Code::WrongType, "arguments cannot hold this value")
                .hint("write a finite number, or put it in quotes")
        };
        self.keep(node.span(), exact.ok_or_else(wrong)).map_or(Json::Unknown, |number| Json::number(&number))
    }
}

/// The place of each key and list item in a value, so that a fault found later can point at its line.
pub struct Spans {
    pub own: Span,
    children: Vec<(String, Spans)>,
}

impl Spans {
    /// `own` is where to point for the value as a whole. `shift` is added to every place.
    pub fn of(node: &Node, own: Span, shift: usize) -> Self {
        let children = match node.get_ref() {
            DeValue::Table(table) => {
                let child = |(key, node): (&super::reader::Key, &Node)| {
                    // The key and the value of `key = value` are on one line. A table's own place is its header.
                    let end = if node.get_ref().is_table() { key.span().end } else { node.span().end };
                    (key.get_ref().to_string(), Self::of(node, key.span().start..end, shift))
                };
                table.iter().map(child).collect()
            }
            DeValue::Array(items) => items
                .iter()
                .enumerate()
                .map(|(index, item)| (index.to_string(), Self::of(item, item.span(), shift)))
                .collect(),
            _ => Vec::new(),
        };
        Self { own: own.start + shift..own.end + shift, children }
    }

    /// As far along the path as it leads.
    pub fn at(&self, path: &[String]) -> Span {
        let Some((first, rest)) = path.split_first() else { return self.own.clone() };
        // An index is tried as a position first, so that a long list with many faults is not searched for each.
        let by_index =
            first.parse().ok().and_then(|index: usize| self.children.get(index)).filter(|(key, _)| key == first);
        let exact = by_index.or_else(|| self.children.iter().find(|(key, _)| key == first));
        let child =
            exact.or_else(|| self.children.iter().find(|(key, _)| key.replace(' ', "").eq_ignore_ascii_case(first)));
        child.map_or(self.own.clone(), |(_, child)| child.at(rest))
    }
}

/// Reads a table that was given on the command line, with or without its braces: `amount = { max = 5000 }`.
pub fn parse_fragment(text: &str) -> Result<Json<'static>> {
    let braced = if text.trim_start().starts_with('{') { text.trim().to_owned() } else { format!("{{ {text}\n}}") };
    let table = DeValue::parse(&braced).map_err(|error| {
        Error::input(Code::Syntax, format!("{} is not TOML: {}", quoted(text), error.message().replace('\n', ", ")))
            .hint(r#"write it as in the policy file, like 'amount = { max = 5000 }' or 'branch = "main"'"#)
    })?;
    let mut reader = Reader::default();
    let tree = reader.json(&table);
    reader.problems.pop().map_or(Ok(tree), |problem| Err(problem.error.at(quoted(text))))
}
