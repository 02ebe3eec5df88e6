//! A small model of rules, written from the manual and sharing no code with the guard; and random worlds to try it on.

use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub const TOOLS: [&str; 5] = ["crm/look", "crm/send", "crm/wipe", "mcp:one:post", "app/tidy"];
pub const AGENTS: [&str; 2] = ["default", "bot"];
const STATES: [&str; 3] = ["off", "ask", "allow"];
/// Each pattern, with the tools that it matches.
const PATTERNS: [(&str, &[usize]); 8] = [
    ("crm/look", &[0]),
    ("crm/send", &[1]),
    ("crm/send", &[1]),
    ("crm/wipe", &[2]),
    ("mcp:one:post", &[3]),
    ("crm/*", &[0, 1, 2]),
    ("app/*", &[4]),
    ("*", &[0, 1, 2, 3, 4]),
];

/// For each field with patterns: its matcher, and each pattern with the values that it matches.
type Patterns = &'static [(&'static str, &'static [&'static str])];
const TEXTS: [&str; 5] = ["a", "b", "ab", "ba", "c"];
const GLOBS: Patterns =
    &[("a*", &["a", "ab"]), ("*b", &["b", "ab"]), ("a", &["a"]), ("?", &["a", "b", "c"]), ("*", &TEXTS)];
const PATHS: [&str; 6] = ["src/a", "src/a.key", "src/gen/a", "doc/a", "doc/a.key", "/etc/a"];
const PATH_PATTERNS: Patterns = &[
    ("./src/**", &["src/a", "src/a.key", "src/gen/a"]),
    ("./src/gen/**", &["src/gen/a"]),
    ("./doc", &["doc/a", "doc/a.key"]),
    ("*.key", &["src/a.key", "doc/a.key"]),
    ("./", &["src/a", "src/a.key", "src/gen/a", "doc/a", "doc/a.key"]),
];
const URLS: [&str; 4] = ["https://x.example", "https://a.x.example", "https://b.x.example", "https://y.example"];
const HOSTS: Patterns = &[
    ("x.example", &["https://x.example"]),
    ("*.x.example", &["https://a.x.example", "https://b.x.example"]),
    ("a.x.example", &["https://a.x.example"]),
    ("*", &URLS),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tell {
    No,
    Cannot,
    Yes,
}

#[derive(Clone)]
enum Matcher {
    Range(Option<i64>, Option<i64>),
    OneOf(Vec<Value>),
    /// The matcher's name, its table, and the rows that are patterns and exceptions.
    Listed(&'static str, Patterns, Vec<usize>, Option<usize>),
}

#[derive(Clone)]
struct Condition {
    matcher: Matcher,
    if_missing: Option<Value>,
}

#[derive(Clone)]
pub struct Rule {
    patterns: Vec<usize>,
    agent: Option<usize>,
    when: BTreeMap<&'static str, Condition>,
    unless: BTreeMap<&'static str, Condition>,
    /// A pattern, and hours.
    after: Option<(usize, i64)>,
    pub state: &'static str,
    /// Whether it sums `n`, the most, and hours.
    limit: Option<(bool, i64, i64)>,
}

#[derive(Clone)]
pub struct World {
    /// The two fields that its rules are about.
    fields: [&'static str; 2],
    states: [Option<&'static str>; 4],
    post_is_like_send: bool,
    wipe_is_critical: bool,
    bot_is_autonomous: bool,
    pub rules: BTreeMap<String, Rule>,
}

/// What happened before a call, and how many minutes ago.
#[derive(Clone, Default, Debug)]
pub struct Past {
    ran: Option<(usize, i64)>,
    /// A rule, whether it summed, the amount, and the minutes.
    spent: Option<(String, bool, i64, i64)>,
}

fn values(field: &str) -> Vec<Value> {
    let texts = |texts: &[&str]| {
        texts.iter().map(|text| json!(text)).chain([json!([texts[0], texts[3]]), json!(true)]).collect()
    };
    match field {
        "n" => (-2..=9)
            .map(|halves| json!(f64::from(halves) / 2.0))
            .chain([json!("2"), json!("x"), json!([0, 4])])
            .collect(),
        "s" => texts(&TEXTS),
        "p" => texts(&PATHS),
        _ => texts(&URLS),
    }
}

fn maybe<T>(random: &mut Rng, one_in: u8, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (random.u8(..one_in) == 0).then(|| make(random))
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

impl Condition {
    fn random(field: &str, random: &mut Rng) -> Self {
        let listed = |name, table: Patterns, random: &mut Rng| {
            let rows = (0..random.usize(1..3)).map(|_| random.usize(..table.len())).collect();
            Matcher::Listed(name, table, rows, maybe(random, 4, |random| random.usize(..table.len() - 1)))
        };
        let matcher = match (field, random.u8(..4)) {
            ("n", 0) => Matcher::OneOf((0..random.usize(1..4)).map(|_| json!(random.i64(0..5))).collect()),
            ("n", 1) => Matcher::Range(Some(random.i64(0..3)), Some(random.i64(2..5))),
            ("n", 2) => Matcher::Range(Some(random.i64(0..5)), None),
            ("n", _) => Matcher::Range(None, Some(random.i64(0..5))),
            ("s", 0 | 1) => Matcher::OneOf((0..random.usize(1..4)).map(|_| json!(TEXTS[random.usize(..4)])).collect()),
            ("s", _) => listed("glob", GLOBS, random),
            ("p", _) => listed("path", PATH_PATTERNS, random),
            _ => listed("host", HOSTS, random),
        };
        Self { matcher, if_missing: maybe(random, 6, |random| values(field)[random.usize(..4)].clone()) }
    }

    fn toml(&self) -> String {
        let mut keys = match &self.matcher {
            Matcher::Range(min, max) => {
                min.iter().map(|min| format!("min = {min}")).chain(max.map(|max| format!("max = {max}"))).collect()
            }
            Matcher::OneOf(values) => vec![format!("equals = {}", json!(values))],
            Matcher::Listed(name, table, rows, exception) => {
                let exception = exception.map(|row| format!("!{}", table[row].0));
                vec![format!(
                    "{name} = {:?}",
                    rows.iter().map(|row| table[*row].0.to_owned()).chain(exception).collect::<Vec<_>>()
                )]
            }
        };
        keys.extend(self.if_missing.as_ref().map(|value| format!("if_missing = {value}")));
        format!("{{ {} }}", keys.join(", "))
    }

    fn tell(&self, value: &Value, needs_all: bool) -> Tell {
        let yes_or_no = match (value, &self.matcher) {
            (Value::Null, _) => {
                return self.if_missing.as_ref().map_or(Tell::Cannot, |value| self.tell(value, needs_all));
            }
            (Value::Array(items), _) => {
                let each = items.iter().map(|item| self.tell(item, needs_all));
                return if needs_all { each.min() } else { each.max() }.unwrap();
            }
            (_, Matcher::Range(min, max)) => {
                number(value).map(|n| min.is_none_or(|min| n >= min as f64) && max.is_none_or(|max| n <= max as f64))
            }
            (_, Matcher::OneOf(list)) if list[0].is_number() => {
                number(value).map(|n| list.iter().any(|it| it.as_f64() == Some(n)))
            }
            (_, Matcher::OneOf(list)) => value.is_string().then(|| list.contains(value)),
            (_, Matcher::Listed(_, table, rows, exception)) => value.as_str().map(|text| {
                let fits = |row: &usize| table[*row].1.contains(&text);
                rows.iter().any(fits) && !exception.iter().any(fits)
            }),
        };
        yes_or_no.map_or(Tell::Cannot, |yes| if yes { Tell::Yes } else { Tell::No })
    }
}

impl Rule {
    pub fn random(fields: [&'static str; 2], random: &mut Rng) -> Self {
        let state = ["off", "ask", "allow", "allow"][random.usize(..4)];
        let mut rule = Self {
            patterns: Vec::new(),
            agent: None,
            when: [].into(),
            unless: [].into(),
            after: None,
            state,
            limit: None,
        };
        [0, 1, 2, 3, 4, 5].into_iter().for_each(|part| rule.redraw(part, fields, random));
        rule
    }

    fn redraw(&mut self, part: u8, fields: [&'static str; 2], random: &mut Rng) {
        let field = fields[random.usize(..2)];
        match part {
            0 => self.patterns = (0..1 + random.usize(..4) / 3).map(|_| random.usize(..PATTERNS.len())).collect(),
            1 => self.agent = maybe(random, 4, |random| random.usize(..2)),
            2 => self.after = maybe(random, 7, |random| ([1, 5][random.usize(..2)], random.i64(1..3))),
            3 => {
                self.limit =
                    maybe(random, 3, |random| (fields[0] == "n" && random.bool(), random.i64(1..4), random.i64(1..3)))
            }
            4 if random.u8(..3) == 0 => _ = self.unless.insert(field, Condition::random(field, random)),
            4 => _ = self.unless.remove(field),
            6 => self.state = STATES[random.usize(..3)],
            7 => _ = self.when.remove(field),
            _ => _ = self.when.insert(field, Condition::random(field, random)),
        }
        self.limit = self.limit.filter(|_| self.state == "allow");
    }

    fn toml(&self) -> String {
        let tools: Vec<_> = self.patterns.iter().map(|pattern| PATTERNS[*pattern].0).collect();
        let mut lines = vec![format!("tool = {tools:?}\nstate = '{}'", self.state)];
        lines.extend(self.agent.map(|agent| format!("agent = '{}'", AGENTS[agent])));
        lines.extend(self.when.iter().map(|(field, condition)| format!("when.{field} = {}", condition.toml())));
        lines.extend(self.unless.iter().map(|(field, condition)| format!("unless.{field} = {}", condition.toml())));
        lines
            .extend(self.after.map(|(pattern, hours)| {
                format!("after = {{ tool = '{}', within = '{hours}h' }}", PATTERNS[pattern].0)
            }));
        lines.extend(self.limit.map(|(sums, most, hours)| {
            format!("limit = {{ {} = {most}, per = '{hours}h' }}", if sums { "sum = 'n', max" } else { "calls" })
        }));
        lines.join("\n")
    }

    fn applies(&self, arguments: &Value) -> Tell {
        let all = |conditions: &BTreeMap<&str, Condition>, needs_all| {
            conditions.iter().map(|(field, condition)| condition.tell(&arguments[field], needs_all)).min()
        };
        let allows = self.state == "allow";
        match (all(&self.when, allows).unwrap_or(Tell::Yes), all(&self.unless, !allows).unwrap_or(Tell::No)) {
            (Tell::No, _) | (_, Tell::Yes) => Tell::No,
            (Tell::Yes, Tell::No) => Tell::Yes,
            _ => Tell::Cannot,
        }
    }
}

impl World {
    pub fn random(random: &mut Rng) -> Self {
        let fields = [["n", "s"], ["n", "s"], ["n", "p"], ["s", "u"], ["p", "u"]][random.usize(..5)];
        Self {
            fields,
            states: [(); 4].map(|()| maybe(random, 5, |random| STATES[random.usize(..3)])),
            post_is_like_send: random.bool(),
            wipe_is_critical: random.u8(..4) > 0,
            bot_is_autonomous: random.bool(),
            rules: (0..random.usize(1..5)).map(|index| (format!("r{index}"), Rule::random(fields, random))).collect(),
        }
    }

    pub fn random_rule(&self, random: &mut Rng) -> Rule {
        Rule::random(self.fields, random)
    }

    /// Adds, removes, renames or edits a rule.
    pub fn disturb_rules(&mut self, random: &mut Rng) {
        let name = format!("r{}", random.usize(..self.rules.len().max(1)));
        match (random.u8(..12), self.rules.remove(&name)) {
            (0, _) => {}
            (1, Some(rule)) => _ = self.rules.insert("renamed".into(), rule),
            (2, old) | (_, old @ None) => self
                .rules
                .extend(old.map(|old| (name, old)).into_iter().chain([("new".into(), self.random_rule(random))])),
            (_, Some(mut rule)) => {
                rule.redraw(random.u8(..11), self.fields, random);
                self.rules.insert(name, rule);
            }
        }
    }

    pub fn disturb_tools(&mut self, random: &mut Rng) {
        match random.u8(..4) {
            0 => self.post_is_like_send ^= true,
            1 => self.wipe_is_critical ^= true,
            _ => self.states[random.usize(..4)] = maybe(random, 2, |random| STATES[random.usize(..3)]),
        }
    }

    pub fn toml(&self) -> String {
        let state = |tool: usize| self.states[tool].map(|state| format!(", state = '{state}'")).unwrap_or_default();
        let wipe = if self.wipe_is_critical { "critical" } else { "write" };
        let post = if self.post_is_like_send { "like = 'crm/send'" } else { "money = false" };
        let mut file = format!(
            "connectors.crm.tools = {{ look = {{ level = 'read'{} }}, send = {{ level = 'write'{} }}, wipe = {{ level = '{wipe}'{} }} }}\n\
             servers.one.tools.post = {{ {post}{} }}\nagents.bot.autonomy = '{}'\n",
            state(0),
            state(1),
            state(2),
            state(3),
            if self.bot_is_autonomous { "autonomous" } else { "signature" }
        );
        file.extend(self.rules.iter().map(|(name, rule)| format!("[rules.{name}]\n{}\n", rule.toml())));
        file
    }

    pub fn every_arguments(&self) -> Vec<Value> {
        let [first, second] =
            self.fields.map(|field| values(field).into_iter().chain([Value::Null]).collect::<Vec<_>>());
        first.iter().flat_map(|a| second.iter().map(move |b| json!({ self.fields[0]: a, self.fields[1]: b }))).collect()
    }

    /// The pasts that can make a difference between this world and another.
    pub fn every_past(&self, other: &Self) -> Vec<Past> {
        let watches = self.rules.values().chain(other.rules.values()).any(|rule| rule.after.is_some());
        let runs = [None, Some((0, 30)), Some((1, 30)), Some((1, 90)), Some((3, 30))];
        let limits = self.rules.iter().filter_map(|(name, rule)| Some((name, rule.limit?)));
        let spent = limits.flat_map(|(name, (sums, most, hours))| {
            (1..=most).map(move |amount| Some((name.clone(), sums, amount, hours * 60 - 30)))
        });
        let spent: Vec<_> = [None].into_iter().chain(spent).collect();
        runs[..if watches { 5 } else { 1 }]
            .iter()
            .flat_map(|ran| spent.iter().map(|spent| Past { ran: *ran, spent: spent.clone() }))
            .collect()
    }

    fn matches(&self, rule: &Rule, pattern: usize, tool: usize) -> bool {
        let tools = PATTERNS[pattern].1;
        tools.contains(&tool) || (rule.state != "allow" && tool == 3 && self.post_is_like_send && tools.contains(&1))
    }

    pub fn is_triggered(&self, rule: &Rule, past: &Past) -> bool {
        rule.after.zip(past.ran).is_some_and(|((pattern, hours), (tool, minutes))| {
            minutes < hours * 60 && self.matches(rule, pattern, tool)
        })
    }

    pub fn spent(name: &str, rule: &Rule, past: &Past) -> i64 {
        match (rule.limit, &past.spent) {
            (Some((sums, _, hours)), Some((of, summed, amount, minutes)))
                if of == name && sums == *summed && *minutes < hours * 60 =>
            {
                *amount
            }
            _ => 0,
        }
    }

    fn passes_limit(name: &str, rule: &Rule, arguments: &Value, past: &Past) -> bool {
        rule.limit.is_some_and(|(sums, most, _)| {
            let summands = arguments["n"].as_array().map_or(std::slice::from_ref(&arguments["n"]), Vec::as_slice);
            let amount = if sums { summands.iter().map(|n| number(n).filter(|n| *n >= 0.0)).sum() } else { Some(1.0) };
            amount.is_none_or(|amount| Self::spent(name, rule, past) as f64 + amount > most as f64)
        })
    }

    /// The decision and its step.
    pub fn decide(&self, tool: usize, agent: usize, arguments: &Value, past: &Past) -> (&'static str, &'static str) {
        let (mut off, mut ask, mut limit, mut allow) = (false, false, false, false);
        for (name, rule) in &self.rules {
            let is_alone = rule.patterns.iter().all(|pattern| PATTERNS[*pattern].0 == "crm/wipe");
            if !rule.patterns.iter().any(|pattern| self.matches(rule, *pattern, tool))
                || rule.agent.is_some_and(|only| only != agent)
                || (rule.state == "allow" && tool == 2 && self.wipe_is_critical && !is_alone)
                || (rule.after.is_some() && !self.is_triggered(rule, past))
            {
                continue;
            }
            match (rule.state, rule.applies(arguments)) {
                (_, Tell::No) | ("allow", Tell::Cannot) => {}
                ("off", Tell::Yes) => off = true,
                ("allow", _) if Self::passes_limit(name, rule, arguments, past) => limit = true,
                ("allow", _) => allow = true,
                _ => ask = true,
            }
        }
        let is_like = tool == 3 && self.post_is_like_send;
        let set = [self.states.get(tool).copied().flatten(), self.states[1].filter(|_| is_like)];
        let asks_by_default = if is_like { set[1].is_none() } else { set[0].is_none() && matches!(tool, 1 | 2) };
        match () {
            () if set.contains(&Some("off")) => ("refuse", "permission"),
            () if off => ("refuse", "rule"),
            () if ask => ("ask", "rule"),
            () if limit => ("ask", "limit"),
            () if set.contains(&Some("ask")) => ("ask", "permission"),
            () if allow => ("execute", "rule"),
            () if asks_by_default => ("ask", "permission"),
            () if tool == 0 || set.contains(&Some("allow")) => ("execute", "permission"),
            () if agent == 1 && self.bot_is_autonomous => ("execute", "autonomous"),
            () => ("ask", "signature"),
        }
    }
}
