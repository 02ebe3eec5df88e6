//! From a name to an [`Action`]: spelling, defaults, inheritance and pins.

use super::money::names_money;
use super::rules::RuleIndex;
use super::{Action, Source, Standing};
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::inventory::ToolRecord;
use crate::model::text::{listed, quoted};
use crate::model::{ConnectorId, Level, Name, State, ToolId, ToolRef, did_you_mean};
use crate::policy::{Entry, Policy, catalogue};
use foldhash::HashMap;
use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;

/// After this many name comparisons, errors come without suggestions, so that many bad names in a large policy stay quick.
const COMPARISONS: usize = 1_000_000;

/// Looks up tools in a project and in the built-in catalogue. Its indexes are built on first use.
pub struct Resolver<'p> {
    pub config: &'p Config,
    pub policy: &'p Policy,
    /// For each bare name, the connectors (not servers) that have a tool of that name.
    holders: OnceCell<HashMap<&'p Name, Vec<&'p ConnectorId>>>,
    /// For each bare name, the strictest off or ask that is set on such a tool.
    restrictions: OnceCell<HashMap<&'p Name, (State, &'p ConnectorId)>>,
    known_tools: OnceCell<HashMap<&'p ConnectorId, KnownTools>>,
    rules: OnceCell<RuleIndex<'p>>,
    /// Names compared so far in search of suggestions.
    compared: Cell<usize>,
}

/// How much is known of a server's tools.
#[derive(Clone, Copy, PartialEq)]
enum KnownTools {
    Nothing,
    Pinned,
    Reported,
}

impl<'p> Resolver<'p> {
    pub fn new(config: &'p Config) -> Self {
        Self {
            config,
            policy: &config.policy,
            holders: OnceCell::new(),
            restrictions: OnceCell::new(),
            known_tools: OnceCell::new(),
            rules: OnceCell::new(),
            compared: Cell::new(0),
        }
    }

    pub fn rules(&self) -> &RuleIndex<'p> {
        self.rules.get_or_init(|| RuleIndex::new(&self.policy.rules))
    }

    /// An unknown name is an error with candidates, never a decision.
    pub fn resolve(&self, typed: &ToolRef) -> Result<Action> {
        self.find(typed).ok_or_else(|| self.unknown(typed))
    }

    /// As [`Self::resolve`], without the cost of suggestions.
    pub fn find(&self, typed: &ToolRef) -> Option<Action> {
        match typed {
            ToolRef::Full(id) => self.action(id),
            ToolRef::Bare(name) => match self.holders(name) {
                [only] => self.action(&only.tool(name)),
                _ => None,
            },
        }
    }

    pub fn action(&self, id: &ToolId) -> Option<Action> {
        if id.connector.is_app() {
            return Some(self.app_action(id));
        }
        let blank = ToolRecord::blank(&id.name);
        let Some(connector) = self.policy.known_connector(&id.connector) else {
            // Once any server is declared, an undeclared one is a typo, and would bypass that server's settings.
            let is_open = id.connector.is_server() && self.policy.servers().next().is_none();
            return is_open.then(|| self.tool(&id.connector, blank));
        };
        let takes_any_name =
            || self.known_tools(connector) == Some(KnownTools::Nothing) && !id.name.as_str().contains('*');
        let record = self.record(id).or_else(|| takes_any_name().then_some(blank))?;
        Some(self.tool(connector, record))
    }

    /// A connector's tools in order of name, those that are gone included.
    pub fn tools_of(&self, connector: &ConnectorId) -> impl Iterator<Item = Action> + use<'_, 'p> {
        let known = self.policy.known_connector(connector).into_iter();
        known.flat_map(move |connector| self.records(connector).map(move |record| self.tool(connector, record)))
    }

    pub fn all_tools(&self) -> impl Iterator<Item = Action> + use<'_, 'p> {
        self.policy.connector_ids().into_iter().flat_map(|connector| self.tools_of(connector))
    }

    pub fn names_of(&self, connector: &ConnectorId) -> impl Iterator<Item = &'p Name> + use<'p> {
        self.records(connector).map(|record| record.name)
    }

    /// Whether the policy names this tool. A server with no known tools answers to other names too.
    pub fn declares(&self, id: &ToolId) -> bool {
        self.record(id).is_some()
    }

    pub fn ids(&self) -> impl Iterator<Item = ToolId> + use<'_, 'p> {
        self.names().map(|(connector, name)| connector.tool(name))
    }

    /// The connectors' tools whose state reaches a server's tool, and so the gateway.
    pub fn inherited_from(&self) -> BTreeSet<ToolId> {
        let served = self.policy.servers().flat_map(|(server, _)| self.tools_of(server));
        served.filter_map(|tool| Some(tool.inherited?.1)).collect()
    }

    /// The connectors (not servers) that have a tool of this name.
    pub fn holders(&self, name: &Name) -> &[&'p ConnectorId] {
        let index = self.holders.get_or_init(|| {
            let mut index: HashMap<_, Vec<_>> = HashMap::default();
            for (connector, name) in self.names().filter(|(connector, _)| !connector.is_server()) {
                index.entry(name).or_default().push(connector);
            }
            index
        });
        index.get(name).map_or(&[], Vec::as_slice)
    }

    /// A built-in tool is declared by the catalogue, and any other by the project.
    fn record(&self, id: &ToolId) -> Option<ToolRecord<'p>> {
        match catalogue().connectors.get(&id.connector) {
            Some(built_in) => ToolRecord::join(built_in.tools.get_key_value(&id.name), None),
            None => self.config.tool(&id.connector, &id.name),
        }
    }

    fn records(&self, id: &ConnectorId) -> Box<dyn Iterator<Item = ToolRecord<'p>> + 'p> {
        match catalogue().connectors.get(id) {
            Some(built_in) => Box::new(built_in.tools.iter().filter_map(|tool| ToolRecord::join(Some(tool), None))),
            None => Box::new(self.config.tools(id)),
        }
    }

    fn names(&self) -> impl Iterator<Item = (&'p ConnectorId, &'p Name)> + use<'_, 'p> {
        self.policy.connector_ids().into_iter().flat_map(|id| self.names_of(id).map(move |name| (id, name)))
    }

    fn known_tools(&self, id: &ConnectorId) -> Option<KnownTools> {
        let of = |server| match self.config.has_reported_tools(server) {
            true => KnownTools::Reported,
            false if self.config.has_verified_tools(server) => KnownTools::Pinned,
            false => KnownTools::Nothing,
        };
        self.known_tools.get_or_init(|| self.policy.servers().map(|(id, _)| (id, of(id))).collect()).get(id).copied()
    }

    /// The strictest state that is set on a connector's tool of this name. `allow` is never passed on by name,
    /// or a server could get it by choosing a tool's name.
    fn restriction(&self, name: &Name) -> Option<(State, ToolId)> {
        let index = self.restrictions.get_or_init(|| {
            let mut index: HashMap<_, (State, _)> = HashMap::default();
            for (id, connector) in self.policy.connectors.iter().filter(|(id, _)| !id.is_server()) {
                for (name, entry) in &connector.tools {
                    if let Some(state @ (State::Off | State::Ask)) = entry.state {
                        let strictest = index.entry(name).or_insert((state, id));
                        *strictest = (state, id).min(*strictest);
                    }
                }
            }
            index
        });
        index.get_key_value(name).map(|(name, (state, connector))| (*state, connector.tool(name)))
    }

    fn app_action(&self, id: &ToolId) -> Action {
        let verb = id.name.key().rsplit('.').next();
        let safe_verb = self.policy.settings.safe_verbs.iter().any(|safe| Some(safe.key()) == verb);
        let inherited = self.restriction(&id.name);
        Action {
            id: ConnectorId::app().tool(&id.name),
            standing: Standing::App,
            level: None,
            state: inherited.as_ref().map(|(state, _)| *state),
            source: inherited.as_ref().map(|_| Source::Inherited),
            own: None,
            ask_is_set: inherited.is_some(),
            namesakes: self.holders(&id.name).len(),
            inherited,
            like: None,
            money: !safe_verb && names_money(id.name.as_str()),
            safe_verb,
            unreviewed: false,
            definition: None,
            named_scopes: BTreeSet::new(),
        }
    }

    /// The state set on a tool. A built-in tool is declared in the catalogue, but its state is in the policy.
    fn own_state(&self, id: &ToolId, declared: &Entry) -> Option<State> {
        let is_built_in = || catalogue().connectors.contains_key(&id.connector);
        declared.state.or_else(|| is_built_in().then(|| self.policy.entry(id))??.state)
    }

    fn tool(&self, connector: &ConnectorId, record: ToolRecord) -> Action {
        let (id, entry) = (connector.tool(record.name), record.entry);
        let like = entry.like.as_deref().and_then(|like| {
            let model = self.record(like)?;
            Some((self.policy.known_connector(&like.connector)?.tool(model.name), model.entry))
        });
        let traits = like.as_ref().map_or(entry, |(_, model)| model);
        let default = traits.level.map(Level::default_state);
        let own = self.own_state(&id, entry);
        let inherited = match &like {
            Some((like, model)) => self.own_state(like, model).or(default).map(|state| (state, like.clone())),
            None if id.connector.is_server() => self.restriction(&id.name),
            None => None,
        };
        let found = match (own, inherited.as_ref().map(|(state, _)| *state)) {
            (Some(own), Some(inherited)) if inherited < own => Some((inherited, Source::Inherited)),
            (Some(own), _) => Some((own, Source::Set)),
            (None, Some(inherited)) => Some((inherited, Source::Inherited)),
            (None, None) => default.map(|state| (state, Source::Default)),
        };
        let inherits_setting = like.as_ref().is_none_or(|(like, model)| self.own_state(like, model).is_some());
        let ask_is_set = own == Some(State::Ask) || (inherits_setting && matches!(inherited, Some((State::Ask, _))));
        let like = like.map(|(like, _)| like);
        let money = traits.money.unwrap_or_else(|| {
            traits.level != Some(Level::Read) && like.iter().chain([&id]).any(|id| names_money(id.name.as_str()))
        });
        let mut action = Action {
            standing: self.standing(connector, record),
            namesakes: self.holders(&id.name).len(),
            id,
            level: traits.level,
            state: found.map(|(state, _)| state),
            source: found.map(|(_, source)| source),
            own,
            inherited,
            like,
            money,
            safe_verb: false,
            unreviewed: false,
            ask_is_set,
            definition: record.definitions().next(),
            named_scopes: traits.scopes.clone(),
        };
        if record.is_unreviewed() {
            action.await_review();
        }
        action
    }

    fn standing(&self, connector: &ConnectorId, record: ToolRecord) -> Standing {
        if !connector.is_server() || record.reported.is_some() {
            return Standing::Listed;
        }
        match self.known_tools(connector) {
            Some(KnownTools::Pinned) if record.entry.pin.is_some() => Standing::Listed,
            Some(KnownTools::Pinned | KnownTools::Reported) => Standing::Gone,
            Some(KnownTools::Nothing) | None => Standing::Unverified,
        }
    }

    /// Why [`Self::find`] found nothing.
    pub fn unknown(&self, typed: &ToolRef) -> Error {
        let name = typed.name();
        if let (ToolRef::Bare(_), holders @ [_, _, ..]) = (typed, self.holders(name)) {
            let tools = || holders.iter().take(12).map(|connector| connector.tool(name));
            return Error::input(
                Code::AmbiguousTool,
                format!("'{name}' is ambiguous: it names {}", listed(tools(), "and")),
            )
            .hint("write the one that you mean in full");
        }
        let shown = quoted(&typed.to_string());
        if name.as_str().contains('*') {
            return Error::input(
                Code::UnknownTool,
                format!("{shown} has a wildcard, and a tool must be named in full"),
            )
            .hint("to set many at once: permitctl section CONNECTOR LEVEL STATE");
        }
        let near = |meant: &str, within: Option<&ConnectorId>| {
            let within_budget = |_: &_| self.compared.replace(self.compared.get() + 1) < COMPARISONS;
            let names = self
                .names()
                .take_while(within_budget)
                .filter(|(connector, _)| within.is_none_or(|within| within == *connector));
            did_you_mean(meant, names.map(|(connector, name)| (name.key(), connector.tool(name))))
        };
        let connector = if let ToolRef::Full(id) = typed { Some(&id.connector) } else { None };
        let hint = connector.and_then(|connector| near(name.key(), Some(connector)));
        let hint = hint.or_else(|| typed.meanings().find_map(|meant| near(meant, None)));
        let hint = hint.or_else(|| Some(self.policy.connector(connector?).err()?.to_string()));
        Error::input(Code::UnknownTool, format!("unknown tool {shown}")).hint(hint.unwrap_or_else(|| {
            "`permitctl tools` lists the known ones, and an application's own action is written app/NAME".into()
        }))
    }
}
