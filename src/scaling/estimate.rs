//! What the estimator hands to the planner: one group as it stands.

use std::collections::VecDeque;

use super::queue::Queue;
use super::{Assignor, Proposal, Replicas, Secs, Sharer, Why};

/// After a rescale, arrivals take at most this share of a member's time. The rest drains the backlog.
const BUSY: f64 = 0.95;
/// No rescale is priced lower.
const LOWEST_PRICE: Secs = 120.0;
/// A rescale is priced at this many times as long as it takes.
const PRICE: f64 = 5.0;
/// The share of the goal that a wait may reach. The rest is for what estimates get wrong.
pub const MARGIN: f64 = 0.85;

pub struct Estimate<'a> {
    pub now: Secs,
    /// One for each partition, topic by topic.
    pub loads: Vec<Load>,
    /// Messages a second: those that built the backlog, the very latest, and the mean over about one goal.
    pub rate: f64,
    pub latest_rate: f64,
    pub mean_rate: f64,
    /// The longest wait now.
    pub delay: Secs,
    pub goal: Secs,
    /// The wait that a queue may add.
    pub allowed: Secs,
    pub speeds: Speeds,
    /// A member reads its partitions in turns, rather than the oldest records first.
    pub reads_in_turns: bool,
    pub cost: RescaleCost,

    pub topic_sizes: Vec<u32>,
    pub assignor: Assignor,
    pub members_per_pod: u32,
    /// The members that other workloads bring.
    pub others: u32,
    pub sharers: &'a [Sharer],
    /// The member that holds each partition. Empty while the group is not stable.
    pub owners: &'a [Option<u32>],
    /// The group is stable, with a member for each pod.
    pub has_all_members: bool,
    /// How long until the pods that are starting should have joined.
    pub joining_in: Option<Secs>,

    pub hold: Option<Hold>,
    /// The count from before a trial that changed nothing.
    pub back: Option<&'a Proposal>,
    /// The most pods that help under a limit which they share.
    pub ceiling: Option<&'a Proposal>,
    /// The fewest pods that the consumers need whatever their load.
    pub needed: Option<Proposal>,
    pub outgrown: &'a VecDeque<Outgrown>,
    /// How long the readings have had no gap.
    pub watched_for: Secs,
    pub rescaled_at: Option<Secs>,
    /// That rescale was a step down.
    pub was_lowered: bool,
    /// Why messages would be late with pods to spare.
    pub cause_of_delay: &'static str,
}

/// A count that proved too few.
#[derive(Clone, Copy, Debug)]
pub struct Outgrown {
    pub at: Secs,
    pub pods: Replicas,
    /// The arrivals in members' worth, if they had long been more than one of the members could do.
    pub load: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// Of all arrivals.
    pub share: f64,
    /// The messages that more pods could help.
    pub queue: Queue,
}

/// Messages a second of one member.
#[derive(Clone, Copy, Debug)]
pub struct Speeds {
    /// What it can be counted on to do; 0 when nothing is known.
    pub sure: f64,
    /// What it may be able to do; `None` when there is no telling.
    pub most: Option<f64>,
    /// What a step up goes by, and where that comes from.
    pub up: f64,
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Measured,
    /// Records wait, and a member has shown only a lower bound.
    Least,
    /// Records wait, and no member commits anything.
    Silence,
    /// Nothing shows that more pods are needed, or worth a try.
    KeepsUp,
}

#[derive(Clone, Copy, Debug)]
pub struct RescaleCost {
    /// From asking for pods until they work, and the last part of that, in which they already hold partitions.
    pub startup: Secs,
    pub warm_up: Secs,
    /// How long a rebalance stops the group.
    pub pause: Secs,
    /// How much longer the partitions of a pod that goes must wait.
    pub departure: Secs,
    /// The time between two readings, and between two commits.
    pub step: Secs,
    pub commit_interval: Secs,
    /// `startup` is not only assumed.
    pub is_measured: bool,
}

/// How far the present count stays as it is, and why.
pub enum Hold {
    Wholly(Why),
    /// It does not fall, and rises for arrivals but not for a backlog.
    ExceptForArrivals(Why),
    /// It may fall, and rises for arrivals but not for a backlog.
    OnlyByArrivals(Why),
    FromFalling(Why),
}

impl Hold {
    pub fn why(&self) -> &Why {
        let (Self::Wholly(why)
        | Self::ExceptForArrivals(why)
        | Self::OnlyByArrivals(why)
        | Self::FromFalling(why)) = self;
        why
    }
}

impl Estimate<'_> {
    pub fn backlog(&self) -> f64 {
        self.loads.iter().map(|load| load.queue.backlog).sum()
    }

    /// From a decision until new pods work, with the reading that shows the need.
    pub fn lead(&self) -> Secs {
        self.cost.step + self.cost.startup + self.cost.pause
    }

    /// The seconds of each remaining pod's time that a rebalance is worth. Idle pods lose nothing by a pause.
    pub fn rebalance_price(&self) -> Secs {
        (PRICE * (self.cost.warm_up + self.cost.pause)).max(self.allowed / 2.0).max(LOWEST_PRICE)
    }

    /// The same for a step down that may have to be undone in a hurry, which takes a start-up and can cut a job
    /// short.
    pub fn price(&self) -> Secs {
        let job = if self.speeds.basis == Basis::Measured { 1.0 / self.speeds.sure } else { 0.0 };
        self.rebalance_price().max(PRICE * (self.cost.startup + self.cost.pause + job))
    }

    /// The share of a member's time that arrivals may take. Long jobs queue by chance at far less than all of it.
    pub fn busy(&self, speed: f64) -> f64 {
        (1.0 / (1.0 + 1.5 / (speed * self.allowed))).clamp(0.3, BUSY)
    }
}
