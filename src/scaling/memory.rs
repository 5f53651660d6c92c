//! What a scaler keeps across a restart, through its status.

use std::time::Duration;

use super::{Offset, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Memory {
    /// The scaler has seen its target running, so a zero that it did not write is a person's.
    pub adopted: bool,
    /// Since when the target sleeps. Must be stored before the target is scaled to zero.
    pub asleep_since: Option<Time>,
    /// Commits were lost in a sleep, so there will be no other.
    pub commits_at_risk: bool,
    pub groups: Vec<GroupMemory>,
}

impl Memory {
    /// Without the measurements, which drift and can wait for the next refresh of the status.
    pub fn facts(&self) -> Self {
        let facts = |group: &GroupMemory| GroupMemory {
            learned: Learned::default(),
            commits_renewed: None,
            ..group.clone()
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
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicMemory {
    pub name: String,
    pub partitions: u32,
}

/// Sums over a group's partitions as it fell asleep. Whatever would give it work changes one of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SleepMark {
    pub partitions: u32,
    pub commits: u32,
    pub log_ends: Offset,
    /// What is left is transaction markers.
    pub lag: u64,
}

/// What was measured of a group's consumers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Learned {
    /// Messages that one member handles each second when it never waits.
    pub capacity: Option<f64>,
    /// When `capacity` was last measured.
    pub capacity_at: Option<Time>,
    /// The [`super::Target::revision`] that `capacity` was measured on.
    pub revision: Option<u64>,
    /// From a scale-up until the new members are in the group.
    pub startup: Option<Duration>,
    /// How long a rebalance stops consumption.
    pub rebalance: Option<Duration>,
    pub commit_interval: Option<Duration>,
}
