//! The list of commands. Each one's arguments and work are in the file of its name.

use super::shared::{Context, Done, EXIT_CODES, Global, complete};
use super::{
    agent, apply, backup, check, classify, completions, connection, connectors, diff, edit, enroll, guard, history,
};
use super::{doctor, hook, matrix, member, pause, project, rule, scopes, serve, server, set, simulate, token, tools};

#[derive(clap::Parser)]
#[command(
    name = "permitctl",
    version,
    about = "Decide what AI agents may do: every tool is Off, Ask or Allow",
    max_term_width = 100,
    mut_arg("project", |arg| arg.add(complete::projects())),
    mut_arg("person", |arg| arg.add(complete::members())),
    after_help = [examples!("simulate stripe/refunds.create", "init shop", "set github/commit.push off"), EXIT_CODES].join("\n\n")
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make the store and a project that you own
    #[command(after_help = examples!("init shop", "init shop --owner alice --store ./shop.db"))]
    Init(project::Init),
    /// List, add, configure and remove projects
    #[command(subcommand, after_help = examples!("project show", "project set link_minutes 10"))]
    Project(project::Command),
    /// Manage the people of a project
    #[command(subcommand, after_help = examples!("member add bob --role editor", "member list"))]
    Member(member::Command),
    /// Set a password and an authenticator
    #[command(after_help = examples!("enroll", "enroll --password-stdin --json < password.txt", "enroll --code 123456"))]
    Enroll(enroll::Args),

    /// List connectors, with a count of their tools
    #[command(after_help = examples!("connectors", "connectors -o csv"))]
    Connectors,
    /// List tools by level, with each state and where it comes from
    #[command(after_help = examples!("tools stripe", "tools --level critical --state allow", "tools mcp:files --json"))]
    Tools(tools::Args),
    /// List scopes, and the roles that hold them
    #[command(after_help = examples!("scopes", "scopes --json"))]
    Scopes,
    /// Set tools to off, ask or allow
    #[command(after_help = examples!("set github/commit.push off", "set branch.create pr.create allow", "set mcp:files:write_file ask --dry-run"))]
    Set(set::Set),
    /// Set every tool of one level in a connector
    #[command(after_help = examples!("section stripe write off", "section mcp:files read ask"))]
    Section(set::SectionArgs),
    /// Remove settings, so that tools follow their defaults again
    #[command(after_help = examples!("reset github/commit.push", "reset --connector stripe"))]
    Reset(set::Reset),
    /// Change states and levels from a menu; each choice is saved at once
    #[command(after_help = examples!("edit", "edit github"))]
    Edit(edit::Args),
    /// Give tools a level, or say whose job they do
    #[command(after_help = examples!(
        "classify mcp:files:read_file --level read",
        "classify mcp:gh:push_files --like github/commit.push",
        "classify files --from-hints",
    ))]
    Classify(classify::Args),
    /// Manage rules, which give a state to some calls of a tool
    #[command(subcommand, after_help = examples!(
        "rule add small-refunds --tool stripe/refunds.create --state allow --when 'amount = { min = 1, max = 5000 }'",
        "rule list",
    ))]
    Rule(rule::Command),
    /// Manage agents: their autonomy and what they forbid themselves
    #[command(subcommand, after_help = examples!("agent add release-bot --autonomy autonomous --forbid 'stripe/*'", "agent list"))]
    Agent(agent::Command),
    /// Manage MCP servers
    #[command(subcommand, after_help = examples!("server add files -- npx -y @modelcontextprotocol/server-filesystem /srv/docs", "server list"))]
    Server(server::Command),
    /// Refuse every call at once, and cancel those in flight; takes no code
    #[command(after_help = examples!("pause --reason 'odd refunds'", "pause --agent release-bot", "pause --connection laptop"))]
    Pause(pause::Pause),
    /// Lift a pause (owners only)
    #[command(after_help = examples!("resume", "resume --agent release-bot"))]
    Resume(pause::Resume),

    /// Explain what the guard would decide; writes nothing
    #[command(after_help = examples!(
        "simulate stripe/refunds.create",
        "simulate app/orders.cancel --autonomy autonomous --expect execute",
        "simulate stripe/refunds.create --args '{\"amount\": 890}' --agent support",
        "simulate --shell 'cd src && rm -r build'",
        "simulate --batch calls.jsonl",
    ))]
    Simulate(simulate::Args),
    /// Show each tool's decision for each agent
    #[command(after_help = examples!("matrix", "matrix stripe -o markdown"))]
    Matrix(matrix::Args),
    /// Decide a real call: record it, ask for a signature, or use one
    #[command(after_help = examples!(
        "guard stripe/refunds.create --args '{\"order\": 7}' && ./refund 7",
        "guard github/commit.push --agent release-bot --args @push.json --wait 600",
    ))]
    Guard(guard::Args),

    /// Check policy files and run their tests; needs no store
    #[command(after_help = examples!("check", "check --strict policies/*.toml", "check -o sarif > findings.sarif"))]
    Check(check::Args),
    /// Show which rules and decisions differ between two policies
    #[command(after_help = examples!("diff", "diff old.toml new.toml", "diff --base origin/main --fail-on widening -o markdown"))]
    Diff(diff::Args),
    /// Make the project match a policy file, in one save
    #[command(after_help = examples!("apply", "apply policies/shop.toml --yes", "apply extra.toml --merge --dry-run"))]
    Apply(apply::Args),
    /// Print the project as a policy file, without people or secrets
    #[command(after_help = examples!("export > permitctl.toml"))]
    Export,
    /// Print the policy file's JSON Schema, for editors
    #[command(after_help = examples!("schema > permitctl.schema.json"))]
    Schema,

    /// Manage assistants and their scopes
    #[command(subcommand, after_help = examples!("connection add laptop --mode read-only", "connection list"))]
    Connection(connection::Command),
    /// Make, inspect and decide requests
    #[command(subcommand, after_help = examples!("token list", "token approve 3f9a1c2e", "token review"))]
    Token(token::Command),
    /// Show, verify and prune the record of changes and calls
    #[command(after_help = examples!("history --since 2h", "history --connection laptop --follow", "history verify"))]
    History(history::Args),

    /// Guard a coding agent's own shell, file and web tools
    #[command(subcommand, after_help = examples!("hook install claude-code", "hook import .claude/settings.json"))]
    Hook(hook::Command),
    /// Check each coding agent on this machine: its hook, its MCP servers and the store
    #[command(after_help = examples!("doctor", "doctor --json"))]
    Doctor,
    /// Be the MCP server of one assistant, on standard input and output
    #[command(after_help = examples!("mcp --connection laptop", "connection config laptop --client claude-code"))]
    Mcp(serve::Mcp),
    /// Serve MCP over HTTP, and the approval pages
    #[command(after_help = examples!("serve", "serve --listen 127.0.0.1:8080"))]
    Serve(serve::Serve),

    /// Copy the store to a new private file, while it is in use
    #[command(after_help = examples!("backup /var/backups/permitctl.db"))]
    Backup(backup::Args),
    /// Print the script that completes commands and names in a shell
    #[command(after_help = examples!("completions bash >> ~/.bashrc", "completions fish > ~/.config/fish/completions/permitctl.fish"))]
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Done {
        cx.out.allow_report_formats(matches!(self, Self::Check(_)))?;
        let is_listing = self.is_listing();
        let exit = self.dispatch(cx)?;
        if is_listing {
            cx.note_pauses();
        }
        Ok(exit)
    }

    /// Whether it shows what callers may do, which a pause overrides.
    fn is_listing(&self) -> bool {
        matches!(
            self,
            Self::Connectors
                | Self::Tools(_)
                | Self::Matrix(_)
                | Self::Agent(agent::Command::List | agent::Command::Show { .. })
                | Self::Server(server::Command::List | server::Command::Show(_))
                | Self::Connection(connection::Command::List | connection::Command::Show(_))
                | Self::Token(token::Command::List { .. })
        )
    }

    fn dispatch(self, cx: &mut Context) -> Done {
        match self {
            Self::Init(args) => args.run(cx),
            Self::Project(command) => command.run(cx),
            Self::Member(command) => command.run(cx),
            Self::Enroll(args) => args.run(cx),
            Self::Connectors => connectors::run(cx),
            Self::Tools(args) => args.run(cx),
            Self::Scopes => scopes::run(cx),
            Self::Set(args) => args.run(cx),
            Self::Section(args) => args.run(cx),
            Self::Reset(args) => args.run(cx),
            Self::Edit(args) => args.run(cx),
            Self::Classify(args) => args.run(cx),
            Self::Rule(command) => command.run(cx),
            Self::Agent(command) => command.run(cx),
            Self::Server(command) => command.run(cx),
            Self::Pause(args) => args.run(cx),
            Self::Resume(args) => args.run(cx),
            Self::Simulate(args) => args.run(cx),
            Self::Matrix(args) => args.run(cx),
            Self::Guard(args) => args.run(cx),
            Self::Check(args) => args.run(cx),
            Self::Diff(args) => args.run(cx),
            Self::Apply(args) => args.run(cx),
            Self::Export => apply::export(cx),
            Self::Schema => apply::schema(cx),
            Self::Connection(command) => command.run(cx),
            Self::Token(command) => command.run(cx),
            Self::History(args) => args.run(cx),
            Self::Hook(command) => command.run(cx),
            Self::Doctor => doctor::run(cx),
            Self::Mcp(args) => args.run(cx),
            Self::Serve(args) => args.run(cx),
            Self::Backup(args) => args.run(cx),
            Self::Completions(args) => args.run(cx),
        }
    }
}
