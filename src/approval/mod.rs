//! Approvals, free of I/O: the life of a token, and the checks behind a code. The time is always an argument.

mod login;
mod password;
mod session;
mod token;
mod wording;

pub use login::{Authenticator, Login, NewLogin, Tries};
pub use password::{PASSWORD_LENGTH, hash_password, password_matches};
pub use session::{SessionLifecycle, beyond_sign_in};
pub use token::{ARGUMENTS_KEPT_MINUTES, AskedBy, Kind, Lifecycle, Request, RequestedBy, Status, TokenText};
pub use wording::{next_step, summary};
