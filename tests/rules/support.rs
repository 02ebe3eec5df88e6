//! Short ways to put a call to rules that are written as TOML.

use permitctl::analysis::{Shown, changes, examples};
use permitctl::config::Config;
use permitctl::guard::{CallFacts, Case, ImaginaryMachine, Machine, Report, Resolver, RuleIndex, Site, Usage};
use permitctl::model::{Json, Name};
use permitctl::policy_file::{self, Checked, Depth};
use std::path::Path;

/// The schema of `mcp:db:query`, the one tool in any `tool_list`.
const TOOL_LIST: &str = r##"{"tools": [{"name": "query", "inputSchema": {"type": "object", "properties": {
    "sql": {"type": "string"},
    "rows": {"type": ["integer", "null"]},
    "mode": {"type": "string", "enum": ["fast", "safe"]},
    "filters": {"type": "array", "items": {"$ref": "#/$defs/Filter"}},
    "extra": {"type": "object"}
}, "$defs": {"Filter": {"type": "object", "properties": {"column": {"type": "string"}, "and": {"$ref": "#/$defs/Filter"}}}}}}]}"##;

pub fn check(text: &str, depth: Depth) -> Checked {
    policy_file::check("p.toml".into(), &format!("version = 1\n{text}"), &|_: &Path| Ok(TOOL_LIST.into()), depth)
}

pub fn policy(text: &str) -> Config {
    check(text, Depth::Errors).into_proposal().unwrap_or_else(|error| panic!("{error}\n{text}")).config
}

pub struct Call<'a> {
    pub tool: &'a str,
    pub agent: &'a str,
    pub arguments: &'a str,
    pub usage: &'a Usage,
    pub machine: &'a dyn Machine,
}

impl<'a> Call<'a> {
    pub fn new(tool: &'a str, arguments: &'a str) -> Self {
        Self { tool, agent: "default", arguments, usage: Usage::NONE, machine: &ImaginaryMachine }
    }

    pub fn report(&self, policy: &Config) -> Report {
        let action = Resolver::new(policy).resolve(&self.tool.parse().unwrap()).unwrap();
        let (name, agent) = policy.policy.agent(Some(&self.agent.parse::<Name>().unwrap())).unwrap();
        let arguments = Json::parse(self.arguments).unwrap_or_else(|| panic!("not JSON: {}", self.arguments));
        let facts = CallFacts { arguments: &arguments, site: Site::new(self.machine), usage: self.usage };
        let rule = RuleIndex::new(&policy.policy.rules).reaching(&action, Some(&name)).evaluate(&facts).verdict;
        let case = Case::new(&policy.policy, &action, Some(&name), agent).ruled(rule);
        case.report(case.decide())
    }
}

/// One condition, in the four places where it can stand. `github/repo.read` runs by default, and `pr.create` asks.
pub struct Probe(Config);

impl Probe {
    pub fn new(condition: &str) -> Self {
        Self(policy(&format!(
            "[rules.against]\ntool = 'repo.read'\nstate = 'off'\nwhen.{condition}\n\
             [rules.favours]\ntool = 'issues.list'\nstate = 'off'\nunless.{condition}\n\
             [rules.allow]\ntool = 'pr.create'\nstate = 'allow'\nwhen.{condition}\n\
             [rules.allow-unless]\ntool = 'branch.create'\nstate = 'allow'\nunless.{condition}\n"
        )))
    }

    /// The answer against the agent, then the answer in its favour: `y`, `n` or `?` for each.
    pub fn answers_on(&self, arguments: &str, machine: &dyn Machine) -> String {
        let decide = |tool| Call { machine, ..Call::new(tool, arguments) }.report(&self.0).decision.as_str();
        let letter = |decision, yes| {
            if decision == "ask" {
                '?'
            } else if decision == yes {
                'y'
            } else {
                'n'
            }
        };
        let (against, favours) = (letter(decide("repo.read"), "refuse"), letter(decide("issues.list"), "execute"));
        assert_eq!(decide("pr.create") == "execute", favours == 'y', "{arguments}");
        assert_eq!(decide("branch.create") == "execute", against == 'n', "{arguments}");
        format!("{against}{favours}")
    }
}

/// Each row is the arguments and the two answers.
#[track_caller]
pub fn assert_answers(condition: &str, rows: &[(&str, &str)]) {
    assert_answers_on(&ImaginaryMachine, condition, rows);
}

#[track_caller]
pub fn assert_answers_on(machine: &dyn Machine, condition: &str, rows: &[(&str, &str)]) {
    let probe = Probe::new(condition);
    let wrong = rows.iter().map(|(arguments, wanted)| (arguments, wanted, probe.answers_on(arguments, machine)));
    let wrong: Vec<_> = wrong
        .filter(|(_, wanted, found)| *wanted != found)
        .map(|(it, wanted, found)| format!("{it}: {found}, not {wanted}"))
        .collect();
    assert!(wrong.is_empty(), "{condition}\n{}", wrong.join("\n"));
}

/// As [`assert_answers`], for a matcher on the text of the field `v`.
#[track_caller]
pub fn assert_texts(matcher: &str, rows: &[(&str, &str)]) {
    assert_texts_on(&ImaginaryMachine, matcher, rows);
}

#[track_caller]
pub fn assert_texts_on(machine: &dyn Machine, matcher: &str, rows: &[(&str, &str)]) {
    let arguments: Vec<_> = rows.iter().map(|(text, _)| serde_json::json!({ "v": text }).to_string()).collect();
    let rows: Vec<_> =
        arguments.iter().zip(rows).map(|(arguments, (_, wanted))| (arguments.as_str(), *wanted)).collect();
    assert_answers_on(machine, &format!("v = {{ {matcher} }}"), &rows);
}

/// Whether the change widens, and its examples.
pub fn diff(before: &Config, after: &Config) -> (bool, Shown) {
    (changes(before, after).iter().any(|change| change.widens), examples(before, after, std::iter::empty()))
}
