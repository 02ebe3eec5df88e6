//! Reads one word: its quotes, variables and substitutions.

use super::scanner::{Scanner, Until};
use super::tree::{Node, Piece, RawWord, is_name_char};
use crate::shell::error::{ParseError, Result};

/// Reads up to the next blank or operator. The word is empty if one of those comes first.
pub fn word(scanner: &mut Scanner) -> Result<RawWord> {
    let start = scanner.rest;
    let mut word = RawWord::default();
    while let Some(c) = scanner.peek() {
        if scanner.eat("<(") || scanner.eat(">(") {
            match scanner.script(Until::ClosingParenthesis)? {
                // bash drops an empty one, which joins the text on either side of it.
                script if matches!(&*script, Node::Sequence(nodes) if nodes.is_empty()) => {
                    return Err(ParseError::Syntax);
                }
                script => word.pieces.push(Piece::Pipe(script)),
            }
        } else if c == '(' && word.assigned_name().is_some() && word.bare().is_some_and(|text| text.ends_with('=')) {
            word.pieces.push(scanner.nested(array)?);
        } else if " \t\n;&|()<>".contains(c) {
            break;
        } else {
            unquoted(scanner, &mut word.pieces)?;
        }
    }
    word.source = scanner.since(start).to_owned();
    Ok(word)
}

/// Reads the body of a here-document whose delimiter is not quoted.
pub fn here_document(scanner: &mut Scanner) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    while !scanner.rest.is_empty() {
        quoted(scanner, &mut pieces, "$`\\")?;
    }
    Ok(pieces)
}

/// Reads an expression and the `))` that ends it.
pub fn arithmetic(scanner: &mut Scanner) -> Result<Piece> {
    let mut pieces = Vec::new();
    let mut open = 0_usize;
    while open > 0 || !scanner.eat("))") {
        match scanner.peek().ok_or(ParseError::Unclosed("(("))? {
            '(' => open += 1,
            ')' => open = open.checked_sub(1).ok_or(ParseError::Syntax)?,
            // A quote could hide a parenthesis from the shell, which would then end the expression elsewhere.
            '\'' | '"' | '\\' => return Err(ParseError::Syntax),
            _ => {}
        }
        quoted(scanner, &mut pieces, "")?;
    }
    Ok(Piece::Arithmetic(pieces))
}

fn push(pieces: &mut Vec<Piece>, c: char, is_quoted: bool) {
    match (pieces.last_mut(), is_quoted) {
        (Some(Piece::Quoted(text)), true) | (Some(Piece::Bare(text)), false) => text.push(c),
        (_, true) => pieces.push(Piece::Quoted(c.into())),
        (_, false) => pieces.push(Piece::Bare(c.into())),
    }
}

/// Reads one character, quotation or expansion outside double quotes.
fn unquoted(scanner: &mut Scanner, pieces: &mut Vec<Piece>) -> Result<()> {
    match scanner.take() {
        Some('\\') => match scanner.take() {
            Some('\n') => {}
            escaped => push(pieces, escaped.unwrap_or('\\'), true),
        },
        Some('\'') => {
            pieces.push(Piece::Quoted(scanner.take_while(|c| c != '\'').to_owned()));
            scanner.take().ok_or(ParseError::Unclosed("single quote"))?;
        }
        Some('"') => double_quotes(scanner, pieces)?,
        Some('$') if scanner.eat("\"") => double_quotes(scanner, pieces)?,
        Some('$') if scanner.eat("'") => pieces.push(c_string(scanner)?),
        Some('$') => dollar(scanner, pieces, false)?,
        Some('`') => pieces.push(backquotes(scanner, false)?),
        Some(c) => push(pieces, c, false),
        None => {}
    }
    Ok(())
}

/// Reads one character or expansion inside double quotes or the like, where a backslash escapes only `escapable`.
fn quoted(scanner: &mut Scanner, pieces: &mut Vec<Piece>, escapable: &str) -> Result<()> {
    match scanner.take() {
        Some('\\') if scanner.eat("\n") => {}
        Some('\\') if scanner.peek().is_some_and(|c| escapable.contains(c)) => {
            push(pieces, scanner.take().unwrap_or('\\'), true);
        }
        Some('$') => dollar(scanner, pieces, true)?,
        Some('`') => pieces.push(backquotes(scanner, true)?),
        Some(c) => push(pieces, c, true),
        None => {}
    }
    Ok(())
}

fn double_quotes(scanner: &mut Scanner, pieces: &mut Vec<Piece>) -> Result<()> {
    pieces.push(Piece::Quoted(String::new()));
    while !scanner.eat("\"") {
        scanner.peek().ok_or(ParseError::Unclosed("double quote"))?;
        quoted(scanner, pieces, "$`\\\"")?;
    }
    Ok(())
}

/// Reads the rest of `$'...'`. Its value is unknown if it has an escape other than the everyday ones.
fn c_string(scanner: &mut Scanner) -> Result<Piece> {
    let mut text = Some(String::new());
    loop {
        let c = match scanner.take().ok_or(ParseError::Unclosed("single quote"))? {
            '\'' => return Ok(text.map_or(Piece::Opaque { inside: Vec::new(), one_word: true }, Piece::Quoted)),
            '\\' => match scanner.take() {
                Some('n') => Some('\n'),
                Some('r') => Some('\r'),
                Some('t') => Some('\t'),
                other => other.filter(|c| "\\'\"".contains(*c)),
            },
            c => Some(c),
        };
        match (&mut text, c) {
            (Some(text), Some(c)) => text.push(c),
            _ => text = None,
        }
    }
}

fn backquotes(scanner: &mut Scanner, quoted: bool) -> Result<Piece> {
    let mut text = String::new();
    loop {
        match scanner.take().ok_or(ParseError::Unclosed("backquote"))? {
            '`' => return Ok(Piece::Output { script: scanner.over(&text).script(Until::End)?, quoted }),
            // Whether this backslash is dropped depends on the shell and on the quotes around.
            '\\' if scanner.peek() == Some('"') => return Err(ParseError::Syntax),
            '\\' if scanner.peek().is_some_and(|c| "$`\\".contains(c)) => text.extend(scanner.take()),
            c => text.push(c),
        }
    }
}

/// Reads what follows a `$`.
fn dollar(scanner: &mut Scanner, pieces: &mut Vec<Piece>, quoted: bool) -> Result<()> {
    // The shell joins continued lines first, so one could split `$(` or a name in two. `$[` is obsolete arithmetic.
    let is_continued = |scanner: &Scanner| scanner.rest.starts_with("\\\n");
    if is_continued(scanner) || scanner.peek() == Some('[') {
        return Err(ParseError::Syntax);
    }
    if scanner.eat("((") {
        pieces.push(scanner.nested(arithmetic)?);
    } else if scanner.eat("(") {
        pieces.push(Piece::Output { script: scanner.script(Until::ClosingParenthesis)?, quoted });
    } else if scanner.eat("{") {
        pieces.push(scanner.nested(|scanner| braced(scanner, quoted))?);
    } else if ["?", "#", "$", "!"].iter().any(|number| scanner.eat(number)) {
        pieces.push(Piece::Arithmetic(Vec::new()));
    } else if scanner.peek().is_some_and(|c| c.is_ascii_digit() || "@*-".contains(c)) {
        let one_word = scanner.take() != Some('@') && quoted;
        pieces.push(Piece::Opaque { inside: Vec::new(), one_word });
    } else {
        match scanner.take_while(is_name_char) {
            "" => push(pieces, '$', quoted),
            _ if is_continued(scanner) => pieces.push(Piece::Opaque { inside: Vec::new(), one_word: quoted }),
            name => pieces.push(Piece::Variable { name: name.to_owned(), quoted }),
        }
    }
    Ok(())
}

/// Reads the rest of `${...}`.
fn braced(scanner: &mut Scanner, quoted: bool) -> Result<Piece> {
    // In bash 5.3 and ksh, these start a command.
    if scanner.rest.starts_with([' ', '\t', '\n', '|', '\\']) {
        return Err(ParseError::Syntax);
    }
    let is_length = scanner.eat("#");
    let name = scanner.take_while(is_name_char);
    if !is_length && !name.is_empty() && scanner.eat("}") {
        return Ok(Piece::Variable { name: name.to_owned(), quoted });
    }
    let is_list = scanner.eat("[@]") || scanner.eat("[*]") || name.is_empty() && (scanner.eat("@") || scanner.eat("*"));
    let start = scanner.rest;
    let mut inside = Vec::new();
    while !scanner.eat("}") {
        let before = scanner.rest;
        if before.starts_with("<(") || before.starts_with(">(") {
            return Err(ParseError::Syntax);
        }
        scanner.peek().ok_or(ParseError::Unclosed("${"))?;
        unquoted(scanner, &mut inside)?;
        // Within double quotes, shells disagree on whether single quotes protect these characters.
        let in_single_quotes = before.starts_with('\'') || before.starts_with("$'");
        if quoted && in_single_quotes && scanner.since(before)[1..].contains(['$', '`', '"', '}']) {
            return Err(ParseError::Syntax);
        }
    }
    let operation = scanner.since(start);
    let only_edits_text = operation.strip_prefix(':').unwrap_or(operation).starts_with(['-', '+', '?'])
        || operation.starts_with(['#', '%', '/', '^', ','])
        || operation.chars().all(|c| c.is_ascii_digit() || ":[] -}".contains(c));
    let opaque = Piece::Opaque { inside, one_word: quoted && !is_list };
    // The other forms assign, or evaluate a variable's value as code: `${a:=b}`, `${!a}`, `${a[i]}`, `${a@P}`.
    Ok(if only_edits_text {
        opaque
    } else {
        Piece::Opaque { inside: vec![Piece::Arithmetic(vec![opaque])], one_word: false }
    })
}

/// Reads the `(...)` of `NAME=(...)`.
fn array(scanner: &mut Scanner) -> Result<Piece> {
    scanner.take();
    let mut inside = Vec::new();
    loop {
        scanner.skip_blanks();
        if scanner.eat(")") {
            return Ok(Piece::Opaque { inside, one_word: true });
        }
        if !scanner.eat("\n") {
            let element = word(scanner)?;
            match element.source.chars().next() {
                None => return Err(ParseError::Syntax),
                Some('[') => inside.push(Piece::Arithmetic(element.pieces)),
                Some(_) => inside.extend(element.pieces),
            }
        }
    }
}
