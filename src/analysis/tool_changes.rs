//! What differs about one tool between two policies, and which of it widens.

use super::change::Change;
use crate::config::Config;
use crate::guard::{Action, Caller, decide};
use crate::inventory::ToolRecord;
use crate::model::text::joined;
use crate::model::{Autonomy, Digest, Level, ScopeName, State, ToolId};
use crate::policy::{Agent, Entry, Pin, Policy, Settings};
use std::collections::BTreeSet;

pub(super) fn tool_changes(
    id: &ToolId,
    [old, new]: [Option<Action>; 2],
    configs: [&Config; 2],
    grants: &[BTreeSet<ScopeName>],
) -> Vec<Change> {
    let [was, is] = configs.map(|config| config.tool(&id.connector, &id.name).unwrap_or(ToolRecord::blank(&id.name)));
    let policies = configs.map(|config| &config.policy);
    let mut all = Vec::new();
    if old == new && was == is {
        return all;
    }
    let known = |policy: &&Policy| policy.known_connector(&id.connector).is_some();
    let discovered = was.is_blank() && is.is_verified();
    match (old, new) {
        (Some(old), Some(new)) if !discovered && policies.iter().all(known) => {
            all = Pair {
                old: &old,
                new: &new,
                was: was.entry,
                is: is.entry,
                reported: [was.reported, is.reported],
                policies,
                grants,
            }
            .changes();
        }
        (old, new) => {
            // An unknown name is refused, so a new tool widens unless it is off.
            let widens = new
                .as_ref()
                .is_some_and(|new| old.as_ref().map_or(new.state != Some(State::Off), |old| is_wider(old, new)));
            let state =
                |action: Option<Action>| action.map(|action| action.state.map_or("unclassified", State::as_str));
            all.push(match new {
                Some(new) if !is.is_blank() => {
                    let detail = describe_new(&new);
                    Change::new(new.id.to_string(), (), state(Some(new)), widens).detail(detail)
                }
                _ => Change::new(id.to_string(), state(old), (), widens).detail("removed"),
            });
        }
    }
    for change in &mut all {
        change.tool = Some(id.clone());
    }
    all
}

fn describe_new(tool: &Action) -> String {
    let facts = [
        tool.level.map(|level| format!("new {level} tool")),
        tool.like.as_ref().map(|like| format!("like {like}")),
        tool.money.then(|| "moves money".to_owned()),
        tool.names_scopes().then(|| format!("needs {}", joined(tool.scopes()))),
        tool.unreviewed.then(|| "unreviewed".to_owned()),
        tool.definition.map(|digest| format!("definition {}", digest.short())),
    ];
    joined(facts.into_iter().flatten())
}

/// Whether the decision moves toward `execute`, or to a weaker signer, for an agent of any autonomy.
fn is_wider(old: &Action, new: &Action) -> bool {
    static AGENTS: [Agent; 2] = [Agent::with(Autonomy::Signature), Agent::with(Autonomy::Autonomous)];
    static SETTINGS: std::sync::LazyLock<Settings> = std::sync::LazyLock::new(Settings::default);
    AGENTS
        .iter()
        .map(Caller::agent)
        .any(|caller| decide(new, caller, None, &SETTINGS).is_wider_than(decide(old, caller, None, &SETTINGS)))
}

/// One tool that both policies know.
struct Pair<'a> {
    old: &'a Action,
    new: &'a Action,
    was: &'a Entry,
    is: &'a Entry,
    reported: [Option<Digest>; 2],
    policies: [&'a Policy; 2],
    grants: &'a [BTreeSet<ScopeName>],
}

impl Pair<'_> {
    fn changes(&self) -> Vec<Change> {
        let Self { old, new, was, is, .. } = *self;
        // The first five are compared as the guard reads them, in `old` and `new`.
        let Entry { state: _, level: _, money: _, scopes: _, like: _, pin: new_pin, accept } = is;
        let id = &new.id;
        let wider = is_wider(old, new);
        let rank = |action: &Action| action.level.unwrap_or(Level::Write);
        // Changing a link widens: the tool escapes the `forbids` entries of the tool that it was like.
        let unlinked = old.like.is_some();
        let pin = |entry: &Entry| {
            entry.pin.map(|pin| if let Pin::Accepted(digest) = pin { digest.short() } else { pin.to_string() })
        };
        // Accepting a definition lets it run unasked, unless a state says otherwise.
        let runs_new_definition = new_pin.is_some() && matches!(new.state, None | Some(State::Allow));
        let field = |name: &str| format!("{id}.{name}");
        let mut all: Vec<Change> = [
            Change::between(field("like"), &old.like, &new.like, unlinked),
            Change::between(field("level"), old.section(), new.section(), rank(new) < rank(old)),
            self.money().map(|change| Change { widens: old.money && !new.money, ..change }),
            self.scopes(),
            (was.pin != is.pin).then(|| Change::new(field("pin"), pin(was), pin(is), runs_new_definition)),
            (self.reported[0] != self.reported[1]).then(|| {
                let [before, after] = self.reported.map(|digest| digest.map(|digest| digest.short()));
                let detail = if after.is_none() { "no longer on the server" } else { "" };
                Change::new(field("definition"), before, after, false).detail(detail)
            }),
            Change::between(field("accept"), &was.accept, accept, false),
        ]
        .into_iter()
        .flatten()
        .collect();
        all.extend(self.state(wider));
        self.fold_consequences(all)
    }

    /// A new level or link brings a default state and scopes with it. They are shown on that change's line.
    fn fold_consequences(&self, mut all: Vec<Change>) -> Vec<Change> {
        let Self { old, new, was, is, .. } = *self;
        if was.like == is.like && was.level == is.level {
            return all;
        }
        let id = new.id.to_string();
        let follows = |change: &mut Change| match change.key.strip_prefix(&id) {
            Some("") => old.own == new.own,
            Some(".scopes") => was.scopes == is.scopes,
            _ => false,
        };
        let consequences: Vec<Change> = all.extract_if(1.., follows).collect();
        if let Some(cause) = all.first_mut().filter(|_| !consequences.is_empty()) {
            cause.loosens = Some([&*cause].into_iter().chain(&consequences).flat_map(Change::loosened).collect());
            cause.widens |= consequences.iter().any(|change| change.widens);
            let state = new.state.map_or("no state", State::as_str);
            // Only a link's scopes are worth showing, since they belong to another connector.
            let needs = (old.like != new.like).then(|| format!("needs {}", joined(new.scopes())));
            cause.detail = Some(joined([format!("now {state}")].into_iter().chain(needs)));
        }
        all
    }

    fn money(&self) -> Option<Change> {
        let key = format_args!("{}.money", self.new.id);
        Change::between(key, self.old.money, self.new.money, false)
            .or_else(|| Change::between(key, self.was.money, self.is.money, false))
    }

    fn scopes(&self) -> Option<Change> {
        let (old, new) = (self.old.scopes(), self.new.scopes());
        let opens = |granted: &BTreeSet<_>| {
            new.iter().all(|scope| granted.contains(scope)) && !old.iter().all(|scope| granted.contains(scope))
        };
        let is_lowered = !old.iter().all(|dropped| new.iter().any(|kept| self.is_at_least(kept, dropped)));
        // Even a higher scope lets in a connection that has it without the lower one.
        let widens = is_lowered || (self.new.state != Some(State::Off) && self.grants.iter().any(opens));
        // Scopes that changed only because the level did get no line of their own.
        let named = self.old.names_scopes() || self.new.names_scopes();
        (self.was.scopes != self.is.scopes || widens || (named && old != new))
            .then(|| Change::new(format!("{}.scopes", self.new.id), old, new, widens))
    }

    /// The same scope, or a higher one of the same connector.
    fn is_at_least(&self, kept: &ScopeName, dropped: &ScopeName) -> bool {
        let derived = |policy: &Policy, name: &ScopeName| name.parts().filter(|_| !policy.declares(name));
        let pair = derived(self.policies[1], kept).zip(derived(self.policies[0], dropped));
        kept == dropped || pair.is_some_and(|(kept, dropped)| kept.0 == dropped.0 && kept.1 > dropped.1)
    }

    fn state(&self, widens: bool) -> Option<Change> {
        let Self { old, new, .. } = *self;
        let key = new.id.to_string();
        if old.own != new.own {
            let detail = match (old.own, new.own) {
                (None, _) => format!("was {}", old.origin()),
                (_, None) => format!("now {}", new.origin()),
                _ => String::new(),
            };
            let (was, is) = (old.own.or(old.state), new.own.or(new.state));
            // An inherited state can hide a looser setting for now, and then it does not widen.
            let is_looser = widens || (old.own.is_some() && is.or(Some(State::Allow)) > was);
            return Some(Change::new(&key, was, is, widens).detail(detail).loosening(is_looser.then_some(key)));
        }
        Change::between(key, old.state, new.state, widens).map(|change| change.detail(new.origin()))
    }
}
