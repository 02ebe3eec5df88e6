//! Approvals, free of I/O: the life of a token, and the checks behind a code. The time is always an argument.

mod login;
mod token;
mod wording;

pub use login::{Login, NewLogin, Tries, hash_password, password_matches};
pub use token::{Asking, Kind, Life, Request, Status, TokenText};
pub use wording::{next_step, summary};
