//! Looking ahead: what a group's past traffic says of the time to come. It can only add pods.

mod reserve;
mod rhythm;
mod traffic;

pub use self::reserve::Reserve;
use self::rhythm::{Rhythm, Surge};
pub use self::traffic::{Stretch, Traffic};
use super::estimate::{Basis, Estimate};
use super::{Past, Replicas, Secs};

const ALL: Secs = f64::INFINITY;
/// The reserve goes by this much of the past, and is sized anew about this many times in it.
const RESERVE_WINDOW: Secs = 7.0 * 86_400.0;
const RESERVE_SIZINGS: f64 = 24.0;
const RHYTHM_EVERY: Secs = 30.0;

#[derive(Clone, Debug, Default)]
pub struct Forecast {
    pub traffic: Traffic,
    pub reserve: Option<Reserve>,
    rhythm: Rhythm,
    /// The latest rise when the rhythm was last found, and when that was last checked.
    latest: Option<Surge>,
    checked_at: Secs,
    sized_at: Secs,
    size_every: Secs,
}

/// A run of a pattern that has not begun.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    /// It should begin between these.
    pub earliest: Secs,
    pub latest: Secs,
    pub lasts: Secs,
    pub rate: f64,
    pub peaks_for: Secs,
    pub period: Secs,
}

impl Forecast {
    pub fn restore(traffic: Traffic) -> Self {
        Self { traffic, ..Self::default() }
    }

    pub fn learn_past(&mut self, past: &Past) {
        if self.traffic.extend_back(past) {
            (self.latest, self.checked_at, self.sized_at) = (None, 0.0, 0.0);
        }
    }

    pub fn refresh(&mut self, estimate: &Estimate, most: Replicas, on_time_percent: f64) {
        let now = estimate.now;
        if now - self.checked_at >= RHYTHM_EVERY {
            self.checked_at = now;
            // The search is made only when there is news, which the last hours are enough to show.
            let latest = rhythm::surges(&self.traffic.last(2.0 * 3600.0)).pop().unwrap_or_default();
            let has_ended = latest.at + latest.lasts < self.traffic.end().as_secs_f64();
            let is_news = |known: Surge| {
                latest.at > known.at
                    || (latest.at == known.at
                        && (latest.lasts > 1.2 * known.lasts
                            || (has_ended && latest != known)
                            || latest.rate > 1.1 * known.rate))
            };
            if self.latest.is_none_or(is_news) {
                let stretches = self.traffic.last(ALL);
                let surges = rhythm::surges(&stretches);
                // Traffic with many rises takes long to search, and one more changes little.
                self.checked_at += surges.len() as f64;
                (self.rhythm, self.latest) = (Rhythm::find(&stretches, &surges, now), Some(latest));
            }
        }
        if now - self.sized_at >= self.size_every
            && estimate.speeds.basis == Basis::Measured
            && estimate.ceiling.is_none()
        {
            self.sized_at = now;
            self.size_every = (self.traffic.span() / RESERVE_SIZINGS).clamp(600.0, 7200.0);
            let past = self.past(RESERVE_WINDOW);
            self.reserve =
                (!past.is_empty()).then(|| reserve::size(estimate, &past, most, on_time_percent)).flatten();
        }
    }

    /// The stretches of the last `window`, each with whether it belongs to a pattern.
    pub fn past(&self, window: Secs) -> Vec<(Stretch, bool)> {
        self.traffic
            .last(window)
            .into_iter()
            .map(|stretch| (stretch, self.rhythm.covers(stretch.from)))
            .collect()
    }

    pub fn was_foreseen(&self, at: Secs) -> bool {
        self.rhythm.covers(at)
    }

    /// The next run of each pattern.
    pub fn expected(&self, now: Secs) -> impl Iterator<Item = Expected> {
        self.rhythm.patterns.iter().filter_map(move |pattern| {
            let (window, Surge { lasts, rate, peaks_for, .. }) = (pattern.next(now)?, pattern.last);
            Some(Expected {
                earliest: window.earliest,
                latest: window.latest,
                lasts,
                rate,
                peaks_for,
                period: pattern.period,
            })
        })
    }

    /// The messages a second that a pattern has brought or should bring at this moment, if there is one.
    pub fn rate(&self, now: Secs, otherwise: f64) -> Option<f64> {
        let running =
            self.rhythm.patterns.iter().map(|pattern| pattern.last).filter(|run| now < run.at + run.lasts);
        let due = self.expected(now).filter(|run| run.earliest <= now).map(|run| run.rate);
        self.expected(now)
            .next()
            .map(|_| running.map(|run| run.rate).chain(due).reduce(f64::max).unwrap_or(otherwise))
    }
}
