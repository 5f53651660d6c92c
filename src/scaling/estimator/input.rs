//! What the estimator is told at each decision.

use crate::scaling::{Assignor, Observation, Policy, Secs, Target};

pub struct Input<'a> {
    pub now: Secs,
    /// The latest one, which may be incomplete.
    pub observation: &'a Observation,
    pub target: &'a Target,
    pub policy: &'a Policy,
    pub assignor: Assignor,
    /// A partition that changes hands waits for its state, as in Kafka Streams.
    pub restores_state: bool,
    pub members_per_pod: u32,
    /// The most pods that the target may have.
    pub most: crate::scaling::Replicas,
}

impl Input<'_> {
    /// `maxDelay`, or its default under the other goals.
    pub fn goal(&self) -> Secs {
        self.policy.goal.max_delay().as_secs_f64()
    }
}
