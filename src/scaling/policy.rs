//! What the user asked for, validated.

use std::time::Duration;

use super::{Proposal, Reason, Replicas, Schedule, Time};

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub goal: Goal,
    /// The share of messages that the reserve is sized to keep on time.
    pub on_time_percent: f64,
    pub min_replicas: Replicas,
    /// A floor that does not keep the group from sleeping.
    pub min_awake_replicas: Replicas,
    pub schedules: Vec<Schedule>,
    /// It wins over every floor.
    pub max_replicas: Option<Replicas>,
    pub spare_replicas: Replicas,
    /// Observed when `None`.
    pub consumers_per_pod: Option<u32>,
    pub offset_reset: OffsetReset,
    pub behavior: Behavior,
    pub fallback: Option<Fallback>,
    pub mode: Mode,
}

impl Policy {
    pub const DEFAULT_ON_TIME_PERCENT: f64 = 99.0;

    /// The fewest replicas at `now`. The group may sleep while this is 0 for `awake = false`.
    pub fn floor(&self, now: Time, awake: bool) -> Proposal {
        let (field, replicas) = match awake && self.min_awake_replicas > self.min_replicas {
            true => ("minAwakeReplicas", self.min_awake_replicas),
            false => ("minReplicas", self.min_replicas),
        };
        let scheduled = self.schedules.iter().filter_map(|schedule| schedule.floor(now));
        (scheduled.filter(|floor| floor.replicas > replicas).max_by_key(|floor| floor.replicas))
            .unwrap_or_else(|| Proposal::new(replicas, Reason::MinReplicas, format!("{field} is {replicas}")))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    MaxDelay(Duration),
    LagPerReplica(u64),
    OnePerPartition,
}

impl Goal {
    pub const DEFAULT_MAX_DELAY: Duration = Duration::from_secs(60);

    /// The delay that diagnoses go by: the default one under the other goals.
    pub fn max_delay(self) -> Duration {
        match self {
            Self::MaxDelay(delay) => delay,
            Self::LagPerReplica(_) | Self::OnePerPartition => Self::DEFAULT_MAX_DELAY,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OffsetReset {
    #[default]
    Latest,
    Earliest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Behavior {
    /// When `None`, `maxDelay` adapts it to the traffic, and all else waits
    /// [`Self::DEFAULT_SCALE_DOWN_DELAY`].
    pub scale_down_delay: Option<Duration>,
    pub idle_timeout: Duration,
    pub wake: Wake,
    pub max_step_up: Option<Replicas>,
    pub max_step_down: Option<Replicas>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wake {
    #[default]
    Immediately,
    /// Sleep on until the oldest record would otherwise be late.
    WhenDue,
}

impl Behavior {
    pub const DEFAULT_SCALE_DOWN_DELAY: Duration = Duration::from_secs(300);
    pub const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(300);

    pub fn fixed_scale_down_delay(&self) -> Duration {
        self.scale_down_delay.unwrap_or(Self::DEFAULT_SCALE_DOWN_DELAY)
    }
}

/// A floor for when Kafka has been unreadable for `after`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fallback {
    pub after: Duration,
    pub replicas: Replicas,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Auto,
    Observe,
    Suspend,
}

impl Default for Behavior {
    fn default() -> Self {
        Self {
            scale_down_delay: None,
            idle_timeout: Self::DEFAULT_IDLE_TIMEOUT,
            wake: Wake::default(),
            max_step_up: None,
            max_step_down: None,
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            goal: Goal::MaxDelay(Goal::DEFAULT_MAX_DELAY),
            on_time_percent: Self::DEFAULT_ON_TIME_PERCENT,
            min_replicas: 1,
            min_awake_replicas: 0,
            schedules: Vec::new(),
            max_replicas: None,
            spare_replicas: 0,
            consumers_per_pod: None,
            offset_reset: OffsetReset::default(),
            behavior: Behavior::default(),
            fallback: None,
            mode: Mode::default(),
        }
    }
}
