//! Making, showing, configuring and removing projects.

use super::actor::Actor;
use super::{Commit, Saved, Service, Who};
use crate::analysis::{Change, Edit};
use crate::error::{Code, Error, Result};
use crate::guard::Pause;
use crate::model::{Name, Role, Secret, unknown};
use crate::policy::{Access, Settings};
use crate::store::{Member, Person, Tx};
use serde::Serialize;
use url::Url;

#[derive(Debug, Clone, Serialize)]
pub struct ProjectSummary {
    pub name: Name,
    pub person: Name,
    pub role: Role,
}

#[derive(Debug, Clone, Serialize)]
pub struct ProjectView {
    pub name: Name,
    pub owners: Vec<Name>,
    pub settings: Settings,
    pub public_url: Option<String>,
    /// Whether a webhook is set. Its URL is a secret.
    pub notify: bool,
    pub pauses: Vec<Pause>,
}

impl Service {
    /// Makes a project, and ties its owner to this OS account.
    pub fn init(&mut self, who: &Who, project: &Name, owner: Option<&Name>, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| add_first_project(tx, who, project, owner))
    }

    pub fn add_project(&mut self, who: &Who, project: &Name, commit: Commit) -> Result<Saved> {
        self.save(commit, |tx| add_project(tx, who, project, who.people(tx)?.remove(0)))
    }

    pub fn projects(&mut self, who: &Who) -> Result<Vec<ProjectSummary>> {
        let everywhere = Who { project: None, ..who.clone() };
        self.read(|tx| {
            let summary = |actor: Actor| ProjectSummary {
                name: actor.project.name,
                person: actor.member.person.name,
                role: actor.member.access.role,
            };
            let actors = if tx.projects()?.is_empty() { Vec::new() } else { everywhere.actors(tx)? };
            let mut projects: Vec<_> = actors.into_iter().map(summary).collect();
            projects.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(projects)
        })
    }

    pub fn show_project(&mut self, who: &Who) -> Result<ProjectView> {
        self.read(|tx| {
            let project = who.actor(tx)?.project;
            let owners = tx.members(project.id)?.into_iter().filter(|member| member.access.role == Role::Owner);
            Ok(ProjectView {
                name: project.name,
                owners: owners.map(|member| member.person.name).collect(),
                settings: tx.settings(project.id)?,
                public_url: tx.public_url()?,
                notify: tx.notify_url(project.id)?.is_some(),
                pauses: tx.pauses(project.id)?,
            })
        })
    }

    /// Sets one of the policy's settings, or `public_url` or `notify`, which an empty value clears.
    pub fn configure(&mut self, who: &Who, key: &str, value: &str, commit: Commit) -> Result<Saved> {
        let key = key.trim().to_lowercase().replace('-', "_");
        let value = value.trim();
        let policy_keys = Settings::default().values();
        if policy_keys.contains_key(&key) {
            return self.edit(who, &Edit::Setting { key, value: value.to_owned() }, commit);
        }
        self.save(commit, |tx| {
            let actor = who.actor(tx)?;
            let owner = actor.owner("change settings")?;
            let change = match key.as_str() {
                "public_url" => {
                    let (before, after) = (tx.public_url()?, web_address(value)?.as_ref().map(origin_of).transpose()?);
                    tx.set_public_url(after.as_deref())?;
                    Change::between("public_url", before, after, false)
                }
                "notify" => {
                    let (before, after) = (tx.notify_url(owner.project.id)?, web_address(value)?.map(Secret::new));
                    tx.set_notify_url(owner.project.id, after.as_ref())?;
                    (before != after).then(|| {
                        Change::new("notify", before.map(|_| "a secret"), after.map(|_| "a new secret"), false)
                    })
                }
                _ => {
                    let keys = policy_keys.keys().map(String::as_str).chain(["public_url", "notify"]);
                    return Err(unknown(Code::UnknownKey, "setting", &key, keys));
                }
            };
            // Either one decides where approval links go, and `public_url` does so for every project.
            if change.is_some() {
                who.require_person_for_store(tx, &owner.member.person, &format!("changing {key}"))?;
            }
            owner.record_changes(tx, change.into_iter().collect(), None)
        })
    }

    /// Removes the project with all that it owns, its History included.
    pub fn remove_project(&mut self, who: &Who, commit: Commit) -> Result<Saved> {
        let saved = self.save(commit, |tx| {
            let actor = who.actor(tx)?;
            let project = &actor.owner("remove it")?.project;
            actor.require_person(tx, "removing a project")?;
            tx.remove_project(project.id)?;
            let change = Change::new("project", &project.name, (), false)
                .detail("with its permissions, connections and History");
            Ok(Saved::new(vec![change], Vec::new()))
        })?;
        let failure = (!commit.is_dry()).then(|| self.erase_remains().err()).flatten();
        let note = failure.map(|error| format!("the next `history prune` erases what is left of it: {error}"));
        Ok(saved.and(Saved::new(Vec::new(), note.into_iter().collect())))
    }
}

pub(super) fn add_first_project(tx: &Tx, who: &Who, project: &Name, owner: Option<&Name>) -> Result<Saved> {
    let tied = tx.people_on_account(&who.account)?.into_iter().next().map(|person| person.name);
    let owner = owner.or(who.person.as_ref()).cloned().or(tied).map_or_else(|| who.account.parse(), Ok)?;
    add_project(tx, who, project, tx.ensure_person(&owner, Some(&who.account))?)
}

fn add_project(tx: &Tx, who: &Who, name: &Name, owner: Person) -> Result<Saved> {
    if tx.project_named(name)?.is_some() {
        return Err(Error::input(Code::AlreadyExists, format!("the project {name} already exists"))
            .hint("use it, or choose another name"));
    }
    let changes = vec![
        Change::new("project", (), name, false),
        Change::new(format!("members.{}", owner.name), (), Role::Owner, false),
    ];
    let actor = Actor {
        who,
        project: tx.add_project(name)?,
        member: Member { person: owner, access: Access::of(Role::Owner) },
    };
    tx.put_member(actor.project.id, &actor.member)?;
    actor.record_changes(tx, changes, None)
}

/// The error never repeats the value, which may be a secret.
fn web_address(text: &str) -> Result<Option<Url>> {
    let parse = || {
        Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Error::input(Code::InvalidSetting, "the value is not an http or https URL")
                .hint("write it like https://example.com, or give '' to clear it")
        })
    };
    (!text.is_empty()).then(parse).transpose()
}

fn origin_of(url: &Url) -> Result<String> {
    let origin = url.origin().ascii_serialization();
    if url.as_str().trim_end_matches('/') != origin {
        return Err(Error::input(
            Code::InvalidSetting,
            "public_url is a scheme, a host and perhaps a port, with nothing after them",
        )
        .hint(format!("use {origin}")));
    }
    Ok(origin)
}
