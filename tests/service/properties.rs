//! Seeded properties of the guard, the store, the file and `diff`.

use crate::common::PASSWORD;
use crate::model::{AGENTS, World, id, random_scopes, read};
use crate::{Shop, parse, seeds};
use permitctl::analysis::{Diff, Edit, Proposal, changes, compare};
use permitctl::config::Config;
use permitctl::credentials::ServerSetup;
use permitctl::guard::{ImaginaryMachine, Resolver};
use permitctl::model::{ScopeName, Secret, ToolId, ToolList};
use permitctl::policy_file::{Depth, print};
use permitctl::service::gateway::{Offer, lists_differ};
use permitctl::service::{ApplyOptions, Commit, ConnectionAccess, ConnectionEdit, Query, Saved, Simulated, simulate};
use serde_json::{json, value::RawValue};
use std::sync::Arc;

const FORCED: ApplyOptions = ApplyOptions { merge: false, force: true };

fn query(action: (&str, &str), agent: usize, connected: bool) -> Query {
    Query {
        tool: parse(&id(action)),
        agent: Some(parse(AGENTS[agent])),
        autonomy: None,
        connection: connected.then(|| parse("laptop")),
        arguments: None,
    }
}

fn in_words(Simulated { case, .. }: &Simulated) -> String {
    let report = case.report(case.decide());
    format!("{} {} {}", report.decision, report.step, report.signer.map_or("-", |signer| signer.as_str()))
}

fn from_file(policy: &Config, action: (&str, &str), agent: usize, scopes: Option<&[String]>) -> String {
    let usable = scopes.map(|scopes| Arc::new(scopes.iter().map(|scope| parse(scope)).collect()));
    let assistant =
        usable.map(|usable| ConnectionAccess { name: parse("laptop"), project: parse("shop"), agent: None, usable });
    simulate(
        &Resolver::new(policy),
        &query(action, agent, false),
        assistant.as_ref(),
        &[],
        &ImaginaryMachine,
        |_| Ok(Default::default()),
        in_words,
    )
    .unwrap()
}

/// How near a decision of the model is to `execute`.
fn nearness(decision: &str) -> usize {
    let (ruling, signer) = (decision.split(' ').next().unwrap(), decision.rsplit(' ').next().unwrap());
    let order = [("refuse", "-"), ("permission_required", "-"), ("ask", "owner"), ("ask", "editor"), ("execute", "-")];
    order.iter().position(|known| *known == (ruling, signer)).unwrap()
}

/// With a letter too many or too few, and perhaps in another connector, bare or behind a prefix.
fn mistyped((connector, name): (&str, &str), random: &mut fastrand::Rng) -> String {
    let name = random.choice([format!("{name}x"), name[1..].to_owned(), format!("server__{name}")]).unwrap();
    random.choice([id((connector, &name)), id(("slack", &name)), name]).unwrap()
}

fn random_edit(world: &World, seed: u64, random: &mut fastrand::Rng) -> Edit {
    let (action, other) = (random.choice(world.actions()).unwrap(), random.choice(world.actions()).unwrap());
    let (tool, state) = (parse(&id(action)), parse(random.choice(["off", "ask", "allow"]).unwrap()));
    let section = parse(random.choice(["read", "write", "critical", "unclassified"]).unwrap());
    let connector = parse::<ToolId>(&id(action)).connector;
    match random.u8(..16) {
        0 => Edit::Set(vec![tool, parse(&id(other))], state),
        1 => Edit::Reset(vec![tool]),
        2 => Edit::Section(connector, section, state),
        3 => Edit::ResetConnector(connector),
        4 => Edit::Classify(vec![(tool, section)]),
        5 | 6 => Edit::Agent {
            name: parse(random.choice(["default", "new", AGENTS[1]]).unwrap()),
            new: random.bool(),
            autonomy: Some(parse("autonomous")),
            forbid: random.bool().then(|| parse(&id(other))).into_iter().collect(),
            unforbid: Vec::new(),
        },
        7 => Edit::RemoveAgent(parse(random.choice(AGENTS).unwrap())),
        8 | 9 => {
            let tools: Vec<_> = [action.1, other.1].map(|name| json!({ "name": name, "title": seed })).into();
            let list = ToolList::parse(&json!({ "tools": tools }).to_string()).ok();
            match connector.is_server() {
                true => Edit::UpdateServer { id: connector, server: None, list, accept: random.bool() },
                false => Edit::AddServer { id: parse("mcp:new"), server: ServerSetup::default(), list },
            }
        }
        10 => Edit::RemoveServer(connector),
        11 | 12 => {
            let forbid = [other.1.to_owned(), format!("*{}", &other.1[1..]), format!("{}/*", other.0), "*.none".into()];
            let forbid = vec![parse(&random.choice(forbid).unwrap())];
            Edit::Agent { name: parse("default"), new: false, autonomy: None, forbid, unforbid: Vec::new() }
        }
        13 | 14 => Edit::Reset(vec![tool, parse(&mistyped(other, random))]),
        _ => Edit::Link { tools: vec![tool], like: parse(&id(other)) },
    }
}

fn cases(world: &World) -> impl Iterator<Item = ((&'static str, &'static str), usize)> + use<> {
    world.actions().into_iter().flat_map(|action| (0..AGENTS.len()).map(move |agent| (action, agent)))
}

impl Shop {
    fn apply(&mut self, proposal: &Proposal, commit: Commit) -> Saved {
        // Keeps clear of the limit on saves.
        self.pass(5_000);
        self.service.apply(&self.who, proposal, FORCED, commit).unwrap()
    }

    fn connect_laptop(&mut self) {
        let shown = self.service.begin_enrolment(&self.who, &Secret::new(PASSWORD)).unwrap();
        self.who.proof = self.service.confirm_enrolment(&self.who, &shown.recovery_codes[0]).unwrap();
        self.service.connect(&self.who, &parse("laptop"), &ConnectionEdit::default(), Commit::Now).unwrap();
    }

    fn grant_just(&mut self, scopes: &[String]) {
        let add: Vec<ScopeName> = scopes.iter().map(|scope| parse(scope)).collect();
        let granted = self.service.connection(&self.who, &parse("laptop")).unwrap().scopes;
        let edit = ConnectionEdit {
            remove: granted.iter().filter(|scope| !add.contains(scope)).cloned().collect(),
            add,
            ..ConnectionEdit::default()
        };
        self.service.edit_connection(&self.who, &parse("laptop"), &edit, Commit::Now).unwrap();
    }

    fn stored(&mut self) -> Config {
        self.service.config(&self.who).unwrap()
    }
}

#[test]
fn the_guard_agrees_with_the_model() {
    let mut seen = std::collections::BTreeSet::new();
    for (seed, mut random) in seeds(150) {
        let world = World::random(&mut random);
        let policy = world.proposal().config;
        let scopes = random_scopes(&mut random);
        for (action, agent) in cases(&world) {
            for scopes in [None, Some(scopes.as_slice())] {
                let expected = world.decide(action, agent, scopes);
                assert_eq!(from_file(&policy, action, agent, scopes), expected, "seed {seed}: {action:?} for {agent}");
                seen.insert(expected);
            }
        }
    }
    assert_eq!(seen.len(), 10, "every row and signer is reached: {seen:?}");
}

#[test]
fn the_store_decides_as_the_file_does_from_only_the_rows_that_it_reads() {
    let mut shop = Shop::new();
    shop.connect_laptop();
    for (seed, mut random) in seeds(25) {
        let mut world = World::random(&mut random);
        world.disturb(&mut random);
        shop.apply(&world.proposal(), Commit::Now);
        let scopes = random_scopes(&mut random);
        shop.grant_just(&scopes);
        for (action, agent) in cases(&world) {
            for scopes in [None, Some(scopes.as_slice())] {
                let stored = shop
                    .service
                    .simulate(&shop.who, &query(action, agent, scopes.is_some()), &ImaginaryMachine, in_words)
                    .unwrap();
                assert_eq!(stored, world.decide(action, agent, scopes), "seed {seed}: {action:?} for {agent}");
            }
        }
    }
}

#[test]
fn export_then_apply_changes_nothing_and_on_an_empty_project_decides_alike() {
    let mut shop = Shop::new();
    for (seed, mut random) in seeds(25) {
        let world = World::random(&mut random);
        shop.apply(&world.proposal(), Commit::Now);
        let exported = print(&shop.stored());
        assert_eq!(shop.apply(&read(&exported, Depth::Errors), Commit::Now).changes, [], "seed {seed}");
        let mut empty = Shop::new();
        empty.apply(&read(&exported, Depth::Errors), Commit::Now);
        let copy = empty.stored();
        assert_eq!(print(&copy), exported, "seed {seed}");
        for (action, agent) in cases(&world) {
            assert_eq!(from_file(&copy, action, agent, None), world.decide(action, agent, None), "seed {seed}");
        }
    }
}

#[test]
fn a_dry_run_equals_the_save_and_the_store_keeps_just_what_the_edit_made() {
    let mut shop = Shop::new();
    for (seed, mut random) in seeds(30) {
        let world = World::random(&mut random);
        let planned = shop.apply(&world.proposal(), Commit::DryRun);
        assert_eq!(shop.apply(&world.proposal(), Commit::Now), planned, "seed {seed}");
        for _ in 0..18 {
            let edit = random_edit(&world, seed, &mut random);
            let before = shop.stored();
            let planned = shop.service.edit(&shop.who, &edit, Commit::DryRun);
            assert_eq!(shop.stored(), before);
            shop.pass(5_000);
            assert_eq!(shop.service.edit(&shop.who, &edit, Commit::Now), planned, "seed {seed}: {edit:?}");
            let whole = edit.apply(&before);
            assert_eq!(
                planned,
                whole.clone().map(|(after, notes)| Saved::new(changes(&before, &after), notes)),
                "seed {seed}: {edit:?}"
            );
            let stored = shop.stored();
            assert_eq!(stored, whole.map_or(before, |(after, _)| after), "seed {seed}: {edit:?}");
        }
    }
}

#[test]
fn a_kept_list_is_what_asking_about_each_tool_gives_and_is_said_to_differ_just_when_it_does() {
    let mut shop = Shop::new();
    shop.connect_laptop();
    let connection = shop.service.connection_named(&shop.who, &parse("laptop")).unwrap();
    let mut roster = Arc::default();
    let mut look = |shop: &mut Shop| {
        let (stored, mut list, mut kept) = (shop.stored(), Vec::new(), Vec::new());
        let note = |_: &ToolId, wire: &str, json: &RawValue| {
            kept.push((wire.to_owned(), json.to_string()));
            true
        };
        shop.service.list(connection, Arc::clone(&roster), None, note).unwrap();
        for tool in Resolver::new(&stored).ids().filter(|tool| tool.connector.is_server()) {
            let show = |offer: &Offer| {
                Ok(offer.definition()?.filter(|_| offer.is_listed()).map(|json| (offer.wire.into(), json.to_string())))
            };
            list.extend(shop.service.offer(connection, &tool, show).unwrap().flatten());
        }
        assert_eq!(kept, list);
        let view = shop.service.view(connection, &mut roster).unwrap();
        (roster.clone(), view, list)
    };
    let (mut old, mut answers) = (look(&mut shop), [0; 2]);
    for (seed, mut random) in seeds(30) {
        let mut world = World::random(&mut random);
        for step in 0..24 {
            shop.pass(5_000);
            match step % 12 {
                0 | 3 => drop(shop.apply(&world.proposal(), Commit::Now)),
                1 | 2 => shop.grant_just(&random_scopes(&mut random)),
                _ => drop(shop.service.edit(&shop.who, &random_edit(&world, seed, &mut random), Commit::Now)),
            }
            world.disturb(&mut random);
            let new = look(&mut shop);
            let differs = lists_differ((&old.0, &old.1), (&new.0, &new.1));
            assert_eq!(differs, old.2 != new.2, "seed {seed}, step {step}");
            assert!(!differs || new.1.revision > old.1.revision, "seed {seed}, step {step}");
            answers[usize::from(differs)] += 1;
            old = new;
        }
    }
    assert!(answers.iter().all(|count| *count > 100), "both answers are given often: {answers:?}");
}

#[test]
fn diff_never_calls_a_change_safe_when_brute_force_finds_one_that_widens() {
    let (mut safe, mut widening) = (0, 0);
    for (seed, mut random) in seeds(600) {
        let old = World::random(&mut random);
        let mut new = old.clone();
        new.disturb(&mut random);
        let [before, after] = [&old, &new].map(|world| world.proposal().config);
        let connections = [(); 2].map(|()| random_scopes(&mut random));
        let grants = connections.each_ref().map(|scopes| scopes.iter().map(|scope| parse(scope)).collect());
        let Diff { widens, decisions: listed, .. } = compare(&before, &after, &grants);
        assert!(widens || new.roles_with_scope() <= old.roles_with_scope(), "seed {seed}");
        for (action, agent) in cases(&old).chain(cases(&new)) {
            let moved = |scopes| [&old, &new].map(|world| nearness(&world.decide(action, agent, scopes)));
            for [was, is] in connections.iter().map(|scopes| moved(Some(scopes))).chain([moved(None)]) {
                assert!(is <= was || widens, "seed {seed}: {action:?} for {agent}");
            }
            if action.0 != "app" && old.knows(action) && new.knows(action) {
                let [was, is] = moved(None);
                let names = |name: &permitctl::model::Name| ["*", AGENTS[agent]].contains(&name.as_str());
                let row = listed.iter().find(|row| row.tool == parse(&id(action)) && row.agents.iter().any(names));
                assert_eq!(
                    row.map(|row| row.widens),
                    (was != is).then_some(is > was),
                    "seed {seed}: {action:?} for {agent}"
                );
            }
        }
        *(if widens { &mut widening } else { &mut safe }) += 1;
    }
    assert!(safe > 100 && widening > 100, "both answers are given often: {safe} and {widening}");
}

#[test]
fn a_merge_changes_just_what_its_file_says_and_is_marked_when_that_widens() {
    let mut shop = Shop::new();
    for (seed, mut random) in seeds(25) {
        let old = World::random(&mut random);
        shop.apply(&old.proposal(), Commit::Now);
        let mut new = old.clone();
        let fragment = new.disturb_by_merge(&mut random);
        let saved = shop.service.apply(&shop.who, &fragment, ApplyOptions { merge: true, force: false }, Commit::Now);
        let (widens, stored) = (saved.unwrap().widens, shop.stored());
        for (action, agent) in cases(&new) {
            let [was, is] = [&old, &new].map(|world| world.decide(action, agent, None));
            assert_eq!(from_file(&stored, action, agent, None), is, "seed {seed}: {action:?} for {agent}");
            assert!(widens || nearness(&is) <= nearness(&was), "seed {seed}: {action:?} for {agent}");
        }
    }
}

#[test]
fn applying_the_old_file_never_loosens_a_decision_that_a_command_tightened() {
    let (mut shop, mut refused) = (Shop::new(), 0);
    for (seed, mut random) in seeds(60) {
        let world = World::random(&mut random);
        shop.apply(&world.proposal(), Commit::Now);
        let (before, edit) = (shop.stored(), random_edit(&world, seed, &mut random));
        if matches!(edit, Edit::UpdateServer { .. }) || shop.service.edit(&shop.who, &edit, Commit::Now).is_err() {
            continue;
        }
        if compare(&shop.stored(), &before, &[]).decisions.iter().any(|decision| decision.widens) {
            let applied = shop.service.apply(&shop.who, &world.proposal(), ApplyOptions::default(), Commit::DryRun);
            assert!(applied.is_err_and(|error| error.message.contains("by hand")), "seed {seed}: {edit:?}");
            refused += 1;
        }
    }
    assert!(refused > 5, "{refused}");
}
