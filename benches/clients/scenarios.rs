//! The runs: which client meets which traffic.

use std::ops::Range;
use std::time::Duration;

/// The part of a run that is scored.
pub const SCORED: Duration = Duration::from_secs(12 * 60);
/// cgscaler's default. A record that waits longer is late.
pub const GOAL: Duration = Duration::from_secs(60);
/// From asking for a pod until its client starts.
pub const STARTUP: Duration = Duration::from_secs(20);

const CLIENTS: [&str; 6] = ["franz-go", "sarama", "kafka-go", "kafkajs", "aiokafka", "spring"];

/// Times are seconds from the start of the traffic.
#[derive(Clone)]
pub struct Scenario {
    /// As `consumers/run` takes it.
    pub client: &'static str,
    pub situation: &'static str,
    /// Each topic's suffix, its partitions, and its share of the records.
    pub topics: &'static [(&'static str, u32, f64)],
    /// What the first minute needs. Both scalers start with these.
    pub first_replicas: u32,
    /// A record's job takes any of these times, in milliseconds.
    pub job: Range<u64>,
    /// Each record is left alone on purpose until it is this old. That is no part of its wait.
    pub hold: Duration,
    /// From this time, this many records a second.
    pub rates: &'static [(u64, f64)],
    pub incidents: &'static [(u64, Incident)],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Incident {
    /// This many records land at once.
    Backlog(usize),
    /// From now on jobs take this many times their usual length.
    Slowdown(u32),
    /// `kubectl rollout restart`.
    Rollout,
}

/// A pod handles 10 records a second.
const USUAL: Scenario = Scenario {
    client: "",
    situation: "",
    topics: &[("main", 12, 1.0)],
    first_replicas: 1,
    job: 50..150,
    hold: Duration::ZERO,
    rates: &[],
    incidents: &[],
};

pub fn all() -> Vec<Scenario> {
    let step = Scenario { situation: "step", rates: &[(0, 6.0), (120, 32.0), (360, 6.0)], ..USUAL };
    let backlog = Scenario {
        situation: "backlog",
        rates: &[(0, 4.0)],
        incidents: &[(120, Incident::Backlog(6000))],
        ..USUAL
    };
    let slowdown = Scenario {
        situation: "slowdown",
        incidents: &[(120, Incident::Slowdown(5)), (300, Incident::Slowdown(1))],
        ..USUAL
    };
    let rollout = Scenario {
        situation: "rollout",
        first_replicas: 3,
        rates: &[(0, 23.0)],
        incidents: &[(300, Incident::Rollout)],
        ..USUAL
    };
    let common =
        CLIENTS.iter().flat_map(|&client| [&step, &backlog].map(|it| Scenario { client, ..it.clone() }));
    let others = [
        Scenario {
            client: "spring",
            situation: "slow-jobs",
            job: 2000..8000,
            rates: &[(0, 0.1), (120, 0.7), (420, 0.1)],
            ..USUAL
        },
        Scenario {
            client: "aiokafka",
            situation: "long-jobs",
            job: 20_000..90_000,
            rates: &[(0, 1.0 / 15.0)],
            ..USUAL
        },
        Scenario { client: "kafka-go", rates: &[(0, 6.0)], ..slowdown.clone() },
        // One pod works on all its partitions at once, so more pods add nothing.
        Scenario { client: "sarama-parallel", job: 100..300, rates: &[(0, 14.0)], ..slowdown },
        Scenario {
            client: "kafkajs",
            situation: "retry-topics",
            topics: &[("main", 6, 0.99), ("retry-1", 6, 0.008), ("retry-2", 6, 0.002)],
            rates: &[(0, 6.0), (120, 44.0), (420, 6.0)],
            ..USUAL
        },
        Scenario {
            client: "kafka-go",
            situation: "held-retries",
            topics: &[("retry", 6, 1.0)],
            job: 5..15,
            hold: Duration::from_secs(90),
            rates: &[(0, 2.0)],
            ..USUAL
        },
        Scenario { client: "spring", ..rollout.clone() },
        Scenario { client: "franz-go", ..rollout },
    ];
    common.chain(others).collect()
}

impl Scenario {
    pub fn name(&self) -> String {
        format!("{}-{}", self.client, self.situation)
    }

    /// Each topic's name and partitions.
    pub fn topics(&self) -> Vec<(String, u32)> {
        self.topics
            .iter()
            .map(|(suffix, partitions, _)| (format!("{}.{suffix}", self.name()), *partitions))
            .collect()
    }

    pub fn rate(&self, at: Duration) -> f64 {
        self.rates.iter().rfind(|(from, _)| *from <= at.as_secs()).map_or(0.0, |(_, rate)| *rate)
    }

    /// Kubernetes' default, unless a job can outlast that.
    pub fn grace_period_seconds(&self) -> u64 {
        self.job.end.div_ceil(1000).max(30)
    }
}
