//! The use cases that only the pages have: sessions, invitations, and a connection seen across its projects.

mod invitations;
mod overview;
mod sessions;

pub use invitations::{InvitationView, Invited};
pub use overview::{Permission, Standing};
pub use sessions::{Credentials, Session};

use super::Service;
use crate::error::Result;
use crate::model::{Digest, Secret};

impl Service {
    /// Where people reach the pages, if not on a loopback address.
    pub fn pages_url(&mut self) -> Result<Option<String>> {
        self.read(|tx| tx.public_url())
    }
}

fn digest_of(secret: &Secret) -> Digest {
    Digest::of(secret.expose().as_bytes())
}
