//! Watches what each step up under a backlog has changed, and undoes one that changed nothing.

use std::collections::VecDeque;

use super::arrivals::by_chance;
use super::input::Input;
use super::member::MemberWork;
use super::partitions::Partitions;
use super::progress::Progress;
use super::roster::{Rescale, Roster};
use super::speed::NOISE;
use crate::scaling::estimate::Outgrown;
use crate::scaling::{Proposal, Reason, Replicas, Secs, count, rate, span};

/// A step up must bring this share of the throughput that it should have.
const USEFUL_GAIN: f64 = 0.5;
/// Two throughputs within this factor are the same.
const SAME: f64 = 1.15;
/// Members keep up when they handle what arrives, to within this share or what chance explains.
const KEEPING_UP: f64 = 0.05;
/// Throughput is measured over this long, or over four commits.
const WINDOW: Secs = 60.0;
const LONGEST_TRIAL: Secs = 3600.0;
const FIRST_RETRY: Secs = 900.0;
const LAST_RETRY: Secs = 4.0 * 3600.0;
const STEPS_KEPT: usize = 16;

/// What a group with a queue did at one count.
#[derive(Clone, Copy, Debug)]
struct Level {
    pods: Replicas,
    throughput: f64,
    speed: f64,
}

#[derive(Clone, Copy, Debug)]
struct Trial {
    from: Replicas,
    at: Secs,
    /// How long the members had been silent, if that was the cause.
    silence: Option<Secs>,
    lag: u64,
    /// A commit has left records that had waited long, or more waited than a known count explains.
    saw_a_queue: bool,
    before: Option<Level>,
    /// The throughput of a count in between, which had gained nothing either.
    plateau: Option<f64>,
    /// That count has been judged, and a higher one is to confirm it.
    is_judged: bool,
}

/// Something that the pods share limits them all.
#[derive(Clone, Debug)]
pub struct SharedLimit {
    pub ceiling: Proposal,
    throughput: f64,
    until: Secs,
}

#[derive(Clone, Debug, Default)]
pub struct Trials {
    pub limit: Option<SharedLimit>,
    /// The count to go back to.
    pub undo: Option<Proposal>,
    /// The latest counts that proved too few.
    pub outgrown: VecDeque<Outgrown>,
    open: Option<Trial>,
    /// The messages handled when more pods were found to get none handled.
    futile_at: Option<f64>,
    /// Since when the group has had a queue and no rebalance, and the messages handled until then.
    window: Option<(Secs, f64)>,
    /// The silence for which a wrong guess was made.
    harmless_silence: Secs,
    calm_since: Option<Secs>,
    failures: i32,
    /// Going back lost throughput, so the pods did help: no limit is concluded until then.
    excused_until: Secs,
}

impl Trials {
    /// One guess at a time, and none again while nothing has changed.
    pub fn allow_a_guess(&self, silence: Secs) -> bool {
        self.open.is_none()
            && self.undo.is_none()
            && self.futile_at.is_none()
            && silence >= 2.0 * self.harmless_silence
    }

    /// The open trial was made without a measured speed.
    pub fn is_guessing(&self) -> bool {
        self.open.is_some_and(|trial| trial.before.is_none())
    }

    pub fn follows_silence(&self) -> bool {
        self.open.is_some_and(|trial| trial.silence.is_some())
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// The last step up has not been judged yet, and members have become slower since.
    pub fn is_in_doubt(&self, speed: f64) -> bool {
        self.open.is_some_and(|trial| trial.before.is_some_and(|before| speed * NOISE <= before.speed))
    }

    /// `throughput` is what the group handled until the rescale, and `load` is for [`Outgrown`].
    pub fn begin(
        &mut self,
        rescale: Rescale,
        partitions: &Partitions,
        progress: &Progress,
        throughput: f64,
        load: Option<f64>,
    ) {
        (self.undo, self.window) =
            (self.undo.take().filter(|undo| undo.replicas < rescale.to && rescale.to < rescale.from), None);
        let silence = progress.overdue().map(|member| member.silent_for).reduce(f64::max);
        let is_behind = progress.members.iter().any(MemberWork::is_behind);
        if rescale.to < rescale.from {
            self.open = None;
        } else if let Some(trial) = &mut self.open {
            trial.is_judged = false;
            if let Some(latest) = self.outgrown.front_mut().filter(|_| load.is_some()) {
                (latest.pods, latest.load) = (rescale.from, load);
            }
        } else if is_behind || load.is_some() || progress.members.iter().any(|member| member.due_for > 0.0) {
            let speed =
                progress.speed.measured.filter(|_| progress.members.iter().any(MemberWork::has_queue));
            let before = speed.map(|speed| Level { pods: rescale.from, throughput, speed });
            let (from, at, lag) = (rescale.from, rescale.at, partitions.lag());
            self.open = (is_behind || silence.is_some()).then_some(Trial {
                from,
                at,
                silence,
                lag,
                saw_a_queue: is_behind || progress.count.known().is_some(),
                before,
                plateau: None,
                is_judged: false,
            });
            self.outgrown.truncate(STEPS_KEPT - 1);
            self.outgrown.push_front(Outgrown { at, pods: from, load });
        }
    }

    /// The open trial has shown that its pods change nothing.
    pub fn give_up(&mut self, finding: &str) {
        if let Some(trial) = self.open.take() {
            self.outgrown.pop_front();
            let message = format!("{finding}, so the pods that were tried go again");
            self.undo = Some(Proposal::new(trial.from, Reason::SpareCapacity, message));
        }
    }

    pub fn observe(
        &mut self,
        input: &Input,
        partitions: &Partitions,
        roster: &Roster,
        progress: &mut Progress,
    ) {
        let now = partitions.at;
        if input.target.rolling {
            *self = Self { outgrown: std::mem::take(&mut self.outgrown), ..Self::default() };
        }
        let is_behind = progress.members.iter().any(MemberWork::is_behind);
        let is_calm = roster.is_stable() && progress.members.iter().all(MemberWork::is_calm);
        self.calm_since = is_calm.then(|| self.calm_since.unwrap_or(now));
        let stays_calm = self
            .calm_since
            .is_some_and(|since| now - since.max(roster.assigned_at) > 2.0 * progress.patience());
        // A known count explains the silence, so what is due past it is no longer harmless.
        if progress.count.known().is_some() {
            self.harmless_silence = 0.0;
        }
        self.futile_at.take_if(|handled| progress.handled > *handled);
        self.undo.take_if(|undo| {
            input.target.replicas <= undo.replicas || progress.members.iter().any(MemberWork::has_queue)
        });
        self.limit.take_if(|limit| now >= limit.until || stays_calm);
        self.open.take_if(|trial| now - trial.at > LONGEST_TRIAL);

        if let Some(trial) = &mut self.open {
            trial.saw_a_queue |= progress.members.iter().any(MemberWork::has_queue);
        }
        if let Some((trial, silence)) = self.open.and_then(|trial| Some((trial, trial.silence?))) {
            let lagging =
                || partitions.cursors.iter().zip(&progress.stops).filter(|(cursor, _)| cursor.lag() > 0);
            if lagging().all(|(_, stop)| stop.is_stuck) && lagging().next().is_some() {
                if partitions.lag() <= trial.lag {
                    progress.leftover = lagging().map(|(cursor, _)| cursor.lag()).max().unwrap_or(0);
                }
                self.futile_at = Some(progress.handled);
                self.give_up("more pods got nothing committed");
            } else if !trial.saw_a_queue
                && !is_behind
                && progress.timed_at > roster.assigned_at.max(trial.at)
                && roster.short_since.is_none()
                && progress.commit_interval() > silence / 2.0
            {
                self.harmless_silence = silence;
                self.give_up(&format!(
                    "the consumers keep up, and only commit every {}",
                    span(progress.commit_interval())
                ));
            }
        }
        let all_work = || roster.short_since.is_none() && !progress.is_resuming(input, roster);
        if self.open.take_if(|_| stays_calm && all_work()).is_some() {
            self.failures = 0;
        }

        let queued = roster.short_since.is_none() && progress.members.iter().any(MemberWork::has_queue);
        let Some(speed) = progress.speed.measured.filter(|_| queued) else { return self.window = None };
        let (since, handled) = *self.window.get_or_insert((now, progress.handled));
        if now - since
            >= WINDOW.max(4.0 * progress.commit_interval()).max(4.0 * progress.job.usual().unwrap_or(0.0))
        {
            self.window = None;
            let throughput = (progress.handled - handled) / (now - since);
            let arriving = partitions.ends.rate(now - since);
            // Members that handle just what arrives show no limit: their queue may be a wait.
            let noise = by_chance(2.0 * arriving * (now - since)) / (now - since);
            if arriving == 0.0 || (throughput - arriving).abs() > noise.max(KEEPING_UP * arriving) {
                let after = Level { pods: input.target.replicas, throughput, speed };
                self.judge(input, after, throughput > SAME * arriving);
            } else if let Some(trial) = &mut self.open {
                trial.is_judged = true;
            }
        }
    }

    fn judge(&mut self, input: &Input, after: Level, drains: bool) {
        let contradicted = |limit: &mut SharedLimit| {
            after.pods <= limit.ceiling.replicas
                && (after.throughput * NOISE < limit.throughput
                    || after.throughput > NOISE * limit.throughput)
        };
        if self.limit.take_if(contradicted).is_some() {
            self.excused_until = input.now + LAST_RETRY;
        }
        // A guess has no throughput to compare with. It is over when the backlog shrinks.
        let judged = self.open.take_if(|trial| trial.before.is_some() || drains);
        let Some((mut trial, before)) = judged.and_then(|trial| Some((trial, trial.before?))) else { return };
        let expected = after.throughput * before.speed / after.speed;
        let gained = after.throughput - before.throughput >= USEFUL_GAIN * (expected - before.throughput);
        // Under a shared limit the throughput stays. If it fell, or rose again, the pods themselves are slower.
        let slowed = after.throughput * SAME < before.throughput
            || trial.plateau.is_some_and(|plateau| after.throughput > SAME * plateau);
        let helped =
            (after.throughput / (SAME * before.speed * f64::from(input.members_per_pod))).ceil() as Replicas;
        let helped = helped.max(before.pods);
        if gained
            || slowed
            || after.speed * NOISE > before.speed
            || helped >= after.pods
            || input.now < self.excused_until
        {
            return;
        }
        // One step cannot tell a limit from a slowdown that came with it. While the backlog shrinks, pods are harmless.
        let is_confirmed =
            self.failures > 0 || (trial.plateau.is_some() && !trial.is_judged) || after.pods >= input.most;
        if !is_confirmed || (drains && helped > before.pods) {
            (trial.plateau, trial.is_judged) = (Some(after.throughput), true);
            return self.open = Some(trial);
        }
        let retry = (FIRST_RETRY * 2f64.powi(self.failures)).min(LAST_RETRY);
        let message = format!(
            "{} handled {} and {} handled {}, not the {} expected: something that they share limits them, so \
             the count stays at {helped} and more are tried again after {}",
            count(before.pods, "pod"),
            rate(before.throughput),
            after.pods,
            rate(after.throughput),
            rate(expected),
            span(retry),
        );
        let ceiling = Proposal::new(helped, Reason::ScalingIneffective, message);
        self.limit = Some(SharedLimit { ceiling, throughput: after.throughput, until: input.now + retry });
        self.failures = (self.failures + 1).min(8);
    }
}
