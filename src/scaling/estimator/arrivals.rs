//! How much arrives, and in which partitions, without what chance explains.

use super::Estimator;
use crate::scaling::Secs;

/// The arrival rate that is shown is a mean over this long.
pub const SHOWN_WINDOW: Secs = 30.0;
/// Arrivals are averaged over at least this long, and over more until they are this many.
pub const SHORTEST_WINDOW: Secs = 10.0;
pub const ENOUGH_MESSAGES: f64 = 50.0;
const LONGEST_WINDOW: Secs = 3600.0;
/// The partitions' shares are taken from at least this long.
const SHARES_WINDOW: Secs = 120.0;

/// The most by which chance makes a count of messages differ from the one that is expected.
pub fn by_chance(expected: f64) -> f64 {
    3.0 * expected.sqrt()
}

impl Estimator {
    /// Over `window`, or over longer while that holds few messages and the longer mean explains them.
    pub(super) fn rate(&self, window: Secs) -> f64 {
        let (ends, mut window) = (&self.partitions.ends, window.max(1.0));
        while ends.rate(window) * window < ENOUGH_MESSAGES && window < LONGEST_WINDOW.min(ends.span()) {
            let (seen, expected) = (ends.rate(window) * window, ends.rate(2.0 * window) * window);
            if (seen - expected).abs() > by_chance(expected) + 1.0 {
                break;
            }
            window *= 2.0;
        }
        ends.rate(window)
    }

    /// `rate`, or more while held records come due faster than that.
    pub(super) fn coming_due(&self, rate: f64, shares: &[f64]) -> f64 {
        let each = shares.iter().enumerate().map(|(index, share)| match self.partitions.standing(index) {
            0.0 => 0.0,
            held => {
                let (arrivals, next) =
                    (|age| self.partitions.ends.arrivals(age)(index), held.min(SHOWN_WINDOW));
                (arrivals(held) - arrivals(held - next)) / next - share * rate
            }
        });
        rate + each.sum::<f64>().max(0.0)
    }

    /// Each partition's share of the arrivals. Differences within a topic that chance explains are left out.
    pub(super) fn shares(&self) -> Vec<f64> {
        let (ends, total) = (&self.partitions.ends, self.partitions.cursors.len());
        let mut window = SHARES_WINDOW;
        while ends.rate(window) * window < ENOUGH_MESSAGES * total as f64 && window < ends.span() {
            window *= 4.0;
        }
        let mut shares: Vec<f64> = (0..total).map(ends.arrivals(window)).collect();
        let (sum, mut rest) = (shares.iter().sum::<f64>(), shares.as_mut_slice());
        for topic in &self.partitions.topics {
            let counts = rest.split_off_mut(..topic.size as usize).unwrap_or_default();
            let mean = counts.iter().sum::<f64>() / counts.len() as f64;
            let variance =
                counts.iter().map(|count| (count - mean).powi(2)).sum::<f64>() / counts.len() as f64;
            let real = if variance > mean { 1.0 - mean / variance } else { 0.0 };
            counts.iter_mut().for_each(|count| {
                *count = if sum > 0.0 { (mean + real * (*count - mean)) / sum } else { 1.0 / total as f64 }
            });
        }
        shares
    }
}
