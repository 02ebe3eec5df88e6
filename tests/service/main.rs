//! The service on a real store, for what needs the time passed in or many quick rounds.
//! `PERMITCTL_TEST_SCALE` multiplies the rounds of the seeded tests.

#[path = "../common/mod.rs"]
mod common;

mod clock;
mod fuzz;
mod model;
mod properties;
mod relay;

use common::Sandbox;
use permitctl::model::Time;
use permitctl::service::{Service, Who};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

/// A project whose clock moves only when told to.
struct Shop {
    sandbox: Sandbox,
    service: Service,
    who: Who,
    time: Arc<AtomicI64>,
}

impl Shop {
    fn new() -> Self {
        let sandbox = Sandbox::empty();
        // The start of a 30-second step.
        let time = Arc::new(AtomicI64::new(Time::now().0 / 30_000 * 30_000));
        let clock = time.clone();
        let mut service =
            Service::create(&sandbox.store()).unwrap().with_clock(move || Time(clock.load(Ordering::SeqCst)));
        let who = Who::on_account(permitctl::os::account());
        service.init(&who, &parse("shop"), Some(&parse("alice")), permitctl::service::Commit::Now).unwrap();
        Self { sandbox, service, who, time }
    }

    fn pass(&self, milliseconds: i64) {
        self.time.fetch_add(milliseconds, Ordering::SeqCst);
    }
}

#[track_caller]
fn parse<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn seeds(rounds: u64) -> impl Iterator<Item = (u64, fastrand::Rng)> {
    let scale = std::env::var("PERMITCTL_TEST_SCALE").map_or(1, |scale| parse(&scale));
    (0..rounds * scale).map(|seed| (seed, fastrand::Rng::with_seed(seed)))
}
