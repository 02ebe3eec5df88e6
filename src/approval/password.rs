//! Which passwords are accepted, and their hashes. Hashing is slow on purpose: keep it outside any transaction.

use super::login::crypto_failed;
use crate::error::{Code, Error, Result};
use crate::model::Secret;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use argon2::{Argon2, Params};
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

pub const PASSWORD_LENGTH: RangeInclusive<usize> = 8..=1024;

/// Argon2's memory, for one pass. It is above 32 MiB because the allocator frees such blocks at once, and keeps smaller ones.
const MEMORY_KIB: u32 = 46 * 1024;

/// Common passwords. They are refused alone, or with digits and punctuation around them.
const COMMON_WORDS: &str = "abc abcd admin administrator asdf baseball batman changeme computer dragon football \
    hello iloveyou internet letmein login master monkey p@ssw0rd p@ssword pass passw0rd password permitctl princess \
    qwerty secret starwars sunshine superman test trustno welcome whatever";
/// Keyboard rows and the like. Any part of one, forward or backward, is refused too.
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
    let weak = |why: String| Error::input(Code::WeakPassword, why).hint("a few unrelated words make a good one");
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
    hash_anew(password)
}

fn hash_anew(password: &Secret) -> Result<String> {
    let argon = Argon2::from(Params::new(MEMORY_KIB, 1, 1, None).map_err(crypto_failed)?);
    Ok(argon.hash_password(password.expose().as_bytes()).map_err(crypto_failed)?.to_string())
}

/// With no hash to match it does the same work, so that the time does not tell who has a login.
pub fn password_matches(password: &Secret, hash: Option<&str>) -> bool {
    match hash {
        Some(hash) => Argon2::default().verify_password(password.expose().as_bytes(), hash).is_ok(),
        None => {
            drop(std::hint::black_box(hash_anew(password)));
            false
        }
    }
}
