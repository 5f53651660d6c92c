//! Notices retention closing in on unread records.
//!
//! Describe rights do not show a topic's retention settings, so the only guide is how the log start moves.

use crate::scaling::{Offset, Partition};

/// Where the next deletion would end if it were as large as the last, while that threatens the group.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reach(Option<Offset>);

impl Reach {
    pub fn follow(&mut self, before: &Partition, now: &Partition) {
        let (Some(start), Some(end), Some(commit)) = (now.log_start, now.log_end, now.commit.offset()) else {
            return;
        };
        if let Some(earlier) = before.log_start.filter(|&earlier| earlier < start) {
            self.0 = Some(start + (start - earlier).max(end.saturating_sub(start) / 5));
        }
        let (read, unread) = (commit.saturating_sub(start), end.saturating_sub(commit.max(start)));
        self.0 = self.0.filter(|&reach| commit < reach && unread > read.max(1));
    }

    pub fn threatens(self) -> bool {
        self.0.is_some()
    }
}
