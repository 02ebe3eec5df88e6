//! Seeded properties of rules, on random worlds.

use crate::common::Sandbox;
use crate::model::{AGENTS, Past, TOOLS, World};
use crate::support::{Call, diff, policy};
use fastrand::Rng;
use permitctl::guard::{Case, Resolver, RuleIndex, Usage};
use permitctl::model::Ruling;
use permitctl::policy::Rule;
use permitctl::policy_file::print;
use serde_json::Value;

/// `RULE_WORLDS=20` runs twenty times as many.
fn seeds(count: u64) -> impl Iterator<Item = (u64, Rng)> {
    let factor = std::env::var("RULE_WORLDS").map_or(1, |factor| factor.parse().unwrap());
    (0..count * factor).map(|seed| (seed, Rng::with_seed(seed)))
}

fn usage(world: &World, past: &Past) -> Usage {
    let mut usage = Usage::default();
    for (name, rule) in &world.rules {
        usage.triggered.extend(world.is_triggered(rule, past).then(|| name.parse().unwrap()));
        usage.spent.insert(name.parse().unwrap(), World::spent(name, rule, past).into());
    }
    usage
}

/// Some calls: a tool, an agent, the arguments and the past.
fn random_calls(world: &World, random: &mut Rng) -> Vec<(usize, usize, Value, Past)> {
    let (arguments, pasts) = (world.every_arguments(), world.every_past(world));
    let mut call = || {
        (
            random.usize(..TOOLS.len()),
            random.usize(..2),
            random.choice(&arguments).unwrap().clone(),
            random.choice(&pasts).unwrap().clone(),
        )
    };
    (0..40).map(|_| call()).collect()
}

fn rank(decision: &str) -> Ruling {
    decision.parse().unwrap()
}

#[test]
fn the_guard_agrees_with_the_model_and_stays_within_its_range() {
    for (seed, mut random) in seeds(300) {
        let world = World::random(&mut random);
        let policy = policy(&world.toml());
        for (tool, agent, arguments, past) in random_calls(&world, &mut random) {
            let (text, usage) = (arguments.to_string(), usage(&world, &past));
            let report = Call { agent: AGENTS[agent], usage: &usage, ..Call::new(TOOLS[tool], &text) }.report(&policy);
            let place = || format!("seed {seed}: {} {} {text} {past:?}\n{}", TOOLS[tool], AGENTS[agent], world.toml());
            assert_eq!(
                (report.decision.as_str(), report.step.as_str()),
                world.decide(tool, agent, &arguments, &past),
                "{}",
                place()
            );

            let action = Resolver::new(&policy).resolve(&TOOLS[tool].parse().unwrap()).unwrap();
            let (name, profile) = policy.policy.agent(Some(&AGENTS[agent].parse().unwrap())).unwrap();
            let case = Case::new(&policy.policy, &action, Some(&name), profile);
            let rules = RuleIndex::new(&policy.policy.rules).reaching(&action, Some(&name));
            for known in [None, Some(&usage)] {
                let mut range = case.with_any_arguments(&rules, known).map(|case| case.report(case.decide()));
                assert!(
                    range.any(|it| (it.decision, it.step, &it.rule) == (report.decision, report.step, &report.rule)),
                    "{}",
                    place()
                );
            }
        }
    }
}

/// One decision reads only the rules that the store's index finds for its tool.
#[test]
fn a_decision_from_the_store_agrees_with_the_model() {
    let sandbox = Sandbox::new();
    for (seed, mut random) in seeds(20) {
        let world = World::random(&mut random);
        sandbox.write("permitctl.toml", format!("version = 1\n{}", world.toml()));
        sandbox.db().execute("UPDATE projects SET recent_saves = '[]'", []).unwrap();
        sandbox.ok("apply --yes");
        for (tool, agent, arguments, _) in random_calls(&world, &mut random).into_iter().take(8) {
            let report =
                sandbox.json(&format!("simulate {} --agent {} --args '{arguments}'", TOOLS[tool], AGENTS[agent]));
            let (decision, step) = world.decide(tool, agent, &arguments, &Past::default());
            assert!(
                report["decision"] == decision && report["step"] == step,
                "seed {seed}: {report}\n{}",
                world.toml()
            );
        }
    }
}

#[test]
fn adding_a_restriction_never_loosens_a_call() {
    for (seed, mut random) in seeds(200) {
        let world = World::random(&mut random);
        let mut stricter = world.clone();
        let restriction = std::iter::repeat_with(|| world.random_rule(&mut random)).find(|rule| rule.state != "allow");
        stricter.rules.insert(["a", "z"][random.usize(..2)].into(), restriction.unwrap());
        let policies = [&world, &stricter].map(|world| policy(&world.toml()));
        assert!(!diff(&policies[0], &policies[1]).0, "seed {seed}");
        for (tool, agent, arguments, past) in random_calls(&stricter, &mut random) {
            let (text, usage) = (arguments.to_string(), usage(&stricter, &past));
            let call = Call { agent: AGENTS[agent], usage: &usage, ..Call::new(TOOLS[tool], &text) };
            assert!(call.report(&policies[1]).decision <= call.report(&policies[0]).decision, "seed {seed}: {text}");
        }
    }
}

#[test]
fn a_rule_survives_the_store_and_export() {
    for (seed, mut random) in seeds(300) {
        let written = policy(&World::random(&mut random).toml());
        assert_eq!(policy(print(&written).strip_prefix("version = 1\n").unwrap()), written, "seed {seed}");
        for rule in written.policy.rules.values() {
            assert_eq!(Rule::from_stored(&rule.to_json().to_string()).as_ref(), Some(rule), "seed {seed}");
        }
    }
}

/// Tries every call of the model on both worlds.
fn brute_force(before: &World, after: &World) -> Option<String> {
    let (arguments, pasts) = (before.every_arguments(), before.every_past(after));
    let callers = (0..TOOLS.len()).flat_map(|tool| [(tool, 0), (tool, 1)]);
    let mut calls = callers.flat_map(|caller| pasts.iter().map(move |past| (caller, past)));
    calls.find_map(|((tool, agent), past)| {
        let widens = |arguments: &&Value| {
            let [old, new] = [before, after].map(|world| world.decide(tool, agent, arguments, past).0);
            old != new && rank(new) > rank(old)
        };
        arguments.iter().find(widens).map(|arguments| format!("{} {} {arguments} {past:?}", TOOLS[tool], AGENTS[agent]))
    })
}

#[test]
fn diff_misses_no_widening_and_shows_nearly_all() {
    let (mut real, mut shown, mut harmless, mut proved) = (0, 0, 0, 0);
    for (seed, mut random) in seeds(600) {
        let before = World::random(&mut random);
        let mut after = before.clone();
        (0..1 + random.usize(..3) / 2).for_each(|_| after.disturb_rules(&mut random));
        let (old, new) = (policy(&before.toml()), policy(&after.toml()));
        let (widens, found) = diff(&old, &new);
        let place = || format!("seed {seed}\n{}\n-- became --\n{}", before.toml(), after.toml());
        for example in found.examples.iter().filter(|example| example.given.is_none()) {
            let (tool, arguments) = (example.tool.to_string(), example.args.to_string());
            let call = Call { agent: example.agent.as_str(), ..Call::new(&tool, &arguments) };
            assert_eq!(
                [&old, &new].map(|policy| call.report(policy).decision),
                [example.before, example.after],
                "{}",
                place()
            );
            assert!(example.after > example.before && widens, "{}", place());
        }
        if let Some(call) = brute_force(&before, &after) {
            assert!(widens, "missed {call} at {}", place());
            real += 1;
            shown += usize::from(!found.examples.is_empty());
            if found.examples.is_empty() {
                println!("no example for {call} at {}", place());
            }
        } else if found.examples.is_empty() && old != new {
            harmless += 1;
            proved += usize::from(!widens);
        }
    }
    println!("{shown} of {real} widenings have an example; {proved} of {harmless} harmless changes are proved so");
    assert!(real > 100 && shown * 100 >= real * 95, "{shown} of {real}");
    assert!(proved * 2 > harmless, "{proved} of {harmless}");
}

#[test]
fn diff_misses_no_widening_that_a_tool_gets_through_rules() {
    for (seed, mut random) in seeds(300) {
        let before = World::random(&mut random);
        let mut after = before.clone();
        after.disturb_tools(&mut random);
        if random.bool() {
            after.disturb_rules(&mut random);
        }
        if !diff(&policy(&before.toml()), &policy(&after.toml())).0 {
            assert_eq!(
                brute_force(&before, &after),
                None,
                "seed {seed}\n{}\n-- became --\n{}",
                before.toml(),
                after.toml()
            );
        }
    }
}
