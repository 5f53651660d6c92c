//! The units that decisions are made in, and how they are written in a sentence.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A number of pods.
pub type Replicas = u32;

/// A position in a partition's log.
pub type Offset = u64;

/// A length of time or a moment, in seconds, for arithmetic with rates.
pub type Secs = f64;

/// A moment on the caller's clock, which never runs backwards.
///
/// The operator counts from the Unix epoch, so that a moment can outlive it in the status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub Duration);

impl Time {
    pub const fn from_secs(secs: u64) -> Self {
        Self(Duration::from_secs(secs))
    }

    pub fn as_secs_f64(self) -> f64 {
        self.0.as_secs_f64()
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, later: Duration) -> Time {
        Time(self.0.saturating_add(later))
    }
}

impl Sub for Time {
    type Output = Duration;

    /// Zero when `earlier` is not earlier.
    fn sub(self, earlier: Time) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

/// Writes a duration as the resource takes it, to the second: `45s`, `2m30s`, `1h`.
pub struct Span(pub Duration);

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let secs = self.0.as_secs_f64().round() as u64;
        if secs == 0 {
            return f.write_str("0s");
        }
        [(secs / 3600, 'h'), (secs / 60 % 60, 'm'), (secs % 60, 's')]
            .into_iter()
            .filter(|(amount, _)| *amount > 0)
            .try_for_each(|(amount, unit)| write!(f, "{amount}{unit}"))
    }
}

/// To the second, and no less than zero.
pub fn duration(secs: Secs) -> Duration {
    Duration::from_secs(secs.round() as u64)
}

pub fn span(secs: Secs) -> Span {
    Span(duration(secs))
}

/// Writes a count with its noun: `1 partition`, `12,000 partitions`.
pub fn count(amount: impl Into<u64>, noun: &str) -> String {
    let amount = amount.into();
    format!("{} {noun}{}", grouped(amount), if amount == 1 { "" } else { "s" })
}

/// Writes a number with thousands separators.
pub fn grouped(amount: u64) -> String {
    match amount {
        0..1000 => amount.to_string(),
        _ => format!("{},{:03}", grouped(amount / 1000), amount % 1000),
    }
}

/// Writes messages a second: `0.25/s`, `7.5/s`, `1,200/s`.
pub fn rate(per_second: f64) -> String {
    match per_second {
        ..0.005 => "0/s".into(),
        ..1.0 => format!("{per_second:.2}/s"),
        ..10.0 => format!("{per_second:.1}/s"),
        _ => format!("{}/s", grouped(per_second.round() as u64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_counts_and_rates_read_as_people_write_them() {
        let span = |secs| Span(Duration::from_secs(secs)).to_string();
        assert_eq!([span(0), span(45), span(150), span(3600)], ["0s", "45s", "2m30s", "1h"]);
        assert_eq!(count(1u32, "partition"), "1 partition");
        assert_eq!(count(1_002_003u32, "record"), "1,002,003 records");
        assert_eq!([0.001, 0.04, 7.5, 1200.4].map(rate), ["0/s", "0.04/s", "7.5/s", "1,200/s"]);
    }
}
