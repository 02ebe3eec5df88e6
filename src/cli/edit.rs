//! `edit`: the same saves as `set`, `section`, `reset` and `classify`, from a menu.

use super::shared::{Context, Done, DryRun, Exit, complete, prompt};
use super::tools::offered;
use crate::analysis::Edit;
use crate::guard::{Action, RuleIndex};
use crate::model::text::{counted, listed};
use crate::model::{ConnectorId, Section, State};
use crate::policy::catalogue;
use crate::service::Commit;

#[derive(clap::Args)]
pub struct Args {
    /// The connector to open [default: choose from a list]
    #[arg(add = complete::connectors())]
    connector: Option<ConnectorId>,
}

enum Line<'a> {
    All(Section, &'a [Action]),
    Tool(&'a Action),
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        let (service, who) = cx.service()?;
        let policy = service.config(who)?.policy;
        let chosen = self.connector.as_ref().map(|typed| policy.connector(typed)).transpose()?;
        prompt::require_terminal("in a script, use set, section, reset or classify")?;
        if let Some(connector) = chosen {
            return edit_connector(cx, connector);
        }
        let connectors: Vec<_> = policy.connector_ids().into_iter().collect();
        let names: Vec<_> = connectors.iter().map(ToString::to_string).collect();
        let mut at = 0;
        while let Some(index) = prompt::search("Connector (type to filter, Esc to leave)", &names, at)? {
            at = index;
            edit_connector(cx, connectors[index])?;
        }
        Ok(Exit::Done)
    }
}

fn edit_connector(cx: &mut Context, connector: &ConnectorId) -> Done {
    let mut at = 0;
    loop {
        // Read again each time round, so the menu shows what is stored even after a failed save.
        let config = cx.config()?;
        let (tools, rules) = (offered(&config, Some(connector))?, RuleIndex::new(&config.policy.rules));
        let sections = tools.chunk_by(|a, b| a.level == b.level);
        let lines: Vec<Line> = sections
            .flat_map(|group| [Line::All(group[0].section(), group)].into_iter().chain(group.iter().map(Line::Tool)))
            .collect();
        if lines.is_empty() {
            cx.out.note(format!("{connector} has no tools"));
            return Ok(Exit::Done);
        }
        let width = tools.iter().map(|tool| tool.id.name.as_str().len()).max().unwrap_or(0).clamp(26, 46);
        let labels: Vec<String> = lines.iter().map(|line| line.label(width, &rules)).collect();
        let Some(index) =
            prompt::search(&format!("{connector} (type to filter, Esc to go back)"), &labels, at.min(lines.len() - 1))?
        else {
            return Ok(Exit::Done);
        };
        at = index;
        let (question, choices) = lines[index].choices(connector);
        let (names, edits): (Vec<_>, Vec<_>) = choices.into_iter().unzip();
        // The cursor starts on "Back", so a stray Enter changes nothing.
        let names: Vec<String> = ["Back".to_owned()].into_iter().chain(names).collect();
        if let Some(choice @ 1..) = prompt::choose(&question, &names, 0)? {
            save(cx, &edits[choice - 1])?;
        }
    }
}

fn save(cx: &mut Context, edit: &Edit) -> anyhow::Result<()> {
    match cx.with_code(|service, who| service.edit(who, edit, Commit::Now)) {
        Ok(saved) => cx.out.saved(&saved, DryRun { dry_run: false }),
        Err(error) => {
            cx.out.error(&error.downcast()?);
            cx.out.status("Nothing was saved. The list shows what is stored.");
        }
    }
    cx.out.flush();
    Ok(())
}

impl Line<'_> {
    fn label(&self, width: usize, rules: &RuleIndex) -> String {
        match self {
            Self::All(section, tools) => {
                let shared = tools[0].state.filter(|_| tools.iter().all(|tool| tool.state == tools[0].state));
                let state = shared
                    .map_or(if tools.iter().any(|tool| tool.state.is_some()) { "mixed" } else { "-" }, State::as_str);
                let title = format!("{}: All {}", section.title(), tools.len());
                format!("{title:w$}  {state:5}  [{}]", listed(section.buttons(), "|"), w = width + 2)
            }
            Self::Tool(tool) => {
                let count = rules.for_any_agent(tool).iter().count();
                let rules = if count == 0 { String::new() } else { format!(", and {}", counted(count, "rule")) };
                format!(
                    "  {:width$.width$}  {:5}  {}{rules}",
                    tool.id.name,
                    tool.state.map_or("-", State::as_str),
                    tool.origin()
                )
            }
        }
    }

    fn choices(&self, connector: &ConnectorId) -> (String, Vec<(String, Edit)>) {
        let tool = match self {
            Self::Tool(tool) => tool,
            Self::All(section, _) => {
                let buttons = section
                    .buttons()
                    .iter()
                    .map(|state| (format!("All {state}"), Edit::Section(connector.clone(), *section, *state)));
                return (format!("{connector}, {}", section.title()), buttons.collect());
            }
        };
        let named = || vec![tool.id.clone().into()];
        let mut choices: Vec<_> =
            State::ALL.iter().map(|state| (state.to_string(), Edit::Set(named(), *state))).collect();
        choices.extend(tool.own.map(|_| ("Reset to the default".to_owned(), Edit::Reset(named()))));
        if !catalogue().connectors.contains_key(connector) {
            let others = Section::ALL.iter().filter(|section| **section != tool.section() && section.level().is_some());
            choices
                .extend(others.map(|to| {
                    (format!("Move to {}", to.title()), Edit::Classify(vec![(tool.id.clone().into(), *to)]))
                }));
        }
        (format!("{} ({})", tool.id, tool.state.map_or("no state", State::as_str)), choices)
    }
}
