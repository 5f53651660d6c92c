//! A partition's log, and what keeps its owner from it.

use super::log::{Log, NOTHING};

#[derive(Clone, Debug, Default)]
pub struct Partition {
    pub log: Log,
    /// Of all traffic.
    pub share: f64,
    /// The part of a whole message that is due to it.
    pub credit: f64,
    /// The messages that its owner may handle in this second.
    pub ready: f64,
    /// What its owner had fetched of it is gone.
    pub refetch: bool,
    pub paused_until: u32,
    pub poisoned: bool,
    /// Its owner leaves each message alone until it is this old.
    pub hold: u32,
    /// Where the transaction that is open began.
    pub stable_end: Option<f64>,
    /// When the last one ended.
    pub released_at: u32,
    /// Its owner is in the middle of the first message.
    pub in_hand: bool,
    /// Where its owner stood at the last commit, which a stale commit repeats.
    pub trail: f64,
}

impl Partition {
    pub fn flows(&self, now: u32) -> bool {
        self.paused_until <= now && !self.poisoned
    }

    pub fn find_ready(&mut self, now: u32, read_committed: bool) {
        let mut end = self.log.end;
        if self.hold > 0 {
            end = self.log.end_after(i64::from(now) - i64::from(self.hold));
        }
        if let Some(stable_end) = self.stable_end.filter(|_| read_committed) {
            end = end.min(stable_end);
        }
        self.ready = if self.flows(now) { (end - self.log.position).max(0.0) } else { 0.0 };
    }

    /// How long the oldest message that could be begun, and is not, has waited.
    pub fn oldest_wait(&self, now: u32, read_committed: bool) -> u32 {
        let first = self.log.position + f64::from(self.in_hand);
        let withheld = read_committed && self.stable_end.is_some_and(|end| end <= first + NOTHING);
        self.log
            .written(first)
            .filter(|_| !withheld)
            .map_or(0, |second| now - second.max(if read_committed { self.released_at } else { 0 }))
    }
}
