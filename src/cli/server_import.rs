//! `server import`.

use super::server_sync::{fetch, require_owner, shown_in_clear};
use super::shared::{Context, Done, DryRun, Exit};
use crate::analysis::Edit;
use crate::clients::{self, Found, Imported, Places};
use crate::error::Result;
use crate::model::text::{listed, shell_word};
use crate::model::{Name, State, ToolList, ToolRef};
use crate::os;
use crate::service::{DEFAULT_PUBLIC_URL, Saved};
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The config of Claude Code, Claude Desktop, Cursor, VS Code or Codex; it is only read
    #[arg(value_name = "CLIENT_CONFIG")]
    config: PathBuf,
    /// Start no server now; the first list that each one gives later is accepted
    #[arg(long)]
    no_sync: bool,
    #[command(flatten)]
    dry: DryRun,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    #[serde(flatten)]
    saved: Saved,
    imported: Vec<Name>,
    skipped: Vec<Skipped>,
    /// The entries that go round the guard for as long as the client has them.
    remove_from_client: Vec<String>,
}

#[derive(Serialize)]
struct Skipped {
    name: String,
    reason: String,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        require_owner(cx, (!self.dry.dry_run).then_some("adding servers"))?;
        let (service, who) = cx.service()?;
        let places = Places {
            current: std::env::current_dir().map_err(os::unreadable)?,
            home: std::env::home_dir(),
            public_url: service.public_url()?.unwrap_or_else(|| DEFAULT_PUBLIC_URL.to_owned()),
        };
        let mut taken: BTreeSet<_> = service.config(who)?.policy.connectors.into_keys().collect();
        let (mut answer, mut edits, mut notes) = (Answer::default(), Vec::new(), Vec::new());
        for Found { entry, server, goes_round } in clients::read_config(&self.config, &places)? {
            answer.remove_from_client.extend(goes_round.then(|| entry.clone()));
            let added = server.and_then(|found| {
                if !taken.insert(found.id.clone()) {
                    return Err(format!("the project has a server {} already", found.id.name()));
                }
                edits.extend(self.edits(cx, &found, &mut notes)?);
                notes.extend(shown_in_clear(&found.id, &found.server));
                Ok(found.id.name().clone())
            });
            match added {
                Ok(name) => answer.imported.push(name),
                Err(reason) => answer.skipped.push(Skipped { name: entry, reason }),
            }
        }
        answer.saved = cx.with_code(|service, who| service.edit_servers(who, &edits, self.dry.commit()))?;
        answer.saved.notes.extend(notes);
        self.show(cx, &answer);
        Ok(Exit::Done)
    }

    /// The error is the reason to skip the entry.
    fn edits(&self, cx: &mut Context, found: &Imported, notes: &mut Vec<String>) -> Result<Vec<Edit>, String> {
        let Imported { id, server, .. } = found;
        let fetched = (!self.no_sync && !self.dry.dry_run).then(|| fetch(&mut cx.out, id, server));
        let list = fetched.transpose().unwrap_or_else(|error| {
            notes.push(format!("{error}; then run: permitctl server sync {}", shell_word(id.name())));
            None
        });
        if found.withholds_any() && list.is_none() && !self.dry.dry_run {
            return Err(
                "the client turns some of its tools off, which cannot be carried over without its tool list".into()
            );
        }
        let withheld = list.iter().flat_map(ToolList::iter).filter(|tool| found.withholds(&tool.name));
        let withheld: Vec<ToolRef> = withheld.map(|tool| id.tool(&tool.name).into()).collect();
        let add = Edit::AddServer { id: id.clone(), server: server.clone(), list };
        Ok([add].into_iter().chain((!withheld.is_empty()).then_some(Edit::Set(withheld, State::Off))).collect())
    }

    fn show(&self, cx: &mut Context, answer: &Answer) {
        if cx.out.is_json() {
            return cx.out.json(answer);
        }
        cx.out.saved(&answer.saved, self.dry);
        for Skipped { name, reason } in &answer.skipped {
            cx.out.note(format!("{name} was skipped: {reason}"));
        }
        if !answer.remove_from_client.is_empty() {
            let entries = listed(&answer.remove_from_client, "and");
            cx.out.status(format!(
                "Take {entries} out of {}: calls made there go round the guard.",
                self.config.display()
            ));
            cx.out.status("In their place goes: permitctl connection config CONNECTION --client CLIENT");
        }
    }
}
