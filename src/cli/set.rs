//! `set`, `section` and `reset`.

use super::shared::{Context, Done, DryRun, complete, words};
use crate::analysis::Edit;
use crate::model::{ConnectorId, Section, State, ToolRef};

#[derive(clap::Args)]
pub struct Set {
    /// Tools, by name; a critical one can be allowed only alone
    #[arg(required = true, value_name = "TOOL", add = complete::tools_or_states())]
    tools: Vec<ToolRef>,
    /// Off refuses, ask needs a signature, allow runs
    #[arg(required = true, value_parser = words::<State>(State::WORDS))]
    state: State,
    #[command(flatten)]
    dry: DryRun,
}

#[derive(clap::Args)]
pub struct SectionArgs {
    /// The connector or server
    #[arg(add = complete::connectors())]
    connector: ConnectorId,
    /// The section
    #[arg(value_parser = words::<Section>(Section::WORDS))]
    level: Section,
    /// Read offers allow and ask; write and unclassified, ask and off; critical, ask
    #[arg(value_parser = words::<State>(State::WORDS))]
    state: State,
    #[command(flatten)]
    dry: DryRun,
}

#[derive(clap::Args)]
pub struct Reset {
    /// Tools, by name
    #[arg(required_unless_present = "connector", value_name = "TOOL", add = complete::tools())]
    tools: Vec<ToolRef>,
    /// Every tool of this connector
    #[arg(long, conflicts_with = "tools", add = complete::connectors())]
    connector: Option<ConnectorId>,
    #[command(flatten)]
    dry: DryRun,
}

impl Set {
    pub fn run(self, cx: &mut Context) -> Done {
        cx.edit(&Edit::Set(self.tools, self.state), self.dry)
    }
}

impl SectionArgs {
    pub fn run(self, cx: &mut Context) -> Done {
        cx.edit(&Edit::Section(self.connector, self.level, self.state), self.dry)
    }
}

impl Reset {
    pub fn run(self, cx: &mut Context) -> Done {
        cx.edit(&self.connector.map_or(Edit::Reset(self.tools), Edit::ResetConnector), self.dry)
    }
}
