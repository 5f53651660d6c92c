//! When a group's offsets last moved, and whether they move as a consumer group's should.

use super::partitions::Partitions;
use crate::scaling::{GroupState, Observation, Offset, Target, Time};

/// One such commit may be an offset reset, or a leaving member's last.
const MEMBERLESS_COMMITS: u8 = 2;

#[derive(Clone, Debug, Default)]
pub struct Motion {
    pub watched_since: Option<Time>,
    /// When a log end or a commit last moved, or could have unseen.
    pub active_at: Time,
    /// Since when members have had records to read while the group has no commit at all.
    pub uncommitted_since: Option<Time>,
    /// The sums of the log ends and of the commits.
    sums: [Offset; 2],
    memberless: bool,
    memberless_commits: u8,
}

impl Motion {
    pub fn restore(manual: bool) -> Self {
        Self { memberless_commits: if manual { MEMBERLESS_COMMITS } else { 0 }, ..Self::default() }
    }

    /// Commits move although the group has no members.
    pub fn is_manual(&self) -> bool {
        self.memberless_commits >= MEMBERLESS_COMMITS
    }

    pub fn observe(
        &mut self,
        observation: &Observation,
        target: &Target,
        partitions: &Partitions,
        reshaped: bool,
    ) {
        let sum =
            |sum: Offset, offset: Option<Offset>| sum.wrapping_add(offset.map_or(0, |offset| offset + 1));
        let sums = partitions.cursors.iter().fold([0; 2], |[ends, commits], cursor| {
            [sum(ends, cursor.last.log_end), sum(commits, cursor.last.commit.offset())]
        });
        let before = std::mem::replace(&mut self.sums, sums);
        let is_first = self.watched_since.is_none();
        if before != sums || reshaped || is_first {
            self.active_at = observation.at;
        }
        self.watched_since.get_or_insert(observation.at);

        let has_members = !observation.members().is_empty();
        let memberless = observation.state() == Some(GroupState::Empty) && target.ready > 0;
        if has_members {
            self.memberless_commits = 0;
        } else if before[1] != sums[1] && !reshaped && memberless && self.memberless {
            self.memberless_commits = self.memberless_commits.saturating_add(1);
        }
        self.memberless = memberless;

        if partitions.has_commits() {
            self.uncommitted_since = None;
        } else if has_members && partitions.lag() > 0 {
            self.uncommitted_since.get_or_insert(observation.at);
        }
    }
}
