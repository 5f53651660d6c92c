//! A group's arrivals over the last two weeks, in a few KiB.
//!
//! Time is cut into stretches of one rate. Two are joined when that moves few messages in time, so steady
//! traffic takes no room, and a rise keeps its start and its height however old it is.

use std::sync::Arc;

use crate::scaling::{Past, Secs, Time};

/// Stretches begin and end at multiples of this.
pub const SLOT: Secs = 10.0;
/// Enough to see a weekly rise twice.
const KEPT_FOR: Secs = 15.5 * 86_400.0;
const MOST_STRETCHES: usize = 1400;
/// Two stretches are joined if that moves no more than this much of their traffic, and what chance explains.
const TOLERANCE: Secs = 6.0;
/// When there are too many, the same for this much of the mean traffic. Failing that the oldest go.
const CROWDED_TOLERANCE: Secs = 60.0;
/// The newest slots are left as they are, until there are twice this many.
const RAW_SLOTS: usize = 6;
/// Rates are kept as logarithms, with this many steps to a doubling, from 2^-10 a second on.
const LEVELS: f64 = 1024.0;
const LOWEST: f64 = -10.0;
/// The stored form has a byte for each rate, with this many steps to a doubling.
const STORED_LEVELS: u16 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Packed {
    slots: u16,
    level: u16,
}

/// A time with one rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    pub from: Secs,
    pub secs: Secs,
    pub rate: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traffic {
    /// Oldest first.
    stretches: Arc<Vec<Packed>>,
    /// When the last stretch ends.
    end: Secs,
    /// How far arrivals are known, and those since `end`.
    open: (Secs, f64),
    raw: usize,
}

impl Packed {
    fn new(secs: Secs, rate: f64) -> Self {
        Self { slots: (secs / SLOT).round() as u16, level: ((rate.log2() - LOWEST) * LEVELS).round() as u16 }
    }

    fn secs(self) -> Secs {
        f64::from(self.slots) * SLOT
    }

    fn rate(self) -> f64 {
        if self.level == 0 { 0.0 } else { (f64::from(self.level) / LEVELS + LOWEST).exp2() }
    }
}

impl Traffic {
    /// The time for which arrivals are known.
    pub fn span(&self) -> Secs {
        self.stretches.iter().map(|stretch| stretch.secs()).sum()
    }

    pub fn end(&self) -> Time {
        Time::from_secs(self.end as u64)
    }

    /// The stretches that reach into the last `window`, oldest first.
    pub fn last(&self, window: Secs) -> Vec<Stretch> {
        let mut from = self.end;
        let newest_first = self.stretches.iter().rev().map_while(|packed| {
            let reaches = self.end - from < window;
            from -= packed.secs();
            reaches.then(|| Stretch { from, secs: packed.secs(), rate: packed.rate() })
        });
        let mut stretches: Vec<Stretch> = newest_first.collect();
        stretches.reverse();
        stretches
    }

    /// `messages` arrived evenly since the last call. With `None` that is unknown, and the last rate is assumed.
    pub fn record(&mut self, now: Secs, messages: Option<f64>) {
        // A record that ends in the future was stored under a wrong clock.
        if self.open.0 == 0.0 || now - self.open.0 > KEPT_FOR || self.open.0 - now > 60.0 * SLOT {
            let end = (now / SLOT).ceil().max(1.0) * SLOT;
            *self = Self { end, open: (end, 0.0), ..Self::default() };
        }
        let (mut known_until, mut open) = self.open;
        if now <= known_until {
            return;
        }
        let last_rate = || self.stretches.last().map_or(0.0, |last| last.rate());
        let rate = messages.map_or_else(last_rate, |messages| messages / (now - known_until));
        while now >= self.end + SLOT {
            // The slot that is open closes alone, and any whole ones after it together.
            let slots = if known_until > self.end {
                1.0
            } else {
                ((now - self.end) / SLOT).floor().min(u16::MAX.into())
            };
            self.end += slots * SLOT;
            self.push(Packed::new(slots * SLOT, (open + rate * (self.end - known_until)) / (slots * SLOT)));
            (known_until, open) = (self.end, 0.0);
        }
        self.open = (now, open + rate * (now - known_until));
    }

    fn push(&mut self, stretch: Packed) {
        let stretches = Arc::make_mut(&mut self.stretches);
        if stretches.len() == stretches.capacity() {
            stretches.reserve_exact(64);
        }
        stretches.push(stretch);
        self.raw += 1;
        if self.raw >= 2 * RAW_SLOTS {
            self.raw = RAW_SLOTS;
            let until = stretches.len().saturating_sub(RAW_SLOTS);
            join(stretches, until.saturating_sub(4 * RAW_SLOTS)..until, None);
            self.trim();
        }
    }

    fn trim(&mut self) {
        let mut span = self.span();
        if self.stretches.len() > MOST_STRETCHES {
            let mean =
                self.stretches.iter().map(|stretch| stretch.secs() * stretch.rate()).sum::<f64>() / span;
            let stretches = Arc::make_mut(&mut self.stretches);
            let older = 0..stretches.len() - MOST_STRETCHES / 8;
            join(stretches, older, Some((CROWDED_TOLERANCE * mean, MOST_STRETCHES / 32)));
        }
        let mut left = self.stretches.len();
        let gone = self.stretches.iter().take_while(|oldest| {
            (span, left) = (span - oldest.secs(), left - 1);
            span > KEPT_FOR || left >= MOST_STRETCHES
        });
        let gone = gone.count();
        if gone > 0 {
            Arc::make_mut(&mut self.stretches).drain(..gone);
        }
    }

    /// Adds what the log's timestamps show of the time before all that is known. Says whether that was any.
    pub fn extend_back(&mut self, past: &Past) -> bool {
        let start = self.end - self.span();
        if past.log_ends.first().is_none_or(|(first, _)| first.as_secs_f64() + SLOT >= start) {
            return false;
        }
        let (mut earlier, mut before) = (Self::default(), None::<(Secs, u64)>);
        for &(at, sum) in &past.log_ends {
            let (at, until) = (at.as_secs_f64(), at.as_secs_f64().min(start));
            earlier.record(
                until,
                before.map(|(from, was)| sum.saturating_sub(was) as f64 * (until - from) / (at - from)),
            );
            before = Some((at, sum));
        }
        earlier.record(start, None);
        self.stretches = Arc::new([earlier.stretches.as_slice(), &self.stretches].concat());
        self.trim();
        true
    }

    /// For each stretch, oldest first: its slots in base 128, low digits first, and a byte for its rate.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut bytes, step) = (Vec::new(), LEVELS as u16 / STORED_LEVELS);
        for Packed { mut slots, level } in self.stretches.iter().copied() {
            while slots >= 128 {
                bytes.push(slots as u8 | 128);
                slots >>= 7;
            }
            bytes.extend([slots as u8, (level.saturating_add(step / 2) / step).min(255) as u8]);
        }
        bytes
    }

    /// `None` for anything that [`Self::to_bytes`] cannot have written.
    pub fn from_bytes(mut bytes: &[u8], end: Time) -> Option<Self> {
        let mut stretches = Vec::new();
        while !bytes.is_empty() && stretches.len() <= 2 * MOST_STRETCHES {
            let digits = bytes.iter().take(3).position(|&byte| byte < 128)? + 1;
            let slots =
                bytes[..digits].iter().rev().fold(0, |slots, &digit| slots << 7 | u32::from(digit & 127));
            let level = u16::from(*bytes.get(digits)?) * (LEVELS as u16 / STORED_LEVELS);
            stretches.push(Packed { slots: u16::try_from(slots).ok().filter(|&slots| slots > 0)?, level });
            bytes = &bytes[digits + 1..];
        }
        let end = (end.as_secs_f64() / SLOT).floor() * SLOT;
        bytes.is_empty().then(|| Self { stretches: Arc::new(stretches), end, open: (end, 0.0), raw: 0 })
    }
}

/// Joins neighbours within `range`, those that differ least first. `crowded` replaces the tolerance by a
/// number of messages, and limits the joins.
fn join(stretches: &mut Vec<Packed>, range: std::ops::Range<usize>, crowded: Option<(f64, usize)>) {
    let mut open: Vec<(Secs, f64)> =
        stretches[range.clone()].iter().map(|packed| (packed.secs(), packed.rate())).collect();
    let joined = |[(a, rate_a), (b, rate_b)]: [(Secs, f64); 2]| (a + b, (a * rate_a + b * rate_b) / (a + b));
    let error = |pair: &[(Secs, f64)]| {
        let ((secs, rate), shorter) =
            (joined([pair[0], pair[1]]), pair[0].0 * pair[1].0 / (pair[0].0 + pair[1].0));
        let tolerance = crowded
            .map_or((TOLERANCE * rate + 1.5 * (rate * shorter).sqrt()).max(0.4), |(messages, _)| messages);
        if secs > f64::from(u16::MAX) * SLOT {
            f64::INFINITY
        } else {
            (pair[0].1 - pair[1].1).abs() * shorter / tolerance
        }
    };
    for _ in 0..crowded.map_or(usize::MAX, |(_, joins)| joins) {
        let least = open.windows(2).map(error).enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        let Some((index, _)) = least.filter(|&(_, error)| error <= 1.0) else { break };
        open[index] = joined([open[index], open.remove(index + 1)]);
    }
    stretches.splice(range, open.into_iter().map(|(secs, rate)| Packed::new(secs, rate)));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn recorded(days: u32, mut rate: impl FnMut(u32) -> f64) -> Traffic {
        let mut traffic = Traffic::default();
        (0..days * 86_400)
            .step_by(20)
            .for_each(|at| traffic.record(1e9 + f64::from(at + 20), Some(20.0 * rate(at))));
        traffic
    }

    #[test]
    fn a_short_rise_keeps_its_time_and_its_height_for_a_week_and_through_the_status() {
        let traffic = recorded(8, |at| if (5_000..5_100).contains(&at) { 900.0 } else { 30.0 });
        let stored = Traffic::from_bytes(&traffic.to_bytes(), traffic.end()).unwrap();
        let rise = stored.last(KEPT_FOR).into_iter().find(|stretch| stretch.rate > 100.0).unwrap();
        assert_eq!((rise.from, rise.secs), (1e9 + 5_000.0, 100.0));
        assert!((rise.rate / 900.0 - 1.0).abs() < 0.05 && traffic.to_bytes().len() < 100, "{rise:?}");
    }

    #[test]
    fn the_wildest_traffic_stays_within_its_room() {
        let mut random = fastrand::Rng::with_seed(1);
        let traffic = recorded(2, |_| 10f64.powf(4.0 * random.f64()));
        assert!(traffic.to_bytes().len() <= 4_500 && traffic.stretches.capacity() <= 1_600);
        assert_eq!(
            [&[0, 1][..], &[200], &[255, 255, 255, 1]].map(|bytes| Traffic::from_bytes(bytes, traffic.end())),
            [None, None, None]
        );
    }
}
