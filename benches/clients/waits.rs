//! How long records truly waited, by the consumers' own clocks.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::hosts::Began;
use crate::traffic::Sent;

/// Times are Unix milliseconds.
pub struct Waits {
    /// When each record was due, and when a handler first began it. Sorted.
    records: Vec<(i64, Option<i64>)>,
    /// How often a handler began a record that one had begun before.
    pub repeats: usize,
}

impl Waits {
    pub fn new(sent: &Sent, began: &[Began], hold: Duration) -> Result<Self> {
        let mut first: std::collections::HashMap<_, i64> = Default::default();
        for record in began {
            let written = sent.written.get(&record.partition).and_then(|times| times.get(record.offset));
            ensure!(written == Some(&record.written), "{} began a record that was never sent", record.pod);
            let at = first.entry((&record.partition, record.offset)).or_insert(record.at);
            *at = record.at.min(*at);
        }
        let mut records = Vec::new();
        for (partition, times) in &sent.written {
            for (offset, written) in times.iter().enumerate() {
                records.push((written + hold.as_millis() as i64, first.get(&(partition, offset)).copied()));
            }
        }
        records.sort_unstable();
        Ok(Self { records, repeats: began.len() - first.len() })
    }

    /// The waits of the records that were due by `end`, in seconds and sorted. One never begun is infinite.
    pub fn of_records_due_by(&self, end: i64) -> Vec<f64> {
        let due = self.records.iter().take_while(|(due, _)| *due <= end);
        let mut waits: Vec<_> =
            due.map(|(due, began)| began.map_or(f64::INFINITY, |at| seconds(at - due))).collect();
        waits.sort_by(f64::total_cmp);
        waits
    }

    /// The seconds for which the oldest record that is not begun at `time` has waited.
    pub fn oldest_at(&self, time: i64) -> f64 {
        let oldest = self.records.iter().find(|(_, began)| began.is_none_or(|at| at > time));
        oldest.map_or(0.0, |(due, _)| seconds(time - due).max(0.0))
    }
}

pub fn seconds(milliseconds: i64) -> f64 {
    milliseconds as f64 / 1000.0
}
