//! `simulate --batch`: a line in, a line out, in constant memory.

use super::shared::{Context, Done, Exit, error_json};
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::guard::{Pause, Resolver, Usage};
use crate::model::text::{counted, harmless_json};
use crate::model::{Arguments, Name, limits, unknown};
use crate::os::{self, LocalMachine};
use crate::service::{self, ConnectionAccess, Query, Simulated, simulate};
use serde_json::value::RawValue;
use std::collections::{BTreeMap, btree_map::Entry};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The store is asked for changes before each read of the input, so a file is read in large pieces.
const READ_BYTES: usize = 1 << 18;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    tool: String,
    agent: Option<String>,
    autonomy: Option<String>,
    connection: Option<String>,
    args: Option<Box<RawValue>>,
    cwd: Option<PathBuf>,
}

/// The project at one moment.
struct Snapshot {
    /// `None` for a file or the defaults, which cannot change.
    revision: Option<i64>,
    config: Config,
    pauses: Vec<Pause>,
    /// Read only once a line names a connection.
    assistants: Option<BTreeMap<Name, ConnectionAccess>>,
}

/// What rules have asked about files and counts. It is dropped whenever more input is read, so it stays small and fresh.
#[derive(Default)]
struct Facts {
    /// By the caller's folder.
    machines: BTreeMap<Option<PathBuf>, LocalMachine>,
    /// By connection and agent.
    usage: BTreeMap<(Option<Name>, Option<Name>), Rc<Usage>>,
}

struct Input {
    source: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    number: u64,
    /// `line` was read, and waits for a fresh snapshot.
    held: bool,
}

pub fn run(cx: &mut Context, path: &Path) -> Done {
    let unreadable = |cause| os::unreadable(cause).at(path.display());
    let source: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path).map_err(unreadable)?) };
    let mut input =
        Input { source: BufReader::with_capacity(READ_BYTES, source), line: Vec::new(), number: 0, held: false };
    let mut snapshot = match cx.config_without_store()? {
        Some(config) => Snapshot { revision: None, config, pauses: Vec::new(), assistants: None },
        None => Snapshot::take(cx, false)?,
    };
    let mut bad_lines = 0;
    while let Some(with_assistants) =
        snapshot.answer_lines(cx, &mut input, &mut bad_lines).map_err(|error| error.at(path.display()))?
    {
        snapshot = Snapshot::take(cx, with_assistants)?;
    }
    if bad_lines > 0 {
        return Err(Error::input(Code::BadLines, format!("{} could not be decided", counted(bad_lines, "line")))
            .hint("each has an error in its place in the output")
            .into());
    }
    Ok(Exit::Done)
}

pub fn connection_needs_store() -> Error {
    Error::input(Code::UnknownConnection, "connections are in the store, and this reads none")
        .hint("leave out the connection, or try its scopes in a policy test")
}

impl Input {
    /// Reads the next line. Of one that is too long, only enough is kept to show that it is.
    fn advance(&mut self) -> Result<bool> {
        if std::mem::take(&mut self.held) {
            return Ok(true);
        }
        self.line.clear();
        self.number += 1;
        let room = limits::BATCH_LINE_BYTES + "\u{feff}\r\n".len();
        let read = self.source.by_ref().take(room as u64).read_until(b'\n', &mut self.line).map_err(os::unreadable)?;
        if read == room && !self.line.ends_with(b"\n") {
            // Input with no line breaks, such as a device, may never end.
            let most = limits::MESSAGE_BYTES;
            if self.source.by_ref().take(most as u64).skip_until(b'\n').map_err(os::unreadable)? == most {
                let message = format!("line {} does not end within {} MiB", self.number, most >> 20);
                return Err(Error::input(Code::TooLarge, message).hint("give a file with one JSON object a line"));
            }
        }
        Ok(read > 0)
    }

    fn must_wait(&self) -> bool {
        !self.source.buffer().contains(&b'\n')
    }
}

/// The query and the caller's folder. `None` for a blank line.
fn parse(line: &[u8]) -> Result<Option<(Query, Option<PathBuf>)>> {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let line = line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
    if line.len() > limits::BATCH_LINE_BYTES {
        return Err(Error::input(
            Code::TooLarge,
            format!("it is longer than the limit of {} KiB", limits::BATCH_LINE_BYTES >> 10),
        ));
    }
    let text = str::from_utf8(line).map_err(os::not_utf8)?.trim();
    if text.is_empty() {
        return Ok(None);
    }
    let invalid = |cause: String| {
        Error::input(Code::InvalidLine, cause).hint(r#"write one object a line, like {"tool": "repo.read"}"#)
    };
    if !text.starts_with('{') {
        return Err(invalid("it is not a JSON object".into()));
    }
    let line: Line = serde_json::from_str(text)
        .map_err(|cause| invalid(cause.to_string().replace(" at line 1 column", " at column")))?;
    let query = Query {
        tool: line.tool.parse()?,
        agent: line.agent.map(|name| name.parse()).transpose()?,
        autonomy: line.autonomy.map(|word| word.parse()).transpose()?,
        connection: line.connection.map(|name| name.parse()).transpose()?,
        arguments: line.args.map(Arguments::new).transpose()?,
    };
    Ok(Some((query, line.cwd)))
}

impl Snapshot {
    fn take(cx: &mut Context, with_assistants: bool) -> Result<Self> {
        let (service, who) = cx.service()?;
        let service::Snapshot { revision, config, assistants, pauses } = service.snapshot(who, with_assistants)?;
        let by_name = assistants.into_iter().map(|assistant| (assistant.name.clone(), assistant));
        Ok(Self { revision: Some(revision), config, pauses, assistants: with_assistants.then(|| by_name.collect()) })
    }

    fn is_stale(&self, cx: &mut Context) -> Result<bool> {
        let Some(revision) = self.revision else {
            return Ok(false);
        };
        let (service, who) = cx.service()?;
        Ok(service.project(who)?.revision != revision)
    }

    /// Answers until the input ends, or until it needs a new snapshot: then says whether that needs connections.
    fn answer_lines(&self, cx: &mut Context, input: &mut Input, bad_lines: &mut usize) -> Result<Option<bool>> {
        let resolver = Resolver::new(&self.config);
        let mut facts = Facts::default();
        while !cx.out.is_closed() {
            // A program at the other end of a pipe gets its answers, and then the permissions as they are by then.
            let waits = !input.held && input.must_wait();
            if waits {
                cx.out.flush();
                facts = Facts::default();
            }
            if !input.advance()? {
                break;
            }
            if waits && self.is_stale(cx)? {
                input.held = true;
                return Ok(Some(self.assistants.is_some()));
            }
            let answer = match parse(&input.line) {
                Ok(None) => continue,
                Ok(Some((query, _)))
                    if query.connection.is_some() && self.assistants.is_none() && self.revision.is_some() =>
                {
                    input.held = true;
                    return Ok(Some(true));
                }
                Ok(Some((query, cwd))) => self.answer(cx, &resolver, &query, cwd, &mut facts),
                Err(error) => Err(error),
            };
            match answer {
                Ok(answer) => cx.out.raw(answer),
                Err(error) => {
                    *bad_lines += 1;
                    let mut json = error_json(&error.at(format_args!("line {}", input.number)));
                    json["line"] = input.number.into();
                    cx.out.raw(as_line(&json));
                }
            }
        }
        Ok(None)
    }

    fn answer(
        &self,
        cx: &mut Context,
        resolver: &Resolver,
        query: &Query,
        cwd: Option<PathBuf>,
        facts: &mut Facts,
    ) -> Result<String> {
        let assistant = query.connection.as_ref().map(|name| {
            let known = self.assistants.as_ref().ok_or_else(connection_needs_store)?;
            known.get(name).ok_or_else(|| unknown(Code::UnknownConnection, "connection", name.as_str(), known.keys()))
        });
        let machine = facts.machines.entry(cwd).or_insert_with_key(|cwd| LocalMachine::new(cwd.as_deref()));
        let usage = |agent: Option<&Name>| match facts.usage.entry((query.connection.clone(), agent.cloned())) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(_) if self.revision.is_none() => Ok(Rc::default()),
            Entry::Vacant(slot) => {
                let (service, who) = cx.service()?;
                Ok(slot
                    .insert(service.usage(who, query.connection.as_ref(), agent, &self.config.policy)?.into())
                    .clone())
            }
        };
        let show = |Simulated { case, .. }: &Simulated| as_line(&case.report(case.decide()));
        simulate(resolver, query, assistant.transpose()?, &self.pauses, machine, usage, show)
    }
}

fn as_line(value: &impl serde::Serialize) -> String {
    format!("{}\n", harmless_json(&serde_json::to_string(value).unwrap_or_default()))
}
