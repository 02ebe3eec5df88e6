//! `rule`.

use super::shared::{Context, Done, DryRun, Exit, Format, complete, or_blank, words};
use crate::analysis::{Edit, RuleEdit, free_fields};
use crate::error::Result;
use crate::model::text::{joined, listed};
use crate::model::{Json, Name, State};
use crate::policy::Rule;
use crate::policy_file::{parse_fragment, print_rule, toml_value};

/// How many tools' free fields `rule show` prints for people.
const MOST_TOOLS_SHOWN: usize = 20;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the rules
    #[command(after_help = examples!("rule list"))]
    List,
    /// Show a rule, what is used of its limit, and the fields that it leaves free
    #[command(after_help = examples!("rule show small-refunds"))]
    Show {
        /// The rule
        #[arg(add = complete::rules())]
        name: Name,
    },
    /// Add a rule
    #[command(after_help = examples!(
        "rule add small-refunds --tool stripe/refunds.create --state allow --when 'amount = { min = 1, max = 5000 }'",
        "rule add no-env-files --tool '*' --state off --when '\"*\" = { path = \".env\" }'",
        "rule add mails --tool email.send --state allow --limit 'calls = 20, per = \"1h\"'",
    ))]
    Add {
        /// The new rule
        name: Name,
        /// A tool that it is about; * is a wildcard
        #[arg(long, required = true, value_name = "PATTERN", add = complete::tools())]
        tool: Vec<String>,
        /// The state of the calls that it matches
        #[arg(long, value_parser = words::<State>(State::WORDS))]
        state: State,
        #[command(flatten)]
        parts: Parts,
    },
    /// Change a rule; all that is not given stays
    #[command(after_help = examples!(
        "rule set small-refunds --when 'amount = { min = 1, max = 9000 }'",
        "rule set small-refunds --unset limit --unset when.currency",
    ))]
    Set {
        /// The rule
        #[arg(add = complete::rules())]
        name: Name,
        /// A tool that it is about, in place of those that it had
        #[arg(long, value_name = "PATTERN", add = complete::tools())]
        tool: Vec<String>,
        /// The state of the calls that it matches
        #[arg(long, value_parser = words::<State>(State::WORDS))]
        state: Option<State>,
        #[command(flatten)]
        parts: Parts,
        /// Remove a key, such as agent, limit or when.amount
        #[arg(long, value_name = "KEY")]
        unset: Vec<String>,
    },
    /// Remove a rule
    #[command(after_help = examples!("rule remove small-refunds"))]
    Remove {
        /// The rule
        #[arg(add = complete::rules())]
        name: Name,
        #[command(flatten)]
        dry: DryRun,
    },
}

#[derive(clap::Args)]
pub struct Parts {
    /// An agent that it is about; * is a wildcard [default: every agent]
    #[arg(long, value_name = "PATTERN", add = complete::agents())]
    agent: Vec<String>,
    /// A condition that must hold, as in a policy file: 'amount = { max = 5000 }'
    #[arg(long, value_name = "TOML")]
    when: Vec<String>,
    /// A condition under which the rule is lifted: 'to = { email = "example.com" }'
    #[arg(long, value_name = "TOML")]
    unless: Vec<String>,
    /// How much an allow rule lets through: 'calls = 20, per = "1h"' or 'sum = "amount", max = 500, per = "1d"'
    #[arg(long, value_name = "TOML")]
    limit: Option<String>,
    /// Hold only after another tool has run: 'tool = "mcp:fetch:*", within = "1h"'
    #[arg(long, value_name = "TOML")]
    after: Option<String>,
    /// Text for the model and the signer to read
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    dry: DryRun,
}

impl Parts {
    /// The keys that the flags give, as a policy file would write them.
    fn keys(self, tool: Vec<String>, state: Option<State>) -> Result<Vec<(&'static str, Json<'static>)>> {
        let texts =
            |texts: Vec<String>| (!texts.is_empty()).then(|| Json::List(texts.iter().map(Json::text).collect()));
        let parts = [
            ("tool", texts(tool)),
            ("state", state.map(Json::text)),
            ("agent", texts(self.agent)),
            ("when", table(&self.when)?),
            ("unless", table(&self.unless)?),
            ("limit", table(self.limit.as_slice())?),
            ("after", table(self.after.as_slice())?),
            ("reason", self.reason.map(Json::text)),
        ];
        Ok(parts.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
    }
}

/// One table from the values of a repeated flag.
fn table(fragments: &[String]) -> Result<Option<Json<'static>>> {
    let tables = fragments.iter().map(|text| parse_fragment(text)).collect::<Result<Vec<_>>>()?;
    Ok((!tables.is_empty()).then(|| Json::Object(tables.iter().flat_map(Json::members).cloned().collect())))
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Done {
        match self {
            Self::List => {
                let policy = cx.config()?.policy;
                let rows = policy.rules.iter().map(|(name, rule)| Row { name, rule, more: Vec::new() });
                cx.out.list(rows, &HEADERS, Row::cells);
                Ok(Exit::Done)
            }
            Self::Show { name } => show(cx, &name),
            Self::Add { name, tool, state, parts: parts @ Parts { dry, .. } } => cx.edit(
                &Edit::Rule(RuleEdit { name, is_new: true, unset: Vec::new(), set: parts.keys(tool, Some(state))? }),
                dry,
            ),
            Self::Set { name, tool, state, parts: parts @ Parts { dry, .. }, unset } => {
                cx.edit(&Edit::Rule(RuleEdit { name, is_new: false, unset, set: parts.keys(tool, state)? }), dry)
            }
            Self::Remove { name, dry } => cx.edit(&Edit::RemoveRule(name), dry),
        }
    }
}

const HEADERS: [&str; 5] = ["Rule", "State", "Tools", "Agents", "Conditions"];

/// In JSON, the rule's keys as a policy file has them, between its name and `more`.
struct Row<'a> {
    name: &'a Name,
    rule: &'a Rule,
    more: Vec<(&'static str, Json<'static>)>,
}

impl serde::Serialize for Row<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (name, rule) = (Json::text(self.name), self.rule.to_json());
        let own = rule.members().iter().map(|(key, value)| (&**key, value));
        serializer.collect_map(
            [("name", &name)].into_iter().chain(own).chain(self.more.iter().map(|(key, value)| (*key, value))),
        )
    }
}

impl Row<'_> {
    fn cells(&self) -> Vec<String> {
        let Rule { tools, agents, after, state, limit, .. } = self.rule;
        let conditions = self
            .rule
            .conditions()
            .map(|(clause, it)| format!("{clause} {} = {}", it.selector, toml_value(&it.to_json())));
        let after = after.iter().map(|after| format!("within {} of {}", after.within, listed(&after.tools, "or")));
        let all: Vec<_> = conditions.chain(after).chain(limit.iter().map(|limit| format!("up to {limit}"))).collect();
        vec![
            self.name.to_string(),
            state.to_string(),
            joined(tools),
            or_blank(agents.as_ref().map(joined)),
            all.join("; "),
        ]
    }
}

fn show(cx: &mut Context, name: &Name) -> Done {
    let view = cx.rule(name)?;
    let schemas = view.schemas.iter().filter(|_| !view.rule.is_restriction());
    let free: Vec<_> = schemas.map(|(tool, schema)| (tool, free_fields(&view.rule, schema))).collect();
    if cx.out.format != Format::Table {
        let free =
            free.iter().map(|(tool, fields)| (tool.to_string(), Json::List(fields.iter().map(Json::text).collect())));
        let more =
            vec![("used", view.used.as_ref().map_or(Json::Null, Json::number)), ("freeFields", Json::object(free))];
        let row = Row { name: &view.name, rule: &view.rule, more };
        cx.out.show(&row, &HEADERS.into_iter().zip(row.cells()).collect::<Vec<_>>());
        return Ok(Exit::Done);
    }
    // The rest is comments, so that the output can be pasted into a policy file.
    cx.out.raw(print_rule(&view.name, &view.rule));
    if let Some((used, limit)) = view.used.as_ref().zip(view.rule.limit.as_ref()) {
        cx.out.line(format!("# Used: {used}, out of {limit}."));
    }
    for (tool, fields) in free.iter().filter(|(_, fields)| !fields.is_empty()).take(MOST_TOOLS_SHOWN) {
        cx.out.line(format!("# On {tool} it allows any value of {}.", listed(fields, "and")));
    }
    Ok(Exit::Done)
}
