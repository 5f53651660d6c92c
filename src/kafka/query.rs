//! Which group to read, and on which topics.

use serde::{Deserialize, Serialize};

use crate::scaling::{Problem, Reason};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Query {
    pub group: String,
    pub topics: Topics,
    /// A regular expression for whole names, which neither discovery nor a pattern then takes in.
    pub excluded: Option<String>,
    /// Whether to read the group's earlier traffic from timestamps, into `Observation::past`.
    pub read_past: bool,
}

impl Query {
    pub fn new(group: impl Into<String>, topics: Topics) -> Self {
        Self { group: group.into(), topics, excluded: None, read_past: false }
    }
}

/// `remembered` are the topics that counted before: brokers list none that the credential has lost the
/// right to describe. A subscription goes on remembering by itself, so they matter only when it starts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Topics {
    Listed(Vec<String>),
    /// A regular expression that a whole name must match, as in Java's `subscribe(Pattern)`.
    Pattern {
        pattern: String,
        remembered: Vec<String>,
    },
    /// From live assignments, else `remembered`, else commits.
    Discover {
        remembered: Vec<String>,
    },
}

/// The protocol has no way to carry any other name.
pub(super) fn check_group(group: &str) -> Result<(), Problem> {
    if group.is_empty() || group.len() > i16::MAX as usize || group.contains('\0') {
        let message = "a consumer group's name must have 1 to 32,767 bytes and no NUL";
        return Err(Problem::new(Reason::InvalidSpec, message));
    }
    Ok(())
}

/// Whether Kafka allows a topic of this name.
pub(super) fn is_topic_name(name: &str) -> bool {
    (1..=249).contains(&name.len()) && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"._-".contains(&c))
}
