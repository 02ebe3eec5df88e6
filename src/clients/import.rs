//! Reading the servers out of any client's config. No message here repeats a value, which may be a secret.

use super::anchor;
use crate::credentials::{ServerSetup, looks_secret};
use crate::error::{Code, Error, Result};
use crate::model::{ConnectorId, Name, Secret, limits};
use crate::os;
use crate::policy::{LONGEST_TIMEOUT_SECONDS, Server, Transport};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Keys with which a client runs a server in a way of its own. Without that, a server could run less confined.
const CLIENTS_OWN_DOING: [(&str, &str); 3] = [
    ("sandboxEnabled", "the client runs it in a sandbox"),
    ("experimental_environment", "the client runs it on another machine"),
    ("headersHelper", "the client runs a command for its headers"),
];

/// A parsed value takes up to a hundred times the memory of its text, so values are counted before parsing.
const MOST_JSON_VALUES: usize = 500_000;
const TOML_BYTES: usize = 1 << 20;
const ENV_FILE_BYTES: usize = 1 << 20;
const MOST_SERVERS: usize = 200;

/// What the config's relative paths and variables stand for.
pub struct Places {
    pub current: PathBuf,
    pub home: Option<PathBuf>,
    /// Where this store's own `serve` is reached.
    pub public_url: String,
}

/// One entry of the config.
pub struct Found {
    pub entry: String,
    /// The error says why it is skipped.
    pub server: std::result::Result<Imported, String>,
    /// While the entry stays in the client, calls can go round the guard.
    pub goes_round: bool,
}

pub struct Imported {
    pub id: ConnectorId,
    pub server: ServerSetup,
    enabled_tools: Option<Vec<Name>>,
    disabled_tools: Vec<Name>,
}

impl Imported {
    /// Whether the client kept this tool from its model.
    pub fn withholds(&self, tool: &Name) -> bool {
        self.disabled_tools.contains(tool) || self.enabled_tools.as_ref().is_some_and(|enabled| !enabled.contains(tool))
    }

    pub fn withholds_any(&self) -> bool {
        self.enabled_tools.is_some() || !self.disabled_tools.is_empty()
    }
}

pub fn read_config(path: &Path, places: &Places) -> Result<Vec<Found>> {
    let invalid = |message: String| {
        let error = Error::input(Code::InvalidClientConfig, message).at(path.display());
        error.hint("give the config of Claude Code, Claude Desktop, Cursor, VS Code or Codex")
    };
    let config = parse(&os::read_text(path, limits::FILE_BYTES)?, path).map_err(invalid)?;
    let local = &config["projects"][&*places.current.to_string_lossy()];
    // Claude Code's entries for this folder come last, since they win over the user's.
    let lists = [
        &config["mcpServers"],
        &config["servers"],
        &config["mcp"]["servers"],
        &config["mcp_servers"],
        &local["mcpServers"],
    ];
    let lists: Vec<_> = lists.into_iter().filter_map(Value::as_object).collect();
    if lists.is_empty() {
        return Err(invalid("it has no mcpServers, servers or mcp_servers table".to_owned()));
    }
    let entries: BTreeMap<&String, &Value> = lists.into_iter().flatten().collect();
    if entries.len() > MOST_SERVERS {
        return Err(invalid(format!("it has more than the limit of {MOST_SERVERS} servers")));
    }
    let disabled = local["disabledMcpServers"].as_array().map_or(&[][..], Vec::as_slice);
    let reader =
        Reader { places, workspace: workspace(path, places), expands: config["mcp_servers"].is_null(), disabled };
    Ok(entries.into_iter().map(|(name, entry)| reader.found(name, entry)).collect())
}

fn parse(text: &str, path: &Path) -> std::result::Result<Value, String> {
    let looks_like_json = text.trim_start().starts_with(['{', '/']);
    if looks_like_json || path.extension().is_some_and(|extension| extension == "json") {
        if memchr::memchr3_iter(b',', b':', b'[', text.as_bytes()).nth(MOST_JSON_VALUES).is_some() {
            return Err(format!("it has more than the limit of {MOST_JSON_VALUES} keys and values"));
        }
        // Without commas between them, the values could not be counted.
        let options = jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
        return jsonc_parser::parse_to_serde_value(text, &options).map_err(|cause| {
            format!("it is not valid JSON at line {}, column {}", cause.line_display(), cause.column_display())
        });
    }
    if text.len() > TOML_BYTES {
        return Err(format!("it is larger than the limit of {} MiB for a TOML config", TOML_BYTES >> 20));
    }
    toml::from_str(text).map_err(|cause| {
        let before = &text.as_bytes()[..cause.span().map_or(0, |span| span.start).min(text.len())];
        format!("it is not valid TOML at line {}", memchr::memchr_iter(b'\n', before).count() + 1)
    })
}

/// The project that a config belongs to. For a user's own config, that is the current folder.
fn workspace(config: &Path, places: &Places) -> PathBuf {
    let config = places.current.join(config);
    let owner = match config.parent() {
        Some(folder) if config.ends_with(".mcp.json") => Some(folder),
        Some(folder) if [".vscode", ".cursor", ".codex"].iter().any(|name| folder.ends_with(name)) => folder.parent(),
        _ => None,
    };
    owner.filter(|owner| Some(*owner) != places.home.as_deref()).unwrap_or(&places.current).to_owned()
}

struct Reader<'a> {
    places: &'a Places,
    workspace: PathBuf,
    /// Codex takes `${NAME}` as it stands.
    expands: bool,
    /// The names that Claude Code has turned off for this folder.
    disabled: &'a [Value],
}

type Entry = Map<String, Value>;
type Reading<T> = std::result::Result<T, String>;

fn field<T: serde::de::DeserializeOwned>(entry: &Entry, key: &str, shape: &str) -> Reading<Option<T>> {
    serde_json::from_value(entry.get(key).cloned().unwrap_or_default()).map_err(|_| format!("its {key} is not {shape}"))
}

fn reference(name: &str) -> String {
    format!("${{{name}}}")
}

impl Reader<'_> {
    fn found(&self, name: &str, entry: &Value) -> Found {
        let skipped = |why: &str| Found { entry: name.to_owned(), server: Err(why.to_owned()), goes_round: false };
        match entry.as_object() {
            None => skipped("it is not a table of settings"),
            Some(_) if self.is_permitctl(entry) => skipped("it is permitctl itself"),
            Some(_)
                if entry["disabled"] == true || entry["enabled"] == false || self.disabled.contains(&name.into()) =>
            {
                skipped("it is disabled")
            }
            Some(entry) => Found { entry: name.to_owned(), server: self.server(name, entry), goes_round: true },
        }
    }

    fn is_permitctl(&self, entry: &Value) -> bool {
        let program = entry["command"].as_str().and_then(|program| Path::new(program).file_stem());
        let endpoint = format!("{}/mcp/", self.places.public_url);
        let url = entry["url"].as_str().unwrap_or_default().replace("//localhost:", "//127.0.0.1:");
        program.is_some_and(|program| program == "permitctl")
            || url.starts_with(&endpoint)
            || entry.to_string().contains(super::KEY_VARIABLE)
    }

    fn server(&self, name: &str, entry: &Entry) -> Reading<Imported> {
        let id = ConnectorId::server(&name.replace([':', '/', '*'], "-")).map_err(|error| error.message)?;
        let is_given = |key: &str| entry.get(key).is_some_and(|value| *value != false && value != "local");
        if let Some((_, why)) = CLIENTS_OWN_DOING.iter().find(|(key, _)| is_given(key)) {
            return Err(format!("{why}, which permitctl cannot do in its place"));
        }
        let mut secrets = BTreeMap::new();
        let mut transport = match (
            field::<String>(entry, "type", "text")?.as_deref(),
            self.text(entry, "command")?,
            self.text(entry, "url")?,
        ) {
            (Some(old @ ("sse" | "ws")), ..) => {
                return Err(format!("the {old} transport is not supported; use the server's Streamable HTTP address"));
            }
            (_, Some(program), None) => self.stdio(program, entry)?,
            (_, None, Some(url)) => self.http(url, entry)?,
            _ => return Err("it needs either a command or a url".to_owned()),
        };
        anchor(&mut transport, &self.workspace);
        let (Transport::Stdio { env: pairs, .. } | Transport::Http { headers: pairs, .. }) = &mut transport;
        pairs.iter_mut().for_each(|(label, value)| keep_secret_default(label, value, &mut secrets));
        // Claude Code's is in milliseconds, and it ignores one under a second.
        let claudes = field::<f64>(entry, "timeout", "a number")?.map(|time| time / 1e3).filter(|time| *time >= 1.0);
        let seconds = field::<f64>(entry, "tool_timeout_sec", "a number")?.or(claudes);
        let seconds = seconds.map(|seconds| (seconds.ceil() as u32).min(LONGEST_TIMEOUT_SECONDS));
        let server = Server { transport: Some(transport), prefix: None, timeout_seconds: seconds };
        let server = ServerSetup { server, secrets };
        server.server.validate().map_err(|error| error.message)?;
        let disabled = field(entry, "disabled_tools", "a list of names")?.unwrap_or_default();
        Ok(Imported {
            id,
            server,
            enabled_tools: field(entry, "enabled_tools", "a list of names")?,
            disabled_tools: disabled,
        })
    }

    fn stdio(&self, program: String, entry: &Entry) -> Reading<Transport> {
        let args = field::<Vec<String>>(entry, "args", "a list of texts")?.unwrap_or_default();
        let mut env = match self.text(entry, "envFile")? {
            Some(file) => env_file(&self.workspace.join(file))?,
            None => BTreeMap::new(),
        };
        for passed in field::<Vec<Value>>(entry, "env_vars", "a list of names")?.unwrap_or_default() {
            let name = passed.as_str().or(passed["name"].as_str()).ok_or("its env_vars is not a list of names")?;
            env.insert(name.to_owned(), format!("${{{name}:-}}"));
        }
        env.extend(self.pairs(entry, "env")?);
        let command = [program].into_iter().chain(args.iter().map(|word| self.translated(word))).collect();
        Ok(Transport::Stdio { command, env, cwd: self.text(entry, "cwd")? })
    }

    fn http(&self, url: String, entry: &Entry) -> Reading<Transport> {
        let mut headers = self.pairs(entry, "headers")?;
        headers.extend(self.pairs(entry, "http_headers")?);
        headers.extend(
            self.pairs(entry, "env_http_headers")?.into_iter().map(|(header, name)| (header, reference(&name))),
        );
        if let Some(name) = self.text(entry, "bearer_token_env_var")? {
            headers.insert("Authorization".to_owned(), format!("Bearer {}", reference(&name)));
        }
        Ok(Transport::Http { url, headers })
    }

    fn text(&self, entry: &Entry, key: &str) -> Reading<Option<String>> {
        Ok(field::<String>(entry, key, "text")?.map(|text| self.translated(&text)))
    }

    fn pairs(&self, entry: &Entry, key: &str) -> Reading<BTreeMap<String, String>> {
        let pairs = field::<Entry>(entry, key, "a table")?.unwrap_or_default().into_iter();
        let pairs = pairs.filter(|(_, value)| !value.is_null()).map(|(name, value)| match value {
            Value::String(text) => Ok((name, self.translated(&text))),
            Value::Number(_) | Value::Bool(_) => Ok((name, value.to_string())),
            _ => Err(format!("{name} in its {key} is not text")),
        });
        pairs.collect()
    }

    /// Puts a client's own variables in permitctl's form.
    fn translated(&self, text: &str) -> String {
        if !self.expands {
            return text.replace("${", "${DOLLAR_SIGN:-$}{");
        }
        let (mut done, mut rest) = (String::new(), text);
        while let Some((before, (variable, after))) =
            rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
        {
            done += before;
            done += &match (variable, variable.split_once(':'), &self.places.home) {
                ("workspaceFolder", ..) => self.workspace.display().to_string(),
                ("workspaceFolderBasename", ..) => self.workspace.file_name().unwrap_or_default().display().to_string(),
                ("pathSeparator" | "/", ..) => std::path::MAIN_SEPARATOR.to_string(),
                ("userHome", _, Some(home)) => home.display().to_string(),
                (_, Some(("env", name)), _) => reference(name),
                // The editor would ask for it. Here it is a secret that the owner has yet to give.
                (_, Some(("input", id)), _) => {
                    reference(&id.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
                }
                _ => reference(variable),
            };
            rest = after;
        }
        done + rest
    }
}

/// The default in `${TOKEN:-literal}` would show in listings and exports, so a credential's is stored instead.
fn keep_secret_default(label: &str, value: &mut String, secrets: &mut BTreeMap<String, Secret>) {
    let parts =
        value.split_once("${").and_then(|(before, rest)| Some((before, rest.strip_suffix('}')?.split_once(":-")?)));
    if let Some((before, (name, default))) = parts
        && (looks_secret(label) || looks_secret(name))
        && !(default.is_empty() || default.contains('}'))
    {
        let now = std::env::var(name).ok().filter(|now| !now.is_empty());
        secrets.insert(name.to_owned(), Secret::new(now.as_deref().unwrap_or(default)));
        *value = before.to_owned() + &reference(name);
    }
}

fn env_file(path: &Path) -> Reading<BTreeMap<String, String>> {
    let text = os::read_regular(path, ENV_FILE_BYTES).map_err(|error| format!("its envFile {}", error.message))?;
    let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let pairs = lines.filter_map(|line| line.strip_prefix("export ").unwrap_or(line).split_once('='));
    let unquoted = |value: &str| {
        let inner = ['"', '\''].into_iter().find_map(|quote| Some(value.strip_prefix(quote)?.rsplit_once(quote)?.0));
        inner.unwrap_or_else(|| value.split(" #").next().unwrap_or(value).trim_end()).to_owned()
    };
    Ok(pairs.map(|(name, value)| (name.trim().to_owned(), unquoted(value.trim()))).collect())
}
