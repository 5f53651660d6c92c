//! One partition: what was produced, what was handled, and how long each message waited.

use std::collections::VecDeque;

/// Less than this is rounding, not work.
pub const NOTHING: f64 = 1e-6;
/// A long backlog keeps its times only to this share of their age, so that it takes little room.
const PRECISION: f64 = 0.01;

/// Messages by the whole seconds that they waited.
#[derive(Clone, Debug, Default)]
pub struct Waits(Vec<f64>);

impl Waits {
    fn add(&mut self, secs: u32, messages: f64) {
        let secs = secs as usize;
        if secs >= self.0.len() {
            self.0.resize(secs + 1, 0.0);
        }
        self.0[secs] += messages;
    }

    /// The messages that waited for `secs` or longer.
    pub fn at_least(&self, secs: u64) -> f64 {
        self.0.iter().skip(secs as usize).fold(0.0, |sum, messages| sum + messages)
    }

    /// The wait that `share` of the messages did not exceed.
    pub fn quantile(&self, share: f64) -> u64 {
        let mut left = share * self.at_least(0);
        let reached = self.0.iter().position(|messages| {
            left -= messages;
            left <= 0.0
        });
        reached.unwrap_or(self.0.len().saturating_sub(1)) as u64
    }
}

/// Counts messages, which may flow like a fluid; brokers show whole offsets.
#[derive(Clone, Debug, Default)]
pub struct Log {
    pub end: f64,
    /// The messages before this are handled.
    pub position: f64,
    pub commit: f64,
    /// For each second with messages still waiting: that second, and the log end after it.
    waiting: VecDeque<(u32, f64)>,
}

impl Log {
    pub fn backlog(&self) -> f64 {
        self.end - self.position
    }

    /// When the first message past `position` was written, if it still waits.
    pub fn written(&self, position: f64) -> Option<u32> {
        let next = self.waiting.partition_point(|&(_, end)| end <= position + NOTHING);
        self.waiting.get(next).map(|&(second, _)| second)
    }

    /// The log end after that second, or the position if that is further.
    pub fn end_after(&self, second: i64) -> f64 {
        let written = self.waiting.partition_point(|&(at, _)| i64::from(at) <= second);
        written.checked_sub(1).map_or(self.position, |last| self.waiting[last].1)
    }

    pub fn produce(&mut self, now: u32, messages: f64) {
        if messages <= 0.0 {
            return;
        }
        self.end += messages;
        self.waiting.push_back((now, self.end));
        if self.waiting.len().is_multiple_of(512) && self.waiting.len() == self.waiting.capacity() {
            let mut entries = Vec::from(std::mem::take(&mut self.waiting));
            entries.dedup_by(|later, earlier| {
                let close = f64::from(later.0 - earlier.0) < PRECISION * f64::from(now - later.0);
                earlier.1 = if close { later.1 } else { earlier.1 };
                close
            });
            self.waiting = entries.into();
        }
    }

    /// Handles the oldest `messages`, whose handling began at `began`.
    pub fn consume(&mut self, began: u32, messages: f64, waits: &mut Waits) {
        let until = if messages + NOTHING >= self.backlog() { self.end } else { self.position + messages };
        while let Some(&(second, end)) = self.waiting.front() {
            let reached = end.min(until);
            waits.add(began.saturating_sub(second), reached - self.position);
            self.position = reached;
            if end > until {
                break;
            }
            self.waiting.pop_front();
        }
    }

    /// Makes the whole log wait again, as after a reset of the group's offsets.
    pub fn rewind(&mut self, now: u32) {
        let messages = self.end;
        *self = Self::default();
        self.produce(now, messages);
    }

    /// Leaves all that waits unhandled, as after a reset of the group's offsets to the end.
    pub fn skip(&mut self) {
        *self = Self { end: self.end, position: self.end, commit: self.end, waiting: VecDeque::new() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_of_days_stays_small_and_keeps_its_ages() {
        let mut log = Log::default();
        (0..500_000).for_each(|second| log.produce(second, 1.0));
        assert!(log.waiting.capacity() <= 4096, "{}", log.waiting.capacity());
        for age in [10, 1_000, 400_000] {
            let written = log.written(f64::from(500_000 - age)).unwrap();
            assert!((500_000 - written).abs_diff(age) <= age / 30, "{written} for an age of {age}");
        }
    }
}
