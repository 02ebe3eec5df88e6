//! A gateway's calls: what they keep from one to the next never hides a change.

use crate::common::PASSWORD;
use crate::{Shop, parse};
use permitctl::analysis::Edit;
use permitctl::model::{Digest, Mode, Ruling, Secret};
use permitctl::service::gateway::{Ending, Outcome, Relayed, Ruled, Running};
use permitctl::service::{Commit, ConnectionEdit};
use permitctl::store::Durability;
use std::sync::Arc;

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
        let running = Running {
            server: config.server(&tool.connector).unwrap().into(),
            definition: config.tool(&tool.connector, &tool.name).unwrap().reported.unwrap(),
        };
        let seat = self.service.seat(&self.who, &parse("laptop")).unwrap();
        Relayed { seat, key: None, tool, arguments: Arc::new(parse("{}")), running: Some(running), token: None }
    }

    fn relay(&mut self, call: &Relayed) -> Ruling {
        match self
            .service
            .guard_relayed("account", &mut [], [call].into_iter(), Durability::KilledProcess)
            .unwrap()
            .remove(0)
        {
            Ok(Ruled::Decided(guarded)) => guarded.report.decision,
            _ => panic!("it was not decided"),
        }
    }
}

#[test]
fn a_change_holds_from_the_next_call_however_it_is_written() {
    let mut shop = Shop::new();
    let call = shop.relayed();
    assert_eq!([shop.relay(&call), shop.relay(&call)], [Ruling::Execute; 2]);

    shop.sandbox.ok("set mcp:s:look off");
    assert_eq!(shop.relay(&call), Ruling::Refuse, "by another process");

    shop.service.edit(&shop.who, &Edit::Reset(vec![call.tool.clone().into()]), Commit::Now).unwrap();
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
    let calls = [&renewed, &call].into_iter();
    let ruled = shop.service.guard_relayed("account", &mut [], calls, Durability::KilledProcess).unwrap();
    assert_eq!(
        Vec::from_iter(ruled.into_iter().map(|ruled| ruled.err().map(|error| error.code.as_str()))),
        [None, Some("disconnected")]
    );
}

#[test]
fn outcomes_share_a_commit_with_later_calls() {
    let mut shop = Shop::new();
    let call = shop.relayed();
    let mut commit = |ended: &mut [Outcome]| {
        shop.service.guard_relayed("account", ended, [&call; 2].into_iter(), Durability::KilledProcess).unwrap()
    };
    let Ok(Ruled::Decided(guarded)) = commit(&mut []).remove(0) else { panic!("it was not decided") };
    let (number, event) = guarded.record.unwrap();
    commit(&mut [Outcome { project: call.seat.project, event, outcome: Ending::Ok, reason: None, call: number }]);

    let rows = shop.sandbox.json("history --limit 5");
    let rows = rows.as_array().unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["event"])), ["call", "call", "outcome", "call", "call"]);
    assert_eq!((&rows[2]["call"], &rows[2]["outcome"]), (&number.into(), &"ok".into()));
    assert!(shop.service.verify_history(&shop.who, None).unwrap().ok);
}

#[test]
fn only_a_call_that_runs_takes_the_short_way_into_history() {
    let mut shop = Shop::new();
    let call = shop.relayed();
    let unfiled_after = |shop: &mut Shop| -> (Ruling, u32) {
        let count = "SELECT count(*) FROM unfiled_history";
        (shop.relay(&call), shop.sandbox.db().query_row(count, [], |row| row.get(0)).unwrap())
    };
    assert_eq!(unfiled_after(&mut shop), (Ruling::Execute, 1));
    shop.sandbox.ok("set mcp:s:look off");
    assert_eq!(unfiled_after(&mut shop), (Ruling::Refuse, 0));
}
