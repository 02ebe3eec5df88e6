//! `history`.

use super::shared::{Context, Done, DryRun, Exit, Format, complete, or_blank};
use crate::error::{Code, Error};
use crate::model::text::harmless_json;
use crate::model::{Name, Time, ToolRef};
use crate::service::{HistoryEntry, HistoryQuery};
use serde_json::json;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only rows about this connection
    #[arg(long, add = complete::connections())]
    connection: Option<Name>,
    /// Only rows about this tool
    #[arg(long, add = complete::tools())]
    tool: Option<ToolRef>,
    /// Only rows since then: 90m, 2h, 30d, or a date or time in UTC
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// The latest so many rows; 0 for all
    #[arg(long, default_value_t = 100)]
    limit: usize,
    /// Only rows before this one, for the page before
    #[arg(long, value_name = "ROW", conflicts_with = "follow")]
    before_row: Option<i64>,
    /// Show the arguments of the calls that a coding agent asked its person about; they are kept for a week
    #[arg(long)]
    arguments: bool,
    /// Keep printing new rows; with --json, one object a line
    #[arg(short, long)]
    follow: bool,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Command {
    /// Find an edited or removed row, and print a head to keep elsewhere
    #[command(after_help = examples!("history verify", "history verify --head \"$(cat kept-head.txt)\""))]
    Verify {
        /// A head printed earlier, which must still be in the chain
        #[arg(long)]
        head: Option<String>,
    },
    /// Remove the oldest rows, leaving the rest verifiable
    #[command(after_help = examples!("history prune --before 90d"))]
    Prune {
        /// Remove rows older than this: 90d, or a date or time in UTC
        #[arg(long, value_name = "WHEN")]
        before: String,
        #[command(flatten)]
        dry: DryRun,
    },
}

fn cells(entry: &HistoryEntry) -> Vec<String> {
    let connection = or_blank(entry.connection.as_ref().map(|connection| format!(" ({connection})")));
    vec![
        entry.seq.to_string(),
        entry.at.to_string(),
        entry.person.clone() + &connection,
        entry.event.to_string(),
        entry.in_words(),
    ]
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Done {
        if let Some(command) = self.command {
            if self.connection.is_some() || self.tool.is_some() || self.since.is_some() {
                return Err(Error::input(Code::Usage, "verify and prune work on a project's whole History")
                    .hint("leave out the filters")
                    .into());
            }
            return command.run(cx);
        }
        let query = HistoryQuery {
            connection: self.connection,
            tool: self.tool,
            since: self.since.map(|when| Time::parse(&when, Time::now())).transpose()?,
            after: None,
            before: self.before_row,
            limit: Some(self.limit).filter(|limit| *limit > 0),
            with_arguments: self.arguments,
        };
        if self.follow {
            return follow(cx, query);
        }
        let (service, who) = cx.service()?;
        let (entries, _) = service.history(who, &query)?;
        cx.out.list(&entries, &["Row", "When", "Who", "Event", "What"], |entry| cells(entry));
        if let Some(first) = entries.first().filter(|first| Some(entries.len()) == query.limit && first.seq > 1) {
            cx.out.note(format!(
                "these are the latest {}; for more, add --before-row {} or --limit 0",
                entries.len(),
                first.seq
            ));
        }
        Ok(Exit::Done)
    }
}

fn follow(cx: &mut Context, mut query: HistoryQuery) -> Done {
    if !matches!(cx.out.format, Format::Table | Format::Json) {
        return Err(Error::input(Code::Usage, "--follow prints lines").hint("use it alone, or with --json").into());
    }
    while !cx.out.is_closed() {
        let (service, who) = cx.service()?;
        let (entries, head) = service.history(who, &query)?;
        (query.after, query.limit) = (Some(head), None);
        for entry in &entries {
            match cx.out.format {
                Format::Json => cx.out.raw(format!("{}\n", harmless_json(&serde_json::to_string(entry)?))),
                _ => cx.out.line(cells(entry).join("  ")),
            }
        }
        cx.out.flush();
        std::thread::sleep(POLL);
    }
    Ok(Exit::Done)
}

impl Command {
    fn run(self, cx: &mut Context) -> Done {
        let (service, who) = cx.service()?;
        match self {
            Self::Verify { head } => {
                let found = service.verify_history(who, head.as_deref())?;
                let result =
                    found.problem.as_ref().map_or_else(|| "intact".to_owned(), |problem| format!("broken: {problem}"));
                cx.out.show(
                    &found,
                    &[("History", result), ("Good rows", found.rows.to_string()), ("Head", found.head.clone())],
                );
                Ok(Exit::found_if(!found.ok))
            }
            Self::Prune { before, dry } => {
                let before = Time::parse(&before, Time::now())?;
                let rows = cx.with_code(|service, who| service.prune_history(who, before, dry.commit()))?;
                let label = if dry.dry_run { "Rows to remove" } else { "Rows removed" };
                cx.out.show(&json!({ "removed": rows }), &[(label, rows.to_string())]);
                Ok(Exit::Done)
            }
        }
    }
}
