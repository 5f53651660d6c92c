//! The consumers and their topics: everything that a scaler is not told.

use std::time::Duration;

use crate::scaling::{Assignor, Replicas};

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// In all topics together.
    pub partitions: u32,
    /// The partitions of each topic. Empty for one topic.
    pub topics: Vec<u32>,
    pub skew: Skew,
    /// Each message comes at a random moment and to a random partition, so there are gaps and clusters.
    pub random_arrivals: bool,
    pub assignor: Assignor,
    pub rebalance: Rebalance,
    pub client: Client,
    /// Messages that one pod handles each second.
    pub pod_capacity: f64,
    pub consumers_per_pod: u32,
    /// Each member is faster or slower by up to this share, and varies as much from second to second.
    pub speed_noise: f64,
    /// Messages are whole and are handled one at a time, each longer or shorter than the mean by up to this
    /// share. With `None` they flow like a fluid.
    pub job_spread: Option<f64>,
    /// Each message of the last topic is left alone until it is this old, as a retry is.
    pub hold: Duration,
    /// A member blocks on such a message when its turn comes, and does not go on with other partitions.
    pub blocks_on_hold: bool,
    /// Messages a second that all pods together cannot exceed, as behind one database.
    pub shared_limit: Option<f64>,
    /// From asking for a pod until it joins the group.
    pub startup: Duration,
    /// From joining the group until a member handles its first message.
    pub warm_up: Duration,
    /// How long a member stays in the group after its pod has gone, as a static one does.
    pub linger: Duration,
    /// How long a pod is given to stop. The simulated ones do not use it.
    pub grace_period: Duration,
    /// How long a rebalance stops consumption.
    pub pause: Duration,
    /// How long a partition that changed hands waits for its state, as in Kafka Streams.
    pub restore: Duration,
    pub commits: Commits,
    /// The time between the commits that a timer makes.
    pub commit_interval: Duration,
    /// A transaction marker follows each message, so a commit stays one short of its log end.
    pub transactional: bool,
    /// The consumers do not read into an open transaction.
    pub read_committed: bool,
    /// Pods at the start. When `None`, as many as the first minute needs.
    pub initial_replicas: Option<Replicas>,
    /// How often the operator reads the brokers.
    pub poll_interval: Duration,
    pub seed: u64,
}

/// How traffic is spread over partitions.
#[derive(Clone, Debug, PartialEq)]
pub enum Skew {
    Even,
    /// A partition of rank r gets 1 / r^exponent. Ranks are scattered: partition p has rank 7p mod P, plus 1.
    Zipf(f64),
    /// One weight for each partition.
    Weights(Vec<f64>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rebalance {
    /// The whole group stops.
    Eager,
    /// Only the partitions that change hands stop.
    Cooperative,
}

/// When a member commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commits {
    ByTime,
    /// By time, but only what it had handled by the commit before.
    Stale,
    /// By time, and the message in hand too.
    AsBegun,
    /// After this many messages, in each partition apart.
    ByCount(u32),
    /// After this many messages of all its partitions together.
    ByTotal(u32),
    /// When it has handled all that one fetch brought. Needs [`Client::Java`]'s order.
    AfterFetch,
    /// The same, but at the latest after this many messages. A rebalance waits for that commit.
    AfterPoll(u32),
}

/// The order in which a member handles what waits in its partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Client {
    /// One partition after another, fetching again only when all are done
    Java,
    /// The oldest messages first, but what waits at a rebalance one partition after another
    Librdkafka,
    /// All partitions at once, each at a pod's whole speed
    Sarama,
    /// Always the oldest messages first
    Ideal,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct WorkloadError(String);

impl Default for Workload {
    fn default() -> Self {
        Self {
            partitions: 24,
            topics: Vec::new(),
            skew: Skew::Even,
            random_arrivals: false,
            assignor: Assignor::Range,
            rebalance: Rebalance::Eager,
            client: Client::Ideal,
            pod_capacity: 100.0,
            consumers_per_pod: 1,
            speed_noise: 0.0,
            job_spread: None,
            hold: Duration::ZERO,
            blocks_on_hold: false,
            shared_limit: None,
            startup: Duration::from_secs(20),
            warm_up: Duration::ZERO,
            linger: Duration::ZERO,
            grace_period: Duration::from_secs(30),
            pause: Duration::from_secs(5),
            restore: Duration::ZERO,
            commits: Commits::ByTime,
            commit_interval: Duration::from_secs(5),
            transactional: false,
            read_committed: false,
            initial_replicas: None,
            poll_interval: Duration::from_secs(5),
            seed: 0,
        }
    }
}

impl Workload {
    pub const MAX_PARTITIONS: u32 = 20_000;

    /// The rate at which the hottest partition needs `share` of the member that reads it.
    pub fn rate_at(&self, share: f64) -> f64 {
        share * self.member_capacity() / self.shares().into_iter().fold(0.0, f64::max)
    }

    /// The fewest pods that keep up with this rate, or else all that can help.
    pub fn pods_for(&self, rate: f64) -> Replicas {
        super::report::Floor::new(self).pods(rate)
    }

    pub(super) fn topic_sizes(&self) -> &[u32] {
        if self.topics.is_empty() { std::slice::from_ref(&self.partitions) } else { &self.topics }
    }

    pub(super) fn member_capacity(&self) -> f64 {
        self.pod_capacity / f64::from(self.consumers_per_pod)
    }

    /// Each partition's share of the traffic.
    pub(super) fn shares(&self) -> Vec<f64> {
        let total = u64::from(self.partitions);
        let weights: Vec<f64> = match &self.skew {
            Skew::Even => vec![1.0; total as usize],
            Skew::Zipf(exponent) => {
                // The stride must share no factor with the total, or ranks would repeat.
                let stride = [7, 11, 13, 17, 19].into_iter().find(|prime| total % prime != 0).unwrap_or(1);
                (0..total)
                    .map(|partition| ((stride * partition % total + 1) as f64).powf(-exponent))
                    .collect()
            }
            Skew::Weights(weights) => weights.clone(),
        };
        let sum: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / sum).collect()
    }

    pub fn validate(&self) -> Result<(), WorkloadError> {
        let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(WorkloadError(rule.into())) };
        let positive = |value: f64| value.is_finite() && value > 0.0;
        let most = Self::MAX_PARTITIONS;
        require((1..=most).contains(&self.partitions), &format!("partitions must be from 1 to {most}"))?;
        let sizes = || self.topic_sizes().iter().map(|&size| u64::from(size));
        let fits = sizes().sum::<u64>() == u64::from(self.partitions) && sizes().all(|size| size > 0);
        require(fits, "the topics must divide the partitions among them")?;
        require(
            self.job_spread.is_none_or(|spread| (0.0..1.0).contains(&spread)),
            "the jobs' spread must be at least 0 and below 1",
        )?;
        let has_no_count =
            matches!(self.commits, Commits::ByCount(0) | Commits::ByTotal(0) | Commits::AfterPoll(0));
        require(!has_no_count, "commits by count need a count above 0")?;
        let fetches = self.client == Client::Java && self.job_spread.is_none();
        require(
            !matches!(self.commits, Commits::AfterFetch | Commits::AfterPoll(_)) || fetches,
            "commits after a fetch need Java's order of reading",
        )?;
        require(self.initial_replicas <= Some(most), &format!("the first replicas must be at most {most}"))?;
        require((1..=100).contains(&self.consumers_per_pod), "consumers per pod must be from 1 to 100")?;
        require(positive(self.pod_capacity), "a pod's capacity must be above 0")?;
        require(self.shared_limit.is_none_or(positive), "the shared limit must be above 0")?;
        require((0.0..1.0).contains(&self.speed_noise), "speed noise must be at least 0 and below 1")?;
        require(!self.commit_interval.is_zero(), "the commit interval must be above 0")?;
        require(self.poll_interval.as_secs() >= 1, "the poll interval must be at least 1s")?;
        let longest = [
            self.startup,
            self.warm_up,
            self.linger,
            self.hold,
            self.pause,
            self.restore,
            self.poll_interval,
        ];
        require(
            longest.iter().all(|time| time.as_secs() <= 86_400),
            "start-up, pauses and polls must take at most 24h",
        )?;
        match &self.skew {
            Skew::Even => Ok(()),
            Skew::Zipf(exponent) => require((0.0..=10.0).contains(exponent), "skew must be from 0 to 10"),
            Skew::Weights(weights) => require(
                weights.len() == self.partitions as usize
                    && weights.iter().all(|weight| *weight >= 0.0)
                    && positive(weights.iter().sum()),
                "there must be one weight for each partition, none negative and not all 0",
            ),
        }
    }
}
