//! `token`.

use super::guard;
use super::shared::{CallArgs, Context, Done, DryRun, Exit, Format, complete, or_blank, prompt, request, words};
use crate::approval::{Status, TokenText};
use crate::error::Error;
use crate::model::text::joined;
use crate::model::{Name, Ruling, ScopeName, ToolRef};
use crate::service::{Answer, Call, Origin, Ticket, TokenView, Wanted};
use serde_json::json;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make a request ahead of a call
    #[command(subcommand, after_help = examples!("token mint signature email.send --args @mail.json", "token mint grant --connection laptop --tool pr.create"))]
    Mint(Mint),
    /// List the open requests
    #[command(after_help = examples!("token list", "token list --status declined"))]
    List {
        /// Closed ones too
        #[arg(long)]
        all: bool,
        /// Only those with this status
        #[arg(long, value_parser = words::<Status>(Status::WORDS))]
        status: Option<Status>,
        /// With closed ones, the latest so many
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
        limit: u32,
    },
    /// Show a request in plain words
    #[command(visible_alias = "show", after_help = examples!("token inspect 3f9a1c2e"))]
    Inspect {
        /// The token, its start or its link
        token: TokenText,
    },
    /// Approve requests: all of them, or none
    #[command(after_help = examples!("token approve 3f9a1c2e", "token approve 3f9a1c2e 77b0e4d1 --code 123456"))]
    Approve {
        /// Tokens, their starts or their links
        #[arg(required = true, value_name = "TOKEN")]
        tokens: Vec<TokenText>,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Decline requests, or withdraw signatures that have not run
    #[command(after_help = examples!("token deny 3f9a1c2e --note 'wrong order'"))]
    Deny {
        /// Tokens, their starts or their links
        #[arg(required = true, value_name = "TOKEN")]
        tokens: Vec<TokenText>,
        /// Why, for the agent and for History
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Go through the requests that wait for you; one code covers them all
    #[command(after_help = examples!("token review"))]
    Review,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Mint {
    /// Ask for a signature on one call
    #[command(after_help = examples!("token mint signature refunds.create --args '{\"order\": 7}'"))]
    Signature {
        #[command(flatten)]
        call: CallArgs,
        #[command(flatten)]
        dry: DryRun,
    },
    /// Ask for more scopes for your connection
    #[command(after_help = examples!("token mint grant --connection laptop --scope github:edit"))]
    Grant {
        /// Your connection
        #[arg(long, add = complete::connections())]
        connection: Name,
        /// The scopes to ask for
        #[arg(long, num_args = 1.., required_unless_present = "tool", add = complete::scopes())]
        scope: Vec<ScopeName>,
        /// Ask for whatever this tool needs
        #[arg(long, conflicts_with = "scope", add = complete::tools())]
        tool: Option<ToolRef>,
        #[command(flatten)]
        dry: DryRun,
    },
}

const HEADERS: [&str; 6] = ["Token", "Kind", "Status", "For", "From", "Expires"];

fn cells(view: &TokenView) -> Vec<String> {
    let Ticket { token, kind, status, expires_at, .. } = &view.ticket;
    let wanted = if view.scopes.is_empty() {
        or_blank(view.tool.as_ref())
    } else {
        joined(view.scopes.iter().map(|wanted| &wanted.scope))
    };
    let mark = if view.money {
        " (moves money)"
    } else if view.can_make_changes {
        " (can make changes)"
    } else {
        ""
    };
    let from = format!("{} ({})", view.asking.connection.as_ref().unwrap_or(&view.asking.agent), view.asking.person);
    let expires = or_blank(status.is_open().then(|| expires_at.relative_to(view.now)));
    vec![token.short().to_owned(), kind.to_string(), status.to_string(), wanted + mark, from, expires]
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Done {
        let (service, who) = cx.service()?;
        match self {
            Self::Mint(mint) => return mint.run(cx),
            Self::List { all, status, limit } => {
                let mut views = match status.map_or(!all, Status::is_open) {
                    true => service.open_tokens(who)?,
                    false => service.recent_tokens(who, status, limit as usize)?,
                };
                views.retain(|view| status.is_none_or(|status| status == view.ticket.status));
                cx.out.list(views, &HEADERS, cells);
            }
            Self::Inspect { token } => {
                let view = service.inspect(who, &token)?;
                match cx.out.format {
                    Format::Table => request::show(&mut cx.out, &view),
                    _ => cx.out.show(&view, &HEADERS.into_iter().zip(cells(&view)).collect::<Vec<_>>()),
                }
            }
            Self::Approve { tokens, dry } => answer(cx, &tokens, &Answer::Approve, dry)?,
            Self::Deny { tokens, note, dry } => answer(cx, &tokens, &Answer::Deny { note }, dry)?,
            Self::Review => review(cx)?,
        }
        Ok(Exit::Done)
    }
}

fn answer(cx: &mut Context, tokens: &[TokenText], answer: &Answer, dry: DryRun) -> anyhow::Result<()> {
    let views = cx.with_code(|service, who| service.answer(who, tokens, answer, dry.commit()))?;
    match (cx.out.format, views.as_slice()) {
        (Format::Table, _) => {
            for view in &views {
                let done = if *answer == Answer::Approve { "Approved" } else { "Declined" };
                cx.out.line(format!("{done} {}: {}", view.ticket.token.short(), view.summary));
            }
            if dry.dry_run {
                cx.out.status("Dry run. Nothing was saved.");
            }
        }
        (Format::Json, [only]) if tokens.len() == 1 => cx.out.json(only),
        _ => cx.out.list(views, &HEADERS, cells),
    }
    Ok(())
}

fn review(cx: &mut Context) -> anyhow::Result<()> {
    prompt::require_terminal("in a script, use token list, then token approve or token deny")?;
    let (service, who) = cx.service()?;
    let mut waiting = service.open_tokens(who)?;
    waiting.retain(|view| view.may_decide && view.ticket.status == Status::Pending);
    for (index, listed) in waiting.iter().enumerate() {
        let (service, who) = cx.service()?;
        let view = service.inspect(who, &listed.ticket.token)?;
        cx.out.line(format!("--- {} of {} ---", index + 1, waiting.len()));
        request::show(&mut cx.out, &view);
        cx.out.flush();
        let choices = ["Skip", "Approve", "Deny", "Stop"].map(str::to_owned);
        let decision = match prompt::choose("Your decision", &choices, 0)? {
            Some(0) => continue,
            Some(1) => Answer::Approve,
            Some(2) => Answer::Deny { note: Some(prompt::text("Note (optional)")?) },
            _ => return Ok(()),
        };
        if let Err(error) = answer(cx, &[view.ticket.token], &decision, DryRun { dry_run: false }) {
            cx.out.error(&error.downcast::<Error>()?);
        }
    }
    cx.out.status(if waiting.is_empty() { "Nothing is waiting for you." } else { "That was all." });
    Ok(())
}

impl Mint {
    fn run(self, cx: &mut Context) -> Done {
        let (service, who) = cx.service()?;
        let (ticket, needless, dry) = match self {
            Self::Grant { connection, scope, tool, dry } => {
                let origin = Origin::Person { who, connection: Some(&connection) };
                let ticket =
                    service.mint_grant(origin, &tool.map_or(Wanted::Scopes(scope), Wanted::Tool), dry.commit())?;
                (ticket, format!("No grant is needed: {connection} has that already."), dry)
            }
            Self::Signature { call, dry } => {
                let asked = Call {
                    tool: &call.action,
                    arguments: &call.arguments()?,
                    agent: call.agent.as_ref(),
                    cwd: call.cwd.as_deref(),
                    relay: None,
                    hook: None,
                };
                let mut minted = cx.with_code(|service, who| {
                    service.mint_signature(
                        Origin::Person { who, connection: call.connection.as_ref() },
                        asked,
                        dry.commit(),
                    )
                })?;
                if minted.report.decision < Ruling::Ask {
                    minted.ticket = minted.ticket.filter(|_| !dry.dry_run);
                    return Ok(guard::show(&mut cx.out, &minted));
                }
                (
                    minted.ticket,
                    format!("No signature is needed for {}: {}.", minted.report.tool, minted.report.reason),
                    dry,
                )
            }
        };
        match ticket {
            Some(ticket) if !(dry.dry_run && ticket.is_new) => {
                let (service, who) = cx.service()?;
                let view = service.inspect(who, &ticket.token)?;
                let fields = [
                    ("Request", view.summary.clone()),
                    ("Token", ticket.token.to_string()),
                    ("Status", ticket.status.to_string()),
                ];
                cx.out.show(&view, &fields);
                request::show_ticket(&mut cx.out, &ticket);
                guard::notify(cx, &ticket);
            }
            other => {
                let message =
                    if other.is_some() { "Dry run: this would make a request. Nothing was saved." } else { &needless };
                if cx.out.is_json() {
                    cx.out.json(&json!({ "token": null, "needed": other.is_some(), "message": message }))
                } else {
                    cx.out.line(message)
                }
            }
        }
        Ok(Exit::Done)
    }
}
