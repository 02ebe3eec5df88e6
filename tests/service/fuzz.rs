//! Seeded fuzzing of what this project parses itself: no input panics, and what is accepted means one thing.

use crate::{parse, seeds};
use fastrand::Rng;
use permitctl::credentials::ServerSetup;
use permitctl::model::{Arguments, ConnectorId, Name, Pattern, ScopeName, Time, ToolId, ToolList, ToolRef, text};
use permitctl::policy::{Server, Transport};
use permitctl::policy_file::{self, Depth};
use serde_json::{Value, json};

const PIECES: &[&str] = &[
    "mcp:", "MCP :", ":", "/", "*", ".", " ", "app", "github", "a", "B", "İ", "ß", "Σ", "é", "\u{202e}", "\u{1b}",
    "\n", "\r\n", "\"", "'", "\\", "\\u", "d83d", "{", "}", "[", "]", "[[", ",", "=", "#", "${", "${A}", "://", "@",
    "?", "&", "--key", "1e999", "-0", "off", "state", "like", "😀", "\0",
];

fn noise(random: &mut Rng) -> String {
    (0..random.usize(..6)).map(|_| *random.choice(PIECES).unwrap()).collect()
}

fn mutated(random: &mut Rng, sample: &str) -> String {
    let mut text = sample.to_owned();
    for _ in 0..random.usize(1..4) {
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let end = text.floor_char_boundary(start + random.usize(..8));
        text.replace_range(start..end, &noise(random));
    }
    text
}

fn value(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth > 0 { 7 } else { 4 }) {
        0 => json!(random.choice([None, Some(true), Some(false)])),
        1 => json!(random.i8(-2..13)),
        2 | 3 => json!(noise(random)),
        4 => (0..random.usize(..4)).map(|_| value(random, depth - 1)).collect(),
        _ => object(random, depth - 1),
    }
}

fn object(random: &mut Rng, depth: u8) -> Value {
    Value::Object((0..random.usize(..4)).map(|_| (noise(random), value(random, depth))).collect())
}

/// The same value, with its keys shuffled, other spacing and other escapes.
fn respelled(random: &mut Rng, value: &Value) -> String {
    match value {
        Value::String(text) if random.bool() => {
            format!("\"{}\"", text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect::<String>())
        }
        Value::Array(items) => {
            format!("[ {}\t]", items.iter().map(|item| respelled(random, item)).collect::<Vec<_>>().join("\r\n,"))
        }
        Value::Object(fields) => {
            let mut members: Vec<_> = fields
                .iter()
                .map(|(key, field)| format!("{} : {}", respelled(random, &json!(key)), respelled(random, field)))
                .collect();
            random.shuffle(&mut members);
            format!("{{{} }}", members.join(", "))
        }
        other => other.to_string(),
    }
}

fn leaves(value: &Value) -> usize {
    let inner: usize = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
        .map(leaves)
        .sum();
    inner.max(1)
}

#[test]
fn arguments_have_the_same_digest_exactly_when_they_are_the_same_value() {
    for (seed, mut random) in seeds(5_000) {
        let original = object(&mut random, 3);
        let arguments: Arguments = parse(&original.to_string());
        assert_eq!(parse::<Arguments>(&respelled(&mut random, &original)).digest(), arguments.digest(), "seed {seed}");
        let shown = arguments.outline().iter().filter(|row| row.value.is_some()).count();
        assert_eq!(shown.max(1), leaves(&original), "seed {seed}");
        let changed = mutated(&mut random, &original.to_string());
        if let Ok(other) = changed.parse::<Arguments>() {
            other.outline();
            let is_same = serde_json::from_str::<Value>(&changed).is_ok_and(|value| value == original);
            assert_eq!(other.digest() == arguments.digest(), is_same, "seed {seed}");
        }
        assert_eq!(serde_json::from_str::<Value>(&text::harmless_json(&original.to_string())).unwrap(), original);
    }
}

#[test]
fn an_accepted_name_or_pattern_reads_back_the_same_and_covers_what_it_names() {
    for (seed, mut random) in seeds(30_000) {
        let typed = noise(&mut random);
        if let (Ok(one), Ok(other)) = (typed.parse::<Name>(), noise(&mut random).parse::<Name>()) {
            assert_eq!((one.as_str(), one.cmp(&other)), (typed.trim(), one.key().cmp(other.key())), "seed {seed}");
        }
        if let Ok(tool) = typed.parse::<ToolRef>() {
            assert_eq!(parse::<ToolRef>(&tool.to_string()), tool, "seed {seed}");
        }
        if let Ok(connector) = typed.parse::<ConnectorId>() {
            assert_eq!(
                ScopeName::of(&connector, parse("edit")).parts(),
                Some((connector, parse("edit"))),
                "seed {seed}"
            );
        }
        if let Ok(pattern) = typed.parse::<Pattern>() {
            assert_eq!(parse::<Pattern>(&pattern.to_string()), pattern, "seed {seed}");
            assert!(pattern.has_wildcard() || pattern.literal().is_some(), "seed {seed}");
            if let Ok(id) = typed.replace('*', "x").parse::<ToolId>() {
                assert!(pattern.matches(&id), "seed {seed}");
            }
        }
        assert!(Time::parse(&typed, Time::now()).is_err() || typed.contains(char::is_numeric));
        assert!(!text::harmless(&typed).contains(['\u{1b}', '\n', '\u{202e}']));
    }
}

#[test]
fn hiding_a_servers_secrets_loses_none_of_them() {
    for (seed, mut random) in seeds(10_000) {
        let mut text = || noise(&mut random).replace("${", "");
        let stdio = Transport::Stdio {
            command: vec![text(), text(), text()],
            env: [(text(), text()), (text(), text())].into(),
            cwd: None,
        };
        let http = Transport::Http { url: format!("https://{}", text()), headers: [(text(), text())].into() };
        for transport in [stdio, http] {
            let mut server = ServerSetup::from(Server { transport: Some(transport.clone()), ..Server::default() });
            server.conceal();
            let hidden = server.clone();
            assert!(server.conceal().is_empty() && server == hidden, "seed {seed}");
            assert_eq!(server.reveal(|_| None), Ok(Some(transport)), "seed {seed}");
        }
    }
}

#[test]
fn a_mangled_policy_is_refused_with_a_place_or_exports_to_the_same_policy() {
    let (policy, list) =
        (include_str!("../../examples/permitctl.toml"), include_str!("../../examples/helpdesk.tools.json"));
    let check = |text: &str, depth| policy_file::check("fuzz".into(), text, &|_| Ok(list.into()), depth);
    let mut accepted = 0;
    for (seed, mut random) in seeds(2_000) {
        let _ = ToolList::parse(&mutated(&mut random, list));
        let text = mutated(&mut random, policy);
        let checked = check(&text, Depth::Everything);
        assert!(checked.findings.iter().all(|finding| finding.line <= text.split('\n').count()), "seed {seed}");
        if let Ok(proposal) = checked.into_proposal() {
            let exported = policy_file::print(&proposal.config);
            let again =
                check(&exported, Depth::Errors).into_proposal().unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            assert_eq!(policy_file::print(&again.config), exported, "seed {seed}");
            accepted += 1;
        }
    }
    assert!(accepted > 20, "{accepted}");
}
