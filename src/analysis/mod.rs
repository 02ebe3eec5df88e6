//! Pure questions about whole policies: what an edit does to one, and what differs between two.

mod changes;
mod edit;
mod forbids;

pub use changes::{Change, changes, loosened_by_hand, transition};
pub use edit::{Edit, press_section};
pub use forbids::check_forbids;
