//! What a scaler tells people: its status, lines in the log, events and metrics.

mod announce;
mod metrics;
mod report;
mod scaler_id;
mod server;
mod status;
mod throttle;

pub use announce::Announcer;
pub use metrics::{Metrics, Series};
pub use report::{Outcome, Report};
pub use scaler_id::ScalerId;
pub use server::{Readiness, serve};
pub use status::StatusWriter;
pub use throttle::{StatusDigest, Throttle};
