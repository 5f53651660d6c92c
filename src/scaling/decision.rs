//! What a decision says.

use std::time::Duration;

use super::{Problem, Reason, Replicas, Time};

/// One reason and one sentence with its numbers, the same wherever it is shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Why {
    pub reason: Reason,
    pub message: String,
}

impl Why {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

impl From<&Problem> for Why {
    fn from(problem: &Problem) -> Self {
        Self::new(problem.reason, problem.message.clone())
    }
}

/// A count of replicas, and why it is that one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proposal {
    pub replicas: Replicas,
    pub why: Why,
}

impl Proposal {
    pub fn new(replicas: Replicas, reason: Reason, message: impl Into<String>) -> Self {
        Self { replicas, why: Why::new(reason, message) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    /// The count that the target should have.
    pub replicas: Replicas,
    pub why: Why,
    /// Whether to write `replicas` to the target: it differs, and nothing forbids the write.
    pub scale: bool,
    /// What the goal asked for before any limit; `None` while demand cannot be followed.
    pub demand: Option<Proposal>,
    /// Why demand is not being followed.
    pub inactive: Option<Why>,
    /// The part of `inactive` that is something broken, rather than a choice or a wait.
    pub fault: Option<Why>,
    /// The limit that keeps `replicas` from the demand.
    pub limit: Option<Why>,
    /// The most pods that the groups can keep busy, when known.
    pub cap: Option<Proposal>,
    /// What is wrong with the consumers, the gravest first.
    pub diagnoses: Vec<Why>,
    pub figures: Figures,
    pub timeliness: Timeliness,
    pub outlook: Outlook,
    /// A record must be noticed at once, since the target sleeps or soon may.
    pub urgent: bool,
}

/// Whether records have waited past the goal, whatever the reason.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeliness {
    /// `None` while that cannot be told.
    pub on_time: Option<bool>,
    pub message: String,
    /// The messages that were handled in time, or turned late, since the decision before.
    pub messages: u64,
    /// Those of them that turned late. Each is counted once, without waiting for it to be handled.
    pub late_messages: u64,
}

impl Timeliness {
    /// That of two groups that the same pods run: the worse, with the messages of both.
    pub(super) fn beside(self, other: Self) -> Self {
        let (messages, late_messages) =
            (self.messages + other.messages, self.late_messages + other.late_messages);
        let rank = |it: &Self| it.on_time.map_or(1, |on_time| 2 * u8::from(on_time));
        Self { messages, late_messages, ..std::cmp::min_by_key(self, other, rank) }
    }
}

impl Outlook {
    /// That of two groups that the same pods run: the sooner rise, and the larger reserve.
    pub(super) fn beside(self, other: Self) -> Self {
        Self {
            rise: self.rise.into_iter().chain(other.rise).min_by_key(|rise| rise.at),
            reserve: self.reserve.into_iter().chain(other.reserve).max_by_key(|reserve| reserve.replicas),
        }
    }
}

/// What the group's past says of the time ahead.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outlook {
    pub rise: Option<Rise>,
    /// The pods that are kept for rises that come at random, with what they cost.
    pub reserve: Option<Proposal>,
}

/// The next rise in traffic that recurs on a clock.
#[derive(Clone, Debug, PartialEq)]
pub struct Rise {
    pub at: Time,
    /// Messages a second at its height.
    pub rate: f64,
    pub period: Duration,
    pub message: String,
}

/// The live numbers behind a decision, over all of a scaler's groups. Unknown is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Figures {
    pub partitions: Option<u32>,
    pub lag: Option<u64>,
    pub members: Option<u32>,
    pub idle_members: Option<u32>,
    /// How long the oldest waiting message has waited.
    pub delay: Option<Duration>,
    /// Messages produced each second.
    pub arrival_rate: Option<f64>,
    /// Messages committed each second.
    pub consumption_rate: Option<f64>,
    /// Messages that one pod can handle each second.
    pub pod_capacity: Option<f64>,
    /// Messages a second that the group's past leads the scaler to expect now.
    pub expected_rate: Option<f64>,
}

impl Figures {
    /// The figures of two groups that the same pods run. A sum with an unknown part is unknown.
    pub(super) fn beside(self, other: Self) -> Self {
        fn sum<T: std::ops::Add<Output = T>>(a: Option<T>, b: Option<T>) -> Option<T> {
            Some(a? + b?)
        }
        Self {
            partitions: self.partitions.max(other.partitions),
            lag: sum(self.lag, other.lag),
            members: sum(self.members, other.members),
            idle_members: sum(self.idle_members, other.idle_members),
            delay: self.delay.max(other.delay),
            arrival_rate: sum(self.arrival_rate, other.arrival_rate),
            consumption_rate: sum(self.consumption_rate, other.consumption_rate),
            expected_rate: sum(self.expected_rate, other.expected_rate),
            pod_capacity: self.pod_capacity.or(other.pod_capacity),
        }
    }
}
