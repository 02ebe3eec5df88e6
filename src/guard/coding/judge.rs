//! Decides each part of a call, and finds the strictest.

use super::protected::Protected;
use super::wording;
use crate::error::Result;
use crate::guard::decide::{Decision, Reason};
use crate::guard::explain::Case;
use crate::guard::rules::{CallFacts, Charge, Machine, RuleSet, Site, Usage, VerdictKind};
use crate::model::{Arguments, Json, Ruling, ToolRef};
use crate::policy::{Matcher, Rule};
use crate::shell::{self, Basis, Change, Part};

#[derive(Debug)]
pub enum Subject {
    Parts(Vec<Part>),
    /// One call of an MCP server's tool or of `coding/other`, with each text in it that may be a path.
    Tool {
        tool: ToolRef,
        name: String,
        mentions: Vec<Part>,
    },
}

pub struct CodingCall<'a> {
    pub subject: Subject,
    /// The whole call, which is what a signature covers.
    pub arguments: Arguments,
    pub machine: &'a dyn Machine,
    pub protected: Protected,
}

fn tool_of(action: &shell::Action) -> &'static str {
    match action {
        shell::Action::Read(_) | shell::Action::UnknownFiles { writes: false, .. } => "coding/read",
        shell::Action::Write(..) | shell::Action::UnknownFiles { writes: true, .. } => "coding/write",
        shell::Action::Fetch(_) => "coding/fetch",
        shell::Action::Run { .. } => "coding/run",
    }
}

/// Reading is always among them, since a call with no part counts as a read.
fn tools_of(parts: &[Part]) -> Vec<&'static str> {
    let mut tools = vec!["coding/read"];
    for tool in parts.iter().map(|part| tool_of(&part.action)) {
        if !tools.contains(&tool) {
            tools.push(tool);
        }
    }
    tools
}

fn arguments(action: &shell::Action) -> Json<'_> {
    let change = |change| {
        let word = match change {
            Change::Edit => "edit",
            Change::Delete => "delete",
            Change::DeleteTree => "delete-tree",
        };
        ("change", Json::Text(word.into()))
    };
    let path = |path: &std::path::Path| ("path", path.to_str().map_or(Json::Unknown, Json::text));
    match action {
        shell::Action::Read(file) => Json::object([path(file)]),
        shell::Action::Write(file, how) => Json::object([path(file), change(*how)]),
        shell::Action::Fetch(url) => Json::object([("url", Json::Text(url.into()))]),
        shell::Action::Run { command, .. } => Json::object([("command", Json::Text(command.into()))]),
        shell::Action::UnknownFiles { writes: false, .. } => Json::object([("path", Json::Unknown)]),
        shell::Action::UnknownFiles { writes: true, .. } => {
            Json::object([("path", Json::Unknown), change(Change::Edit)])
        }
    }
}

/// One part with its answer.
pub struct Judged<'a> {
    pub case: Case<'a>,
    pub decision: Decision,
    pub arguments: Json<'static>,
    /// What it does, in a few words: "runs python3".
    pub what: String,
    /// Which of [`CodingCall::tools`] it is a call of.
    pub tool: usize,
}

pub struct Judgement<'a> {
    /// The parts that have to be allowed, and any other that meets a restriction. Never empty.
    pub parts: Vec<Judged<'a>>,
    /// What the parts add to the counts of limits if the call runs.
    pub charges: Vec<Charge<'a>>,
}

/// A word of a run may be no path at all, so only a rule that names the paths that it is against can judge it.
fn names_paths(rule: &Rule) -> bool {
    rule.is_restriction() && rule.when.iter().any(|condition| matches!(condition.matcher, Matcher::Path(_)))
}

impl CodingCall<'_> {
    /// The tools that its parts are calls of.
    pub fn tools(&self) -> Result<Vec<ToolRef>> {
        match &self.subject {
            Subject::Parts(parts) => tools_of(parts).into_iter().map(str::parse).collect(),
            Subject::Tool { tool, .. } => Ok(vec![tool.clone()]),
        }
    }

    /// Whether it starts a program whose effects are not known.
    pub fn runs_a_program(&self) -> bool {
        let is_run = |part: &Part| part.basis == Basis::Direct && matches!(part.action, shell::Action::Run { .. });
        !matches!(&self.subject, Subject::Parts(parts) if !parts.iter().any(is_run))
    }

    /// `loaded` has a call of each of [`Self::tools`], in that order, with the rules that reach it.
    pub fn judge<'a>(&self, loaded: &[(Case<'a>, RuleSet<'a>)], usage: &Usage) -> Judgement<'a> {
        let mut judging = Judging {
            judgement: Judgement { parts: Vec::new(), charges: Vec::new() },
            usage: usage.clone(),
            machine: self.machine,
        };
        match &self.subject {
            Subject::Tool { name, mentions, .. } => {
                let is_protected = mentions.iter().any(|part| self.protected.covers(part, self.machine));
                judging.add((0, loaded[0].0), &loaded[0].1, &self.arguments.tree(), is_protected, true, || {
                    wording::tool_use(name)
                });
            }
            Subject::Parts(parts) => self.judge_parts(parts, loaded, &mut judging),
        }
        judging.judgement
    }

    fn judge_parts<'a>(&self, parts: &[Part], loaded: &[(Case<'a>, RuleSet<'a>)], judging: &mut Judging<'a, '_>) {
        let (machine, tools) = (self.machine, tools_of(parts));
        // A pause, a forbid and a state must also hold for a line that touches nothing, such as `echo`.
        let workspace = || Part::direct(shell::Action::Read(machine.workspace().unwrap_or("/").into()));
        let idle = parts.iter().all(|part| part.basis != Basis::Direct).then(workspace);
        let subsets: Vec<_> =
            loaded.iter().map(|(_, rules)| (rules.only(Rule::is_restriction), rules.only(names_paths))).collect();
        let mut is_refused = false;
        for part in idle.iter().chain(parts) {
            let tool = tools.iter().position(|tool| *tool == tool_of(&part.action)).unwrap_or_default();
            let rules = match part.basis {
                Basis::Direct => &loaded[tool].1,
                Basis::Implied => &subsets[tool].0,
                Basis::Mentioned => &subsets[tool].1,
            };
            let (is_direct, is_protected) = (part.basis == Basis::Direct, self.protected.covers(part, machine));
            // Once the call is refused, the other files in a search cannot change the answer.
            if is_direct || is_protected || !(is_refused || rules.is_empty()) {
                let describe = || wording::describe(part, machine);
                let ruling = judging.add(
                    (tool, loaded[tool].0),
                    rules,
                    &arguments(&part.action),
                    is_protected,
                    is_direct,
                    describe,
                );
                is_refused |= ruling == Some(Ruling::Refuse);
            }
        }
    }
}

struct Judging<'a, 'm> {
    judgement: Judgement<'a>,
    /// What had been used before the call, and by its parts so far.
    usage: Usage,
    machine: &'m dyn Machine,
}

impl<'a> Judging<'a, '_> {
    /// A part that need not be allowed is left out, unless something is against it.
    fn add(
        &mut self,
        (tool, case): (usize, Case<'a>),
        rules: &RuleSet<'a>,
        arguments: &Json,
        touches_protected: bool,
        must_be_allowed: bool,
        what: impl FnOnce() -> String,
    ) -> Option<Ruling> {
        let ruled = rules.evaluate(&CallFacts { arguments, site: Site::new(self.machine), usage: &self.usage });
        if !(must_be_allowed || touches_protected || ruled.verdict.is_some()) {
            return None;
        }
        let mut case = case.ruled(ruled.verdict);
        case.caller.touches_protected = touches_protected;
        let decision = case.decide();
        if decision.row == Reason::RuleAllow {
            self.usage.add(&ruled.charges);
            self.judgement.charges.extend(ruled.charges);
        }
        self.judgement.parts.push(Judged { case, decision, arguments: arguments.to_owned_tree(), what: what(), tool });
        Some(decision.ruling())
    }
}

impl Judged<'_> {
    /// What it does, with the rule that asks about it.
    fn in_words(&self) -> String {
        let is_asked_by_rule = matches!(self.decision.row, Reason::RuleAsk | Reason::Limit);
        match self.case.rule.filter(|rule| is_asked_by_rule && rule.kind != VerdictKind::CannotTell) {
            Some(rule) => format!("{} (rule {})", self.what, rule.name),
            None => self.what.clone(),
        }
    }
}

impl<'a> Judgement<'a> {
    /// The part whose answer is the call's. Among equals, a certain one comes before a doubtful one, and a read last.
    pub fn strictest(&self) -> &Judged<'a> {
        let rank = |part: &Judged| {
            let Decision { row, signer } = part.decision;
            let in_doubt = part.case.rule.is_some_and(|rule| rule.kind == VerdictKind::CannotTell);
            let refusal = (row.ruling() == Ruling::Refuse).then_some(row);
            let only_reads = row.ruling() != Ruling::Refuse && part.case.action.only_reads();
            (row.ruling(), refusal, std::cmp::Reverse(signer), in_doubt, only_reads)
        };
        self.parts
            .iter()
            .fold(&self.parts[0], |strictest, part| if rank(part) < rank(strictest) { part } else { strictest })
    }

    /// What the call does that gets it its answer: "runs python3 and writes outside the workspace (/etc/hosts)".
    pub fn summary(&self) -> String {
        let strictest = self.strictest();
        // The reason that follows a refusal is about one part.
        let is_about_one =
            matches!(strictest.decision.row, Reason::Protected | Reason::RuleOff | Reason::Off | Reason::Forbidden);
        let alike =
            self.parts.iter().filter(|part| !is_about_one && part.decision.ruling() == strictest.decision.ruling());
        wording::in_one_line([strictest].into_iter().chain(alike).map(Judged::in_words))
    }
}
