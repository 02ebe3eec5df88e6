//! What a call to one of a client's own tools does. No two clients use one name for different things.

use super::client::CodingClient;
use super::event::Event;
use super::patch;
use crate::error::{Code, Error, Result};
use crate::guard::Subject;
use crate::model::{Arguments, Name, ToolRef};
use crate::shell::{self, Action, Basis, Change, Files, Part, Search, Surroundings};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const SHELL: &str = "Bash bash Shell Monitor run_shell_command run_in_terminal";
const READ: &str = "Read read_file view view_image";
const LIST: &str = "Glob glob LS list_directory list_dir";
const SEARCH: &str = "Grep grep rg grep_search search_file_content";
const WRITE: &str = "Write Edit MultiEdit NotebookEdit StrReplace write_file replace create edit create_file \
    replace_string_in_file insert_edit_into_file";
const FETCH: &str = "WebFetch web_fetch";
/// These keep notes, ask the person, or start a subagent whose own calls come to the hook.
const BOOKKEEPING: &str = "Agent Task AskUserQuestion EnterPlanMode ExitPlanMode ListAgents ReportFindings ScheduleWakeup \
    SendMessage Skill TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite ToolSearch BashOutput KillShell \
    ReadNotifications ProposeGoal StructuredOutput update_plan request_user_input tool_search list_agent_models spawn_agent \
    send_input wait_agent close_agent resume_agent update_topic write_todos ask_user enter_plan_mode exit_plan_mode \
    invoke_agent activate_skill complete_task get_internal_docs list_background_processes read_background_output read_bash \
    stop_bash list_bash report_intent update_todo task task_complete skill sql read_agent write_agent list_agents \
    fetch_copilot_cli_documentation manage_todo_list";
const PATH_KEYS: [&str; 7] =
    ["file_path", "path", "paths", "filePath", "notebook_path", "dir_path", "target_directory"];
const COMMENTARY: [&str; 3] = ["description", "instruction", "justification"];
/// No path is longer.
const LONGEST_PATH: usize = 4096;

/// The name under which `connection config` adds the gateway to a client.
const GATEWAY: &str = "permitctl";

pub(super) fn is_bookkeeping(tool: &str) -> bool {
    lists(BOOKKEEPING, tool)
}

fn lists(names: &str, tool: &str) -> bool {
    names.split(' ').any(|name| name == tool)
}

impl Event {
    /// The tool's name on this MCP server, if the call is to that server.
    fn tool_of_server(&self, server: &str) -> Option<&str> {
        if self.server.as_deref().is_some_and(|named| named != server) {
            return None;
        }
        let prefix = match self.client {
            _ if self.server_tool.is_some() => return self.server_tool.as_deref(),
            CodingClient::Copilot => format!("{server}-"),
            CodingClient::Gemini => format!("mcp_{server}_"),
            CodingClient::Codex => format!("mcp__{}__", server.replace('-', "_")),
            CodingClient::ClaudeCode | CodingClient::Cursor => format!("mcp__{server}__"),
        };
        self.tool.strip_prefix(&prefix)
    }

    /// True for a bookkeeping tool, and for the gateway, which judges the call itself.
    pub fn gets_no_opinion(&self) -> bool {
        self.tool_of_server(GATEWAY).is_some() || self.server.is_none() && is_bookkeeping(&self.tool)
    }

    /// What a signature for a call of the client's own tool covers. A model words its `description` anew each time.
    fn own_arguments(&self, input: &Value) -> Result<Arguments> {
        // A repeated key could show one path here and another to the tool. `Arguments` refuses it.
        let is_object = self.input.get().starts_with('{');
        is_object.then(|| Arguments::new(self.input.clone())).transpose()?;
        let mut input = input.clone();
        if let Some(members) = input.as_object_mut() {
            members.retain(|key, _| !COMMENTARY.contains(&key.as_str()));
        }
        json!({ "tool": self.tool, "folder": self.folder, "input": input }).to_string().parse()
    }

    /// The tool of one of these servers that is called, else `coding/other`, with its arguments.
    fn other_call(&self, servers: &[Name]) -> Result<(ToolRef, Arguments)> {
        let candidates = servers.iter().filter_map(|server| Some((server, self.tool_of_server(server.as_str())?)));
        // Of the servers `shop` and `shop-eu`, `shop-eu-refund` is on the second.
        match candidates.max_by_key(|(server, _)| server.as_str().len()) {
            Some((server, tool)) => Ok((format!("mcp:{server}:{tool}").parse()?, Arguments::new(self.input.clone())?)),
            None => {
                let arguments = format!(r#"{{"tool":{},"input":{}}}"#, json!(self.tool), self.input.get());
                Ok(("coding/other".parse()?, arguments.parse()?))
            }
        }
    }

    /// What the call does, and its arguments. `servers` gives the names of the project's MCP servers.
    pub fn subject(
        &self,
        home: &Path,
        files: &dyn Files,
        servers: impl FnOnce() -> Result<Vec<Name>>,
    ) -> Result<(Subject, Arguments)> {
        let value = serde_json::from_str(self.input.get()).map_err(|_| self.lacks("readable arguments"))?;
        let input = Input { value, folder: &self.folder, home };
        if let Some(parts) = self.parts(&input, files)? {
            return Ok((Subject::Parts(parts), self.own_arguments(&input.value)?));
        }
        let (tool, arguments) = self.other_call(&servers()?)?;
        Ok((Subject::Tool { tool, name: self.tool.clone(), mentions: input.mentions() }, arguments))
    }

    /// `None` for an MCP server's tool, or one of the client's own that is not known.
    fn parts(&self, input: &Input, files: &dyn Files) -> Result<Option<Vec<Part>>> {
        let tool = self.tool.as_str();
        let each = |action: fn(PathBuf) -> Action| input.paths().into_iter().map(action).map(Part::direct).collect();
        let parts: Vec<Part> = match tool {
            _ if self.server.is_some() => return Ok(None),
            // Monitor can watch a socket in place of a command.
            "Monitor" if input.text(&["command"]).is_none() => return Ok(None),
            _ if lists(SHELL, tool) => {
                let line = input.text(&["command"]).ok_or_else(|| self.lacks("a command"))?;
                let folder = input.text(&["dir_path", "working_directory", "workdir", "cwd"]).unwrap_or(".");
                let surroundings = Surroundings { folder: &input.locate(folder), home: Some(input.home), files };
                return Ok(Some(shell::parts_or_run(line, surroundings)));
            }
            _ if lists(READ, tool) => each(Action::Read),
            _ if lists(WRITE, tool) => each(|path| Action::Write(path, Change::Edit)),
            "Delete" => each(|path| Action::Write(path, Change::Delete)),
            _ if lists(LIST, tool) => input.listed(),
            _ if lists(SEARCH, tool) => {
                input.roots().iter().flat_map(|root| shell::search_parts(root, input.search(), files)).collect()
            }
            _ if lists(FETCH, tool) => match input.addresses() {
                addresses if addresses.is_empty() => return Ok(None),
                addresses => addresses.into_iter().map(|address| Part::direct(Action::Fetch(address))).collect(),
            },
            "apply_patch" => {
                let patch = input.value.as_str().or(input.text(&["command", "input", "patch"])).unwrap_or_default();
                let files = patch::changed_files(patch).into_iter();
                files.map(|(path, change)| Part::direct(Action::Write(input.locate(path), change))).collect()
            }
            _ => return Ok(None),
        };
        if parts.is_empty() { Err(self.lacks("a path")) } else { Ok(Some(parts)) }
    }

    fn lacks(&self, what: &str) -> Error {
        Error::input(Code::InvalidHookInput, format!("the call to {:?} lacks {what}", self.tool))
    }
}

struct Input<'a> {
    value: Value,
    folder: &'a Path,
    home: &'a Path,
}

impl Input<'_> {
    fn text(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.value.get(key)?.as_str())
    }

    fn locate(&self, path: &str) -> PathBuf {
        let in_home = Path::new(path).strip_prefix("~").ok().map(|rest| self.home.join(rest));
        in_home.unwrap_or_else(|| self.folder.join(path)).components().collect()
    }

    /// Every path that it has, since a call could carry a harmless one beside the one that the tool uses.
    fn paths(&self) -> Vec<PathBuf> {
        let values = PATH_KEYS.iter().filter_map(|key| self.value.get(key));
        let values = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        values.filter_map(Value::as_str).map(|path| self.locate(path.trim())).collect()
    }

    fn mentions(&self) -> Vec<Part> {
        let (mut pending, mut parts) = (vec![&self.value], Vec::new());
        while let Some(value) = pending.pop() {
            match value {
                Value::Array(items) => pending.extend(items),
                Value::Object(members) => pending.extend(members.values()),
                Value::String(text) if text.len() <= LONGEST_PATH && !text.contains('\n') => {
                    parts
                        .push(Part { action: Action::Write(self.locate(text), Change::Edit), basis: Basis::Mentioned });
                }
                _ => {}
            }
        }
        parts
    }

    fn roots(&self) -> Vec<PathBuf> {
        Some(self.paths()).filter(|paths| !paths.is_empty()).unwrap_or_else(|| vec![self.folder.to_owned()])
    }

    /// The folders whose names are listed. A pattern such as `/etc/*` or `../*` leads out of the given one.
    fn listed(&self) -> Vec<Part> {
        let pattern = self.text(&["pattern", "glob_pattern"]).unwrap_or_default();
        let fixed = pattern.split(['*', '?', '[', '{']).next().unwrap_or_default();
        let start = fixed.rfind('/').map_or("", |slash| &fixed[..=slash]);
        let within = |root: &PathBuf| Input { value: Value::Null, folder: root, home: self.home }.locate(start);
        self.roots().iter().map(|root| Part::direct(Action::Read(within(root)))).collect()
    }

    /// Each client's search runs ripgrep, or the like, on hidden files too.
    fn search(&self) -> Search {
        let globs = self.text(&["glob", "include_pattern", "include"]).unwrap_or_default().split_whitespace();
        // Claude Code also splits at commas, except within braces.
        let globs = globs.flat_map(|glob| glob.split(|c| c == ',' && !glob.contains('{')).collect::<Vec<_>>());
        Search {
            skips_git_ignored: self.value.get("no_ignore") != Some(&Value::Bool(true)),
            globs: globs.filter(|glob| !glob.is_empty()).map(str::to_owned).collect(),
            types: self.text(&["type"]).filter(|name| !name.is_empty()).map(str::to_owned).into_iter().collect(),
            ..Search::default()
        }
    }

    /// Gemini has no field for the address, and fetches each one in its prompt.
    fn addresses(&self) -> Vec<String> {
        let words = self.text(&["prompt"]).unwrap_or_default().split_whitespace().filter(|word| word.contains("://"));
        self.text(&["url"]).into_iter().chain(words).map(str::to_owned).collect()
    }
}
