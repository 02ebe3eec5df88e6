//! From a JSON tree to a rule. The policy file, the store and `rule add` all go through here.

use super::definition::{After, Limit, Rule};
use super::glob::Glob;
use super::matcher::{Condition, Matcher, Scalar};
use super::path::PathPattern;
use super::pattern_list::{PatternList, TextPattern, invalid};
use super::reader::{Fault, Node, Reader};
use super::regex::Regex;
use super::selector::Selector;
use crate::error::{Code, Error, Result};
use crate::model::{Decimal, Json, State, limits, text::listed};

const MATCHER_KEYS: [&str; 11] =
    ["equals", "min", "max", "glob", "regex", "path", "host", "email", "command", "sql", "if_missing"];

impl Rule {
    /// Reads a rule that a person wrote.
    pub fn from_json(value: &Json) -> Result<Self, Vec<Fault>> {
        Decoder { reader: Reader::default(), compiles_patterns: true }.finish(value)
    }

    /// Reads a rule that was checked when it was saved, so its patterns can be compiled when they are needed.
    pub fn from_stored(text: &str) -> Option<Self> {
        Decoder { reader: Reader::default(), compiles_patterns: false }.finish(&Json::parse(text)?).ok()
    }
}

struct Decoder {
    reader: Reader,
    compiles_patterns: bool,
}

impl Decoder {
    fn finish(mut self, value: &Json) -> Result<Rule, Vec<Fault>> {
        self.rule(&Node::root(value)).filter(|_| self.reader.faults.is_empty()).ok_or(self.reader.faults)
    }

    fn rule(&mut self, node: &Node) -> Option<Rule> {
        let keys = ["tool", "agent", "when", "unless", "after", "state", "limit", "reason"];
        let [tool, agent, when, unless, after, state, limit, reason] =
            self.reader.fields(node, keys, r#"{ tool = "stripe/*", state = "off" }"#)?;
        let (when, unless) = (self.conditions(when), self.conditions(unless));
        let reader = &mut self.reader;
        let tools = reader.require(tool, node, "tool", "\"stripe/refunds.create\"");
        let tools = tools.and_then(|tools| reader.each(&tools, Reader::parse));
        let agents = agent.and_then(|agents| reader.each(&agents, Reader::parse));
        let state = reader.require(state, node, "state", "\"ask\"").and_then(|state| reader.parse(&state));
        let after = after.and_then(|after| read_after(reader, &after));
        let limit = limit.and_then(|limit| match state {
            Some(State::Off | State::Ask) => {
                let fix = "set state = \"allow\": calls then run up to the limit, and ask beyond it";
                reader.fail(&limit, invalid("only an allow rule can have a limit").hint(fix))
            }
            _ => read_limit(reader, &limit),
        });
        let reason = reason.and_then(|reason| match reader.text(&reason)?.trim() {
            text if text.len() > limits::NOTE_BYTES => {
                let message = format!("the reason is longer than the limit of {} bytes", limits::NOTE_BYTES);
                reader.fail(&reason, invalid(message).hint("shorten it"))
            }
            text => (!text.is_empty()).then(|| text.to_owned()),
        });
        Some(Rule { tools: tools?, agents, when, unless, after, state: state?, limit, reason })
    }

    fn conditions(&mut self, node: Option<Node>) -> Vec<Condition> {
        let Some(node) = node else { return Vec::new() };
        if node.value == &Json::NO_ARGUMENTS {
            let error = Error::input(Code::EmptyList, format!("{} has no condition", node.key()));
            self.reader.fail::<()>(&node, error.hint("add one, or remove it"));
        }
        let members = self.reader.members(&node, "when.amount = { max = 5000 }").unwrap_or_default();
        let mut all: Vec<_> = members.iter().filter_map(|member| Some((self.condition(member)?, member))).collect();
        all.sort_by(|(a, _), (b, _)| a.selector.keys().cmp(b.selector.keys()));
        for pair in all.windows(2).filter(|pair| pair[0].0.selector.keys() == pair[1].0.selector.keys()) {
            self.reader.twice(pair[1].1);
        }
        all.into_iter().map(|(condition, _)| condition).collect()
    }

    fn condition(&mut self, node: &Node) -> Option<Condition> {
        let selector = self.reader.keep(node, node.key().parse::<Selector>());
        let Json::Object(members) = node.value else {
            let matcher = equals(&mut self.reader, node)?;
            return Some(Condition { selector: selector?, matcher, if_missing: None });
        };
        let faults = self.reader.faults.len();
        let [equal, min, max, glob, regex, path, host, email, command, sql, if_missing] =
            self.reader.fields(node, MATCHER_KEYS, "{ max = 5000 }")?;
        // `when.items.price` without quotes looks the same as a mistyped matcher, so it cannot be accepted.
        for fault in self.reader.faults[faults..].iter_mut().filter(|fault| fault.error.code == Code::UnknownKey) {
            let nested =
                format!("for a nested field, quote the path: \"{}.{}\"", node.key(), fault.at[fault.at.len() - 1]);
            fault.error.hint = Some(format!("{}; {nested}", fault.error.hint.take().unwrap_or_default()));
        }
        let mut matchers = vec![
            equal.map(|node| equals(&mut self.reader, &node)),
            (min.is_some() || max.is_some()).then(|| range(&mut self.reader, node, [min, max])),
            glob.map(|node| self.patterns(&node, Glob::verify).map(Matcher::Glob)),
            regex.map(|node| self.patterns(&node, Regex::verify).map(Matcher::Regex)),
            path.map(|node| self.patterns(&node, PathPattern::verify).map(Matcher::Path)),
            host.map(|node| self.patterns(&node, |_| Ok(())).map(Matcher::Host)),
            email.map(|node| self.patterns(&node, |_| Ok(())).map(Matcher::Email)),
            command.map(|node| self.patterns(&node, |_| Ok(())).map(Matcher::Command)),
            sql.map(|node| sql_read(&mut self.reader, &node)),
        ];
        matchers.retain(Option::is_some);
        let if_missing = if_missing.and_then(|node| scalar(&mut self.reader, &node));
        match matchers.len() {
            1 => Some(Condition { selector: selector?, matcher: matchers.pop()???, if_missing }),
            0 if self.reader.faults.len() > faults => None,
            0 => {
                let fix = format!("add {}", listed(&MATCHER_KEYS[..MATCHER_KEYS.len() - 1], "or"));
                self.reader.fail(node, Error::input(Code::MissingKey, "this condition has no matcher").hint(fix))
            }
            _ => {
                let message = format!(
                    "a condition has one matcher, and this has {}",
                    listed(members.iter().map(|(key, _)| key), "and")
                );
                self.reader.fail(
                    node,
                    Error::input(Code::ConflictingKeys, message).hint("keep one; only min and max go together"),
                )
            }
        }
    }

    fn patterns<P: TextPattern>(&mut self, node: &Node, verify: fn(&P) -> Result<()>) -> Option<PatternList<P>> {
        let compiles = self.compiles_patterns;
        let all: Vec<(bool, P)> = self.reader.each(node, |reader, item| {
            let text = reader.text(item)?;
            if text.len() > limits::PATTERN_BYTES {
                let message = format!("this pattern is longer than the limit of {} bytes", limits::PATTERN_BYTES);
                return reader.fail(item, invalid(message).hint("split it into a list of patterns"));
            }
            let pattern = reader.keep(item, P::parse(text.strip_prefix('!').unwrap_or(text)))?;
            reader.keep(item, if compiles { verify(&pattern) } else { Ok(()) })?;
            Some((text.starts_with('!'), pattern))
        })?;
        let mut list = PatternList { patterns: Vec::new(), exceptions: Vec::new() };
        for (is_exception, pattern) in all {
            if is_exception { &mut list.exceptions } else { &mut list.patterns }.push(pattern);
        }
        if list.patterns.is_empty() {
            let error = Error::input(Code::EmptyList, "this has only exceptions, so nothing can match it");
            return self.reader.fail(node, error.hint("add the pattern that they are exceptions to, or use unless"));
        }
        Some(list)
    }
}

fn scalar(reader: &mut Reader, node: &Node) -> Option<Scalar> {
    Scalar::of(node.value).or_else(|| reader.wrong_type(node, "text, a number, true or false", "\"main\" or 5"))
}

fn equals(reader: &mut Reader, node: &Node) -> Option<Matcher> {
    let values: std::collections::BTreeSet<_> = reader.each(node, scalar)?;
    Some(Matcher::Equals(values.into_iter().collect()))
}

fn range(reader: &mut Reader, node: &Node, ends: [Option<Node>; 2]) -> Option<Matcher> {
    match ends.map(|end| reader.decimal(&end?)) {
        [Some(min), Some(max)] if min > max => {
            reader.fail(node, invalid(format!("min {min} is above max {max}, so nothing can match")).hint("swap them"))
        }
        [min, max] => Some(Matcher::Range { min, max }),
    }
}

fn sql_read(reader: &mut Reader, node: &Node) -> Option<Matcher> {
    if reader.text(node)?.trim().eq_ignore_ascii_case("read") {
        return Some(Matcher::SqlRead);
    }
    reader.fail(node, invalid("sql can only be \"read\"").hint("to stop writes, put sql = \"read\" under unless"))
}

fn read_after(reader: &mut Reader, node: &Node) -> Option<After> {
    let [tool, within] = reader.fields(node, ["tool", "within"], r#"{ tool = "mcp:fetch:*", within = "1h" }"#)?;
    let tools =
        reader.require(tool, node, "tool", "\"mcp:fetch:*\"").and_then(|tools| reader.each(&tools, Reader::parse));
    let within = reader.require(within, node, "within", "\"1h\"").and_then(|within| reader.parse(&within));
    Some(After { tools: tools?, within: within? })
}

fn read_limit(reader: &mut Reader, node: &Node) -> Option<Limit> {
    const FORMS: &str = r#"{ calls = 20, per = "1h" } or { sum = "amount", max = 50000, per = "1d" }"#;
    let [calls, sum, max, per] = reader.fields(node, ["calls", "sum", "max", "per"], FORMS)?;
    let per = reader.require(per, node, "per", "\"1h\"").and_then(|per| reader.parse(&per));
    let (sum, bound) = match (calls, sum, max) {
        (Some(calls), None, None) => (None, calls),
        (None, Some(sum), Some(max)) => match reader.parse::<Selector>(&sum)? {
            every if every.is_every_string() => return reader.wrong_type(&sum, "a field", "\"amount\""),
            field => (Some(field), max),
        },
        _ => {
            return reader
                .fail(node, invalid("a limit has either calls, or sum and max").hint(format!("write {FORMS}")));
        }
    };
    let max = reader.decimal(&bound)?;
    if max <= Decimal::default() || (sum.is_none() && max.to_string().contains('.')) {
        return reader.wrong_type(&bound, if sum.is_some() { "above zero" } else { "a whole number above zero" }, "20");
    }
    Some(Limit { sum, max, per: per? })
}
