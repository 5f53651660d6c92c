//! Says what is wrong with the consumers. Each finding ends with its evidence.

use super::Estimator;
use super::arrivals::by_chance;
use super::input::Input;
use super::member::MemberWork;
use super::roster::LOOP_WINDOW;
use crate::scaling::{Goal, Reason, Secs, Why, count, grouped, rate, span};

/// A partition is hot when it gets more than a member's speed for this long.
const HOT_WINDOW: Secs = 60.0;
/// A consumer commits past a loss within seconds; the report stays for people to see it.
const LOSS_SHOWN_FOR: Secs = 3600.0;

impl Estimator {
    /// The gravest first.
    pub fn diagnoses(&self, input: &Input) -> Vec<Why> {
        let loss = self.loss.as_ref().filter(|(at, _)| input.now - at <= LOSS_SHOWN_FOR);
        let mut found: Vec<Why> =
            loss.map(|(_, why)| why.clone()).into_iter().chain(self.retention_risk()).collect();
        if input.target.replicas > 0 && self.motion.uncommitted_since.is_none() {
            let findings = [
                self.missing_pods(input),
                self.rebalance_loop(input),
                self.stuck(input),
                self.trials.limit.as_ref().map(|limit| limit.ceiling.why.clone()),
                self.hot(input),
                self.lingering(input),
                self.standing(input),
                self.short_grace(input),
                self.unreachable(input),
            ];
            found.extend(findings.into_iter().flatten());
        }
        found
    }

    pub(super) fn missing_pods(&self, input: &Input) -> Option<Why> {
        let target = input.target;
        self.roster.lacks_pods(input).then(|| {
            let joined = self.roster.members as u32 / input.members_per_pod.max(1);
            let cause = match &target.not_ready_cause {
                Some(cause) => cause,
                None if target.ready < target.replicas => "the others are not ready",
                None => "the others are ready, so check their group.id and their logs",
            };
            let pods = count(target.replicas, "pod");
            Why::new(Reason::PodsNotStarting, format!("only {joined} of {pods} joined the group: {cause}"))
        })
    }

    pub(super) fn rebalance_loop(&self, input: &Input) -> Option<Why> {
        self.roster.is_looping(input.now).then(|| {
            let message = format!(
                "the group has kept rebalancing in the last {} although its pods did not change: most likely \
                 handling one batch outlasts max.poll.interval.ms, so raise that or lower max.poll.records",
                span(LOOP_WINDOW)
            );
            Why::new(Reason::RebalanceLoop, message)
        })
    }

    fn stuck(&self, input: &Input) -> Option<Why> {
        let mut stuck = self.progress.stops.iter().enumerate().filter(|(_, stop)| stop.is_stuck);
        let (index, stop) = stuck.next()?;
        let (cursor, members) = (&self.partitions.cursors[index], input.observation.members());
        let member = cursor.last.owner.and_then(|owner| members.get(owner as usize));
        let others = stuck.count();
        let cause = match (cursor.lag(), others) {
            (1, _) => "that may be a record that always fails, or only a transaction marker",
            (_, 0) => "look for a record that always fails",
            _ => "look for something that the consumers wait for, or for aborted transactions",
        };
        let message = format!(
            "{} has stayed at offset {} for {} with {} waiting{}{}; {cause}",
            self.partitions.name(index),
            cursor.position,
            span(stop.still_for),
            grouped(cursor.lag()),
            member.map_or(String::new(), |member| format!(", on member {} at {}", member.id, member.host)),
            if others > 0 { format!(", and so {}", have(others)) } else { String::new() },
        );
        Some(Why::new(Reason::StuckPartition, message))
    }

    fn hot(&self, input: &Input) -> Option<Why> {
        // Under a shared limit every partition looks hot.
        let speed = self
            .progress
            .speed
            .measured
            .filter(|&speed| self.trials.limit.is_none() && !self.trials.is_in_doubt(speed))?;
        let (window, backlogs) =
            (HOT_WINDOW.max(30.0 / speed).min(self.partitions.ends.span()), &self.progress.backlogs);
        let arrivals = self.partitions.ends.arrivals(window);
        let has_queue = |index: usize| {
            self.roster.owner(index).is_some_and(|owner| self.progress.members[owner].has_queue())
        };
        let behind = (0..backlogs.len())
            .filter(|&index| backlogs[index] > (speed * input.goal()).max(5.0) && has_queue(index));
        let hot: Vec<(usize, f64)> = behind
            .map(|index| (index, arrivals(index) / window))
            .filter(|&(_, gets)| gets > 1.1 * speed + by_chance(speed * window) / window)
            .collect();
        let &(index, gets) = hot.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        // One burst is no rate, so the first third of the window and the last must both have been too much.
        let [last, later, all] =
            [1.0, 2.0, 3.0].map(|thirds| self.partitions.ends.arrivals(thirds * window / 3.0)(index));
        (last.min(all - later) > speed * window / 3.0 && window >= HOT_WINDOW).then_some(())?;
        let remedy = if hot.len() == backlogs.len() { "add partitions" } else { "spread its keys" };
        let message = format!(
            "{} gets {} and a member handles {}{}; only one member can read a partition, so {remedy} or speed up \
             the consumer",
            self.partitions.name(index),
            rate(gets),
            rate(speed),
            if hot.len() > 1 {
                format!(", and {} too much as well", have(hot.len() - 1))
            } else {
                String::new()
            },
        );
        Some(Why::new(Reason::HotPartition, message))
    }

    pub(super) fn lingering(&self, input: &Input) -> Option<Why> {
        let (at, _) = self.roster.leaving.filter(|(at, _)| input.now - at > input.goal() / 2.0)?;
        let message = format!(
            "the static members of the pods that went {} ago are still in the group, so their partitions wait \
             until their session times out; the next step down will allow for that",
            span(input.now - at)
        );
        Some(Why::new(Reason::LingeringMembers, message))
    }

    pub(super) fn standing(&self, input: &Input) -> Option<Why> {
        if let Some(needed) = self.pods_against_blocking(input) {
            return Some(needed.why);
        }
        let delays =
            self.partitions.topics.iter().filter_map(|topic| Some((&topic.name, topic.standing.delay?)));
        let (topic, delay) =
            delays.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, delay)| delay > input.goal())?;
        let message = format!(
            "each record of {topic} is committed about {} after it is written, however many pods run: the \
             consumers hold records or commits on purpose, so only a longer wait gets more pods",
            span(delay)
        );
        Some(Why::new(Reason::StandingDelay, message))
    }

    fn short_grace(&self, input: &Input) -> Option<Why> {
        let (job, grace) = (self.progress.job.usual()?, input.target.grace_period?.as_secs_f64());
        // A first silence may have been a wait.
        let is_sure = self.progress.job.count() > 1
            && (!self.trials.follows_silence() || self.progress.members.iter().any(MemberWork::has_pace));
        (job > grace && is_sure && self.progress.speed.measured.is_some()).then(|| {
            let message = format!(
                "a message takes about {}, but a pod is given only {} to stop, so a step down or a release can \
                 cut one short: raise terminationGracePeriodSeconds",
                span(job),
                span(grace)
            );
            Why::new(Reason::GracePeriodTooShort, message)
        })
    }

    fn unreachable(&self, input: &Input) -> Option<Why> {
        let cost = self.rescale_cost(input);
        let is_late = matches!(input.policy.goal, Goal::MaxDelay(_)) && self.lateness.delay > input.goal();
        (is_late && cost.is_measured && cost.startup + cost.pause > input.goal()).then(|| {
            let message = format!(
                "pods take {} to start and {} to rebalance, so a rise in traffic that was not foreseen outlasts \
                 the goal of {}: raise maxDelay or minReplicas, or start pods faster",
                span(cost.startup),
                span(cost.pause),
                span(input.goal()),
            );
            Why::new(Reason::GoalUnreachable, message)
        })
    }

    fn retention_risk(&self) -> Option<Why> {
        let index = self
            .partitions
            .cursors
            .iter()
            .position(|cursor| cursor.retention.threatens() && !cursor.is_purged)?;
        let name = self.partitions.name(index);
        let message = format!("retention is about to delete records of {name} that the group has not read");
        Some(Why::new(Reason::RetentionRisk, message))
    }

    /// What retention has deleted unread, as of the latest reading.
    pub(super) fn retention_loss(&self) -> Option<Why> {
        let lost = || self.partitions.cursors.iter().map(|cursor| self.partitions.deleted_unread(cursor));
        let (worst, _) = lost().enumerate().max_by_key(|&(_, lost)| lost).filter(|&(_, lost)| lost > 0)?;
        let message = format!(
            "retention deleted up to {} that the group never read, most in {}",
            count(lost().sum::<u64>(), "record"),
            self.partitions.name(worst)
        );
        Some(Why::new(Reason::RetentionLoss, message))
    }
}

fn have(others: usize) -> String {
    format!("{} {}", count(others as u64, "other partition"), if others == 1 { "has" } else { "have" })
}
