//! A length of time, as a rule writes it.

use super::text::quoted;
use crate::error::{Code, Error, Result};
use std::{fmt, str::FromStr};

const UNITS: [(char, u32); 4] = [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)];
const LONGEST_DAYS: u32 = 366;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period {
    seconds: u32,
}

impl Period {
    pub const LONGEST: Self = Self { seconds: LONGEST_DAYS * 86_400 };

    pub fn seconds(self) -> i64 {
        self.seconds.into()
    }
}

impl FromStr for Period {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        let span = text.trim().to_ascii_lowercase().parse::<jiff::Span>().ok();
        let length = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
        let seconds =
            length.filter(|length| length.subsec_nanos() == 0).and_then(|length| length.as_secs().try_into().ok());
        let seconds = seconds.filter(|seconds| (1..=Self::LONGEST.seconds).contains(seconds)).ok_or_else(|| {
            Error::input(
                Code::InvalidTime,
                format!("{} is not a period from 1 second to {LONGEST_DAYS} days", quoted(text)),
            )
            .hint("write it like 30s, 15m, 1h or 7d")
        })?;
        Ok(Self { seconds })
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, size) = UNITS.into_iter().find(|(_, size)| self.seconds.is_multiple_of(*size)).unwrap_or(('s', 1));
        write!(f, "{}{unit}", self.seconds / size)
    }
}
