//! The use cases that only the pages have: sessions, invitations, and a connection seen across its projects.

mod invitations;
mod overview;
mod sessions;

pub use invitations::{InvitationView, Invited};
pub use overview::{ConnectionDetails, Permission};
pub use sessions::{Credentials, Session};

use crate::model::{Digest, Secret};

fn digest_of(secret: &Secret) -> Digest {
    Digest::of(secret.expose().as_bytes())
}
