//! The `sql = "read"` matcher. It accepts only what is known to read, since a list of what writes is never complete.

use super::answer::Answer;
use crate::model::limits;
use sqlparser::ast::{Expr, ObjectName, Query, Select, Statement, TableFactor, Visit, Visitor};
use sqlparser::dialect::{Dialect, MsSqlDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Location, Token, TokenWithSpan, Tokenizer};
use std::collections::BTreeSet;
use std::ops::ControlFlow;

/// The tool's database is not known, so a statement must be harmless in each of these.
const DIALECTS: [&dyn Dialect; 4] = [&PostgreSqlDialect {}, &SQLiteDialect {}, &MySqlDialect {}, &MsSqlDialect {}];

/// SQL Server needs no semicolon, so it runs `SELECT 1 DELETE FROM t` as two statements where others see an alias.
const WRITING_WORDS: [Keyword; 9] = {
    use Keyword::*;
    [INSERT, UPDATE, DELETE, MERGE, INTO, DROP, EXEC, EXECUTE, KILL]
};

const READING_FUNCTIONS: &str = include_str!("sql_functions.txt");

pub(super) fn test(text: &str) -> Answer {
    if text.len() > limits::SQL_BYTES {
        return Answer::unclear("is too long to check as SQL");
    }
    // MySQL and MariaDB run what is inside these comments.
    if text.contains("/*!") || text.contains("/*M!") {
        return Answer::unclear("has a comment that some databases run");
    }
    let readings = DIALECTS.map(|dialect| Reading::new(dialect, text));
    if readings.iter().any(|reading| reading.code().nth(limits::SQL_TOKENS).is_some()) {
        return Answer::unclear("is too long to check as SQL");
    }
    let Some((reading, statements)) = readings.iter().find_map(|reading| Some((reading, reading.parse()?))) else {
        return Answer::unclear("does not parse as SQL");
    };
    if statements.visit(&mut OnlyReads).is_break() || reading.code().any(is_writing_word) {
        return Answer::No;
    }
    // Databases disagree about where strings and comments end, so one may find code where this one found text.
    let marks = reading.marks();
    if readings.iter().any(|other| other.code().any(is_writing_word) || !other.marks().is_subset(&marks)) {
        return Answer::unclear("has quotes or comments that databases read differently");
    }
    Answer::Yes
}

/// The text as one dialect splits it. If that fails, the tokens up to the fault: a database may have run those.
struct Reading {
    dialect: &'static dyn Dialect,
    tokens: Vec<TokenWithSpan>,
    is_complete: bool,
}

impl Reading {
    fn new(dialect: &'static dyn Dialect, text: &str) -> Self {
        let mut tokens = Vec::new();
        let is_complete = Tokenizer::new(dialect, text).tokenize_with_location_into_buf(&mut tokens).is_ok();
        Self { dialect, tokens, is_complete }
    }

    fn code(&self) -> impl Iterator<Item = &TokenWithSpan> {
        self.tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_)))
    }

    fn parse(&self) -> Option<Vec<Statement>> {
        let tokens = self.is_complete.then(|| self.tokens.clone())?;
        let mut parser = Parser::new(self.dialect).with_tokens_with_locations(tokens);
        // The parser stops at a stray END and would leave the rest unread.
        parser.parse_statements().ok().filter(|all| !all.is_empty() && parser.peek_token_ref().token == Token::EOF)
    }

    /// Where a statement ends, and where a function may be called, with the end of the name before it.
    fn marks(&self) -> BTreeSet<(Location, Option<Location>)> {
        let marks = self.code().zip(self.code().skip(1)).filter_map(|(before, token)| match token.token {
            Token::SemiColon => Some((token.span.start, None)),
            Token::LParen => Some((token.span.start, Some(before.span.end))),
            _ => None,
        });
        marks.collect()
    }
}

fn is_writing_word(token: &TokenWithSpan) -> bool {
    let Token::Word(word) = &token.token else { return false };
    word.quote_style.is_none() && (WRITING_WORDS.contains(&word.keyword) || word.value.eq_ignore_ascii_case("shutdown"))
}

/// A name with a schema, other than PostgreSQL's own, is someone's function and could do anything.
fn is_reading_function(name: &ObjectName) -> bool {
    let name = name.to_string().to_ascii_lowercase();
    let name = name.strip_prefix("pg_catalog.").unwrap_or(&name);
    READING_FUNCTIONS
        .lines()
        .filter(|line| !line.starts_with('#'))
        .flat_map(str::split_whitespace)
        .any(|known| known == name)
}

struct OnlyReads;

fn require(only_reads: bool) -> ControlFlow<()> {
    if only_reads { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

impl Visitor for OnlyReads {
    type Break = ();

    /// The statement under an EXPLAIN, and one inside a WITH, come here too.
    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        use Statement::*;
        require(matches!(
            statement,
            Query(_)
                | Explain { .. }
                | ExplainTable { .. }
                | ShowTables { .. }
                | ShowViews { .. }
                | ShowColumns { .. }
                | ShowCreate { .. }
                | ShowDatabases { .. }
                | ShowSchemas { .. }
        ))
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        require(query.locks.is_empty() && query.pipe_operators.is_empty())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        require(select.into.is_none())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<()> {
        require(match table {
            TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } => {
                is_reading_function(name)
            }
            TableFactor::Table { .. }
            | TableFactor::Derived { .. }
            | TableFactor::NestedJoin { .. }
            | TableFactor::UNNEST { .. }
            | TableFactor::JsonTable { .. } => true,
            _ => false,
        })
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        require(match expr {
            Expr::Function(function) => is_reading_function(&function.name),
            // Oracle and Snowflake advance a sequence with `name.nextval`.
            Expr::CompoundIdentifier(parts) => !parts.iter().any(|part| part.value.eq_ignore_ascii_case("nextval")),
            _ => true,
        })
    }
}
