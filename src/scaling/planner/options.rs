//! What every choice of a count is weighed by.

use std::borrow::Cow;

use super::projection::{Premise, Projection};
use crate::scaling::estimate::Estimate;
use crate::scaling::forecast::{Expected, Forecast};
use crate::scaling::queue::Outcome;
use crate::scaling::spread::{self, Spread};
use crate::scaling::{Replicas, Secs};

/// A count is expected to stay for this many times the allowed wait.
const HORIZON: f64 = 10.0;
/// A late message costs as much pod time as handling this many.
const LATE_PRICE: f64 = 100.0;
/// Without a measured speed, a member is tried at up to this many times what it is known to do.
const DEEPEST_PROBE: f64 = 3.0;
/// A partition that no member can keep up with is given one that has no more than this much else to do.
const BESIDE_HOT: f64 = 0.05;
/// Pods for a run of a pattern are chosen so that it takes this share of the allowed wait. Those that are
/// there will do up to a larger share.
pub const PLANNED_STRAIN: f64 = 0.45;
pub const BEARABLE_STRAIN: f64 = 0.7;
/// Until a start-up has been timed, pods are asked for this long before a rise.
const UNTIMED_STARTUP: Secs = 180.0;

/// The counts that are permitted, and the one that the target has.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub current: Replicas,
    pub floor: Replicas,
    pub most: Replicas,
}

pub struct Options<'a> {
    pub estimate: &'a Estimate<'a>,
    pub forecast: &'a Forecast,
    pub counts: Counts,
    pub spread: Spread<'a>,
}

impl<'a> Options<'a> {
    pub fn new(estimate: &'a Estimate, forecast: &'a Forecast, counts: Counts) -> Self {
        Self { estimate, forecast, counts, spread: Spread::new(estimate) }
    }

    /// Who would hold each partition. A count below the floor is raised to it afterwards.
    pub fn owners(&self, pods: Replicas) -> Vec<Option<u32>> {
        self.spread.owners(pods.max(self.counts.floor))
    }

    /// Who holds each partition, or will once all pods are there.
    pub fn present(&self) -> Cow<'a, [Option<u32>]> {
        match self.estimate.has_all_members {
            true => Cow::Borrowed(self.estimate.owners),
            false => Cow::Owned(self.spread.owners(self.counts.current)),
        }
    }

    pub fn premise(&self, speed: f64, rate: f64) -> Premise {
        let horizon = self.estimate.lead() + (HORIZON * self.estimate.allowed).max(300.0);
        Premise { speed, rate, rise: None, counts_backlog: true, horizon }
    }

    pub fn project(&self, premise: Premise) -> Projection<'a> {
        Projection::new(self.estimate, &self.spread, premise, self.counts.current)
    }

    /// In pod-seconds.
    pub fn cost_of(&self, outcome: Outcome, speed: f64) -> f64 {
        LATE_PRICE * outcome.harm / speed / f64::from(self.estimate.members_per_pod)
    }

    /// The messages a second that the busiest member would get. No count helps a partition that is too much
    /// for a member by itself, so it counts as nearly a whole one.
    pub fn busiest(&self, owners: &[Option<u32>], rate: f64, speed: f64) -> f64 {
        let most = (1.0 - BESIDE_HOT) * self.bearable(speed);
        spread::busiest(owners, self.estimate.loads.iter().map(|load| (load.share * rate).min(most)))
    }

    /// The most that a member of this speed may be given.
    pub fn bearable(&self, speed: f64) -> f64 {
        self.estimate.busy(speed) * speed
    }

    /// Whether members of this speed keep up with this rate, with time to spare.
    pub fn sustains(&self, owners: &[Option<u32>], rate: f64, speed: f64) -> bool {
        self.busiest(owners, rate, speed) <= self.bearable(speed)
    }

    /// The speed that smaller counts are judged by. It is no more than can be tried and undone within the goal.
    pub fn hoped_speed(&self) -> f64 {
        let (speeds, cost) = (self.estimate.speeds, self.estimate.cost);
        let recovery = 2.0 * cost.commit_interval.max(cost.step) + self.estimate.lead();
        let safe = 1.0 / (1.0 - self.estimate.allowed / recovery).max(0.0);
        (speeds.sure * safe).min(speeds.most.unwrap_or(DEEPEST_PROBE * speeds.sure))
    }

    /// How long before a rise its pods are asked for, so that they work as it begins.
    pub fn notice(&self) -> Secs {
        let cost = self.estimate.cost;
        self.estimate.lead() + cost.step + if cost.is_measured { 0.0 } else { UNTIMED_STARTUP - cost.startup }
    }

    /// The highest run of a pattern whose pods must be there by now.
    pub fn imminent(&self) -> Option<Expected> {
        let now = self.estimate.now;
        self.forecast
            .expected(now)
            .filter(|run| run.earliest - now <= self.notice())
            .max_by(|a, b| a.rate.total_cmp(&b.rate))
    }

    /// The share of the allowed wait that a run would take with these owners, if it found nothing waiting.
    pub fn strain(&self, owners: &[Option<u32>], run: &Expected, speed: f64) -> f64 {
        if self.sustains(owners, run.rate, speed) {
            return 0.0;
        }
        let busiest = spread::busiest(owners, self.estimate.loads.iter().map(|load| load.share * run.rate));
        (busiest / speed - 1.0) * run.peaks_for.max(run.lasts / 2.0) / self.estimate.allowed
    }
}
