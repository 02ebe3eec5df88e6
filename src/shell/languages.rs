//! Whether a sed, awk or jq program only turns its input into output. Each has ways to run commands or open files.

use std::str::Chars;

/// A longer program is a run, which keeps these checks quick.
const MAX_PROGRAM: usize = 8192;

pub fn is_pure_sed(script: &str) -> bool {
    script.len() <= MAX_PROGRAM && sed_commands(&mut script.chars()).is_some()
}

fn peek(chars: &Chars) -> Option<char> {
    chars.clone().next()
}

fn skip_while(chars: &mut Chars, wanted: impl Fn(char) -> bool) {
    *chars = chars.as_str().trim_start_matches(wanted).chars();
}

/// Reads every command, and fails at any that is not known to be pure, such as `e`, `r` or `w`.
fn sed_commands(chars: &mut Chars) -> Option<()> {
    while let Some(c) = chars.next() {
        match c {
            // Addresses, separators and commands that take no argument.
            _ if c.is_ascii_digit() || " \t\n;{}!,$~+IM=dDgGhHlnNpPqQxzF".contains(c) => {}
            '/' => sed_delimited(chars, '/', true)?,
            '\\' => chars.next().and_then(|delimiter| sed_delimited(chars, delimiter, true))?,
            's' | 'y' => {
                let delimiter = chars.next()?;
                sed_delimited(chars, delimiter, c == 's')?;
                sed_delimited(chars, delimiter, false)?;
                skip_while(chars, |flag| flag.is_ascii_digit() || "gpiImM \t".contains(flag));
                peek(chars).is_none_or(|next| ";}\n".contains(next)).then_some(())?;
            }
            // GNU sed ends a label at a blank or `;`, and BSD sed later, so this reads at least as many commands.
            ':' | 'b' | 't' | 'T' => {
                skip_while(chars, |c| c == ' ' || c == '\t');
                skip_while(chars, |c| c.is_ascii_alphanumeric() || c == '_');
                peek(chars).is_none_or(|next| " ;}\n".contains(next)).then_some(())?;
            }
            '#' => skip_while(chars, |c| c != '\n'),
            'a' | 'i' | 'c' => {
                while let Some(c) = chars.next().filter(|c| *c != '\n') {
                    if c == '\\' {
                        chars.next();
                    }
                }
            }
            _ => return None,
        }
    }
    Some(())
}

/// Reads up to the delimiter. Seds differ on whether one inside `[...]` counts, so that fails.
fn sed_delimited(chars: &mut Chars, delimiter: char, is_regex: bool) -> Option<()> {
    (delimiter.is_ascii() && !"\\\n[]".contains(delimiter)).then_some(())?;
    loop {
        match chars.next().filter(|c| *c != '\n')? {
            c if c == delimiter => return Some(()),
            '\\' => drop(chars.next()?),
            '[' if is_regex => {
                let rest = chars.as_str();
                let mut members = rest.strip_prefix('^').unwrap_or(rest);
                members = members.strip_prefix(']').unwrap_or(members);
                while !members.starts_with(']') {
                    members = match members.strip_prefix("[:") {
                        Some(class) => class.split_once(":]")?.1,
                        None if members.starts_with("[.") || members.starts_with("[=") => return None,
                        None => members.strip_prefix(|c| c != delimiter && c != '\n')?,
                    };
                }
                *chars = members.chars();
            }
            _ => {}
        }
    }
}

pub fn is_pure_awk(program: &str) -> bool {
    let reaches_out = ["system", "getline", "ARGV", "ENVIRON", "SYMTAB", "extension", "@", "\\\n"];
    program.len() <= MAX_PROGRAM
        && !reaches_out.iter().any(|name| program.contains(name))
        && program.match_indices("print").all(|(at, _)| !is_redirected(&program[at..]))
}

/// Whether the `print` statement at the start of the text may send its output to a file or a command.
fn is_redirected(statement: &str) -> bool {
    let (mut chars, mut depth) = (statement.chars(), 0_usize);
    while let Some(c) = chars.next() {
        match c {
            '"' => {
                while let Some(c) = chars.next().filter(|c| *c != '"') {
                    if c == '\\' {
                        chars.next();
                    }
                }
            }
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '>' | '|' if depth == 0 => return true,
            ';' | '}' if depth == 0 => return false,
            // A regular expression or a comment can hold quotes and brackets, so the statement's end is not known.
            '/' | '#' => return chars.as_str().contains(['>', '|']),
            _ => {}
        }
    }
    false
}

/// jq can load modules and print the environment. A field of such a name, as in `.env`, is harmless.
pub fn is_pure_jq(filter: &str) -> bool {
    let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
    ["env", "ENV", "import", "include", "modulemeta"].iter().all(|name| {
        filter.match_indices(name).all(|(at, _)| {
            filter[..at].ends_with(|c| c == '.' || is_name_char(c))
                || filter[at + name.len()..].starts_with(is_name_char)
        })
    })
}
