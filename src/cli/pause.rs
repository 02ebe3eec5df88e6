//! `pause` and `resume`.

use super::shared::{Context, Done, DryRun, complete};
use crate::guard::PauseTarget;
use crate::model::Name;

#[derive(clap::Args)]
pub struct Pause {
    #[command(flatten)]
    target: Target,
    /// Why; callers, listings and History show it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    dry: DryRun,
}

#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    dry: DryRun,
}

#[derive(clap::Args)]
struct Target {
    /// This agent alone, in place of the whole project
    #[arg(long, add = complete::agents())]
    agent: Option<Name>,
    /// This connection alone
    #[arg(long, conflicts_with = "agent", add = complete::connections())]
    connection: Option<Name>,
}

impl From<Target> for PauseTarget {
    fn from(Target { agent, connection }: Target) -> Self {
        agent.map(Self::Agent).or(connection.map(Self::Connection)).unwrap_or(Self::Project)
    }
}

impl Pause {
    pub fn run(self, cx: &mut Context) -> Done {
        let target = self.target.into();
        cx.save(self.dry, |service, who, commit| service.pause(who, &target, self.reason.as_deref(), commit))
    }
}

impl Resume {
    pub fn run(self, cx: &mut Context) -> Done {
        let target = self.target.into();
        cx.save(self.dry, |service, who, commit| service.resume(who, &target, commit))
    }
}
