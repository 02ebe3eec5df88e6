//! Everything that the guard knows about one action.

use crate::model::{Digest, Level, ScopeKind, ScopeName, Section, State, ToolId, keyword};
use std::collections::BTreeSet;

keyword! {
    /// Where a state comes from.
    Source, "source", UnknownSource {
        Set = "set", Inherited = "inherited", Default = "default", Unreviewed = "unreviewed",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Listed,
    /// Its server no longer reports it; its settings stay.
    Gone,
    /// On a server with no known tools, so nothing can check the name.
    Unverified,
    /// Something that the calling application does itself.
    App,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Action {
    pub id: ToolId,
    pub standing: Standing,
    pub level: Option<Level>,
    /// What the guard reads.
    pub state: Option<State>,
    pub source: Option<Source>,
    /// The tool's own setting, which a stricter inherited state can override.
    pub own: Option<State>,
    pub inherited: Option<(State, ToolId)>,
    pub like: Option<ToolId>,
    pub money: bool,
    pub safe_verb: bool,
    pub unreviewed: bool,
    /// `ask` was set on it or on a tool that it inherits from, so no allow rule lifts it.
    pub ask_is_set: bool,
    /// How many connectors, servers aside, have a tool of this name.
    pub namesakes: usize,
    /// The definition that a signature is bound to.
    pub definition: Option<Digest>,
    pub(super) named_scopes: BTreeSet<ScopeName>,
}

impl Action {
    pub fn section(&self) -> Section {
        Section::of(self.level)
    }

    /// Where its state comes from, in a few words.
    pub fn origin(&self) -> String {
        match (self.source, &self.inherited) {
            (Some(Source::Inherited), Some((_, from))) => format!("inherited from {from}"),
            (source, _) => source.map_or("left to autonomy", Source::as_str).to_owned(),
        }
    }

    /// The action with the definition that a running server has for it. If that is not the definition on record,
    /// nobody has reviewed it, so the call is at most `ask`.
    #[must_use]
    pub fn as_served(mut self, running: Digest) -> Self {
        if self.definition != Some(running) || self.standing != Standing::Listed {
            self.await_review();
        }
        Self { definition: Some(running), standing: Standing::Listed, ..self }
    }

    pub(super) fn await_review(&mut self) {
        self.unreviewed = true;
        if self.state != Some(State::Off) {
            (self.state, self.source) = (Some(State::Ask), Some(Source::Unreviewed));
        }
    }

    pub fn only_reads(&self) -> bool {
        self.level == Some(Level::Read) || self.safe_verb
    }

    /// Whether it names scopes in place of its connector's own.
    pub fn names_scopes(&self) -> bool {
        !self.named_scopes.is_empty()
    }

    /// The scopes that a call needs: all of them, not any one.
    pub fn scopes(&self) -> Vec<ScopeName> {
        if self.names_scopes() {
            return self.named_scopes.iter().cloned().collect();
        }
        let kind = if self.money || self.level == Some(Level::Critical) {
            ScopeKind::Admin
        } else if self.only_reads() {
            ScopeKind::View
        } else {
            ScopeKind::Edit
        };
        vec![ScopeName::of(&self.like.as_ref().unwrap_or(&self.id).connector, kind)]
    }
}
