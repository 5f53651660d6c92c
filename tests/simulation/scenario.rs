//! What the scenarios share.

use std::time::Duration;

use simulation::scaling::{Learned, Policy, Reason, Replicas};
use simulation::simulate::{Scaler, Simulation, Trace, Workload};

pub const MINUTE: u32 = 60;
pub const HOUR: u32 = 3600;

pub fn secs(secs: u32) -> Duration {
    Duration::from_secs(secs.into())
}

/// Twelve partitions, and pods of 100 messages a second.
pub fn twelve(initial_replicas: Replicas) -> Workload {
    Workload { partitions: 12, initial_replicas: Some(initial_replicas), ..Workload::default() }
}

/// One pod, whose jobs take this many seconds, give or take the share `spread`.
pub fn jobs_of(secs: f64, spread: f64) -> Workload {
    Workload { pod_capacity: 1.0 / secs, job_spread: Some(spread), ..twelve(1) }
}

pub fn level(rate: f64) -> Trace {
    Trace::steps("level", &[(48 * HOUR, rate)])
}

pub fn start<'a>(trace: &'a Trace, workload: &Workload) -> Simulation<'a> {
    start_with(trace, workload, Policy::default())
}

pub fn start_with<'a>(trace: &'a Trace, workload: &Workload, policy: Policy) -> Simulation<'a> {
    Simulation::new(trace, workload, Scaler::Cgscaler(policy)).unwrap()
}

pub trait Scenario {
    /// Runs on, and returns the counts that the target was scaled to meanwhile.
    fn counts_in(&mut self, time: u32) -> Vec<Replicas>;
    /// The message of a diagnosis that stands now.
    fn diagnosis(&self, reason: Reason) -> Option<String>;
    fn ever_diagnosed(&self) -> Vec<Reason>;
    fn learned(&self) -> Learned;
    fn assert_capacity(&self, actual: f64);
}

impl Scenario for Simulation<'_> {
    fn counts_in(&mut self, time: u32) -> Vec<Replicas> {
        assert!(!self.is_over(), "the trace has ended");
        let before = self.rescales().len();
        self.advance(secs(time));
        let rescales = &self.rescales()[before..];
        // Shown when a test fails.
        rescales.iter().for_each(|rescale| println!("{rescale:?}"));
        rescales.iter().map(|rescale| rescale.to).collect()
    }

    fn diagnosis(&self, reason: Reason) -> Option<String> {
        let diagnoses = &self.decision()?.diagnoses;
        diagnoses.iter().find(|why| why.reason == reason).map(|why| why.message.clone())
    }

    fn ever_diagnosed(&self) -> Vec<Reason> {
        self.report().diagnoses.iter().map(|(_, why)| why.reason).collect()
    }

    fn learned(&self) -> Learned {
        self.memory().unwrap().groups[0].learned
    }

    #[track_caller]
    fn assert_capacity(&self, actual: f64) {
        let learned = self.decision().unwrap().figures.pod_capacity.expect("capacity is measured");
        assert!((learned / actual - 1.0).abs() < 0.15, "learned {learned} of pods that handle {actual}");
    }
}
