//! `member`.

use super::shared::{Context, Done, DryRun, Exit, complete, or_blank, words, yes_or_blank};
use crate::model::{Name, Role, ScopeName, text::joined};
use crate::service::{MemberEdit, MemberView};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the members
    #[command(after_help = examples!("member list"))]
    List,
    /// Show a member, with each scope that they hold
    #[command(after_help = examples!("member show bob"))]
    Show {
        /// The member [default: you]
        #[arg(add = complete::members())]
        name: Option<Name>,
    },
    /// Add a member
    #[command(after_help = examples!("member add bob --role editor"))]
    Add {
        /// The new member
        name: Name,
        /// Owners save and sign, editors sign, viewers read
        #[arg(long, value_parser = words::<Role>(Role::WORDS))]
        role: Role,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Change a member's role or single scopes
    #[command(after_help = examples!("member set bob --role viewer", "member set bob --add refunds:edit --remove slack:edit"))]
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Set {
        /// The member
        #[arg(add = complete::members())]
        name: Name,
        /// The new role
        #[arg(long, group = "change", value_parser = words::<Role>(Role::WORDS))]
        role: Option<Role>,
        /// Give this scope, whatever the role
        #[arg(long, group = "change", value_name = "SCOPE", add = complete::scopes())]
        add: Vec<ScopeName>,
        /// Take this scope away, from their connections too
        #[arg(long, group = "change", value_name = "SCOPE", add = complete::scopes())]
        remove: Vec<ScopeName>,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Give a one-time link on which a member enrols, or replaces a lost login
    #[command(after_help = examples!("member invite bob"))]
    Invite {
        /// The member
        #[arg(add = complete::members())]
        name: Name,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Remove a member, and disconnect their assistants
    #[command(after_help = examples!("member remove bob"))]
    Remove {
        /// The member
        #[arg(add = complete::members())]
        name: Name,
        #[command(flatten)]
        dry: DryRun,
    },
}

const HEADERS: [&str; 5] = ["Member", "Role", "Enrolled", "Added", "Removed"];

fn cells(member: &MemberView) -> Vec<String> {
    vec![
        member.name.to_string(),
        member.role.to_string(),
        yes_or_blank(member.enrolled),
        joined(&member.added),
        joined(&member.removed),
    ]
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Done {
        let (service, who) = cx.service()?;
        match self {
            Self::List => {
                let members = service.members(who)?;
                cx.out.list(members, &HEADERS, cells);
                Ok(Exit::Done)
            }
            Self::Show { name } => {
                let member = service.member(who, name.as_ref())?;
                let fields: Vec<_> =
                    HEADERS.into_iter().zip(cells(&member)).chain([("Holds", joined(&member.scopes))]).collect();
                cx.out.show(&member, &fields);
                Ok(Exit::Done)
            }
            Self::Add { name, role, dry } => {
                cx.save(dry, |service, who, commit| service.add_member(who, &name, role, commit))
            }
            Self::Set { name, role, add, remove, dry } => {
                let edit = MemberEdit { role, add, remove };
                cx.save(dry, |service, who, commit| service.edit_member(who, &name, &edit, commit))
            }
            Self::Invite { name, dry } => {
                let invited = cx.with_code(|service, who| service.invite(who, &name, dry.commit()))?;
                let fields = [
                    ("Member", invited.name.to_string()),
                    ("Link", or_blank(invited.invite_url.as_ref())),
                    ("Expires", invited.expires_at.to_string()),
                ];
                cx.out.show(&invited, &fields);
                cx.out.notes(&invited.saved);
                cx.out.tally(&invited.saved, dry);
                Ok(Exit::Done)
            }
            Self::Remove { name, dry } => {
                cx.save(dry, |service, who, commit| service.remove_member(who, &name, commit))
            }
        }
    }
}
