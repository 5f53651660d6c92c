//! Sums up what was measured for the planner.

use super::Estimator;
use super::arrivals::{SHORTEST_WINDOW, SHOWN_WINDOW};
use super::input::Input;
use crate::scaling::estimate::{Basis, Estimate, Load, MARGIN, RescaleCost};
use crate::scaling::queue::Queue;

/// A rate is believed up to this many times that of the last reading.
const STILL_ARRIVING: f64 = 1.25;
/// The usual rate is a mean over this many goals.
const USUAL_OVER: f64 = 3.0;
/// Members read in turns when they handle records that are younger than those they leave by this share.
const IN_TURNS: f64 = 0.25;

impl Estimator {
    pub fn estimate<'a>(&'a self, input: &'a Input) -> Estimate<'a> {
        let Self { partitions, progress, roster, trials, .. } = self;
        let speeds = self.speeds(input);
        let (shares, now) = (self.shares(), input.now);
        let load = |(index, share): (usize, f64)| {
            // What a stalled member holds says nothing of how many pods of the known speed are needed.
            let stalled = roster.owner(index).is_some_and(|owner| progress.members[owner].is_stalled);
            let backlog =
                if stalled && speeds.basis != Basis::Silence { 0.0 } else { progress.backlogs[index] };
            let cursor = &partitions.cursors[index];
            let age = |newer: f64| {
                if backlog > 0.0 {
                    partitions.age(index, cursor.end - (newer.ceil() as u64).min(cursor.lag()))
                } else {
                    0.0
                }
            };
            let held = (cursor.lag() as f64 - backlog) * f64::from(partitions.standing(index) > 0.0);
            let [age, mean_age] = [backlog, backlog / 2.0]
                .map(|newer| (age(held + newer) - partitions.standing(index)).max(0.0));
            Load { share, queue: Queue { backlog, age, mean_age } }
        };
        let loads: Vec<Load> = shares.iter().copied().enumerate().map(load).collect();
        // The rate that built the backlog is the rate since its oldest message came.
        let oldest = loads.iter().map(|load| load.queue.age).fold(0.0, f64::max);
        let standing = partitions.topics.iter().filter_map(|topic| topic.standing.delay).fold(0.0, f64::max);
        let (goal, latest_rate) = (input.goal(), self.rate(SHORTEST_WINDOW));
        // A burst that has ended is a backlog and no rate, unless such bursts keep coming.
        let usual = if roster.asked_at.is_some() { 0.0 } else { partitions.ends.rate(USUAL_OVER * goal) };
        let if_continuing = (STILL_ARRIVING * self.rate(self.step)).max(usual);
        let settled = roster.is_stable() && input.target.is_settled() && roster.leaving.is_none();
        let own = input.target.replicas * input.members_per_pod;
        Estimate {
            now,
            loads,
            rate: self.rate(oldest.min(MARGIN * goal).max(SHORTEST_WINDOW)).min(if_continuing),
            latest_rate,
            mean_rate: self.coming_due(self.rate(goal.clamp(SHOWN_WINDOW, 300.0)), &shares),
            delay: self.lateness.delay,
            goal,
            allowed: if standing < goal { (MARGIN * goal - standing).max(goal / 4.0) } else { MARGIN * goal },
            speeds,
            reads_in_turns: progress.overtaking.usual().is_none_or(|share| share > IN_TURNS),
            cost: self.rescale_cost(input),
            topic_sizes: partitions.topics.iter().map(|topic| topic.size).collect(),
            assignor: input.assignor,
            members_per_pod: input.members_per_pod,
            others: if settled { (roster.members as u32).saturating_sub(own) } else { 0 },
            sharers: &input.target.sharers,
            owners: &roster.owners,
            has_all_members: roster.is_stable() && roster.short_since.is_none(),
            joining_in: roster.asked_at.map(|at| at + roster.joining() - now).filter(|&left| left > 0.0),
            hold: self.hold(input).filter(|_| input.target.replicas > 0),
            back: trials.undo.as_ref(),
            ceiling: trials.limit.as_ref().map(|limit| &limit.ceiling),
            needed: self.pods_against_blocking(input),
            outgrown: &trials.outgrown,
            watched_for: now - self.unbroken_since,
            rescaled_at: roster.rescale.map(|rescale| rescale.at),
            was_lowered: roster.rescale.is_some_and(|rescale| rescale.to < rescale.from),
            cause_of_delay: self.cause_of_delay(input),
        }
    }

    pub(super) fn rescale_cost(&self, input: &Input) -> RescaleCost {
        let warm_up = self.progress.warm_up.usual().unwrap_or(0.0);
        RescaleCost {
            startup: self.roster.joining() + warm_up,
            warm_up,
            pause: self.roster.pause(),
            departure: self.roster.linger.usual().unwrap_or(0.0)
                + if input.restores_state { warm_up } else { 0.0 },
            step: self.step.clamp(1.0, SHOWN_WINDOW),
            commit_interval: self.progress.commit_interval(),
            is_measured: self.roster.joining.count() > 0,
        }
    }

    /// Why messages can be late with pods to spare.
    fn cause_of_delay(&self, input: &Input) -> &'static str {
        if self.progress.stops.get(self.lateness.partition).is_some_and(|stop| stop.is_stuck) {
            "they are in a partition that is stuck"
        } else if self.standing(input).is_some() {
            "the consumers hold them on purpose"
        } else if self.trials.is_open() {
            "the last step up is still being judged"
        } else if self.progress.members.iter().any(|member| member.is_behind()) {
            "the backlog will have drained before more pods could help"
        } else if self.progress.count.known().is_some() {
            "the consumers commit only after a number of records, so these may be done"
        } else {
            "their member has not committed them yet, and has no other partitions waiting that a new pod could take"
        }
    }
}
