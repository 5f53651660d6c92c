//! The stored form of a scaler's memory. Every field is optional, so any release can read any other's.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Not;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kafka::MAX_PARTITIONS;
use crate::scaling::{
    self, GroupMemory, Isolation, Learned, Memory, SleepMark, TopicMemory, Traffic, grouped,
};

/// A status is input like any other. No scaler has more groups than this, and no time that is measured is longer.
const MOST_GROUPS: usize = 33;
const LONGEST_TIME: Duration = Duration::from_secs(7 * 24 * 3600);
const MOST_MEMBERS_PER_POD: u32 = 10_000;

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Remembered {
    /// The target has run under this scaler, so a zero that the operator did not write is a person's.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub adopted: bool,

    /// When the operator put the target to sleep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asleep_since: Option<Time>,

    /// Commits vanished during a sleep, so the group stays awake. Raising `minReplicas` clears this.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub commits_at_risk: bool,

    /// A hash of the target's UID. A target that is made anew is adopted anew.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_uid: Option<String>,

    /// A hash of the pod template whose members were last seen. Another one runs a pod before any sleep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,

    /// The main group, then the additional ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupStatus>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupStatus {
    /// The group's id.
    #[serde(default)]
    pub name: String,

    /// Its topics, each with its partition count. A deleted one that is looked out for has 0.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub topics: BTreeMap<String, u32>,

    /// The topics in which the last offset of each partition is proven to be a transaction marker.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marker_topics: Vec<String>,

    /// For a topic, the seconds that its records wait however many pods there are.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub standing_delays: BTreeMap<String, f64>,

    /// For a topic, the offset from which its partitions without a commit have records to read.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unread_from: BTreeMap<String, u64>,

    /// Whether its members were seen to wait for an open transaction, or to read into it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_committed: Option<bool>,

    /// Its members were seen to read from the log start where they have no commit.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub from_earliest: bool,

    /// The assignor that its members chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignor: Option<String>,

    /// The members that each pod adds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consumers_per_pod: Option<u32>,

    /// The pods that its assignments showed it can occupy, where the assignor's name does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occupied_pods: Option<u32>,

    /// Its consumers call `assign()`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub manual_assignment: bool,

    /// Every commit was seen to be written since then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commits_renewed: Option<Time>,

    /// Sums over its partitions as it fell asleep.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slept_at: Option<SleptAt>,

    /// The messages that one member handles each second when it never waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity: Option<f64>,

    /// When the capacity was measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capacity_time: Option<Time>,

    /// The most messages that a member was seen to handle each second since then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub least_capacity: Option<f64>,

    /// A hash of the pod template that the capacity was measured on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,

    /// From a scale-up until the new members work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub startup_seconds: Option<f64>,

    /// How long a rebalance stops consumption.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebalance_seconds: Option<f64>,

    /// The time between a member's commits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit_interval_seconds: Option<f64>,

    /// The part of the start-up in which new members already hold partitions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm_up_seconds: Option<f64>,

    /// How long static members stay in the group after their pods have gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub linger_seconds: Option<f64>,

    /// How long one message takes, where commits show that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_seconds: Option<f64>,

    /// A lag in each partition that more pods did not get committed. It counts as lag, but asks for no pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub leftover: Option<u64>,

    /// The main group's arrivals over up to two weeks, in base64. Each stretch of one rate is its length in tens
    /// of seconds (LEB128), then a byte b for a rate of 2^(b/8 - 10) a second, or 0 for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traffic: Option<String>,

    /// When the last stretch of `traffic` ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traffic_until: Option<Time>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SleptAt {
    /// The partition total.
    pub partitions: u32,
    /// The partitions that had a commit.
    pub commits: u32,
    /// The sum of the log ends.
    pub log_ends: u64,
    /// From the commits to the log ends, with any transaction markers.
    pub lag: u64,
}

/// A moment of the operator's clock as Kubernetes writes it, to the second.
pub fn timestamp(time: scaling::Time) -> Time {
    Time(
        i64::try_from(time.0.as_secs())
            .ok()
            .and_then(|secs| Timestamp::from_second(secs).ok())
            .unwrap_or_default(),
    )
}

fn moment(time: &Time) -> scaling::Time {
    scaling::Time::from_secs(time.0.as_second().try_into().unwrap_or(0))
}

/// Three digits, which is more than any measurement here is good for.
pub fn rounded(value: f64) -> Option<f64> {
    format!("{value:.2e}").parse().ok().filter(|value: &f64| value.is_finite())
}

fn hash(text: &Option<String>) -> Option<u64> {
    u64::from_str_radix(text.as_ref()?, 16).ok()
}

fn hex(hash: Option<u64>) -> Option<String> {
    hash.map(|hash| format!("{hash:x}"))
}

impl Remembered {
    /// What cannot be true of any group, and is left out when this is read back.
    pub fn fault(&self) -> Option<String> {
        let group = self.groups.iter().find(|group| !group.has_real_topics())?;
        let most = grouped(MAX_PARTITIONS as u64);
        Some(format!(
            "status.learned gives group {:?} more than {most} partitions, so its topics are read anew",
            group.name
        ))
    }
}

impl GroupStatus {
    fn has_real_topics(&self) -> bool {
        self.topics.values().map(|&partitions| u64::from(partitions)).sum::<u64>() <= MAX_PARTITIONS as u64
    }
}

impl From<&Memory> for Remembered {
    fn from(memory: &Memory) -> Self {
        let mut groups: Vec<GroupStatus> = memory.groups.iter().map(GroupStatus::from).collect();
        // Only the main group's traffic has room here. The others read theirs from the log's timestamps again.
        if let Some((stored, main)) =
            groups.first_mut().zip(memory.groups.first()).filter(|(_, main)| main.traffic.span() > 0.0)
        {
            stored.traffic = Some(BASE64.encode(main.traffic.to_bytes()));
            stored.traffic_until = Some(timestamp(main.traffic.end()));
        }
        Self {
            adopted: memory.adopted,
            asleep_since: memory.asleep_since.map(timestamp),
            commits_at_risk: memory.commits_at_risk,
            target_uid: hex(memory.uid),
            template: hex(memory.template),
            groups,
        }
    }
}

impl From<&Remembered> for Memory {
    fn from(stored: &Remembered) -> Self {
        Self {
            adopted: stored.adopted,
            asleep_since: stored.asleep_since.as_ref().map(moment),
            commits_at_risk: stored.commits_at_risk,
            uid: hash(&stored.target_uid),
            template: hash(&stored.template),
            groups: stored.groups.iter().take(MOST_GROUPS).map(GroupMemory::from).collect(),
        }
    }
}

impl From<&GroupMemory> for GroupStatus {
    fn from(memory: &GroupMemory) -> Self {
        let (learned, topics) = (&memory.learned, || memory.topics.iter());
        let seconds = |duration: Option<Duration>| rounded(duration?.as_secs_f64());
        Self {
            name: memory.group.clone(),
            topics: topics().map(|topic| (topic.name.clone(), topic.partitions)).collect(),
            marker_topics: topics()
                .filter(|topic| topic.ends_in_markers)
                .map(|topic| topic.name.clone())
                .collect(),
            standing_delays: topics()
                .filter_map(|topic| Some((topic.name.clone(), seconds(topic.standing_delay)?)))
                .collect(),
            unread_from: topics()
                .filter_map(|topic| Some((topic.name.clone(), topic.unread_from?)))
                .collect(),
            read_committed: learned.isolation.map(|isolation| isolation == Isolation::ReadCommitted),
            from_earliest: learned.from_earliest,
            assignor: memory.assignor.clone(),
            consumers_per_pod: memory.members_per_pod,
            occupied_pods: memory.occupied,
            manual_assignment: memory.manual,
            commits_renewed: memory.commits_renewed.map(timestamp),
            slept_at: memory.slept_at.map(|SleepMark { partitions, commits, log_ends, lag }| SleptAt {
                partitions,
                commits,
                log_ends,
                lag,
            }),
            capacity: learned.capacity.and_then(rounded),
            capacity_time: learned.capacity_at.map(timestamp),
            least_capacity: learned.least_capacity.and_then(rounded),
            revision: hex(learned.revision),
            startup_seconds: seconds(learned.startup),
            rebalance_seconds: seconds(learned.rebalance),
            commit_interval_seconds: seconds(learned.commit_interval),
            warm_up_seconds: seconds(learned.warm_up),
            linger_seconds: seconds(learned.linger),
            job_seconds: seconds(learned.job),
            leftover: Some(learned.leftover).filter(|&leftover| leftover > 0),
            traffic: None,
            traffic_until: None,
        }
    }
}

impl From<&GroupStatus> for GroupMemory {
    fn from(stored: &GroupStatus) -> Self {
        let duration = |seconds: Option<f64>| {
            Duration::try_from_secs_f64(seconds?).ok().filter(|&time| time <= LONGEST_TIME)
        };
        let speed = |speed: Option<f64>| speed.filter(|speed| (1e-6..1e12).contains(speed));
        let markers: BTreeSet<&String> = stored.marker_topics.iter().collect();
        let topic = |(name, &partitions): (&String, &u32)| TopicMemory {
            name: name.clone(),
            partitions,
            ends_in_markers: markers.contains(name),
            standing_delay: duration(stored.standing_delays.get(name).copied()),
            unread_from: stored.unread_from.get(name).copied(),
        };
        let traffic = || {
            Traffic::from_bytes(
                &BASE64.decode(stored.traffic.as_ref()?).ok()?,
                moment(stored.traffic_until.as_ref()?),
            )
        };
        let are_real = stored.has_real_topics();
        Self {
            group: stored.name.clone(),
            topics: stored.topics.iter().filter(|_| are_real).map(topic).collect(),
            assignor: stored.assignor.clone(),
            members_per_pod: stored
                .consumers_per_pod
                .filter(|members| (1..=MOST_MEMBERS_PER_POD).contains(members)),
            occupied: stored.occupied_pods.filter(|&pods| pods as usize <= MAX_PARTITIONS),
            manual: stored.manual_assignment,
            commits_renewed: stored.commits_renewed.as_ref().map(moment),
            slept_at: stored.slept_at.map(|SleptAt { partitions, commits, log_ends, lag }| SleepMark {
                partitions,
                commits,
                log_ends,
                lag,
            }),
            learned: Learned {
                capacity: speed(stored.capacity),
                capacity_at: stored.capacity_time.as_ref().map(moment),
                least_capacity: speed(stored.least_capacity),
                revision: hash(&stored.revision),
                startup: duration(stored.startup_seconds),
                warm_up: duration(stored.warm_up_seconds),
                rebalance: duration(stored.rebalance_seconds),
                linger: duration(stored.linger_seconds),
                commit_interval: duration(stored.commit_interval_seconds),
                job: duration(stored.job_seconds),
                leftover: stored.leftover.unwrap_or(0),
                isolation: stored
                    .read_committed
                    .map(|waits| if waits { Isolation::ReadCommitted } else { Isolation::ReadUncommitted }),
                from_earliest: stored.from_earliest,
            },
            traffic: traffic().unwrap_or_default(),
        }
    }
}
