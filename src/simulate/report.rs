//! What a run cost, and how late it was.

use std::time::Duration;

use super::assign::assign;
use super::{Trace, Workload};
use crate::scaling::{Replicas, Why};

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub duration: Duration,
    /// Pods count from the moment that they are asked for.
    pub pod_hours: f64,
    /// The pod-hours of a scaler that knew each minute's arrivals, and rescaled for free.
    pub floor_pod_hours: f64,
    /// Of all messages. Those still waiting at the end count with their wait so far.
    pub late_percent: f64,
    pub median_delay: Duration,
    pub p99_delay: Duration,
    pub rescales: Vec<Rescale>,
    /// The first of each kind that cgscaler reported, with its time.
    pub diagnoses: Vec<(Duration, Why)>,
    /// Empty unless [`super::Simulation::with_series`] asked for it.
    pub series: Vec<Point>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rescale {
    pub at: Duration,
    pub from: Replicas,
    pub to: Replicas,
    /// Only cgscaler says why.
    pub why: Option<Why>,
}

/// A stretch of a run, for plotting.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    /// When the stretch starts.
    pub at: Duration,
    /// The mean of the messages produced each second.
    pub arrival_rate: f64,
    /// The mean of what cgscaler expected them to be, while it knew of a rise that recurs.
    pub expected_rate: Option<f64>,
    /// The most in the stretch.
    pub replicas: Replicas,
    /// The longest that a message had been waiting in the stretch.
    pub delay: Duration,
}

/// The fewest pods whose busiest member keeps up with a rate.
pub(super) struct Floor {
    /// Each count that can take more than every smaller one, after the rate that it can take.
    steps: Vec<(f64, Replicas)>,
}

impl Floor {
    pub fn new(workload: &Workload) -> Self {
        let shares = workload.shares();
        let unowned = vec![None; shares.len()];
        let most = workload.partitions.div_ceil(workload.consumers_per_pod);
        // Every count up to 500, and steps of 0.2% from there, so that a large topic is not quadratic.
        let next = |&pods: &Replicas| (pods < most).then(|| most.min(pods + 1 + pods / 500));
        let mut steps: Vec<(f64, Replicas)> = Vec::new();
        for pods in std::iter::successors(Some(1), next) {
            let mut loads = vec![0.0; (pods * workload.consumers_per_pod) as usize];
            for (owner, share) in assign(workload, loads.len(), &unowned).into_iter().zip(&shares) {
                loads[owner] += share;
            }
            let rate = workload.member_capacity() / loads.into_iter().fold(0.0, f64::max);
            if steps.last().is_none_or(|(best, _)| rate > best * (1.0 + 1e-9)) {
                steps.push((rate, pods));
            }
        }
        Self { steps }
    }

    pub fn pods(&self, rate: f64) -> Replicas {
        let enough = self.steps.partition_point(|(most, _)| most * (1.0 + 1e-9) < rate);
        self.steps[enough.min(self.steps.len() - 1)].1
    }

    pub fn pod_hours(&self, trace: &Trace, start: u32, secs: u32) -> f64 {
        let minute = |from: u32| {
            let (from, to) = (f64::from(from), f64::from(secs.min(from + 60)));
            f64::from(self.pods(trace.rate(from, to))) * (to - from)
        };
        (start..secs).step_by(60).map(minute).sum::<f64>() / 3600.0
    }
}
