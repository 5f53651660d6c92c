//! What a scaler keeps across a restart, through its status.

use std::time::Duration;

use super::{Offset, Time, Traffic};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    /// The scaler has seen its target running, so a zero that it did not write is a person's.
    pub adopted: bool,
    /// Since when the target sleeps. Must be stored before the target is scaled to zero.
    pub asleep_since: Option<Time>,
    /// Commits were lost in a sleep, so there will be no other.
    pub commits_at_risk: bool,
    /// The [`super::Target::uid`] that `adopted` is about.
    pub uid: Option<u64>,
    /// The [`super::Target::template`] whose members were last seen, and so whose topics are known.
    pub template: Option<u64>,
    pub groups: Vec<GroupMemory>,
}

impl Memory {
    /// Without the measurements, which drift and can wait for the next refresh of the status.
    pub fn facts(&self) -> Self {
        let facts = |group: &GroupMemory| {
            let topic = |topic: &TopicMemory| TopicMemory {
                name: topic.name.clone(),
                partitions: topic.partitions,
                ..TopicMemory::default()
            };
            let topics = group.topics.iter().map(topic).collect();
            GroupMemory {
                topics,
                learned: Learned::default(),
                commits_renewed: None,
                traffic: Traffic::default(),
                ..group.clone()
            }
        };
        Self { groups: self.groups.iter().map(facts).collect(), ..*self }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupMemory {
    pub group: String,
    pub topics: Vec<TopicMemory>,
    pub assignor: Option<String>,
    /// Members that each pod adds to the group.
    pub members_per_pod: Option<u32>,
    /// The most pods that the assignments showed the group can occupy.
    pub occupied: Option<u32>,
    /// Its consumers call `assign()`.
    pub manual: bool,
    /// Every commit is known to have been written since then.
    pub commits_renewed: Option<Time>,
    pub slept_at: Option<SleepMark>,
    pub learned: Learned,
    pub traffic: Traffic,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicMemory {
    pub name: String,
    /// 0 for a topic that was deleted, and is looked out for.
    pub partitions: u32,
    /// It is proven that each partition's last offset is a transaction marker.
    pub ends_in_markers: bool,
    /// How long its records wait however many pods there are.
    pub standing_delay: Option<Duration>,
    /// Its partitions without a commit have records to read from this offset on, or from a later one.
    pub unread_from: Option<Offset>,
}

/// Whether consumers read into an open transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    ReadCommitted,
    ReadUncommitted,
}

/// Sums over a group's partitions as it fell asleep. Whatever would give it work changes one of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SleepMark {
    pub partitions: u32,
    pub commits: u32,
    pub log_ends: Offset,
    /// From the commits to the log ends, with any transaction markers.
    pub lag: u64,
}

/// What was measured of a group's consumers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Learned {
    /// Messages that one member handles each second when it never waits.
    pub capacity: Option<f64>,
    /// When `capacity` was last measured.
    pub capacity_at: Option<Time>,
    /// The most that a member was seen to handle each second since.
    pub least_capacity: Option<f64>,
    /// The [`super::Target::revision`] that these were seen on.
    pub revision: Option<u64>,
    /// From a scale-up until the new members work, and the part of that after they have joined.
    pub startup: Option<Duration>,
    pub warm_up: Option<Duration>,
    /// How long a rebalance stops consumption.
    pub rebalance: Option<Duration>,
    /// How long members stay after their pods have gone.
    pub linger: Option<Duration>,
    pub commit_interval: Option<Duration>,
    /// How long one message takes, where commits show that.
    pub job: Option<Duration>,
    /// A lag in each partition that more pods did not get committed.
    pub leftover: u64,
    pub isolation: Option<Isolation>,
    /// Its members read from the log start where they have no commit.
    pub from_earliest: bool,
}
