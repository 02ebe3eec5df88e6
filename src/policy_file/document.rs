//! The top level of a policy file: its version, settings, scopes, agents and tests.

use super::reader::{Node, Reader, Span};
use super::sources::Included;
use super::tool_lists::ToolLists;
use super::values::Spans;
use crate::analysis::Proposal;
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::model::text::quoted;
use crate::model::{Name, Pattern, Ruling, ScopeName, ScopeSpec, ToolId, ToolRef, limits};
use crate::policy::{Agent, Test};
use serde_json::Value;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The version of the file format.
pub const VERSION: i64 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// A file to merge. It may refer to what only the store has, so [`super::check_merged`] checks its references and tests.
    Fragment,
    /// Only what it takes to know that the file means something.
    Errors,
    /// Warnings and tests too.
    Everything,
}

/// A file being read, with the place of each thing that can be checked only once all is known.
pub struct Draft<'t> {
    pub text: &'t str,
    pub depth: Depth,
    pub read_list: &'t dyn Fn(&Path) -> Result<String>,
    pub reader: Reader,
    pub proposal: Proposal,
    pub places: Places,
    pub tool_lists: ToolLists,
    pub included: Vec<Included>,
    /// The main file's, in full, so that two paths to one file can be recognised.
    pub folder: PathBuf,
}

#[derive(Default)]
pub struct Places {
    /// Only where warnings are wanted.
    pub tools: Vec<(ToolId, Span)>,
    /// Reported once the policy is whole, and can suggest the right name.
    pub unknown_tools: Vec<(ToolId, Span)>,
    pub likes: Vec<(ToolId, ToolRef, Span)>,
    pub used_scopes: Vec<(ScopeName, Span)>,
    /// One for each of the proposal's sections.
    pub sections: Vec<Span>,
    pub agents: Vec<(Name, Span)>,
    pub forbids: Vec<(Pattern, Span)>,
    pub rules: Vec<(Name, Spans)>,
    pub tests: Vec<(Name, TestPlace)>,
}

pub struct TestPlace {
    pub tool: Span,
    pub agent: Span,
    pub scopes: Span,
    pub expect: Span,
}

pub fn read<'t>(file: &Path, text: &'t str, read_list: &'t dyn Fn(&Path) -> Result<String>, depth: Depth) -> Draft<'t> {
    let mut draft = Draft {
        text,
        depth,
        read_list,
        reader: Reader::default(),
        proposal: Proposal::default(),
        places: Places::default(),
        tool_lists: ToolLists::default(),
        included: Vec::new(),
        folder: std::path::absolute(file).unwrap_or_default().with_file_name(""),
    };
    let Some(root) = draft.parse_toml(text) else { return draft };
    let root = Spanned::new(0..0, DeValue::Table(root));
    let [version, include, settings, connectors, servers, scopes, agents, rules, tests] = draft.reader.fields(
        &root,
        ["version", "include", "settings", "connectors", "servers", "scopes", "agents", "rules", "test"],
    );
    draft.version(version);
    draft.settings(settings);
    for (key, node) in draft.reader.entries(connectors) {
        draft.connector(key, node);
    }
    draft.servers(servers);
    draft.scopes(scopes);
    draft.agents(agents);
    draft.includes(include, &mut vec![file.file_name().unwrap_or_default().into()]);
    draft.rules(rules);
    for test in draft.reader.items(tests) {
        draft.test(test);
    }
    draft
}

/// The parser needs about a hundred bytes for each token, however short, so the size in bytes does not bound its memory.
fn token_past_limit(text: &str) -> Option<Span> {
    if text.len() <= limits::TOML_TOKENS {
        return None;
    }
    let span = toml_parser::Source::new(text).lex().nth(limits::TOML_TOKENS)?.span();
    Some(span.start()..span.end())
}

impl Draft<'_> {
    pub(super) fn parse_toml<'i>(&mut self, text: &'i str) -> Option<DeTable<'i>> {
        if let Some(span) = token_past_limit(text) {
            let message = format!("the file has more than the limit of {} TOML tokens", limits::TOML_TOKENS);
            self.reader.error(span, Error::input(Code::TooLarge, message).hint("split it over several projects"));
            return None;
        }
        let (root, errors) = DeTable::parse_recoverable(text);
        for error in &errors {
            let span = error.span().unwrap_or_default();
            match text.get(span.clone()).filter(|_| error.message() == "duplicate key") {
                Some(key) => self.reader.twice(span, quoted(key.trim_matches('"'))),
                None => {
                    let hint = "see toml.io for the syntax; text goes in quotes, as in state = \"off\"";
                    self.reader.error(span, Error::input(Code::Syntax, error.message().replace('\n', ", ")).hint(hint));
                }
            }
        }
        Some(root.into_inner())
    }

    pub(super) fn version(&mut self, node: Option<&Node>) {
        let fix = format!("start the file with version = {VERSION}");
        match (node, self.reader.number(node)) {
            (None, _) => {
                self.reader.error(0..0, Error::input(Code::MissingVersion, "the file has no version").hint(fix))
            }
            (Some(node), Some(version)) if version != VERSION => {
                let error = Error::input(Code::UnknownVersion, format!("this release does not read version {version}"));
                self.reader.error(node.span(), error.hint(format!("upgrade permitctl, or {fix}")));
            }
            _ => {}
        }
    }

    fn settings(&mut self, node: Option<&Node>) {
        for (key, node) in self.reader.entries(node) {
            let name = key.get_ref().to_lowercase();
            let value: Value = match node.get_ref() {
                DeValue::Integer(_) => self.reader.number(Some(node)).into(),
                DeValue::Boolean(flag) => (*flag).into(),
                DeValue::Array(items) => items.iter().map(|item| item.get_ref().as_str()).collect(),
                other => other.as_str().or(self.text.get(node.span())).into(),
            };
            if self.proposal.given_settings.contains(&name) {
                self.reader.twice(key.span(), &name);
            }
            match self.proposal.config.policy.settings.set(&name, &value) {
                Ok(()) => self.proposal.given_settings.push(name),
                Err(error) if name == "notify" || name == "public_url" => {
                    self.reader.sensitive.push(node.span());
                    self.reader.error(
                        key.span(),
                        error.hint(format!("it is kept in the store: permitctl project set {name} URL")),
                    );
                }
                Err(error) => {
                    self.reader.error(if error.code == Code::UnknownKey { key.span() } else { node.span() }, error)
                }
            }
        }
    }

    fn scopes(&mut self, node: Option<&Node>) {
        let Self { reader, proposal: Proposal { config: Config { policy, .. }, without_tier, .. }, .. } = self;
        for (key, node) in reader.entries(node) {
            let [label, kind, tier, area] = reader.fields(node, ["label", "kind", "tier", "area"]);
            let label = reader.require(label, "label", key.span(), "\"Move data in and out\"");
            let kind = reader.require(kind, "kind", key.span(), "\"edit\"");
            let spec = ScopeSpec {
                label: reader.text(label).unwrap_or_default().to_owned(),
                kind: reader.parse(kind).unwrap_or(crate::model::ScopeKind::Admin),
                tier: reader.parse(tier).unwrap_or_default(),
                area: reader.parse(area),
            };
            if let Some(blank) =
                label.filter(|label| label.get_ref().as_str().is_some_and(|text| text.trim().is_empty()))
            {
                reader.error(
                    blank.span(),
                    Error::input(Code::MissingKey, "the label is empty").hint("say what the scope lets someone do"),
                );
            }
            let Some(name) = reader.key::<ScopeName>(key) else { continue };
            if policy.scopes.contains_key(&name) {
                reader.twice(key.span(), format_args!("the scope {name}"));
            } else if policy.known_scope(&name).is_some() || name.as_str().starts_with("mcp:") {
                let error = Error::input(
                    Code::BuiltIn,
                    format!("the scope {name} is built in or a connector's own, and cannot be declared"),
                );
                reader.error(key.span(), error.hint("choose another name"));
            } else {
                without_tier.extend(tier.is_none().then(|| name.clone()));
                policy.scopes.insert(name, spec);
            }
        }
    }

    fn agents(&mut self, node: Option<&Node>) {
        let Self { reader, proposal: Proposal { config: Config { policy, .. }, without_autonomy, .. }, places, .. } =
            self;
        for (key, node) in reader.entries(node) {
            let [autonomy, forbids] = reader.fields(node, ["autonomy", "forbids"]);
            let forbids = reader.parse_each::<Pattern>(forbids);
            let agent = Agent {
                autonomy: reader.parse(autonomy).unwrap_or(Agent::DEFAULT.autonomy),
                forbids: forbids.iter().map(|(pattern, _)| pattern.clone()).collect(),
            };
            places.forbids.extend(forbids);
            let Some(name) = reader.key::<Name>(key) else { continue };
            reader.keep(key.span(), Agent::check_name(&name));
            if policy.agents.insert(name.clone(), agent).is_some() {
                reader.twice(key.span(), format_args!("the agent {name}"));
            }
            without_autonomy.extend(autonomy.is_none().then(|| name.clone()));
            places.agents.push((name, key.span()));
        }
    }

    pub(super) fn test(&mut self, node: &Node) {
        let Self { reader, proposal: Proposal { config: Config { policy, .. }, .. }, places, .. } = self;
        let problems = reader.problems.len();
        let [name, tool, level, money, agent, autonomy, scopes, args, after, expect, step, rule, signer] = reader
            .fields(
                node,
                [
                    "name", "tool", "level", "money", "agent", "autonomy", "scopes", "args", "after", "expect", "step",
                    "rule", "signer",
                ],
            );
        let tool = reader.require(tool, "tool", node.span(), "\"stripe/refunds.create\"");
        let expect = reader.require(expect, "expect", node.span(), "\"ask\"");
        let span = |field: Option<&Node>| field.map_or(node.span(), Node::span);
        let expected: BTreeSet<Ruling> = match expect.map(Node::get_ref) {
            Some(DeValue::Array(_)) => reader.parse_each(expect).into_iter().map(|(ruling, _)| ruling).collect(),
            _ => reader.parse(expect).into_iter().collect(),
        };
        let mut conflict = |field, cause: &str, fix: &str| {
            reader.error(span(field), Error::input(Code::ConflictingKeys, cause).hint(fix))
        };
        if agent.is_some() && autonomy.is_some() {
            conflict(autonomy, "a test has an agent or an autonomy, not both", "remove one");
        }
        if signer.is_some() && !expected.is_empty() && !expected.contains(&Ruling::Ask) {
            conflict(signer, "only ask has a signer, and this test does not expect ask", "remove signer");
        }
        if expected.len() == Ruling::ALL.len() && step.is_none() && rule.is_none() && signer.is_none() {
            conflict(
                expect,
                "this test expects every decision, so it cannot fail",
                "list only the decisions that are right",
            );
        }
        let (level, money, step, signer) =
            (reader.parse(level), reader.flag(money), reader.parse(step), reader.parse(signer));
        let args = reader.table(args).and(args).map(|args| reader.json(args));
        let (after, rule) = (reader.parse(after), reader.parse(rule));
        let at = |field| reader.place(span(field));
        let place = TestPlace { tool: at(tool), agent: at(agent), scopes: at(scopes), expect: at(expect) };
        let scopes = scopes.map(|_| reader.parse_each(scopes).into_iter().map(|(scope, _)| scope).collect());
        let (name, agent, autonomy) = (reader.parse::<Name>(name), reader.parse(agent), reader.parse(autonomy));
        let Some(tool) = reader.parse::<Pattern>(tool).filter(|_| reader.problems.len() == problems) else { return };
        let mut name = name.unwrap_or_else(|| shortened(&tool.to_string(), ""));
        while policy.tests.contains_key(&name) {
            name = shortened(name.as_str(), &format!(" ({})", policy.tests.len() + 1));
        }
        policy.tests.insert(
            name.clone(),
            Test { tool, level, money, agent, autonomy, scopes, args, after, expect: expected, step, rule, signer },
        );
        places.tests.push((name, place));
    }
}

/// A name for a test that has none, or whose own is taken.
fn shortened(text: &str, suffix: &str) -> Name {
    let room = limits::NAME_BYTES - suffix.len();
    let keep = if text.len() > room { text.ceil_char_boundary(text.len() - room) } else { 0 };
    Name::fixed(format!("{}{suffix}", &text[keep..]).trim())
}
