//! `[connectors]`, and the `tools` and `sections` that servers have too.

use super::Depth;
use super::document::Draft;
use super::reader::{Fields, Key, Node, Span, position};
use crate::analysis::ACCEPTABLE;
use crate::error::{Code, Error};
use crate::model::{ConnectorId, Name, State, ToolList, did_you_mean, unknown};
use crate::policy::{Connector, Entry, catalogue};
use std::collections::{BTreeMap, btree_map};
use toml::de::DeValue;

const KEYS: [&str; 7] = ["state", "level", "money", "scopes", "like", "pin", "accept"];

/// The connector whose tools are being read.
struct Owner<'a> {
    id: &'a ConnectorId,
    built_in: Option<&'static Connector>,
    list: Option<&'a ToolList>,
    tools: BTreeMap<Name, Entry>,
    without_level: Vec<(Name, Span)>,
}

impl Owner<'_> {
    /// `None` where nothing says which tools there are.
    fn knows(&self, name: &Name) -> Option<bool> {
        self.built_in
            .map(|connector| connector.tools.contains_key(name))
            .or(self.list.map(|list| list.get(name).is_some()))
    }

    fn is_sure_of(&self, name: &str) -> bool {
        name.parse().is_ok_and(|name| self.knows(&name) == Some(true))
    }
}

impl Draft<'_> {
    pub fn connector(&mut self, key: &Key, node: &Node) {
        let [tools, sections] = self.reader.fields(node, ["tools", "sections"]);
        let Some(id) = self.reader.key::<ConnectorId>(key) else { return };
        if id.is_server() || id.is_app() {
            let fix = if id.is_app() {
                "govern app/ actions with an agent's forbids".into()
            } else {
                format!("write [servers.{}]", id.name())
            };
            self.reader.error(
                key.span(),
                Error::input(Code::InvalidName, format!("{id} cannot be declared as a connector")).hint(fix),
            );
            return;
        }
        let id = catalogue().connectors.get_key_value(&id).map_or(&id, |(built_in, _)| built_in);
        let problems = self.reader.problems.len();
        let owner = self.tools(id, tools, None);
        // A connector that declares no tool is most likely another connector's name, misspelt.
        if owner.built_in.is_none()
            && self.depth != Depth::Fragment
            && owner.without_level.len() == owner.tools.len()
            && self.reader.problems.len() == problems
        {
            let near = did_you_mean(id.name().key(), catalogue().connectors.keys().map(|id| (id.name().key(), id)));
            let fix = "a connector of your own needs tools, each with a level";
            let error = Error::input(Code::UnknownConnector, format!("unknown connector '{id}'"));
            self.reader.error(key.span(), error.hint(near.map_or(fix.to_owned(), |near| format!("{near} ({fix})"))));
            return;
        }
        for (name, span) in owner.without_level {
            let error = Error::input(Code::MissingLevel, format!("{} has no level", id.tool(&name)));
            self.reader.error(span, error.hint("write it like { level = \"write\", state = \"ask\" }"));
        }
        self.add_connector(key, id, Connector { tools: owner.tools, ..Connector::default() }, sections);
    }

    pub fn server_tools(&mut self, id: &ConnectorId, node: Option<&Node>, list: Option<&ToolList>) -> Connector {
        Connector { tools: self.tools(id, node, list).tools, server: None }
    }

    pub fn add_connector(&mut self, key: &Key, id: &ConnectorId, connector: Connector, sections: Option<&Node>) {
        if self.proposal.config.policy.connectors.insert(id.clone(), connector).is_some() {
            self.reader.twice(key.span(), id);
        }
        let mut seen = Vec::new();
        for (key, node) in self.reader.entries(sections) {
            let (Some(section), Some(state)) = (self.reader.key(key), self.reader.parse(Some(node))) else { continue };
            if seen.contains(&section) {
                self.reader.twice(key.span(), format_args!("the {section} section"));
            }
            seen.push(section);
            self.proposal.sections.push((id.clone(), section, state));
            self.places.sections.push(key.span().start..node.span().end);
        }
    }

    fn tools<'a>(&mut self, id: &'a ConnectorId, node: Option<&Node>, list: Option<&'a ToolList>) -> Owner<'a> {
        let mut owner = Owner {
            id,
            built_in: catalogue().connectors.get(id),
            list,
            tools: BTreeMap::new(),
            without_level: Vec::new(),
        };
        for (key, node) in self.reader.entries(node) {
            self.tool(&mut owner, key.get_ref(), key.span(), node);
        }
        owner
    }

    /// TOML reads `commit.push = "off"` as a table within a table, so a table is a tool's entry, part of a name, or both.
    fn tool(&mut self, owner: &mut Owner, name: &str, span: Span, node: &Node) {
        let mut fields = [None; KEYS.len()];
        let Some(table) = node.get_ref().as_table() else {
            fields[0] = Some(node);
            return self.entry(owner, name, span, fields);
        };
        let is_written_out = matches!(self.text.as_bytes().get(node.span().start), Some(b'{' | b'['));
        let mut is_entry = table.is_empty();
        for (key, value) in table {
            let longer = || [name, ".", key.get_ref()].concat();
            let goes_on = match position(&KEYS, key.get_ref()).map(|index| KEYS[index]) {
                Some(field) if is_written_out && (field == "accept" || !value.get_ref().is_table()) => false,
                Some("state") if owner.is_sure_of(&longer()) => {
                    if owner.is_sure_of(name) {
                        let error = Error::input(
                            Code::AmbiguousTool,
                            format!("this could be the state of '{name}' or the tool '{}'", longer()),
                        );
                        self.reader.error(key.span(), error.hint("put the tool's whole name in quotes"));
                    }
                    true
                }
                Some(field) => is_a_tool_named_like(field, value.get_ref()),
                None => !is_written_out || value.get_ref().is_table() || owner.is_sure_of(&longer()),
            };
            if goes_on {
                self.tool(owner, &longer(), key.span(), value);
            } else {
                is_entry = true;
                self.reader.file_under(&mut fields, &KEYS, key, value);
            }
        }
        if is_entry {
            self.entry(owner, name, span, fields);
        }
    }

    fn entry(&mut self, owner: &mut Owner, name: &str, span: Span, fields: Fields<{ KEYS.len() }>) {
        let [state, level, money, scopes, like, pin, accept] = fields;
        let reader = &mut self.reader;
        let named_scopes = reader.parse_each(scopes);
        let mut entry = Entry {
            state: reader.parse(state),
            level: reader.parse(level),
            money: reader.flag(money),
            scopes: named_scopes.iter().map(|(scope, _)| Clone::clone(scope)).collect(),
            pin: reader.parse(pin),
            accept: self.accepted(accept),
            ..Entry::EMPTY
        };
        self.places.used_scopes.extend(named_scopes);
        let Some(name) = self.reader.keep(span.clone(), name.parse::<Name>()) else { return };
        let built_in = owner.built_in.and_then(|connector| connector.tools.get_key_value(&name));
        let name = built_in.map_or(name, |(spelled, _)| spelled.clone());
        let id = owner.id.tool(&name);
        // A tool with a pin may be missing from the list: its server once had it.
        let is_pinned = pin.is_some() && id.connector.is_server();
        if !is_pinned && !owner.knows(&name).unwrap_or(!name.as_str().contains('*')) {
            return self.places.unknown_tools.push((id, span));
        }
        if let Some((_, declared)) = built_in {
            let differs = [
                level.filter(|_| entry.level.is_some_and(|level| Some(level) != declared.level)),
                money.filter(|_| entry.money.is_some_and(|money| money != declared.money.unwrap_or(false))),
                scopes.filter(|_| entry.scopes != declared.scopes),
            ];
            for node in differs.into_iter().flatten() {
                let error = Error::input(
                    Code::BuiltIn,
                    format!("{id} is built in, and its level, money flag and scopes cannot be changed"),
                );
                self.reader.error(node.span(), error.hint("set only its state"));
            }
            entry = Entry { state: entry.state, accept: entry.accept, ..Entry::EMPTY };
        } else if !id.connector.is_server() && level.is_none() && self.depth != Depth::Fragment {
            // This one stands for every tool of a coding agent that permitctl does not know, so no level fits it.
            if id.text() == "coding/other" {
                entry.money.get_or_insert(false);
            } else {
                owner.without_level.push((name.clone(), span.clone()));
            }
        }
        if let Some(pin) = pin.filter(|_| !id.connector.is_server()) {
            self.reader.error(
                pin.span(),
                Error::input(Code::ConflictingKeys, "only a server's tool has a pin").hint("remove it"),
            );
        }
        if let (Some(node), Some(target)) = (like, self.reader.parse(like)) {
            if let Some(own) = level.or(money).or(scopes) {
                let error = Error::input(
                    Code::ConflictingKeys,
                    "a tool that is like another takes its level, money flag and scopes",
                );
                self.reader.error(own.span(), error.hint("remove this, or like"));
            }
            self.places.likes.push((id.clone(), target, node.span()));
        }
        match owner.tools.entry(name) {
            btree_map::Entry::Occupied(_) => self.reader.twice(span.clone(), &id),
            btree_map::Entry::Vacant(slot) => drop(slot.insert(entry)),
        }
        if self.depth == Depth::Everything {
            self.places.tools.push((id, span));
        }
    }

    fn accepted(&mut self, node: Option<&Node>) -> BTreeMap<String, String> {
        let mut accepted = BTreeMap::new();
        for (key, node) in self.reader.entries(node) {
            match (position(&ACCEPTABLE.map(Code::as_str), key.get_ref()), self.reader.text(Some(node)).map(str::trim))
            {
                (None, _) => {
                    self.reader.error(key.span(), unknown(Code::UnknownKey, "warning", key.get_ref(), ACCEPTABLE))
                }
                (_, Some("")) => self.reader.error(
                    node.span(),
                    Error::input(Code::MissingKey, "an accepted warning needs a reason").hint("say why it is safe"),
                ),
                (Some(index), reason) => {
                    accepted.extend(reason.map(|reason| (ACCEPTABLE[index].to_string(), reason.to_owned())))
                }
            }
        }
        accepted
    }
}

/// Tells the tool `message.pin = "off"` from the field `pin` of the tool `message`, by a value that the field cannot have.
fn is_a_tool_named_like(field: &str, value: &DeValue) -> bool {
    match value {
        DeValue::Table(table) => {
            field != "accept"
                || table.keys().any(|key| position(&ACCEPTABLE.map(Code::as_str), key.get_ref()).is_none())
        }
        DeValue::String(word) => field != "state" && word.parse::<State>().is_ok(),
        _ => false,
    }
}
