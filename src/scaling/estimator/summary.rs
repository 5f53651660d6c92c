//! Sums up what was measured, for the planner and for people.

use super::Estimator;
use super::cursor::Cursor;
use super::input::Input;
use super::member::{MemberWork, QUEUED};
use super::roster::LONGEST_HOLD;
use super::stops::RESTORE_WITHIN;
use crate::scaling::estimate::{Basis, Estimate, Hold, Load, MARGIN, RescaleCost, Speeds};
use crate::scaling::queue::Queue;
use crate::scaling::{Figures, Reason, Secs, Timeliness, Why, count, duration, grouped, span};

/// A rate is believed up to this many times that of the last reading.
const STILL_ARRIVING: f64 = 1.25;
/// The usual rate is a mean over this many goals.
const USUAL_OVER: f64 = 3.0;
/// The arrival rate that is shown is a mean over this long.
const SHOWN_WINDOW: Secs = 30.0;
/// Arrivals are averaged over at least this long, and over more until they are this many.
const SHORTEST_WINDOW: Secs = 10.0;
const ENOUGH_MESSAGES: f64 = 50.0;
const LONGEST_WINDOW: Secs = 3600.0;
/// The partitions' shares are taken from at least this long.
const SHARES_WINDOW: Secs = 120.0;
/// A new member is given the default `max.poll.interval.ms` for its first commit.
const FIRST_COMMIT_WITHIN: Secs = 300.0;
/// A silent member is assumed to need this many times its silence for a message.
const SILENT_SPEED: f64 = 10.0;
/// Members read in turns when they handle records that are younger than those they leave by this share.
const IN_TURNS: f64 = 0.25;
/// A member is swamped by a backlog of this many goals.
const SWAMPED: f64 = 5.0;
/// Arrivals are sudden at this many times those before.
const NOISE_OF_ARRIVALS: f64 = 3.0;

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
        let loads: Vec<Load> = shares.into_iter().enumerate().map(load).collect();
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
            mean_rate: self.rate(goal.clamp(SHOWN_WINDOW, 300.0)),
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

    /// Over `window`, or over longer while that holds few messages and the longer mean explains them.
    fn rate(&self, window: Secs) -> f64 {
        let (ends, mut window) = (&self.partitions.ends, window.max(1.0));
        while ends.rate(window) * window < ENOUGH_MESSAGES && window < LONGEST_WINDOW.min(ends.span()) {
            let (seen, expected) = (ends.rate(window) * window, ends.rate(2.0 * window) * window);
            if (seen - expected).abs() > 3.0 * expected.sqrt() + 1.0 {
                break;
            }
            window *= 2.0;
        }
        ends.rate(window)
    }

    /// Each partition's share of the arrivals. Differences within a topic that chance explains are left out.
    fn shares(&self) -> Vec<f64> {
        let (ends, total) = (&self.partitions.ends, self.partitions.cursors.len());
        let mut window = SHARES_WINDOW;
        while ends.rate(window) * window < ENOUGH_MESSAGES * total as f64 && window < ends.span() {
            window *= 4.0;
        }
        let mut shares: Vec<f64> = (0..total).map(ends.arrivals(window)).collect();
        let (sum, mut rest) = (shares.iter().sum::<f64>(), shares.as_mut_slice());
        for topic in &self.partitions.topics {
            let counts = rest.split_off_mut(..topic.size as usize).unwrap_or_default();
            let mean = counts.iter().sum::<f64>() / counts.len() as f64;
            let variance =
                counts.iter().map(|count| (count - mean).powi(2)).sum::<f64>() / counts.len() as f64;
            let real = if variance > mean { 1.0 - mean / variance } else { 0.0 };
            counts.iter_mut().for_each(|count| {
                *count = if sum > 0.0 { (mean + real * (*count - mean)) / sum } else { 1.0 / total as f64 }
            });
        }
        shares
    }

    fn speeds(&self, input: &Input) -> Speeds {
        let Self { progress, partitions, .. } = self;
        let (sure, goal) = (progress.speed.sure(), input.goal());
        let most = progress.speed.most(input.target, input.observation.at);
        let is_warm = input.now - self.roster.assigned_at > progress.warm_up.usual().unwrap_or(0.0);
        // Consumers whose commits were never timed may only commit rarely, unless their backlog is sudden.
        let silent_for = progress.members.iter().map(|member| member.silent_for).fold(0.0, f64::max);
        let (window, ends) = (silent_for + 1.0, &partitions.ends);
        let before = (ends.rate(2.0 * window) * (2.0 * window).min(ends.span()) - ends.rate(window) * window)
            / (ends.span() - window).min(window);
        let is_sudden = ends.span() > window && ends.rate(window) > NOISE_OF_ARRIVALS * before;
        let is_telling = progress.interval.count() > 0 || is_sudden || self.lateness.delay > goal;
        let may_guess = self.trials.allow_a_guess(
            input.now,
            progress.members.iter().map(|member| member.wait).fold(silent_for, f64::max),
        ) && is_warm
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
                && (progress.speed.least_is_strained
                    || is_swamped
                    || progress.overdue().next().is_some()) =>
            {
                (sure, Basis::Least)
            }
            None => (sure, Basis::KeepsUp),
        };
        Speeds { up, basis, sure, most, kept_up: progress.speed.kept_up.min(sure) }
    }

    /// Why the present count cannot be judged by its backlog yet.
    fn hold(&self, input: &Input) -> Option<Hold> {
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
        if self.trials.awaits_a_verdict(self.progress.speed.sure()) {
            return Some(Hold::Wholly(settling(
                "members have slowed since the last step up: measuring whether it helped",
            )));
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
        let some_work = self.progress.members.iter().any(|member| member.committed_at.is_some());
        let within = match (input.restores_state, some_work) {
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
        } else {
            "their member has not committed them yet, and has no other partitions waiting that a new pod could take"
        }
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

    /// Each partition's lag, without what no pod would help: a partition that is stuck on a record. Where most
    /// are stuck and records keep coming, the cause is another, and passes.
    pub fn movable_lags(&self) -> Vec<u64> {
        let (stops, cursors) = (&self.progress.stops, &self.partitions.cursors);
        let passing = 2 * stops.iter().filter(|stop| stop.is_stuck).count() > stops.len()
            && self.partitions.ends.rate(FIRST_COMMIT_WITHIN) > 0.0;
        cursors
            .iter()
            .zip(stops)
            .map(|(cursor, stop)| if stop.is_stuck && !passing { 0 } else { cursor.lag() })
            .collect()
    }

    /// Records that the lag leaves out, though the consumers may have to read them.
    pub fn uncounted(&self) -> Option<String> {
        let partitions = &self.partitions;
        let released = |cursor: &Cursor| {
            cursor.release.map_or(0, |release| release.offsets.1.saturating_sub(cursor.position + 1))
        };
        let withheld: u64 =
            partitions.cursors.iter().map(|cursor| cursor.withheld() + released(cursor)).sum();
        if withheld > 0 && partitions.habits.isolation.is_none() {
            return Some(format!(
                "a transaction has held {}, and the consumers have not shown yet whether they wait for it",
                count(withheld, "record")
            ));
        }
        let earlier: u64 = partitions
            .cursors
            .iter()
            .map(|cursor| cursor.position.saturating_sub(cursor.last.log_start.unwrap_or(0)))
            .sum();
        let is_new =
            self.roster.members > 0 && !partitions.has_commits() && partitions.ends.span() < RESTORE_WITHIN;
        (is_new && earlier > 0).then(|| {
            format!(
                "the group has no commit yet to show whether it reads the {} from before it joined",
                count(earlier, "record")
            )
        })
    }

    /// The delay, the rates and a pod's capacity.
    pub fn figures(&self, members_per_pod: u32) -> Figures {
        let watched = self.partitions.ends.span() > 0.0;
        let lateness = self.lateness;
        Figures {
            delay: (watched || !lateness.may_be_longer || lateness.delay > 0.0)
                .then(|| duration(lateness.delay)),
            arrival_rate: watched.then(|| self.partitions.ends.rate(SHOWN_WINDOW)),
            consumption_rate: self.progress.consumption_rate,
            pod_capacity: self
                .progress
                .speed
                .measured
                .map(|_| self.progress.speed.sure() * f64::from(members_per_pod)),
            ..Figures::default()
        }
    }

    /// Takes the counts of messages since the last call. `unknown` says why the readings are incomplete.
    pub fn timeliness(&mut self, goal: Secs, unknown: Option<&Why>) -> Timeliness {
        let lateness = self.lateness;
        (self.lateness.messages, self.lateness.late_messages) = (0, 0);
        let (delay, against) = (span(lateness.delay), span(goal));
        let (on_time, message) = if lateness.delay > goal {
            let (name, lag) = (
                self.partitions.name(lateness.partition),
                grouped(self.partitions.cursors[lateness.partition].lag()),
            );
            (
                Some(false),
                format!(
                    "the oldest record in {name} has waited {delay} against a goal of {against}; {lag} wait there"
                ),
            )
        } else if let Some(message) = unknown.map(|why| why.message.clone()).or_else(|| self.uncounted()) {
            (None, message)
        } else if lateness.may_be_longer {
            (None, "records wait that were written before the operator began to watch".to_owned())
        } else {
            (Some(true), format!("no record has waited longer than the goal of {against}"))
        };
        Timeliness { on_time, message, messages: lateness.messages, late_messages: lateness.late_messages }
    }
}
