//! Talking to the API server: calls with deadlines, watches, events, and the election of a leader.

mod backoff;
mod calls;
mod election;
mod events;
mod mandate;
mod notifiers;
mod watch;

pub use backoff::{Retry, delays, persist};
pub use calls::{ApiServer, CallError, Lane, MANAGER, is_name};
pub use election::Election;
pub use events::{Event, Severity};
pub use mandate::Mandate;
pub use notifiers::{Listening, Notifiers};
pub use watch::{Change, Name, watch};
