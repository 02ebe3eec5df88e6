//! Sign-ins and invitations.
