//! Adds the hook to the text of a client's settings, or takes it out. All else in the text stays as it was written.

use super::client::CodingClient;
use crate::error::{Code, Error, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstRootNode};
use serde_json::{Value, json};

/// How long a client waits for the hook. The hook gives up sooner, since some clients run the call on a time-out.
const TIMEOUT_SECONDS: u64 = 30;
/// Turns a crash or a missing binary into the one failure that every client treats as a refusal.
const OR_BLOCK: &str = " || { echo 'permitctl could not check this call, so it is blocked.' >&2; exit 2; }";

/// The words that start the hook: permitctl's path, `hook run CLIENT`, and options.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HookCommand(pub Vec<String>);

impl HookCommand {
    fn parse(line: &str) -> Option<Self> {
        let words = shlex::split(line.split(" || ").next()?)?;
        let is_hook = matches!(words.as_slice(), [_, hook, run, ..] if hook == "hook" && run == "run");
        (is_hook && words.iter().any(|word| word == "--store")).then_some(Self(words))
    }

    /// The value of an option such as `--store`.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.0.iter().skip_while(|word| *word != name).nth(1).map(String::as_str)
    }

    /// The words as a shell line.
    pub fn words(&self) -> String {
        // Only a NUL cannot be quoted, and no path or name holds one.
        shlex::try_join(self.0.iter().map(String::as_str)).unwrap_or_default()
    }
}

/// The event before a call, then the others: those that report its outcome, and Codex's before it prompts.
fn events(client: CodingClient) -> (&'static str, &'static [&'static str]) {
    match client {
        CodingClient::ClaudeCode => ("PreToolUse", &["PostToolUse", "PostToolUseFailure"]),
        CodingClient::Codex => ("PreToolUse", &["PostToolUse", "PermissionRequest"]),
        CodingClient::Gemini => ("BeforeTool", &["AfterTool"]),
        CodingClient::Copilot | CodingClient::Cursor => ("preToolUse", &["postToolUse", "postToolUseFailure"]),
    }
}

fn is_flat(client: CodingClient) -> bool {
    matches!(client, CodingClient::Copilot | CodingClient::Cursor)
}

fn entries(client: CodingClient, command: &HookCommand) -> Vec<(&'static str, Value)> {
    let timeout = if client == CodingClient::Gemini { TIMEOUT_SECONDS * 1000 } else { TIMEOUT_SECONDS };
    let handler = |line: String| json!({ "type": "command", "command": line, "timeout": timeout });
    let mut guard = handler(command.words() + OR_BLOCK);
    match client {
        CodingClient::ClaudeCode | CodingClient::Codex => guard["onFailure"] = "block".into(),
        CodingClient::Cursor => guard["failClosed"] = true.into(),
        CodingClient::Gemini | CodingClient::Copilot => {}
    }
    // These come after the decision. Their failure must not hide a result or deny a prompt.
    let (before, others) = events(client);
    let others = others.iter().map(|&event| (event, handler(command.words() + " || true")));
    let nest = |handler| if is_flat(client) { handler } else { json!({ "hooks": [handler] }) };
    [(before, guard)].into_iter().chain(others).map(|(event, handler)| (event, nest(handler))).collect()
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::input(Code::InvalidClientConfig, problem.to_string())
        .hint("correct the file, which was left as it is, and try again")
}

/// Only what the client itself accepts: it would drop any other file, and the hook with it.
fn parse(client: CodingClient, text: &str) -> Result<CstRootNode> {
    let options = ParseOptions {
        allow_comments: client == CodingClient::Gemini,
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_extended_string_escapes: false,
        allow_non_finite_numbers: false,
    };
    CstRootNode::parse(text, &options).map_err(invalid)
}

/// The settings as data. An empty file has none.
pub fn parse_settings(client: CodingClient, text: &str) -> Result<Value> {
    let settings = parse(client, text)?.to_serde_value().unwrap_or_else(|| json!({}));
    if settings.is_object() { Ok(settings) } else { Err(invalid("the settings are not a JSON object")) }
}

fn command_of(handler: &Value) -> Option<HookCommand> {
    HookCommand::parse(handler["command"].as_str()?)
}

/// The hook that runs before every call, if there is one.
pub fn installed_command(client: CodingClient, settings: &Value) -> Option<HookCommand> {
    let covers_all = |entry: &&Value| matches!(entry["matcher"].as_str(), None | Some("" | "*"));
    let mut entries = settings["hooks"][events(client).0].as_array()?.iter().filter(covers_all);
    entries.find_map(|entry| command_of(entry).or_else(|| entry["hooks"].as_array()?.iter().find_map(command_of)))
}

pub fn install(client: CodingClient, text: &str, command: &HookCommand) -> Result<String> {
    let wanted = entries(client, command);
    let is_complete = |settings: Value| {
        wanted.iter().all(|(event, entry)| settings["hooks"][event].as_array().is_some_and(|list| list.contains(entry)))
    };
    if is_complete(parse_settings(client, text)?) {
        return Ok(text.to_owned());
    }
    let root = parse(client, &uninstall(client, text)?)?;
    let settings = root.object_value_or_set();
    if is_flat(client) && settings.get("version").is_none() {
        settings.append("version", 1.into());
    }
    let hooks = settings.object_value_or_create("hooks").ok_or_else(|| invalid("\"hooks\" is not an object"))?;
    for (event, entry) in &wanted {
        let list = hooks.array_value_or_create(event).ok_or_else(|| invalid(format!("\"{event}\" is not a list")))?;
        list.append(input_value(entry));
    }
    let edited = root.to_string();
    // The edit goes to the first of two equal keys, and a client reads the last.
    if is_complete(parse_settings(client, &edited)?) { Ok(edited) } else { Err(invalid("a key is given twice")) }
}

pub fn uninstall(client: CodingClient, text: &str) -> Result<String> {
    parse_settings(client, text)?;
    let root = parse(client, text)?;
    let Some(hooks) = root.object_value().and_then(|settings| settings.object_value("hooks")) else {
        return Ok(text.to_owned());
    };
    let mut has_changed = false;
    for event in hooks.properties() {
        let Some(list) = event.value().and_then(|value| value.as_array()).filter(remove_handlers) else { continue };
        has_changed = true;
        if list.elements().is_empty() {
            event.remove();
        }
    }
    if let Some(property) = root.object_value().and_then(|settings| settings.get("hooks"))
        && has_changed
        && hooks.properties().is_empty()
    {
        property.remove();
    }
    Ok(root.to_string())
}

/// Removes permitctl's handlers from a list, and any group that this leaves empty. Says whether there were any.
fn remove_handlers(list: &CstArray) -> bool {
    let mut has_changed = false;
    for element in list.elements() {
        let group = element.as_object().and_then(|group| group.array_value("hooks")).filter(remove_handlers);
        let is_ours = element.to_serde_value().is_some_and(|handler| command_of(&handler).is_some());
        has_changed |= is_ours || group.is_some();
        if is_ours || group.is_some_and(|handlers| handlers.elements().is_empty()) {
            element.remove();
        }
    }
    has_changed
}

fn input_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input_value).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input_value(value))).collect())
        }
    }
}
