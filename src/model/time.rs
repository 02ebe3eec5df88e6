//! A moment, in milliseconds since 1970 (UTC).

use super::text::{counted, quoted};
use crate::error::{Code, Error, Result};
use jiff::{Span, Timestamp, civil, tz::TimeZone};
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub struct Time(pub i64);

impl Time {
    pub fn now() -> Self {
        Self(Timestamp::now().as_millisecond())
    }

    #[must_use]
    pub fn plus_seconds(self, seconds: i64) -> Self {
        Self(self.0.saturating_add(seconds.saturating_mul(1000)))
    }

    #[must_use]
    pub fn plus_minutes(self, minutes: u32) -> Self {
        self.plus_seconds(i64::from(minutes) * 60)
    }

    /// Rounded up, so that waiting this long is enough.
    pub fn seconds_until(self, later: Self) -> u64 {
        u64::try_from(later.0.saturating_sub(self.0)).unwrap_or(0).div_ceil(1000)
    }

    /// "in 20 minutes", "3 hours ago".
    pub fn relative_to(self, now: Self) -> String {
        let seconds = usize::try_from(self.0.abs_diff(now.0) / 1000).unwrap_or(usize::MAX / 2);
        let (size, unit) = match seconds {
            0..90 => (1, "second"),
            90..5_400 => (60, "minute"),
            5_400..172_800 => (3_600, "hour"),
            _ => (86_400, "day"),
        };
        let span = counted((seconds + size / 2) / size, unit);
        if self > now { format!("in {span}") } else { format!("{span} ago") }
    }

    /// Reads an instant, a date or time in UTC, `now`, or a span before `now` such as `90m` or `30d`.
    pub fn parse(text: &str, now: Self) -> Result<Self> {
        let text = text.trim();
        let instant = || text.parse::<Timestamp>().ok();
        let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>().ok()?).ok();
        let ago = || {
            let span = if text == "now" { Span::new() } else { text.parse::<Span>().ok()?.abs() };
            let now = Timestamp::from_millisecond(now.0).ok()?.to_zoned_datetime(TimeZone::UTC);
            Some(now.checked_sub(span).ok()?.timestamp())
        };
        let found = instant().or_else(in_utc).or_else(ago).ok_or_else(|| {
            Error::input(Code::InvalidTime, format!("{} is not a time", quoted(text)))
                .hint("write a span such as 90m or 30d, a date such as 2027-01-31 (UTC), or 2027-01-31T09:00:00+01:00")
        })?;
        Ok(Self(found.as_millisecond()))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Timestamp::from_second(self.0.div_euclid(1000)).unwrap_or(Timestamp::MAX).fmt(f)
    }
}

impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
