//! The people of a project, and the scopes that they hold.

use super::actor::{Actor, Owner};
use super::closing::close_tokens;
use super::{Commit, Saved, Service, Who};
use crate::analysis::Change;
use crate::approval::Status;
use crate::error::{Code, Error, Result};
use crate::model::text::shell_word;
use crate::model::{Name, Role, ScopeName, unknown};
use crate::policy::{Access, Scope};
use crate::store::{Member, Tx};
use serde::Serialize;
use std::collections::BTreeSet;

#[derive(Debug, Clone, Serialize)]
pub struct MemberView {
    pub name: Name,
    pub role: Role,
    pub enrolled: bool,
    pub added: Vec<ScopeName>,
    pub removed: Vec<ScopeName>,
    /// All that they hold now.
    pub scopes: BTreeSet<ScopeName>,
}

#[derive(Debug, Clone, Default)]
pub struct MemberEdit {
    pub role: Option<Role>,
    pub add: Vec<ScopeName>,
    pub remove: Vec<ScopeName>,
}

impl Service {
    pub fn members(&mut self, who: &Who) -> Result<Vec<MemberView>> {
        self.read(|tx| {
            let project = who.actor(tx)?.project.id;
            let scopes = tx.policy(project)?.all_scopes();
            tx.members(project)?.iter().map(|member| view(tx, member, &scopes)).collect()
        })
    }

    /// The role of the one who acts.
    pub fn role(&mut self, who: &Who) -> Result<Role> {
        self.read(|tx| Ok(who.actor(tx)?.member.access.role))
    }

    /// The named member, else the one who acts.
    pub fn member(&mut self, who: &Who, name: Option<&Name>) -> Result<MemberView> {
        self.read(|tx| {
            let actor = who.actor(tx)?;
            let member = actor.member_named(tx, name.unwrap_or(&actor.member.person.name))?;
            view(tx, &member, &tx.policy(actor.project.id)?.all_scopes())
        })
    }

    pub fn add_member(&mut self, who: &Who, name: &Name, role: Role, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| {
            let actor = who.actor(tx)?;
            let owner = actor.owner("add members")?;
            let person = tx.ensure_person(name, None)?;
            if tx.member(owner.project.id, person.id)?.is_some() {
                return Err(Error::input(Code::AlreadyExists, format!("{} is already a member", person.name))
                    .hint(format!("change the role with: permitctl member set {} --role {role}", shell_word(name))));
            }
            let change = Change::new(format!("members.{}", person.name), (), role, true);
            // A member of the same name in another project is the same person, with the same login.
            let known = tx.login(person.id, true)?.map(|_| {
                format!("{} already has a login from another project, and it now works here too", person.name)
            });
            tx.put_member(owner.project.id, &Member { person, access: Access::of(role) })?;
            Ok(owner.record_changes(tx, vec![change], None)?.and(Saved::new(Vec::new(), known.into_iter().collect())))
        })
    }

    pub fn edit_member(&mut self, who: &Who, name: &Name, edit: &MemberEdit, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| {
            let actor = who.actor(tx)?;
            let owner = actor.owner("change members")?;
            let policy = tx.policy(owner.project.id)?;
            let before = owner.member_named(tx, name)?;
            let mut after = before.clone();
            after.access.role = edit.role.unwrap_or(after.access.role);
            for scope in &edit.add {
                after.access.add(&policy.scope(scope)?);
            }
            for scope in &edit.remove {
                after.access.remove(&policy.scope(scope)?);
            }
            tx.put_member(owner.project.id, &after)?;
            keep_an_owner(tx, owner)?;
            let mut saved = owner.record_changes(tx, member_changes(&before, &after), None)?;
            // A connection has only scopes that its person held, so it needs a look only if the person lost one.
            let scopes = policy.all_scopes();
            if !before.access.held(&scopes).is_subset(&after.access.held(&scopes)) {
                saved = saved.and(owner.drop_lost_scopes(tx, Some(after.person.id), &scopes)?);
            }
            Ok(saved)
        })
    }

    pub fn remove_member(&mut self, who: &Who, name: &Name, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| {
            let actor = who.actor(tx)?;
            let owner = actor.owner("remove members")?;
            let project = owner.project.id;
            let Member { person, access } = owner.member_named(tx, name)?;
            let change = Change::new(format!("members.{}", person.name), access.role, (), false);
            let mut saved = owner.record_changes(tx, vec![change], None)?;
            for link in &tx.links(project, Some(person.id))? {
                saved = saved.and(owner.disconnect(tx, link)?);
            }
            close_tokens(tx, project, Status::Disconnected, "its person left the project", |token| {
                token.person == person.id
            })?;
            tx.shut_out(person.id)?;
            tx.remove_member(project, person.id)?;
            keep_an_owner(tx, owner)?;
            Ok(saved)
        })
    }
}

impl Actor<'_> {
    pub fn member_named(&self, tx: &Tx, name: &Name) -> Result<Member> {
        let members = tx.members(self.project.id)?;
        let found = members.iter().find(|member| member.person.name == *name).cloned();
        found.ok_or_else(|| {
            unknown(Code::UnknownPerson, "member", name.as_str(), members.iter().map(|member| &member.person.name))
        })
    }
}

fn keep_an_owner(tx: &Tx, owner: Owner) -> Result<()> {
    if tx.members(owner.project.id)?.iter().any(|member| member.access.role == Role::Owner) {
        return Ok(());
    }
    Err(Error::refused(Code::LastOwner, format!("{} would be left with no owner", owner.project.name))
        .hint("make someone else an owner first: permitctl member set NAME --role owner"))
}

fn member_changes(before: &Member, after: &Member) -> Vec<Change> {
    let key = format!("members.{}", after.person.name);
    let (old, new) = (&before.access, &after.access);
    let scopes: BTreeSet<_> = old.exceptions.keys().chain(new.exceptions.keys()).collect();
    let exceptions = scopes.into_iter().filter_map(|scope| {
        let [was, is] = [old, new].map(|access| match access.exceptions.get(scope) {
            Some(false) => (0, "removed"),
            None => (1, "by role"),
            Some(true) => (2, "added"),
        });
        Change::between(format_args!("{key}.scopes.{scope}"), was.1, is.1, is > was)
    });
    Change::between(&key, old.role, new.role, new.role > old.role).into_iter().chain(exceptions).collect()
}

fn view(tx: &Tx, member: &Member, scopes: &[Scope]) -> Result<MemberView> {
    let exceptions = |added: bool| {
        member
            .access
            .exceptions
            .iter()
            .filter(|(_, is_added)| **is_added == added)
            .map(|(scope, _)| scope.clone())
            .collect()
    };
    Ok(MemberView {
        name: member.person.name.clone(),
        role: member.access.role,
        enrolled: tx.login(member.person.id, true)?.is_some(),
        added: exceptions(true),
        removed: exceptions(false),
        scopes: member.access.held(scopes),
    })
}
