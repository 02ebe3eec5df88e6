//! Expiry, delays and rates, at their exact boundaries; and a clock that is set back.

use crate::common::PASSWORD;
use crate::{Shop, parse};
use permitctl::analysis::Edit;
use permitctl::approval::{Login, Status, TokenText};
use permitctl::error::Result;
use permitctl::model::{Mode, Ruling, Secret, Time};
use permitctl::service::{Answer, Authorization, Call, Commit, ConnectionEdit, Origin, Proof, TokenView, Who};
use std::sync::atomic::Ordering;
use totp_rs::Totp;

const SECOND: i64 = 1_000;
const MINUTE: i64 = 60 * SECOND;
const DAY: i64 = 1_440 * MINUTE;

impl Shop {
    fn call(&mut self, connection: Option<&str>) -> Authorization {
        let connection = connection.map(parse);
        let call = Call {
            tool: &parse("pr.create"),
            arguments: &parse(r#"{"title":"fake-123"}"#),
            agent: None,
            cwd: None,
            relay: None,
            hook: None,
        };
        self.service.authorize(Origin::Person { who: &self.who, connection: connection.as_ref() }, call).unwrap()
    }

    fn ask(&mut self) -> TokenText {
        self.call(None).ticket.unwrap().token
    }

    fn answer(&mut self, token: &TokenText, answer: Answer) -> Result<()> {
        self.service.answer(&self.who, std::slice::from_ref(token), &answer, Commit::Now).map(drop)
    }

    fn view(&mut self, token: &TokenText) -> TokenView {
        self.service.inspect(&self.who, token).unwrap()
    }

    fn code(&self, totp: &Totp, steps_from_now: i64) -> String {
        totp.generate((self.time.load(Ordering::SeqCst) / SECOND + 30 * steps_from_now) as u64).to_string()
    }

    fn enrol(&mut self) -> (Totp, Proof) {
        let shown = self.service.begin_enrolment(&self.who, &Secret::new(PASSWORD)).unwrap();
        let proof = self.service.confirm_enrolment(&self.who, &shown.recovery_codes[0]).unwrap();
        (Totp::from_url(shown.authenticator.otpauth_url).unwrap(), proof)
    }

    fn try_code(&mut self, code: &str) -> &'static str {
        self.service.verify_code(&self.who, code).map_or_else(|error| error.code.as_str(), |_| "right")
    }

    fn save(&mut self, round: usize) -> Result<()> {
        let edit = Edit::Set(vec![parse("repo.read")], parse(["off", "ask"][round % 2]));
        self.service.edit(&self.who, &edit, Commit::Now).map(drop)
    }
}

#[test]
fn a_signature_waits_signature_minutes_and_expiry_is_no_denial() {
    let mut shop = Shop::new();
    let token = shop.ask();
    shop.pass(DAY - 1);
    assert_eq!(shop.ask(), token);
    shop.pass(1);
    let view = shop.view(&token);
    assert!(view.ticket.status == Status::Expired && view.message.contains("Repeat the call"));
    assert_eq!(shop.answer(&token, Answer::Approve).unwrap_err().code.as_str(), "expired");
    assert_eq!(shop.answer(&token, Answer::Deny { note: None }).unwrap_err().code.as_str(), "expired");
    assert!(shop.service.open_tokens(&shop.who).unwrap().is_empty());
    assert_ne!(shop.ask(), token);
}

#[test]
fn a_decision_holds_for_link_minutes_from_when_it_is_made() {
    let denial = || Answer::Deny { note: None };
    let cases = [
        (Answer::Approve, -1, Ruling::Execute),
        (Answer::Approve, 0, Ruling::Ask),
        (denial(), -1, Ruling::Refuse),
        (denial(), 0, Ruling::Ask),
    ];
    for (answer, offset, ruling) in cases {
        let mut shop = Shop::new();
        let token = shop.ask();
        shop.pass(DAY - MINUTE);
        shop.answer(&token, answer).unwrap();
        shop.pass(20 * MINUTE + offset);
        assert_eq!(shop.call(None).report.decision, ruling);
    }
}

#[test]
fn a_grant_lasts_link_minutes() {
    for (offset, status, message) in [(-1, Status::Used, "permissions were added"), (0, Status::Expired, "new link")] {
        let mut shop = Shop::new();
        shop.who = Who { proof: shop.enrol().1, ..shop.who };
        let read_only = ConnectionEdit { mode: Some(Mode::ReadOnly), ..ConnectionEdit::default() };
        shop.service.connect(&shop.who, &parse("laptop"), &read_only, Commit::Now).unwrap();
        shop.service.configure(&shop.who, "link_minutes", "5", Commit::Now).unwrap();
        let token = shop.call(Some("laptop")).ticket.unwrap().token;
        shop.pass(5 * MINUTE + offset);
        assert_eq!(shop.answer(&token, Answer::Approve).is_ok(), status == Status::Used);
        let view = shop.view(&token);
        assert!(view.ticket.status == status && view.message.contains(message));
    }
}

#[test]
fn arguments_are_erased_a_week_after_the_request_closes() {
    let mut shop = Shop::new();
    let token = shop.ask();
    shop.pass(MINUTE);
    shop.answer(&token, Answer::Deny { note: None }).unwrap();
    shop.pass(7 * DAY - 1);
    assert!(shop.view(&token).arguments.is_some());
    shop.pass(1);
    assert!(shop.view(&token).arguments.is_none());
    shop.save(0).unwrap();
    drop(shop.service);
    assert!(!String::from_utf8_lossy(&std::fs::read(shop.sandbox.store()).unwrap()).contains("fake-123"));
}

#[test]
fn a_code_works_once_within_one_step_and_spends_all_older_ones() {
    let mut shop = Shop::new();
    let (totp, _) = shop.enrol();
    shop.pass(30 * SECOND - 1);
    let tries =
        [(-2, "wrong_code"), (2, "wrong_code"), (-1, "right"), (1, "right"), (1, "wrong_code"), (0, "wrong_code")];
    for (steps, result) in tries {
        assert_eq!(shop.try_code(&shop.code(&totp, steps)), result, "{steps}");
    }
    shop.pass(1);
    assert_eq!(shop.try_code(&shop.code(&totp, 1)), "right");
}

#[test]
fn the_delay_starts_after_five_wrong_codes_and_grows_to_15_minutes() {
    let mut shop = Shop::new();
    let (totp, _) = shop.enrol();
    for _ in 0..5 {
        assert_eq!(shop.try_code("wrong"), "wrong_code");
    }
    for seconds in [30, 60, 120, 240, 480, 900, 900] {
        shop.pass(seconds * SECOND - 1);
        assert_eq!(shop.try_code(&shop.code(&totp, 0)), "too_many_tries");
        shop.pass(1);
        assert_eq!(shop.try_code("wrong"), "wrong_code");
    }
    shop.pass(15 * MINUTE);
    assert_eq!(
        [shop.try_code(&shop.code(&totp, 0)), shop.try_code("wrong"), shop.try_code("wrong")],
        ["right", "wrong_code", "wrong_code"]
    );
}

#[test]
fn the_thirty_saves_are_counted_over_any_sixty_seconds() {
    let mut shop = Shop::new();
    for round in 0..30 {
        shop.save(round).unwrap();
        shop.pass(SECOND);
    }
    assert!(shop.save(0).unwrap_err().to_string().contains("in 30 seconds"));
    shop.pass(30 * SECOND - 1);
    assert_eq!(shop.save(0).unwrap_err().code.as_str(), "rate_limited");
    shop.pass(1);
    shop.save(0).unwrap();
    assert_eq!(shop.save(1).unwrap_err().code.as_str(), "rate_limited");
}

#[test]
fn a_clock_set_back_brings_nothing_expired_or_used_back_to_life() {
    for back in [SECOND, 30 * SECOND, 10 * MINUTE, 400 * DAY] {
        let mut shop = Shop::new();
        let used = shop.ask();
        shop.answer(&used, Answer::Approve).unwrap();
        assert_eq!(shop.call(None).report.decision, Ruling::Execute);
        let expired = shop.ask();
        shop.answer(&expired, Answer::Approve).unwrap();
        shop.pass(20 * MINUTE);
        assert_eq!(shop.view(&expired).ticket.status, Status::Expired);
        shop.pass(-back);
        assert_eq!(shop.view(&expired).ticket.status, Status::Expired);
        assert_eq!(shop.call(None).report.decision, Ruling::Ask);
        assert_eq!(
            [shop.view(&used).ticket.status, shop.view(&expired).ticket.status],
            [Status::Used, Status::Expired]
        );
        assert!(shop.service.verify_history(&shop.who, None).unwrap().ok);
    }
}

#[test]
fn a_request_that_any_listing_has_found_expired_stays_expired() {
    for lists_closed_ones in [true, false] {
        let mut shop = Shop::new();
        let token = shop.ask();
        shop.pass(1441 * 60 * SECOND);
        match lists_closed_ones {
            true => {
                assert_eq!(shop.service.recent_tokens(&shop.who, None, 9).unwrap()[0].ticket.status, Status::Expired)
            }
            false => assert!(shop.service.open_tokens(&shop.who).unwrap().is_empty()),
        }
        shop.pass(-600 * 60 * SECOND);
        assert!(shop.answer(&token, Answer::Approve).is_err());
        assert_eq!(shop.view(&token).ticket.status, Status::Expired);
    }
}

#[test]
fn a_clock_that_ran_far_ahead_closes_what_is_open_and_leaves_the_store_usable() {
    let mut shop = Shop::new();
    shop.pass(400 * DAY);
    (0..30).for_each(|round| shop.save(round).unwrap());
    let token = shop.ask();
    shop.pass(-400 * DAY);
    assert_eq!(shop.answer(&token, Answer::Approve).unwrap_err().code.as_str(), "expired");
    assert!(shop.view(&token).note.unwrap().contains("clock was set back"));
    shop.save(0).unwrap();
    let token = shop.ask();
    shop.answer(&token, Answer::Approve).unwrap();
    assert_eq!(shop.call(None).report.decision, Ruling::Execute);
}

#[test]
fn codes_are_those_of_rfc_6238() {
    let mut login = Login::new(String::new(), *b"12345678901234567890");
    // Appendix B, whose codes have two more digits in front.
    for (seconds, code) in
        [(59, "287082"), (1_111_111_109, "081804"), (1_234_567_890, "005924"), (20_000_000_000, "353130")]
    {
        assert_eq!([(); 2].map(|()| login.spend(code, Time(seconds * SECOND)).unwrap()), [true, false], "{seconds}");
    }
}
