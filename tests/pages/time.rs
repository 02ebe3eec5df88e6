//! What depends on the clock, through the service that the pages call.

use crate::client::Site;
use crate::common::PASSWORD;
use permitctl::approval::TokenText;
use permitctl::model::{Secret, Time};
use permitctl::service::pages::Credentials;
use permitctl::service::{Answer, Service};

const HOUR: i64 = 3600;

/// The store, with a clock that is so many seconds off.
fn at(site: &Site, seconds: i64) -> Service {
    Service::open(&site.sandbox.store()).unwrap().with_clock(move || Time::now().plus_seconds(seconds))
}

fn sign_in(site: &Site, opened_for: Option<TokenText>) -> Secret {
    let given = Credentials { name: "alice", password: Secret::new(PASSWORD), code: &site.alice.code() };
    at(site, 0).sign_in("tester", &given, opened_for).unwrap()
}

fn invite(site: &Site) -> Secret {
    Secret::new(site.sandbox.json("member invite ed")["inviteUrl"].as_str().unwrap().rsplit('/').next().unwrap())
}

#[test]
fn a_session_lasts_twelve_hours_and_does_not_come_back() {
    let site = Site::new("changes");
    let secret = sign_in(&site, None);
    let holds = |seconds| at(&site, seconds).session("tester", &secret).unwrap().is_some();
    assert_eq!([12 * HOUR - 30, 12 * HOUR, 12 * HOUR - 30, 0].map(holds), [true, false, false, false]);
}

#[test]
fn an_invitation_lasts_a_day_and_does_not_come_back() {
    let site = Site::new("changes");
    let link = invite(&site);
    let holds = |seconds| at(&site, seconds).invitation(&link, &Secret::new("a browser")).is_ok();
    assert_eq!([24 * HOUR - 30, 24 * HOUR, 24 * HOUR - 30, 0].map(holds), [true, false, false, false]);
}

#[test]
fn a_clock_set_back_ends_sessions_and_invitations() {
    let site = Site::new("changes");
    let (secret, link) = (sign_in(&site, None), invite(&site));
    assert!(at(&site, -10).session("tester", &secret).unwrap().is_some(), "a small correction ends nothing");
    assert!(at(&site, -HOUR).session("tester", &secret).unwrap().is_none());
    assert!(at(&site, 0).invitation(&link, &Secret::new("a browser")).is_err());
}

#[test]
fn the_code_of_a_sign_in_covers_its_request_for_five_minutes() {
    for (seconds, error) in [(270, None), (300, Some("code_required"))] {
        let site = Site::new("read-only");
        let token: TokenText = site.ask("pr.create --connection laptop").parse().unwrap();
        let secret = sign_in(&site, Some(token.clone()));
        let mut later = at(&site, seconds);
        let session = later.session("tester", &secret).unwrap().unwrap();
        assert_eq!(
            later.answer_in(&session, &token, &Answer::Approve, "").err().map(|error| error.code.as_str()),
            error
        );
    }
}

#[test]
fn the_delay_grows_alike_for_a_known_and_an_unknown_name() {
    let site = Site::new("changes");
    let start = Time::now().plus_seconds(HOUR);
    let answers = [0, 0, 0, 0, 0, 29, 30, 89, 90].map(|seconds| {
        let mut service = Service::open(&site.sandbox.store()).unwrap().with_clock(move || start.plus_seconds(seconds));
        let [known, unknown] = ["alice", "nobody"].map(|name| {
            let given = Credentials { name, password: Secret::new("a wrong password"), code: "" };
            service.sign_in("tester", &given, None).unwrap_err()
        });
        assert_eq!(known, unknown);
        known.code.as_str() == "too_many_tries"
    });
    assert_eq!(answers, [false, false, false, false, false, true, false, true, false]);
}
