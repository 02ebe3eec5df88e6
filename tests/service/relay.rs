//! A gateway's calls, as the service decides and records them.

use crate::common::PASSWORD;
use crate::{Shop, parse};
use permitctl::analysis::Edit;
use permitctl::error::Result;
use permitctl::model::{Digest, Mode, Ruling, Secret, ToolRef};
use permitctl::service::{Authorized, Call, Commit, ConnectionEdit, ConnectionRef, Ending, Origin, Outcome, Relay};

#[derive(Clone)]
struct Relayed {
    connection: ConnectionRef,
    key: Option<Digest>,
    tool: ToolRef,
    relay: Relay,
}

impl Shop {
    /// A call that is allowed for now.
    fn relayed(&mut self) -> Relayed {
        self.sandbox.server("s", &["look"]);
        self.sandbox.ok("classify mcp:s:look --level read");
        let shown = self.service.begin_enrolment(&self.who, &Secret::new(PASSWORD)).unwrap();
        self.who.proof = self.service.confirm_enrolment(&self.who, &shown.recovery_codes[0]).unwrap();
        let edit = ConnectionEdit { mode: Some(Mode::ReadOnly), ..ConnectionEdit::default() };
        self.service.connect(&self.who, &parse("laptop"), &edit, Commit::Now).unwrap();
        let (config, tool) = (self.service.config(&self.who).unwrap(), parse::<permitctl::model::ToolId>("mcp:s:look"));
        let definition = config.tool(&tool.connector, &tool.name).unwrap().reported.unwrap();
        let relay = Relay { running: Some((config.server(&tool.connector).unwrap().into(), definition)), token: None };
        let connection = self.service.connection_named(&self.who, &parse("laptop")).unwrap();
        Relayed { connection, key: None, tool: tool.into(), relay }
    }

    fn commit(&mut self, calls: &[&Relayed], outcomes: &[Outcome]) -> Vec<Result<Authorized>> {
        let arguments = parse("{}");
        let calls = calls.iter().map(|Relayed { connection, key, tool, relay }| {
            let origin = Origin::Assistant { connection: *connection, key: *key, account: "account" };
            (origin, Call { tool, arguments: &arguments, agent: None, cwd: None, relay: Some(relay), hook: None })
        });
        self.service.authorize_all(&Vec::from_iter(calls), outcomes).unwrap()
    }

    fn relay(&mut self, call: &Relayed) -> Ruling {
        let Ok(Authorized::Decided(decided)) = self.commit(&[call], &[]).remove(0) else {
            panic!("it was not decided")
        };
        decided.report.decision
    }
}

#[test]
fn a_change_holds_from_the_next_call_however_it_is_written() {
    let mut shop = Shop::new();
    let call = shop.relayed();
    assert_eq!([shop.relay(&call), shop.relay(&call)], [Ruling::Execute; 2]);

    shop.sandbox.ok("set mcp:s:look off");
    assert_eq!(shop.relay(&call), Ruling::Refuse, "by another process");

    shop.service.edit(&shop.who, &Edit::Reset(vec![call.tool.clone()]), Commit::Now).unwrap();
    assert_eq!(shop.relay(&call), Ruling::Execute, "through the same connection");

    shop.sandbox.db().execute("DELETE FROM grants", []).unwrap();
    assert_eq!(shop.relay(&call), Ruling::PermissionRequired, "with no help from permitctl");
    assert!(shop.service.verify_history(&shop.who, None).unwrap().ok);
}

#[test]
fn a_call_is_decided_only_while_its_key_is_the_connections() {
    let mut shop = Shop::new();
    let mut call = shop.relayed();
    let rotate = |shop: &Shop| shop.sandbox.json("connection rotate laptop")["key"].as_str().unwrap().to_owned();
    call.key = Some(Digest::of(rotate(&shop).as_bytes()));
    assert_eq!(shop.relay(&call), Ruling::Execute);

    let renewed = Relayed { key: Some(Digest::of(rotate(&shop).as_bytes())), ..call.clone() };
    let ruled = shop.commit(&[&renewed, &call], &[]);
    assert_eq!(
        Vec::from_iter(ruled.into_iter().map(|ruled| ruled.err().map(|error| error.code.as_str()))),
        [None, Some("disconnected")]
    );
}

#[test]
fn outcomes_share_a_commit_with_later_calls() {
    let mut shop = Shop::new();
    let call = shop.relayed();
    let Ok(Authorized::Decided(decided)) = shop.commit(&[&call; 2], &[]).remove(0) else {
        panic!("it was not decided")
    };
    let allowed = decided.allowed.unwrap();
    let number = allowed.seq;
    shop.commit(&[&call; 2], &[Outcome { call: allowed, ending: Ending::Ok, reason: None }]);

    let rows = shop.sandbox.json("history --limit 5");
    let rows = rows.as_array().unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["event"])), ["call", "call", "outcome", "call", "call"]);
    assert_eq!((&rows[2]["call"], &rows[2]["outcome"]), (&number.into(), &"ok".into()));
    assert!(shop.service.verify_history(&shop.who, None).unwrap().ok);
}

#[test]
fn rows_that_an_earlier_release_left_unfiled_join_the_chain() {
    let sandbox = crate::common::Sandbox::empty();
    let open = |name: &str| {
        sandbox.write(name, include_bytes!("../fixtures/schema-6/store.db"));
        rusqlite::Connection::open(sandbox.path(name)).unwrap()
    };
    drop(open("filed.db"));
    // This is how that release left its last two rows after a gateway was killed.
    let unfile = "INSERT INTO unfiled_history SELECT * FROM history WHERE id >> 40 = 1 ORDER BY id DESC LIMIT 2;
        DELETE FROM history WHERE id IN (SELECT id FROM unfiled_history);
        UPDATE projects SET head_seq = head_seq - 2,
            head_hash = (SELECT hash FROM history WHERE id >> 40 = 1 ORDER BY id DESC LIMIT 1) WHERE id = 1";
    open("unfiled.db").execute_batch(unfile).unwrap();
    for line in ["history --limit 1000", "history verify"] {
        let [filed, unfiled] =
            ["filed", "unfiled"].map(|name| sandbox.json(&format!("--store {name}.db --as alice {line}")));
        assert_eq!(filed, unfiled);
    }
    let db = rusqlite::Connection::open(sandbox.path("unfiled.db")).unwrap();
    db.execute("DELETE FROM history WHERE id = (SELECT max(id) FROM history WHERE id >> 40 = 1)", []).unwrap();
    sandbox.run("--store unfiled.db --as alice history verify").exits(1);
}
