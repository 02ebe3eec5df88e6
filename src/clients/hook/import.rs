//! Turns Claude Code's `permissions` into rules. Where the two differ, an allowance shrinks and a restriction grows.

use super::tools::is_bookkeeping;
use crate::error::{Code, Error, Result};
use crate::shell;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fmt;

#[derive(Debug, Default)]
pub struct Translation {
    /// By name, in the policy file's syntax.
    pub rules: BTreeMap<String, Value>,
    pub inexact: Vec<Untranslated>,
}

/// An entry that could not be carried over exactly.
#[derive(Debug)]
pub struct Untranslated {
    pub list: &'static str,
    pub entry: String,
    /// False if it was left out, and true if a stricter rule stands for it.
    pub imported: bool,
    pub reason: &'static str,
}

impl fmt::Display for Untranslated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { list, entry, imported, reason } = self;
        write!(f, "{list} {entry} is {}: {reason}", if *imported { "not imported exactly" } else { "not imported" })
    }
}

/// One pattern of the rule that is named after `topic`.
struct Piece {
    topic: &'static str,
    tools: Vec<String>,
    /// The argument, the matcher and the pattern.
    condition: Option<(&'static str, &'static str, String)>,
    difference: Option<&'static str>,
}

impl Piece {
    fn any(topic: &'static str, tools: &[&str]) -> Self {
        Self { topic, tools: tools.iter().map(|&tool| tool.to_owned()).collect(), condition: None, difference: None }
    }

    fn when(self, argument: &'static str, matcher: &'static str, pattern: impl Into<String>) -> Self {
        Self { condition: Some((argument, matcher, pattern.into())), ..self }
    }

    fn differs(self, difference: Option<&'static str>) -> Self {
        Self { difference, ..self }
    }
}

type Translated = std::result::Result<Piece, &'static str>;

struct Translator<'a> {
    list: &'static str,
    is_user_file: bool,
    is_known_server: &'a dyn Fn(&str) -> bool,
}

/// In the user's own settings file, `/x` is in `~/.claude`, and in any other it is in the project.
pub fn translate(settings: &Value, is_user_file: bool, is_known_server: &dyn Fn(&str) -> bool) -> Result<Translation> {
    let invalid =
        |problem: String| Error::input(Code::InvalidClientConfig, problem).hint("name a Claude Code settings file");
    let permissions = settings["permissions"].as_object().ok_or_else(|| invalid("it has no \"permissions\"".into()))?;
    let mut translation = Translation::default();
    for (list, state) in [("deny", "off"), ("ask", "ask"), ("allow", "allow")] {
        let entries: Vec<String> = serde_json::from_value(permissions.get(list).cloned().unwrap_or(json!([])))
            .map_err(|_| invalid(format!("\"permissions.{list}\" is not a list of strings")))?;
        let translator = Translator { list, is_user_file, is_known_server };
        for entry in entries {
            let piece = translator.entry(entry.trim());
            let (imported, reason) =
                (piece.is_ok(), piece.as_ref().map_or_else(|why| Some(*why), |piece| piece.difference));
            translation.inexact.extend(reason.map(|reason| Untranslated { list, entry, imported, reason }));
            if let Ok(piece) = piece {
                let rule = translation.rules.entry(format!("claude-{list}-{}", piece.topic));
                add(rule.or_insert_with(|| json!({ "tool": [], "state": state })), piece);
            }
        }
    }
    for key in permissions.keys().filter(|key| !["allow", "ask", "deny"].contains(&key.as_str())) {
        let reason = "it is a setting of Claude Code, and not a rule";
        translation.inexact.push(Untranslated { list: "permissions", entry: key.clone(), imported: false, reason });
    }
    Ok(translation)
}

fn add(rule: &mut Value, piece: Piece) {
    let push = |list: &mut Value, item: String| match list.as_array_mut() {
        Some(items) if items.iter().any(|known| *known == item) => {}
        Some(items) => items.push(item.into()),
        None => *list = json!([item]),
    };
    // Claude Code's `Edit` cannot delete, and `coding/write` can.
    if rule["state"] == "allow" && piece.tools == ["coding/write"] {
        rule["when"]["change"] = json!({ "equals": "edit", "if_missing": "edit" });
    }
    piece.tools.into_iter().for_each(|tool| push(&mut rule["tool"], tool));
    if let Some((argument, matcher, pattern)) = piece.condition {
        push(&mut rule["when"][argument][matcher], pattern);
    }
}

impl Translator<'_> {
    fn allows(&self) -> bool {
        self.list == "allow"
    }

    fn entry(&self, entry: &str) -> Translated {
        let (tool, specifier) = match entry.split_once('(') {
            Some((tool, rest)) => (tool, Some(rest.strip_suffix(')').ok_or("its bracket is not closed")?.trim())),
            None => (entry, None),
        };
        // To Claude Code, a file that may not be read may not be edited either.
        let reads: &[&str] = if self.list == "deny" { &["coding/read", "coding/write"] } else { &["coding/read"] };
        match (tool, specifier) {
            _ if entry.contains(|c: char| c != ' ' && (c.is_whitespace() || c.is_control())) => {
                Err("it has a control character or an unusual space")
            }
            (_, Some("")) => Err("its brackets are empty"),
            ("Bash", None | Some("*")) => Ok(Piece::any("every-command", &["coding/run"])),
            ("Bash", Some(line)) => self.command(line),
            ("Read", None) => Ok(Piece::any("every-read", reads)),
            ("Read", Some(path)) => Ok(Piece::any("reads", reads).when("path", "path", self.path(path)?)),
            ("Edit", None) => Ok(Piece::any("every-edit", &["coding/write"])),
            ("Edit", Some(path)) => Ok(Piece::any("edits", &["coding/write"]).when("path", "path", self.path(path)?)),
            ("Write" | "MultiEdit" | "NotebookEdit" | "Glob" | "Grep" | "LS", Some(_)) => {
                Err("Claude Code itself consults paths only on Read and Edit")
            }
            ("Write" | "MultiEdit" | "NotebookEdit", None) if !self.allows() => {
                Ok(Piece::any("every-edit", &["coding/write"])
                    .differs(Some("it now covers every way of writing a file")))
            }
            ("Write" | "MultiEdit" | "NotebookEdit" | "Glob" | "Grep" | "LS", None) => {
                Err("the hook judges a read or write by its path, whichever tool makes it")
            }
            ("WebFetch", None) => Ok(Piece::any("every-fetch", &["coding/fetch"])),
            ("WebFetch", Some(domain)) => {
                let host = domain.strip_prefix("domain:").ok_or("WebFetch takes only domain:HOST")?;
                let is_plain = |c: char| c.is_alphanumeric() || ".-".contains(c);
                if host != "*" && (host.is_empty() || !host.trim_start_matches("*.").chars().all(is_plain)) {
                    return Err("a host can have a star only as its first label");
                }
                Ok(Piece::any("hosts", &["coding/fetch"]).when("url", "host", host))
            }
            _ if is_bookkeeping(tool) => Err("the hook leaves this tool to Claude Code"),
            (_, Some(_)) => Err("only Bash, Read, Edit and WebFetch can be narrowed in brackets"),
            (_, None) => self.other_tool(tool),
        }
    }

    fn other_tool(&self, tool: &str) -> Translated {
        let name = tool.strip_suffix("__*").unwrap_or(tool);
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)) {
            return Err("it is not the name of a tool");
        }
        let mcp = name.strip_prefix("mcp__").map(|rest| rest.split_once("__").unwrap_or((rest, "*")));
        let other = Piece::any("tools", &["coding/other"]);
        Ok(match mcp {
            Some((server, tool)) if (self.is_known_server)(server) => {
                Piece::any("servers", &[&format!("mcp:{server}:{tool}")])
            }
            Some((server, tool)) => other.when("tool", "glob", format!("mcp__{server}__{tool}")),
            None if name == tool => other.when("tool", "glob", name),
            None => return Err("it names no server"),
        })
    }

    fn command(&self, line: &str) -> Translated {
        let run = |topic| Piece::any(topic, &["coding/run"]);
        let prefix = line.strip_suffix(":*").or(line.strip_suffix(" *")).map(str::trim_end);
        let fixed = prefix.or(line.strip_suffix('*')).unwrap_or(line);
        // With its stars made into letters, it must be one command whose words are all known.
        let commands = shell::commands(&fixed.replace('*', "x")).unwrap_or_default();
        let has_operator =
            fixed.contains(['|', '&', ';', '<', '>', '(', '`', '$', '\n', '#', '{']) || fixed.starts_with('!');
        let is_known = |command: &&shell::Command| command.arguments().iter().all(|word| word.known().is_some());
        let command = commands.first().filter(|_| !has_operator).filter(is_known);
        let command =
            command.ok_or("it is not one plain command, and the hook judges each command and redirect by itself")?;
        if fixed.contains('*') {
            let pieces: Vec<String> = line.trim_end_matches(":*").split('*').map(regex_for).collect();
            let assignments = if self.allows() { "" } else { r"(\w+=\S* )*" };
            let rest = if line.ends_with(":*") { "( .*)?" } else { "" };
            let pattern = format!("(?s){assignments}{}{rest}", pieces.join(".*"));
            let difference = "a star inside it is matched against the command's text, after quotes are made uniform";
            return Ok(run("patterns").when("command", "regex", pattern).differs(Some(difference)));
        }
        Ok(match (prefix, fixed == line) {
            (Some(prefix), _) => run("commands").when("command", "command", prefix),
            (None, false) => run("commands").when("command", "command", line),
            (None, true) if self.allows() => run("exact-commands").when("command", "equals", command.to_string()),
            (None, true) => run("commands")
                .when("command", "command", line)
                .differs(Some("it now also covers this command with more words")),
        })
    }

    fn path(&self, path: &str) -> std::result::Result<String, &'static str> {
        if path.starts_with(['!', '$']) || path.split('/').any(|name| name == "..") || path.contains(['{', '\\']) {
            return Err("a path here cannot hold .., braces or a backslash, or start with ! or $");
        }
        let names = path.trim_end_matches('/');
        Ok(match path.strip_prefix('/') {
            Some(rest) if rest.starts_with('/') => rest.to_owned(),
            Some(rest) => format!("{}/{rest}", if self.is_user_file { "~/.claude" } else { "." }),
            None if path == "~" || path.starts_with("~/") || path == "." || path.starts_with("./") => path.to_owned(),
            // Without `./`, a bare name would be allowed outside the workspace too.
            None if self.allows() => format!("./{}{path}", if names.contains('/') { "" } else { "**/" }),
            None if ["*", "**", "**/*"].contains(&path) => "./".to_owned(),
            None if path.strip_suffix("/**").is_some_and(|folder| !folder.contains('/')) => format!("**/{path}"),
            None => path.to_owned(),
        })
    }
}

/// A regular expression for this text, with or without quotes around any of its words.
fn regex_for(text: &str) -> String {
    let escaped = text.chars().filter(|c| !"'\"".contains(*c)).map(|c| match c {
        ' ' => "'? '?".to_owned(),
        _ if r"\.+?()|[]{}^$".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    });
    escaped.collect::<String>() + "'?"
}
