//! Seeded fuzzing of the rule reader and the matchers, and input that is built to be slow. Nothing may panic or hang.

use crate::support::{Probe, check, diff};
use fastrand::Rng;
use permitctl::config::Config;
use permitctl::guard::ImaginaryMachine;
use permitctl::policy::Rule;
use permitctl::policy_file::{Depth, print};
use serde_json::json;

const PIECES: [&str; 60] = [
    "*",
    "**",
    "?",
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    ",",
    ".",
    "..",
    "/",
    "./",
    "~/",
    "\\",
    "!",
    "^",
    "-",
    "|",
    "+",
    "$",
    "@",
    "<",
    ">",
    "\"",
    "'",
    "`",
    ";",
    ":",
    "://",
    "#",
    "%",
    " ",
    "\n",
    "\0",
    "é",
    "İ",
    "ß",
    "／",
    "\u{202e}",
    "a",
    "b",
    "A",
    "1",
    "e9",
    "a.example",
    "https",
    "file:/",
    "[::1]",
    "git",
    "$(",
    "&&",
    "SELECT ",
    " FROM ",
    "--",
    "/*",
    "*/",
    "{2}",
    "[\"a\"]",
];
const MATCHERS: [&str; 8] = ["equals", "max", "glob", "regex", "path", "host", "email", "command"];

/// `RULE_FUZZ=20` runs twenty times as many.
fn seeds(count: u64) -> impl Iterator<Item = Rng> {
    (0..count * std::env::var("RULE_FUZZ").map_or(1, |factor| factor.parse().unwrap())).map(Rng::with_seed)
}

fn text(random: &mut Rng, most: usize) -> String {
    (0..random.usize(1..=most)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
}

fn random_policy(random: &mut Rng, (selector, matcher, state, clause): (&str, &str, &str, &str)) -> Option<Config> {
    let mut patterns = vec![text(random, 4)];
    patterns.extend(random.bool().then(|| format!("!{}", text(random, 3))));
    let file = format!(
        "[rules.r]\ntool = ['repo.read', 'pr.create']\nstate = '{state}'\n{clause}.{} = {{ {matcher} = {} }}",
        json!(selector),
        json!(patterns)
    );
    check(&file, Depth::Everything).into_proposal().ok().map(|proposal| proposal.config)
}

#[test]
fn any_pattern_is_read_or_refused_and_what_diff_proves_is_true() {
    let mut read = 0;
    for mut random in seeds(1_500) {
        let selector =
            if random.u8(..8) == 0 { text(&mut random, 3) } else { ["v", "*"][random.usize(..2)].to_owned() };
        let shape = (
            selector.as_str(),
            MATCHERS[random.usize(..MATCHERS.len())],
            ["off", "allow"][random.usize(..2)],
            ["when", "unless"][random.usize(..2)],
        );
        let Some((before, after)) = random_policy(&mut random, shape).zip(random_policy(&mut random, shape)) else {
            continue;
        };
        read += 1;
        assert_eq!(crate::support::policy(print(&before).strip_prefix("version = 1\n").unwrap()), before);
        assert!(
            before
                .policy
                .rules
                .values()
                .all(|rule| Rule::from_stored(&rule.to_json().to_string()).as_ref() == Some(rule))
        );
        let widens = diff(&before, &after).0;
        for _ in 0..10 {
            let arguments = json!({ "v": text(&mut random, 5) }).to_string();
            for call in ["repo.read", "pr.create"].map(|tool| crate::support::Call::new(tool, &arguments)) {
                let loosens = call.report(&after).decision > call.report(&before).decision;
                assert!(widens || !loosens, "{arguments}\n{}\n{}", print(&before), print(&after));
            }
        }
    }
    assert!(read > 200, "{read}");
}

fn probes() -> impl Iterator<Item = Probe> {
    let matchers = [
        "max = 5",
        "equals = ['a', 1, true]",
        "glob = ['*a*a*a*a*a*a*a*b', '{a,b}?[!a]']",
        "regex = '(a*)*b'",
        "path = ['**/a/**/a/**/a/**/b', './a', '~/*.é', '!/a/A']",
        "host = '*.example'",
        "email = 'a.example'",
        "command = ['git * a * a * a * b', '!* -a']",
        "sql = 'read'",
    ];
    matchers.into_iter().map(|matcher| Probe::new(&format!("v = {{ {matcher} }}")))
}

#[test]
fn any_value_gets_an_answer_that_never_favours_the_agent_more() {
    for probe in probes() {
        for mut random in seeds(250) {
            let arguments = json!({ "v": text(&mut random, 10) }).to_string();
            assert_ne!(probe.answers_on(&arguments, &ImaginaryMachine), "ny", "{arguments}");
        }
    }
}

/// With backtracking or unbounded recursion, these would take years or overflow the stack.
#[test]
fn values_built_to_be_slow_get_an_answer() {
    let nested =
        |open: &str, close: &str, depth: usize| format!("SELECT {}1{}", open.repeat(depth), close.repeat(depth));
    let long = ["a", "a/", "a/../", "[", "9", "a@", "\""].map(|piece| piece.repeat(20_000));
    for probe in probes() {
        for value in long.iter().chain([&format!("git{}", " a".repeat(2_000))]) {
            probe.answers_on(&json!({ "v": value }).to_string(), &ImaginaryMachine);
        }
    }
    let sql = Probe::new("v = { sql = 'read' }");
    let mut queries = vec![nested("1+", "", 4_900), nested("1 UNION SELECT ", "", 3_000), nested("1+", "", 50_000)];
    let nestings = [
        ("(", ")"),
        ("(SELECT ", ")"),
        ("CAST(", ")"),
        ("CASE ", ""),
        ("NOT ", ""),
        ("abs(", ""),
        ("ARRAY[", ""),
        ("position(", ")"),
        ("1 FROM (", ""),
        ("(", " JOIN"),
        ("INTERVAL ", ""),
        ("a.", ""),
        ("current_time(", ""),
        ("trim(", ""),
        ("substring(", ""),
        ("1 IN (", ""),
    ];
    queries.extend(
        nestings.into_iter().flat_map(|(open, close)| [12, 24, 45, 1_000].map(|depth| nested(open, close, depth))),
    );
    queries.extend([12, 24, 45].map(|depth| format!("SELECT * FROM {}t", "(".repeat(depth))));
    for query in queries {
        sql.answers_on(&json!({ "v": query }).to_string(), &ImaginaryMachine);
    }
}

#[test]
fn sqlite_writes_nothing_for_text_that_is_said_to_read() {
    const NOISE: [&str; 22] = [
        "'", "\"", "`", "[", "]", "\\", "--", "/*", "*/", "\n", "\r", "#", "$$", "$a(", ")", "E'", "x'", " ", "a", ",",
        ";", "\0",
    ];
    let database = rusqlite::Connection::open_in_memory().unwrap();
    let version = || database.query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0)).unwrap();
    let probe = Probe::new("v = { sql = 'read' }");
    let (mut reads, mut writes) = (0, 0);
    for mut random in seeds(4_000) {
        let mut noise = || (0..random.usize(..4)).map(|_| NOISE[random.usize(..NOISE.len())]).collect::<String>();
        let query = format!("SELECT 1 {}; PRAGMA user_version = 7; {}", noise(), noise());
        database.execute_batch("PRAGMA user_version = 0").unwrap();
        // An error after the write does not undo it.
        let _ = database.execute_batch(&query);
        let is_read = probe.answers_on(&json!({ "v": query }).to_string(), &ImaginaryMachine) == "yy";
        assert!(!is_read || version() == 0, "{query:?}");
        reads += usize::from(is_read);
        writes += usize::from(version() == 7);
    }
    assert!(reads > 50 && writes > 50, "{reads} reads, {writes} writes");
}
