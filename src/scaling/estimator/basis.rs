//! What a step up can rest on: a measured speed, a lower bound, or only silence.

use super::Estimator;
use super::arrivals::ENOUGH_MESSAGES;
use super::input::Input;
use super::member::MemberWork;
use crate::scaling::Secs;
use crate::scaling::estimate::{Basis, MARGIN, Speeds};

/// A silent member is assumed to need this many times its silence for a message.
const SILENT_SPEED: f64 = 10.0;
/// A member is swamped by a backlog of this many goals.
const SWAMPED: f64 = 5.0;
/// Arrivals are sudden at this many times those before.
const SUDDEN: f64 = 3.0;

impl Estimator {
    pub(super) fn speeds(&self, input: &Input) -> Speeds {
        let Self { progress, partitions, .. } = self;
        let (sure, goal) = (progress.speed.sure(), input.goal());
        let most = progress.speed.most(input.target, input.observation.at);
        // Consumers whose commits were never timed may only commit rarely, unless their backlog is sudden.
        let silent_for = progress.members.iter().map(|member| member.silent_for).fold(0.0, f64::max);
        let (window, ends) = (silent_for + 1.0, &partitions.ends);
        let before = (ends.rate(2.0 * window) * (2.0 * window).min(ends.span()) - ends.rate(window) * window)
            / (ends.span() - window).min(window);
        let is_sudden = ends.span() > window && ends.rate(window) > SUDDEN * before;
        let is_telling = progress.interval.count() > 0 || is_sudden || self.lateness.delay > goal;
        let may_guess = self
            .trials
            .allow_a_guess(progress.members.iter().map(|member| member.wait).fold(silent_for, f64::max))
            && is_telling;

        // A backlog that would take many goals at all that is known need not wait until the commits are overdue.
        let is_swamped = |member: &MemberWork| {
            let has_shown_it = member.wait >= progress.step
                || member.silent_for >= progress.commit_interval() + progress.step;
            has_shown_it && member.due > SWAMPED * goal * sure.max(1.0 / progress.patience())
        };
        let is_swamped = progress.members.iter().any(is_swamped)
            && (sure > 0.0 || partitions.lag() as f64 > ENOUGH_MESSAGES);
        let commits =
            |member: &MemberWork| member.committed_at.is_some_and(|at| input.now - at <= progress.patience());
        let silence = progress
            .members
            .iter()
            .filter(|member| member.is_stalled || (is_swamped && sure == 0.0))
            .map(|member| member.silent_for)
            .reduce(f64::max);
        let is_alarming = |&silence: &Secs| {
            let due = || (0..partitions.cursors.len()).map(|index| progress.due(partitions, index));
            due().filter(|&due| due > 0).count() > 1
                && (due().sum::<u64>() - 1) as f64 * silence > MARGIN * goal
                && (sure == 0.0 || self.lateness.delay.max(silence) >= goal / 2.0)
        };
        let (up, basis) = match silence
            .filter(|_| may_guess && !progress.members.iter().any(commits))
            .filter(is_alarming)
        {
            Some(silence) => (1.0 / (SILENT_SPEED * silence), Basis::Silence),
            None if progress.speed.measured.is_some() => (sure, Basis::Measured),
            None if sure > 0.0
                && may_guess
                && progress.members.iter().any(|member| member.due > 0.0)
                && (progress.speed.least_is_strained
                    || is_swamped
                    || progress.outrun().next().is_some()
                    || progress.overdue().next().is_some()) =>
            {
                (sure, Basis::Least)
            }
            None => (sure, Basis::KeepsUp),
        };
        Speeds { up, basis, sure, most }
    }
}
