//! An exact decimal number. Amounts of money must never pass through a float.

use bigdecimal::{BigDecimal, Signed, Zero};
use std::{fmt, ops};

/// Arithmetic on longer numbers, or larger exponents, would be slow.
const MOST_DIGITS: usize = 1_000;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Decimal(BigDecimal);

impl Decimal {
    /// Reads a number as JSON writes it, such as `-12.50` or `1e3`.
    ///
    /// Other spellings are refused, because programs disagree about them: some read `010` as eight.
    pub fn parse(text: &str) -> Option<Self> {
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        let is_json = is_digits(whole) && is_digits(fraction) && (whole == "0" || !whole.starts_with('0'));
        let exponent = exponent.parse::<isize>().ok()?.unsigned_abs();
        let read = || text.parse::<i64>().map(Self::from).ok().or_else(|| text.parse().ok().map(Self));
        (is_json && mantissa.len().max(exponent) <= MOST_DIGITS).then(read)?
    }

    /// Reads what `Display` wrote. A sum can be longer than any number that [`Self::parse`] accepts.
    pub fn from_stored(text: &str) -> Option<Self> {
        text.parse().ok().map(Self)
    }

    pub fn is_negative(&self) -> bool {
        self.0.is_negative()
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_zero()
    }

    #[must_use]
    pub fn midpoint(&self, other: &Self) -> Self {
        Self((&self.0 + &other.0).half())
    }
}

impl From<i64> for Decimal {
    fn from(number: i64) -> Self {
        Self(number.into())
    }
}

impl ops::Add for &Decimal {
    type Output = Decimal;
    fn add(self, other: Self) -> Decimal {
        Decimal(&self.0 + &other.0)
    }
}

impl ops::Sub for &Decimal {
    type Output = Decimal;
    fn sub(self, other: Self) -> Decimal {
        Decimal(&self.0 - &other.0)
    }
}

/// Without an exponent or trailing zeros, so that equal numbers print alike.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.normalized().write_plain_string(f)
    }
}
