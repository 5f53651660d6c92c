//! The one rule for transaction markers.
//!
//! A marker takes an offset, and a consumer that commits "last record + 1" stays short of it for ever. Only a
//! fetch could tell it from a record that is never handled, so a gap is real until its topic has proven
//! otherwise. Even then only a gap of one is a marker: a gap of two could be a record and its marker.

use crate::scaling::{Partition, Secs};

/// Evidence is counted in the seconds for which a gap was left alone, beyond what later records then took.
const PROOF: Secs = 5.0;
const MOST_AT_ONCE: Secs = 30.0;
/// Once a topic has shown a plain record, it takes three good proofs.
const DISPROOF: Secs = -2.0 * MOST_AT_ONCE;
/// Later records were handled promptly if that took no longer than this, and a commit interval.
const PROMPT: Secs = 30.0;

/// What a topic has shown.
#[derive(Clone, Copy, Debug, Default)]
pub struct Markers(Secs);

/// A gap of one offset that a live owner leaves alone.
#[derive(Clone, Copy, Debug)]
pub struct Gap {
    log_end: u64,
    since: Secs,
    last_seen: Secs,
    /// When later records were first seen behind it.
    followed_at: Option<Secs>,
}

impl Markers {
    pub fn restore(proven: bool) -> Self {
        Self(if proven { PROOF } else { 0.0 })
    }

    /// Whether the last offset of each partition is a marker, which its consumer does not commit.
    pub fn are_proven(self) -> bool {
        self.0 >= PROOF
    }

    /// Takes in two readings of one partition, whose `gap` it keeps up to date.
    pub fn follow(
        &mut self,
        gap: &mut Option<Gap>,
        [before, now]: [&Partition; 2],
        at: Secs,
        interval: Secs,
    ) {
        let (Some(was), Some(log_end), Some(commit)) = (before.log_end, now.log_end, now.commit.offset())
        else {
            return;
        };
        let open = before.stable_end.is_some() || now.stable_end.is_some();
        let reached_end = commit == log_end && before.commit != now.commit && now.owner.is_some();
        if !open && (reached_end || log_end == was + 1) {
            (self.0, *gap) = (DISPROOF, None);
        } else if before.stable_end.is_some() && before.stable_end != now.stable_end {
            // A transaction was seen to end.
            self.0 = PROOF;
        }

        let one_short = commit + 1 == log_end && now.stable_end.is_none();
        gap.take_if(|_| now.owner.is_none());
        match gap {
            Some(gap) if gap.log_end == log_end => gap.last_seen = at,
            Some(old) => {
                let followed_at = *old.followed_at.get_or_insert(at);
                let (left_alone, took) = ((old.last_seen + followed_at) / 2.0 - old.since, at - followed_at);
                let prompt = at - old.last_seen <= PROMPT + interval;
                if one_short && prompt && commit > old.log_end && old.last_seen > old.since {
                    self.add((left_alone - took).clamp(0.0, MOST_AT_ONCE));
                }
                gap.take_if(|_| one_short || !prompt);
            }
            None => {}
        }
        if one_short && now.owner.is_some() {
            gap.get_or_insert(Gap { log_end, since: at, last_seen: at, followed_at: None });
        }
    }

    fn add(&mut self, evidence: Secs) {
        self.0 = (self.0 + evidence).min(PROOF);
    }
}
