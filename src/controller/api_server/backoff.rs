//! Waits that grow while something keeps failing.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder, Retryable};

use crate::scaling::Time;

/// Waits that double without end, with jitter so that scalers which failed together spread out.
pub fn delays(first: Duration, longest: Duration) -> ExponentialBuilder {
    // The jitter adds up to as much again.
    ExponentialBuilder::new()
        .with_min_delay(first)
        .with_max_delay(longest / 2)
        .with_jitter()
        .without_max_times()
}

/// Repeats a call that nothing else would repeat, until it succeeds or about ten minutes have passed.
pub async fn persist<T, E, F: Future<Output = Result<T, E>>>(attempt: impl FnMut() -> F) -> Result<T, E> {
    let waits = delays(Duration::from_millis(200), Duration::from_secs(30));
    attempt.retry(waits.with_total_delay(Some(Duration::from_secs(600)))).await
}

/// When something that failed may be tried again, for a caller that has other work meanwhile.
pub struct Retry {
    first: Duration,
    longest: Duration,
    /// `None` until it fails.
    waits: Option<Box<ExponentialBackoff>>,
    failures: u32,
    at: Time,
}

impl Retry {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, waits: None, failures: 0, at: Time::default() }
    }

    /// Returns the wait that this failure costs.
    pub fn fail(&mut self, now: Time) -> Duration {
        let waits = self.waits.get_or_insert_with(|| Box::new(delays(self.first, self.longest).build()));
        let wait = waits.next().unwrap_or(self.longest);
        (self.at, self.failures) = (now + wait, self.failures.saturating_add(1));
        wait
    }

    pub fn remaining(&self, now: Time) -> Option<Duration> {
        (now < self.at).then(|| self.at - now)
    }

    /// How many times in a row it has failed.
    pub fn failures(&self) -> u32 {
        self.failures
    }

    pub fn reset(&mut self) {
        *self = Self::new(self.first, self.longest);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_call_is_repeated_until_it_succeeds_but_for_no_more_than_ten_minutes() {
        let start = Instant::now();
        let mended_after = |secs| async move { (start.elapsed().as_secs() >= secs).then_some(()).ok_or(()) };
        assert_eq!(persist(|| mended_after(120)).await, Ok(()));
        assert!(start.elapsed().as_secs() <= 150);

        let second = Instant::now();
        assert_eq!(persist(|| mended_after(3600)).await, Err(()));
        assert!((570..=601).contains(&second.elapsed().as_secs()), "{:?}", second.elapsed());
    }
}
