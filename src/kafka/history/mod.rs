//! Rebuilds a topic's past traffic from its records' timestamps.

mod feed;
mod log;
mod past;
mod topic;

pub use feed::PastFeed;
pub use topic::{TopicHistory, read_topics};
