//! `classify`.

use super::shared::{Confirmed, Context, Done, complete, words};
use super::tools::offered;
use crate::analysis::Edit;
use crate::error::{Code, Error};
use crate::model::text::counted;
use crate::model::{ConnectorId, Section, ToolRef};
use std::collections::BTreeMap;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("way").required(true))]
pub struct Args {
    /// Tools, or with --from-hints one server
    #[arg(required = true, value_name = "TOOL|SERVER", add = complete::tools())]
    names: Vec<String>,
    /// The level to give them
    #[arg(long, group = "way", value_parser = words::<Section>(Section::WORDS))]
    level: Option<Section>,
    /// The connector's tool whose level, money flag, scopes and state they take
    #[arg(long, group = "way", value_name = "TOOL", add = complete::tools())]
    like: Option<ToolRef>,
    /// Propose levels for unclassified tools from the server's own hints, for you to confirm
    #[arg(long, group = "way")]
    from_hints: bool,
    #[command(flatten)]
    how: Confirmed,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        if self.from_hints {
            return self.propose(cx);
        }
        let tools = self.names.iter().map(|name| name.parse()).collect::<Result<Vec<ToolRef>, _>>()?;
        let level = self.level.unwrap_or(Section::Unclassified);
        let edit = match self.like {
            Some(like) => Edit::Link { tools, like },
            None => Edit::Classify(tools.into_iter().map(|tool| (tool, level)).collect()),
        };
        cx.edit(&edit, self.how.dry)
    }

    fn propose(self, cx: &mut Context) -> Done {
        let [server] = self.names.as_slice() else {
            return Err(Error::input(Code::Usage, "--from-hints takes one server").hint("run it once for each").into());
        };
        let server = ConnectorId::server(server)?;
        let (service, who) = cx.service()?;
        let definitions = service.reported_definitions(who, &server)?;
        let hints: BTreeMap<_, _> =
            definitions.iter().filter_map(|tool| Some((&tool.name, tool.hinted_level()?))).collect();
        let mut open = offered(&service.config(who)?, Some(&server))?;
        open.retain(|tool| tool.level.is_none());
        let hinted = open
            .iter()
            .filter_map(|tool| Some((tool.id.clone().into(), Section::of(Some(*hints.get(&tool.id.name)?)))));
        let levels: Vec<_> = hinted.collect();
        if !levels.is_empty() && !cx.out.is_json() {
            cx.out.note("these levels are the server's own claims; a tool given read runs unasked");
        }
        if levels.len() < open.len() {
            cx.out.note(format!("no hints, so still unclassified: {}", counted(open.len() - levels.len(), "tool")));
        }
        let edit = Edit::Classify(levels);
        cx.save_confirmed(self.how, |service, who, commit| service.edit(who, &edit, commit))
    }
}
