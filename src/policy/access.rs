//! Which scopes a person holds, and which mode a set of scopes amounts to.

use crate::model::{Mode, Role, ScopeKind, ScopeName, ScopeSpec, Tier};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Scope {
    pub name: ScopeName,
    #[serde(flatten)]
    pub spec: ScopeSpec,
}

/// One person's role and scopes in one project.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Access {
    pub role: Role,
    /// Single scopes that the owner added (`true`) or removed (`false`).
    pub exceptions: BTreeMap<ScopeName, bool>,
}

impl Scope {
    /// The lowest role that holds the scope without an exception.
    pub fn lowest_role(&self) -> Option<Role> {
        (self.spec.tier == Tier::Project).then_some(match self.spec.kind {
            ScopeKind::View => Role::Viewer,
            ScopeKind::Edit if self.spec.area.is_none() => Role::Editor,
            ScopeKind::Edit | ScopeKind::Admin => Role::Owner,
        })
    }

    fn comes_with(&self, role: Role) -> bool {
        self.lowest_role().is_some_and(|lowest| role >= lowest)
    }
}

impl Access {
    pub fn of(role: Role) -> Self {
        Self { role, exceptions: BTreeMap::new() }
    }

    pub fn holds(&self, scope: &Scope) -> bool {
        self.exceptions.get(&scope.name).copied().unwrap_or_else(|| scope.comes_with(self.role))
    }

    pub fn held(&self, scopes: &[Scope]) -> BTreeSet<ScopeName> {
        scopes.iter().filter(|scope| self.holds(scope)).map(|scope| scope.name.clone()).collect()
    }

    pub fn add(&mut self, scope: &Scope) {
        // A scope that the role already gives is not stored as an exception, or it would survive a demotion.
        self.exceptions.remove(&scope.name);
        if !scope.comes_with(self.role) {
            self.exceptions.insert(scope.name.clone(), true);
        }
    }

    pub fn remove(&mut self, scope: &Scope) {
        self.exceptions.remove(&scope.name);
        if scope.comes_with(self.role) {
            self.exceptions.insert(scope.name.clone(), false);
        }
    }

    /// The scopes that choosing `mode` writes. Custom starts from none.
    pub fn scopes_for(&self, mode: Mode, scopes: &[Scope]) -> BTreeSet<ScopeName> {
        self.in_mode(mode, scopes).cloned().collect()
    }

    /// `scopes` are in order of name.
    pub fn mode_of(&self, granted: &BTreeSet<ScopeName>, scopes: &[Scope]) -> Mode {
        let equal = |mode: &Mode| self.in_mode(*mode, scopes).eq(granted);
        [Mode::ReadOnly, Mode::Changes].into_iter().find(equal).unwrap_or(Mode::Custom)
    }

    fn in_mode<'s>(&self, mode: Mode, scopes: &'s [Scope]) -> impl Iterator<Item = &'s ScopeName> {
        let in_mode = move |scope: &&Scope| match mode {
            Mode::ReadOnly => scope.comes_with(Role::Viewer),
            Mode::Changes => scope.comes_with(Role::Editor),
            Mode::Custom => false,
        };
        scopes.iter().filter(in_mode).filter(|scope| self.holds(scope)).map(|scope| &scope.name)
    }
}
