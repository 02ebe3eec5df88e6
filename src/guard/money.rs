//! Reading "this moves money" from a name.

use crate::model::text::normalised;

const MONEY_WORDS: [&str; 11] = [
    "refund",
    "payout",
    "transfer",
    "charge",
    "pay",
    "withdraw",
    "payment",
    "purchase",
    "reimburse",
    "disburse",
    "remit",
];

fn is_money_word(word: &str) -> bool {
    let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
    MONEY_WORDS.iter().any(|known| known.eq_ignore_ascii_case(singular))
}

/// Words end at punctuation or a capital. Each run of letters also counts whole, so `ReFund` still reads as a refund.
pub(super) fn names_money(name: &str) -> bool {
    let has_capital = |run: &str| run.bytes().any(|byte| byte.is_ascii_uppercase());
    normalised(name)
        .split(|c: char| !c.is_alphabetic())
        .any(|run| is_money_word(run) || (has_capital(run) && camel_words(run).any(is_money_word)))
}

/// `sendXMLRefund` gives `send`, `XML` and `Refund`.
fn camel_words(run: &str) -> impl Iterator<Item = &str> {
    let bytes = run.as_bytes();
    let starts_word = move |at: &usize| {
        let lower_follows = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        bytes[*at].is_ascii_uppercase() && (!bytes[at - 1].is_ascii_uppercase() || lower_follows)
    };
    let ends = (1..bytes.len()).filter(starts_word).chain([bytes.len()]);
    ends.scan(0, |start, end| Some(&run[std::mem::replace(start, end)..end]))
}
