//! Splits a script into keywords, operators, words and redirects.

use super::expansions::{arithmetic, here_document, word};
use super::grammar::{self, Token};
use super::scanner::{Scanner, Until};
use super::tree::{Node, Piece, RawRedirect, RawWord, RedirectKind, is_name};
use crate::shell::error::{MAX_BYTES, MAX_WORDS, ParseError, Result, deeper};

/// The grammar reads the last branch of a `case` twice, so each nested one doubles its time.
const MAX_NESTED_CASES: usize = 3;

// In both lists, an operator comes before any that it starts with.
const OPERATORS: [&str; 12] = ["\n", "&&", "||", ";;&", ";;", ";&", ";", "|&", "|", "&", "(", ")"];
const REDIRECTS: [(&str, RedirectKind); 12] = [
    ("<<<", RedirectKind::Text),
    ("<<-", RedirectKind::Text),
    ("<<", RedirectKind::Text),
    ("<>", RedirectKind::ReadWrite),
    ("<&", RedirectKind::Copy),
    ("<", RedirectKind::Read),
    (">&", RedirectKind::Copy),
    (">>", RedirectKind::Write),
    (">|", RedirectKind::Write),
    (">", RedirectKind::Write),
    ("&>>", RedirectKind::Write),
    ("&>", RedirectKind::Write),
];
const KEYWORDS: [&str; 17] = [
    "!", "{", "}", "case", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if", "then", "time",
    "until", "while",
];

/// Parses a script that is already `depth` levels inside a line.
pub fn parse(text: &str, depth: usize) -> Result<Node> {
    if text.len() > MAX_BYTES {
        return Err(ParseError::TooLong);
    }
    if text.contains('\0') {
        return Err(ParseError::Syntax);
    }
    script(&mut Scanner::new(text, depth, script), Until::End)
}

fn script(scanner: &mut Scanner, until: Until) -> Result<Node> {
    let mut lexer =
        Lexer { tokens: Vec::new(), open: Vec::new(), expects: Expects::Command, pending: Vec::new(), until };
    while lexer.token(scanner)? {
        if lexer.tokens.len() > MAX_WORDS {
            return Err(ParseError::TooManyWords);
        }
    }
    grammar::parse(lexer.tokens)
}

/// What the next word would be. A word such as `done` is a keyword only in some of these places.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expects {
    Command,
    Argument,
    FunctionName,
    LoopVariable,
    LoopIn,
    CaseWord,
    CaseIn,
    FirstPattern,
    Pattern,
}

/// A here-document whose body starts on the next line.
struct PendingBody {
    token: usize,
    strips_tabs: bool,
}

struct Lexer {
    tokens: Vec<Token>,
    /// The keyword or parenthesis that closes each open construct.
    open: Vec<&'static str>,
    expects: Expects,
    pending: Vec<PendingBody>,
    until: Until,
}

impl Lexer {
    /// Reads one token, and returns false at the end of the script.
    fn token(&mut self, scanner: &mut Scanner) -> Result<bool> {
        scanner.skip_blanks();
        if scanner.rest.is_empty() {
            self.read_bodies(scanner)?;
            return if self.until == Until::End { Ok(false) } else { Err(ParseError::Unclosed("(")) };
        }
        if self.until == Until::ClosingParenthesis && self.open.is_empty() && scanner.eat(")") {
            return if self.pending.is_empty() { Ok(false) } else { Err(ParseError::Syntax) };
        }
        if matches!(self.expects, Expects::Command | Expects::LoopVariable) && scanner.eat("((") {
            let expression = RawWord { source: "((...))".to_owned(), pieces: vec![scanner.nested(arithmetic)?] };
            self.tokens.push(Token::Test(vec![expression]));
            self.expects = Expects::Command;
        } else if let Some(redirect) = self.redirect(scanner)? {
            self.tokens.push(Token::Redirect(redirect));
            self.expects = Expects::Argument;
        } else if let Some(operator) = OPERATORS.into_iter().find(|operator| scanner.eat(operator)) {
            self.operator(operator, scanner)?;
        } else {
            let word = word(scanner)?;
            self.word(word, scanner)?;
        }
        Ok(true)
    }

    fn operator(&mut self, operator: &'static str, scanner: &mut Scanner) -> Result<()> {
        self.tokens.push(Token::Operator(operator));
        if operator == "\n" {
            self.read_bodies(scanner)?;
        }
        self.expects = match (operator, self.expects) {
            ("\n", Expects::LoopIn | Expects::CaseIn | Expects::FirstPattern) => self.expects,
            ("(" | "|", Expects::FirstPattern | Expects::Pattern) => Expects::Pattern,
            (")", Expects::Pattern) => Expects::Command,
            (";;" | ";&" | ";;&", _) => Expects::FirstPattern,
            ("(", _) => self.enter(")", scanner).map(|()| Expects::Command)?,
            (")", _) => self.leave(")", scanner).map(|()| Expects::Command)?,
            _ => Expects::Command,
        };
        Ok(())
    }

    fn word(&mut self, word: RawWord, scanner: &mut Scanner) -> Result<()> {
        let keyword = KEYWORDS.into_iter().find(|keyword| word.bare() == Some(keyword));
        // Where an assignment can stand, bash reads `name[` up to the `]`, over blanks and operators.
        let follows_assignment =
            matches!(self.tokens.last(), Some(Token::Word(last)) if last.assigned_name().is_some());
        let may_assign = self.expects == Expects::Command
            || follows_assignment
            || matches!(self.tokens.last(), Some(Token::Redirect(_)));
        if may_assign && word.source.split_once('[').is_some_and(|(name, rest)| is_name(name) && !rest.contains("]=")) {
            return Err(ParseError::Syntax);
        }
        let follows_time = matches!(self.tokens.last(), Some(Token::Keyword("time")));
        let (token, next) = match (self.expects, keyword, word.bare()) {
            (Expects::Command, Some(keyword), _)
            | (Expects::LoopIn, Some(keyword @ "do"), _)
            | (Expects::FirstPattern, Some(keyword @ "esac"), _) => {
                (Token::Keyword(keyword), self.after_keyword(keyword, scanner)?)
            }
            (Expects::Command, _, Some("-p")) if follows_time => (Token::Keyword("-p"), Expects::Command),
            (Expects::Command, _, Some("[[")) => (Token::Test(conditional(scanner)?), Expects::Command),
            (Expects::LoopIn, _, Some("in")) => (Token::Keyword("in"), Expects::Argument),
            (Expects::CaseIn, _, Some("in")) => (Token::Keyword("in"), Expects::FirstPattern),
            (Expects::FunctionName, ..) => (Token::Word(word), Expects::Command),
            (Expects::LoopVariable, ..) => (Token::Word(word), Expects::LoopIn),
            (Expects::CaseWord, ..) => (Token::Word(word), Expects::CaseIn),
            (Expects::FirstPattern | Expects::Pattern, ..) => (Token::Word(word), Expects::Pattern),
            _ => (Token::Word(word), Expects::Argument),
        };
        self.tokens.push(token);
        self.expects = next;
        Ok(())
    }

    fn after_keyword(&mut self, keyword: &'static str, scanner: &mut Scanner) -> Result<Expects> {
        match keyword {
            "{" => self.enter("}", scanner)?,
            "if" => self.enter("fi", scanner)?,
            "case" => self.enter("esac", scanner)?,
            "for" | "while" | "until" => self.enter("done", scanner)?,
            "}" | "fi" | "esac" | "done" => self.leave(keyword, scanner)?,
            _ => {}
        }
        Ok(match keyword {
            "for" => Expects::LoopVariable,
            "case" => Expects::CaseWord,
            "function" => Expects::FunctionName,
            _ => Expects::Command,
        })
    }

    fn enter(&mut self, closing: &'static str, scanner: &mut Scanner) -> Result<()> {
        scanner.depth = deeper(scanner.depth)?;
        self.open.push(closing);
        let cases = self.open.iter().filter(|closing| **closing == "esac").count();
        if cases > MAX_NESTED_CASES { Err(ParseError::TooDeep) } else { Ok(()) }
    }

    fn leave(&mut self, closing: &str, scanner: &mut Scanner) -> Result<()> {
        self.open.pop_if(|expected| *expected == closing).ok_or(ParseError::Syntax)?;
        scanner.depth -= 1;
        Ok(())
    }

    fn redirect(&mut self, scanner: &mut Scanner) -> Result<Option<RawRedirect>> {
        let start = scanner.rest;
        let descriptor = scanner.take_while(|c| c.is_ascii_digit());
        let is_word = ["<(", ">("].iter().any(|opening| scanner.rest.starts_with(opening))
            || !descriptor.is_empty() && scanner.peek() == Some('&');
        let Some((operator, kind)) = REDIRECTS.into_iter().find(|(operator, _)| !is_word && scanner.eat(operator))
        else {
            scanner.rest = start;
            return Ok(None);
        };
        scanner.skip_blanks();
        let word = word(scanner)?;
        if word.source.is_empty() {
            return Err(ParseError::Syntax);
        }
        if matches!(operator, "<<" | "<<-") {
            self.pending.push(PendingBody { token: self.tokens.len(), strips_tabs: operator == "<<-" });
        }
        let is_stdin = if descriptor.is_empty() { operator.starts_with('<') } else { descriptor.parse() == Ok(0) };
        Ok(Some(RawRedirect { kind, is_stdin, word }))
    }

    /// Replaces the delimiter of each waiting here-document with its body.
    fn read_bodies(&mut self, scanner: &mut Scanner) -> Result<()> {
        for PendingBody { token, strips_tabs } in std::mem::take(&mut self.pending) {
            let Some(Token::Redirect(RawRedirect { word, .. })) = self.tokens.get_mut(token) else { continue };
            let texts = word.pieces.iter().map(|piece| match piece {
                Piece::Bare(text) | Piece::Quoted(text) => Ok(text.as_str()),
                _ => Err(ParseError::Syntax),
            });
            let delimiter: String = texts.collect::<Result<_>>()?;
            let expands = word.bare().is_some();
            let mut body = String::new();
            while !scanner.rest.is_empty() {
                let line = body_line(scanner, expands);
                let line = if strips_tabs { line.trim_start_matches('\t') } else { &line };
                match line.strip_prefix(&delimiter) {
                    Some("") => break,
                    // In a substitution, bash also ends the body at `EOF)`, and other shells do not.
                    Some(rest) if self.until != Until::End && rest.contains(')') => return Err(ParseError::Syntax),
                    _ => body.extend([line, "\n"]),
                }
            }
            word.pieces = if expands { here_document(&mut scanner.over(&body))? } else { vec![Piece::Quoted(body)] };
        }
        Ok(())
    }
}

fn body_line(scanner: &mut Scanner, joins_continued_lines: bool) -> String {
    let mut line = String::new();
    loop {
        let part = scanner.take_while(|c| c != '\n');
        line.push_str(part);
        let backslashes = part.len() - part.trim_end_matches('\\').len();
        if !(scanner.eat("\n") && joins_continued_lines && backslashes % 2 == 1) {
            return line;
        }
        line.pop();
    }
}

/// Reads the words of `[[ ... ]]`, marking those that the shell evaluates as arithmetic.
fn conditional(scanner: &mut Scanner) -> Result<Vec<RawWord>> {
    let mut words: Vec<RawWord> = Vec::new();
    loop {
        scanner.skip_blanks();
        let word = word(scanner)?;
        if word.bare() == Some("]]") {
            break;
        } else if !word.source.is_empty() {
            words.push(word);
        } else if scanner.take().ok_or(ParseError::Unclosed("[["))? == ';' || scanner.peek() == Some('#') {
            // In a regular expression such as `(#a)`, the `#` starts no comment.
            return Err(ParseError::Syntax);
        }
    }
    let compares_numbers =
        |word: &RawWord| matches!(word.bare(), Some("-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge" | "-v"));
    let operators: Vec<bool> = words.iter().map(compares_numbers).collect();
    for (index, word) in words.iter_mut().enumerate() {
        if [index.wrapping_sub(1), index + 1].iter().any(|&beside| operators.get(beside) == Some(&true)) {
            word.pieces = vec![Piece::Arithmetic(std::mem::take(&mut word.pieces))];
        }
    }
    Ok(words)
}
