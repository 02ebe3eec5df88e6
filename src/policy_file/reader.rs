//! Typed reading of TOML values. A bad value is noted and skipped, so that one run finds every problem.

use crate::error::{Code, Error, Result};
use crate::model::{keyword, limits, unknown};
use std::ops::Range;
use std::str::FromStr;
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

pub type Span = Range<usize>;
pub type Node<'i> = Spanned<DeValue<'i>>;
pub type Key<'i> = Spanned<DeString<'i>>;

keyword! {
    Severity, "severity", UnknownSeverity { Error = "error", Warning = "warning" }
}

pub struct Problem {
    pub span: Span,
    pub severity: Severity,
    pub error: Error,
}

#[derive(Default)]
pub struct Reader {
    pub problems: Vec<Problem>,
    /// Values that must not be repeated in a report.
    pub sensitive: Vec<Span>,
    /// Where the file that is being read starts. It is not zero while an included file is.
    pub shift: usize,
    errors: usize,
}

/// The values of a table's known keys, in the order in which they were asked for.
pub type Fields<'n, 'i, const N: usize> = [Option<&'n Node<'i>>; N];

pub fn position(names: &[&str], key: &str) -> Option<usize> {
    names.iter().position(|name| name.eq_ignore_ascii_case(key))
}

impl Reader {
    /// A span of the file that is being read, as a place among all the files.
    pub fn place(&self, span: Span) -> Span {
        span.start + self.shift..span.end + self.shift
    }

    pub fn error(&mut self, span: Span, error: Error) {
        // A huge file of the wrong shape would otherwise take far more memory as findings than as text.
        let error = match self.errors {
            ..limits::FINDINGS => error,
            limits::FINDINGS => {
                Error::input(Code::TooLarge, format!("only the first {} errors are shown", self.errors))
                    .hint("correct them, and check again")
            }
            _ => return,
        };
        self.errors += 1;
        self.problems.push(Problem { span: self.place(span), severity: Severity::Error, error });
    }

    pub fn warn(&mut self, span: Span, error: Error) {
        self.problems.push(Problem { span: self.place(span), severity: Severity::Warning, error });
    }

    pub fn keep<T>(&mut self, span: Span, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.error(span, error)).ok()
    }

    fn typed<T>(&mut self, node: &Node, value: Option<T>, wanted: &str, example: &str) -> Option<T> {
        let wrong = || {
            Error::input(
                Code::WrongType,
                format!("this must be {wanted}, but its type is {}", node.get_ref().type_str()),
            )
            .hint(format!("write it like {example}"))
        };
        self.keep(node.span(), value.ok_or_else(wrong))
    }

    pub fn entries<'n, 'i>(
        &mut self,
        node: Option<&'n Node<'i>>,
    ) -> impl Iterator<Item = (&'n Key<'i>, &'n Node<'i>)> + use<'n, 'i> {
        self.table(node).into_iter().flatten()
    }

    pub fn table<'n, 'i>(&mut self, node: Option<&'n Node<'i>>) -> Option<&'n DeTable<'i>> {
        self.typed(node?, node?.get_ref().as_table(), "a table", "{ key = \"value\" }")
    }

    pub fn items<'n, 'i>(&mut self, node: Option<&'n Node<'i>>) -> &'n [Node<'i>] {
        node.and_then(|node| self.typed(node, node.get_ref().as_array(), "a list", "[\"a\", \"b\"]"))
            .map_or(&[], |items| items)
    }

    pub fn text<'n>(&mut self, node: Option<&'n Node>) -> Option<&'n str> {
        self.typed(node?, node?.get_ref().as_str(), "text", "\"this\", in quotes")
    }

    pub fn flag(&mut self, node: Option<&Node>) -> Option<bool> {
        self.typed(node?, node?.get_ref().as_bool(), "true or false", "true, without quotes")
    }

    pub fn number(&mut self, node: Option<&Node>) -> Option<i64> {
        let number = node?.get_ref().as_integer();
        let number = number.map(|number| i64::from_str_radix(number.as_str(), number.radix()).unwrap_or(i64::MAX));
        self.typed(node?, number, "a whole number", "1, without quotes")
    }

    pub fn parse<T: FromStr<Err = Error>>(&mut self, node: Option<&Node>) -> Option<T> {
        let parsed = self.text(node)?.parse();
        self.keep(node?.span(), parsed)
    }

    /// Each item of a list, with its place.
    pub fn parse_each<T: FromStr<Err = Error>>(&mut self, node: Option<&Node>) -> Vec<(T, Span)> {
        self.items(node).iter().filter_map(|item| Some((self.parse(Some(item))?, item.span()))).collect()
    }

    pub fn key<T: FromStr<Err = Error>>(&mut self, key: &Key) -> Option<T> {
        self.keep(key.span(), key.get_ref().parse())
    }

    pub fn fields<'n, 'i, const N: usize>(&mut self, node: &'n Node<'i>, names: [&str; N]) -> Fields<'n, 'i, N> {
        let mut fields = [None; N];
        for (key, value) in self.entries(Some(node)) {
            self.file_under(&mut fields, &names, key, value);
        }
        fields
    }

    /// Keys are read in any letter case, so two spellings of one are a clash.
    pub fn file_under<'n, 'i>(
        &mut self,
        fields: &mut [Option<&'n Node<'i>>],
        names: &[&str],
        key: &Key,
        value: &'n Node<'i>,
    ) {
        match position(names, key.get_ref()) {
            Some(index) if fields[index].is_some() => self.twice(key.span(), names[index]),
            Some(index) => fields[index] = Some(value),
            None => {
                // A misspelt `env` holds secrets all the same.
                let inline =
                    value.get_ref().as_table().map(|_| value.span()).filter(|span| span.start > key.span().end);
                self.sensitive.extend(inline.map(|span| self.place(span)));
                self.error(key.span(), unknown(Code::UnknownKey, "key", key.get_ref(), names));
            }
        }
    }

    pub fn twice(&mut self, span: Span, what: impl std::fmt::Display) {
        self.error(
            span,
            Error::input(Code::Duplicate, format!("{what} is given twice"))
                .hint("keep one; letter case, outer spaces and quotes do not make another name"),
        );
    }

    pub fn require<'n, 'i>(
        &mut self,
        field: Option<&'n Node<'i>>,
        name: &str,
        owner: Span,
        example: &str,
    ) -> Option<&'n Node<'i>> {
        self.keep(
            owner,
            field.ok_or_else(|| {
                Error::input(Code::MissingKey, format!("{name} is missing"))
                    .hint(format!("add it, as in {name} = {example}"))
            }),
        )
    }
}
