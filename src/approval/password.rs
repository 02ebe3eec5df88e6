//! Which passwords will do, and their hashes. Hashing is slow on purpose: keep it outside any transaction.

use crate::error::{Error, Result};
use crate::model::Secret;
use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

pub const PASSWORD_LENGTH: RangeInclusive<usize> = 8..=1024;

/// Guessed first, alone or with digits and punctuation around them.
const COMMON_WORDS: &str = "abc abcd admin administrator asdf baseball batman changeme computer dragon football \
    hello iloveyou internet letmein login master monkey p@ssw0rd p@ssword pass passw0rd password permitctl princess \
    qwerty secret starwars sunshine superman test trustno welcome whatever";
/// Any stretch of one of these, either way round, is guessed as early.
const RUNS: [&str; 5] = [
    "01234567890123456789",
    "abcdefghijklmnopqrstuvwxyz",
    "qwertyuiopasdfghjklzxcvbnm",
    "1q2w3e4r5t6y7u8i9o0p",
    "1qaz2wsx3edc4rfv",
];

fn is_common(password: &str) -> bool {
    let password = password.to_lowercase();
    let word = password.trim_matches(|c: char| !c.is_alphabetic());
    let backward: String = password.chars().rev().collect();
    password.chars().collect::<BTreeSet<_>>().len() < 4
        || COMMON_WORDS.split(' ').any(|common| common == word)
        || RUNS.iter().any(|run| run.contains(&password) || run.contains(&backward))
}

/// Argon2id.
pub fn hash_password(password: &Secret) -> Result<String> {
    let weak = |why: String| Error::input("weak_password", why).hint("a few unrelated words make a good one");
    if !PASSWORD_LENGTH.contains(&password.expose().chars().count()) {
        return Err(weak(format!(
            "a password has {} to {} characters",
            PASSWORD_LENGTH.start(),
            PASSWORD_LENGTH.end()
        )));
    }
    if is_common(password.expose()) {
        return Err(weak("that password is among the first that anyone would guess".to_owned()));
    }
    let hash = Argon2::default().hash_password(password.expose().as_bytes());
    Ok(hash.map_err(super::login::crypto_failed)?.to_string())
}

/// With no hash to match it does the same work, so that the time does not tell who has a login.
pub fn password_matches(password: &Secret, hash: Option<&str>) -> bool {
    let password = password.expose().as_bytes();
    match hash {
        Some(hash) => Argon2::default().verify_password(password, hash).is_ok(),
        None => {
            drop(std::hint::black_box(Argon2::default().hash_password(password)));
            false
        }
    }
}
