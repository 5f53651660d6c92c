//! Traffic over time.

use std::time::Duration;

/// Messages produced each second, as a rate that changes in steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Trace {
    name: String,
    /// The start of each step in seconds, rising from 0, and then the end of the last.
    edges: Vec<f64>,
    /// The messages produced before each edge.
    totals: Vec<f64>,
}

impl Trace {
    /// A trace of steps, each a length in seconds and a rate.
    pub fn steps(name: &str, steps: &[(u32, f64)]) -> Self {
        Self::of(name, steps.iter().map(|&(secs, rate)| (f64::from(secs), rate)))
    }

    /// The same, with lengths that need not be whole seconds.
    pub fn of(name: &str, steps: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let (mut edges, mut totals) = (vec![0.0], vec![0.0]);
        let (mut edge, mut total) = (0.0, 0.0);
        for (secs, rate) in steps.into_iter().filter(|(secs, _)| *secs > 0.0) {
            edge += secs;
            total += secs * rate.max(0.0);
            edges.push(edge);
            totals.push(total);
        }
        Self { name: name.to_owned(), edges, totals }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The length, in whole seconds.
    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.end().round() as u64)
    }

    pub fn messages(&self) -> f64 {
        self.totals[self.totals.len() - 1]
    }

    /// The mean rate between two moments, in seconds from the start. Nothing arrives past the end.
    pub fn rate(&self, from: f64, to: f64) -> f64 {
        (self.total_at(to) - self.total_at(from)) / (to - from)
    }

    /// The highest mean rate of any 60 seconds.
    pub fn busiest_minute(&self) -> f64 {
        let minute = self.end().min(60.0);
        // The busiest window starts or ends where the rate changes.
        let windows = self.edges.iter().flat_map(|&edge| [(edge, edge + minute), (edge - minute, edge)]);
        windows.map(|(from, to)| self.rate(from, to)).fold(0.0, f64::max)
    }

    /// The same shape, scaled so that its busiest minute has this rate.
    pub fn with_peak(mut self, rate: f64) -> Self {
        let peak = self.busiest_minute();
        if peak > 0.0 {
            self.totals.iter_mut().for_each(|total| *total *= rate / peak);
        }
        self
    }

    /// The part that starts at `from` and lasts at most `length`.
    pub fn window(&self, from: Duration, length: Duration) -> Self {
        let (from, to) = (from.as_secs_f64(), from.saturating_add(length).as_secs_f64());
        let steps = self.edges.windows(2).zip(self.totals.windows(2)).map(|(edge, total)| {
            (edge[1].min(to) - edge[0].max(from), (total[1] - total[0]) / (edge[1] - edge[0]))
        });
        Self::of(&self.name, steps)
    }

    fn end(&self) -> f64 {
        self.edges[self.edges.len() - 1]
    }

    fn total_at(&self, secs: f64) -> f64 {
        match self.edges.partition_point(|&edge| edge <= secs) {
            0 => 0.0,
            next if next == self.edges.len() => self.messages(),
            next => {
                let part = (secs - self.edges[next - 1]) / (self.edges[next] - self.edges[next - 1]);
                self.totals[next - 1] + part * (self.totals[next] - self.totals[next - 1])
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_busiest_minute_need_not_start_on_the_minute() {
        let trace = Trace::steps("", &[(45, 0.0), (30, 100.0), (200, 10.0)]);
        assert_eq!(trace.busiest_minute(), 55.0);
        assert_eq!(trace.with_peak(110.0).rate(50.0, 51.0).round(), 200.0);
    }

    #[test]
    fn a_window_cuts_through_steps() {
        let trace = Trace::steps("", &[(100, 1.0), (100, 2.0), (100, 4.0)]);
        let window = trace.window(Duration::from_secs(150), Duration::from_secs(3600));
        assert_eq!(window, Trace::steps("", &[(50, 2.0), (100, 4.0)]));
    }
}
