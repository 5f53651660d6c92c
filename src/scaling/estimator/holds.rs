//! When a count should be left as it is: the group is changing, or a job is running.

use super::Estimator;
use super::input::Input;
use super::member::QUEUED;
use super::roster::LONGEST_HOLD;
use super::stops::RESTORE_WITHIN;
use crate::scaling::estimate::Hold;
use crate::scaling::{Reason, Secs, Why, count, span};

/// A new member is given the default `max.poll.interval.ms` for its first commit.
const FIRST_COMMIT_WITHIN: Secs = 300.0;

impl Estimator {
    /// Why the present count cannot be judged by its backlog yet.
    pub(super) fn hold(&self, input: &Input) -> Option<Hold> {
        let (roster, now) = (&self.roster, input.now);
        let settling = |message: &str| Why::new(Reason::Settling, message);
        let since_rescale = roster.rescale.map_or(f64::INFINITY, |rescale| now - rescale.at);
        let fault = self.missing_pods(input).or_else(|| self.rebalance_loop(input));
        if roster.short_since.is_some_and(|since| (now - since).min(since_rescale) < LONGEST_HOLD) {
            let message = format!("waiting for {} to be in the group", count(input.target.replicas, "pod"));
            return Some(Hold::Wholly(fault.unwrap_or_else(|| settling(&message))));
        }
        if !roster.is_stable() {
            return Some(Hold::Wholly(
                fault.unwrap_or_else(|| settling("waiting for the group to be stable")),
            ));
        }
        if let Some(why) = fault {
            return Some(if roster.is_looping(now) {
                Hold::ExceptForArrivals(why)
            } else {
                Hold::OnlyByArrivals(why)
            });
        }
        if roster.leaving.is_some() {
            let why = self
                .lingering(input)
                .unwrap_or_else(|| settling("waiting for the members of the former pods to leave"));
            return Some(Hold::ExceptForArrivals(why));
        }
        let within = match (input.restores_state, self.progress.has_resumed()) {
            (true, _) => RESTORE_WITHIN,
            (false, true) => FIRST_COMMIT_WITHIN.max(self.rescale_cost(input).warm_up),
            (false, false) => self.progress.patience() + self.rescale_cost(input).warm_up,
        };
        let after_change = since_rescale < within + LONGEST_HOLD;
        if after_change && now - roster.assigned_at < within && self.progress.is_resuming(input, roster) {
            return Some(Hold::ExceptForArrivals(settling(
                "waiting for every member's first commit since the rebalance",
            )));
        }
        if self.trials.is_guessing() && self.trials.follows_silence() {
            return Some(Hold::FromFalling(settling(
                "watching what the pods that are being tried have changed",
            )));
        }
        let is_rolling = roster.rolling_since.is_some_and(|since| now - since < LONGEST_HOLD);
        is_rolling.then(|| Hold::FromFalling(settling("a rollout is under way")))
    }

    /// Why a step down now could cut a job short, unless waiting would not avoid that.
    pub fn job_in_hand(&self, input: &Input) -> Option<Why> {
        let grace = input.target.grace_period.map_or(2.0 * QUEUED, |grace| grace.as_secs_f64());
        let job = self.progress.job.usual().unwrap_or(0.0);
        // While a job has come in each of the last few lengths of one, there may never be a moment with none.
        let arrived = |lengths: u32| {
            (f64::from(lengths) * job).min(self.partitions.ends.span())
                * self.partitions.ends.rate(f64::from(lengths) * job)
        };
        let keep_coming = (0..6).all(|lengths| arrived(lengths + 1) - arrived(lengths) >= 0.5);
        let running = match self.progress.job.largest() > grace && job > QUEUED {
            true if keep_coming => 0,
            true => self.progress.members.iter().filter(|member| member.silent_for > 0.0).count(),
            false => self.progress.overdue().count(),
        };
        (running > 0).then(|| {
            let message = format!(
                "{} may be in the middle of a job, which could outlast the {} that a pod is given to stop",
                count(running as u64, "member"),
                span(grace)
            );
            Why::new(Reason::JobRunning, message)
        })
    }

    /// Nothing waits but what came since the last commits, and no job is running.
    pub fn is_drained(&self, input: &Input) -> bool {
        let mut members = self.progress.members.iter();
        self.roster.is_stable()
            && self.lateness.delay < self.progress.patience()
            && members.all(|member| {
                !member.is_behind() && (member.silent_for == 0.0 || member.committed_at.is_some())
            })
            && self.job_in_hand(input).is_none()
            && (self.partitions.lag() == 0 || self.progress.job.largest() < QUEUED)
    }
}
