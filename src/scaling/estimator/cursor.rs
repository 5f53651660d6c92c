//! Where the group stands in one partition, which is not always at its commit.

use super::markers::Gap;
use super::retention::Reach;
use crate::scaling::{Commit, Isolation, Offset, Partition, Secs, Time};

/// What the whole group is known to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    pub isolation: Option<Isolation>,
    /// When it first seemed to wait for a transaction. Once may be an outage that ended with the transaction.
    pub waited_at: Option<Secs>,
    /// Its members were seen to read from the log start where they have no commit.
    pub from_earliest: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cursor {
    /// The latest reading that had all offsets.
    pub last: Partition,
    /// The latest reading had them.
    pub is_known: bool,
    /// The index of its topic.
    pub topic: usize,
    /// The first offset that is not known to be done.
    pub position: Offset,
    /// The end of what its consumer can read.
    pub end: Offset,
    /// The position before the latest reading, if a commit has moved it since.
    pub moved_from: Option<Offset>,
    /// When it was first seen, and its log end then.
    pub first_seen: (Secs, Offset),
    /// A record from before that, and a time by which it had been written.
    pub oldest: Option<(Offset, Secs)>,
    pub release: Option<Release>,
    /// Without a usable commit: the log end when a member first could have started there.
    pub joined_at_offset: Option<Offset>,
    /// The commit was written at this time or later.
    pub renewed: Option<Time>,
    /// The messages below this offset are in the counts of messages.
    pub counted: Option<Offset>,
    /// Records are deleted as soon as they are committed, as Kafka Streams does in a repartition topic.
    pub is_purged: bool,
    pub gap: Option<Gap>,
    pub retention: Reach,
    /// Since when its owner has stood at the start of an open transaction.
    withheld_since: Option<Secs>,
}

/// The end of a transaction that the consumer stood before.
#[derive(Clone, Copy, Debug)]
pub struct Release {
    /// It could not read these offsets until then, if it waits for transactions.
    pub offsets: (Offset, Offset),
    pub at: Secs,
    stood_for: Secs,
}

/// A consumer waits for transactions if it stands before one for this long, and goes on as soon after its end.
pub const WITHHELD_FOR: Secs = 15.0;

impl Cursor {
    pub fn remembered(renewed: Option<Time>) -> Self {
        Self { renewed, ..Self::default() }
    }

    /// The offsets that are not known to be done.
    pub fn lag(&self) -> u64 {
        self.end - self.position
    }

    /// The offsets in an open transaction that the lag leaves out.
    pub fn withheld(&self) -> u64 {
        self.last.log_end.map_or(0, |log_end| log_end - self.end)
    }

    /// Takes in a reading that has all offsets. `earliest` is the spec's word; `has_members` the group's.
    pub fn advance(
        &mut self,
        now: &Partition,
        at: Time,
        habits: &mut Habits,
        [earliest, has_members, markers]: [bool; 3],
    ) {
        let (before, secs) = (std::mem::replace(&mut self.last, *now), at.as_secs_f64());
        let (log_end, log_start) = (now.log_end.unwrap_or(0), now.log_start.unwrap_or(0));
        let commit = now.commit.offset().filter(|&commit| commit >= log_start);
        let moved = before.commit != Commit::Unknown && before.commit != now.commit;
        if moved {
            self.renewed = Some(at);
        }
        self.retention.follow(&before, now);
        self.is_purged |= before.log_start < now.log_start
            && before.log_start.is_some()
            && log_start < log_end
            && [before, *now].iter().any(|it| it.commit.offset() == now.log_start);
        self.follow_transactions(&before, now, secs, moved, habits);

        let was = self.position;
        self.position = match commit {
            // Markers that were skipped stay skipped.
            Some(commit) if before.commit == now.commit => commit.max(was),
            Some(commit) => commit,
            // With `latest`, what arrives while the group has no member is skipped, and the rest is read.
            None => {
                let joined_at = self.joined_at_offset.filter(|_| has_members).unwrap_or(log_end);
                self.joined_at_offset = Some(joined_at);
                if earliest || habits.from_earliest { log_start } else { joined_at.max(log_start) }
            }
        }
        .min(self.end);
        self.counted.take_if(|_| self.position < was);
        self.moved_from = commit.filter(|_| moved && self.position > was).map(|_| was);
        if let Some(commit) = commit {
            let joined_at = self.joined_at_offset.take().unwrap_or(self.first_seen.1);
            habits.from_earliest |=
                moved && now.owner.is_some() && commit - log_start < joined_at.saturating_sub(commit);
            if markers && commit + 1 == self.end && (now.stable_end.is_none() || self.end < log_end) {
                self.position = self.end;
            }
        }
    }

    /// Learns the isolation level, and finds the end of what the consumer can read.
    fn follow_transactions(
        &mut self,
        before: &Partition,
        now: &Partition,
        at: Secs,
        moved: bool,
        habits: &mut Habits,
    ) {
        let (log_end, commit) = (now.log_end.unwrap_or(0), now.commit.offset());
        if now.stable_end.is_some_and(|stable_end| commit > Some(stable_end)) && now.owner.is_some() {
            habits.isolation = Some(Isolation::ReadUncommitted);
        }
        let was_withheld = before.log_end.is_some_and(|log_end| self.end < log_end) && self.lag() <= 1;
        if was_withheld && before.stable_end != now.stable_end {
            let stood_for = self.withheld_since.take().map_or(0.0, |since| at - since);
            self.release =
                Some(Release { offsets: (self.end, now.stable_end.unwrap_or(log_end)), at, stood_for });
        }
        if let Some(release) = self.release.filter(|_| habits.isolation != Some(Isolation::ReadCommitted)) {
            let (is_prompt, went_on) = (at - release.at <= WITHHELD_FOR, commit > Some(release.offsets.0));
            let has_waited = is_prompt && went_on && release.stood_for >= WITHHELD_FOR;
            if has_waited && release.at - *habits.waited_at.get_or_insert(release.at) > WITHHELD_FOR {
                habits.isolation.get_or_insert(Isolation::ReadCommitted);
            }
            self.release.take_if(|_| !is_prompt && !went_on);
        }
        // Until the level is known, only a consumer that stands at the transaction is taken to wait for it.
        let waits = |&stable_end: &Offset| match habits.isolation {
            Some(isolation) => isolation == Isolation::ReadCommitted,
            None => commit.is_some_and(|commit| commit <= stable_end && commit + 1 >= stable_end),
        };
        self.end = now.stable_end.filter(waits).unwrap_or(log_end).min(log_end);
        let standing = self.end < log_end && now.owner.is_some() && !moved;
        self.withheld_since = standing.then(|| self.withheld_since.unwrap_or(at));
    }
}
