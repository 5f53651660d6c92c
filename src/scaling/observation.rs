//! What the brokers show of one consumer group.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Offset, Time};

/// The latest attempt to read a group.
pub type Reading = Result<Arc<Observation>, Problem>;

/// One group and its topics. Commits and members are always read before the log ends beside them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub group: String,
    /// When the log ends were read.
    pub at: Time,
    /// When the commits were read. A quiet group's commits are read less often than its log ends.
    pub commits_at: Time,
    /// `None` when the brokers cannot describe the group.
    pub membership: Option<Membership>,
    /// The topics that count for this group, sorted by name.
    pub topics: Vec<Topic>,
    /// Why the picture is incomplete, such as a topic that is missing from `topics`.
    /// What could be read is still there.
    pub problem: Option<Problem>,
    /// Where the log ends stood before the group was watched, once that has been read from timestamps.
    pub past: Option<Arc<Past>>,
}

/// A group's traffic before it was watched, read from its records' timestamps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Past {
    /// Moments, oldest first and not evenly spaced, each with the sum of the log ends then. No sum falls.
    pub log_ends: Vec<(Time, Offset)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub name: String,
    /// Indexed by partition number.
    pub partitions: Vec<Partition>,
}

/// An offset that the brokers did not give is `None`, never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    pub log_start: Option<Offset>,
    /// The high watermark.
    pub log_end: Option<Offset>,
    /// The last stable offset, while an open transaction holds it below the log end.
    pub stable_end: Option<Offset>,
    pub commit: Commit,
    /// The record at the commit had been written by then. Given only for a record older than the watch.
    pub waiting_since: Option<Time>,
    /// The index in [`Membership::members`] of the member that holds this partition.
    pub owner: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Commit {
    /// The brokers did not answer.
    #[default]
    Unknown,
    /// The group never committed here, or the commit has expired.
    Missing,
    At(Offset),
}

impl Commit {
    pub fn offset(self) -> Option<Offset> {
        match self {
            Self::At(offset) => Some(offset),
            Self::Unknown | Self::Missing => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub state: GroupState,
    pub protocol: Protocol,
    /// As the brokers name it; empty while a classic group rebalances or has no members.
    pub assignor: String,
    /// Sorted by id.
    pub members: Vec<Member>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum GroupState {
    Stable,
    Rebalancing,
    /// No members: asleep, or read by consumers that call `assign()`.
    #[default]
    Empty,
    /// The brokers know no consumer group of this name.
    NotFound,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protocol {
    #[default]
    Classic,
    /// KIP-848, where the broker assigns.
    Consumer,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: String,
    pub client_id: String,
    pub host: String,
    /// Set for static members, which stay in the group after their pod has gone.
    pub instance_id: Option<String>,
    /// How many partitions it holds, in any topic. Zero means that it is idle.
    pub assigned: u32,
    /// The topics that it subscribes to, sorted. Brokers show them for classic groups only.
    pub subscription: Option<Vec<String>>,
    /// Its active tasks, if it is a member of a Kafka Streams group.
    pub tasks: Option<u32>,
}

/// Why a group could not be read, or not whole. The message names the cause and holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub reason: super::Reason,
    pub message: String,
}

impl Problem {
    pub fn new(reason: super::Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    /// The brokers answered that a group or a topic is not there, which is no outage.
    pub fn is_absence(&self) -> bool {
        matches!(self.reason, super::Reason::GroupNotFound | super::Reason::TopicNotFound)
    }
}

impl Observation {
    /// Every partition, topic by topic. Per-partition lists elsewhere follow this order.
    pub fn partitions(&self) -> impl Iterator<Item = &Partition> {
        self.topics.iter().flat_map(|topic| &topic.partitions)
    }

    pub fn partition_total(&self) -> u32 {
        self.topics.iter().map(|topic| topic.partitions.len() as u32).sum()
    }

    /// The name, such as `orders-3`, of the partition at `index` in [`Self::partitions`].
    pub fn partition_name(&self, mut index: usize) -> String {
        for topic in &self.topics {
            if index < topic.partitions.len() {
                return format!("{}-{index}", topic.name);
            }
            index -= topic.partitions.len();
        }
        String::new()
    }

    pub fn topic(&self, name: &str) -> Option<&Topic> {
        self.topics.get(self.topics.binary_search_by(|topic| topic.name.as_str().cmp(name)).ok()?)
    }

    /// False only when the brokers say that it has none.
    pub fn may_have_members(&self) -> bool {
        !matches!(self.state(), Some(GroupState::Empty | GroupState::NotFound))
    }

    pub fn members(&self) -> &[Member] {
        self.membership.as_ref().map_or(&[], |membership| &membership.members)
    }

    pub fn state(&self) -> Option<GroupState> {
        self.membership.as_ref().map(|membership| membership.state)
    }

    pub fn idle_members(&self) -> u32 {
        match self.state() {
            Some(GroupState::Stable) => self.members().iter().filter(|m| m.assigned == 0).count() as u32,
            _ => 0,
        }
    }
}
