//! Lag that a consumer can act on, which is not always the log end minus the commit.

use super::{Commit, Offset, OffsetReset, Partition};

/// Where a consumer of this partition would read next; `None` when the brokers left that open.
pub fn position(partition: &Partition, reset: OffsetReset) -> Option<Offset> {
    let end = partition.log_end?;
    let position = match (partition.commit, reset) {
        (Commit::Unknown, _) => return None,
        // A `read_uncommitted` consumer can be past the last stable offset.
        (Commit::At(commit), _) if commit >= end => end,
        (Commit::At(commit), _) if commit >= partition.log_start? => commit,
        // No commit, or one that retention has passed.
        (_, OffsetReset::Earliest) => partition.log_start?,
        (_, OffsetReset::Latest) => end,
    };
    Some(position.min(end))
}

pub fn lag(partition: &Partition, reset: OffsetReset) -> Option<u64> {
    Some(partition.log_end? - position(partition, reset)?)
}

/// The offsets that retention deleted before the group committed them.
pub fn deleted_unread(partition: &Partition) -> u64 {
    match (partition.log_start, partition.commit) {
        (Some(start), Commit::At(commit)) => start.saturating_sub(commit),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::OffsetReset::{Earliest, Latest};
    use super::*;

    fn partition(start: Offset, commit: Commit, end: Offset) -> Partition {
        Partition { log_start: Some(start), log_end: Some(end), commit, ..Partition::default() }
    }

    #[test]
    fn lag_runs_from_the_commit_and_is_never_negative() {
        assert_eq!(lag(&partition(0, Commit::At(40), 100), Latest), Some(60));
        assert_eq!(lag(&partition(0, Commit::At(1663), 200), Latest), Some(0));
    }

    #[test]
    fn without_a_usable_commit_lag_follows_the_offset_reset() {
        for commit in [Commit::Missing, Commit::At(100)] {
            assert_eq!(lag(&partition(900, commit, 1000), Earliest), Some(100));
            assert_eq!(lag(&partition(900, commit, 1000), Latest), Some(0));
            assert_eq!(lag(&partition(1000, commit, 1000), Earliest), Some(0));
        }
    }

    #[test]
    fn unknown_is_not_zero() {
        let known = partition(0, Commit::At(40), 100);
        assert_eq!(lag(&Partition { commit: Commit::Unknown, ..known }, Latest), None);
        assert_eq!(lag(&Partition { log_end: None, ..known }, Latest), None);
        assert_eq!(lag(&Partition { log_start: None, ..known }, Latest), None);
    }
}
