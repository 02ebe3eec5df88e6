//! `init` and `project`.

use super::shared::{Confirmed, Context, Done, DryRun, Exit, complete, or_blank};
use crate::analysis::Change;
use crate::model::{Name, text::joined};
use crate::service::{Saved, Service, Who};
use serde_json::Value;

#[derive(clap::Args)]
pub struct Init {
    /// The project's name, such as your company's
    #[arg(id = "name", value_name = "PROJECT")]
    name: Name,
    /// The owner's name [default: this OS account's]
    #[arg(long, value_name = "NAME")]
    owner: Option<Name>,
    #[command(flatten)]
    dry: DryRun,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List your projects
    #[command(after_help = examples!("project list"))]
    List,
    /// Show a project's owners and settings
    #[command(after_help = examples!("project show", "project show shop --json"))]
    Show {
        /// The project, in place of --project
        #[arg(add = complete::projects())]
        name: Option<Name>,
    },
    /// Add a project that you own
    #[command(after_help = examples!("project add staging"))]
    Add {
        /// The new project
        name: Name,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Change a setting
    #[command(after_help = examples!(
        "project set editors_sign_money true",
        "project set safe_verbs read,list,get",
        "project set public_url https://permit.example.com",
    ))]
    Set {
        /// editors_sign_money, link_minutes, signature_minutes, hold_seconds, safe_verbs, notify or public_url
        key: String,
        /// The new value; '' clears notify and public_url
        #[arg(allow_negative_numbers = true)]
        value: String,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Remove a project with all that it owns, History included
    #[command(after_help = examples!("project remove staging --yes"))]
    Remove {
        /// The project, in place of --project
        #[arg(add = complete::projects())]
        name: Option<Name>,
        #[command(flatten)]
        how: Confirmed,
    },
}

impl Init {
    pub fn run(self, cx: &mut Context) -> Done {
        cx.refuse_policy_flag()?;
        let path = cx.store_path()?;
        let saved = if self.dry.dry_run && !path.exists() {
            Saved::new(vec![Change::new("project", (), &self.name, false)], Vec::new())
        } else {
            Service::create(&path)?.init(&cx.who()?, &self.name, self.owner.as_ref(), self.dry.commit())?
        };
        cx.out.saved(&saved, self.dry);
        if !cx.out.is_json() && !self.dry.dry_run {
            cx.out.status(format!("The store is {}. See what agents may do with: permitctl tools", path.display()));
        }
        Ok(Exit::Done)
    }
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Done {
        let chosen =
            |who: &Who, name: &Option<Name>| Who { project: name.clone().or(who.project.clone()), ..who.clone() };
        match self {
            Self::List => {
                let (service, who) = cx.service()?;
                let projects = service.projects(who)?;
                cx.out.list(projects, &["Project", "You", "Role"], |row| {
                    vec![row.name.to_string(), row.person.to_string(), row.role.to_string()]
                });
            }
            Self::Show { name } => {
                let (service, who) = cx.service()?;
                let view = service.show_project(&chosen(who, &name))?;
                let settings = view.settings.values();
                let in_words = |value: &Value| {
                    value.as_array().map_or(value.to_string(), |verbs| joined(verbs.iter().filter_map(Value::as_str)))
                };
                let mut fields = vec![("name", view.name.to_string()), ("owners", joined(&view.owners))];
                fields.extend(settings.iter().map(|(key, value)| (key.as_str(), in_words(value))));
                fields.extend([
                    ("public_url", or_blank(view.public_url.as_ref())),
                    ("notify", or_blank(view.notify.then_some("set"))),
                    ("paused", joined(&view.pauses)),
                ]);
                cx.out.show(&view, &fields);
            }
            Self::Add { name, dry } => {
                return cx.save(dry, |service, who, commit| service.add_project(who, &name, commit));
            }
            Self::Set { key, value, dry } => {
                return cx.save(dry, |service, who, commit| service.configure(who, &key, &value, commit));
            }
            Self::Remove { name, how } => {
                return cx
                    .save_confirmed(how, |service, who, commit| service.remove_project(&chosen(who, &name), commit));
            }
        }
        Ok(Exit::Done)
    }
}
