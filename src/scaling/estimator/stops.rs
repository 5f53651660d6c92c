//! What it means when a partition's commit stands still.

use super::cursor::Cursor;
use super::input::Input;
use super::member::Activity;
use super::partitions::Partitions;
use super::progress::Progress;
use super::roster::Roster;
use crate::scaling::{Goal, Secs};

/// A partition whose commits came promptly is stuck after this long, if its member keeps up with its others.
const STUCK_ALONE_AFTER: Secs = 60.0;
/// Kafka Streams restores a task's state before it commits anything.
pub const RESTORE_WITHIN: Secs = 1800.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Stop {
    /// How long it has had an owner and lag, and no commit.
    pub still_for: Secs,
    /// It has not moved since the last rebalance.
    pub is_resuming: bool,
    /// It does not move although its member has time for it, so no pod would help it.
    pub is_stuck: bool,
    /// The part of `still_for` in which records were due and its owner was not busy.
    neglected_for: Secs,
    /// The same before its last commit.
    last_neglect: Option<Secs>,
}

impl Stop {
    /// Its owner could not work until now.
    fn excuse(&mut self) {
        (self.is_stuck, self.neglected_for) = (false, 0.0);
    }

    /// `patience` is how long a member that keeps up may show no commit, and `longest` any member.
    fn follow(
        &mut self,
        cursor: &Cursor,
        due: bool,
        owner: Option<Activity>,
        step: Secs,
        [patience, longest]: [Secs; 2],
        restores_state: bool,
    ) {
        if cursor.moved_from.is_some() || cursor.lag() == 0 {
            let last_neglect = cursor.moved_from.map(|_| self.neglected_for).or(self.last_neglect);
            *self = Self { last_neglect, ..Self::default() };
            return;
        }
        let Some(owner) = owner else { return };
        self.still_for += step;
        self.neglected_for += if due && owner != Activity::Busy { step } else { 0.0 };
        let allowed = match (owner, self.last_neglect) {
            _ if self.is_resuming && restores_state => RESTORE_WITHIN,
            (Activity::Busy | Activity::InBatch, _) => f64::INFINITY,
            (Activity::KeepingUp, Some(last)) if last <= patience && !self.is_resuming => STUCK_ALONE_AFTER,
            (_, last) => longest.max(1.5 * last.unwrap_or(0.0)),
        };
        self.is_stuck |= due && self.neglected_for > allowed.max(1.5 * patience);
    }
}

impl Progress {
    pub(super) fn judge_stops(
        &mut self,
        input: &Input,
        partitions: &Partitions,
        roster: &Roster,
        step: Secs,
        anew: bool,
    ) {
        let (patience, longest) = (self.patience(), self.longest_silence(input));
        let has_commits = partitions.has_commits();
        // A member that moves a stuck partition has recovered, and may come to its others in turn.
        let mut has_recovered = vec![false; self.members.len()];
        for (index, (cursor, stop)) in partitions.cursors.iter().zip(&self.stops).enumerate() {
            if let Some(owner) = roster.owner(index) {
                has_recovered[owner] |= stop.is_stuck && cursor.moved_from.is_some();
            }
        }
        for (index, cursor) in partitions.cursors.iter().enumerate() {
            let owner = roster.owner(index).map(|owner| &self.members[owner]);
            let owner = owner.map(|member| member.activity(self.commits_at, patience));
            // Consumers that commit nothing at all are not stuck on a record.
            let due = has_commits && self.due(partitions, index) > 0;
            let stop = &mut self.stops[index];
            if let Some(longest) = self
                .warming
                .as_mut()
                .filter(|_| input.restores_state && cursor.moved_from.is_some() && stop.is_resuming)
            {
                *longest = longest.max(stop.still_for);
            }
            if cursor.moved_from.is_none() && roster.owner(index).is_some_and(|owner| has_recovered[owner]) {
                stop.excuse();
            }
            stop.follow(cursor, due, owner, step, [patience, longest], input.restores_state);
            stop.is_resuming |= anew && cursor.lag() > 0;
        }
    }

    /// How long a member may be silent over one batch or job before its partitions count as stuck.
    fn longest_silence(&self, input: &Input) -> Secs {
        // The default `max.poll.interval.ms`; twice that while no commit has shown how long a job takes.
        let unseen = self.job.count() == 0 && matches!(input.policy.goal, Goal::MaxDelay(_));
        let grace = input.target.grace_period.map_or(0.0, |grace| grace.as_secs_f64());
        (if unseen { 600.0_f64 } else { 300.0 }).max(3.0 * self.job.usual().unwrap_or(0.0)).max(grace)
    }

    /// Since the last rebalance, some member or some task of Kafka Streams has records but no commit yet.
    pub fn is_resuming(&self, input: &Input, roster: &Roster) -> bool {
        self.stops.iter().enumerate().any(|(index, stop)| {
            let silent = |owner: usize| input.restores_state || self.members[owner].committed_at.is_none();
            stop.is_resuming && !stop.is_stuck && roster.owner(index).is_none_or(silent)
        })
    }
}
