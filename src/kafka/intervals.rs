//! How often each thing is read.
//!
//! Log ends cost one request for hundreds of partitions, commits one for each group, and members
//! two. So log ends are watched closely, and the rest is read when they move. The intervals widen
//! with the number of groups on a client, as far as each group's goal allows.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Urgency {
    #[default]
    Normal,
    /// The group sleeps, or soon may: a record, a partition or a topic must show soon.
    Urgent,
}

/// What a subscriber says about how closely its group must be watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PollHints {
    pub urgency: Urgency,
    /// How long its records may wait.
    pub goal: Duration,
    /// How many times it has said that members are about to come or go.
    pub changes_expected: u32,
}

impl Default for PollHints {
    fn default() -> Self {
        Self { urgency: Urgency::Normal, goal: Duration::from_secs(40), changes_expected: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Caught up, and no offset moves.
    Quiet,
    /// Offsets move, and no record has waited from one reading to the next.
    KeepingUp,
    Behind,
    /// Members come and go, or the last reading was not whole.
    Changing,
}

/// Reads start on multiples of this, so that they share requests.
const STEP: Duration = Duration::from_millis(500);

const SECOND: Duration = Duration::from_secs(1);

pub struct Intervals {
    epoch: Instant,
    pub groups: AtomicUsize,
    pub urgent_partitions: AtomicUsize,
}

impl Intervals {
    pub fn new() -> Self {
        Self { epoch: Instant::now(), groups: 0.into(), urgent_partitions: 0.into() }
    }

    /// Between two readings of a group's commits.
    pub fn commits(&self, activity: Activity, goal: Duration) -> Duration {
        match activity {
            Activity::Quiet => self.per_group(60, 5_000, 60_000),
            Activity::KeepingUp => self.per_group(20, 5_000, 20_000).min(needed_for(goal)),
            Activity::Behind => self.per_group(8, 5_000, 10_000).min(needed_for(goal)),
            Activity::Changing => self.per_group(8, 2_000, 10_000).min(needed_for(goal)),
        }
    }

    /// How old a group's members may be when its commits are read.
    pub fn members(&self, activity: Activity) -> Duration {
        match activity {
            Activity::Quiet => self.per_group(170, 0, 170_000),
            Activity::KeepingUp => self.per_group(110, 0, 110_000),
            Activity::Behind => self.per_group(50, 0, 55_000),
            Activity::Changing => Duration::ZERO,
        }
    }

    /// Between two looks at the log ends alone.
    pub fn log_ends(&self, hints: PollHints) -> Duration {
        let interval = match hints.urgency {
            Urgency::Normal => self.per_group(20, 2_000, 20_000),
            Urgency::Urgent => self.per_urgent_partition(333).min(5 * SECOND),
        };
        STEP * (interval.min(needed_for(hints.goal)).div_duration_f64(STEP).ceil() as u32).max(1)
    }

    /// How old the list of a topic's partitions may be.
    pub fn layouts(&self, hints: PollHints) -> Duration {
        match hints.urgency {
            Urgency::Normal => self.per_group(25, 3_000, 25_000),
            Urgency::Urgent => {
                let most = (2 * needed_for(hints.goal)).min(25 * SECOND);
                self.per_urgent_partition(2_000).clamp(STEP, most) + STEP / 2
            }
        }
    }

    /// How old the list of all topics may be, for a cluster of so many partitions.
    pub fn topic_list(&self, hints: PollHints, partitions: usize) -> Duration {
        let by_size = Duration::from_millis(2 * partitions as u64).clamp(3 * SECOND, 30 * SECOND);
        by_size.max(self.layouts(hints))
    }

    /// How long a question waits for others to share its request.
    pub fn window(&self) -> Duration {
        self.per_group(1, 0, 2_000) / 20
    }

    /// The same for subscriptions, where each request lists all the groups of the cluster.
    pub fn classic_window(&self) -> Duration {
        self.per_group(3, 0, 10_000)
    }

    /// The first multiple of `interval` after now.
    pub fn next_tick(&self, interval: Duration) -> Instant {
        self.epoch + interval.mul_f64(self.epoch.elapsed().div_duration_f64(interval).floor() + 1.0)
    }

    /// The step nearest to `at`.
    pub fn align(&self, at: Instant) -> Instant {
        self.epoch + STEP.mul_f64((at - self.epoch).div_duration_f64(STEP).round())
    }

    fn per_group(&self, millis: u64, least: u64, most: u64) -> Duration {
        Duration::from_millis((millis * self.groups.load(Relaxed) as u64).clamp(least, most))
    }

    fn per_urgent_partition(&self, micros: u64) -> Duration {
        Duration::from_micros(micros * self.urgent_partitions.load(Relaxed) as u64)
    }
}

/// A change in traffic must show while most of the goal is still left.
fn needed_for(goal: Duration) -> Duration {
    (goal / 4).max(2 * SECOND)
}

/// The moment `age` ago, or the earliest that the clock can tell.
pub fn ago(age: Duration) -> Instant {
    let now = Instant::now();
    now.checked_sub(age).unwrap_or(now)
}
