//! Who is in the group: the one place that notices a rescale or a rebalance, and times them.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::input::Input;
use super::partitions::Partitions;
use super::recent::Recent;
use crate::scaling::{Assignor, GroupState, Learned, Replicas, Secs};

/// Assumed until measured.
const USUAL_STARTUP: Secs = 20.0;
const USUAL_PAUSE: Secs = 5.0;
/// Missing pods, or a rollout, hold scaling up for no longer than this.
pub const LONGEST_HOLD: Secs = 600.0;
/// A rebalance this soon after pods came or went is put down to them.
const AFTERMATH: Secs = 60.0;
/// Handlers that outlast the default `max.poll.interval.ms` cause one rebalance in about five minutes.
pub const LOOP_WINDOW: Secs = 1200.0;
const LOOP_REBALANCES: usize = 3;
/// The longest session timeout that brokers allow by default.
const LONGEST_LINGER: Secs = 1800.0;

#[derive(Clone, Copy, Debug)]
pub struct Rescale {
    pub at: Secs,
    pub from: Replicas,
    pub to: Replicas,
}

#[derive(Clone, Debug, Default)]
pub struct Roster {
    /// From asking for pods until their members are in the group.
    pub joining: Recent,
    pub pause: Recent,
    /// How long static members stay after a step down.
    pub linger: Recent,
    pub rescale: Option<Rescale>,
    /// The member that holds each partition. Empty while the group is not stable.
    pub owners: Vec<Option<u32>>,
    pub members: usize,
    /// When the assignment was first seen as it is now.
    pub assigned_at: Secs,
    /// Since when the group has had fewer members than its pods should bring.
    pub short_since: Option<Secs>,
    pub rolling_since: Option<Secs>,
    /// When the pods that are now starting were asked for.
    pub asked_at: Option<Secs>,
    /// After a step down: its time, and the members that the group has until those of the former pods leave.
    pub leaving: Option<(Secs, usize)>,
    rebalancing_since: Option<Secs>,
    /// The count of replicas, and when it was last seen.
    replicas: Option<(Replicas, Secs)>,
    pods_changed_at: Option<Secs>,
    /// A hash of the assignment, and what would explain a change of it.
    assignment: Option<(u64, [usize; 2])>,
    /// The latest rebalances that nothing explains.
    unexplained: VecDeque<Secs>,
}

impl Roster {
    pub fn restore(learned: &Learned) -> Self {
        let secs = |time: Option<std::time::Duration>| time.map(|time| time.as_secs_f64());
        let joining =
            secs(learned.startup).map(|startup| (startup - secs(learned.warm_up).unwrap_or(0.0)).max(1.0));
        let [joining, pause, linger] =
            [joining, secs(learned.rebalance), secs(learned.linger)].map(Recent::of);
        Self { joining, pause, linger, ..Self::default() }
    }

    pub fn joining(&self) -> Secs {
        self.joining.usual().unwrap_or(USUAL_STARTUP)
    }

    pub fn pause(&self) -> Secs {
        self.pause.usual().unwrap_or(USUAL_PAUSE)
    }

    pub fn is_stable(&self) -> bool {
        !self.owners.is_empty()
    }

    pub fn owner(&self, partition: usize) -> Option<usize> {
        Some((*self.owners.get(partition)?)? as usize)
    }

    /// Returns the rescale that was made since the last call, if any.
    pub fn follow(&mut self, input: &Input) -> Option<Rescale> {
        let (now, to) = (input.now, input.target.replicas);
        let (from, seen) = self.replicas.replace((to, now)).filter(|(from, _)| *from != to)?;
        // The write follows the decision that asked for it, which is the last one that saw the old count.
        let at = seen.max(now - 15.0);
        let is_static = input.observation.members().iter().any(|member| member.instance_id.is_some());
        let had_joined = self.members > (to * input.members_per_pod) as usize;
        self.leaving = (to < from && to > 0 && is_static && had_joined).then_some((at, self.members));
        self.asked_at = (to > from && (self.short_since.is_none() || self.asked_at.is_some())).then_some(at);
        self.short_since = self.asked_at.or(self.short_since);
        self.pods_changed_at = Some(now);
        self.rescale = Some(Rescale { at, from, to });
        self.rescale
    }

    /// Returns whether partitions have changed hands, or are doing so. `step` is the time since the last call.
    pub fn observe(&mut self, input: &Input, partitions: &Partitions, step: Secs) -> bool {
        let (observation, target, now) = (input.observation, input.target, partitions.at);
        if !target.is_settled() || self.leaving.is_some() {
            self.pods_changed_at = Some(now);
        }
        self.rolling_since = target.rolling.then(|| self.rolling_since.unwrap_or(now));
        self.read_owners(input, partitions);

        let short = self.members < target.replicas as usize * input.members_per_pod as usize;
        self.asked_at = self.asked_at.filter(|_| !self.lacks_pods(input) || target.not_ready_cause.is_none());
        if let Some(asked_at) =
            self.asked_at.take_if(|at| !short || now - *at > LONGEST_HOLD).filter(|_| !short)
        {
            self.joining.push((now - asked_at - step / 2.0).max(1.0));
        }
        self.short_since = short.then(|| self.short_since.unwrap_or(now));
        let members = self.members;
        if let Some((at, _)) =
            self.leaving.take_if(|(at, before)| members < *before || now - *at > LONGEST_LINGER)
        {
            self.linger.push((now - at - step).max(0.0));
        }

        if observation.state() == Some(GroupState::Rebalancing) {
            self.rebalancing_since.get_or_insert(now);
        }
        if !self.is_stable() {
            return true;
        }
        let mut hasher = DefaultHasher::new();
        for member in observation.members() {
            (&member.id, member.assigned).hash(&mut hasher);
        }
        let held = observation.members().iter().map(|member| member.assigned as usize).sum();
        let causes = [held, target.sharers.iter().map(|sharer| sharer.replicas as usize).sum()];
        let before = self.assignment.replace((hasher.finish() ^ self.members as u64, causes));
        let began = self.rebalancing_since.take();
        if before == self.assignment && began.is_none() {
            return false;
        }
        self.assigned_at = now;
        match before {
            // New topics, new partitions and another workload's pods make a group rebalance too.
            Some((_, before)) if before != causes => self.pods_changed_at = Some(now),
            Some(_) => self.count_rebalance(began.unwrap_or(now - step.min(self.pause())), now),
            None => {}
        }
        true
    }

    fn count_rebalance(&mut self, began: Secs, now: Secs) {
        if self.pods_changed_at.is_some_and(|at| began - at < AFTERMATH) {
            // One slow rebalance proves nothing. One that fell between two readings took no longer than that.
            if self.pause.count() == 0 && now - began > USUAL_PAUSE {
                self.pause.push(USUAL_PAUSE);
            }
            self.pause.push((now - began).clamp(1.0, LONGEST_HOLD));
        } else {
            self.unexplained.push_front(now);
            self.unexplained.truncate(LOOP_REBALANCES);
        }
    }

    fn read_owners(&mut self, input: &Input, partitions: &Partitions) {
        self.owners.clear();
        self.members = input.observation.members().len();
        match input.observation.state() {
            Some(GroupState::Stable) => {
                let owners =
                    partitions.cursors.iter().map(|cursor| cursor.last.owner.filter(|_| cursor.is_known));
                self.owners
                    .extend(owners.map(|owner| owner.filter(|&owner| (owner as usize) < self.members)));
            }
            // Where brokers cannot describe groups, ready pods stand in for members.
            None if input.target.ready > 0 => {
                let members = input.target.ready.saturating_mul(input.members_per_pod);
                let sizes = partitions.topics.iter().map(|topic| topic.size);
                self.members = members as usize;
                self.owners.extend(Assignor::Range.owners(sizes, members).into_iter().flatten().map(Some));
            }
            _ => {}
        }
    }

    /// Pods have been missing for longer than a start takes.
    pub fn lacks_pods(&self, input: &Input) -> bool {
        let usual = 3.0 * self.joining.usual().unwrap_or(60.0);
        // A cluster that adds a node has Pending pods for a while, so even a known cause gets a minute.
        let allowed = match input.target.not_ready_cause {
            Some(_) => self.joining.usual().unwrap_or(0.0).max(60.0),
            None => usual.max(120.0),
        };
        self.short_since.is_some_and(|since| input.now - since > allowed)
    }

    pub fn is_looping(&self, now: Secs) -> bool {
        self.unexplained.get(LOOP_REBALANCES - 1).is_some_and(|oldest| now - oldest < LOOP_WINDOW)
            || self.rebalancing_since.is_some_and(|since| now - since > LONGEST_HOLD / 2.0)
    }
}
