//! A limit on failed sign-ins from one address, whichever names they try.

use crate::error::{Code, Error, Result};
use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

const FAILURES: u32 = 20;
const WINDOW: Duration = Duration::from_secs(60);

/// For each address, when its window began and its failures since.
#[derive(Default)]
pub struct Throttle(Mutex<HashMap<IpAddr, (Instant, u32)>>);

impl Throttle {
    pub fn admit(&self, client: IpAddr) -> Result<()> {
        if self.current().get(&network(client)).is_some_and(|(_, failures)| *failures >= FAILURES) {
            return Err(Error::too_many(Code::TooManyTries, "too many wrong tries came from your address")
                .hint("try again in a minute"));
        }
        Ok(())
    }

    pub fn count_failure(&self, client: IpAddr) {
        self.current().entry(network(client)).or_insert((Instant::now(), 0)).1 += 1;
    }

    fn current(&self) -> MutexGuard<'_, HashMap<IpAddr, (Instant, u32)>> {
        let mut windows = crate::os::lock(&self.0);
        windows.retain(|_, (since, _)| since.elapsed() < WINDOW);
        windows
    }
}

/// One IPv6 subscriber has a whole /64.
fn network(client: IpAddr) -> IpAddr {
    match client.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}
