//! The use cases that only the pages have: sign-ins and invitations.
