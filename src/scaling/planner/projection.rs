//! Follows each member's queue through start-up and rebalance to a count of pods.

use crate::scaling::estimate::{Estimate, Load};
use crate::scaling::queue::{Outcome, Queue, Service};
use crate::scaling::spread::{Spread, by_member};
use crate::scaling::{Replicas, Secs};

/// Handled in order, the oldest message would be about this many times as old as the average one.
const OLDEST_OVER_MEAN: f64 = 1.5;

/// What is assumed in a projection.
#[derive(Clone, Copy)]
pub struct Premise {
    /// Messages a second of one member.
    pub speed: f64,
    /// Messages a second that arrive now.
    pub rate: f64,
    /// From when until when a higher rate is expected, and that rate.
    pub rise: Option<(Secs, Secs, f64)>,
    pub counts_backlog: bool,
    pub horizon: Secs,
}

/// The group at some moment from now.
#[derive(Clone)]
pub struct Projection<'a> {
    estimate: &'a Estimate<'a>,
    premise: Premise,
    elapsed: Secs,
    loads: Vec<Load>,
    /// Empty while nothing is handled.
    owners: Vec<Option<u32>>,
    /// Every client reads what waits at a rebalance in turns of partitions. Some always do.
    reads_in_turns: bool,
    outcome: Outcome,
}

impl<'a> Projection<'a> {
    /// Starts now, and runs until the pods that are starting have joined.
    pub fn new(estimate: &'a Estimate, spread: &Spread, premise: Premise, current: Replicas) -> Self {
        let load = |&load: &Load| {
            if premise.counts_backlog { load } else { Load { share: load.share, ..Load::default() } }
        };
        let loads = estimate.loads.iter().map(load).collect();
        let mut projection = Self {
            estimate,
            premise,
            elapsed: 0.0,
            loads,
            owners: estimate.owners.to_vec(),
            reads_in_turns: estimate.reads_in_turns,
            outcome: Outcome::default(),
        };
        if let Some(joining_in) = estimate.joining_in {
            projection.run_until(joining_in);
            projection.rebalance(estimate.cost.warm_up, spread.owners(current));
        }
        projection
    }

    /// Runs until pods that are asked for after `delay` have joined.
    pub fn until_joined(mut self, delay: Secs) -> Self {
        self.run_until(delay + self.estimate.cost.startup - self.estimate.cost.warm_up);
        self
    }

    /// Stops the group for a rebalance and `longer`, and goes on with these owners.
    pub fn rebalance(&mut self, longer: Secs, owners: Vec<Option<u32>>) {
        self.owners.clear();
        self.run_until(self.elapsed + self.estimate.cost.pause + longer);
        (self.owners, self.reads_in_turns) = (owners, true);
    }

    /// Runs on with new members that hold these partitions.
    pub fn then(mut self, owners: Vec<Option<u32>>) -> Outcome {
        self.rebalance(self.estimate.cost.warm_up, owners);
        self.finish()
    }

    /// Runs to the horizon, and handles what is left there.
    pub fn finish(mut self) -> Outcome {
        self.run_until(self.premise.horizon);
        if self.loads.iter().any(|load| load.queue.backlog > 0.0) {
            self.run(f64::from(u32::MAX), 0.0);
        }
        self.outcome
    }

    fn run_until(&mut self, end: Secs) {
        let (from, until, height) = self.premise.rise.unwrap_or((end, end, 0.0));
        for (end, rate) in [
            (from.min(end), self.premise.rate),
            (until.min(end), height.max(self.premise.rate)),
            (end, self.premise.rate),
        ] {
            if end > self.elapsed {
                self.run(end - self.elapsed, rate);
                self.elapsed = end;
            }
        }
    }

    fn run(&mut self, secs: Secs, rate: f64) {
        if self.owners.is_empty() {
            return self.loads.iter_mut().for_each(|load| load.queue.pause(secs, load.share * rate));
        }
        let offered = |load: &Load| load.queue.backlog + load.share * rate * secs.min(self.estimate.allowed);
        let totals = by_member(&self.owners, self.loads.iter().map(offered));
        // For each member: its queue, its arrivals, and its largest partition's part of the work.
        let mut members = vec![(Queue::default(), 0.0, 0.0_f64); totals.len()];
        let held =
            || self.owners.iter().enumerate().filter_map(|(index, owner)| Some((index, (*owner)? as usize)));
        for (index, owner) in held() {
            let (load, (queue, arrivals, largest)) = (&self.loads[index], &mut members[owner]);
            *queue = queue.with(load.queue);
            (*arrivals, *largest) =
                (*arrivals + load.share * rate, largest.max(offered(load) / totals[owner]));
        }
        for (queue, arrivals, largest) in &mut members {
            // Read in turns, the oldest record is older than the backlog is long. The model adds that itself.
            if self.elapsed == 0.0 {
                queue.age = queue.age.min((queue.backlog / *arrivals).max(OLDEST_OVER_MEAN * queue.mean_age));
                queue.mean_age = queue.mean_age.min(queue.age);
            }
            let service = Service {
                speed: self.premise.speed,
                turns: if self.reads_in_turns { 1.0 - *largest } else { 0.0 },
                allowed: self.estimate.allowed,
            };
            self.outcome.add(queue.serve(secs, *arrivals, service));
        }
        for (index, owner) in held() {
            let (queue, part) = (members[owner].0, offered(&self.loads[index]) / totals[owner].max(1e-12));
            self.loads[index].queue = Queue { backlog: queue.backlog * part, ..queue };
        }
    }
}
