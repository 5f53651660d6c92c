//! What it means when a partition's commit stands still.

use super::cursor::Cursor;
use super::member::Activity;
use crate::scaling::Secs;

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
    pub fn excuse(&mut self) {
        (self.is_stuck, self.neglected_for) = (false, 0.0);
    }

    /// `patience` is how long a member that keeps up may show no commit, and `longest` any member.
    pub fn follow(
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
