//! Typed reading of a JSON tree. A bad value is noted with its place, so that one run finds every fault.

use crate::error::{Code, Error, Result};
use crate::model::{Decimal, Json, unknown};
use std::str::FromStr;

/// What is wrong with a rule, and the keys and list positions that lead there.
#[derive(Debug, Clone)]
pub struct Fault {
    pub at: Vec<String>,
    pub error: Error,
}

impl Fault {
    /// Where there is no file to point into, the message says the place.
    pub fn into_error(self) -> Error {
        if self.at.is_empty() { self.error } else { self.error.at(self.at.join(".")) }
    }
}

/// A value and the way to it.
#[derive(Clone)]
pub(super) struct Node<'j> {
    pub value: &'j Json<'j>,
    at: Vec<String>,
}

impl<'j> Node<'j> {
    pub fn root(value: &'j Json<'j>) -> Self {
        Self { value, at: Vec::new() }
    }

    fn child(&self, key: impl ToString, value: &'j Json<'j>) -> Self {
        Self { value, at: self.at.iter().cloned().chain([key.to_string()]).collect() }
    }

    pub fn key(&self) -> &str {
        self.at.last().map_or("", String::as_str)
    }
}

#[derive(Default)]
pub(super) struct Reader {
    pub faults: Vec<Fault>,
}

impl Reader {
    pub fn fail<T>(&mut self, node: &Node, error: Error) -> Option<T> {
        self.faults.push(Fault { at: node.at.clone(), error });
        None
    }

    pub fn keep<T>(&mut self, node: &Node, result: Result<T>) -> Option<T> {
        result.map_or_else(|error| self.fail(node, error), Some)
    }

    pub fn wrong_type<T>(&mut self, node: &Node, wanted: &str, example: &str) -> Option<T> {
        self.fail(
            node,
            Error::input(Code::WrongType, format!("this must be {wanted}")).hint(format!("write it like {example}")),
        )
    }

    pub fn members<'j>(&mut self, node: &Node<'j>, example: &str) -> Option<Vec<Node<'j>>> {
        let Json::Object(members) = node.value else { return self.wrong_type(node, "a table", example) };
        Some(members.iter().map(|(key, value)| node.child(key, value)).collect())
    }

    /// The values of a table's known keys, which are read in any letter case.
    pub fn fields<'j, const N: usize>(
        &mut self,
        node: &Node<'j>,
        names: [&str; N],
        example: &str,
    ) -> Option<[Option<Node<'j>>; N]> {
        let mut fields = [const { None }; N];
        for member in self.members(node, example)? {
            match names.iter().position(|name| name.eq_ignore_ascii_case(member.key())) {
                Some(index) if fields[index].is_none() => fields[index] = Some(member),
                Some(_) => self.twice(&member),
                None => _ = self.fail::<()>(&member, unknown(Code::UnknownKey, "key", member.key(), names)),
            }
        }
        Some(fields)
    }

    pub fn twice(&mut self, node: &Node) {
        let error = Error::input(Code::Duplicate, format!("{} is given twice", node.key()));
        self.fail::<()>(node, error.hint("keep one; letter case does not make another name"));
    }

    pub fn require<'j>(
        &mut self,
        field: Option<Node<'j>>,
        owner: &Node,
        name: &str,
        example: &str,
    ) -> Option<Node<'j>> {
        let missing = || {
            Error::input(Code::MissingKey, format!("{name} is missing"))
                .hint(format!("add it, as in {name} = {example}"))
        };
        field.or_else(|| self.fail(owner, missing()))
    }

    pub fn text<'j>(&mut self, node: &Node<'j>) -> Option<&'j str> {
        node.value.as_text().or_else(|| self.wrong_type(node, "text", "\"this\", in quotes"))
    }

    pub fn parse<T: FromStr<Err = Error>>(&mut self, node: &Node) -> Option<T> {
        let parsed = self.text(node)?.parse();
        self.keep(node, parsed)
    }

    pub fn decimal(&mut self, node: &Node) -> Option<Decimal> {
        node.value.as_decimal().or_else(|| self.wrong_type(node, "a number", "5000 or 49.99"))
    }

    /// One value or a list of them. An empty list is refused: it would silently match nothing.
    pub fn each<'j, T, All: FromIterator<T>>(
        &mut self,
        node: &Node<'j>,
        mut read: impl FnMut(&mut Self, &Node<'j>) -> Option<T>,
    ) -> Option<All> {
        let results: Vec<_> = match node.value {
            Json::List(items) if items.is_empty() => {
                let error = Error::input(Code::EmptyList, "this list is empty, so nothing can match it");
                return self.fail(node, error.hint("add an entry, or remove it"));
            }
            Json::List(items) => {
                items.iter().enumerate().map(|(index, item)| read(self, &node.child(index, item))).collect()
            }
            _ => vec![read(self, node)],
        };
        results.into_iter().collect()
    }
}
