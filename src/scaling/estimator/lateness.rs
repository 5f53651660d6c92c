//! How long records have waited, and how many of them too long.

use super::partitions::Partitions;
use super::progress::Progress;
use crate::scaling::Secs;

/// However rare commits are, they excuse no more than this share of the goal.
const MOST_HIDDEN: f64 = 0.5;

#[derive(Clone, Copy, Debug, Default)]
pub struct Lateness {
    /// The longest wait, and the index of its partition.
    pub delay: Secs,
    pub partition: usize,
    /// A record waits that is older than the watch, so it may have waited longer.
    pub may_be_longer: bool,
    /// And its timestamp is not known either.
    pub is_undated: bool,
    /// Since they were last taken: the messages that were handled in time or turned late, and the late ones.
    pub messages: u64,
    pub late_messages: u64,
}

impl Lateness {
    pub fn observe(&mut self, partitions: &mut Partitions, progress: &Progress, goal: Secs) {
        (self.delay, self.may_be_longer, self.is_undated) = (0.0, false, false);
        let interval = progress.commit_interval();
        for index in 0..partitions.cursors.len() {
            let cursor = &partitions.cursors[index];
            // A live owner may have handled a record since its last commit.
            let unseen = progress.stops[index].still_for.min(interval) + progress.step.min(interval);
            let hidden = if cursor.last.owner.is_some() { unseen.min(MOST_HIDDEN * goal) } else { 0.0 };
            let delay = (partitions.age(index, cursor.position) - hidden).max(0.0);
            if delay > self.delay {
                (self.delay, self.partition) = (delay, index);
            }
            let is_older = cursor.lag() > 0 && cursor.position < cursor.first_seen.1;
            self.may_be_longer |=
                is_older && cursor.oldest.is_none_or(|(oldest, _)| oldest != cursor.position);
            self.is_undated |= is_older && cursor.oldest.is_none();

            let counted = cursor.counted.unwrap_or(cursor.position);
            let handled = cursor.position.saturating_sub(counted);
            // Records from before the watch are known to be late only as they come up.
            let handled_late = handled > 0 && delay > goal && cursor.position <= cursor.first_seen.1;
            let until = partitions.first_younger(index, goal + hidden).max(counted);
            let turned_late = until - counted - handled;
            self.messages += handled + turned_late;
            self.late_messages += turned_late + if handled_late { handled } else { 0 };
            partitions.cursors[index].counted = Some(until);
        }
    }
}
