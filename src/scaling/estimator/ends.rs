//! The log ends so far: they give arrival rates, and the time at which an offset was written.

use crate::scaling::{Offset, Secs};

const MOST_SAMPLES: usize = 48;
/// Where traffic is even, a sample is kept for the span that it divides, at this weight.
const SPAN_WEIGHT: f64 = 0.05;

#[derive(Clone, Debug)]
struct Sample {
    at: Secs,
    ends: Box<[Offset]>,
    /// All that arrived since the first sample.
    arrived: f64,
}

/// What has arrived from one sample to another.
type Between<'a> = &'a dyn Fn(&Sample, &Sample) -> f64;

/// Oldest first. No log end falls from one sample to the next.
#[derive(Clone, Debug, Default)]
pub struct Ends(Vec<Sample>);

impl Ends {
    /// Rearranges the partitions: each is the former one at that index, or is new.
    pub fn rearrange(&mut self, former: &[Option<usize>]) {
        for sample in &mut self.0 {
            sample.ends = former.iter().map(|index| index.map_or(0, |index| sample.ends[index])).collect();
        }
    }

    /// Forgets a partition's past, as if its log had always ended at `end`.
    pub fn restart(&mut self, index: usize, end: Offset) {
        self.0.iter_mut().for_each(|sample| sample.ends[index] = end);
    }

    pub fn push(&mut self, at: Secs, ends: Box<[Offset]>) {
        let grown =
            |last: &Sample| ends.iter().zip(&last.ends).map(|(end, was)| (end - was) as f64).sum::<f64>();
        let arrived = self.0.last().map_or(0.0, |last| last.arrived + grown(last));
        self.0.push(Sample { at, ends, arrived });
        if self.0.len() > MOST_SAMPLES {
            // The sample goes whose loss misdates records least, for their age. So a burst keeps its time.
            let loss = |three: &[Sample]| {
                let (span, messages) = (three[2].at - three[0].at, three[2].arrived - three[0].arrived);
                let share = (three[1].arrived - three[0].arrived) / messages;
                let error =
                    if messages > 0.0 { (three[0].at + share * span - three[1].at).abs() } else { 0.0 };
                (error + SPAN_WEIGHT * span) / (at - three[1].at)
            };
            let least = self.0.windows(3).map(loss).enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
            self.0.remove(least.map_or(0, |(index, _)| index + 1));
        }
    }

    /// The time from the oldest sample to the latest.
    pub fn span(&self) -> Secs {
        self.0.first().zip(self.0.last()).map_or(0.0, |(first, last)| last.at - first.at)
    }

    pub fn arrived(&self) -> f64 {
        self.0.last().map_or(0.0, |last| last.arrived)
    }

    /// What a figure of the samples has grown by in the last `window`.
    fn growth(&self, window: Secs) -> impl Fn(Between) -> f64 {
        let at = self.0.last().map_or(0.0, |last| last.at - window.min(self.span()));
        let next = self.0.partition_point(|sample| sample.at <= at).max(1);
        let samples = self.0.get(next).map(|after| (&self.0[next - 1], after, &self.0[self.0.len() - 1]));
        move |between| {
            samples.map_or(0.0, |(before, after, last)| {
                between(after, last) + between(before, after) * (after.at - at) / (after.at - before.at)
            })
        }
    }

    /// For a partition's index, the messages that arrived there in the last `window`.
    pub fn arrivals(&self, window: Secs) -> impl Fn(usize) -> f64 {
        let growth = self.growth(window);
        move |index| growth(&|from, to| (to.ends[index] - from.ends[index]) as f64)
    }

    /// All partitions' messages a second over the last `window`, or over all that is known.
    pub fn rate(&self, window: Secs) -> f64 {
        self.growth(window)(&|from, to| to.arrived - from.arrived) / window.min(self.span()).max(1e-9)
    }

    /// How long before the latest sample the record at `offset` was written. Of one that is older than all
    /// samples, only that much is known.
    pub fn age(&self, index: usize, offset: Offset) -> Secs {
        let Some(last) = self.0.last().filter(|last| last.ends[index] > offset) else { return 0.0 };
        match self.0.partition_point(|sample| sample.ends[index] <= offset) {
            0 => self.span(),
            next => {
                let (before, after) = (&self.0[next - 1], &self.0[next]);
                let share =
                    (after.ends[index] - offset - 1) as f64 / (after.ends[index] - before.ends[index]) as f64;
                last.at - after.at + share * (after.at - before.at)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hours_of_samples_stay_few_and_still_give_rates_and_ages() {
        let mut ends = Ends::default();
        (0..=20_000).for_each(|second| ends.push(second as f64, [second * 10].into()));
        assert_eq!(ends.0.len(), MOST_SAMPLES);
        for window in [1.0, 47.0, 1800.0] {
            assert!((ends.arrivals(window)(0) / window - 10.0).abs() < 1e-6);
            assert!((ends.rate(window) - 10.0).abs() < 1e-6);
            assert!((ends.age(0, 200_000 - window as u64 * 10) - window).abs() < 0.2);
        }
        assert_eq!(ends.age(0, 200_000), 0.0);
    }

    #[test]
    fn a_burst_keeps_its_time_however_old_it_gets() {
        let mut ends = Ends::default();
        (0..=4_000).for_each(|step| ends.push(5.0 * step as f64, [if step > 700 { 3 } else { 0 }].into()));
        assert!((0..3).all(|offset| (ends.age(0, offset) - 16_497.0).abs() <= 3.0));
    }
}
