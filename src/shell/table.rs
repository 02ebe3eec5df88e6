//! The table of well-known programs. `programs/README.md` explains its format.
//!
//! Each hook is a new process, so a section is parsed only when a line names its program.

use std::collections::{BTreeMap, HashMap};
use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;
use serde::de::IntoDeserializer;

const FILES: [&str; 7] = [
    include_str!("programs/shell.toml"),
    include_str!("programs/files.toml"),
    include_str!("programs/text.toml"),
    include_str!("programs/search.toml"),
    include_str!("programs/git.toml"),
    include_str!("programs/services.toml"),
    include_str!("programs/packages.toml"),
];

/// What a program does with an operand, or with an option's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Text,
    /// Reads this one file, or lists this folder.
    Read,
    /// Reads it, and is subject to `recursive`, `in-place` and `deletes`.
    Input,
    Write,
    Delete,
    Source,
    Destination,
    Fetch,
    /// Changes to this folder first.
    Folder,
    /// A path, a pattern for paths, or `REVISION:path`.
    Revision,
    Sed,
    Awk,
    Jq,
    Include,
    Exclude,
    ExcludeFolder,
    Glob,
    Type,
    /// Makes the command a run. It is listed so that the words after it can be read.
    Unsafe,
    Subcommand,
    Command,
    Script,
    /// The words up to `;` or `{} +` are a command.
    Exec,
    /// The text that `xargs` replaces.
    Placeholder,
    /// A shell variable that is set to something unknown.
    Variable,
}

/// Something that holds for a program always, or when an option is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Switch {
    /// A folder among its inputs or deletions stands for all that is in it.
    Recursive,
    /// It writes its inputs.
    InPlace,
    /// It deletes its inputs, and all that is in them.
    Deletes,
    /// It deletes its sources.
    Moves,
    /// It reads all that is in the working folder.
    SearchesFolder,
    /// A search leaves out hidden files, unless `Hidden` is on.
    SkipsHidden,
    Hidden,
    /// A search leaves out what git ignores, unless `Ignored` is on.
    SkipsIgnored,
    Ignored,
    /// A search follows links.
    Links,
    /// An option has taken the first operand's place, as with `grep -e`.
    NoFirstOperand,
    /// The first operand ends the options.
    OptionsFirst,
    /// No option matters, so every word counts as an operand.
    AnyWords,
    /// The first word holds options even without a dash, as with `tar czf`.
    BareOptions,
    /// The command is a run.
    Runs,
    /// The inner command can change this shell's folder and variables.
    SameShell,
    /// `NAME=value` words can come before the inner command.
    TakesAssignments,
    /// The inner command is given more words, as by `xargs`.
    AppendsInput,
    /// It is a shell, whose script is its input or a file, unless `ScriptInOperand` is on.
    ScriptOnStdin,
    ScriptInOperand,
    /// The inner command runs in an unknown folder.
    Elsewhere,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Entry {
    pub like: String,
    pub or: Option<String>,
    pub alias: Option<String>,
    pub letters: String,
    pub flags: String,
    pub attached: String,
    pub values: BTreeMap<Role, String>,
    pub pairs: BTreeMap<Role, String>,
    pub switches: BTreeMap<Switch, String>,
    pub always: Vec<Switch>,
    pub needs: String,
    pub never: String,
    pub operands: Operands,
    pub default: Option<String>,
    examples: BTreeMap<String, String>,
}

/// The role of each operand, as in `source... destination`.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Operands {
    pub roles: Vec<Role>,
    /// Which of them stands for any number of operands.
    pub repeated: Option<usize>,
}

impl TryFrom<String> for Operands {
    type Error = serde::de::value::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let roles =
            text.split_whitespace().map(|role| Role::deserialize(role.trim_end_matches("...").into_deserializer()));
        let repeated = text.split_whitespace().position(|role| role.ends_with("..."));
        Ok(Self { roles: roles.collect::<Result<_, Self::Error>>()?, repeated })
    }
}

struct Section {
    text: &'static str,
    entry: OnceLock<Option<Box<Entry>>>,
}

/// Each section's names, and the text below its header.
fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    let sections = FILES.into_iter().flat_map(|file| file.split("\n[").skip(1));
    sections.filter_map(|section| section.split_once(']')).map(|(names, text)| (names.trim_matches('"'), text))
}

pub fn entry(name: &str) -> Option<&'static Entry> {
    static INDEX: LazyLock<HashMap<&str, Section>> = LazyLock::new(|| {
        let named = sections().flat_map(|(names, text)| names.split(", ").map(move |name| (name, text)));
        named.map(|(name, text)| (name, Section { text, entry: OnceLock::new() })).collect()
    });
    let section = INDEX.get(name)?;
    section.entry.get_or_init(|| toml::from_str(section.text).ok()).as_deref()
}

/// Each section's names, with its example lines and what they must give. It is an error if any section is faulty.
pub fn examples() -> Result<BTreeMap<&'static str, BTreeMap<String, String>>, String> {
    let mut seen = std::collections::HashSet::new();
    let checked = sections().map(|(names, text)| {
        let parsed: Entry = toml::from_str(text).map_err(|error| format!("[{names}]: {error}"))?;
        let missing = parsed.like.split_terminator(", ").chain(parsed.or.as_deref()).find(|name| entry(name).is_none());
        match missing.or(names.split(", ").find(|name| !seen.insert(*name))) {
            Some(name) => Err(format!("[{names}]: `{name}` must have exactly one section")),
            None => Ok((names, parsed.examples)),
        }
    });
    checked.collect()
}
