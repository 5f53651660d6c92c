//! One task for each scaler, so that a broken one delays no other.

mod inbox;
mod judge;
mod output;
mod stored;
mod task;
mod unwatched;

pub use inbox::{Inbox, Order};
pub use stored::{Declared, RawScaler, claim_of_scaler, stored_status};
pub use task::start;
